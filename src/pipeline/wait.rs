//! `--wait`: what is worth waiting for, and the pauses between checks.

use std::time::{Duration, Instant};

use crate::diagnose::Diagnosis;
use crate::model::{Phase, Progress, Severity};
use crate::observe::Source;
use crate::report;
use crate::resolve::{Api, Client, Cluster, Migration};
use crate::support::error::{Error, ErrorKind};
use crate::support::words::list;

pub(super) struct Wait {
    deadline: Option<Instant>,
    pause: Duration,
}

impl Wait {
    pub(super) fn new(limit: Option<Duration>) -> Self {
        Self {
            deadline: limit.map(|limit| Instant::now() + limit),
            pause: Duration::from_millis(500),
        }
    }

    pub(super) fn has_time(&self) -> bool {
        self.deadline
            .is_some_and(|deadline| Instant::now() < deadline)
    }

    /// Sleeps, for longer each time, if there is something to wait for and time left to do it in.
    pub(super) async fn sleep_for(
        &mut self,
        what: Option<String>,
        progress: &dyn Progress,
    ) -> bool {
        let left = self
            .deadline
            .and_then(|deadline| deadline.checked_duration_since(Instant::now()));
        let Some((what, left)) = what.zip(left) else {
            return false;
        };
        let shown = humantime::format_duration(Duration::from_secs(left.as_secs() + 1));
        progress.say(&format!("Waiting up to {shown} more: {what}"));
        tokio::time::sleep(self.pause.min(left)).await;
        self.pause = (self.pause * 2).min(Duration::from_secs(15));
        true
    }
}

/// What keeps a cluster from being healthy, if all of it can end without the user.
pub(super) fn passing_fault(cluster: &Cluster<'_>, diagnosis: &Diagnosis<'_>) -> Option<String> {
    if let Some(error) = cluster.readings.failure {
        return error.is_transient().then(|| error.to_string());
    }
    if let Some(error) = cluster.why_cannot_tell().filter(Error::is_transient) {
        return Some(error.to_string());
    }
    if diagnosis.has_nothing_to_judge {
        return missing_load_balancer(cluster);
    }
    let mut errors = diagnosis
        .findings
        .iter()
        .filter(|finding| finding.severity == Severity::Error);
    let ids = list(errors.clone().map(|finding| finding.id));
    // Until the load balancer is there, the other faults cannot be judged for good.
    let is_coming = cluster.endpoint.api == Api::NotFound;
    (!ids.is_empty() && (is_coming || errors.all(|finding| finding.ends_by_waiting))).then_some(ids)
}

/// How far `migrate` has got with a phase that needs nothing more from the user.
pub(super) fn passing_phase(
    cluster: &Cluster<'_>,
    diagnosis: &Diagnosis<'_>,
    report: &report::Cluster,
) -> Option<String> {
    let migration = cluster
        .migration
        .as_ref()
        .filter(|_| cluster.options.migrates)?;
    let can_go_on = report.exit_code() == 0 || passing_fault(cluster, diagnosis).is_some();
    let is_starting = migration.awaits_nlb() && report.error.is_none() && report.exit_code() != 0;
    let phase = migration
        .roll_under_way()
        .or(is_starting.then_some(Phase::NlbServes))
        .filter(|_| can_go_on)?;
    let row = report
        .migration
        .as_ref()?
        .phases
        .iter()
        .find(|one| one.id == phase)?;
    Some(format!("{phase}, {}", row.evidence))
}

/// What keeps a repair from being planned, if it can end without the user.
pub(super) fn passing_obstacle(cluster: &Cluster<'_>) -> Option<String> {
    let readings = &cluster.readings;
    if let Some(error) = readings.failure {
        return error.is_transient().then(|| error.to_string());
    }
    if let Some(error) = cluster.why_nlb_is_unseen() {
        return error.is_transient().then(|| error.to_string());
    }
    match (readings.node_failure, cluster.endpoint.address()) {
        _ if readings.why_not_probed.is_some() => None,
        (Some(error), _) if matches!(error.kind, ErrorKind::Denied | ErrorKind::LoginRequired) => {
            None
        }
        (Some(error), _) => Some(format!("{}: {}", error.subject, error.cause)),
        (None, Some(api)) if cluster.migration.iter().any(Migration::awaits_nlb) => {
            Some(format!("{api} does not serve yet"))
        }
        _ if cluster.kubeconfig_works()
            && !cluster.clients.iter().any(Client::is_stale)
            && !cluster.endpoint.is_from_flag() =>
        {
            None
        }
        (None, None) => missing_load_balancer(cluster),
        (None, Some(api)) => cluster
            .served
            .obstacle
            .is_some()
            .then(|| format!("{api} does not answer")),
    }
}

/// A load balancer can turn up only in a source that is read again.
fn missing_load_balancer(cluster: &Cluster<'_>) -> Option<String> {
    let may_appear = match (&cluster.endpoint.api, &cluster.readings.aws) {
        (Api::At { .. } | Api::NoneDeclared | Api::Ambiguous, _) => false,
        (Api::NotApplied | Api::NotFound, _) => true,
        (Api::Unknown, Source::Unreadable(error)) => error.is_transient(),
        (Api::Unknown, _) => false,
    };
    may_appear.then(|| format!("no load balancer is known for {}", cluster.name()))
}
