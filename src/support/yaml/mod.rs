//! YAML that is edited in place: a tree that knows its byte ranges, and splices on those ranges.
//!
//! It reads as kubectl's go-yaml does. Only `parse` knows granit-parser, whose API moves fast.

mod edit;
mod node;
mod parse;
mod splice;

pub(crate) use edit::{Value, append, detach, set_keys, touched};
pub(crate) use node::{Node, NodeId, Scalar};
pub(crate) use parse::Tree;
pub(crate) use splice::{Reversal, Splice, apply};
