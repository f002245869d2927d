//! What changed with which version of kops or Kubernetes, where no table elsewhere in `kops` has it.

use super::{Profile, Render, Version};
use crate::model::ClusterName;

impl Version {
    /// As a version of kops: the API server's certificate is in the state store.
    pub(crate) fn stores_certificate(&self) -> bool {
        self.minor < 19
    }

    /// As a version of Kubernetes: the API server rereads its certificate.
    pub(crate) fn reloads_certificate(&self) -> bool {
        self.minor >= RELOADS_FROM
    }
}

const RELOADS_FROM: u16 = 17;
const NO_DNS_FROM: u16 = 26;

impl Profile {
    /// No kops supports a newer Kubernetes than itself, so its version stands in for an unknown one.
    pub(crate) fn reloads_certificate(&self) -> bool {
        (self.kubernetes()).map_or(self.minor() >= RELOADS_FROM, Version::reloads_certificate)
    }

    /// Whether a node is known to keep the API server's certificate in one folder with the CA key.
    pub(crate) fn keeps_certificate_beside_ca_key(&self) -> bool {
        self.stores_certificate || (self.applied_version.is_some() && self.applied_minor() < 22)
    }

    /// Whether workers get their certificates from kops-controller.
    pub(crate) fn workers_use_controller(&self) -> bool {
        let since = if self.other_cloud.is_none() { 19 } else { 27 };
        self.applied_minor() >= since && self.kubernetes().is_none_or(|version| version.minor >= 19)
    }

    pub(crate) fn is_before_no_dns(&self) -> bool {
        self.stores_certificate
            || (self.version.as_ref()).is_some_and(|kops| kops.minor < NO_DNS_FROM)
    }

    /// A later kops makes itself a client for a rolling update.
    pub(crate) fn rolls_through_kubeconfig(&self) -> bool {
        self.minor() < 31
    }

    pub(crate) fn honours_tls_server_name(&self) -> bool {
        self.minor() >= 18
    }

    /// By the minor version alone. [`Self::export`] also knows the patches of 1.26.
    pub(crate) fn always_exports_tls_server_name(&self) -> bool {
        self.minor() >= 27
    }

    /// `--admin` came with kops 1.19, which also stopped storing the API server's certificate.
    pub(crate) fn exports_credentials_on_request(&self) -> bool {
        !self.stores_certificate
    }

    pub(crate) fn additional_sans_change_user_data(&self) -> bool {
        self.minor() >= 28
    }
}

impl Render {
    /// Whether a listener for kops-controller shows `dns=none`. From kops 1.36 gossip has one too.
    pub(crate) fn controller_port_shows_no_dns(&self, cluster: &ClusterName) -> bool {
        let minor = self.minor().0;
        minor >= NO_DNS_FROM && !(cluster.is_gossip() && minor >= 36)
    }

    /// A later kops gives a cluster the same addresses under public and private DNS.
    pub(crate) fn depends_on_kind_of_zone(&self) -> bool {
        self.minor().0 < NO_DNS_FROM
    }

    /// Whether kops has read the spec's `masterInternalName`.
    pub(crate) fn has_own_internal_name(&self) -> bool {
        self.minor().0 < 26
    }
}
