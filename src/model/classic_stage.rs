//! The stages in which a cluster leaves its Classic load balancer, one apply each.

use std::fmt;
use std::str::FromStr;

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

impl FromStr for ClassicStage {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut all = [Self::Keep, Self::Switch, Self::Detach, Self::Delete].into_iter();
        let found = all.find(|stage| stage.to_string() == text);
        found.ok_or("the stages are keep, switch, detach and delete")
    }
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
