//! Whether workers can find the control plane by its DNS records.

use super::diagnosis::Diagnosis;
use super::fault::{Fault, Remark};
use super::goal::{Goal, Task};
use crate::model::FindingId::{DnsPlaceholder, WorkerBootstrapMissing};
use crate::model::Severity;
use crate::resolve::{Cluster, Record, WorkerState};

/// What may be only this machine's resolver's view is a warning.
pub(super) fn records<'a>(cluster: &'a Cluster<'a>, diagnosis: &mut Diagnosis<'a>) {
    for alike in cluster.served.worker_names.chunk_by(|a, b| a.1 == b.1) {
        let (names, record) = (alike.iter().map(|(name, _)| name), &alike[0].1);
        let fault = Fault::WorkerNames(names.clone().collect(), record);
        match record {
            Record::Plausible => {}
            Record::Unknown => diagnosis.notes.push(Remark::WorkerNamesUnseen),
            Record::Placeholder => {
                let finding = diagnosis.error(DnsPlaceholder, fault);
                finding
                    .ends_with(Task::CheckDnsController)
                    .ends_by_waiting(true);
            }
            Record::Missing => {
                let finding = diagnosis.warning(WorkerBootstrapMissing, fault);
                finding
                    .ends_with(Task::CheckDnsController)
                    .ends_by_waiting(true);
            }
            Record::AliasGone => {
                diagnosis
                    .error(WorkerBootstrapMissing, fault)
                    .ends_with(Goal::RestoreRecords);
            }
            Record::OutsideZone(_) => {
                // Something else may publish the records where this machine cannot see them.
                let has_joined = cluster
                    .workers
                    .iter()
                    .any(|all| all.count(WorkerState::Ready) > 0);
                let severity = match cluster.readings.why_not_probed {
                    _ if has_joined => Severity::Info,
                    Some(_) => Severity::Warning,
                    None => Severity::Error,
                };
                diagnosis
                    .raise(WorkerBootstrapMissing, severity, fault)
                    .ends_with(Task::ChangeDnsZone);
            }
            Record::Astray(_) => {
                diagnosis
                    .warning(WorkerBootstrapMissing, fault)
                    .ends_with(Task::CheckDnsController);
            }
            Record::Foreign(_) => {
                let finding = diagnosis.warning(WorkerBootstrapMissing, fault);
                for name in names {
                    finding.ends_with(Task::CorrectDnsRecord(name.clone()));
                }
                finding.ends_with(Task::CheckDnsController);
            }
        }
    }
}
