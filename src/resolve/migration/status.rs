//! Where one phase stands, and what shows it.

use crate::resolve::instances::Count;

/// Unknown is never done.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    NotNeeded,
    Done(Evidence),
    Due(Evidence),
    Unknown(Unread),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Evidence {
    /// The thing itself that the phase is about was seen, or seen to be missing.
    Seen,
    /// The phase cannot begin before an earlier one is done.
    EarlierPhase,
    /// The NLB exists, and the apply that made it left something out.
    PartlyApplied,
    /// The files of `prepare` are at an earlier stage.
    Files,
    /// The port of each target group, and how many of its targets are healthy.
    Targets(Vec<(u16, Count)>),
    FailedHandshake,
    /// How many instances are on an earlier launch template version.
    OldNodes(Count),
    /// An API server has a certificate from before `keep`.
    OldCertificate,
    /// `detach` is applied, and no certificate speaks against it.
    Detached,
}

/// The source that would tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unread {
    Spec,
    State,
    Groups,
    Targets,
}

impl Status {
    pub(super) fn done_if(is_done: bool, evidence: Evidence) -> Self {
        if is_done {
            Self::Done(evidence)
        } else {
            Self::Due(evidence)
        }
    }

    pub(crate) fn is_done(&self) -> bool {
        matches!(self, Self::Done(_))
    }

    pub(crate) fn is_due(&self) -> bool {
        matches!(self, Self::Due(_))
    }
}
