//! The only layer that writes, and the only one that loads a CA key.
//!
//! Each step rereads what it will change, records the way back in the journal, and then writes.
//! A cluster's steps stop at the first that fails; other clusters go on.

mod editor;
mod issue;
mod journal;
mod kubeconfig;
mod node;
pub(crate) mod overrides;
mod pods;
mod signer;
mod store;
mod undo;
mod work;

use futures_util::{StreamExt, stream};
pub(crate) use issue::{Issue, issue};
use journal::{Journal, JournalFile};
use pods::delete_abandoned_pods;
use signer::Signer;
pub(crate) use undo::{Undo, Undone};
pub(crate) use work::StepOutcome;
use work::{Work, unless_interrupted};

use crate::model::Progress;
use crate::observe::Observer;
use crate::plan::{NodeInstall, NodeTask, Plan, Step};
use crate::sources::kube::{PodRun, Pods};
use crate::sources::kubeconfig::{Kubeconfig, Lock};
use crate::support::interrupt;

/// How many clusters are repaired at a time.
const CONCURRENT_REPAIRS: usize = 64;

/// Clears what a killed run left: its locks, which would block kubectl as well, and its pods.
async fn tidy(observer: &Observer, plans: &[Plan]) {
    let files = observer.inputs.kubeconfig.read().map(Kubeconfig::files);
    files
        .iter()
        .flatten()
        .for_each(|file| Lock::clear_abandoned(file));
    let timeout = observer.options.network.timeout();
    if !observer.options.offline {
        let is_planned = |name: &str| plans.iter().any(|plan| plan.cluster.as_str() == name);
        let mut killed = JournalFile::list().unwrap_or_default();
        killed.retain(|path| JournalFile::is_unfinished(path));
        // Where this fails, the record stays for the next run.
        let _ = delete_abandoned_pods(killed, is_planned, timeout).await;
    }
    // The journal may be gone, as on a CI runner. A plan that makes pods deletes those that have ended then.
    let makes_no_pod = |plan: &&Plan| !plan.steps.iter().any(|step| matches!(step, Step::Node(_)));
    for access in plans
        .iter()
        .filter(makes_no_pod)
        .flat_map(|plan| &plan.pod_access)
    {
        let _ = Pods::open(access, &PodRun::default(), timeout).await;
    }
}

/// Applies one plan for each cluster, and keeps the observed kubeconfig up to date.
pub(crate) async fn apply(
    observer: &mut Observer,
    plans: &[Plan],
    progress: &dyn Progress,
) -> Vec<Vec<StepOutcome>> {
    tidy(observer, plans).await;
    let journal = Journal::begin(plans.iter().map(|plan| plan.cluster.to_string()).collect());
    let mut work: Vec<_> = plans
        .iter()
        .map(|plan| Work {
            plan,
            outcomes: Vec::new(),
        })
        .collect();

    if work.iter().any(|work| !work.plan.steps.is_empty()) {
        interrupt::defer();
    }
    progress.busy("Editing the kubeconfig");
    kubeconfig::apply_due(observer, &mut work, &journal).await;
    let shared = &*observer;
    stream::iter(&mut work)
        .for_each_concurrent(CONCURRENT_REPAIRS, |work| {
            Box::pin(certificates(work, shared, &journal, progress))
        })
        .await;
    kubeconfig::apply_due(observer, &mut work, &journal).await;

    let is_done = |work: &Work<'_>| work.outcomes == vec![StepOutcome::Done; work.plan.steps.len()];
    journal.close(work.iter().all(is_done));
    let padded = |mut work: Work<'_>| {
        work.outcomes
            .resize(work.plan.steps.len(), StepOutcome::Skipped);
        work.outcomes
    };
    work.into_iter().map(padded).collect()
}

/// Runs a cluster's certificate steps. The CA key is wiped when this returns.
async fn certificates(
    work: &mut Work<'_>,
    observer: &Observer,
    journal: &Journal,
    progress: &dyn Progress,
) {
    let plan = work.plan;
    let mut signer = Signer::new(observer, plan);
    loop {
        let result = match work.due().first() {
            Some(Step::Store(write)) => {
                progress.busy("Storing the certificate");
                unless_interrupted(store::write(observer, plan, write, &mut signer, journal)).await
            }
            Some(Step::Node(NodeInstall { node, task })) => match task {
                NodeTask::Known(known) => {
                    progress.say(&format!("Installing the certificate on {node}"));
                    let install = node::install(
                        observer,
                        plan,
                        (node, observer.link()),
                        known,
                        &mut signer,
                        journal,
                    );
                    unless_interrupted(install).await
                }
                NodeTask::ThroughPod(_) => {
                    pods::install(observer, work, &mut signer, journal, progress).await;
                    continue;
                }
                NodeTask::Unreadable(error) => Err(error.clone()),
            },
            Some(Step::Kubeconfig(_)) | None => return,
        };
        work.record(result);
    }
}
