//! The first of three things that was not seen: the credentials work, the API is ready, and the workers have joined.

use super::answers::Answers;
use super::readings::Readings;
use super::workers::{WorkerState, Workers};
use crate::model::{ApiReply, Readiness};
use crate::observe::Source;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Unconfirmed {
    /// With the reason.
    NotAsked(String),
    /// A request failed, and the run names it among what could not be read.
    Unread,
    Credentials,
    Readiness,
    NotAllReady,
    Nodes,
    Instances,
    /// The number of instances that have no Node, and that may or may not be starting.
    Activities(usize),
    Starting(usize),
    NotAllJoined,
}

impl Unconfirmed {
    pub(super) fn of(
        readings: &Readings<'_>,
        answers: &Answers<'_>,
        workers: Option<&Workers<'_>>,
    ) -> Option<Self> {
        let reply = match &readings.api {
            Source::Skipped(reason) => return Some(Self::NotAsked(reason.clone())),
            Source::Read(asked) if readings.api_gap.is_none() => &asked.reply,
            _ => return Some(Self::Unread),
        };
        let workers = match (reply, answers.readiness, workers) {
            (ApiReply::Unauthorized, ..) => return Some(Self::Credentials),
            (_, None, _) => return Some(Self::Readiness),
            (_, Some(Readiness::Mixed(_) | Readiness::NotReady(_)), _) => {
                return Some(Self::NotAllReady);
            }
            (.., None) => return Some(Self::Nodes),
            (.., Some(workers)) => workers,
        };
        let count = |state| workers.count(state);
        let (unknown, starting) = (count(WorkerState::Unknown), count(WorkerState::Starting));
        // One worker that is not Ready among healthy ones is no fault.
        let spared = count(WorkerState::Ready).min(1);
        if count(WorkerState::NotJoined) > 0 || count(WorkerState::NotReady) > spared {
            Some(Self::NotAllJoined)
        } else if !workers.has_instances {
            Some(Self::Instances)
        } else if unknown > 0 {
            Some(Self::Activities(unknown))
        } else {
            (starting > 0).then_some(Self::Starting(starting))
        }
    }
}
