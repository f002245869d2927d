//! What the scaling activities show: which instances are still starting, and which group cannot launch.

use std::collections::HashSet;

use time::{Duration, OffsetDateTime};

use super::answers::Answers;
use crate::model::{AutoScalingGroup, GroupInstance, Lifecycle, TargetState};
use crate::observe::Observation;

/// How long kops gives a new node to validate.
pub(crate) const STARTUP: Duration = Duration::minutes(15);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Launches<'a> {
    seen: &'a Observation,
    now: OffsetDateTime,
}

#[derive(Debug)]
pub(crate) struct FailedLaunch<'a> {
    pub(crate) group: &'a AutoScalingGroup,
    /// In AWS's words.
    pub(crate) reason: &'a str,
    /// Other instances do the work of the missing ones.
    pub(crate) has_peers: bool,
}

/// The groups whose scaling activities would tell a fault from a start. A settled cluster has none.
pub(crate) fn groups_in_doubt(seen: &Observation) -> Vec<&str> {
    let nodes = seen.clients.iter().find_map(|one| Answers::to(one).nodes);
    let ready = nodes.into_iter().flatten().filter(|node| node.is_ready);
    let ready: HashSet<_> = ready.flat_map(|node| &node.instance).collect();
    let targets = seen.health().into_iter().flat_map(|health| {
        let of_groups = health.target_groups.iter().flat_map(|group| &group.targets);
        health.api.iter().chain(of_groups)
    });
    let unhealthy = targets.filter(|one| one.state == TargetState::Unhealthy);
    let unhealthy: HashSet<_> = unhealthy.map(|one| &one.instance).collect();
    let is_in_doubt = |group: &&AutoScalingGroup| {
        let has_nodes = nodes.is_some() && group.has_role("node");
        let is_out = |id| unhealthy.contains(id) || (has_nodes && !ready.contains(id));
        is_short(group) || group.running().any(|one| is_out(&one.id))
    };
    let groups = live_groups(seen).iter().filter(is_in_doubt);
    groups.map(|group| group.name.as_str()).collect()
}

impl<'a> Launches<'a> {
    pub(super) fn of(seen: &'a Observation, now: OffsetDateTime) -> Self {
        Self { seen, now }
    }

    /// `None` where AWS did not tell. An instance that no recent activity names is not starting.
    pub(crate) fn is_starting(&self, id: &str) -> Option<bool> {
        let mut groups = live_groups(self.seen).iter();
        let (group, instance) =
            groups.find_map(|group| Some((group, group.running().find(|one| one.id == id)?)))?;
        self.is_starting_in(group, instance)
    }

    pub(super) fn is_starting_in(
        &self,
        group: &AutoScalingGroup,
        instance: &GroupInstance,
    ) -> Option<bool> {
        if instance.lifecycle == Lifecycle::Pending {
            return Some(true);
        }
        let activities = self.seen.activities.get(&group.name)?.as_ref().ok()?;
        let mut recent = activities
            .iter()
            .filter(|one| self.now - one.started < STARTUP);
        Some(recent.any(|one| {
            one.description
                .split([' ', '.'])
                .any(|word| word == instance.id)
        }))
    }

    /// The groups that lack an instance, and whose last activity failed. A bastion serves no client of the API.
    pub(crate) fn failures(&self) -> impl Iterator<Item = FailedLaunch<'a>> {
        let (seen, groups) = (self.seen, live_groups(self.seen));
        let short = groups
            .iter()
            .filter(|group| is_short(group) && !group.has_role("bastion"));
        short.filter_map(move |group| {
            let activities = seen.activities.get(&group.name)?.as_ref().ok()?;
            let is_peer = |other: &&AutoScalingGroup| {
                other.serves_api() == group.serves_api() && !other.has_role("bastion")
            };
            Some(FailedLaunch {
                group,
                reason: activities.first()?.failure.as_ref()?,
                has_peers: (groups.iter().filter(is_peer))
                    .any(|peer| peer.running().next().is_some()),
            })
        })
    }
}

/// Empty where AWS did not list them.
pub(super) fn live_groups(seen: &Observation) -> &[AutoScalingGroup] {
    let listed = seen
        .records
        .aws
        .read()
        .and_then(|listing| listing.groups.as_deref().ok());
    listed.unwrap_or_default()
}

fn is_short(group: &AutoScalingGroup) -> bool {
    Some(group.running().count()) < group.desired
}
