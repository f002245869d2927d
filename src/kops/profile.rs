//! What kops does for one cluster, given its version and spec as far as they are known.

use std::net::Ipv4Addr;

use super::{DnsType, Spec, Version};
use crate::model::{Address, Class, ClusterName, HTTPS_PORT, Host, Listener, San};
use crate::pki::Renewal;

/// The TCP listener that kops adds to an NLB whose port 443 has an ACM certificate.
const PASSTHROUGH_PORT: u16 = 8443;

#[derive(Clone, Debug)]
pub(crate) struct Profile {
    pub(crate) cluster: ClusterName,
    /// The kops that last updated it.
    pub(crate) version: Option<Version>,
    pub(crate) spec: Option<Spec>,
    /// Up to kops 1.18 the certificate is kept in the state store. Later, each node makes its own.
    pub(crate) stores_certificate: bool,
}

impl Profile {
    fn minor(&self) -> Option<u16> {
        self.version.as_ref().map(|version| version.minor)
    }

    fn is_at_least(&self, minor: u16) -> bool {
        self.minor().is_some_and(|own| own >= minor)
    }

    fn dns(&self) -> Option<DnsType> {
        self.spec.as_ref().map(|spec| spec.dns)
    }

    pub(crate) fn uses_gossip(&self) -> bool {
        self.cluster.is_gossip() && self.dns() != Some(DnsType::None)
    }

    /// Whether kops puts the load balancer's name on the certificate, once it can see it.
    pub(crate) fn wants_load_balancer_name(&self) -> bool {
        self.cluster.is_gossip()
            || self.is_at_least(26)
            || match self.dns() {
                Some(DnsType::None) => true,
                Some(DnsType::Private) => self.minor().is_none_or(|minor| minor >= 9),
                Some(DnsType::Public) | None => false,
            }
    }

    /// Whether workers find the API only by addresses written into their user data.
    pub(crate) fn workers_need_addresses(&self) -> bool {
        let Some(spec) = self
            .spec
            .as_ref()
            .filter(|spec| spec.class == Some(Class::Network))
        else {
            return false;
        };
        // No kops supports a Kubernetes newer than itself, so that is a lower bound too.
        let is_1_36 =
            self.is_at_least(36) || spec.kubernetes.as_ref().is_some_and(|k| k.minor >= 36);
        spec.dns == DnsType::None || (self.uses_gossip() && is_1_36)
    }

    /// The name that every API server certificate of the cluster carries.
    pub(crate) fn internal_name(&self) -> Host {
        let custom = self
            .spec
            .as_ref()
            .and_then(|spec| spec.internal_name.clone());
        custom
            .filter(|_| !self.is_at_least(26))
            .unwrap_or_else(|| self.cluster.internal_name())
    }

    pub(crate) fn public_name(&self) -> Host {
        let custom = self.spec.as_ref().and_then(|spec| spec.public_name.clone());
        custom.unwrap_or_else(|| self.cluster.public_name())
    }

    /// Whether kops itself would have written this host into a kubeconfig.
    pub(crate) fn is_kops_name(&self, host: &Host) -> bool {
        host.load_balancer_region().is_some()
            || [
                self.cluster.public_name(),
                self.public_name(),
                self.internal_name(),
            ]
            .contains(host)
    }

    /// The names that kops always puts on the certificate.
    pub(crate) fn default_names(&self) -> Vec<San> {
        let mut names = default_names(&self.cluster);
        if self.is_at_least(26)
            && self
                .spec
                .as_ref()
                .is_none_or(|spec| spec.public_name.is_none())
        {
            names.retain(|name| !name.matches(&self.cluster.public_name()));
        } else {
            names.push(San::from(&self.public_name()));
        }
        names.push(San::from(&self.internal_name()));
        names
    }

    /// The listeners that kops gives the load balancer.
    pub(crate) fn listeners(&self) -> Vec<Listener> {
        let acm = self.spec.as_ref().filter(|spec| spec.has_acm_certificate);
        let mut listeners = vec![Listener {
            port: HTTPS_PORT,
            terminates_tls: acm.is_some(),
        }];
        if acm.is_some_and(|spec| spec.class == Some(Class::Network)) {
            listeners.push(Listener {
                port: PASSTHROUGH_PORT,
                terminates_tls: false,
            });
        }
        listeners
    }

    /// The server and `tls-server-name` that `kops export kubecfg --admin` writes, if they can be
    /// told. `api` is the load balancer, where one passes TLS through.
    pub(crate) fn export(&self, api: Option<Address>) -> Option<(Address, Option<Host>)> {
        let is_known_old = self.stores_certificate || self.minor().is_some_and(|minor| minor < 26);
        let private = self
            .spec
            .as_ref()
            .is_some_and(|s| s.dns == DnsType::Private && !s.is_internal);
        let names_load_balancer = self.cluster.is_gossip() || private || !is_known_old;
        let sets_server_name = match &self.version {
            Some(version) => (version.minor, version.patch) >= (26, 4),
            None => !is_known_old && !self.cluster.is_gossip(),
        };
        let has_none = self.spec.as_ref().is_some_and(|spec| spec.class.is_none());
        let port = api.as_ref().map_or(HTTPS_PORT, |api| api.port);
        let address = match api {
            Some(api) if names_load_balancer => api,
            None if names_load_balancer && !has_none => return None,
            _ => Address {
                host: self.public_name(),
                port,
            },
        };
        Some((address, sets_server_name.then(|| self.internal_name())))
    }

    pub(crate) fn renewal(&self) -> Renewal {
        if self.stores_certificate || self.minor().is_some_and(|minor| minor <= 18) {
            Renewal::OriginalLifetime
        } else {
            Renewal::ThirtyDays
        }
    }
}

/// The names of an API server certificate under a default spec.
pub(crate) fn default_names(cluster: &ClusterName) -> Vec<San> {
    let service = ["", ".default", ".default.svc", ".default.svc.cluster.local"];
    let mut names = vec![
        San::from(&cluster.public_name()),
        San::from(&cluster.internal_name()),
    ];
    names.extend(service.map(|suffix| San::Dns(format!("kubernetes{suffix}"))));
    names.extend([Ipv4Addr::new(100, 64, 0, 1), Ipv4Addr::LOCALHOST].map(|ip| San::Ip(ip.into())));
    names
}
