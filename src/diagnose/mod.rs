//! Stage two: an [`Observation`](crate::observe::Observation) and a time become findings. No I/O.
//!
//! Each check is a function that reads the [`Evidence`] and raises what it finds. One run reports
//! every fault, and a healthy cluster raises nothing above info.

mod address;
mod evidence;
mod expiry;
mod identity;
mod load_balancer;
mod names;
mod render;
mod views;

pub(crate) use evidence::Evidence;
pub(crate) use identity::forbids_writes;
pub(crate) use render::owed;
pub use views::Standing;
pub(crate) use views::views;

use crate::model::{Finding, FindingId, Severity};

const CHECKS: [fn(&Evidence<'_>, &mut Findings); 6] = [
    identity::check,
    address::check,
    names::check,
    expiry::check,
    render::check,
    load_balancer::check,
];

/// The findings, gravest first, with `--strict` and `--allow` applied.
pub(crate) fn diagnose(evidence: &Evidence<'_>) -> Vec<Finding> {
    let mut findings = Findings::default();
    CHECKS
        .iter()
        .for_each(|check| check(evidence, &mut findings));
    let Findings(mut findings) = findings;
    for finding in &mut findings {
        if evidence.options.allow.contains(&finding.id) {
            finding.severity = Severity::Info;
        } else if evidence.options.strict && finding.severity == Severity::Warning {
            finding.severity = Severity::Error;
        }
    }
    findings.sort_by_key(|finding| (std::cmp::Reverse(finding.severity), finding.id));
    findings
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    /// Several entries or handshakes often show one fault. It is listed once, at its gravest.
    fn raise(
        &mut self,
        id: FindingId,
        severity: Severity,
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) {
        let message = message.into();
        match self
            .0
            .iter_mut()
            .find(|known| known.id == id && known.message == message)
        {
            Some(known) => known.severity = known.severity.max(severity),
            None => self.0.push(Finding {
                id,
                severity,
                message,
                remedy: remedy.into(),
            }),
        }
    }

    fn error(&mut self, id: FindingId, message: impl Into<String>, remedy: impl Into<String>) {
        self.raise(id, Severity::Error, message, remedy);
    }
}

/// An error, unless things work nonetheless.
fn error_unless(works: bool, otherwise: Severity) -> Severity {
    if works { otherwise } else { Severity::Error }
}
