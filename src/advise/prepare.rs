//! The last line of `prepare`, as a view of the one list of advice.

use super::advice::Advice;
use super::step::Action;
use crate::diagnose::{Diagnosis, Goal};
use crate::model::Command;
use crate::plan::overrides::PrepareStatus;
use crate::resolve::Cluster;

/// `cluster` is as it was before the run that ended with `status`.
pub(crate) fn next_command(cluster: &Cluster<'_>, status: PrepareStatus) -> Option<Command> {
    let goals = [Goal::Prepare, Goal::FirstApply];
    let advice = Advice::of(cluster, &Diagnosis::default(), &goals, &[]);
    let mut groups = cluster.groups.prepared()?.groups.iter();
    let covers_all = groups.all(|group| group.uncovered.is_none() || group.has_addresses);
    let next = advice
        .next_steps()
        .find(|step| match (status, &step.action) {
            (PrepareStatus::Missing | PrepareStatus::Stale, Action::Prepare(_)) => true,
            (PrepareStatus::Written | PrepareStatus::Current, Action::Apply { .. }) => covers_all,
            _ => false,
        });
    next?.command.clone()
}
