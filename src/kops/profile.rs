//! What kops does for one cluster, given its version and spec as far as they are known.

use std::net::Ipv4Addr;
use std::ops::Range;

use time::Duration;

use super::{DnsMode, DnsType, Render, Rules, Spec, Version, rules};
use crate::model::{Address, Class, Cloud, ClusterName, HTTPS_PORT, Host, Listener, San};
use crate::pki::Renewal;

/// The TCP listener that kops adds to an NLB whose port 443 has an ACM certificate.
pub(crate) const PASSTHROUGH_PORT: u16 = 8443;
/// The port of kops-controller, which the NLB serves only where workers join through it.
pub(crate) const CONTROLLER_PORT: u16 = 3988;

/// How long the certificates last that a node gets at boot, from kops 1.19.
pub(crate) const NODE_CERTIFICATE_LIFE: Range<Duration> = Duration::days(455)..Duration::days(485);

#[derive(Clone, Debug)]
pub(crate) struct Profile {
    pub(crate) cluster: ClusterName,
    /// The newest kops that has rendered it, which is the one that its user runs.
    pub(crate) version: Option<Version>,
    /// The spec as the user last wrote it.
    pub(crate) spec: Option<Spec>,
    /// The kops and the completed spec of what is applied. In an upgrade they are older.
    pub(crate) applied_version: Option<Version>,
    pub(crate) applied_spec: Option<Spec>,
    /// What the resources in kops's output show, which counts where there is no spec.
    pub(crate) declared: Option<(DnsMode, Class)>,
    /// `None` for AWS.
    pub(crate) other_cloud: Option<Cloud>,
    /// Up to kops 1.18 the certificate is kept in the state store. Later, each node makes its own.
    pub(crate) stores_certificate: bool,
}

impl Profile {
    /// The minor version of [`Self::version`], or else the least that it can be.
    pub(crate) fn minor(&self) -> u16 {
        self.minor_of(self.version.as_ref(), self.spec.as_ref())
    }

    pub(crate) fn applied_minor(&self) -> u16 {
        self.minor_of(self.applied_version.as_ref(), self.applied_spec.as_ref())
    }

    fn minor_of(&self, version: Option<&Version>, spec: Option<&Spec>) -> u16 {
        // No kops supports a Kubernetes newer than itself, and dns=none came with 1.26.
        let kubernetes = spec.and_then(|spec| spec.kubernetes.as_ref());
        match (version, kubernetes) {
            // A development build names an old version. From 1.22 a render has its own spec.
            (Some(kops), Some(kubernetes)) if kops.minor >= 22 => {
                return kops.minor.max(kubernetes.minor);
            }
            (Some(kops), _) => return kops.minor,
            (None, _) => {}
        }
        match (kubernetes, self.dns_of(spec)) {
            (_, DnsMode::None) => kubernetes.map_or(26, |version| version.minor.max(26)),
            (Some(version), _) if self.stores_certificate => version.minor.clamp(9, 18),
            (Some(version), _) => version.minor.max(6),
            (None, _) if self.stores_certificate => 9,
            (None, _) => 19,
        }
    }

    /// The DNS mode that the user's spec asks for.
    pub(crate) fn dns(&self) -> DnsMode {
        self.dns_of(self.spec.as_ref())
    }

    pub(crate) fn applied_dns(&self) -> DnsMode {
        self.dns_of(self.applied_spec.as_ref())
    }

    fn dns_of(&self, spec: Option<&Spec>) -> DnsMode {
        match (spec, self.declared) {
            (None, Some((dns, _))) => dns,
            _ => DnsMode::of(&self.cluster, spec.map_or(DnsType::Public, |spec| spec.dns)),
        }
    }

    pub(crate) fn applied_rules(&self) -> Rules {
        self.rules(self.applied_minor(), self.applied_spec.as_ref())
    }

    /// The rules of the kops and the spec that made `render`.
    pub(crate) fn rules_of(&self, render: &Render) -> Rules {
        // The user may have edited the spec since, so the last completed one stands in.
        let spec = render.spec.as_ref().or(self.applied_spec.as_ref());
        let minor = match render.stated {
            Some(_) => render.minor().0,
            None => self
                .minor_of(self.version.as_ref(), spec)
                .max(render.oldest_minor),
        };
        self.rules(minor, spec)
    }

    /// The rules hold where there is a load balancer. Without a spec, only its name is taken to matter.
    fn rules(&self, minor: u16, spec: Option<&Spec>) -> Rules {
        let dns = self.dns_of(spec);
        let Some(cloud) = &self.other_cloud else {
            let class = spec.map_or(self.declared.map(|(_, class)| class), |spec| spec.class);
            return rules(minor, dns, class.or(Some(Class::Classic)));
        };
        let like_an_nlb = rules(minor, dns, Some(Class::Network));
        Rules {
            workers_need_addresses: like_an_nlb.workers_need_addresses
                || matches!(cloud, Cloud::Hetzner | Cloud::Scaleway),
            ..like_an_nlb
        }
    }

    /// Kubernetes 1.19 dropped basic authentication.
    pub(crate) fn accepts_passwords(&self) -> bool {
        match self.kubernetes() {
            Some(version) => version.minor < 19,
            None => self.stores_certificate,
        }
    }

    pub(crate) fn kubernetes(&self) -> Option<&Version> {
        self.applied_spec.as_ref()?.kubernetes.as_ref()
    }

    /// The name that every API server certificate of the cluster carries.
    pub(crate) fn internal_name(&self) -> Host {
        let mut specs = self.applied_spec.iter().chain(&self.spec);
        match specs.find_map(|spec| spec.internal_name.clone()) {
            Some(custom) if self.applied_minor() < 26 => custom,
            _ => self.cluster.internal_name(),
        }
    }

    pub(crate) fn public_name(&self) -> Host {
        let custom = self.spec.as_ref().and_then(|spec| spec.public_name.clone());
        custom.unwrap_or_else(|| self.cluster.public_name())
    }

    /// Whether this is `api.<cluster>`, or the public or the internal name in the spec.
    pub(crate) fn is_api_name(&self, host: &Host) -> bool {
        [
            self.cluster.public_name(),
            self.public_name(),
            self.internal_name(),
        ]
        .contains(host)
    }

    /// Whether kops itself would have written this host into a kubeconfig.
    pub(crate) fn is_kops_name(&self, host: &Host) -> bool {
        host.load_balancer_region().is_some() || self.is_api_name(host)
    }

    /// Whether kops publishes this name nowhere but on the cluster's own nodes.
    pub(crate) fn is_unpublished(&self, host: &Host) -> bool {
        let chosen = self
            .spec
            .as_ref()
            .and_then(|spec| spec.public_name.as_ref());
        let is_default = [self.cluster.public_name(), self.cluster.internal_name()].contains(host);
        host.is_gossip()
            || (self.applied_dns() == DnsMode::None && is_default && chosen != Some(host))
    }

    /// The names that kops always puts on the certificate.
    pub(crate) fn default_names(&self) -> Vec<San> {
        let mut names = default_names(&self.cluster);
        let has_public_name = self
            .spec
            .as_ref()
            .is_some_and(|spec| spec.public_name.is_some());
        if self.minor() >= 26 && !has_public_name {
            names.retain(|name| !name.matches(&self.cluster.public_name()));
        } else {
            names.push(San::from(&self.public_name()));
        }
        names.push(San::from(&self.internal_name()));
        names
    }

    /// The spec's `additionalSans`.
    pub(crate) fn additional_sans(&self) -> &[San] {
        self.spec.as_ref().map_or(&[], |spec| &spec.additional_sans)
    }

    /// The listeners that kops gives the load balancer.
    pub(crate) fn listeners(&self) -> Vec<Listener> {
        let acm = self
            .applied_spec
            .as_ref()
            .filter(|spec| spec.has_acm_certificate);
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

    /// The server and `tls-server-name` that `kops export kubecfg --admin` writes, if they are
    /// known. `api` is the load balancer, where one passes TLS through.
    pub(crate) fn export(&self, api: Option<Address>) -> Option<(Address, Option<Host>)> {
        let is_known_old = self.stores_certificate
            || self
                .version
                .as_ref()
                .is_some_and(|version| version.minor < 26);
        let is_private = self
            .spec
            .as_ref()
            .is_some_and(|spec| spec.dns == DnsType::Private && !spec.is_internal);
        let names_load_balancer = self.cluster.is_gossip() || is_private || !is_known_old;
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
        let is_old = self
            .version
            .as_ref()
            .is_some_and(|version| version.minor <= 18);
        if self.stores_certificate || is_old {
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
