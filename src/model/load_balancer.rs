//! A load balancer, as AWS or Terraform describes it.

use std::collections::BTreeMap;
use std::fmt;

use time::OffsetDateTime;

use super::Host;

/// Tag names and values.
pub(crate) type Tags = BTreeMap<String, String>;

#[derive(Clone, Debug)]
pub(crate) struct LoadBalancer {
    pub(crate) id: LoadBalancerId,
    pub(crate) host: Host,
    pub(crate) class: Class,
    pub(crate) tags: Tags,
    /// Empty when they could not be read.
    pub(crate) listeners: Vec<Listener>,
    pub(crate) vpc: Option<String>,
    /// The load balancer has private addresses only.
    pub(crate) is_internal: bool,
    /// Only AWS tells, and only of an NLB.
    pub(crate) created: Option<OffsetDateTime>,
    /// AWS gave up provisioning it.
    pub(crate) failed: bool,
    /// The EC2 instances behind a Classic load balancer.
    pub(crate) instances: Vec<String>,
}

/// What a load balancer goes by where it was read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum LoadBalancerId {
    /// A Classic load balancer in AWS.
    Name(String),
    /// An NLB in AWS.
    Arn(String),
    /// A load balancer of either class in Terraform's state.
    Resource {
        address: String,
        name: Option<String>,
    },
}

impl LoadBalancer {
    /// The name by which Auto Scaling groups list a Classic load balancer.
    pub(crate) fn classic_name(&self) -> Option<&str> {
        match (&self.id, self.class) {
            (LoadBalancerId::Name(name), _) => Some(name),
            (LoadBalancerId::Resource { name, .. }, Class::Classic) => name.as_deref(),
            _ => None,
        }
    }

    /// Whether the state has it as this resource, in whichever module.
    pub(crate) fn is_resource(&self, resource: &str) -> bool {
        matches!(&self.id, LoadBalancerId::Resource { address, .. } if address.ends_with(resource))
    }
}

impl fmt::Display for LoadBalancerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Name(text) | Self::Arn(text) | Self::Resource { address: text, .. }) = self;
        f.write_str(text)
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

/// What a load balancer's health checks say.
#[derive(Clone, Debug, Default)]
pub(crate) struct Health {
    /// The targets of the API's port, each once, in order of instance id.
    pub(crate) api: Vec<TargetHealth>,
    /// Empty for a Classic load balancer.
    pub(crate) target_groups: Vec<TargetGroup>,
}

#[derive(Clone, Debug)]
pub(crate) struct TargetGroup {
    pub(crate) arn: String,
    /// The port on the instances.
    pub(crate) port: u16,
    pub(crate) targets: Vec<TargetHealth>,
}

impl TargetGroup {
    pub(crate) fn healthy(&self) -> usize {
        let targets = self.targets.iter();
        targets
            .filter(|one| one.state == TargetState::Healthy)
            .count()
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
    /// The target is being registered, or has not had its first checks.
    Starting,
    Unhealthy,
    /// The target is draining, stopped, or otherwise gets no traffic.
    Leaving,
    /// AWS gives no verdict.
    Unknown,
}
