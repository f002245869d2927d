//! Takes back the last fix, newest change first. Whatever has changed since is left alone.
//!
//! A record leaves the journal only when its target has been read, and is either as it was before
//! the fix or replaced by someone else. After any error it stays, for the next `undo`.

mod describe;
mod restore;

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

pub(crate) use describe::Undone;
use restore::{Restoration, Restorer};

use super::journal::{JournalFile, Record};
use super::pods::delete_abandoned_pods;
use super::work::unless_interrupted;
use crate::model::{ClusterName, Progress, StepKind, StepStatus};
use crate::support::error::{Error, ErrorKind, Result};
use crate::support::interrupt;

/// How long to wait for another run to release the journal.
const LOCK_TIMEOUT: Duration = Duration::from_secs(3);

/// The records to take back. It holds the journal's lock.
pub(crate) struct Undo {
    file: JournalFile,
    /// Only these clusters' changes; with none, all.
    only: HashSet<String>,
    /// The newest file of the journal when this undo began.
    newest: PathBuf,
    timeout: Duration,
}

impl Undo {
    /// The last fix of any of `clusters`; with none given, the last fix.
    pub(crate) async fn last(clusters: &[ClusterName], timeout: Duration) -> Result<Option<Self>> {
        let deadline = Instant::now() + LOCK_TIMEOUT;
        loop {
            match Self::find(clusters, timeout) {
                // A fix renames its file as it ends.
                Err(Error {
                    kind: ErrorKind::Conflict | ErrorKind::NotFound,
                    ..
                }) if Instant::now() < deadline => {
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
                result => return result,
            }
        }
    }

    /// Deletes the pods that a fix or an `undo` of these clusters has left.
    pub(crate) async fn delete_pods(clusters: &[ClusterName], timeout: Duration) -> Result<()> {
        let is_wanted =
            |name: &str| clusters.is_empty() || clusters.iter().any(|one| one.as_str() == name);
        delete_abandoned_pods(JournalFile::list().unwrap_or_default(), is_wanted, timeout).await
    }

    fn find(clusters: &[ClusterName], timeout: Duration) -> Result<Option<Self>> {
        let only: HashSet<_> = clusters.iter().map(ToString::to_string).collect();
        let paths = JournalFile::list()?;
        for path in &paths {
            let undo = Self {
                file: JournalFile::open(path)?,
                newest: paths[0].clone(),
                only: only.clone(),
                timeout,
            };
            if !undo.planned().is_empty() {
                return Ok(Some(undo));
            }
        }
        Ok(None)
    }

    pub(crate) fn planned(&self) -> Vec<Undone> {
        let newest_first = self.file.records.iter().rev();
        newest_first.flat_map(|record| self.steps(record)).collect()
    }

    /// Returns every step with its result, and why a pod could not be deleted or the journal updated.
    pub(crate) async fn run(mut self, progress: &dyn Progress) -> (Vec<Undone>, Option<Error>) {
        interrupt::defer();
        let mut restorer = Restorer::new(self.file.pod_run(), self.timeout);
        let (mut report, mut kept) = (Vec::new(), Vec::new());
        // Beneath a change that is still there, an older one would look like someone else's.
        let mut failed_targets = HashSet::new();
        let records = std::mem::take(&mut self.file.records);
        let mut is_changed = false;
        for mut record in records.into_iter().rev() {
            let mut steps = self.steps(&record);
            let Some(first) = steps.first() else {
                kept.push(record);
                continue;
            };
            let target = first.target.clone();
            let is_stopped = restorer.has_failed_on_a_node() || interrupt::exit_code().is_some();
            if is_stopped || failed_targets.contains(&target) {
                for step in &mut steps {
                    step.status = StepStatus::Skipped;
                    step.detail =
                        Some("it was not touched, because an earlier step failed".to_owned());
                }
                kept.push(record);
                report.extend(steps);
                continue;
            }

            progress.busy(&first.summary);
            let restore = restorer.restore(&record, |cluster| self.covers(cluster));
            match unless_interrupted(restore).await {
                Ok(found) => {
                    for (step, found) in steps.iter_mut().zip(&found) {
                        (step.status, step.detail) = outcome(*found, step.kind);
                    }
                    let must_stay =
                        found.contains(&Restoration::Replaced) && self.has_new_fix_begun();
                    is_changed |= !must_stay;
                    if must_stay || self.keep_other_clusters(&mut record) {
                        kept.push(record);
                    }
                }
                Err(error) => {
                    for step in &mut steps {
                        step.status = StepStatus::Failed;
                        step.detail = Some(self.explain(&error));
                    }
                    failed_targets.insert(target);
                    kept.push(record);
                }
            }
            report.extend(steps);
        }
        kept.reverse();
        let (left, errors): (Vec<_>, Vec<_>) = restorer.delete_pods().await.into_iter().unzip();
        is_changed |= !left.is_empty();
        kept.extend(left.into_iter().map(Record::StartPods));
        self.file.records = kept;
        let unsaved = is_changed.then(|| self.file.save().err()).flatten();
        let error = unsaved.or(errors.into_iter().next());
        (report, error)
    }

    fn covers(&self, cluster: &str) -> bool {
        self.only.is_empty() || self.only.contains(cluster)
    }

    fn steps(&self, record: &Record) -> Vec<Undone> {
        let mut steps = describe::steps(record);
        steps.retain(|step| self.covers(&step.cluster));
        steps
    }

    /// Takes this undo's clusters out of a record. Returns whether anything is left of it.
    fn keep_other_clusters(&self, record: &mut Record) -> bool {
        let Record::EditKubeconfig(record) = record else {
            return false;
        };
        record.changes.retain(|one| !self.covers(&one.cluster));
        !record.changes.is_empty()
    }

    /// A fix that began after this undo may be what replaced a change. Once that fix is taken back,
    /// the change is there again and needs its record.
    fn has_new_fix_begun(&self) -> bool {
        JournalFile::list().map_or(true, |paths| {
            paths.first().is_some_and(|newest| *newest > self.newest)
        })
    }

    fn explain(&self, error: &Error) -> String {
        if error.kind == ErrorKind::NotFound || error.is_transient() {
            let journal = self.file.path.display();
            return format!("{error} If what was changed is gone for good, delete {journal}.");
        }
        error.to_string()
    }
}

fn outcome(found: Restoration, kind: StepKind) -> (StepStatus, Option<String>) {
    let why = match found {
        Restoration::Restored => return (StepStatus::Done, None),
        Restoration::Absent => "the fix's change is not there, so there is nothing to take back",
        Restoration::Deleted => "it no longer exists",
        Restoration::Replaced if kind == StepKind::InstallCertificate => {
            "its certificate has changed since the fix, as after a reboot, so it was left alone"
        }
        Restoration::Replaced => "it has changed since the fix, so it was left alone",
    };
    (StepStatus::Skipped, Some(why.to_owned()))
}
