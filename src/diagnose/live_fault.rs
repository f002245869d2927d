//! What is wrong with the running cluster, as its API and its Auto Scaling groups show.

use time::OffsetDateTime;

use crate::model::TargetHealth;
use crate::resolve::{FailedLaunch, Skew, Worker};

pub(crate) enum LiveFault<'a> {
    /// The API answered this user with 401.
    Refused(&'a str),
    NotReady {
        checks: &'a [String],
        /// Another API server is ready.
        is_mixed: bool,
    },
    /// Workers that are in the same state, and the number of all workers.
    WorkersOut(Vec<&'a Worker<'a>>, usize, WorkersCause),
    /// The unhealthy targets of kops-controller's port, and the number of all its targets.
    ControllerDown(Vec<&'a TargetHealth>, usize),
    CannotLaunch(FailedLaunch<'a>),
    Skew(Skew),
    WorkersEnd(OffsetDateTime),
    ControlPlaneEnds(OffsetDateTime),
}

/// Why workers are not in the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WorkersCause {
    /// Another finding names it.
    Reported,
    /// The control plane that they found by gossip has been replaced.
    GossipEnded,
    /// The workers' launch template version lacks the API's addresses, or has earlier ones.
    OldTemplate,
    Unknown,
}
