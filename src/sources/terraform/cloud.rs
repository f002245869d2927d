//! How kops names its resources on GCE, Hetzner, Scaleway and Azure, and which of them have the
//! API's address.

use std::collections::HashMap;
use std::net::IpAddr;

use serde_json::Value;

use super::resource::{Attributes, Resource};
use crate::model::{Cloud, ClusterName, Host};

const PROVIDERS: [&str; 7] = [
    "google",
    "hcloud",
    "azurerm",
    "digitalocean",
    "scaleway",
    "alicloud",
    "linode",
];
const HETZNER_LABEL: &str = "kops.k8s.io/cluster";
const SCALEWAY_TAG: &str = "noprefix=kops.k8s.io/cluster=";
/// This label's value is the cluster's name with hyphens for dots.
const GCE_LABEL: &str = "k8s-io-cluster-name";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct CloudAddress {
    /// The address of the Terraform resource that has it.
    pub(crate) resource: String,
    pub(crate) host: Host,
    pub(crate) is_internal: bool,
}

pub(super) fn of_provider(name: &str) -> Option<Cloud> {
    PROVIDERS.contains(&name).then(|| Cloud::from_name(name))
}

/// The cloud of a resource type.
pub(super) fn of_type(kind: &str) -> Option<Cloud> {
    of_provider(kind.split('_').next()?)
}

/// kops wants a dot in a cluster's name, which tells it from most other names.
pub(super) fn dotted_name(text: &str) -> Option<ClusterName> {
    if text.contains('.') {
        text.parse().ok()
    } else {
        None
    }
}

/// Whether a resource with these attributes, of a type not yet known, may be read here.
pub(super) fn is_relevant(attributes: &Attributes) -> bool {
    labelled_cluster(attributes).is_some()
        || attributes
            .text("ip_protocol")
            .and(attributes.text("ip_address"))
            .is_some()
        || attributes.text("load_balancing_scheme").is_some()
        || attributes.entry("labels", GCE_LABEL).is_some()
        || (attributes.0.contains_key("load_balancer_id") && attributes.text("ip").is_some())
}

/// The cluster of a resource on one of these clouds, where it gives the whole name.
pub(super) fn cluster_of(kind: &str, attributes: &Attributes) -> Option<ClusterName> {
    if !kind.starts_with("azurerm_") {
        return labelled_cluster(attributes);
    }
    // The NAT gateway's address has the same tag, so the name decides.
    attributes.entry("tags", "KubernetesCluster")?;
    match kind {
        "azurerm_lb" | "azurerm_public_ip" => {
            dotted_name(attributes.text("name")?.strip_prefix("api-")?)
        }
        _ => None,
    }
}

fn labelled_cluster(attributes: &Attributes) -> Option<ClusterName> {
    let on_scaleway = || {
        attributes
            .texts("tags")
            .find_map(|tag| tag.strip_prefix(SCALEWAY_TAG))
    };
    // GKE's nodes have this key too, with a name that has no dot.
    let on_gce = || {
        attributes
            .entry("metadata", "cluster-name")
            .and_then(dotted_name)
    };
    match attributes
        .entry("labels", HETZNER_LABEL)
        .or_else(on_scaleway)
    {
        Some(name) => name.parse().ok(),
        None => on_gce(),
    }
}

/// Gives user data and the state store's files the attribute names that they have on AWS.
pub(super) fn rename_as_on_aws(kind: &str, attributes: &mut Attributes) {
    let mut set = Vec::new();
    match kind {
        "google_compute_instance_template" => {
            let script = ["user-data", "startup-script"]
                .iter()
                .find_map(|key| attributes.entry("metadata", key));
            set.push(("user_data", script.map(str::to_owned)));
        }
        "scaleway_instance_server" => {
            set.push((
                "user_data",
                attributes
                    .entry("user_data", "cloud-init")
                    .map(str::to_owned),
            ));
        }
        "google_storage_bucket_object" | "azurerm_storage_blob" => {
            set.push(("key", attributes.text("name").map(str::to_owned)));
            set.push((
                "content",
                attributes
                    .text("source")
                    .map(|path| format!("${{file({path})}}")),
            ));
        }
        _ => {}
    }
    attributes.0.extend(
        set.into_iter()
            .map(|(key, value)| (key.to_owned(), Value::from(value))),
    );
}

/// `<state store>/<cluster>`, by the completed spec among a cluster's stored files, else by a
/// file of a type that only one kind of store has.
pub(super) fn config_base(resources: &[&Resource]) -> Option<String> {
    let is_spec = |one: &&&Resource| {
        one.attributes
            .text("key")
            .is_some_and(|key| key.ends_with("/cluster-completed.spec"))
    };
    let spec = resources
        .iter()
        .find(is_spec)
        .and_then(|one| one.attributes.text("content"));
    let in_spec = spec
        .unwrap_or_default()
        .lines()
        .find_map(|line| line.strip_prefix("  configBase: "));
    in_spec
        .map(str::to_owned)
        .or_else(|| resources.iter().find_map(|one| config_base_by_type(one)))
}

fn config_base_by_type(resource: &Resource) -> Option<String> {
    let scheme = match resource.kind.as_str() {
        "google_storage_bucket_object" => "gs",
        "scaleway_object" => "scw",
        "digitalocean_spaces_bucket_object" => "do",
        _ => return None,
    };
    let attributes = &resource.attributes;
    Some(format!(
        "{scheme}://{}/{}",
        attributes.text("bucket")?,
        attributes.store_folder()?
    ))
}

/// The API addresses in a state. GCE's labels cannot be turned back into a cluster's name, so
/// they are matched against `known`.
pub(super) fn addresses<'a>(
    state: &[Resource],
    known: impl Iterator<Item = &'a ClusterName>,
) -> Vec<(ClusterName, Cloud, CloudAddress)> {
    let by_label: HashMap<_, _> = known
        .map(|name| (name.as_str().replace('.', "-"), name))
        .collect();
    let networks = state
        .iter()
        .filter(|one| one.kind == "hcloud_load_balancer_network");
    let networks: HashMap<_, _> = networks
        .filter_map(|one| Some((one.attributes.scalar("load_balancer_id")?, one)))
        .collect();
    let mut found = Vec::new();
    for resource in state {
        let Resource {
            kind, attributes, ..
        } = resource;
        let Some(cloud) = of_type(kind) else { continue };
        let cluster = match kind.as_str() {
            "google_compute_forwarding_rule" => gce_api_label(attributes)
                .and_then(|label| by_label.get(label))
                .map(|&name| name.clone()),
            "hcloud_load_balancer" | "scaleway_lb" => cluster_of(kind, attributes)
                .filter(|name| attributes.text("name") == Some(&format!("api.{name}"))),
            _ => cluster_of(kind, attributes),
        };
        let Some(cluster) = cluster else { continue };
        let addresses = match kind.as_str() {
            "google_compute_forwarding_rule" => {
                let scheme = attributes.text("load_balancing_scheme").unwrap_or_default();
                [
                    address(resource, "ip_address", scheme.starts_with("INTERNAL")),
                    None,
                ]
            }
            "hcloud_load_balancer" => {
                // The resource's own `network_ip` stays empty until a refresh.
                let network = attributes.scalar("id").and_then(|id| networks.get(&id));
                let internal = network.and_then(|network| address(network, "ip", true));
                [
                    address(resource, "ipv4", false),
                    internal.or(address(resource, "network_ip", true)),
                ]
            }
            "scaleway_lb" | "azurerm_public_ip" => [address(resource, "ip_address", false), None],
            "azurerm_lb" => [address(resource, "private_ip_address", true), None],
            _ => continue,
        };
        found.extend(
            addresses
                .into_iter()
                .flatten()
                .map(|address| (cluster.clone(), cloud.clone(), address)),
        );
    }
    found.sort_by_key(|(.., address)| {
        (
            address.is_internal,
            address.host.ip().is_some_and(|ip| ip.is_ipv6()),
        )
    });
    found
}

/// The label of the cluster whose API a forwarding rule leads to.
fn gce_api_label(rule: &Attributes) -> Option<&str> {
    let after_api = rule.text("name")?.strip_prefix("api-");
    if let Some(label) = rule.entry("labels", GCE_LABEL) {
        return after_api.and(Some(label));
    }
    // Before kops 1.28 there are no labels. kops-controller shares the API's backend service.
    match rule.text("backend_service") {
        Some(service) if rule.texts("ports").any(|port| port == "443") => {
            service.rsplit('/').next()?.strip_prefix("api-")
        }
        Some(_) => None,
        None => after_api,
    }
}

fn address(resource: &Resource, key: &str, is_internal: bool) -> Option<CloudAddress> {
    let ip: IpAddr = resource.attributes.text(key)?.parse().ok()?;
    Some(CloudAddress {
        resource: resource.address.clone(),
        host: ip.into(),
        is_internal,
    })
}

#[cfg(test)]
mod tests {
    use crate::model::Cloud;
    use crate::support::files::Input;

    #[test]
    fn each_clouds_state_gives_the_apis_addresses_and_no_look_alike() {
        let (public, internal) = (("198.51.100.10", false), ("10.0.16.10", true));
        for (name, cloud, expected, store) in [
            ("gce", Cloud::Gce, vec![public, internal], None),
            (
                "gce-without-labels",
                Cloud::Gce,
                vec![public, internal],
                None,
            ),
            (
                "hetzner",
                Cloud::Hetzner,
                vec![public, internal],
                Some("hos://kops-state"),
            ),
            (
                "scaleway",
                Cloud::Scaleway,
                vec![public],
                Some("scw://kops-state"),
            ),
            ("azure", Cloud::Azure, vec![public], None),
            ("azure-internal", Cloud::Azure, vec![internal], None),
        ] {
            let path = format!(
                "{}/fixtures/terraform/clouds/{name}.tfstate",
                env!("CARGO_MANIFEST_DIR")
            );
            let found = crate::sources::terraform::read(&Input::File(path.into())).unwrap();
            let [cluster] = found.clusters.as_slice() else {
                panic!("{name}: {found:?}")
            };
            assert_eq!(cluster.name.as_str(), "demo.k8s.local");
            assert_eq!(
                (&cluster.other_cloud, cluster.store.as_deref()),
                (&Some(cloud), store),
                "{name}"
            );
            let addresses: Vec<_> = cluster
                .cloud_addresses
                .iter()
                .map(|one| (one.host.clone(), one.is_internal))
                .collect();
            let expected: Vec<_> = expected
                .into_iter()
                .map(|(ip, is_internal)| (ip.parse().unwrap(), is_internal))
                .collect();
            assert_eq!(addresses, expected, "{name}");
            assert!(cluster.applied_render().is_some(), "{name}");
        }
    }
}
