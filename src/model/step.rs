//! The kinds and states of steps. They are part of the public contract.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

/// The three repairs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum StepKind {
    /// Changes a cluster entry.
    EditKubeconfig,
    /// Adds a certificate to the state store.
    StoreCertificate,
    /// Replaces a node's certificate.
    InstallCertificate,
}

/// How far a step got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum StepStatus {
    /// The step has not been tried.
    Planned,
    /// The step succeeded.
    Done,
    /// The step failed.
    Failed,
    /// The step was passed over.
    Skipped,
}

impl fmt::Display for StepKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for StepStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
