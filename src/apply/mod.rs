//! Stage four: the only one that writes, and the only one that loads a CA key.
//!
//! Each step rereads what it will change, records the way back in the journal, and then writes.
//! A cluster's steps stop at the first that fails; other clusters go on.

mod issue;
mod journal;
mod kubeconfig;
mod node;
pub(crate) mod overrides;
mod signer;
mod store;
mod undo;

use futures_util::{StreamExt, stream};
pub(crate) use issue::{Issue, issue};
use journal::Journal;
use signer::Signer;
pub(crate) use store::read_back;
pub(crate) use undo::{Undo, Undone};

use crate::model::Progress;
use crate::observe::{Observation, Observations, Observer};
use crate::plan::{Plan, Step};
use crate::sources::kubeconfig::{Kubeconfig, Lock};
use crate::support::error::{Error, Result, WriteError};
use crate::support::interrupt;
use crate::support::words::is_content;

/// How many clusters are repaired at a time.
const CONCURRENT_REPAIRS: usize = 64;

/// What became of a step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum StepOutcome {
    Done,
    Failed(Error),
    /// An earlier step failed.
    Skipped,
}

/// Clears the locks that a killed run left, which would block kubectl as well.
pub(crate) fn tidy(observed: &Observations) {
    let files = observed
        .observer
        .inputs
        .kubeconfig
        .read()
        .map(Kubeconfig::files);
    files
        .iter()
        .flatten()
        .for_each(|file| Lock::clear_abandoned(file));
}

/// Applies one plan for each cluster, and keeps the observed kubeconfig up to date.
pub(crate) async fn apply(
    observed: &mut Observations,
    plans: &[Plan],
    progress: &dyn Progress,
) -> Vec<Vec<StepOutcome>> {
    let Observations { observer, clusters } = observed;
    let journal = Journal::begin(
        clusters
            .iter()
            .map(|seen| seen.name().to_string())
            .collect(),
    );
    let mut work: Vec<_> = clusters
        .iter()
        .zip(plans)
        .map(|(seen, plan)| Work {
            seen,
            steps: &plan.steps,
            outcomes: Vec::new(),
        })
        .collect();

    if work.iter().any(|work| !work.steps.is_empty()) {
        interrupt::defer();
    }
    progress.busy("Editing the kubeconfig");
    kubeconfig::apply_due(observer, &mut work, &journal).await;
    let shared = &*observer;
    stream::iter(&mut work)
        .for_each_concurrent(CONCURRENT_REPAIRS, |work| {
            Box::pin(work.certificates(shared, &journal, progress))
        })
        .await;
    kubeconfig::apply_due(observer, &mut work, &journal).await;

    let is_done = |work: &Work<'_>| work.outcomes == vec![StepOutcome::Done; work.steps.len()];
    journal.close(work.iter().all(is_done));
    let padded = |mut work: Work<'_>| {
        work.outcomes.resize(work.steps.len(), StepOutcome::Skipped);
        work.outcomes
    };
    work.into_iter().map(padded).collect()
}

/// One cluster's steps, and the outcomes of those that have run.
struct Work<'a> {
    seen: &'a Observation,
    steps: &'a [Step],
    outcomes: Vec<StepOutcome>,
}

impl<'a> Work<'a> {
    /// The steps that are still to run.
    fn due(&self) -> &'a [Step] {
        let has_failed = self
            .outcomes
            .iter()
            .any(|outcome| *outcome != StepOutcome::Done);
        if has_failed || interrupt::exit_code().is_some() {
            &[]
        } else {
            &self.steps[self.outcomes.len()..]
        }
    }

    /// The CA key is wiped when this returns.
    async fn certificates(
        &mut self,
        observer: &Observer,
        journal: &Journal,
        progress: &dyn Progress,
    ) {
        let mut signer = Signer::new(observer, self.seen);
        loop {
            let result = match self.due().first() {
                Some(Step::Store(write)) => {
                    progress.busy("Storing the certificate");
                    unless_interrupted(store::write(
                        observer,
                        self.seen,
                        write,
                        &mut signer,
                        journal,
                    ))
                    .await
                }
                Some(Step::Node(install)) => {
                    progress.say(&format!("Installing the certificate on {}", install.node));
                    unless_interrupted(node::install(
                        observer,
                        self.seen,
                        install,
                        &mut signer,
                        journal,
                    ))
                    .await
                }
                Some(Step::Kubeconfig(_)) | None => return,
            };
            self.outcomes
                .push(result.map_or_else(StepOutcome::Failed, |()| StepOutcome::Done));
        }
    }
}

/// A signal ends a step wherever it is, so its write may or may not have happened.
async fn unless_interrupted<T>(step: impl Future<Output = Result<T>>) -> Result<T> {
    let finished = interrupt::cancellable(step).await;
    finished.map_err(WriteError::Unknown)?
}

/// The profile in effect, so that `undo` reaches the same account with no flag.
fn aws_profile(observer: &Observer) -> Option<String> {
    match &observer.options.profile {
        Some(profile) => Some(profile.clone()),
        None if std::env::var_os("AWS_ACCESS_KEY_ID").is_some() => None,
        None => std::env::var("AWS_PROFILE")
            .ok()
            .filter(|name| !is_content(name)),
    }
}
