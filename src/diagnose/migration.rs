//! Leaving gossip and the Classic load balancer, and the rolling updates that are still to come.

use super::{Diagnosis, Fault, Goal, MigrationFault, Remark};
use crate::model::FindingId::{
    LbStillAttached, MigrationUnfinished, StageTooEarly, UpgradeBlocked,
};
use crate::model::Severity;
use crate::resolve::{Classic, Cluster, Gossip, Templates};

pub(super) fn progress<'a>(cluster: &'a Cluster<'a>, diagnosis: &mut Diagnosis<'a>) {
    let migration = &cluster.migration;
    let gossip = matches!(migration.gossip, Gossip::InUse | Gossip::Edited);
    let classic = matches!(migration.classic, Classic::InUse | Classic::Edited);
    if gossip || classic {
        let fault = Fault::Migration(MigrationFault::UpgradeBlocked { gossip, classic });
        let finding = diagnosis.raise(UpgradeBlocked, Severity::Info, fault);
        if migration.is_underway() {
            finding.ends_with(Goal::FinishMigration).is_due = true;
        }
        finding.ends_with(Goal::Migrate);
    }
    if migration.is_plan_early {
        diagnosis
            .error(
                StageTooEarly,
                Fault::Migration(MigrationFault::StageTooEarly),
            )
            .ends_with(super::Task::DiscardPlan);
    }
    let mut unfinished = |fault, goal| {
        let fault = Fault::Migration(fault);
        diagnosis
            .raise(MigrationUnfinished, Severity::Info, fault)
            .ends_with(goal)
            .is_due = true;
    };
    if let Classic::Kept(balancer, stage) = migration.classic {
        unfinished(
            MigrationFault::ClassicKept(balancer, stage),
            Goal::FinishMigration,
        );
    }
    if !migration.leftovers.is_empty() {
        unfinished(
            MigrationFault::Leftovers(&migration.leftovers),
            Goal::DeleteLeftovers,
        );
    }
    if migration.gossip == Gossip::Ending {
        diagnosis.notes.push(Remark::GossipMayRun);
        diagnosis.goals.push(Goal::FinishMigration);
    }
}

pub(super) fn attachments<'a>(cluster: &'a Cluster<'a>, diagnosis: &mut Diagnosis<'a>) {
    for dangling in cluster
        .instances
        .dangling
        .chunk_by(|a, b| (a.load_balancer, a.shown_by) == (b.load_balancer, b.shown_by))
    {
        let fault = Fault::Migration(MigrationFault::StillAttached(dangling));
        diagnosis
            .error(LbStillAttached, fault)
            .ends_with(Goal::DetachLoadBalancers);
    }
}

/// A worker keeps the addresses that it was launched with, and nothing shows which those are. So an
/// earlier launch template is no finding, but its replacement is a step.
pub(super) fn old_workers<'a>(cluster: &'a Cluster<'a>, diagnosis: &mut Diagnosis<'a>) {
    let instances = &cluster.instances;
    let hold_addresses = cluster.profile.applied_rules().workers_need_addresses
        && cluster.endpoint.address().is_some();
    if instances.failure.is_some() && (hold_addresses || cluster.migration.is_underway()) {
        diagnosis.notes.push(Remark::GroupsUnread);
    }
    if hold_addresses && instances.workers.may_be_outdated() {
        diagnosis.goals.push(Goal::ReplaceOldWorkers);
    }
    if hold_addresses && instances.workers == Templates::Outdated {
        diagnosis.notes.push(Remark::WorkersOutdated);
    }
}
