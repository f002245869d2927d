//! How far the steps of one cluster have got.

use crate::observe::Observer;
use crate::plan::{Plan, Step};
use crate::support::error::{Error, Result, WriteError};
use crate::support::interrupt;
use crate::support::words::is_content;

/// What became of a step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum StepOutcome {
    Done,
    Failed(Error),
    /// An earlier step failed.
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

/// The profile in effect, so that `undo` reaches the same account with no flag.
pub(super) fn aws_profile(observer: &Observer) -> Option<String> {
    match &observer.options.profile {
        Some(profile) => Some(profile.clone()),
        None if std::env::var_os("AWS_ACCESS_KEY_ID").is_some() => None,
        None => std::env::var("AWS_PROFILE")
            .ok()
            .filter(|name| !is_content(name)),
    }
}
