//! What the Auto Scaling groups show: which nodes wait for a rolling update, and which group lists
//! a load balancer that is gone.

use super::Context;
use crate::model::{AutoScalingGroup, LoadBalancer};
use crate::support::error::{Error, ErrorKind};

#[derive(Debug)]
pub(crate) struct Instances<'a> {
    pub(crate) control_plane: Templates,
    pub(crate) workers: Templates,
    /// Why AWS did not list the groups, where it was asked.
    pub(crate) failure: Option<&'a Error>,
    /// With one control plane node, replacing it stops the API.
    pub(crate) is_control_plane_single: bool,
    pub(crate) has_unread_warm_pool: bool,
    pub(crate) dangling: Vec<Dangling<'a>>,
    in_aws: Vec<&'a AutoScalingGroup>,
}

/// Whether the instances of a role run their groups' launch template versions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Templates {
    /// Every instance runs its group's version. The number is how many there are.
    Current(usize),
    /// Some instances run an earlier version.
    Outdated(Count),
    /// AWS refused to tell.
    Denied,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Count {
    pub(crate) some: usize,
    pub(crate) of: usize,
}

impl Templates {
    pub(crate) fn are_current(self) -> bool {
        matches!(self, Self::Current(_))
    }

    pub(crate) fn are_outdated(self) -> bool {
        matches!(self, Self::Outdated(_))
    }

    /// Whether to advise a rolling update. One that was not needed replaces no node.
    pub(crate) fn may_be_outdated(self) -> bool {
        matches!(self, Self::Outdated(_) | Self::Denied)
    }

    /// How many instances are old, where AWS tells.
    pub(crate) fn old(self) -> Option<Count> {
        match self {
            Self::Current(of) => Some(Count { some: 0, of }),
            Self::Outdated(old) => Some(old),
            Self::Denied | Self::Unknown => None,
        }
    }
}

/// AWS starts no instance in a group that lists a deleted load balancer or target group.
#[derive(Debug)]
pub(crate) struct Dangling<'a> {
    pub(crate) group: &'a AutoScalingGroup,
    pub(crate) listed: Listed<'a>,
    pub(crate) shown_by: Witness,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Listed<'a> {
    LoadBalancer(&'a str),
    TargetGroup(&'a str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Witness {
    Aws,
    State,
    /// The load balancer still exists, and the plan deletes it.
    Plan,
}

impl<'a> Instances<'a> {
    pub(super) fn of(context: &Context<'a, '_>) -> Self {
        let listed = context
            .seen
            .records
            .aws
            .read()
            .map(|listing| &listing.groups);
        let failure = listed.and_then(|groups| groups.as_ref().err());
        let live = listed.into_iter().flatten().flatten();
        let templates = |is_of_role: fn(&AutoScalingGroup) -> bool| {
            let groups = live.clone().filter(|group| is_of_role(group));
            let instances = groups.clone().flat_map(|group| &group.instances);
            let count = |is_current| {
                instances
                    .clone()
                    .filter(|one| one.is_current == is_current)
                    .count()
            };
            let of = instances.clone().count();
            match (count(Some(false)), count(None)) {
                _ if failure.is_some_and(|error| error.kind == ErrorKind::Denied) => {
                    Templates::Denied
                }
                // Where Karpenter starts every worker, only the control plane has groups.
                (0, 0) if live.clone().any(AutoScalingGroup::serves_api) => Templates::Current(of),
                (0, _) => Templates::Unknown,
                (some, _) => Templates::Outdated(Count { some, of }),
            }
        };
        // Each etcd member is a group of one node.
        let in_spec = context.profile.applied_spec.as_ref();
        let members = match live
            .clone()
            .filter(|group| group.is_control_plane())
            .count()
        {
            0 => in_spec.map_or(0, |spec| spec.control_plane_groups.len()),
            groups => groups,
        };
        Self {
            control_plane: templates(AutoScalingGroup::serves_api),
            workers: templates(|group| group.has_role("node")),
            failure,
            is_control_plane_single: members == 1,
            has_unread_warm_pool: live.clone().any(|group| group.has_unread_warm_pool),
            dangling: dangling(context),
            in_aws: live.collect(),
        }
    }

    /// Whether AWS shows this instance on an earlier launch template version.
    pub(super) fn is_outdated(&self, id: &str) -> bool {
        let mut all = self.in_aws.iter().flat_map(|group| &group.instances);
        all.any(|one| one.id == id && one.is_current == Some(false))
    }

    /// The names of the groups that list this Classic load balancer in AWS.
    pub(crate) fn groups_listing(&self, load_balancer: &str) -> impl Iterator<Item = &str> {
        let listing = self.in_aws.iter().filter(move |group| {
            group
                .load_balancers
                .iter()
                .any(|name| name == load_balancer)
        });
        listing.map(|group| group.name.as_str())
    }
}

fn dangling<'a>(context: &Context<'a, '_>) -> Vec<Dangling<'a>> {
    let records = &context.seen.records;
    let (aws, terraform) = (records.aws.read(), records.terraform.read());
    let is_live = aws.is_some_and(|listing| listing.groups.iter().flatten().count() > 0);
    let shown_by = if is_live {
        Witness::Aws
    } else {
        Witness::State
    };
    // kops cuts the cluster's name short, and adds a hash of six characters.
    let dashed = format!("api-{}", context.profile.cluster).replace('.', "-");
    let is_named_by_kops = |name: &str| {
        let stem = name.rsplit_once('-').filter(|(_, hash)| hash.len() == 6);
        stem.is_some_and(|(stem, _)| {
            stem == dashed || (name.len() == 32 && dashed.starts_with(stem))
        })
    };
    let lists =
        |all: &[LoadBalancer], name: &str| all.iter().any(|one| one.classic_name() == Some(name));
    let is_gone = |name: &String| match (aws, terraform) {
        (Some(listing), _) => !lists(&listing.in_region, name),
        // A load balancer that the spec attaches is in no state of kops's.
        (None, known) => {
            is_named_by_kops(name)
                && known.is_some_and(|known| !lists(known.applied_load_balancers(), name))
        }
    };
    let deleted = aws
        .iter()
        .flat_map(|listing| &listing.deleted_target_groups)
        .flatten();
    let mut gone = Vec::new();
    for group in records.groups() {
        let names = group.load_balancers.iter().filter(|name| is_gone(name));
        let arns = deleted
            .clone()
            .filter(|arn| group.target_groups.contains(arn));
        gone.extend(names.chain(arns).map(|id| (group, id, shown_by)));
    }
    let planned = records.plan().into_iter().flat_map(super::plan::orphans);
    gone.extend(planned.map(|(group, id)| (&group.known, id, Witness::Plan)));
    let dangling = |(group, id, shown_by): (&'a AutoScalingGroup, &'a String, _)| Dangling {
        group,
        listed: if group.target_groups.contains(id) {
            Listed::TargetGroup(id)
        } else {
            Listed::LoadBalancer(id)
        },
        shown_by,
    };
    let mut all: Vec<_> = gone.into_iter().map(dangling).collect();
    all.sort_by_key(|one| (one.shown_by == Witness::Plan, one.listed));
    all
}
