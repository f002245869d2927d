//! Decides which certificates are reissued: the stored one, and each node's.

use super::repairs::{Omission, Plan, Refusal, Unissuable};
use super::requirements::Requirements;
use super::step::{NodeInstall, NodeTask, NodeWork, PodWork, Step, StoreWrite};
use crate::kops::Inspection;
use crate::model::San;
use crate::model::api_node::{Node, Transport};
use crate::observe::{NodeState, NodeView};
use crate::pki::{Certificate, Reissue};
use crate::resolve::Cluster;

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

/// The reissue follows the store's primary, never the served certificate, which may be for another key.
pub(crate) fn store_write(cluster: &Cluster<'_>) -> Result<Option<StoreWrite>, Unissuable> {
    let Some((store, stored)) = cluster.key_store.as_ref().zip(cluster.served.stored) else {
        return Ok(None);
    };
    let requirements = Requirements::of(cluster);
    if requirements.are_met_by(stored) {
        return Ok(None);
    }
    if let Some(why) = store.unpaired {
        return Err(Unissuable::Unfit(why.to_owned()));
    }
    let reissue = signable(cluster, requirements.reissue(stored))?;
    let keys = store.location.clone();
    Ok(reissue
        .changes_anything()
        .then_some(StoreWrite { keys, reissue }))
}

pub(super) fn nodes(cluster: &Cluster<'_>, plan: &mut Plan) {
    for NodeState { node, seen } in cluster.nodes {
        if let Transport::Pod(access) = &node.transport {
            plan.pod_access = Some((**access).clone());
        }
        let task = match seen {
            Ok(NodeView::Read(file, served)) => known_task(cluster, node, file, served),
            Ok(NodeView::Listed { served, api_nodes }) => pod_task(cluster, served, *api_nodes),
            Err(unreadable) => Ok(Some(NodeTask::Unreadable(unreadable.clone()))),
        };
        match (task, seen) {
            (Ok(Some(task)), _) => plan.steps.push(Step::Node(NodeInstall {
                node: node.clone(),
                task,
            })),
            (Err(why), _) => plan.refusals.push(Refusal::Node(node.clone(), why)),
            // The omission holds for every node, so it is listed once.
            (Ok(None), Ok(NodeView::Listed { served, api_nodes })) if served.len() < *api_nodes => {
                return plan.omissions.push(Omission::NodesNotSeen {
                    seen: served.len(),
                    api_nodes: *api_nodes,
                });
            }
            (Ok(None), _) => {}
        }
    }
}

fn known_task(
    cluster: &Cluster<'_>,
    node: &Node,
    file: &Inspection,
    served: &Certificate,
) -> Result<Option<NodeTask>, Unissuable> {
    let Some(reissue) = Requirements::of(cluster)
        .reissue_on_node(file, served)
        .transpose()
    else {
        return Ok(None);
    };
    let reissue = signable(cluster, reissue)?;
    let restart_beside = match file.kubernetes.as_ref().or(cluster.profile.kubernetes()) {
        Some(version) if !version.reloads_certificate() => {
            if !cluster.options.allow_restart {
                return Err(Unissuable::NeedsRestart(version.clone()));
            }
            let healthy = |other: &NodeState| match &other.seen {
                Ok(NodeView::Read(file, _)) => Ok((other.node.clone(), file.port)),
                _ => Err(Unissuable::PeerUnhealthy(other.node.clone())),
            };
            let others = cluster.nodes.iter().filter(|other| other.node != *node);
            Some(others.map(healthy).collect::<Result<_, _>>()?)
        }
        _ => None,
    };
    Ok(Some(NodeTask::Known(Box::new(NodeWork {
        file: file.clone(),
        reissue,
        restart_beside,
    }))))
}

/// Any node may be the one that serves a certificate which falls short, so each gets a pod. A node
/// that the user names also gets one if it may be among those that the load balancer did not show.
fn pod_task(
    cluster: &Cluster<'_>,
    served: &[Certificate],
    api_nodes: usize,
) -> Result<Option<NodeTask>, Unissuable> {
    let requirements = Requirements::of(cluster);
    let may_be_unseen = !cluster.options.nodes.is_empty() && served.len() < api_nodes;
    if !may_be_unseen && served.iter().all(|one| requirements.are_met_by(one)) {
        return Ok(None);
    }
    if cluster.profile.keeps_certificate_beside_ca_key() {
        return Err(Unissuable::BesideCaKey);
    }
    let reissues = served
        .iter()
        .map(|one| signable(cluster, requirements.reissue(one)));
    let reissues: Vec<_> = reissues.collect::<Result<_, _>>()?;
    // A saved plan must not depend on which server happened to answer first.
    let key = |one: &&Reissue| {
        (
            !one.changes_anything(),
            one.original.certificate().serial.clone(),
        )
    };
    let Some(mut example) = reissues.iter().min_by_key(key).cloned() else {
        return Ok(None);
    };
    let is_added = |name: &&San| reissues.iter().any(|one| one.added.contains(name));
    example.added = cluster
        .served
        .wanted
        .iter()
        .filter(is_added)
        .cloned()
        .collect();
    example.renewal = reissues.iter().find_map(|one| one.renewal);
    let is_needed = may_be_unseen || example.changes_anything();
    Ok(is_needed.then(|| {
        NodeTask::ThroughPod(Box::new(PodWork {
            requirements,
            example,
        }))
    }))
}

/// Lets a reissue through if the CA is known and its key can be had.
fn signable(
    cluster: &Cluster<'_>,
    reissue: Result<Reissue, String>,
) -> Result<Reissue, Unissuable> {
    if cluster.ca.roots.is_empty() {
        return Err(Unissuable::CaUnknown);
    }
    let reissue = reissue.map_err(Unissuable::Unfit)?;
    if cluster.options.ca_key.is_some() || !reissue.changes_anything() {
        return Ok(reissue);
    }
    let store = cluster.key_store.as_ref().ok_or(Unissuable::NoCaKey)?;
    if let Some(denial) = store.key_denial {
        return Err(Unissuable::CaKeyDenied(denial.subject.clone()));
    }
    if store.keyless.contains(reissue.original.signer()) {
        return Err(Unissuable::SignerHasNoKey);
    }
    Ok(reissue)
}
