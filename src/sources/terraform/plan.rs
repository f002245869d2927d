//! A Terraform plan as plain data: the resources of a cluster's API before and after it.
//! `resolve` judges it.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::attachments::{GROUP, alias_target, group, owner};
use super::contents::Contents;
use super::render::render;
use super::resource::{Attributes, Resource, ResourceChange, class};
use crate::kops::{self, Render};
use crate::model::{AutoScalingGroup, Class, ClusterName, HTTPS_PORT, Host};

#[derive(Clone, Debug, Default)]
pub(crate) struct TerraformPlan {
    /// The API's load balancers.
    pub(crate) balancers: Vec<Change<Balancer>>,
    /// An API load balancer was deleted outside Terraform.
    pub(crate) has_lost_balancer: bool,
    pub(crate) groups: Vec<Change<Group>>,
    /// The ARN and the port of each target group.
    pub(crate) target_groups: Vec<Change<(Option<String>, Option<u16>)>>,
    /// The target of each alias for the API, unless only the apply tells.
    pub(crate) aliases: Vec<Change<Option<Host>>>,
    /// The load balancer's ARN, and the port. These and the next two have no tags, so they may be
    /// another cluster's.
    pub(crate) listeners: Vec<Change<(String, u16)>>,
    /// Each `aws_autoscaling_attachment`: the group's name, and the load balancer's or the target group's.
    pub(crate) attachments: Vec<Change<(String, String)>>,
    /// Each rule that lets HTTPS through: the security group's id, and `ingress` or `egress`.
    pub(crate) rules: Vec<Change<(String, String)>>,
    /// The EBS volumes that hold etcd's data.
    pub(crate) etcd_volumes: Vec<Change<()>>,
    /// What nodes will get. A value that is known only after the apply is left out.
    pub(crate) render: Render,
}

/// One resource. Where the plan leaves it alone, as one with `-target` may, both sides are equal.
#[derive(Clone, Debug)]
pub(crate) struct Change<T> {
    pub(crate) address: String,
    pub(crate) before: Option<T>,
    pub(crate) after: Option<T>,
    pub(crate) is_replaced: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Balancer {
    pub(crate) class: Class,
    pub(crate) host: Option<Host>,
    /// The load balancer's name, id and ARN, as far as they are known.
    pub(crate) ids: Vec<String>,
    /// The listeners of a Classic one. `None` if only the apply tells.
    pub(crate) ports: Option<Vec<u16>>,
    pub(crate) security_groups: Vec<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct Group {
    pub(crate) known: AutoScalingGroup,
    /// Only the apply tells what the list of that name holds.
    pub(crate) hides_load_balancers: bool,
    pub(crate) hides_target_groups: bool,
}

impl<T> Change<T> {
    /// What it was, if the plan deletes it for good.
    pub(crate) fn deleted(&self) -> Option<&T> {
        self.before.as_ref().filter(|_| self.after.is_none())
    }

    /// What it was, if it is still the same object after the plan.
    pub(crate) fn kept(&self) -> Option<&T> {
        self.before
            .as_ref()
            .filter(|_| self.after.is_some() && !self.is_replaced)
    }

    pub(crate) fn sides(&self) -> Option<(&T, &T)> {
        self.before.as_ref().zip(self.after.as_ref())
    }
}

/// The plan of each cluster that the changes or the prior state mention.
pub(super) fn by_cluster(
    contents: &Contents,
    changes: &[ResourceChange],
) -> Result<BTreeMap<ClusterName, TerraformPlan>, String> {
    let changed: HashSet<_> = changes.iter().map(|one| &one.address).collect();
    let prior = contents.state.iter().flatten();
    let untouched = prior.filter(|one| !changed.contains(&one.address));
    let untouched: Vec<_> = untouched.map(ResourceChange::none).collect();
    let (mut owned, mut untagged) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for change in untouched.iter().chain(changes) {
        let mut sides = [&change.after, &change.before].into_iter();
        match sides.find_map(|side| owner(&change.kind, side)) {
            Some(name) => owned.entry(name).or_default().push(change),
            None => untagged.push(change),
        }
    }
    let plan = |(name, own): (ClusterName, Vec<&ResourceChange>)| {
        let is_lost = |one: &ResourceChange| {
            one.does("delete") && kops::api_cluster_of(&one.before.tags()).as_ref() == Some(&name)
        };
        // kops tags listeners in some versions.
        let all = [&own[..], &untagged].concat();
        let planned = own.iter().map(|change| Resource {
            kind: change.kind.clone(),
            address: change.address.clone(),
            attributes: change.after.clone(),
            ..Resource::default()
        });
        let planned: Vec<_> = planned.collect();
        let plan = TerraformPlan {
            balancers: read(&own, balancer),
            has_lost_balancer: contents.drift.iter().any(is_lost),
            groups: read(&own, |kind, side, unknown| {
                (kind == GROUP).then(|| Group {
                    known: group(side),
                    hides_load_balancers: unknown.contains("load_balancers"),
                    hides_target_groups: unknown.contains("target_group_arns"),
                })
            }),
            target_groups: read(&own, |kind, side, _| {
                let port = side.listener().map(|one| one.port);
                (kind == "aws_lb_target_group")
                    .then(|| (text(side, "arn").or(text(side, "id")), port))
            }),
            aliases: read(&own, |kind, side, _| {
                (kind == "aws_route53_record").then(|| alias_target(side))
            }),
            listeners: read(&all, |_, side, _| {
                Some((text(side, "load_balancer_arn")?, side.listener()?.port))
            }),
            attachments: read(&all, |_, side, _| {
                text(side, "autoscaling_group_name")
                    .zip(text(side, "elb").or(text(side, "lb_target_group_arn")))
            }),
            rules: read(&untagged, rule),
            etcd_volumes: read(&own, |kind, side, _| {
                let is_etcds = || {
                    side.tags()
                        .keys()
                        .any(|key| key.starts_with("k8s.io/etcd/"))
                };
                (kind == "aws_ebs_volume" && is_etcds()).then_some(())
            }),
            render: render(&planned.iter().collect::<Vec<_>>(), &mut None)?,
        };
        Ok((name, plan))
    };
    owned.into_iter().map(plan).collect()
}

/// The changes of which `value` can read a side. It gets the type, the side, and what is unknown there.
fn read<T>(
    changes: &[&ResourceChange],
    value: impl Fn(&str, &Attributes, &BTreeSet<String>) -> Option<T>,
) -> Vec<Change<T>> {
    let change = |one: &&ResourceChange| {
        let (creates, deletes) = (one.does("create"), one.does("delete"));
        let before = || value(&one.kind, &one.before, &BTreeSet::new());
        let after = match one.does("forget") {
            true => before(),
            false => value(&one.kind, &one.after, &one.unknown),
        };
        let change = Change {
            address: one.address.clone(),
            before: before().filter(|_| deletes || !creates),
            after: after.filter(|_| creates || !deletes),
            is_replaced: creates && deletes,
        };
        (change.before.is_some() || change.after.is_some()).then_some(change)
    };
    changes.iter().filter_map(change).collect()
}

fn balancer(kind: &str, side: &Attributes, unknown: &BTreeSet<String>) -> Option<Balancer> {
    let class = class(kind, side)?;
    kops::api_cluster_of(&side.tags())?;
    let ports = side.classic_listeners().into_iter().map(|one| one.port);
    Some(Balancer {
        class,
        host: side.text("dns_name").and_then(|name| name.parse().ok()),
        ids: ["name", "id", "arn"]
            .into_iter()
            .filter_map(|key| text(side, key))
            .collect(),
        ports: (!unknown.contains("listener")).then(|| ports.collect()),
        security_groups: side.texts("security_groups").map(str::to_owned).collect(),
    })
}

fn rule(kind: &str, side: &Attributes, _: &BTreeSet<String>) -> Option<(String, String)> {
    let port = |key| side.scalar(key)?.parse::<u16>().ok();
    let has_https = match side.text("protocol")? {
        "tcp" | "6" => (port("from_port")?..=port("to_port")?).contains(&HTTPS_PORT),
        protocol => ["-1", "all"].contains(&protocol),
    };
    let rule = text(side, "security_group_id").zip(text(side, "type"));
    rule.filter(|_| kind == "aws_security_group_rule" && has_https)
}

fn text(side: &Attributes, key: &str) -> Option<String> {
    side.text(key).map(str::to_owned)
}
