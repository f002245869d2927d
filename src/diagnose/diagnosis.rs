//! The findings about one cluster, as the checks collect them.

use super::{Fault, Goal, Remark};
use crate::model::{FindingId, Severity};

#[derive(Default)]
pub(crate) struct Diagnosis<'a> {
    /// The gravest first, with `--strict` and `--allow` applied.
    pub(crate) findings: Vec<Finding<'a>>,
    pub(crate) notes: Vec<Remark>,
    /// What is left to do although nothing is wrong.
    pub(crate) goals: Vec<Goal>,
    /// With no address and no entry, the lack of findings is no pass.
    pub(crate) has_nothing_to_judge: bool,
}

pub(crate) struct Finding<'a> {
    pub(crate) id: FindingId,
    pub(crate) severity: Severity,
    pub(crate) fault: Fault<'a>,
    pub(crate) goals: Vec<Goal>,
    /// The finding is no fault, but part of something that the user has begun and must finish.
    pub(crate) is_due: bool,
    /// A phase of the migration that is underway will end it, so `--strict` leaves it a warning.
    pub(crate) is_expected: bool,
    /// The fault can end without the user doing anything more, so `--wait` waits for it.
    pub(crate) ends_by_waiting: bool,
}

impl<'a> Diagnosis<'a> {
    pub(super) fn raise(
        &mut self,
        id: FindingId,
        severity: Severity,
        fault: Fault<'a>,
    ) -> &mut Finding<'a> {
        let index = self.findings.len();
        self.findings.push(Finding {
            id,
            severity,
            fault,
            goals: Vec::new(),
            is_due: false,
            is_expected: false,
            ends_by_waiting: false,
        });
        &mut self.findings[index]
    }

    pub(super) fn error(&mut self, id: FindingId, fault: Fault<'a>) -> &mut Finding<'a> {
        self.raise(id, Severity::Error, fault)
    }

    pub(super) fn warning(&mut self, id: FindingId, fault: Fault<'a>) -> &mut Finding<'a> {
        self.raise(id, Severity::Warning, fault)
    }
}

impl Finding<'_> {
    /// Whether its steps are among the next steps.
    pub(crate) fn asks_for_steps(&self) -> bool {
        self.severity > Severity::Info || self.is_due
    }

    pub(super) fn ends_with(&mut self, goal: impl Into<Goal>) -> &mut Self {
        self.goals.push(goal.into());
        self
    }

    pub(super) fn ends_by_waiting(&mut self, ends_by_waiting: bool) -> &mut Self {
        self.ends_by_waiting = ends_by_waiting;
        self
    }
}

/// An error, unless things work nonetheless.
pub(super) fn error_unless(works: bool, otherwise: Severity) -> Severity {
    if works { otherwise } else { Severity::Error }
}
