//! What it takes to replace old workers, and to get rid of load balancers that are no longer the API's.

use super::export::export;
use super::needs::{Cause, Need, Needs, Nodes};
use crate::diagnose::Task;
use crate::kops::DnsMode;
use crate::model::Class;
use crate::resolve::{Listed, Witness};

pub(super) fn delete_leftovers(needs: &mut Needs<'_>) {
    let cluster = needs.cluster;
    if cluster.served.obstacle.is_some() {
        return needs.add(Need::CheckAgain);
    }
    if cluster.next_rules.workers_need_addresses && !cluster.instances.workers.are_current() {
        needs.add(Need::Roll(Nodes::Workers, Cause::Pending));
    }
    let mut leftovers = cluster.endpoint.leftovers.iter();
    if leftovers.any(|one| one.class == Class::Classic)
        && cluster.instances.control_plane.are_outdated()
    {
        needs.add(Need::Roll(Nodes::ControlPlane, Cause::Pending));
    }
    needs.add(Need::DeleteLeftovers);
}

/// No roll is advised before the cure, since AWS would not replace the node that it ends.
pub(super) fn detach(needs: &mut Needs<'_>) {
    let cluster = needs.cluster;
    let planned = cluster
        .instances
        .dangling
        .iter()
        .find(|one| one.shown_by == Witness::Plan);
    match planned.map(|one| one.listed) {
        Some(Listed::LoadBalancer(_)) => return needs.add(Task::DiscardPlan),
        Some(Listed::TargetGroup(_)) => needs.add(Task::ResetTargetGroups),
        None => needs.add(Need::Detach),
    }
    needs.add(Need::CheckAgain);
    // The uncordon needs credentials.
    if planned.is_none() && !cluster.has_entry() {
        export(needs);
    }
}

pub(super) fn replace_old_workers(needs: &mut Needs<'_>) {
    let cluster = needs.cluster;
    // Only the certificates show whether the old control plane is one that gossip's workers need.
    let is_unseen = cluster.served.obstacle.is_some() && cluster.served.chains.is_empty();
    if is_unseen && cluster.name().is_gossip() && cluster.instances.control_plane.are_outdated() {
        return needs.add(Need::CheckAgain);
    }
    // While gossip runs, old workers reach the API by it, so kops's own order works.
    let cause =
        if cluster.groups.has_older_server && cluster.profile.applied_dns() != DnsMode::Gossip {
            Cause::NewConfiguration
        } else {
            Cause::Pending
        };
    needs.add(Need::Roll(Nodes::Workers, cause));
    // The same apply may have raised `kubernetesVersion`.
    if cluster.instances.control_plane.may_be_outdated() {
        needs.add(Need::Roll(Nodes::ControlPlane, cause));
    }
}
