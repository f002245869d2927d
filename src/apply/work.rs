//! How far the steps of one cluster have got.

use crate::plan::{Plan, Step};
use crate::support::error::{Error, Result, WriteError};
use crate::support::interrupt;

/// What became of a step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum StepOutcome {
    Done,
    Failed(Error),
    /// Another step failed first.
    Skipped,
}

/// One cluster's steps, and the outcomes of those that have run.
pub(super) struct Work<'a> {
    pub(super) plan: &'a Plan,
    pub(super) outcomes: Vec<StepOutcome>,
}

impl<'a> Work<'a> {
    /// The steps that are still to run.
    pub(super) fn due(&self) -> &'a [Step] {
        let has_failed = self
            .outcomes
            .iter()
            .any(|outcome| *outcome != StepOutcome::Done);
        if has_failed || interrupt::exit_code().is_some() {
            &[]
        } else {
            &self.plan.steps[self.outcomes.len()..]
        }
    }

    pub(super) fn record(&mut self, result: Result<()>) {
        self.outcomes
            .push(result.map_or_else(StepOutcome::Failed, |()| StepOutcome::Done));
    }
}

/// A signal ends a step wherever it is, so its write may or may not have happened.
pub(super) async fn unless_interrupted<T>(step: impl Future<Output = Result<T>>) -> Result<T> {
    let finished = interrupt::cancellable(step).await;
    finished.map_err(WriteError::Unknown)?
}
