//! What leads to a cluster's API load balancers in a state: Auto Scaling groups and DNS records.

use std::collections::{BTreeMap, BTreeSet};

use super::membership::cluster_of;
use super::resource::{Attributes, Resource};
use crate::model::{AutoScalingGroup, ClusterName, Host};

pub(super) const GROUP: &str = "aws_autoscaling_group";

/// In the state, or before the plan.
#[derive(Clone, Debug, Default)]
pub(crate) struct Attachments {
    pub(crate) groups: Vec<AutoScalingGroup>,
    /// The target of each Route 53 alias for the API.
    pub(crate) aliases: Vec<Host>,
    /// The resources that make a control plane node: its group and its node configuration.
    pub(crate) control_plane: BTreeSet<String>,
}

pub(super) fn by_cluster(state: &[Resource]) -> BTreeMap<ClusterName, Attachments> {
    let mut all = BTreeMap::<_, Attachments>::new();
    for Resource {
        kind,
        address,
        attributes,
        ..
    } in state
    {
        let Some(name) = owner(kind, attributes) else {
            continue;
        };
        let own = all.entry(name).or_default();
        let group = (kind == GROUP).then(|| group(attributes));
        let key = attributes.text("key").unwrap_or_default();
        let mut roles = ["control-plane", "master", "apiserver"].into_iter();
        if group.as_ref().is_some_and(AutoScalingGroup::serves_api)
            || roles.any(|role| key.contains(&format!("/igconfig/{role}/")))
        {
            own.control_plane.insert(address.clone());
        }
        own.groups.extend(group);
        own.aliases.extend(alias_target(attributes));
    }
    all
}

/// As [`cluster_of`], and also for an alias of `api.<cluster>` or `api.internal.<cluster>`, which has no tags.
pub(super) fn owner(kind: &str, attributes: &Attributes) -> Option<ClusterName> {
    cluster_of(kind, attributes).or_else(|| {
        let rest = attributes.alias()?.0.strip_prefix("api.")?;
        rest.strip_prefix("internal.").unwrap_or(rest).parse().ok()
    })
}

pub(super) fn alias_target(attributes: &Attributes) -> Option<Host> {
    attributes.alias()?.1.parse().ok()
}

pub(super) fn group(attributes: &Attributes) -> AutoScalingGroup {
    let list = |key| attributes.texts(key).map(str::to_owned).collect();
    AutoScalingGroup {
        name: attributes.name().unwrap_or_default(),
        tags: attributes.tags(),
        load_balancers: list("load_balancers"),
        target_groups: list("target_group_arns"),
        ..AutoScalingGroup::default()
    }
}
