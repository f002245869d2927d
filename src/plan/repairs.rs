//! The plan for one cluster: the repairs that `fix` makes, and why it leaves others out.

use super::entry::Unmovable;
use super::kubeconfig::SecretField;
use super::step::Step;
use crate::kops::Version;
use crate::model::{Address, ClusterName, Location};
use crate::resolve::Denial;
use crate::sources::kubeconfig::Origin;
use crate::sources::node::{Node, NodePath};

/// What `fix` would do for one cluster.
#[derive(Debug)]
pub(crate) struct Plan {
    pub(crate) cluster: ClusterName,
    pub(crate) region: Option<String>,
    /// Where the state store keeps the CA key, if the store was read.
    pub(crate) key_store: Option<Location>,
    pub(crate) steps: Vec<Step>,
    pub(crate) refusals: Vec<Refusal>,
    pub(crate) omissions: Vec<Omission>,
}

/// A repair that is needed and that a safety rule forbids.
#[derive(Debug)]
pub(crate) enum Refusal {
    Everything(Denial),
    Entry(String, SecretField),
    /// That entry works, and this address has not been seen to.
    Move(String, Address),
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
}

/// Why a certificate may not be reissued.
#[derive(Debug)]
pub(crate) enum Unissuable {
    /// In the words of `pki` or `store`.
    Unfit(String),
    CaUnknown,
    NoCaKey,
    SignerHasNoKey,
    ServesAnotherKey(NodePath),
    NeedsRestart(Version),
    /// It must restart, and this other node is not known to be healthy.
    PeerUnhealthy(Node),
}
