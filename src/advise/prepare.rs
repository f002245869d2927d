//! The last line of `prepare`, as a view of the one list of advice.

use super::needs::{Need, Needs};
use super::order::in_order;
use super::step::Action;
use crate::model::Command;
use crate::plan::overrides::PrepareStatus;
use crate::resolve::Cluster;

/// `cluster` is as it was before the run that ended with `status`.
pub(crate) fn next_command(cluster: &Cluster<'_>, status: PrepareStatus) -> Option<Command> {
    let preparation = cluster.groups.prepared()?;
    let mut needs = Needs::new(cluster, &[]);
    needs.stage = preparation.stage();
    needs.add(Need::Prepare);
    needs.add(Need::Apply);
    let mut groups = preparation.groups.iter();
    let covers_all = groups.all(|group| group.uncovered.is_none() || group.has_addresses);
    let next = in_order(needs)
        .into_iter()
        .find(|step| match (status, &step.action) {
            (PrepareStatus::Missing | PrepareStatus::Stale, Action::Prepare(_)) => true,
            (PrepareStatus::Written | PrepareStatus::Current, Action::Apply { .. }) => covers_all,
            _ => false,
        });
    next?.command
}
