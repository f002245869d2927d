//! Where kops puts the API load balancer's addresses on AWS, once it can see them.
//!
//! This is the only table of those rules. It follows `BuildConfig` in kops's
//! `nodeupconfigbuilder.go` (earlier `apply_cluster.go`) and the load balancers' `FindAddresses`.

use super::DnsType;
use crate::model::{Class, ClusterName};

/// The newest kops whose source the table was compared with.
pub(crate) const NEWEST_MINOR: u16 = 37;

/// How the API's name is published.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DnsMode {
    Gossip,
    Private,
    Public,
    None,
}

impl DnsMode {
    /// A gossip cluster's spec says `Public` or `Private`; only `None` overrides its name.
    pub(crate) fn of(cluster: &ClusterName, dns: DnsType) -> Self {
        match dns {
            DnsType::None => Self::None,
            _ if cluster.is_gossip() => Self::Gossip,
            DnsType::Private => Self::Private,
            DnsType::Public => Self::Public,
        }
    }

    /// Whether the API's names are records in a hosted zone.
    pub(crate) fn is_hosted(self) -> bool {
        matches!(self, Self::Public | Self::Private)
    }
}

/// What carries the load balancer's name to an API server's certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Delivery {
    /// kops signs the certificate itself and keeps it in the state store.
    StateStore,
    /// `ApiserverAdditionalIPs` in the user data.
    UserData,
    /// `ApiserverAdditionalIPs` in `nodeupconfig.yaml`, whose hash is in the user data.
    NodeConfig,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rules {
    pub(crate) delivery: Delivery,
    /// kops puts the load balancer's name on the API server's certificate.
    pub(crate) certificate_has_name: bool,
    /// Groups of the APIServer role get it too, and not only the control plane.
    pub(crate) api_server_role_has_name: bool,
    /// Workers find the API only by the NLB's private addresses, in `APIServerIPs` and
    /// `ConfigServer.servers`. The certificate then has those addresses too.
    pub(crate) workers_need_addresses: bool,
    /// Groups that run an API server get `APIServerIPs` as well.
    pub(crate) control_plane_has_addresses: bool,
    /// Workers get `ConfigServer.tlsServerName` with the addresses.
    pub(crate) workers_have_server_name: bool,
    /// Workers that have the addresses no longer download protokube.
    pub(crate) workers_drop_protokube: bool,
    /// The NLB's IPv6 addresses count too.
    pub(crate) includes_ipv6: bool,
    /// `APIServerIPs` has no IPv4 address in an IPv6-only cluster.
    pub(crate) ipv6_only_drops_ipv4: bool,
}

/// The rules of kops 1.`minor`. `class` is that of the API load balancer, if there is one.
pub(crate) fn rules(minor: u16, dns: DnsMode, class: Option<Class>) -> Rules {
    let name_since = match dns {
        DnsMode::Gossip => 6,
        DnsMode::Private => 9,
        DnsMode::Public | DnsMode::None => 26,
    };
    let addresses = class == Some(Class::Network)
        && match dns {
            DnsMode::None => minor >= 26,
            DnsMode::Gossip => minor >= 36,
            DnsMode::Private | DnsMode::Public => false,
        };
    Rules {
        delivery: match minor {
            ..=18 => Delivery::StateStore,
            19..=21 => Delivery::UserData,
            22.. => Delivery::NodeConfig,
        },
        certificate_has_name: class.is_some() && minor >= name_since,
        api_server_role_has_name: class.is_some() && minor >= 26,
        workers_need_addresses: addresses,
        control_plane_has_addresses: addresses && minor <= 35,
        workers_have_server_name: addresses && minor >= 36,
        workers_drop_protokube: addresses && dns == DnsMode::Gossip,
        includes_ipv6: addresses && minor >= 31,
        ipv6_only_drops_ipv4: addresses && minor >= 37,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_and_the_addresses_begin_with_their_versions() {
        let (classic, network) = (Some(Class::Classic), Some(Class::Network));
        for (minor, dns, class, name, addresses) in [
            (6, DnsMode::Gossip, classic, true, false),
            (8, DnsMode::Private, classic, false, false),
            (9, DnsMode::Private, classic, true, false),
            (25, DnsMode::Public, network, false, false),
            (26, DnsMode::Public, network, true, false),
            (26, DnsMode::None, network, true, true),
            (35, DnsMode::Gossip, network, true, false),
            (36, DnsMode::Gossip, network, true, true),
            (36, DnsMode::Gossip, classic, true, false),
            (36, DnsMode::Private, network, true, false),
            (36, DnsMode::Gossip, None, false, false),
            (99, DnsMode::None, network, true, true),
        ] {
            let rules = rules(minor, dns, class);
            assert_eq!(
                (rules.certificate_has_name, rules.workers_need_addresses),
                (name, addresses),
                "1.{minor} {dns:?} {class:?}"
            );
        }
    }
}
