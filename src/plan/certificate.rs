//! Decides which certificates are reissued: the stored one, and each node's.

use super::repairs::{Omission, Plan, Refusal, Unissuable};
use super::step::{NodeInstall, NodeWork, Step, StoreWrite};
use crate::observe::NodeState;
use crate::pki::{Certificate, Reissue, Validity, VerifiedCertificate};
use crate::resolve::Cluster;
use crate::sources::node::{Inspection, Node};

/// The first Kubernetes whose API server rereads its certificate.
pub(crate) const RELOADS_FROM: u16 = 17;

pub(super) fn store(cluster: &Cluster<'_>, plan: &mut Plan) {
    let served = &cluster.served;
    if served.stored.is_none() && cluster.profile.stores_certificate && !served.unserved.is_empty()
    {
        plan.omissions.push(Omission::StoreNotRead);
    }
    match store_write(cluster) {
        Ok(write) => plan.steps.extend(write.map(Step::Store)),
        Err(why) => plan.refusals.push(Refusal::Store(why)),
    }
}

/// It follows the store's primary, never the served certificate, which may be for another key.
pub(crate) fn store_write(cluster: &Cluster<'_>) -> Result<Option<StoreWrite>, Unissuable> {
    let Some((store, stored)) = cluster.key_store.as_ref().zip(cluster.served.stored) else {
        return Ok(None);
    };
    if !needs_reissuing(cluster, stored) {
        return Ok(None);
    }
    if let Some(why) = store.unpaired {
        return Err(Unissuable::Unfit(why.to_owned()));
    }
    let reissue = plan_reissue(cluster, stored)?;
    let keys = store.location.clone();
    Ok(reissue
        .changes_anything()
        .then_some(StoreWrite { keys, reissue }))
}

pub(super) fn nodes(cluster: &Cluster<'_>, plan: &mut Plan) {
    let nodes = cluster.nodes;
    for NodeState { node, seen } in nodes {
        let work = match seen
            .as_ref()
            .map(|(file, served)| work(cluster, nodes, node, file, served))
        {
            Ok(Ok(None)) => continue,
            Ok(Ok(Some(work))) => Ok(Box::new(work)),
            Err(unreadable) => Err(unreadable.clone()),
            Ok(Err(why)) => {
                plan.refusals.push(Refusal::Node(node.clone(), why));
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
    cluster: &Cluster<'_>,
    all: &[NodeState],
    node: &Node,
    file: &Inspection,
    served: &Certificate,
) -> Result<Option<NodeWork>, Unissuable> {
    let leaf = &file.chain.leaf;
    if !needs_reissuing(cluster, leaf) && !needs_reissuing(cluster, served) {
        return Ok(None);
    }
    if served.key != leaf.key {
        return Err(Unissuable::ServesAnotherKey(file.path.clone()));
    }
    let reissue = plan_reissue(cluster, leaf)?;
    if !reissue.changes_anything() && served == leaf {
        return Ok(None);
    }
    let restart_beside = match file.kubernetes.as_ref().or(cluster.profile.kubernetes()) {
        Some(version) if version.minor < RELOADS_FROM => {
            if !cluster.options.allow_restart {
                return Err(Unissuable::NeedsRestart(version.clone()));
            }
            let healthy = |other: &NodeState| match &other.seen {
                Ok((file, _)) => Ok((other.node.clone(), file.port)),
                Err(_) => Err(Unissuable::PeerUnhealthy(other.node.clone())),
            };
            let others = all.iter().filter(|other| other.node != *node);
            Some(others.map(healthy).collect::<Result<_, _>>()?)
        }
        _ => None,
    };
    Ok(Some(NodeWork {
        file: file.clone(),
        reissue,
        restart_beside,
    }))
}

fn needs_reissuing(cluster: &Cluster<'_>, certificate: &Certificate) -> bool {
    !certificate.lacks(&cluster.served.wanted).is_empty()
        || matches!(
            certificate.validity(cluster.now),
            Validity::Expiring | Validity::Expired
        )
}

fn plan_reissue(cluster: &Cluster<'_>, certificate: &Certificate) -> Result<Reissue, Unissuable> {
    let Cluster {
        profile, ca, now, ..
    } = cluster;
    if ca.roots.is_empty() {
        return Err(Unissuable::CaUnknown);
    }
    let original =
        VerifiedCertificate::verify(certificate, &ca.roots, Some(&profile.internal_name()), *now)
            .map_err(Unissuable::Unfit)?;
    let reissue = Reissue::new(original, &cluster.served.wanted, profile.renewal(), *now);
    if cluster.options.ca_key.is_some() || !reissue.changes_anything() {
        return Ok(reissue);
    }
    let store = cluster.key_store.as_ref().ok_or(Unissuable::NoCaKey)?;
    if store.keyless.contains(reissue.original.signer()) {
        return Err(Unissuable::SignerHasNoKey);
    }
    Ok(reissue)
}
