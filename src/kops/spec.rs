//! The few fields of a kops cluster spec that bear on the API's address, in any API version.

use std::fmt;

use ipnet::IpNet;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::Version;
use crate::model::{Class, ClusterName, Host, San};

#[derive(Clone, Debug)]
pub(crate) struct Spec {
    pub(crate) name: Option<ClusterName>,
    /// The cloud, unless it is AWS.
    pub(crate) other_cloud: Option<String>,
    /// The class of the API load balancer, if there is one.
    pub(crate) class: Option<Class>,
    pub(crate) is_internal: bool,
    pub(crate) has_acm_certificate: bool,
    /// `useForInternalApi`: nodes reach the API through the load balancer.
    pub(crate) balances_internal_api: bool,
    pub(crate) balances_across_zones: bool,
    /// Which of the fields `gossipConfig` and `dnsControllerGossipConfig` are set. kops 1.37 refuses both.
    pub(crate) gossip_fields: Vec<&'static str>,
    pub(crate) has_karpenter: bool,
    /// The ranges that may connect to the API.
    pub(crate) api_access: Vec<String>,
    pub(crate) dns: DnsType,
    /// `dnsZone`, unless that is a zone's id.
    pub(crate) dns_zone: Option<Host>,
    pub(crate) public_name: Option<Host>,
    pub(crate) internal_name: Option<Host>,
    pub(crate) additional_sans: Vec<San>,
    pub(crate) kubernetes: Option<Version>,
    /// The version before [`Self::completed_by`], which the next render will have.
    pub(crate) next_kubernetes: Option<Version>,
    pub(crate) region: Option<String>,
    pub(crate) vpc: Option<String>,
    /// `additionalNetworkCIDRs`, then `networkCIDR`: the order in which kops tries them. Like
    /// `is_ipv6_only` it is read from v1alpha2 alone, which is what a completed spec always is.
    pub(crate) network_cidrs: Vec<IpNet>,
    pub(crate) is_ipv6_only: bool,
    /// Some subnet has no IPv4 range.
    pub(crate) has_ipv6_only_subnet: bool,
    /// `keyStore`, if it lies outside `configBase`. A copied store keeps its keys with it.
    pub(crate) outside_key_store: Option<String>,
    pub(crate) control_plane_groups: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DnsType {
    Public,
    Private,
    None,
}

/// As the spec has it.
impl fmt::Display for DnsType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Public => "Public",
            Self::Private => "Private",
            Self::None => "None",
        })
    }
}

impl Spec {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let Manifest { metadata, spec } = from_yaml(text)?;
        let api = spec.api.unwrap_or_default();
        let balancer = api.load_balancer;
        let (base, keys) = match spec.config_store {
            Some(Either::Fields(store)) => (store.base, store.keypairs),
            _ => (spec.config_base, spec.key_store),
        };
        let base = base.map(|base| format!("{}/", base.trim_end_matches('/')));
        let cidrs = spec
            .additional_cidrs
            .into_iter()
            .flatten()
            .chain(spec.network_cidr);
        let dns = spec
            .topology
            .or(spec.networking.and_then(|networking| networking.topology));
        let dns = dns.and_then(|topology| match topology.dns? {
            Either::Text(kind) => Some(kind),
            Either::Fields(dns) => dns.r#type,
        });
        let has_ipv6_only_subnet =
            (spec.subnets.iter().flatten()).any(|subnet| subnet.cidr.is_none());
        let zone = spec
            .subnets
            .into_iter()
            .flatten()
            .find_map(|subnet| subnet.zone);
        let members = spec
            .etcd_clusters
            .into_iter()
            .flatten()
            .take(1)
            .flat_map(|etcd| etcd.etcd_members);
        let kubernetes = spec.kubernetes_version.as_deref().and_then(Version::parse);
        Ok(Self {
            name: metadata.and_then(|metadata| metadata.name?.parse().ok()),
            other_cloud: match spec.cloud_provider {
                Some(Either::Text(cloud)) => Some(cloud),
                Some(Either::Fields(clouds)) => clouds.into_keys().next(),
                None => None,
            }
            .filter(|cloud| cloud != "aws"),
            class: balancer
                .as_ref()
                .map(|balancer| match balancer.class.as_deref() {
                    Some("Network") => Class::Network,
                    _ => Class::Classic,
                }),
            is_internal: balancer
                .as_ref()
                .is_some_and(|b| b.r#type.as_deref() == Some("Internal")),
            balances_internal_api: balancer
                .as_ref()
                .is_some_and(|b| b.use_for_internal_api == Some(true)),
            balances_across_zones: balancer
                .as_ref()
                .is_some_and(|b| b.cross_zone_load_balancing == Some(true)),
            gossip_fields: [
                spec.gossip_config.map(|_| "spec.gossipConfig"),
                spec.dns_controller_gossip_config
                    .map(|_| "spec.dnsControllerGossipConfig"),
            ]
            .into_iter()
            .flatten()
            .collect(),
            has_karpenter: spec.karpenter.is_some_and(|one| one.enabled == Some(true)),
            has_acm_certificate: balancer
                .and_then(|b| b.ssl_certificate)
                .is_some_and(|arn| !arn.is_empty()),
            api_access: spec
                .kubernetes_api_access
                .or(api.access)
                .unwrap_or_default(),
            dns: match dns.as_deref() {
                Some("Private") => DnsType::Private,
                Some("None") => DnsType::None,
                _ => DnsType::Public,
            },
            dns_zone: (spec.dns_zone.filter(|zone| zone.contains('.')))
                .and_then(|zone| zone.parse().ok()),
            has_ipv6_only_subnet,
            public_name: spec
                .master_public_name
                .or(api.public_name)
                .and_then(|n| n.parse().ok()),
            internal_name: spec.master_internal_name.and_then(|name| name.parse().ok()),
            additional_sans: sans(spec.additional_sans.or(api.additional_sans)),
            next_kubernetes: kubernetes.clone(),
            kubernetes,
            region: zone.as_deref().and_then(region_of_zone),
            vpc: spec.network_id.filter(|id| !id.is_empty()),
            network_cidrs: cidrs.filter_map(|cidr| cidr.parse().ok()).collect(),
            is_ipv6_only: spec
                .non_masquerade_cidr
                .is_some_and(|cidr| cidr.contains(':')),
            outside_key_store: keys
                .filter(|keys| base.is_some_and(|base| !format!("{keys}/").starts_with(&base))),
            control_plane_groups: members.flatten().filter_map(|m| m.instance_group).collect(),
        })
    }

    /// The user's spec, with the defaults that kops wrote into the `completed` one.
    pub(crate) fn completed_by(self, completed: &Self) -> Self {
        Self {
            public_name: self.public_name.or_else(|| completed.public_name.clone()),
            internal_name: self
                .internal_name
                .or_else(|| completed.internal_name.clone()),
            outside_key_store: self
                .outside_key_store
                .or_else(|| completed.outside_key_store.clone()),
            kubernetes: completed.kubernetes.clone().or(self.kubernetes),
            ..self
        }
    }
}

/// `us-east-1a` and the Local Zone `us-east-1-bos-1a` both lie in `us-east-1`.
fn region_of_zone(zone: &str) -> Option<String> {
    let digit = zone.find(|c: char| c.is_ascii_digit())?;
    let end = zone[digit..]
        .find(|c: char| !c.is_ascii_digit())
        .map_or(zone.len(), |n| digit + n);
    Some(zone[..end].to_owned())
}

pub(super) fn sans(names: Option<Vec<String>>) -> Vec<San> {
    names
        .iter()
        .flatten()
        .filter_map(|name| name.parse().ok())
        .collect()
}

/// Errors carry a position and no excerpt, since a spec may hold passwords.
pub(super) fn from_yaml<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| error.to_string())
}

#[derive(Deserialize)]
struct Manifest {
    metadata: Option<Metadata>,
    spec: RawSpec,
}

#[derive(Deserialize)]
struct Metadata {
    name: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawSpec {
    api: Option<ApiSpec>,
    #[serde(alias = "additionalSANs")]
    additional_sans: Option<Vec<String>>,
    cloud_provider: Option<Either<std::collections::BTreeMap<String, IgnoredAny>>>,
    config_base: Option<String>,
    config_store: Option<Either<ConfigStore>>,
    dns_controller_gossip_config: Option<IgnoredAny>,
    dns_zone: Option<String>,
    gossip_config: Option<IgnoredAny>,
    karpenter: Option<Karpenter>,
    key_store: Option<String>,
    etcd_clusters: Option<Vec<Etcd>>,
    #[serde(alias = "kubernetesAPIAccess")]
    kubernetes_api_access: Option<Vec<String>>,
    kubernetes_version: Option<String>,
    master_internal_name: Option<String>,
    master_public_name: Option<String>,
    #[serde(rename = "networkID")]
    network_id: Option<String>,
    #[serde(rename = "networkCIDR")]
    network_cidr: Option<String>,
    #[serde(rename = "additionalNetworkCIDRs")]
    additional_cidrs: Option<Vec<String>>,
    #[serde(rename = "nonMasqueradeCIDR")]
    non_masquerade_cidr: Option<String>,
    networking: Option<Networking>,
    subnets: Option<Vec<Subnet>>,
    topology: Option<Topology>,
}

/// A field that is a string in one API version and a mapping in another.
#[derive(Deserialize)]
#[serde(untagged)]
enum Either<T> {
    Text(String),
    Fields(T),
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ApiSpec {
    access: Option<Vec<String>>,
    load_balancer: Option<LoadBalancer>,
    pub(super) public_name: Option<String>,
    #[serde(rename = "additionalSANs")]
    pub(super) additional_sans: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LoadBalancer {
    class: Option<String>,
    cross_zone_load_balancing: Option<bool>,
    r#type: Option<String>,
    ssl_certificate: Option<String>,
    #[serde(alias = "useForInternalAPI")]
    use_for_internal_api: Option<bool>,
}

#[derive(Deserialize)]
struct Karpenter {
    enabled: Option<bool>,
}

#[derive(Deserialize)]
struct ConfigStore {
    base: Option<String>,
    keypairs: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Etcd {
    etcd_members: Option<Vec<EtcdMember>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct EtcdMember {
    instance_group: Option<String>,
}

#[derive(Deserialize)]
struct Networking {
    topology: Option<Topology>,
}

#[derive(Deserialize)]
struct Topology {
    dns: Option<Either<Dns>>,
}

#[derive(Deserialize)]
struct Dns {
    r#type: Option<String>,
}

#[derive(Deserialize)]
struct Subnet {
    cidr: Option<IgnoredAny>,
    zone: Option<String>,
}
