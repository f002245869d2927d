//! What depends on kops's version when a cluster leaves gossip or its Classic load balancer.

use std::cmp::Ordering;

use super::addresses::DnsMode;
use super::profile::Profile;
use super::render::Render;
use super::version::Version;
use crate::model::Class;

/// The last kops that can move a cluster off gossip and a Classic load balancer.
const LAST_TO_MIGRATE: u16 = 36;
/// An earlier kops gives an NLB no security group, and AWS adds none to an NLB that exists.
const NLB_HAS_SECURITY_GROUP: u16 = 29;

/// What becomes of the rules of the Classic load balancer's security group in a render for an NLB.
pub(crate) enum ClassicRules {
    Rendered,
    Dropped {
        has_ipv6_egress: bool,
    },
    /// kops 1.19 gives their addresses to other rules, so they cannot be kept.
    Reused,
}

pub(crate) fn classic_rules(minor: u16) -> ClassicRules {
    match minor {
        ..=19 => ClassicRules::Reused,
        NLB_HAS_SECURITY_GROUP.. => ClassicRules::Rendered,
        _ => ClassicRules::Dropped {
            has_ipv6_egress: minor >= 22,
        },
    }
}

impl Profile {
    /// Whether the Classic load balancer's ACM certificate can move to the NLB. kops refuses that
    /// certificate on a Classic one from Kubernetes 1.19, so such a cluster cannot upgrade first.
    pub(crate) fn can_keep_acm_certificate(&self) -> bool {
        self.dns().is_hosted() && !matches!(classic_rules(self.minor()), ClassicRules::Reused)
    }

    /// Whether kops must be upgraded, and the upgrade applied, before the migration begins.
    pub(crate) fn is_too_old_to_migrate(&self) -> bool {
        let first = match self.applied_dns() {
            DnsMode::Gossip => LAST_TO_MIGRATE,
            _ => NLB_HAS_SECURITY_GROUP,
        };
        self.minor().min(self.applied_minor()) < first
    }

    /// How the user's kops stands to the only one that can end gossip.
    pub(crate) fn against_last_to_migrate(&self) -> Ordering {
        self.minor().cmp(&LAST_TO_MIGRATE)
    }

    pub(crate) fn assume_last_to_migrate(&mut self) {
        self.version = Version::parse(&format!("1.{LAST_TO_MIGRATE}"));
        self.stores_certificate = false;
    }

    /// Whether the spec has workers find the API by the NLB's addresses. Without a spec, it may.
    pub(crate) fn gives_workers_addresses(&self) -> bool {
        match self.dns() {
            DnsMode::Gossip => self.spec.is_none() || self.minor() >= LAST_TO_MIGRATE,
            dns => dns == DnsMode::None,
        }
    }

    pub(crate) fn upgrade_replaces_nlb(&self) -> bool {
        let class = self.applied_spec.as_ref().and_then(|spec| spec.class);
        self.other_cloud.is_none()
            && class == Some(Class::Network)
            && self.applied_minor() < NLB_HAS_SECURITY_GROUP
    }

    /// From kops 1.26 the issuer of service account tokens no longer follows `masterInternalName`.
    pub(crate) fn upgrade_changes_token_issuer(&self) -> bool {
        self.internal_name() != self.cluster.internal_name()
    }

    /// Before kops 1.36.3, a render finds an NLB's addresses only in a VPC that kops did not make.
    pub(crate) fn render_finds_addresses(&self) -> bool {
        self.finds_addresses_in_any_vpc()
            || self.spec.as_ref().is_some_and(|spec| spec.vpc.is_some())
    }

    /// Under hosted DNS with an internal load balancer: a control plane group whose new node would
    /// publish `api.internal`, and whether the applied spec has that record on the load balancer.
    pub(crate) fn internal_name_publisher(&self) -> Option<(&str, bool)> {
        let spec = self.applied_spec.as_ref()?;
        let first = spec.control_plane_groups.first()?;
        (self.dns().is_hosted() && spec.is_internal).then_some((first, spec.balances_internal_api))
    }

    pub(crate) fn finds_addresses_in_any_vpc(&self) -> bool {
        let patch = self.version.as_ref().map_or(0, |version| version.patch);
        (self.minor(), patch) >= (36, 3)
    }
}

impl Render {
    /// The machine types of API nodes that an NLB cannot have as targets.
    pub(crate) fn untargetable_machine_types(&self) -> impl Iterator<Item = &str> {
        let api = self.groups.iter().filter(|group| group.role.serves_api());
        let types = api.filter_map(|group| self.machine_types.get(&group.boot.as_ref()?.resource));
        let is_too_old = |name: &&str| {
            ["m1.", "m2.", "m3.", "c1.", "t1."]
                .iter()
                .any(|family| name.starts_with(family))
        };
        types.map(String::as_str).filter(is_too_old)
    }
}
