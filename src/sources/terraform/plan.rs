//! What a Terraform plan does to a cluster: to its API load balancer, and to what its nodes get.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::Value;

use super::contents::Contents;
use super::membership::cluster_of;
use super::render::render;
use super::resource::{Attributes, Resource, ResourceChange, class};
use crate::kops::{self, Render};
use crate::model::ClusterName;

#[derive(Clone, Debug, Default)]
pub(crate) struct TerraformPlan {
    pub(crate) load_balancer: PlannedChange,
    /// The resources whose change takes the control plane off a load balancer that stays.
    pub(crate) detaches: Vec<String>,
    /// What nodes will get. A value that is known only after the apply is left out.
    pub(crate) render: Render,
}

/// What a plan does to the API load balancer. Each text is a resource's address.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum PlannedChange {
    #[default]
    Keeps,
    CreatesFirst(String),
    /// It was deleted outside Terraform.
    Recreates(String),
    Replaces(String),
    Swaps {
        old: String,
        new: String,
    },
    Adds {
        old: String,
        new: String,
    },
    Destroys(String),
}

/// The plan of each cluster that the changes or the prior state mention.
pub(super) fn by_cluster(
    contents: &Contents,
) -> Result<BTreeMap<ClusterName, TerraformPlan>, String> {
    let Some(changes) = &contents.changes else {
        return Ok(BTreeMap::new());
    };
    let mut parts = BTreeMap::<_, Parts<'_>>::new();
    let mut attachments = Vec::new();
    for change in changes {
        match cluster_of(&change.kind, &change.after)
            .or_else(|| cluster_of(&change.kind, &change.before))
        {
            Some(name) => parts.entry(name).or_default().changes.push(change),
            None if change.kind == "aws_autoscaling_attachment" => attachments.push(change),
            None => {}
        }
    }
    for change in &contents.drift {
        if let Some(name) = cluster_of(&change.kind, &change.before) {
            parts.entry(name).or_default().drift.push(change);
        }
    }
    for resource in contents.state.iter().flatten() {
        if let Some(name) = cluster_of(&resource.kind, &resource.attributes) {
            parts.entry(name).or_default().prior.push(resource);
        }
    }
    let plan = |(name, parts): (ClusterName, Parts<'_>)| {
        let load_balancer = parts.load_balancer();
        let detaches = match load_balancer {
            PlannedChange::Keeps => parts.detaches(&name, &attachments),
            _ => Vec::new(),
        };
        let render = parts.render()?;
        Ok((
            name,
            TerraformPlan {
                load_balancer,
                detaches,
                render,
            },
        ))
    };
    parts.into_iter().map(plan).collect()
}

/// One cluster's part of a plan.
#[derive(Default)]
struct Parts<'a> {
    prior: Vec<&'a Resource>,
    drift: Vec<&'a ResourceChange>,
    changes: Vec<&'a ResourceChange>,
}

impl Parts<'_> {
    fn load_balancer(&self) -> PlannedChange {
        let find = |changes: &[&ResourceChange], test: &dyn Fn(&ResourceChange) -> bool| {
            let change = changes.iter().find(|change| test(change))?;
            Some(change.address.clone())
        };
        let is_deleted =
            |one: &ResourceChange| does(one, "delete") && is_api(&one.kind, &one.before);
        let deleted = find(&self.changes, &is_deleted);
        let kept = find(&self.changes, &|one| {
            !does(one, "delete") && is_api(&one.kind, &one.before)
        });
        let created = find(&self.changes, &|one| {
            does(one, "create") && is_api(&one.kind, &one.after)
        });
        let deletes_classic = find(&self.changes, &|one| {
            is_deleted(one) && one.kind == "aws_elb"
        });
        match (deleted, created, kept) {
            (None, None, _) => PlannedChange::Keeps,
            (None, Some(new), None) => match find(&self.drift, &is_deleted) {
                Some(_) => PlannedChange::Recreates(new),
                None => PlannedChange::CreatesFirst(new),
            },
            // The end of a migration: the NLB is already the API, and the Classic one goes.
            (Some(_), None, Some(_)) if deletes_classic.is_some() => PlannedChange::Keeps,
            (Some(old), Some(new), _) if old == new => PlannedChange::Replaces(old),
            (Some(old), Some(new), _) => PlannedChange::Swaps { old, new },
            (None, Some(new), Some(old)) => PlannedChange::Adds { old, new },
            (Some(old), None, _) => PlannedChange::Destroys(old),
        }
    }

    fn detaches(&self, cluster: &ClusterName, attachments: &[&ResourceChange]) -> Vec<String> {
        let api = self.api_ids();
        // Where the plan does not show what the API's are called, any one may be the API's.
        let kinds = || self.prior.iter().map(|one| one.kind.as_str());
        let hides_target_groups = kinds().any(|kind| kind == "aws_lb")
            && kinds().all(|kind| kind != "aws_lb_target_group");
        let is_api = |id: &str| {
            api.is_empty() || api.contains(id) || (hides_target_groups && id.starts_with("arn:"))
        };
        let is_attached = |attributes: &Attributes| {
            let lists = ATTACHED
                .iter()
                .filter_map(|key| attributes.0.get(*key)?.as_array());
            lists.flatten().filter_map(Value::as_str).any(is_api)
        };
        let is_api_group = |name: Option<&str>| {
            let ends =
                |role| name.is_some_and(|name| name.ends_with(&format!(".{role}.{cluster}")));
            ends("masters") || ends("apiservers")
        };
        let groups = self.changes.iter().filter(|change| {
            let has_role = |role| {
                change
                    .before
                    .tags()
                    .contains_key(&format!("k8s.io/role/{role}"))
            };
            change.kind == "aws_autoscaling_group"
                && (is_api_group(change.before.text("name"))
                    || ["master", "control-plane", "apiserver"]
                        .into_iter()
                        .any(has_role))
                && change.actions != ["delete"]
                && is_attached(&change.before)
                && !is_attached(&change.after)
                && !ATTACHED.iter().any(|key| change.unknown.contains(*key))
        });
        // Deleting one detaches the group, even if the group now lists that load balancer itself.
        let deleted = attachments.iter().filter(|change| {
            let targets = ["elb", "lb_target_group_arn"].map(|key| change.before.text(key));
            change.actions == ["delete"]
                && is_api_group(change.before.text("autoscaling_group_name"))
                && targets.into_iter().flatten().any(is_api)
        });
        groups
            .chain(deleted)
            .map(|change| change.address.clone())
            .collect()
    }

    /// The names of the API's Classic load balancer and the ARNs of its target groups, before the
    /// plan.
    fn api_ids(&self) -> BTreeSet<&str> {
        let prior = self.prior.iter().map(|one| (&one.kind, &one.attributes));
        let changed = self.changes.iter().map(|one| (&one.kind, &one.before));
        let of_the_api = prior
            .chain(changed)
            .filter(|(kind, attributes)| match kind.as_str() {
                "aws_elb" => is_api(kind, attributes),
                "aws_lb_target_group" => attributes.listener().is_some_and(|one| one.port == 443),
                _ => false,
            });
        of_the_api
            .flat_map(|(_, attributes)| ["id", "name", "arn"].map(|key| attributes.text(key)))
            .flatten()
            .collect()
    }

    /// The prior state with the changes made, since a plan with `-target` lists only some.
    fn render(&self) -> Result<Render, String> {
        let changed: HashSet<_> = self.changes.iter().map(|one| &one.address).collect();
        let planned = |change: &&ResourceChange| Resource {
            kind: change.kind.clone(),
            address: change.address.clone(),
            attributes: change.after.clone(),
            ..Resource::default()
        };
        let planned: Vec<_> = self.changes.iter().map(planned).collect();
        let untouched = self
            .prior
            .iter()
            .copied()
            .filter(|one| !changed.contains(&one.address));
        render(&untouched.chain(&planned).collect::<Vec<_>>(), &mut None)
    }
}

/// The attributes of an autoscaling group that put it behind a load balancer.
const ATTACHED: [&str; 2] = ["load_balancers", "target_group_arns"];

fn does(change: &ResourceChange, action: &str) -> bool {
    change.actions.iter().any(|one| one == action)
}

fn is_api(kind: &str, attributes: &Attributes) -> bool {
    class(kind, attributes).is_some() && kops::api_cluster_of(&attributes.tags()).is_some()
}
