//! The three repairs, as data.

use super::requirements::Requirements;
use crate::kops::Inspection;
use crate::model::api_node::Node;
use crate::model::{EntryChange, Location, Origin, Target};
use crate::pki::{Certificate, Reissue};
use crate::support::digest::Digest;
use crate::support::error::Error;

#[derive(Debug)]
pub(crate) enum Step {
    Kubeconfig(KubeconfigEdit),
    Store(StoreWrite),
    Node(NodeInstall),
}

#[derive(Debug)]
pub(crate) struct KubeconfigEdit {
    pub(crate) origin: Origin,
    pub(crate) change: EntryChange,
    /// Of the CAs that the entry will trust, wherever it keeps them.
    pub(crate) trust: Digest,
    /// A handshake has shown that the new values work.
    pub(crate) is_verified: bool,
    pub(crate) gate: Option<Box<Gate>>,
}

/// What must verify, once the nodes are repaired, before `tls-server-name` is removed.
#[derive(Debug)]
pub(crate) struct Gate {
    pub(crate) target: Target,
    pub(crate) cas: Vec<Certificate>,
}

#[derive(Debug)]
pub(crate) struct StoreWrite {
    pub(crate) keys: Location,
    pub(crate) reissue: Reissue,
}

#[derive(Debug)]
pub(crate) struct NodeInstall {
    pub(crate) node: Node,
    pub(crate) task: NodeTask,
}

#[derive(Debug)]
pub(crate) enum NodeTask {
    Known(Box<NodeWork>),
    /// The node is read through a pod, which is made only once the plan has been agreed to.
    ThroughPod(Box<PodWork>),
    /// A node that could not be read stops the repair when its turn comes.
    Unreadable(Error),
}

#[derive(Debug)]
pub(crate) struct PodWork {
    pub(crate) requirements: Requirements,
    /// Every change that the certificates behind the load balancer need, shown on one of them.
    pub(crate) example: Reissue,
}

#[derive(Debug)]
pub(crate) struct NodeWork {
    pub(crate) file: Inspection,
    /// The reissue changes nothing where an interrupted run left the right file, not yet served.
    pub(crate) reissue: Reissue,
    /// Before Kubernetes 1.17: the other servers, with their ports, which must be up meanwhile.
    pub(crate) restart_beside: Option<Vec<(Node, u16)>>,
}
