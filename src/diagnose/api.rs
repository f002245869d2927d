//! Whether the API servers say that they are ready.

use super::{Diagnosis, Fault, LiveFault, Task};
use crate::model::FindingId::ApiNotReady;
use crate::model::{Readiness, Severity};
use crate::resolve::Cluster;

pub(super) fn readiness<'a>(cluster: &'a Cluster<'a>, diagnosis: &mut Diagnosis<'a>) {
    let (checks, is_mixed) = match cluster.answers.readiness {
        Some(Readiness::NotReady(checks)) => (checks, false),
        Some(Readiness::Mixed(checks)) => (checks, true),
        Some(Readiness::Ready) | None => return,
    };
    let is_stopping = checks.iter().all(|check| check == "shutdown");
    let is_starting = checks
        .iter()
        .all(|check| check.starts_with("poststarthook/") || check == "informer-sync");
    let severity = match is_mixed {
        _ if is_stopping && !cluster.options.waits => Severity::Info,
        true if is_stopping || is_starting || cluster.is_control_plane_changing() => Severity::Info,
        true => Severity::Warning,
        false => Severity::Error,
    };
    let task = match checks.iter().any(|check| check.starts_with("etcd")) {
        true => Task::CheckEtcd,
        false => Task::CheckControlPlane,
    };
    let finding = diagnosis.raise(
        ApiNotReady,
        severity,
        Fault::Live(LiveFault::NotReady { checks, is_mixed }),
    );
    if severity > Severity::Info {
        finding.ends_with(task).ends_by_waiting(true);
    }
}
