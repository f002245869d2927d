//! Where a kubeconfig is kept.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::SecretName;

/// Where a kubeconfig came from, and where its repair goes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// The path as given, made absolute. kubectl locks that name, not a symlink's target.
    File(PathBuf),
    Stdin,
    Secret(Box<SecretOrigin>),
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Stdin => f.write_str("stdin"),
            Self::Secret(secret) => secret.fmt(f),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SecretOrigin {
    pub(crate) name: SecretName,
    /// Journals of versions 1 and 2 know only Cluster API's form, and do not name it.
    #[serde(default)]
    pub(crate) form: SecretForm,
}

/// How a Secret holds the cluster's address.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum SecretForm {
    /// A whole kubeconfig is under this key.
    Kubeconfig(String),
    ArgoCd,
}

impl Default for SecretForm {
    fn default() -> Self {
        Self::Kubeconfig("value".to_owned())
    }
}

impl fmt::Display for SecretOrigin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Secret {}", self.name)
    }
}
