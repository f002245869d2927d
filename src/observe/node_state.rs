//! What was read of one API node.

use crate::sources::node::{Node, NodeView};
use crate::support::error::Result;

#[derive(Debug)]
pub(crate) struct NodeState {
    pub(crate) node: Node,
    pub(crate) seen: Result<NodeView>,
}
