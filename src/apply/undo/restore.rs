//! Reads the target of one record, and puts the old state back if the fix's change is there.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use crate::apply::editor::Editor;
use crate::apply::journal::{
    self, KubeconfigLocation, KubeconfigRecord, NodeRecord, PodsRecord, Record, StoreRecord,
};
use crate::apply::kubeconfig::with_unrecorded_values;
use crate::apply::node::ApiServer;
use crate::model::api_node::Transport;
use crate::model::{PodAccess, RELOAD_TIMEOUT};
use crate::pki::{Certificate, pem_of};
use crate::sources::aws::Aws;
use crate::sources::kube::{KubeconfigSecret, PodRun, Pods};
use crate::sources::node::Link;
use crate::sources::store::{Removal, Store};
use crate::support::digest::Digest;
use crate::support::error::{Error, Result};

/// What came of trying to take one change back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Restoration {
    /// The change was there, and the old state is back.
    Restored,
    /// The old state was there already.
    Absent,
    /// Someone else has written over it.
    Replaced,
    Deleted,
}

pub(super) struct Restorer {
    timeout: Duration,
    /// By profile, so that a fleet logs in once.
    aws: HashMap<Option<String>, Arc<Aws>>,
    run: PodRun,
    /// One set of pods for each way in which nodes were reached through pods, with the cluster's name.
    pods: Vec<(String, Pods)>,
    has_failed_on_a_node: bool,
}

impl Restorer {
    pub(super) fn new(run: PodRun, timeout: Duration) -> Self {
        Self {
            run,
            timeout,
            aws: HashMap::new(),
            pods: Vec::new(),
            has_failed_on_a_node: false,
        }
    }

    /// A node that cannot be reached is passed over. One that fails once it is written stops all.
    pub(super) fn has_failed_on_a_node(&self) -> bool {
        self.has_failed_on_a_node
    }

    /// One result for each of the record's changes whose cluster `is_wanted`.
    pub(super) async fn restore(
        &mut self,
        record: &Record,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<Restoration>> {
        match record {
            Record::EditKubeconfig(record) => self.kubeconfig(record, is_wanted).await,
            Record::StoreCertificate(record) => Ok(vec![self.store(record).await?]),
            Record::StartPods(_) => Ok(Vec::new()),
            Record::InstallCertificate(record) => Ok(vec![self.node(record).await?]),
        }
    }

    /// Returns a record for those that could not be deleted.
    pub(super) async fn delete_pods(self) -> Vec<(PodsRecord, Error)> {
        let mut left = Vec::new();
        for (cluster, pods) in self.pods {
            if let Err(error) = pods.delete_own().await {
                let access = pods.access;
                left.push((PodsRecord { cluster, access }, error));
            }
        }
        left
    }

    async fn kubeconfig(
        &self,
        record: &KubeconfigRecord,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<Restoration>> {
        let wanted = record.changes.iter().filter(|one| is_wanted(&one.cluster));
        let editor = match &record.location {
            KubeconfigLocation::File(path) if !path.try_exists().unwrap_or(true) => None,
            KubeconfigLocation::File(path) => Some(Editor::file(path, None).await?),
            KubeconfigLocation::Secret { origin, access } => {
                let secret = KubeconfigSecret::read(origin, access, self.timeout).await?;
                secret
                    .map(|secret| Editor::secret(secret, self.timeout))
                    .transpose()?
            }
        };
        let Some(mut editor) = editor else {
            return Ok(vec![Restoration::Deleted; wanted.count()]);
        };
        let document = Arc::clone(&editor.content.document);
        let (mut reverts, mut found) = (Vec::new(), Vec::new());
        for one in wanted {
            let current = document.fields(&one.change.entry).unwrap_or_default();
            let revert = with_unrecorded_values(one.change.reversed(), &current);
            // An export may write the same server and name again, but with a rotated CA.
            let settings = document.settings_digest(&one.change.entry);
            let is_rewritten = one.settings.as_ref().is_some_and(|then| *then != settings);
            if current == revert.before && !is_rewritten {
                found.push(Restoration::Restored);
                reverts.push(revert);
            } else if current == revert.after {
                found.push(Restoration::Absent);
            } else {
                found.push(Restoration::Replaced);
            }
        }
        if reverts.is_empty() {
            return Ok(found);
        }
        let restored = editor.content.revert(record, &reverts)?;
        editor.save(&restored).await?;
        Ok(found)
    }

    async fn store(&mut self, record: &StoreRecord) -> Result<Restoration> {
        let aws = self.aws(&record.profile);
        let keys = Store::open(&record.addition.keys, Some(&aws), record.region.as_deref()).await?;
        let removal = record.addition.remove(&keys, &journal::folder()?).await?;
        Ok(match removal {
            Removal::Removed => Restoration::Restored,
            Removal::Absent => Restoration::Absent,
            Removal::KeysetChanged => Restoration::Replaced,
        })
    }

    async fn node(&mut self, record: &NodeRecord) -> Result<Restoration> {
        let (node, aws) = (&record.node, self.aws(&record.profile));
        let timeout = self.timeout;
        let pods = match &node.transport {
            Transport::Pod(access) => {
                let pods =
                    opened(&mut self.pods, &record.cluster, access, &self.run, timeout).await?;
                if !pods.may_have_node(node.target.as_str()).await {
                    return Ok(Restoration::Deleted);
                }
                pods.start(node.target.as_str(), RELOAD_TIMEOUT).await?;
                Some(pods)
            }
            Transport::Ssh { .. } | Transport::Ssm { .. } => None,
        };
        let link = Link {
            aws: &aws,
            timeout,
            pods,
        };
        let file = node.cancel_writes_and_inspect(link, &record.path).await?;
        let old_leaves = Certificate::all_in(record.before.as_bytes());
        let Some(old_leaf) = old_leaves.first() else {
            return Ok(Restoration::Absent);
        };
        let is_old_file = file.content == record.before;
        if is_old_file {
            // An undo that failed may have put the file back, and not got it served.
            let served = node.served(link, file.port).await?;
            if Digest::of(file.with_leaf(&pem_of([&served]))) != record.after {
                return Ok(Restoration::Absent);
            }
        } else if file.path != record.path || file.digest() != record.after {
            return Ok(Restoration::Replaced);
        }
        let server = ApiServer {
            node,
            link,
            file: &file,
            restarts: record.restarts,
            reload_timeout: RELOAD_TIMEOUT,
        };
        let restored = async {
            if !is_old_file {
                node.replace(link, &record.path, &record.after, &record.before)
                    .await?;
            }
            server.activate(old_leaf).await
        };
        let result = restored.await;
        self.has_failed_on_a_node |= result.is_err();
        result.map(|()| Restoration::Restored)
    }

    fn aws(&mut self, profile: &Option<String>) -> Arc<Aws> {
        let new = || Arc::new(Aws::new(profile.clone(), self.timeout));
        Arc::clone(self.aws.entry(profile.clone()).or_insert_with(new))
    }
}

/// The pods of `access`, which signs in only once.
async fn opened<'a>(
    all: &'a mut Vec<(String, Pods)>,
    cluster: &str,
    access: &PodAccess,
    run: &PodRun,
    timeout: Duration,
) -> Result<&'a Pods> {
    let known = all.iter().position(|(_, pods)| pods.access == *access);
    let index = known.unwrap_or(all.len());
    if known.is_none() {
        all.push((cluster.to_owned(), Pods::open(access, run, timeout).await?));
    }
    Ok(&all[index].1)
}
