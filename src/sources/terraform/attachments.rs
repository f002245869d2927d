//! What leads to a cluster's API load balancers in a state, and what a plan cuts off: Auto Scaling
//! groups, DNS records and listeners.

use std::collections::{BTreeMap, BTreeSet};

use super::contents::Contents;
use super::membership::cluster_of;
use super::resource::{Attributes, Resource, ResourceChange};
use crate::kops;
use crate::model::{AutoScalingGroup, ClusterName, Host};

const GROUP: &str = "aws_autoscaling_group";

#[derive(Clone, Debug, Default)]
pub(crate) struct Attachments {
    /// In the state, or before the plan.
    pub(crate) groups: Vec<AutoScalingGroup>,
    /// Each Route 53 alias there: its name, and its target.
    pub(crate) aliases: Vec<(Host, Host)>,
    /// The resources that make a control plane node: its group and its node configuration.
    pub(crate) control_plane: BTreeSet<String>,
    /// Each group that lists a Classic load balancer when the plan deletes it, and that one's name.
    pub(crate) orphaned: Vec<(AutoScalingGroup, String)>,
    pub(crate) creates_nlb: bool,
    /// The plan deletes a Classic load balancer, or takes an API group off one.
    pub(crate) leaves_classic: bool,
    /// The ports that the plan closes on an API load balancer that stays.
    pub(crate) closed_ports: Vec<u16>,
}

/// What the state and the plan hold of one cluster.
#[derive(Default)]
pub(super) struct Own<'a> {
    pub(super) state: Vec<&'a Resource>,
    pub(super) changes: Vec<&'a ResourceChange>,
}

/// The cluster that a Route 53 alias for `api.<cluster>` or `api.internal.<cluster>` is for. Such a
/// record has no tags.
fn cluster_of_alias(attributes: &Attributes) -> Option<ClusterName> {
    let rest = attributes.alias()?.0.strip_prefix("api.")?;
    rest.strip_prefix("internal.").unwrap_or(rest).parse().ok()
}

impl Attachments {
    pub(super) fn of(own: &Own<'_>, contents: &Contents) -> Self {
        let of_kind = |kind: &'static str| own.state.iter().filter(move |one| one.kind == kind);
        let alias = |record: &&Resource| {
            let (name, target) = record.attributes.alias()?;
            Some((name.parse().ok()?, target.parse().ok()?))
        };
        let makes_control_plane = |one: &&&Resource| match one.attributes.text("key") {
            Some(key) => ["control-plane", "master", "apiserver"]
                .iter()
                .any(|role| key.contains(&format!("/igconfig/{role}/"))),
            None => one.kind == GROUP && group(&one.attributes).serves_api(),
        };
        let creates_nlb = own.changes.iter().any(|change| {
            change.kind == "aws_lb" && change.actions == ["create"] && is_api(&change.after)
        });
        Self {
            groups: of_kind(GROUP).map(|one| group(&one.attributes)).collect(),
            aliases: of_kind("aws_route53_record").filter_map(alias).collect(),
            control_plane: own
                .state
                .iter()
                .filter(makes_control_plane)
                .map(|one| one.address.clone())
                .collect(),
            orphaned: orphaned(own, creates_nlb),
            creates_nlb,
            leaves_classic: own.changes.iter().any(|one| {
                let (before, after) = (group(&one.before), group(&one.after));
                (one.kind == "aws_elb" && one.actions == ["delete"])
                    || (after.serves_api()
                        && after.load_balancers.len() < before.load_balancers.len())
            }),
            closed_ports: closed_ports(own, contents.changes.as_deref().unwrap_or_default()),
        }
    }
}

/// Sorts the state and the plan by cluster.
pub(super) fn by_cluster(contents: &Contents) -> BTreeMap<ClusterName, Own<'_>> {
    let mut all = BTreeMap::<_, Own<'_>>::new();
    for resource in contents.state.iter().flatten() {
        let name = cluster_of(&resource.kind, &resource.attributes);
        if let Some(name) = name.or_else(|| cluster_of_alias(&resource.attributes)) {
            all.entry(name).or_default().state.push(resource);
        }
    }
    for change in contents.changes.iter().flatten() {
        let sides = [&change.before, &change.after];
        if let Some(name) = sides
            .into_iter()
            .find_map(|side| cluster_of(&change.kind, side))
        {
            all.entry(name).or_default().changes.push(change);
        }
    }
    all
}

fn orphaned(own: &Own<'_>, creates_nlb: bool) -> Vec<(AutoScalingGroup, String)> {
    let deleted = own
        .changes
        .iter()
        .filter(|change| change.kind == "aws_elb" && change.actions == ["delete"]);
    let deleted: Vec<_> = deleted.filter_map(|change| change.before.name()).collect();
    let mut groups = Vec::new();
    for change in own
        .changes
        .iter()
        .filter(|change| change.kind == GROUP && change.actions != ["delete"])
    {
        groups.push(group(&change.after));
        // Terraform deletes the load balancer first, and a group may then refuse to let go of it.
        // A plan that only now makes the NLB is stopped for changing the API's name.
        groups.extend((!creates_nlb).then(|| group(&change.before)));
    }
    // A plan with `-target` leaves the other groups as they are.
    let is_untouched = |one: &&&Resource| {
        one.kind == GROUP
            && own
                .changes
                .iter()
                .all(|change| change.address != one.address)
    };
    groups.extend(
        own.state
            .iter()
            .filter(is_untouched)
            .map(|one| group(&one.attributes)),
    );
    let mut orphaned = Vec::new();
    for group in groups {
        let listed = deleted
            .iter()
            .filter(|name| group.load_balancers.contains(name));
        orphaned.extend(listed.map(|name| (group.clone(), name.clone())));
    }
    orphaned.dedup_by(|a, b| a.0.name == b.0.name && a.1 == b.1);
    orphaned
}

/// A listener has no tags, so it is found by its load balancer among `all` changes.
fn closed_ports(own: &Own<'_>, all: &[ResourceChange]) -> Vec<u16> {
    let (mut before, mut after) = (BTreeSet::new(), BTreeSet::new());
    let is_deleted = |address: &str| {
        own.changes.iter().any(|change| {
            change.address == address && change.actions.iter().any(|action| action == "delete")
        })
    };
    let in_state = own.state.iter().map(|one| (&one.address, &one.attributes));
    let balancers = in_state.chain(own.changes.iter().map(|one| (&one.address, &one.before)));
    let staying =
        balancers.filter(|(address, attributes)| is_api(attributes) && !is_deleted(address));
    let arns: BTreeSet<_> = staying
        .flat_map(|(_, one)| [one.text("arn"), one.text("id")])
        .flatten()
        .collect();
    let ports = |attributes: &Attributes| match attributes.text("load_balancer_arn") {
        Some(arn) if arns.contains(arn) => Vec::from_iter(attributes.listener()),
        _ => Vec::new(),
    };
    for change in all {
        before.extend(ports(&change.before).iter().map(|one| one.port));
        after.extend(ports(&change.after).iter().map(|one| one.port));
    }
    let mut closed = &before - &after;
    for change in own
        .changes
        .iter()
        .filter(|change| change.actions == ["update"] && is_api(&change.before))
    {
        let ports = |side: &Attributes| {
            side.classic_listeners()
                .iter()
                .map(|one| one.port)
                .collect::<BTreeSet<_>>()
        };
        if !change.unknown.contains("listener") {
            closed.extend(&ports(&change.before) - &ports(&change.after));
        }
    }
    closed.into_iter().collect()
}

fn group(attributes: &Attributes) -> AutoScalingGroup {
    AutoScalingGroup {
        name: attributes.name().unwrap_or_default(),
        tags: attributes.tags(),
        load_balancers: attributes
            .texts("load_balancers")
            .map(str::to_owned)
            .collect(),
        target_groups: attributes
            .texts("target_group_arns")
            .map(str::to_owned)
            .collect(),
        ..AutoScalingGroup::default()
    }
}

fn is_api(attributes: &Attributes) -> bool {
    kops::api_cluster_of(&attributes.tags()).is_some()
}
