//! Whether the workers are in the cluster, and what keeps them out.

use super::{Diagnosis, Fault, Goal, LiveFault, Task, WorkersCause, error_unless};
use crate::model::FindingId::{
    CertExpired, DnsPlaceholder, GroupCannotLaunch, LbUnhealthy, NodeConfigMismatch, VersionSkew,
    WorkerBootstrapMissing, WorkersNotJoined,
};
use crate::model::{Phase, Severity, TargetState};
use crate::resolve::{Cluster, Migration, Worker, WorkerState};

/// This check goes after the checks that can name a cause.
pub(super) fn joined<'a>(cluster: &'a Cluster<'a>, diagnosis: &mut Diagnosis<'a>) {
    let Some(workers) = &cluster.workers else {
        return;
    };
    let (ready, starting) = (
        workers.count(WorkerState::Ready),
        workers.count(WorkerState::Starting),
    );
    let not_ready = workers.count(WorkerState::NotReady);
    let of_not_ready = match ready + starting {
        0 => Some(Severity::Error),
        others if not_ready > others => Some(Severity::Warning),
        _ => (not_ready > 1).then_some(Severity::Info),
    };
    let is_awaited = cluster.options.waits && ready == 0;
    for (state, severity) in [
        (WorkerState::NotJoined, Some(Severity::Error)),
        (WorkerState::NotReady, of_not_ready),
        (WorkerState::Unknown, Some(Severity::Info)),
        (WorkerState::Starting, is_awaited.then_some(Severity::Error)),
    ] {
        let out: Vec<_> = workers.that_are(state).collect();
        let (cause, goals) = cause(cluster, diagnosis, &out);
        let severity = match cause {
            _ if out.is_empty() => None,
            WorkersCause::GossipEnded if state == WorkerState::NotReady => Some(Severity::Warning),
            _ => severity,
        };
        let Some(severity) = severity else {
            continue;
        };
        let fault = Fault::Live(LiveFault::WorkersOut(out, workers.all.len(), cause));
        let finding = diagnosis.raise(WorkersNotJoined, severity, fault);
        finding.goals = match state {
            WorkerState::Starting => vec![Goal::Wait],
            _ => goals,
        };
        // A worker keeps trying, so it joins once a cause that ends by itself has ended.
        finding.ends_by_waiting(state == WorkerState::Starting || cause == WorkersCause::Reported);
    }
}

fn cause(
    cluster: &Cluster<'_>,
    diagnosis: &Diagnosis<'_>,
    out: &[&Worker<'_>],
) -> (WorkersCause, Vec<Goal>) {
    let causes = [
        WorkerBootstrapMissing,
        DnsPlaceholder,
        VersionSkew,
        NodeConfigMismatch,
        LbUnhealthy,
        CertExpired,
    ];
    let found = diagnosis.findings.iter();
    let reported = found.filter(|one| causes.contains(&one.id) && one.severity > Severity::Info);
    let goals: Vec<_> = reported.flat_map(|one| one.goals.clone()).collect();
    let have_old_template = out.iter().all(|one| one.is_current == Some(false));
    let are_old = have_old_template && cluster.profile.applied_rules().workers_need_addresses;
    let migration = cluster.migration_underway();
    match migration {
        Some(one) if are_old && one.leaves_gossip && !one.is_pending(Phase::RollWorkers) => {
            (WorkersCause::GossipEnded, vec![Goal::ReplaceOldWorkers])
        }
        _ if !goals.is_empty() => (WorkersCause::Reported, goals),
        // No worker can boot until the NLB serves.
        Some(one) if one.must_not_stop() && one.is_pending(Phase::NlbServes) => {
            (WorkersCause::Unknown, vec![Goal::Migrate])
        }
        _ if are_old => (WorkersCause::OldTemplate, vec![Goal::ReplaceOldWorkers]),
        _ if cluster.giving_up.may_lack_gossip(have_old_template) => (
            WorkersCause::Unknown,
            vec![Task::CheckWorkers.into(), Goal::ReplaceOldWorkers],
        ),
        _ => (WorkersCause::Unknown, vec![Task::CheckWorkers.into()]),
    }
}

/// Workers that have the NLB's addresses get their configuration through its port 3988.
pub(super) fn controller<'a>(cluster: &'a Cluster<'a>, diagnosis: &mut Diagnosis<'a>) {
    let Some(group) = cluster.served.controller else {
        return;
    };
    let is_api_up =
        (cluster.served.targets.into_iter().flatten()).any(|one| one.state == TargetState::Healthy);
    // Until the NLB of a migration serves, the table speaks of it.
    if !is_api_up || cluster.migration.iter().any(Migration::awaits_nlb) {
        return;
    }
    let mut down: Vec<_> = group.targets.iter().collect();
    down.retain(|one| one.state == TargetState::Unhealthy);
    let starts: Vec<_> = down
        .iter()
        .map(|one| cluster.launches.is_starting(&one.instance))
        .collect();
    let severity = match group.healthy() {
        _ if down.is_empty() => return,
        0 if cluster.options.waits || starts.iter().any(|one| *one != Some(true)) => {
            Severity::Error
        }
        1.. if starts.contains(&Some(false)) => Severity::Warning,
        _ => Severity::Info,
    };
    let fault = Fault::Live(LiveFault::ControllerDown(down, group.targets.len()));
    diagnosis
        .raise(LbUnhealthy, severity, fault)
        .ends_with(Task::CheckKopsController)
        .ends_by_waiting(true);
}

pub(super) fn launches<'a>(cluster: &'a Cluster<'a>, diagnosis: &mut Diagnosis<'a>) {
    for failure in cluster.launches.failures() {
        let mut dangling = cluster.instances.dangling.iter();
        let goal = match dangling.any(|one| one.group.name == failure.group.name) {
            true => Goal::DetachLoadBalancers,
            false => Task::UnblockLaunch.into(),
        };
        let severity = error_unless(failure.has_peers, Severity::Warning);
        diagnosis
            .raise(
                GroupCannotLaunch,
                severity,
                Fault::Live(LiveFault::CannotLaunch(failure)),
            )
            .ends_with(goal);
    }
}

pub(super) fn versions<'a>(cluster: &'a Cluster<'a>, diagnosis: &mut Diagnosis<'a>) {
    if let Some(skew) = cluster.workers.as_ref().and_then(|workers| workers.skew) {
        let severity = error_unless(skew.is_ending, Severity::Info);
        diagnosis
            .raise(VersionSkew, severity, Fault::Live(LiveFault::Skew(skew)))
            .ends_with(Goal::UpgradeControlPlane);
    }
}
