//! What was read of one API node.

use crate::pki::Certificate;
use crate::sources::node::{Inspection, Node};
use crate::support::error::Result;

#[derive(Debug)]
pub(crate) struct NodeState {
    pub(crate) node: Node,
    /// Its certificate file, and the certificate that it serves.
    pub(crate) seen: Result<(Inspection, Certificate)>,
}
