//! The API server's certificate file on a node.

use super::version::Version;
use crate::model::api_node::NodePath;
use crate::pki::{Certificate, Chain};
use crate::support::digest::Digest;

/// The namespace of the API server's pod, and of the pods of `--via pod`.
pub(crate) const NAMESPACE: &str = "kube-system";
/// From kops 1.22 the API server's files have this folder to themselves, and the CA key is not in it.
pub(crate) const CERTIFICATE_FOLDER: &str = "/srv/kubernetes/kube-apiserver";

/// A node's certificate file, and what its manifest says.
#[derive(Clone, Debug)]
pub(crate) struct Inspection {
    pub(crate) path: NodePath,
    pub(crate) port: u16,
    pub(crate) kubernetes: Option<Version>,
    pub(crate) content: String,
    pub(crate) chain: Chain,
}

impl Inspection {
    pub(crate) fn digest(&self) -> Digest {
        Digest::of(&self.content)
    }

    /// A certificate that is reissued from this file must fit the key that the server has loaded.
    pub(crate) fn require_key_of(&self, served: &Certificate) -> Result<(), String> {
        if served.key == self.chain.leaf.key {
            return Ok(());
        }
        Err(format!(
            "it serves a certificate for another key than the one in {}",
            self.path
        ))
    }

    /// The file with another leaf. The rest of the chain stays as it is written.
    pub(crate) fn with_leaf(&self, pem: &str) -> String {
        let (before, rest) = self
            .content
            .split_once("-----BEGIN CERTIFICATE-----")
            .unwrap_or_default();
        let (_, after) = rest
            .split_once("-----END CERTIFICATE-----")
            .unwrap_or_default();
        format!("{before}{}{after}", pem.trim_end())
    }
}
