//! Takes back the last fix, newest change first. Whatever has changed since is left alone.

use std::time::Duration;

use time::OffsetDateTime;

use super::journal::{self, KubeconfigRecord, NodeRecord, Page, Place, Record, StoreRecord};
use super::kubeconfig::Open;
use super::node::Server;
use crate::aws::Aws;
use crate::error::{Error, Result};
use crate::kubeconfig::Change;
use crate::model::{ClusterName, Digest, StepKind, StepStatus};
use crate::node::Link;
use crate::options::RELOAD_TIMEOUT;
use crate::pki::{Certificate, Validity};
use crate::progress::Progress;
use crate::store::Store;

/// The records to take back.
pub(crate) struct Undo {
    page: Page,
    /// Only this cluster's, if the fix covered several.
    only: Option<String>,
    timeout: Duration,
}

/// One change to take back, and what came of that.
pub(crate) struct Undone {
    pub(crate) cluster: String,
    pub(crate) kind: StepKind,
    pub(crate) target: String,
    pub(crate) summary: String,
    pub(crate) change: Option<Change>,
    pub(crate) warning: Option<&'static str>,
    pub(crate) status: StepStatus,
    pub(crate) detail: Option<String>,
}

/// Why a record was skipped, or `None` if it was taken back.
type Skip = Option<&'static str>;

const CHANGED: Skip = Some("it has changed since the fix, so it was left alone");
const ABSENT: Skip = Some("the fix's change is not there");

impl Undo {
    /// The last fix of the `named` cluster; else of the one that is `here`; else of any.
    pub(crate) fn last(
        named: Option<&ClusterName>,
        here: Option<&ClusterName>,
        timeout: Duration,
    ) -> Result<Option<Self>> {
        for path in Page::paths()? {
            let page = Page::read(&path)?;
            let covers = |name: &ClusterName| {
                page.records
                    .iter()
                    .any(|record| record.clusters().contains(&name.as_str()))
            };
            if named.or(here).is_none_or(covers) {
                return Ok(Some(Self {
                    page,
                    only: named.map(ToString::to_string),
                    timeout,
                }));
            }
        }
        Ok(None)
    }

    pub(crate) fn planned(&self) -> Vec<Undone> {
        self.page
            .records
            .iter()
            .rev()
            .flat_map(|record| self.describe(record))
            .collect()
    }

    pub(crate) async fn run(mut self, progress: &dyn Progress) -> Result<Vec<Undone>> {
        let mut report = Vec::new();
        let mut is_stopped = false;
        for index in (0..self.page.records.len()).rev() {
            let record = self.page.records[index].clone();
            let mut steps = self.describe(&record);
            let Some(first) = steps.first() else { continue };
            progress.busy(&first.summary);
            let result = match &record {
                _ if is_stopped => Ok(vec![Some("an earlier step failed"); steps.len()]),
                Record::EditKubeconfig(record) => self.kubeconfig(record).await,
                Record::StoreCertificate(record) => self.store(record).await.map(|skip| vec![skip]),
                Record::InstallCertificate(record) => self
                    .node(record, &mut is_stopped)
                    .await
                    .map(|skip| vec![skip]),
            };
            for (position, step) in steps.iter_mut().enumerate() {
                (step.status, step.detail) = match result
                    .as_ref()
                    .map(|skips| skips.get(position).copied().flatten())
                {
                    Ok(None) => (StepStatus::Done, None),
                    Ok(Some(why)) => (StepStatus::Skipped, Some(why.to_owned())),
                    Err(error) => {
                        let forget = format!(
                            "If it is gone for good, delete {}.",
                            self.page.path.display()
                        );
                        (StepStatus::Failed, Some(format!("{error} {forget}")))
                    }
                };
            }
            report.extend(steps);
            // A record that failed stays, for the next `undo`.
            if result.is_ok() && !is_stopped {
                self.strike(index)?;
            }
        }
        Ok(report)
    }

    fn covers(&self, cluster: &str) -> bool {
        self.only.as_deref().is_none_or(|only| only == cluster)
    }

    fn strike(&mut self, index: usize) -> Result<()> {
        if let Record::EditKubeconfig(record) = &mut self.page.records[index]
            && let Some(only) = &self.only
            && record.changes.iter().any(|one| one.cluster != *only)
        {
            record.changes.retain(|one| one.cluster != *only);
        } else {
            self.page.records.remove(index);
        }
        self.page.save()
    }

    fn describe(&self, record: &Record) -> Vec<Undone> {
        let step = |cluster: &String, kind, target: String, summary, warning| Undone {
            cluster: cluster.clone(),
            kind,
            target,
            summary,
            change: None,
            warning,
            status: StepStatus::Planned,
            detail: None,
        };
        let if_expired = |pem: &str| {
            let leaf = Certificate::all_in(pem.as_bytes()).into_iter().next()?;
            (leaf.validity(OffsetDateTime::now_utc()) == Validity::Expired)
                .then_some("this restores an expired certificate")
        };
        let mut steps = match record {
            Record::EditKubeconfig(KubeconfigRecord { place, changes, .. }) => {
                let target = match place {
                    Place::File(path) => path.display().to_string(),
                    Place::Secret { name, .. } => format!("Secret {name}"),
                };
                let edit = |one: &journal::ClusterChange| {
                    let summary = format!("Restore entry {:?} in {target}", one.change.entry);
                    let warning = one
                        .change
                        .before
                        .insecure_skip_tls_verify
                        .then_some("this switches TLS verification off again");
                    Undone {
                        change: Some(one.change.reversed()),
                        ..step(
                            &one.cluster,
                            StepKind::EditKubeconfig,
                            target.clone(),
                            summary,
                            warning,
                        )
                    }
                };
                changes.iter().map(edit).collect()
            }
            Record::StoreCertificate(StoreRecord {
                cluster, addition, ..
            }) => {
                let target = addition.keys.join("issued/master").to_string();
                let summary = format!("Remove certificate {} from {target}", addition.id);
                vec![step(
                    cluster,
                    StepKind::StoreCertificate,
                    target,
                    summary,
                    if_expired(&addition.predecessor),
                )]
            }
            Record::InstallCertificate(NodeRecord {
                cluster,
                node,
                path,
                before,
                restarts,
                ..
            }) => {
                let restart = if *restarts {
                    ", and restart its API server"
                } else {
                    ""
                };
                let summary = format!("Restore {path} on {node}{restart}");
                vec![step(
                    cluster,
                    StepKind::InstallCertificate,
                    node.to_string(),
                    summary,
                    if_expired(before),
                )]
            }
        };
        steps.retain(|step| self.covers(&step.cluster));
        steps
    }

    async fn kubeconfig(&self, record: &KubeconfigRecord) -> Result<Vec<Skip>> {
        let ours: Vec<_> = record
            .changes
            .iter()
            .filter(|one| self.covers(&one.cluster))
            .collect();
        let open = match &record.place {
            Place::File(path) if !path.try_exists().unwrap_or(true) => None,
            Place::File(path) => Some(Open::file(path, None).await?),
            Place::Secret { name, access } => Open::secret(name, access, self.timeout).await?,
        };
        let Some(mut open) = open else {
            return Ok(vec![Some("it no longer exists"); ours.len()]);
        };
        let document = std::sync::Arc::clone(&open.document);
        let mut reverts = Vec::new();
        let mut skips = Vec::new();
        for one in ours {
            let mut revert = one.change.reversed();
            let current = document.fields(&revert.entry).unwrap_or_default();
            // An unchanged CA is not in the journal.
            if revert.before.certificate_authority_data == revert.after.certificate_authority_data {
                revert
                    .before
                    .certificate_authority_data
                    .clone_from(&current.certificate_authority_data);
                revert
                    .after
                    .certificate_authority_data
                    .clone_from(&current.certificate_authority_data);
            }
            skips.push(if current == revert.before {
                None
            } else if current == revert.after {
                ABSENT
            } else {
                CHANGED
            });
            reverts.extend((current == revert.before).then_some(revert));
        }
        // Byte for byte where nothing else has changed; otherwise value by value.
        let exact = (reverts.len() == record.changes.len())
            .then(|| record.reversal.restore(&document.text, &record.before));
        match exact
            .flatten()
            .and_then(|text| document.with_text(text).ok())
        {
            Some(original) => open.save(&original).await?,
            None if reverts.is_empty() => {}
            None => open.save(&document.edit(&reverts)?.document).await?,
        }
        Ok(skips)
    }

    async fn store(&self, record: &StoreRecord) -> Result<Skip> {
        let aws = Aws::new(record.profile.clone(), self.timeout);
        let keys = Store::open(&record.addition.keys, Some(&aws), record.region.as_deref()).await?;
        match record.addition.remove(&keys, &journal::folder()?).await {
            Ok(true) => Ok(None),
            Ok(false) => Ok(ABSENT),
            Err(error) if error == Error::stale(&error.subject) => Ok(CHANGED),
            Err(error) => Err(error),
        }
    }

    /// A node that cannot be reached is passed over. One that fails once it is written stops all.
    async fn node(&self, record: &NodeRecord, is_stopped: &mut bool) -> Result<Skip> {
        let aws = Aws::new(record.profile.clone(), self.timeout);
        let (node, link) = (
            &record.node,
            Link {
                aws: &aws,
                timeout: self.timeout,
            },
        );
        let file = node.inspect(link).await?;
        let Some(leaf) = Certificate::all_in(record.before.as_bytes())
            .into_iter()
            .next()
        else {
            return Ok(ABSENT);
        };
        if file.content == record.before {
            return Ok(ABSENT);
        }
        if file.path != record.path || Digest::of(&file.content) != record.after {
            return Ok(Some(
                "its certificate has changed since the fix, as after a reboot, so it was left alone",
            ));
        }
        let server = Server {
            node,
            link,
            file: &file,
            restarts: record.restarts,
            patience: RELOAD_TIMEOUT,
        };
        let restored = async {
            node.replace(link, &record.path, &record.after, &record.before)
                .await?;
            server.activate(&leaf).await
        };
        restored
            .await
            .map(|()| None)
            .inspect_err(|_| *is_stopped = true)
    }
}
