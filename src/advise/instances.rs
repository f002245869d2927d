//! What it takes to replace old workers, and to get rid of load balancers that are no longer the API's.

use super::export::export;
use super::requests::{Nodes, RollReason, StepRequest, StepRequests};
use crate::diagnose::Task;
use crate::kops::DnsMode;
use crate::model::Class;
use crate::resolve::{Listed, Migration, Witness};

pub(super) fn delete_leftovers(requests: &mut StepRequests<'_>) {
    let cluster = requests.cluster;
    if cluster.served.obstacle.is_some() {
        return requests.add(StepRequest::CheckAgain);
    }
    if cluster.next_rules.workers_need_addresses && !cluster.instances.workers.are_current() {
        requests.add(StepRequest::Roll(Nodes::Workers, RollReason::Pending));
    }
    let mut leftovers = cluster.endpoint.leftovers.iter();
    if leftovers.any(|one| one.class == Class::Classic)
        && cluster.instances.control_plane.are_outdated()
    {
        requests.add(StepRequest::Roll(Nodes::ControlPlane, RollReason::Pending));
    }
    requests.add(StepRequest::DeleteLeftovers);
}

/// No roll is advised before the cure, since AWS would not replace the node that it ends.
pub(super) fn detach(requests: &mut StepRequests<'_>) {
    let cluster = requests.cluster;
    let planned = cluster
        .instances
        .dangling
        .iter()
        .find(|one| one.shown_by == Witness::Plan);
    match planned.map(|one| one.listed) {
        Some(Listed::LoadBalancer(_)) => return requests.add(Task::DiscardPlan),
        Some(Listed::TargetGroup(_)) => requests.add(Task::ResetTargetGroups),
        None => requests.add(StepRequest::Detach),
    }
    requests.add(StepRequest::CheckAgain);
    // The uncordon needs credentials.
    if planned.is_none() && !cluster.has_entry() {
        export(requests);
    }
}

pub(super) fn replace_old_workers(requests: &mut StepRequests<'_>) {
    let cluster = requests.cluster;
    // Only the certificates show whether the old control plane is one that gossip's workers need.
    let is_unseen = cluster.served.obstacle.is_some() && cluster.served.chains.is_empty();
    // Where `keep` is still to come, the migration's own order holds.
    let is_ordered = cluster.migration.iter().any(Migration::awaits_keep);
    if is_unseen
        && !is_ordered
        && cluster.name().is_gossip()
        && cluster.instances.control_plane.are_outdated()
    {
        return requests.add(StepRequest::CheckAgain);
    }
    // While gossip runs, old workers reach the API by it, so kops's own order works.
    let reason =
        if cluster.groups.has_older_server && cluster.profile.applied_dns() != DnsMode::Gossip {
            RollReason::NewConfiguration
        } else {
            RollReason::Pending
        };
    requests.add(StepRequest::Roll(Nodes::Workers, reason));
    // The same apply may have raised `kubernetesVersion`.
    if cluster.instances.control_plane.may_be_outdated() {
        requests.add(StepRequest::Roll(Nodes::ControlPlane, reason));
    }
}
