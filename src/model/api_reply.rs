//! What an API server tells a kubeconfig's user: whether it is ready, and its Nodes.

use std::net::IpAddr;

use time::OffsetDateTime;

use crate::support::error::Result;

#[derive(Debug)]
pub(crate) enum ApiReply {
    /// The API answered 401.
    Unauthorized,
    /// `None` stands for what this user may not read. A server that is not ready is not asked for Nodes.
    Authorized {
        readiness: Option<Readiness>,
        nodes: Result<Option<Vec<Node>>>,
    },
}

/// What `/readyz` answers, with the names of the checks that fail.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Readiness {
    Ready,
    /// One connection met a server that is not ready, and another met one that is.
    Mixed(Vec<String>),
    NotReady(Vec<String>),
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub(crate) name: String,
    /// The id of its EC2 instance.
    pub(crate) instance: Option<String>,
    pub(crate) kind: NodeKind,
    pub(crate) is_ready: bool,
    pub(crate) is_cordoned: bool,
    pub(crate) created: Option<OffsetDateTime>,
    pub(crate) kubelet_version: String,
    pub(crate) addresses: Vec<IpAddr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NodeKind {
    /// The Node runs an API server.
    ControlPlane,
    /// A worker that Karpenter started.
    Karpenter,
    /// A worker of one of kops's instance groups.
    Worker,
    /// The Node has none of the labels of the other kinds.
    Other,
}
