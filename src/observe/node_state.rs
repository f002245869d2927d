//! What was read of one API node.

use std::sync::Arc;

use crate::kops::Inspection;
use crate::model::api_node::Node;
use crate::pki::Certificate;
use crate::support::error::Result;

#[derive(Debug)]
pub(crate) struct NodeState {
    pub(crate) node: Node,
    pub(crate) seen: Result<NodeView>,
}

/// What is known of a node's certificate before a repair is agreed to.
#[derive(Debug)]
pub(crate) enum NodeView {
    /// The node's certificate file, and the certificate that it serves.
    Read(Box<Inspection>, Certificate),
    /// The node is in the node list, and no pod may be made yet to read it.
    Listed {
        /// What the load balancer's API servers present. Nothing tells which node has which.
        served: Arc<[Certificate]>,
        /// How many API nodes the cluster has.
        api_nodes: usize,
    },
}
