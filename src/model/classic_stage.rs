//! The stages in which a cluster leaves its Classic load balancer, one apply each.

use std::fmt;
use std::str::FromStr;

use super::phase::Phase;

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

impl ClassicStage {
    pub(crate) const ALL: [Self; 4] = [Self::Keep, Self::Switch, Self::Detach, Self::Delete];

    /// The phase that its apply completes.
    pub(crate) fn phase(self) -> Phase {
        match self {
            Self::Keep => Phase::Keep,
            Self::Switch => Phase::Switch,
            Self::Detach => Phase::Detach,
            Self::Delete => Phase::Delete,
        }
    }
}

impl FromStr for ClassicStage {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut all = Self::ALL.into_iter();
        let found = all.find(|stage| stage.to_string() == text);
        found.ok_or("the stages are keep, switch, detach and delete")
    }
}

/// As `prepare --classic` takes it.
impl fmt::Display for ClassicStage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.phase().fmt(f)
    }
}
