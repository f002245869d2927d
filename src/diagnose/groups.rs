//! Whether each instance group gets what it needs at its next boot.

use super::{Diagnosis, Fault, Goal, GroupFault, Remark, StaleIn, Task, error_unless};
use crate::model::FindingId::{
    NodeConfigMismatch, PrepareStale, RenderStale, WorkerBootstrapMissing,
};
use crate::model::Severity;
use crate::resolve::{Addresses, Api, Cluster, ConfigHash, Coverage, NodeGroup, WorkerState};

pub(super) fn addresses<'a>(cluster: &'a Cluster<'a>, diagnosis: &mut Diagnosis<'a>) {
    let groups = &cluster.groups;
    let stale_in = |group: &NodeGroup| match (&group.rendered, &group.applied) {
        (rendered, _) if rendered.is_stale() => Some(StaleIn::Render),
        (Addresses::Present | Addresses::NotNeeded, _) if groups.is_planned => None,
        (_, applied) if applied.is_stale() => Some(StaleIn::Apply),
        _ => None,
    };
    if let Some((place, group)) = groups
        .api_nodes()
        .find_map(|group| Some((stale_in(group)?, group)))
    {
        diagnosis
            .warning(
                RenderStale,
                Fault::Groups(GroupFault::StaleControlPlane(place, group)),
            )
            .ends_with(Goal::DeliverName);
    }
    if let Some(place) = groups.workers().find_map(stale_in) {
        let stale = groups
            .workers()
            .filter(|group| stale_in(group).is_some())
            .collect();
        // A pipeline may apply twice on day one, and the first plan must get through.
        let is_first_plan = groups.is_planned && cluster.endpoint.api == Api::NotApplied;
        let severity = error_unless(is_first_plan, Severity::Warning);
        diagnosis
            .raise(
                WorkerBootstrapMissing,
                severity,
                Fault::Groups(GroupFault::StaleWorkers(place, stale)),
            )
            .ends_with(Goal::DeliverAddresses);
    }
    if groups
        .all
        .iter()
        .any(|group| group.applied.is_stale() && stale_in(group).is_none())
    {
        diagnosis.notes.push(Remark::PlanDeliversAddresses);
        diagnosis
            .goals
            .extend([Goal::DeliverName, Goal::DeliverAddresses]);
    }
    // On another cloud the API's address is often unknown, and then nothing could be compared.
    let is_uncompared = cluster.profile.other_cloud.is_some()
        && cluster.endpoint.address().is_none()
        && !groups.workers().any(|group| group.applied.is_stale());
    if (groups.workers_are_unchecked || is_uncompared)
        && !groups.workers().any(|group| group.rendered.is_stale())
    {
        diagnosis.notes.push(Remark::WorkersUnchecked);
    }
}

/// Workers in a dual-stack subnet do reach that address, so their Nodes outrank the spec.
pub(super) fn address_family<'a>(cluster: &'a Cluster<'a>, diagnosis: &mut Diagnosis<'a>) {
    let has = |state| {
        cluster
            .workers
            .iter()
            .any(|workers| workers.count(state) > 0)
    };
    let severity = match cluster.groups.workers_start_with_ipv4 {
        true if has(WorkerState::NotJoined) && cluster.plan.is_none() => Severity::Error,
        true if cluster.groups.has_ipv6_only_subnet && !has(WorkerState::Ready) => {
            Severity::Warning
        }
        _ => return,
    };
    diagnosis
        .raise(
            WorkerBootstrapMissing,
            severity,
            Fault::Groups(GroupFault::Ipv4First),
        )
        .ends_with(Task::ReachIpv4);
}

pub(super) fn prepared_files<'a>(cluster: &'a Cluster<'a>, diagnosis: &mut Diagnosis<'a>) {
    let groups = &cluster.groups;
    if groups.has_prepared_files && matches!(groups.coverage, Coverage::Stale | Coverage::Refused) {
        diagnosis
            .error(PrepareStale, Fault::Groups(GroupFault::StalePrepare))
            .ends_with(Goal::Prepare);
    }
}

pub(super) fn config_hashes<'a>(cluster: &'a Cluster<'a>, diagnosis: &mut Diagnosis<'a>) {
    let is_wrong =
        |group: &&NodeGroup| !matches!(group.config, ConfigHash::Unknown | ConfigHash::Matches);
    let wrong = cluster.groups.all.iter().filter(is_wrong);
    let (planned, wrong): (Vec<_>, Vec<_>) =
        wrong.partition(|group| group.config == ConfigHash::Planned);
    if !planned.is_empty() {
        diagnosis
            .error(
                NodeConfigMismatch,
                Fault::Groups(GroupFault::PlannedHash(planned)),
            )
            .ends_with(Task::PlanWhole);
    }
    if !wrong.is_empty() {
        diagnosis
            .warning(
                NodeConfigMismatch,
                Fault::Groups(GroupFault::ConfigHash(wrong)),
            )
            .ends_with(Goal::RestoreNodeConfigs);
    }
}
