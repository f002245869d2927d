//! How kopsan reaches the Kubernetes API. The undo journal stores these values.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// How an API server is reached.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "by", rename_all = "kebab-case")]
pub(crate) enum Access {
    ServiceAccount,
    Kubeconfig {
        files: Vec<PathBuf>,
        context: Option<String>,
    },
}

/// The API as a repaired entry would reach it. `access` supplies only the credentials and the proxy,
/// since its own server is what may be broken.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct VerifiedAccess {
    pub(crate) access: Access,
    pub(crate) server: String,
    /// The certificate has this name both before and after a repair.
    pub(crate) tls_server_name: String,
    /// PEM.
    pub(crate) certificate_authority: String,
}

/// What kopsan needs to make the pods, now or for an `undo`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PodAccess {
    pub(crate) api: VerifiedAccess,
    pub(crate) image: String,
}
