//! What the Auto Scaling groups and earlier load balancers leave to do.

use super::{Diagnosis, Fault, Goal, Remark};
use crate::model::FindingId::{LbStillAttached, MigrationUnfinished};
use crate::model::Severity;
use crate::resolve::Cluster;

pub(super) fn attachments<'a>(cluster: &'a Cluster<'a>, diagnosis: &mut Diagnosis<'a>) {
    let all = &cluster.instances.dangling;
    for dangling in all.chunk_by(|a, b| (a.listed, a.shown_by) == (b.listed, b.shown_by)) {
        diagnosis
            .error(LbStillAttached, Fault::StillAttached(dangling))
            .ends_with(Goal::DetachLoadBalancers);
    }
}

pub(super) fn leftovers<'a>(cluster: &'a Cluster<'a>, diagnosis: &mut Diagnosis<'a>) {
    let leftovers = &cluster.endpoint.leftovers;
    if !leftovers.is_empty() {
        let finding = diagnosis.raise(
            MigrationUnfinished,
            Severity::Info,
            Fault::Leftovers(leftovers),
        );
        finding.ends_with(Goal::DeleteLeftovers).is_due = true;
    }
}

/// A worker keeps the addresses that it was launched with, and nothing shows which those are. So an
/// earlier launch template is no finding, but its replacement is a step.
pub(super) fn old_workers<'a>(cluster: &'a Cluster<'a>, diagnosis: &mut Diagnosis<'a>) {
    let instances = &cluster.instances;
    let hold_addresses = cluster.profile.applied_rules().workers_need_addresses
        && cluster.endpoint.address().is_some();
    let matter = hold_addresses || cluster.migration_underway().is_some();
    if instances.failure.is_some() && matter {
        diagnosis.notes.push(Remark::GroupsUnread);
    }
    if instances.has_unread_warm_pool && matter {
        diagnosis.notes.push(Remark::WarmPoolUnread);
    }
    if hold_addresses && instances.workers.may_be_outdated() {
        diagnosis.goals.push(Goal::ReplaceOldWorkers);
    }
    // The table of a migration counts them.
    if hold_addresses && instances.workers.are_outdated() && cluster.migration_underway().is_none()
    {
        diagnosis.notes.push(Remark::WorkersOutdated);
    }
}

/// The rolling update may still be running, so this is a step and no finding.
pub(super) fn unfinished_roll<'a>(cluster: &'a Cluster<'a>, diagnosis: &mut Diagnosis<'a>) {
    if cluster.is_control_plane_roll_unfinished() {
        diagnosis.goals.push(Goal::FinishControlPlaneRoll);
    }
}
