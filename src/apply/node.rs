//! Installs a reissued certificate on one node, and puts the old one back unless the new is served.

use std::time::{Duration, Instant};

use time::OffsetDateTime;

use super::journal::{Journal, NodeRecord, Record};
use super::signer::Signer;
use crate::kops::Inspection;
use crate::model::RELOAD_TIMEOUT;
use crate::model::api_node::Node;
use crate::observe::Observer;
use crate::pki::{Certificate, pem_of, random_serial};
use crate::plan::{NodeWork, Plan};
use crate::sources::aws::profile_in_effect;
use crate::sources::node::{Link, MAX_FILE_SIZE};
use crate::support::digest::Digest;
use crate::support::error::{Error, ErrorKind, Result, WriteError};

pub(super) async fn install(
    observer: &Observer,
    plan: &Plan,
    (node, link): (&Node, Link<'_>),
    work: &NodeWork,
    signer: &mut Signer<'_>,
    journal: &Journal,
) -> Result<()> {
    let file = &work.file;
    let reload_timeout = observer.options.reload_timeout.unwrap_or(RELOAD_TIMEOUT);
    let server = ApiServer {
        node,
        link,
        file,
        restarts: work.restart_beside.is_some(),
        reload_timeout,
    };
    for (other, port) in work.restart_beside.iter().flatten() {
        let remedy = format!(
            "{node} was left alone, because its API server may restart only while the others are up."
        );
        other
            .served(link, *port)
            .await
            .map_err(|error| Error { remedy, ..error })?;
    }
    if !work.reissue.changes_anything() {
        return server.activate(&file.chain.leaf).await;
    }

    let key = signer.key_of(work.reissue.original.signer()).await?;
    let signed = random_serial()
        .and_then(|serial| work.reissue.sign(key, &serial, OffsetDateTime::now_utc()));
    let leaf = signed.map_err(|cause| Error::new(node, cause, "Nothing was written there."))?;
    let content = file.with_leaf(&pem_of([&leaf]));
    if content.len() > MAX_FILE_SIZE {
        let cause = format!(
            "{} would be larger than the {MAX_FILE_SIZE} bytes that undo reads",
            file.path
        );
        let remedy = "Nothing was written there. Add fewer names.";
        return Err(Error::new(node, cause, remedy).with_kind(ErrorKind::TooLarge));
    }
    let record = Record::InstallCertificate(NodeRecord {
        cluster: plan.cluster.to_string(),
        profile: profile_in_effect(observer.options.profile.as_deref()),
        node: node.clone(),
        path: file.path.clone(),
        restarts: server.restarts,
        before: file.content.clone(),
        after: Digest::of(&content),
    });
    journal.write(record, server.install(&content, &leaf)).await
}

/// A node's API server, and its certificate file as it was read.
pub(super) struct ApiServer<'a> {
    pub(super) node: &'a Node,
    pub(super) link: Link<'a>,
    pub(super) file: &'a Inspection,
    pub(super) restarts: bool,
    pub(super) reload_timeout: Duration,
}

impl ApiServer<'_> {
    /// After a failure it is not done only if the old certificate is seen to be there.
    async fn install(&self, content: &str, leaf: &Certificate) -> Result<(), WriteError> {
        let Self {
            node, link, file, ..
        } = *self;
        let unchanged = "Its certificate was not changed.";
        let noting = |state: &str, error: Error| {
            WriteError::NotDone(Error {
                remedy: format!("{state} {}", error.remedy),
                ..error
            })
        };
        let error = match node
            .replace(link, &file.path, &file.digest(), content)
            .await
        {
            Ok(()) => match self.activate(leaf).await {
                Ok(()) => return Ok(()),
                Err(error) => error,
            },
            Err(WriteError::NotDone(error)) => {
                // A staged file that stays is only litter, which the next write removes.
                let _ = node.cancel_writes_and_inspect(link, &file.path).await;
                return Err(noting(unchanged, error));
            }
            Err(WriteError::Unknown(error)) => error,
        };
        match self.roll_back(content, leaf).await {
            Ok(true) => Err(noting("Its old certificate was put back.", error)),
            Ok(false) => Err(noting(unchanged, error)),
            Err(_) => Err(WriteError::Unknown(error)),
        }
    }

    /// Returns whether the new `content` was there.
    async fn roll_back(&self, content: &str, leaf: &Certificate) -> Result<bool> {
        let Self {
            node, link, file, ..
        } = *self;
        if node
            .cancel_writes_and_inspect(link, &file.path)
            .await?
            .content
            != content
        {
            return Ok(false);
        }
        node.replace(link, &file.path, &Digest::of(content), &file.content)
            .await?;
        if self.restarts
            && node
                .served(link, file.port)
                .await
                .is_ok_and(|served| served == *leaf)
        {
            self.activate(&file.chain.leaf).await?;
        }
        Ok(true)
    }

    /// Restarts it if it must, and waits until a handshake with it shows `leaf`.
    pub(super) async fn activate(&self, leaf: &Certificate) -> Result<()> {
        if self.restarts {
            self.node.restart(self.link, &self.file.path).await?;
        }
        let deadline = Instant::now() + self.reload_timeout;
        let mut pause = Duration::from_millis(50);
        loop {
            let last = match self.node.served(self.link, self.file.port).await {
                Ok(served) if served == *leaf => return Ok(()),
                Ok(_) => "the node still serves another certificate".to_owned(),
                Err(error) => error.cause,
            };
            if Instant::now() >= deadline {
                let cause = format!(
                    "the certificate was not served within {}: {last}",
                    humantime::format_duration(self.reload_timeout)
                );
                return Err(Error::new(
                    self.node,
                    cause,
                    "Look at kube-apiserver's log on that node, or allow more time with --reload-timeout.",
                )
                .with_kind(ErrorKind::TimedOut));
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_secs(2));
        }
    }
}
