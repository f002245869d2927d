//! Installs a successor on one node, and puts the old certificate back unless the new is served.

use std::time::{Duration, Instant};

use time::OffsetDateTime;

use super::journal::{Journal, NodeRecord, Record};
use super::signer::Signer;
use crate::error::{Error, Result};
use crate::model::Digest;
use crate::node::{Inspection, Link, Node};
use crate::observe::{Observation, Round};
use crate::options::RELOAD_TIMEOUT;
use crate::pki::{Certificate, pem_of, random_serial};
use crate::plan::NodeInstall;

pub(super) async fn install(
    round: &Round,
    seen: &Observation,
    NodeInstall { node, work }: &NodeInstall,
    signer: &mut Signer<'_>,
    journal: &Journal,
) -> Result<()> {
    let work = work.as_ref().map_err(Error::clone)?;
    let (file, link) = (&work.file, round.link());
    let patience = round.options.reload_timeout.unwrap_or(RELOAD_TIMEOUT);
    let server = Server {
        node,
        link,
        file,
        restarts: work.restart_beside.is_some(),
        patience,
    };
    for (other, port) in work.restart_beside.iter().flatten() {
        let remedy = format!("{node} was left alone: it may restart only while the others are up.");
        other
            .served(link, *port)
            .await
            .map_err(|error| Error { remedy, ..error })?;
    }
    if !work.successor.changes_anything() {
        return server.activate(&file.chain.leaf).await;
    }

    let key = signer.key_of(work.successor.predecessor.signer()).await?;
    let signed = random_serial()
        .and_then(|serial| work.successor.sign(key, &serial, OffsetDateTime::now_utc()));
    let leaf = signed.map_err(|cause| Error::new(node, cause, "Nothing was written there."))?;
    let content = file.with_leaf(&pem_of([&leaf]));
    let record = Record::InstallCertificate(NodeRecord {
        cluster: seen.name().to_string(),
        profile: super::aws_profile(round),
        node: node.clone(),
        path: file.path.clone(),
        restarts: server.restarts,
        before: file.content.clone(),
        after: Digest::of(&content),
    });
    journal.record(&record)?;

    let installed = async {
        node.replace(link, &file.path, &file.digest(), &content)
            .await?;
        server.activate(&leaf).await
    };
    let Err(error) = installed.await else {
        return Ok(());
    };
    // A dropped connection leaves it open whether the rename happened, so look.
    let rolled_back = async {
        if node.inspect(link).await?.content != content {
            return Ok::<_, Error>("Its certificate was not changed.");
        }
        node.replace(link, &file.path, &Digest::of(&content), &file.content)
            .await?;
        if server.restarts
            && node
                .served(link, file.port)
                .await
                .is_ok_and(|served| served == leaf)
        {
            server.activate(&file.chain.leaf).await?;
        }
        Ok("Its old certificate was put back.")
    };
    let state = match rolled_back.await {
        Ok(state) => {
            journal.forget(&record);
            state
        }
        Err(_) => {
            "It may hold either certificate: `kopsan undo` restores the old one once it can be reached."
        }
    };
    Err(Error {
        remedy: format!("{state} {}", error.remedy),
        ..error
    })
}

/// A node's API server, whose certificate file has just been replaced.
pub(super) struct Server<'a> {
    pub(super) node: &'a Node,
    pub(super) link: Link<'a>,
    pub(super) file: &'a Inspection,
    pub(super) restarts: bool,
    pub(super) patience: Duration,
}

impl Server<'_> {
    /// Restarts it if it must, and waits until a handshake with it shows `leaf`.
    pub(super) async fn activate(&self, leaf: &Certificate) -> Result<()> {
        if self.restarts {
            self.node.restart(self.link, &self.file.path).await?;
        }
        let deadline = Instant::now() + self.patience;
        let mut pause = Duration::from_millis(50);
        loop {
            let last = match self.node.served(self.link, self.file.port).await {
                Ok(served) if served == *leaf => return Ok(()),
                Ok(_) => "it still serves another".to_owned(),
                Err(error) => error.cause,
            };
            if Instant::now() >= deadline {
                let cause = format!(
                    "the certificate was not served within {}: {last}",
                    humantime::format_duration(self.patience)
                );
                return Err(Error::new(
                    self.node,
                    cause,
                    "See kube-apiserver's log there; --reload-timeout allows more time.",
                ));
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_secs(2));
        }
    }
}
