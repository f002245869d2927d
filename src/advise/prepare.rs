//! The last line of `prepare`, as a view of the one list of advice.

use super::order::in_order;
use super::requests::{StepRequest, StepRequests};
use super::step::Action;
use crate::model::Command;
use crate::plan::overrides::PrepareStatus;
use crate::resolve::Cluster;

/// `cluster` is as it was before the run that ended with `status`.
pub(crate) fn next_command(cluster: &Cluster<'_>, status: PrepareStatus) -> Option<Command> {
    let preparation = cluster.groups.prepared()?;
    let mut requests = StepRequests::new(cluster, &[]);
    requests.stage = preparation.stage();
    requests.add(StepRequest::Prepare);
    requests.add(StepRequest::Apply);
    let mut groups = preparation.groups.iter();
    let covers_all = groups.all(|group| group.uncovered.is_none() || group.has_addresses);
    let next = in_order(requests)
        .into_iter()
        .find(|step| match (status, &step.action) {
            (PrepareStatus::Missing | PrepareStatus::Stale, Action::Prepare(_)) => true,
            (PrepareStatus::Written | PrepareStatus::Current, Action::Apply { .. }) => covers_all,
            _ => false,
        });
    next?.command
}
