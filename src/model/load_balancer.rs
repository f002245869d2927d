//! A load balancer, as AWS or Terraform describes it.

use std::collections::BTreeMap;
use std::fmt;

use super::Host;

/// Tag names and values.
pub(crate) type Tags = BTreeMap<String, String>;

#[derive(Clone, Debug)]
pub(crate) struct LoadBalancer {
    /// The ARN of an NLB, the name of a Classic one, or the address of a Terraform resource.
    pub(crate) id: String,
    pub(crate) host: Host,
    pub(crate) class: Class,
    pub(crate) tags: Tags,
    /// Empty when they could not be read.
    pub(crate) listeners: Vec<Listener>,
    pub(crate) vpc: Option<String>,
    /// It has private addresses only.
    pub(crate) is_internal: bool,
    /// AWS gave up provisioning it.
    pub(crate) failed: bool,
    /// The EC2 instances behind a Classic load balancer.
    pub(crate) instances: Vec<String>,
}

impl LoadBalancer {
    /// Whether AWS knows it by this name. A Classic one's DNS name begins `[internal-]NAME-NUMBER.`
    pub(crate) fn is_named(&self, name: &str) -> bool {
        let host = self.host.name().unwrap_or_default();
        let rest = host.trim_start_matches("internal-").strip_prefix(name);
        let number = rest.and_then(|rest| rest.split('.').next());
        let is_number = |text: &str| text.chars().all(|c| c == '-' || c.is_ascii_digit());
        self.id == name || number.is_some_and(is_number)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Classic,
    Network,
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Classic => "Classic",
            Self::Network => "Network",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Listener {
    pub(crate) port: u16,
    /// The load balancer answers with its own (ACM) certificate, not the API server's.
    pub(crate) terminates_tls: bool,
}

impl Listener {
    pub(crate) fn new(port: i64, protocol: &str) -> Option<Self> {
        Some(Self {
            port: port.try_into().ok()?,
            terminates_tls: ["SSL", "TLS", "HTTPS"].contains(&&*protocol.to_ascii_uppercase()),
        })
    }
}

/// What a load balancer's health check says of one instance.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TargetHealth {
    pub(crate) instance: String,
    pub(crate) state: TargetState,
    /// In AWS's words. Empty where it gives none.
    pub(crate) reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TargetState {
    Healthy,
    /// It is being registered, or has not had its first checks.
    Starting,
    Unhealthy,
    /// It is draining, stopped, or otherwise gets no traffic.
    Leaving,
    /// AWS gives no verdict.
    Unknown,
}
