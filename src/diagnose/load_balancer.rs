//! The load balancer itself: missing, ambiguous, drifted, about to change, or no longer supported.

use super::network::is_deleted;
use super::{Diagnosis, Fault, Goal, MigrationFault, Task, error_unless};
use crate::kops::{DnsMode, Selection};
use crate::model::FindingId::{
    EtcdWillBeLost, LbAmbiguous, LbDrift, LbNotFound, LbWillChange, LbWillDetach,
    MigrationUnfinished,
};
use crate::model::Severity;
use crate::resolve::{Api, Cluster, Coverage, PlannedChange};

pub(super) fn selection<'a>(cluster: &'a Cluster<'a>, diagnosis: &mut Diagnosis<'a>) {
    let endpoint = &cluster.endpoint;
    let unless_it_works = error_unless(cluster.kubeconfig_works(), Severity::Info);
    let is_recreated =
        (cluster.plan.iter()).any(|plan| matches!(plan.load_balancer, PlannedChange::Recreates(_)));
    match (&endpoint.api, endpoint.selection()) {
        (Api::Ambiguous, Some(Selection::Several(all))) => {
            diagnosis
                .raise(
                    LbAmbiguous,
                    unless_it_works,
                    Fault::SeveralLoadBalancers(all),
                )
                .ends_with(Task::ChooseLoadBalancer);
        }
        (Api::NotFound, _) if !is_expected(cluster) => {
            diagnosis.raise(LbNotFound, Severity::Info, Fault::NoLoadBalancerExpected);
        }
        (Api::NotFound, _) if !is_recreated => {
            let finding = diagnosis.raise(LbNotFound, unless_it_works, Fault::NoLoadBalancer);
            finding.ends_with(Task::NameEndpoint).ends_by_waiting(true);
            if is_deleted(cluster) && !cluster.kubeconfig_works() {
                finding.ends_with(Goal::RecreateLoadBalancer);
            }
        }
        (Api::NoneDeclared, Some(_)) if cluster.profile.dns() == DnsMode::Gossip => {
            diagnosis
                .raise(LbNotFound, unless_it_works, Fault::NoLoadBalancer)
                .ends_with(Goal::AddLoadBalancer);
        }
        (Api::NoneDeclared, Some(_)) => {
            diagnosis.raise(LbNotFound, Severity::Info, Fault::NoLoadBalancer);
        }
        (Api::NotApplied, searched)
            if searched.is_some() || cluster.groups.coverage == Coverage::Prepared =>
        {
            diagnosis
                .raise(LbNotFound, Severity::Info, Fault::NoLoadBalancer)
                .ends_with(Goal::FirstApply);
        }
        _ => {}
    }
    if let Some((recorded, live)) = endpoint.recorded().zip(endpoint.live())
        && recorded.host != live.host
    {
        diagnosis
            .warning(LbDrift, Fault::Drift { recorded, live })
            .ends_with(Task::RefreshState);
    }
}

/// With hosted DNS a cluster needs no load balancer. A name that no source knows may be mistyped.
fn is_expected(cluster: &Cluster<'_>) -> bool {
    let mut servers = cluster
        .clients
        .iter()
        .filter_map(|client| client.entry.address());
    let is_known = cluster.endpoint.in_state.is_some() || cluster.has_entry();
    cluster.endpoint.class.is_some()
        || cluster.name().is_gossip()
        || servers.any(|server| server.host.load_balancer_region().is_some())
        || !is_known
}

pub(super) fn plan<'a>(cluster: &'a Cluster<'a>, diagnosis: &mut Diagnosis<'a>) {
    let Some(plan) = &cluster.plan else {
        return;
    };
    if !plan.detaches.is_empty() {
        diagnosis
            .error(LbWillDetach, Fault::Detaches(&plan.detaches))
            .ends_with(Task::KeepAttachment);
    }
    if !plan.closed_ports.is_empty() {
        diagnosis
            .error(LbWillDetach, Fault::ClosesPorts(&plan.closed_ports))
            .ends_with(Task::KeepListener);
    }
    if !plan.closing_rules.is_empty() {
        diagnosis
            .error(LbWillDetach, Fault::ClosesClassic(&plan.closing_rules))
            .ends_with(Task::KeepRules);
    }
    if !plan.lost_volumes.is_empty() {
        diagnosis
            .error(EtcdWillBeLost, Fault::LosesVolumes(&plan.lost_volumes))
            .ends_with(Task::KeepVolumes);
    }
    let fault = Fault::Planned(plan.load_balancer);
    match plan.load_balancer {
        PlannedChange::Keeps => return,
        PlannedChange::Adds { new, .. } if plan.stage.is_some() => diagnosis
            .raise(
                MigrationUnfinished,
                Severity::Info,
                Fault::Migration(MigrationFault::AddsNlb(new)),
            )
            .ends_with(Goal::Migrate),
        PlannedChange::Swaps { .. } if plan.stage.is_some() => diagnosis
            .error(LbWillChange, fault)
            .ends_with(Task::DiscardPlan)
            .ends_with(Goal::Migrate),
        PlannedChange::GivesUp(_) if cluster.migration.iter().any(|one| !one.can_give_up) => {
            diagnosis
                .error(LbWillChange, fault)
                .ends_with(Task::KeepNlb)
                .ends_with(Goal::Migrate)
        }
        PlannedChange::CreatesFirst(_) => diagnosis
            .raise(LbWillChange, Severity::Info, fault)
            .ends_with(Goal::FirstApply),
        PlannedChange::Recreates(_) => diagnosis
            .error(LbWillChange, fault)
            .ends_with(Goal::FollowNewLoadBalancer),
        PlannedChange::Destroys(_) | PlannedChange::GivesUp(_) => diagnosis
            .error(LbWillChange, fault)
            .ends_with(Task::ConfirmPlan),
        PlannedChange::Replaces(_) | PlannedChange::Swaps { .. } | PlannedChange::Adds { .. } => {
            diagnosis
                .error(LbWillChange, fault)
                .ends_with(Task::ConfirmPlan)
                .ends_with(Goal::FollowNewLoadBalancer)
        }
    };
}
