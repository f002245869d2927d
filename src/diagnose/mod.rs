//! Stage three: a resolved [`Cluster`] becomes findings. No I/O, and no wording.
//!
//! Each check matches on resolved values, and says what is wrong ([`Fault`]) and what would end it
//! ([`Goal`]). One run reports every fault, and a healthy cluster raises nothing above info.

mod expiry;
mod fault;
mod goal;
mod group_fault;
mod groups;
mod identity;
mod kubeconfig;
mod load_balancer;
mod names;
mod network;

pub(crate) use fault::{Fault, Note};
pub(crate) use goal::{Goal, Task};
pub(crate) use group_fault::{GroupFault, Stage};

use crate::model::{FindingId, Severity};
use crate::resolve::{Client, Cluster};

const CHECKS: [for<'a> fn(&'a Cluster<'a>, &mut Diagnosis<'a>); 17] = [
    identity::conflicts,
    identity::served_ca,
    kubeconfig::entries,
    kubeconfig::credentials,
    kubeconfig::tls_termination,
    network::routes,
    network::api_address,
    network::targets,
    names::missing,
    names::not_served,
    expiry::dates,
    groups::addresses,
    groups::prepared_files,
    groups::config_hashes,
    load_balancer::selection,
    load_balancer::plan,
    load_balancer::upgrade,
];

#[derive(Default)]
pub(crate) struct Diagnosis<'a> {
    /// The gravest first, with `--strict` and `--allow` applied.
    pub(crate) findings: Vec<Finding<'a>>,
    pub(crate) notes: Vec<Note>,
    /// With no address and no entry, the lack of findings is no pass.
    pub(crate) has_nothing_to_judge: bool,
}

pub(crate) struct Finding<'a> {
    pub(crate) id: FindingId,
    pub(crate) severity: Severity,
    pub(crate) fault: Fault<'a>,
    pub(crate) goals: Vec<Goal>,
    /// It can end without the user doing anything more, so `--wait` waits for it.
    pub(crate) ends_by_waiting: bool,
}

pub(crate) fn diagnose<'a>(cluster: &'a Cluster<'a>) -> Diagnosis<'a> {
    let mut diagnosis = Diagnosis::default();
    // Advice that is drawn from half of the input would mislead.
    if cluster.readings.lacks_input {
        return diagnosis;
    }
    CHECKS
        .iter()
        .for_each(|check| check(cluster, &mut diagnosis));
    let is_seen = |client: &Client<'_>| client.entry.origin.is_some() || client.probe.is_some();
    diagnosis.has_nothing_to_judge = cluster.endpoint.address().is_none()
        && cluster.terraform_plan().is_none()
        && !cluster.clients.iter().any(is_seen)
        && diagnosis
            .findings
            .iter()
            .all(|finding| finding.id == FindingId::UpgradeBlocked);
    let options = cluster.options;
    for finding in &mut diagnosis.findings {
        if options.allow.contains(&finding.id) {
            finding.severity = Severity::Info;
        } else if options.strict && finding.severity == Severity::Warning {
            finding.severity = Severity::Error;
        }
    }
    diagnosis
        .findings
        .sort_by_key(|finding| (std::cmp::Reverse(finding.severity), finding.id));
    diagnosis
}

impl<'a> Diagnosis<'a> {
    /// What it takes to get to a healthy cluster. Info asks for nothing.
    pub(crate) fn goals(&self) -> Vec<Goal> {
        let grave = self
            .findings
            .iter()
            .filter(|finding| finding.severity > Severity::Info);
        let mut goals: Vec<_> = grave.flat_map(|finding| finding.goals.clone()).collect();
        if self.notes.contains(&Note::PlanDeliversAddresses) {
            goals.extend([Goal::DeliverName, Goal::DeliverAddresses]);
        }
        goals
    }

    fn raise(&mut self, id: FindingId, severity: Severity, fault: Fault<'a>) -> &mut Finding<'a> {
        let index = self.findings.len();
        self.findings.push(Finding {
            id,
            severity,
            fault,
            goals: Vec::new(),
            ends_by_waiting: false,
        });
        &mut self.findings[index]
    }

    fn error(&mut self, id: FindingId, fault: Fault<'a>) -> &mut Finding<'a> {
        self.raise(id, Severity::Error, fault)
    }

    fn warning(&mut self, id: FindingId, fault: Fault<'a>) -> &mut Finding<'a> {
        self.raise(id, Severity::Warning, fault)
    }
}

impl Finding<'_> {
    fn ends_with(&mut self, goal: impl Into<Goal>) -> &mut Self {
        self.goals.push(goal.into());
        self
    }

    fn ends_by_waiting(&mut self, ends_by_waiting: bool) -> &mut Self {
        self.ends_by_waiting = ends_by_waiting;
        self
    }
}

/// An error, unless things work nonetheless.
fn error_unless(works: bool, otherwise: Severity) -> Severity {
    if works { otherwise } else { Severity::Error }
}
