//! What a run found and did. These types are the JSON output, and every other format is made
//! from them. Within version 1, fields and values are only ever added.
//!
//! All text in a report is inert: control characters from files, tags and certificates are escaped.

pub(crate) mod build;
mod github;
mod junit;
mod steps;
pub(crate) mod text;

use schemars::JsonSchema;
use serde::Serialize;

pub use crate::diagnose::Standing;
pub use crate::model::{Finding, FindingId, Severity, StepKind, StepStatus};
pub(crate) use github::github;
pub(crate) use junit::junit;

/// The result of `check`, `plan`, `fix` or `undo`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Report {
    /// The version of this format: 1.
    pub version: u32,
    /// One for each cluster, by name.
    pub clusters: Vec<Cluster>,
    /// Why the run as a whole stopped, if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// One cluster's part of a report.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Cluster {
    /// The kops cluster name.
    pub name: String,
    /// The lower-case host of the API load balancer, or of `--endpoint`.
    pub endpoint: Option<String>,
    /// Which cluster of that name this is.
    pub identity: Identity,
    /// What was read, and what was not.
    pub sources: Vec<Source>,
    /// The five places that hold a belief about the API's address.
    pub views: Vec<View>,
    /// The gravest first. After `fix`, those that remain.
    pub findings: Vec<Finding>,
    /// The repairs, in order.
    pub steps: Vec<Step>,
    /// Repairs that are needed and that a safety rule forbids.
    pub refusals: Vec<String>,
    /// Anything else that the operator should know.
    pub notes: Vec<String>,
    /// The kops and Terraform commands that are still needed for a repair to last.
    pub owed: Option<String>,
    /// Why kopsan could not tell, if it could not.
    pub error: Option<String>,
}

/// What tells a cluster from another of the same name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Identity {
    /// The AWS account.
    pub account: Option<String>,
    /// The AWS region.
    pub region: Option<String>,
    /// The state store.
    pub store: Option<String>,
    /// The SHA-256 fingerprint of the CA certificate, in hex.
    pub ca_sha256: Option<String>,
    /// The kops that last updated the cluster.
    pub kops_version: Option<String>,
}

/// One of `terraform`, `aws`, `store`, `dns`, `server` and `kubeconfig`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Source {
    /// Which source.
    pub name: String,
    /// What came of reading it.
    pub status: SourceStatus,
    /// What was read, or why it was not.
    pub detail: String,
}

/// What came of reading a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SourceStatus {
    /// It was read.
    Read,
    /// It was not read, so the checks that need it did not run.
    Skipped,
    /// It had to be read and could not be.
    Failed,
}

/// One of `terraform`, `aws`, `store`, `server` and `kubeconfig`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct View {
    /// Which view.
    pub name: String,
    /// How it compares with the others.
    pub standing: Standing,
    /// What it holds.
    pub detail: String,
}

/// One repair.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Step {
    /// Which repair.
    pub kind: StepKind,
    /// What it does, on one line.
    pub summary: String,
    /// How far it got.
    pub status: StepStatus,
    /// The file, Secret, store folder or node.
    pub target: String,
    /// A diff of fields or names. Each line starts with `+`, `-` or a space.
    pub diff: Vec<String>,
    /// How long the repair lasts.
    pub lasts: Option<String>,
    /// What to know before agreeing to it.
    pub warning: Option<String>,
    /// Why it failed or was skipped.
    pub detail: Option<String>,
}

impl Report {
    pub(crate) fn new(clusters: Vec<Cluster>) -> Self {
        Self {
            version: 1,
            clusters,
            error: None,
        }
    }

    /// The command's exit code: 1 if kopsan could not tell or a step failed, 2 for error findings
    /// or pending changes, and otherwise 0.
    pub fn exit_code(&self) -> u8 {
        let codes = self.clusters.iter().map(Cluster::exit_code);
        if self.error.is_some() || codes.clone().any(|code| code == 1) {
            1
        } else {
            codes.max().unwrap_or(0)
        }
    }
}

impl Cluster {
    pub(crate) fn exit_code(&self) -> u8 {
        if self.error.is_some() || self.steps(StepStatus::Failed) > 0 {
            1
        } else if self.findings(Severity::Error)
            + self.steps(StepStatus::Planned)
            + self.refusals.len()
            > 0
        {
            2
        } else {
            0
        }
    }

    pub(crate) fn findings(&self, severity: Severity) -> usize {
        self.findings
            .iter()
            .filter(|finding| finding.severity == severity)
            .count()
    }

    pub(crate) fn steps(&self, status: StepStatus) -> usize {
        self.steps
            .iter()
            .filter(|step| step.status == status)
            .count()
    }
}
