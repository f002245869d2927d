//! The plan for one cluster: the repairs that `fix` makes, and why it leaves others out.

use super::entry::Unmovable;
use super::kubeconfig::SecretField;
use super::step::Step;
use crate::kops::Version;
use crate::model::api_node::Node;
use crate::model::{Address, ClusterName, Location, Origin, PodAccess};
use crate::resolve::Denial;

/// What `fix` would do for one cluster.
#[derive(Debug)]
pub(crate) struct Plan {
    pub(crate) cluster: ClusterName,
    pub(crate) region: Option<String>,
    /// Where the state store keeps the CA key, if the store was read.
    pub(crate) key_store: Option<Location>,
    /// Under `--via pod`, how the pods are made, and how those of a killed run are found.
    pub(crate) pod_access: Option<PodAccess>,
    pub(crate) steps: Vec<Step>,
    pub(crate) refusals: Vec<Refusal>,
    pub(crate) omissions: Vec<Omission>,
}

/// A repair that is needed and that a safety rule forbids.
#[derive(Debug)]
pub(crate) enum Refusal {
    Everything(Denial),
    Entry(String, SecretField),
    /// The entry works where it is, and the address has not been seen to work.
    Move(String, Address),
    /// Nothing shows that this entry is the cluster's.
    MayBeAnothers(String),
    /// This Secret shares no CA with the cluster.
    AnotherCluster(Origin),
    Store(Unissuable),
    Node(Node, Unissuable),
}

/// A repair that kopsan lacks the means for.
#[derive(Debug)]
pub(crate) enum Omission {
    Entry(String, Unmovable),
    StoreNotRead,
    /// The certificates that were seen need nothing, but there are more API nodes than those.
    NodesNotSeen {
        seen: usize,
        api_nodes: usize,
    },
}

/// Why a certificate may not be reissued.
#[derive(Debug)]
pub(crate) enum Unissuable {
    /// In the words of `pki`, `store` or `node`.
    Unfit(String),
    CaUnknown,
    NoCaKey,
    /// With the keyset's place.
    CaKeyDenied(String),
    SignerHasNoKey,
    /// A pod that could reach it could also read the CA key.
    BesideCaKey,
    NeedsRestart(Version),
    /// The API server must restart, and this other node is not known to be healthy.
    PeerUnhealthy(Node),
}
