//! Each fault of the instance groups in one sentence.

use crate::diagnose::{GroupFault, Stage};
use crate::resolve::{Addresses, Api, Cluster, ConfigHash, NodeGroup};
use crate::support::words::list;

pub(super) fn message(cluster: &Cluster<'_>, fault: &GroupFault<'_>) -> String {
    match fault {
        GroupFault::StaleControlPlane(stage, group) => stale_control_plane(cluster, *stage, group),
        GroupFault::StaleWorkers(stage, groups) => stale_workers(cluster, *stage, groups),
        GroupFault::StalePrepare => {
            "kopsan.tf and kopsan_override.tf were not made for this render, \
            so terraform plan will stop"
                .to_owned()
        }
        GroupFault::ConfigHash(groups) => config_hash(groups),
    }
}

fn stale_control_plane(cluster: &Cluster<'_>, stage: Stage, group: &NodeGroup) -> String {
    let name = match &cluster.served.api_name {
        Some(name) if cluster.served.unlisted.contains(name) => name.to_string(),
        _ => "the load balancer's name".to_owned(),
    };
    match (stage, &group.rendered) {
        (Stage::Applied, Addresses::Present) => format!(
            "the control plane is rendered but not applied: the applied node configuration lacks {name}"
        ),
        (Stage::Applied, _) => {
            format!(
                "the applied node configuration lacks {name}, so a new control plane node will too"
            )
        }
        (Stage::Rendered, Addresses::Earlier(host)) => {
            format!("the control plane was rendered for an earlier load balancer, {host}")
        }
        (Stage::Rendered, _) if cluster.endpoint.api == Api::NotApplied => format!(
            "the control plane was rendered before the load balancer exists, so its certificate will lack {name}"
        ),
        (Stage::Rendered, _) => {
            format!("the control plane was rendered without {name}, so a new node will lack it too")
        }
    }
}

fn stale_workers(cluster: &Cluster<'_>, stage: Stage, groups: &[&NodeGroup]) -> String {
    let (done, addresses) = match stage {
        Stage::Rendered => (
            "rendered",
            groups
                .iter()
                .map(|group| &group.rendered)
                .collect::<Vec<_>>(),
        ),
        Stage::Applied => (
            "applied",
            groups.iter().map(|group| &group.applied).collect(),
        ),
    };
    let earlier = addresses.into_iter().find_map(|addresses| match addresses {
        Addresses::Earlier(host) => Some(format!("for an earlier load balancer, {host}")),
        _ => None,
    });
    let how = earlier.unwrap_or_else(|| "with no address for the API".to_owned());
    let which = if groups.len() < cluster.groups.workers().count() {
        format!("the workers of {}", names(groups))
    } else {
        "workers".to_owned()
    };
    let is_applied_right =
        |group: &&NodeGroup| matches!(group.applied, Addresses::Present | Addresses::NotNeeded);
    if cluster.endpoint.api == Api::NotApplied {
        format!("{which} were {done} {how}, so they will not join")
    } else if groups.iter().all(is_applied_right) {
        format!("{which} were {done} {how}: after an apply, new ones will not join")
    } else {
        format!(
            "{which} were {done} {how}, so they cannot join; a new certificate will not fix this"
        )
    }
}

fn config_hash(groups: &[&NodeGroup]) -> String {
    let why = match groups.first().map(|group| &group.config) {
        Some(ConfigHash::Edited(_)) => "it was changed outside Terraform",
        Some(ConfigHash::RenderDamaged) => "a file that kops rendered was changed",
        _ => "only one of the two was applied",
    };
    format!(
        "the stored node configuration of {} does not match the hash in the applied user data, so \
         a new node cannot boot: {why}",
        names(groups)
    )
}

fn names(groups: &[&NodeGroup]) -> String {
    list(groups.iter().filter_map(|group| group.name.as_ref()))
}
