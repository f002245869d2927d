//! What the journal keeps of each write. These serde forms are part of every format version.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::model::api_node::{Node, NodePath};
use crate::model::{Access, EntryChange, PodAccess, SecretOrigin};
use crate::sources::store::Addition;
use crate::support::digest::Digest;
use crate::support::yaml::Reversal;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub(crate) enum Record {
    EditKubeconfig(KubeconfigRecord),
    StoreCertificate(StoreRecord),
    InstallCertificate(NodeRecord),
    StartPods(PodsRecord),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct KubeconfigRecord {
    #[serde(rename = "place")]
    pub(crate) location: KubeconfigLocation,
    pub(crate) changes: Vec<ClusterChange>,
    /// The digest of the whole text before, and the bytes that were replaced.
    pub(crate) before: Digest,
    pub(crate) reversal: Reversal,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum KubeconfigLocation {
    File(PathBuf),
    Secret {
        #[serde(flatten)]
        origin: SecretOrigin,
        access: Access,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ClusterChange {
    pub(crate) cluster: String,
    #[serde(flatten)]
    pub(crate) change: EntryChange,
    /// The digest of the entry's other settings after the change. Versions 1 and 2 do not have it.
    pub(crate) settings: Option<Digest>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoreRecord {
    pub(crate) cluster: String,
    pub(crate) profile: Option<String>,
    pub(crate) region: Option<String>,
    #[serde(flatten)]
    pub(crate) addition: Addition,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct NodeRecord {
    pub(crate) cluster: String,
    pub(crate) profile: Option<String>,
    pub(crate) node: Node,
    pub(crate) path: NodePath,
    pub(crate) restarts: bool,
    /// The whole file before, and the digest of the file after.
    pub(crate) before: String,
    pub(crate) after: Digest,
}

/// This record stays only if the fix ends before it has deleted its pods. The next run deletes them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PodsRecord {
    pub(crate) cluster: String,
    #[serde(flatten)]
    pub(crate) access: PodAccess,
}

impl Record {
    pub(crate) fn clusters(&self) -> Vec<&str> {
        match self {
            Self::EditKubeconfig(record) => record
                .changes
                .iter()
                .map(|one| one.cluster.as_str())
                .collect(),
            Self::StoreCertificate(StoreRecord { cluster, .. })
            | Self::StartPods(PodsRecord { cluster, .. })
            | Self::InstallCertificate(NodeRecord { cluster, .. }) => vec![cluster],
        }
    }
}
