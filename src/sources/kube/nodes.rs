//! Finds the API nodes of a cluster in its own node list.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use kube::api::ListParams;
use kube::{Api, ResourceExt};

use super::access::call;
use crate::model::{Host, VerifiedAccess};
use crate::support::error::Result;

/// The labels that kops has given API nodes over time.
pub(super) const SELECTORS: [&str; 4] = [
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/master",
    "node-role.kubernetes.io/api-server",
    "kubernetes.io/role=master",
];

pub(crate) struct ApiNode {
    pub(crate) name: String,
    /// The node's external address, or else its internal one.
    pub(crate) address: Option<Host>,
}

/// The API nodes, in the order of their names.
pub(crate) async fn api_nodes(access: &VerifiedAccess, timeout: Duration) -> Result<Vec<ApiNode>> {
    let api = Api::<Node>::all(access.clients(timeout).await?.reads);
    let mut nodes = BTreeMap::new();
    for selector in SELECTORS {
        let subject = format!("the node list at {}", access.server);
        let params = ListParams::default().labels(selector);
        let listed = call(subject, timeout, api.list(&params)).await?;
        nodes.extend(
            listed
                .into_iter()
                .map(|node| (node.name_any(), address(node))),
        );
    }
    Ok(nodes
        .into_iter()
        .map(|(name, address)| ApiNode { name, address })
        .collect())
}

fn address(node: Node) -> Option<Host> {
    let addresses = node.status?.addresses?;
    let of_kind = |kind| addresses.iter().filter(move |one| one.type_ == kind);
    of_kind("ExternalIP")
        .chain(of_kind("InternalIP"))
        .find_map(|one| one.address.parse().ok())
}
