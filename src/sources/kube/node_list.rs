//! One page of the list of Nodes. A Node has some 10 kB, of which only these fields are kept.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Deserialize;
use time::OffsetDateTime;

use super::nodes::SELECTORS;
use crate::model::{Node, NodeKind};

/// Karpenter renamed its label in 0.32.
const KARPENTER_LABELS: [&str; 2] = ["karpenter.sh/nodepool", "karpenter.sh/provisioner-name"];
const WORKER_LABELS: [&str; 2] = ["node-role.kubernetes.io/node", "kops.k8s.io/instancegroup"];

#[derive(Deserialize)]
pub(super) struct Page {
    #[serde(default)]
    metadata: ListMetadata,
    /// `None` where something other than an API server has answered.
    items: Option<Vec<Item>>,
}

impl Page {
    /// The Nodes, and the token of the next page. That is empty on the last one.
    pub(super) fn into_parts(self) -> Option<(Vec<Node>, String)> {
        let nodes = self.items?.into_iter().map(Item::into_node);
        Some((nodes.collect(), self.metadata.r#continue))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ListMetadata {
    r#continue: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Item {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    creation_timestamp: Option<Time>,
    labels: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    #[serde(rename = "providerID")]
    provider_id: String,
    unschedulable: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    addresses: Vec<Address>,
    conditions: Vec<Condition>,
    node_info: NodeInfo,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Address {
    address: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    status: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeInfo {
    kubelet_version: String,
}

impl Item {
    fn into_node(self) -> Node {
        let Self {
            metadata,
            spec,
            status,
        } = self;
        let matches = |selector: &&str| match selector.split_once('=') {
            Some((key, value)) => metadata.labels.get(key).is_some_and(|own| own == value),
            None => metadata.labels.contains_key(*selector),
        };
        let kinds = [
            (&SELECTORS[..], NodeKind::ControlPlane),
            (&KARPENTER_LABELS, NodeKind::Karpenter),
            (&WORKER_LABELS, NodeKind::Worker),
        ];
        let kind = kinds.iter().find(|(labels, _)| labels.iter().any(matches));
        // The provider id is aws:///<zone>/<instance>. Until the cloud controller sets it, only the name tells.
        let ids = [
            spec.provider_id.rsplit('/').next().unwrap_or_default(),
            &metadata.name,
        ];
        let instance = ids
            .into_iter()
            .find(|id| id.starts_with("i-"))
            .map(str::to_owned);
        let created = metadata.creation_timestamp.map(|time| time.0.as_second());
        Node {
            instance,
            kind: kind.map_or(NodeKind::Other, |(_, kind)| *kind),
            is_ready: (status.conditions.iter())
                .any(|one| one.r#type == "Ready" && one.status == "True"),
            is_cordoned: spec.unschedulable,
            created: created.and_then(|seconds| OffsetDateTime::from_unix_timestamp(seconds).ok()),
            kubelet_version: status.node_info.kubelet_version,
            addresses: Vec::from_iter(
                status
                    .addresses
                    .iter()
                    .filter_map(|one| one.address.parse().ok()),
            ),
            name: metadata.name,
        }
    }
}
