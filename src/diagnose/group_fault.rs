//! What is wrong with the instance groups, or with the files that `prepare` wrote for them.

use crate::resolve::NodeGroup;

pub(crate) enum GroupFault<'a> {
    StaleControlPlane(Stage, &'a NodeGroup),
    StaleWorkers(Stage, Vec<&'a NodeGroup>),
    StalePrepare,
    ConfigHash(Vec<&'a NodeGroup>),
}

/// The first stage that lacks something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Rendered,
    Applied,
}
