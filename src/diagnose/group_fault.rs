//! What is wrong with the instance groups, or with the files that `prepare` wrote for them.

use crate::resolve::NodeGroup;

pub(crate) enum GroupFault<'a> {
    StaleControlPlane(StaleIn, &'a NodeGroup),
    StaleWorkers(StaleIn, Vec<&'a NodeGroup>),
    /// IPv6-only workers get an IPv4 address of the NLB first.
    Ipv4First,
    StalePrepare,
    /// The plan would leave these groups with a hash that their node configuration does not have.
    PlannedHash(Vec<&'a NodeGroup>),
    ConfigHash(Vec<&'a NodeGroup>),
}

/// Where a group first lacks an address: in the render, or only in what is applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StaleIn {
    Render,
    Apply,
}
