//! Decides which certificates get a successor: the stored one, and each node's.

use super::{NodeInstall, NodeWork, Plan, Step, StoreWrite};
use crate::diagnose::Evidence;
use crate::node::{Inspection, Node};
use crate::observe::NodeState;
use crate::pki::{Certificate, Predecessor, Successor, Validity};

/// The first Kubernetes whose API server rereads its certificate.
const RELOADS_FROM: u16 = 17;

/// It follows the store's primary, never the served certificate, which may be for another key.
pub(super) fn store(evidence: &Evidence<'_>, plan: &mut Plan) {
    let records = &evidence.records;
    let Some((view, stored)) = records.store.read().zip(records.stored()) else {
        if records.profile.stores_certificate
            && !evidence.unserved(&evidence.wanted_names()).is_empty()
        {
            plan.notes.push(
                "The stored certificate is not repaired, because the state store was not read."
                    .to_owned(),
            );
        }
        return;
    };
    if !needs_successor(evidence, stored) {
        return;
    }
    let successor = view
        .unpaired
        .clone()
        .map_or_else(|| successor(evidence, stored), Err);
    match successor {
        Ok(successor) if !successor.changes_anything() => {}
        Ok(successor) => plan.steps.push(Step::Store(StoreWrite {
            keys: view.keys.clone(),
            successor,
        })),
        Err(why) => plan
            .refusals
            .push(format!("The stored certificate is not reissued: {why}.")),
    }
}

pub(super) fn nodes(evidence: &Evidence<'_>, plan: &mut Plan) {
    let Some(Ok(nodes)) = &evidence.nodes else {
        return;
    };
    for NodeState { node, seen } in nodes {
        let work = match seen
            .as_ref()
            .map(|(file, served)| work(evidence, nodes, node, file, served))
        {
            Ok(Ok(None)) => continue,
            Ok(Ok(Some(work))) => Ok(Box::new(work)),
            Err(unreadable) => Err(unreadable.clone()),
            Ok(Err(why)) => {
                plan.refusals
                    .push(format!("No certificate is installed on {node}: {why}."));
                continue;
            }
        };
        plan.steps.push(Step::Node(NodeInstall {
            node: node.clone(),
            work,
        }));
    }
}

fn work(
    evidence: &Evidence<'_>,
    all: &[NodeState],
    node: &Node,
    file: &Inspection,
    served: &Certificate,
) -> Result<Option<NodeWork>, String> {
    let leaf = &file.chain.leaf;
    if !needs_successor(evidence, leaf) && !needs_successor(evidence, served) {
        return Ok(None);
    }
    if served.key != leaf.key {
        return Err(format!(
            "it serves a certificate for another key than the one in {}",
            file.path
        ));
    }
    let successor = successor(evidence, leaf)?;
    if !successor.changes_anything() && served == leaf {
        return Ok(None);
    }
    let in_spec = evidence
        .records
        .profile
        .spec
        .as_ref()
        .and_then(|spec| spec.kubernetes.as_ref());
    let restart_beside = match file
        .kubernetes
        .as_ref()
        .or(in_spec)
        .filter(|version| version.minor < RELOADS_FROM)
    {
        None => None,
        Some(version) if !evidence.options.allow_restart => {
            return Err(format!(
                "Kubernetes {version} reads it only at start, which needs --allow-restart"
            ));
        }
        Some(_) => {
            let others = all.iter().filter(|other| other.node != *node);
            let healthy = |other: &NodeState| match &other.seen {
                Ok((file, _)) => Ok((other.node.clone(), file.port)),
                Err(_) => Err(format!(
                    "it must restart, and {} is not known to be healthy",
                    other.node
                )),
            };
            Some(others.map(healthy).collect::<Result<_, _>>()?)
        }
    };
    Ok(Some(NodeWork {
        file: file.clone(),
        successor,
        restart_beside,
    }))
}

fn needs_successor(evidence: &Evidence<'_>, certificate: &Certificate) -> bool {
    !certificate.lacks(&evidence.wanted_names()).is_empty()
        || matches!(
            certificate.validity(evidence.now),
            Validity::Expiring | Validity::Expired
        )
}

fn successor(evidence: &Evidence<'_>, certificate: &Certificate) -> Result<Successor, String> {
    let records = &evidence.records;
    let cas = evidence.trusted_cas();
    let cas = cas.ok_or("the cluster's CA is not known; pass --state or --ca-cert")?;
    let predecessor = Predecessor::verify(
        certificate,
        cas,
        Some(&records.profile.internal_name()),
        evidence.now,
    )?;
    let successor = Successor::new(
        predecessor,
        &evidence.wanted_names(),
        records.profile.renewal(),
        evidence.now,
    );
    match records.store.read() {
        _ if evidence.options.ca_key.is_some() || !successor.changes_anything() => Ok(successor),
        None => Err("there is no CA key; pass --state or --ca-key".to_owned()),
        Some(view) if view.keyless.contains(successor.predecessor.signer()) => {
            Err("the CA that signed it has no key in the state store; pass --ca-key".to_owned())
        }
        Some(_) => Ok(successor),
    }
}
