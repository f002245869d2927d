//! Finds the API nodes of a cluster in its own node list.

use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use kube::Api;
use kube::api::ListParams;

use super::access::{Access, call, client};
use crate::model::{Address, Host};
use crate::pki::Certificate;
use crate::support::error::{Error, Result};

/// The labels that kops has given API nodes over time.
const SELECTORS: [&str; 4] = [
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/master",
    "node-role.kubernetes.io/api-server",
    "kubernetes.io/role=master",
];

/// An address where a handshake has verified against the cluster's CAs, and by which name.
pub(crate) struct Verified {
    pub(crate) address: Address,
    pub(crate) name: Host,
    pub(crate) cas: Vec<Certificate>,
}

/// Each API node's external address, else its internal one.
///
/// `access` supplies only the credentials, since its own server is what may be broken.
pub(crate) async fn api_nodes(
    access: &Access,
    server: Verified,
    timeout: Duration,
) -> Result<Vec<Host>> {
    let url = server.address.url();
    let mut config = access.config().await?;
    config.cluster_url = url
        .parse()
        .map_err(|error| Error::new(&url, error, "Name the nodes with --node."))?;
    config.tls_server_name = Some(server.name.to_string());
    config.root_cert = Some(server.cas.iter().map(|ca| ca.der.clone()).collect());
    config.root_cert_file = None;
    config.accept_invalid_certs = false;
    let api = Api::<Node>::all(client(config, timeout).await?);
    let mut hosts = Vec::new();
    for selector in SELECTORS {
        let subject = format!("the node list at {url}");
        let nodes = call(
            subject,
            timeout,
            api.list(&ListParams::default().labels(selector)),
        )
        .await?;
        hosts.extend(nodes.into_iter().filter_map(address));
    }
    hosts.sort();
    hosts.dedup();
    Ok(hosts)
}

fn address(node: Node) -> Option<Host> {
    let addresses = node.status?.addresses?;
    let of_kind = |kind| addresses.iter().filter(move |one| one.type_ == kind);
    of_kind("ExternalIP")
        .chain(of_kind("InternalIP"))
        .find_map(|one| one.address.parse().ok())
}
