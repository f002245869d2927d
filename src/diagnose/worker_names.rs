//! Whether workers can find the control plane by its DNS records.

use super::diagnosis::Diagnosis;
use super::fault::{Fault, Remark};
use super::goal::Task;
use crate::model::FindingId::{DnsPlaceholder, WorkerBootstrapMissing};
use crate::resolve::{Cluster, Record};

/// Only the placeholder is an error. The others may be what this machine's resolver alone sees.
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
