//! An API node, and the way by which kopsan reaches it. The undo journal stores these values.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::api_access::PodAccess;
use super::node_target::NodeTarget;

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
    Pod(Box<PodAccess>),
}

/// An absolute path made only of characters that mean nothing to a shell.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct NodePath(String);

impl TryFrom<String> for NodePath {
    type Error = String;

    fn try_from(path: String) -> Result<Self, String> {
        let is_plain = path
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c));
        if path.starts_with('/') && is_plain && !path.contains("..") {
            return Ok(Self(path));
        }
        Err(format!(
            "the certificate's path {path:?} is not a plain absolute path"
        ))
    }
}

impl fmt::Display for NodePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.target.fmt(f)
    }
}
