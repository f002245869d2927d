//! Repairs nodes through pods, and sees to it that no pod stays.

use std::path::PathBuf;
use std::time::Duration;

use futures_util::future::try_join_all;

use super::journal::{Journal, JournalFile, PodsRecord, Record};
use super::node;
use super::signer::Signer;
use super::work::{StepOutcome, Work, unless_interrupted};
use crate::model::api_node::{Node, Transport};
use crate::model::{PodAccess, Progress, RELOAD_TIMEOUT};
use crate::observe::Observer;
use crate::plan::{NodeInstall, NodeTask, NodeWork, PodWork, Step};
use crate::sources::kube::Pods;
use crate::sources::node::Link;
use crate::support::error::{Error, Result};
use crate::support::interrupt;

/// By then the pods have long ended, and the cluster may be gone for good.
const GIVE_UP_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

/// A node step that is due.
struct Visit<'a> {
    node: &'a Node,
    access: &'a PodAccess,
    planned: &'a PodWork,
}

/// Runs the node steps that are due. Every node is read before any is written, so a cluster that
/// refuses one pod keeps all of its certificates.
pub(super) async fn install(
    observer: &Observer,
    work: &mut Work<'_>,
    signer: &mut Signer<'_>,
    journal: &Journal,
    progress: &dyn Progress,
) {
    let visits: Vec<_> = work.due().iter().map_while(Visit::of).collect();
    let Some(first) = visits.first() else {
        return;
    };
    progress.say("Starting a pod on each API node");
    let open = async {
        // Without the CA key there is no point in a pod.
        let example = &first.planned.example;
        if example.changes_anything() {
            signer.key_of(example.original.signer()).await?;
        }
        let record = PodsRecord {
            cluster: work.plan.cluster.to_string(),
            access: first.access.clone(),
        };
        let position = journal.append(Record::StartPods(record))?;
        let (run, timeout) = (
            journal.pod_run().unwrap_or_default(),
            observer.options.network.timeout(),
        );
        let pods = Pods::open(first.access, &run, timeout).await;
        Ok((pods.inspect_err(|_| journal.void(position))?, position))
    };
    let (pods, position) = match interrupt::cancellable(open).await.flatten() {
        Ok(opened) => opened,
        Err(error) => return work.record(Err(error)),
    };
    let link = Link {
        pods: Some(&pods),
        ..observer.link()
    };
    let reload_timeout = observer.options.reload_timeout.unwrap_or(RELOAD_TIMEOUT);
    let longest = reload_timeout.saturating_mul(visits.len().try_into().unwrap_or(u32::MAX));
    let read = async |(index, visit): (usize, &Visit<'_>)| {
        let read = interrupt::cancellable(visit.read(&pods, link, longest)).await;
        read.flatten().map_err(|error| (index, error))
    };
    match try_join_all(visits.iter().enumerate().map(read)).await {
        Err((index, error)) => {
            work.outcomes.extend(vec![StepOutcome::Skipped; index]);
            work.record(Err(error));
        }
        Ok(needs) => {
            for (Visit { node, .. }, need) in visits.iter().zip(needs) {
                if work.due().is_empty() {
                    break;
                }
                let Some(need) = need else {
                    progress.say(&format!("{node} serves the right certificate already"));
                    work.record(Ok(()));
                    continue;
                };
                progress.say(&format!("Installing the certificate on {node}"));
                let install =
                    node::install(observer, work.plan, (node, link), &need, signer, journal);
                work.record(unless_interrupted(install).await);
            }
        }
    }
    // The deletion goes on after a signal too, since the process waits a moment before it exits.
    match pods.delete_own().await {
        Ok(()) => journal.void(position),
        Err(error) => progress.say(&error.to_string()),
    }
}

impl<'a> Visit<'a> {
    fn of(step: &'a Step) -> Option<Self> {
        match step {
            Step::Node(NodeInstall {
                node:
                    node @ Node {
                        transport: Transport::Pod(access),
                        ..
                    },
                task: NodeTask::ThroughPod(planned),
            }) => Some(Self {
                node,
                access,
                planned,
            }),
            _ => None,
        }
    }

    /// Starts the pod, and works out what the node needs from its own file and what it serves itself.
    async fn read(
        &self,
        pods: &Pods,
        link: Link<'_>,
        longest: Duration,
    ) -> Result<Option<NodeWork>> {
        let node = self.node;
        pods.start(node.target.as_str(), longest).await?;
        let file = node.inspect(link).await?;
        let served = node.served(link, file.port).await?;
        let reissue = (self.planned.requirements.reissue_on_node(&file, &served))
            .map_err(|why| Error::new(node, why, "No certificate was changed on any node."))?;
        Ok(reissue.map(|reissue| NodeWork {
            file,
            reissue,
            restart_beside: None,
        }))
    }
}

/// Deletes the pods that the fixes of these journal files have left, in the clusters that are wanted.
/// A record stays until that has worked, and the first failure is returned.
pub(super) async fn delete_abandoned_pods(
    paths: impl IntoIterator<Item = PathBuf>,
    is_wanted: impl Fn(&str) -> bool,
    timeout: Duration,
) -> Result<()> {
    let mut result = Ok(());
    for path in paths {
        // A fix that is still running holds the lock.
        let Ok(mut file) = JournalFile::open(&path) else {
            continue;
        };
        let (run, before) = (file.pod_run(), file.records.len());
        let age = path
            .metadata()
            .and_then(|file| file.modified())
            .map(|time| time.elapsed());
        let is_hopeless = matches!(age, Ok(Ok(age)) if age > GIVE_UP_AFTER);
        for record in std::mem::take(&mut file.records) {
            if let Record::StartPods(pods) = &record
                && is_wanted(&pods.cluster)
            {
                match Pods::open(&pods.access, &run, timeout).await {
                    Err(error) if !is_hopeless => result = result.and(Err(left_behind(error))),
                    _ => continue,
                }
            }
            file.records.push(record);
        }
        if file.records.len() < before {
            let _ = file.save();
        }
    }
    result
}

fn left_behind(error: Error) -> Error {
    Error {
        cause: format!(
            "kopsan could not delete the pods of an earlier run: {}",
            error.cause
        ),
        remedy:
            "They end by themselves. To remove them, run kopsan undo again once the API answers."
                .to_owned(),
        ..error
    }
}
