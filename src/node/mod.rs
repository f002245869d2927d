//! An API node, reached over SSH or SSM. Only public certificates travel to it or from it.

mod script;
mod ssh;

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

pub(crate) use script::{Inspection, NodePath};
use serde::{Deserialize, Serialize};

use crate::aws::Aws;
use crate::error::{Error, Result};
use crate::model::Digest;
use crate::pki::Certificate;

/// SSH crosses a bastion and logs in, and SSM queues: each is several network steps.
const SSH_STEPS: u32 = 3;
const SSM_STEPS: u32 = 12;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Node {
    pub(crate) target: NodeTarget,
    #[serde(flatten)]
    pub(crate) transport: Transport,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "via", rename_all = "lowercase")]
pub(crate) enum Transport {
    Ssh { config: Option<PathBuf> },
    Ssm { region: String },
}

/// An ssh destination or an instance id, which can be neither an option nor shell syntax.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct NodeTarget(String);

/// What talking to a node takes.
#[derive(Clone, Copy)]
pub(crate) struct Link<'a> {
    pub(crate) aws: &'a Aws,
    pub(crate) timeout: Duration,
}

impl Node {
    /// Finds the API server's certificate file and reads it.
    pub(crate) async fn inspect(&self, link: Link<'_>) -> Result<Inspection> {
        let output = self.run(link, &script::inspect(), Duration::ZERO).await?;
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
                ssh::Ssh::new(&self.target, config.as_deref(), link.timeout)
                    .served(port, link.timeout * SSH_STEPS)
                    .await
            }
            Transport::Ssm { .. } => {
                let output = self
                    .run(link, &script::served(port), Duration::ZERO)
                    .await?;
                Certificate::all_in(output.as_bytes())
                    .into_iter()
                    .next()
                    .ok_or_else(|| {
                        let cause = format!("nothing completes a TLS handshake on its port {port}");
                        Error::new(self, cause, "Check that kube-apiserver runs there.")
                    })
            }
        }
    }

    /// Renames `content` into place, provided that the file still has the digest `expected`.
    pub(crate) async fn replace(
        &self,
        link: Link<'_>,
        path: &NodePath,
        expected: &Digest,
        content: &str,
    ) -> Result<()> {
        self.run(
            link,
            &script::replace(path, expected, content),
            Duration::ZERO,
        )
        .await
        .map(drop)
    }

    /// Ends the API server that serves from `path`. The kubelet starts it again.
    pub(crate) async fn restart(&self, link: Link<'_>, path: &NodePath) -> Result<()> {
        self.run(link, &script::restart(path), script::GRACE)
            .await
            .map(drop)
    }

    async fn run(&self, link: Link<'_>, script: &str, extra: Duration) -> Result<String> {
        match &self.transport {
            Transport::Ssh { config } => {
                let ssh = ssh::Ssh::new(&self.target, config.as_deref(), link.timeout);
                ssh.run(script, link.timeout * SSH_STEPS + extra).await
            }
            Transport::Ssm { region } => {
                link.aws
                    .run_command(
                        region,
                        &self.target.0,
                        script,
                        link.timeout * SSM_STEPS + extra,
                    )
                    .await
            }
        }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.target.fmt(f)
    }
}

impl FromStr for NodeTarget {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let bare = text.strip_prefix("ssh://").unwrap_or(text);
        let is_plain = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric() || "_[:".contains(c))
                && part
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "._-:[]".contains(c))
        };
        if bare.len() > 300 || !bare.splitn(2, '@').all(is_plain) {
            return Err(format!(
                "{text:?} is not [USER@]HOST, ssh://[USER@]HOST:PORT or an instance id"
            ));
        }
        // ssh takes a port only in a URL, and brackets only there.
        let host = bare.rsplit('@').next().unwrap_or(bare);
        let needs_url = host.matches(':').count() == 1 || host.starts_with('[');
        Ok(Self(if needs_url {
            format!("ssh://{bare}")
        } else {
            bare.to_owned()
        }))
    }
}

impl TryFrom<String> for NodeTarget {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for NodeTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
