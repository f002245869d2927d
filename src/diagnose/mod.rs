//! A resolved [`Cluster`] becomes findings. No I/O, and no wording.
//!
//! Each check matches on resolved values, and says what is wrong ([`Fault`]) and what would end it
//! ([`Goal`]). One run reports every fault, and a healthy cluster raises nothing above info.

mod api;
mod diagnosis;
mod expected;
mod expiry;
mod fault;
mod goal;
mod group_fault;
mod groups;
mod identity;
mod instances;
mod kubeconfig;
mod live_fault;
mod load_balancer;
mod migration;
mod names;
mod network;
mod worker_names;
mod workers;

pub(crate) use diagnosis::Diagnosis;
use diagnosis::error_unless;
pub(crate) use fault::{Fault, MigrationFault, Remark};
pub(crate) use goal::{Goal, Task};
pub(crate) use group_fault::{GroupFault, StaleIn};
pub(crate) use live_fault::{LiveFault, WorkersCause};

use crate::model::{FindingId, Severity};
use crate::resolve::{Client, Cluster, Coverage};

const CHECKS: &[for<'a> fn(&'a Cluster<'a>, &mut Diagnosis<'a>)] = &[
    identity::conflicts,
    identity::served_ca,
    identity::staged_ca,
    kubeconfig::entries,
    kubeconfig::credentials,
    kubeconfig::tls_termination,
    network::routes,
    network::api_address,
    network::targets,
    worker_names::records,
    names::missing,
    names::not_served,
    expiry::dates,
    groups::addresses,
    groups::address_family,
    groups::prepared_files,
    groups::config_hashes,
    load_balancer::selection,
    load_balancer::plan,
    migration::progress,
    instances::leftovers,
    instances::attachments,
    instances::old_workers,
    instances::unfinished_roll,
    api::readiness,
    expiry::nodes,
    workers::controller,
    workers::launches,
    workers::versions,
    workers::joined,
];

pub(crate) fn diagnose<'a>(cluster: &'a Cluster<'a>) -> Diagnosis<'a> {
    let mut diagnosis = Diagnosis::default();
    // Advice that is drawn from half of the input would mislead.
    if cluster.readings.lacks_input {
        return diagnosis;
    }
    CHECKS
        .iter()
        .for_each(|check| check(cluster, &mut diagnosis));
    kubeconfig::before_first_apply(cluster, &mut diagnosis);
    expected::excuse(cluster, &mut diagnosis);
    let is_seen = |client: &Client<'_>| client.entry.origin.is_some() || client.attempt().is_some();
    // Files of `prepare` that fit the render count as a result, unless AWS was asked and failed.
    let is_folder_right =
        cluster.groups.coverage == Coverage::Prepared && cluster.readings.unread().next().is_none();
    diagnosis.has_nothing_to_judge = cluster.endpoint.address().is_none()
        && !is_folder_right
        && cluster.plan.is_none()
        && !cluster.clients.iter().any(is_seen)
        && diagnosis
            .findings
            .iter()
            .all(|finding| finding.id == FindingId::UpgradeBlocked);
    let options = cluster.options;
    for finding in &mut diagnosis.findings {
        if options.allow.contains(&finding.id) {
            finding.severity = Severity::Info;
        } else if options.strict && finding.severity == Severity::Warning && !finding.is_expected {
            finding.severity = Severity::Error;
        }
    }
    diagnosis
        .findings
        .sort_by_key(|finding| (std::cmp::Reverse(finding.severity), finding.id));
    diagnosis
}
