//! Reads the sources, each under a timeout. It writes nothing and concludes nothing.
//!
//! What to read next often depends on a conclusion, such as which load balancer to probe. So
//! `pipeline` asks `resolve`, and passes the answer to the [`Observer`].

mod api;
mod asked;
mod aws;
mod clients;
mod fleet;
mod inputs;
mod names;
mod node_state;
mod nodes;
mod observation;
mod observer;
pub(crate) mod prepare;
mod records;
mod source;
mod store;
mod terraform;

pub(crate) use asked::{Asked, NO_ENTRY};
#[cfg(test)]
pub(crate) use aws::Listing;
pub(crate) use inputs::Inputs;
pub(crate) use node_state::{NodeState, NodeView};
pub(crate) use nodes::NodeSearch;
pub(crate) use observation::{Observation, Observations, ProbedEntry, Trust};
pub(crate) use observer::{Observer, Purpose};
pub(crate) use records::{OtherName, Records};
pub(crate) use source::{Source, SourceName};
