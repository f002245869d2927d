//! An API node, reached over SSH, over SSM or through a pod. Only public certificates travel to it or from it.

mod script;
mod ssh;

use std::time::{Duration, Instant};

pub(crate) use script::MAX_FILE_SIZE;
use time::OffsetDateTime;

use crate::kops::Inspection;
use crate::model::api_node::{Node, NodePath, Transport};
use crate::pki::Certificate;
use crate::sources::aws::Aws;
use crate::sources::kube::Pods;
use crate::support::digest::Digest;
use crate::support::error::{Error, ErrorKind, Result, WriteError};

/// SSH crosses a bastion and logs in, and SSM queues: each is several network steps.
const SSH_STEPS: u32 = 3;
const SSM_STEPS: u32 = 12;

/// What talking to a node takes.
#[derive(Clone, Copy)]
pub(crate) struct Link<'a> {
    pub(crate) aws: &'a Aws,
    pub(crate) timeout: Duration,
    /// `None` until a repair or an undo has been agreed to.
    pub(crate) pods: Option<&'a Pods>,
}

impl Node {
    /// Finds the API server's certificate file and reads it.
    pub(crate) async fn inspect(&self, link: Link<'_>) -> Result<Inspection> {
        self.inspect_by(link, &script::inspect()).await
    }

    /// As [`Self::inspect`], once no [`Self::replace`] of `path` that is under way can still land.
    pub(crate) async fn cancel_writes_and_inspect(
        &self,
        link: Link<'_>,
        path: &NodePath,
    ) -> Result<Inspection> {
        self.inspect_by(link, &script::cancel_and_inspect(path))
            .await
    }

    async fn inspect_by(&self, link: Link<'_>, script: &str) -> Result<Inspection> {
        let output = self.run(link, "inspect", script, Duration::ZERO).await?;
        Inspection::parse(&output).map_err(|cause| {
            Error::new(
                self,
                cause,
                "Check that it is a kops control-plane or API server node.",
            )
        })
    }

    /// The certificate that the API server presents on the node's own loopback.
    pub(crate) async fn served(&self, link: Link<'_>, port: u16) -> Result<Certificate> {
        match &self.transport {
            Transport::Ssh { config } => {
                let start = Instant::now();
                let ssh = ssh::Ssh::new(&self.target, config.as_deref(), link.timeout);
                let result = ssh.served(port, link.timeout * SSH_STEPS).await;
                let outcome = result.as_ref().map_or_else(|error| &*error.cause, |_| "ok");
                tracing::info!(node = %self, port, result = outcome, elapsed = ?start.elapsed(), "handshake");
                result
            }
            Transport::Pod(_) => self.pods(link)?.served(self.target.as_str(), port).await,
            Transport::Ssm { .. } => {
                let output = self
                    .run(link, "handshake", &script::served(port), Duration::ZERO)
                    .await?;
                Certificate::all_in(output.as_bytes())
                    .into_iter()
                    .next()
                    .ok_or_else(|| {
                        let cause = format!("nothing completes a TLS handshake on its port {port}");
                        Error::new(self, cause, "Check that kube-apiserver runs there.")
                            .with_kind(ErrorKind::Unavailable)
                    })
            }
        }
    }

    /// Renames `content` into place, provided that the file still has the digest `expected`.
    ///
    /// A script goes on running after kopsan has stopped waiting for it. So one script stages the
    /// file, which is harmless however late, and another renames it, which fails once the staged
    /// file is removed.
    pub(crate) async fn replace(
        &self,
        link: Link<'_>,
        path: &NodePath,
        expected: &Digest,
        content: &str,
    ) -> Result<(), WriteError> {
        let id = OffsetDateTime::now_utc().unix_timestamp_nanos();
        let staged = self
            .run(
                link,
                "stage",
                &script::stage(path, id, content),
                Duration::ZERO,
            )
            .await;
        staged.map_err(WriteError::NotDone)?;
        let renamed = self
            .run(
                link,
                "rename",
                &script::rename(path, id, expected),
                Duration::ZERO,
            )
            .await;
        renamed.map(drop).map_err(WriteError::Unknown)
    }

    /// Ends the API server that serves from `path`. The kubelet starts it again.
    pub(crate) async fn restart(&self, link: Link<'_>, path: &NodePath) -> Result<()> {
        self.run(link, "restart", &script::restart(path), script::GRACE)
            .await
            .map(drop)
    }

    fn pods<'a>(&self, link: Link<'a>) -> Result<&'a Pods> {
        link.pods.ok_or_else(|| {
            Error::new(
                self,
                "kopsan has no pod on this node",
                "This is a bug: please report it.",
            )
        })
    }

    async fn run(
        &self,
        link: Link<'_>,
        name: &str,
        script: &str,
        extra: Duration,
    ) -> Result<String> {
        let start = Instant::now();
        let result = match &self.transport {
            Transport::Ssh { config } => {
                let ssh = ssh::Ssh::new(&self.target, config.as_deref(), link.timeout);
                ssh.run(script, link.timeout * SSH_STEPS + extra).await
            }
            Transport::Pod(_) => self.pods(link)?.run(self.target.as_str(), script).await,
            Transport::Ssm { region } => {
                link.aws
                    .run_command(
                        region,
                        self.target.as_str(),
                        script,
                        link.timeout * SSM_STEPS + extra,
                    )
                    .await
            }
        };
        let outcome = result.as_ref().map_or_else(|error| &*error.cause, |_| "ok");
        tracing::info!(node = %self, script = name, result = outcome, elapsed = ?start.elapsed(), "run");
        result
    }
}
