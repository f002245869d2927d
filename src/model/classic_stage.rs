//! The stages in which a cluster leaves its Classic load balancer, one apply each.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ClassicStage {
    /// Both load balancers serve. DNS records and outputs stay on the Classic one.
    Keep,
    /// DNS records and outputs are on the NLB.
    Switch,
    /// The Classic load balancer exists, and no autoscaling group lists it.
    Detach,
    Delete,
}

/// As `prepare --classic` takes it.
impl fmt::Display for ClassicStage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Keep => "keep",
            Self::Switch => "switch",
            Self::Detach => "detach",
            Self::Delete => "delete",
        })
    }
}
