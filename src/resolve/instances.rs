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
    pub(crate) dangling: Vec<Dangling<'a>>,
    in_aws: Vec<&'a AutoScalingGroup>,
}

/// Whether the instances of a role run their groups' launch template versions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Templates {
    Current,
    Outdated,
    /// AWS refused to tell.
    Denied,
    Unknown,
}

impl Templates {
    /// Whether to advise a rolling update. One that was not needed replaces no node.
    pub(crate) fn may_be_outdated(self) -> bool {
        matches!(self, Self::Outdated | Self::Denied)
    }
}

/// AWS starts no instance in a group that lists a deleted load balancer.
#[derive(Debug)]
pub(crate) struct Dangling<'a> {
    pub(crate) group: &'a AutoScalingGroup,
    pub(crate) load_balancer: &'a str,
    pub(crate) shown_by: Witness,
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
            let has = |is_current| instances.clone().any(|one| one.is_current == is_current);
            if failure.is_some_and(|error| error.kind == ErrorKind::Denied) {
                Templates::Denied
            } else if has(Some(false)) {
                Templates::Outdated
            } else if has(None) || groups.count() == 0 {
                Templates::Unknown
            } else {
                Templates::Current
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
            dangling: dangling(context),
            in_aws: live.collect(),
        }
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
    let attachments = terraform.map(|terraform| &terraform.attachments);
    let (groups, shown_by) = match (aws.map(|listing| &listing.groups), attachments) {
        (Some(Ok(groups)), _) if !groups.is_empty() => (groups.as_slice(), Witness::Aws),
        (_, Some(attachments)) => (attachments.groups.as_slice(), Witness::State),
        _ => (&[][..], Witness::State),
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
    let mut all = Vec::new();
    for group in groups {
        let gone = group.load_balancers.iter().filter(|name| is_gone(name));
        all.extend(gone.map(|name| Dangling {
            group,
            load_balancer: name,
            shown_by,
        }));
    }
    for (group, name) in attachments.iter().flat_map(|known| &known.orphaned) {
        all.push(Dangling {
            group,
            load_balancer: name,
            shown_by: Witness::Plan,
        });
    }
    all
}
