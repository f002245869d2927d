//! What it takes to get the load balancer's name and addresses to the instance groups.

use super::requests::{Nodes, RollReason, StepRequest, StepRequests};
use crate::diagnose::Task;
use crate::kops::SpecEdit;
use crate::resolve::{Addresses, Api, Cluster, ConfigHash, Coverage, NodeGroup};

pub(super) fn deliver_name(requests: &mut StepRequests<'_>) {
    let Cluster { served, groups, .. } = requests.cluster;
    if let Some(name) = &served.api_name
        && served.unlisted.contains(name)
    {
        requests.add(SpecEdit::AddNames(vec![name.clone()]));
        return requests.render_and_apply();
    }
    let reason = match served.unserved.as_slice() {
        [] => RollReason::NewConfiguration,
        _ => RollReason::Name,
    };
    let behind = deliver(requests, groups.api_nodes());
    for nodes in behind.nodes(Nodes::ControlPlane, Nodes::ControlPlaneGroup) {
        requests.add(StepRequest::Roll(nodes, reason));
    }
}

pub(super) fn deliver_addresses(requests: &mut StepRequests<'_>) {
    let cluster = requests.cluster;
    let behind = deliver(requests, cluster.groups.workers());
    for nodes in behind.nodes(Nodes::Workers, Nodes::WorkerGroup) {
        requests.add(StepRequest::Roll(nodes, RollReason::NewConfiguration));
        // Up to kops 1.35 kops-controller's certificate needs those addresses too.
        if cluster.profile.applied_rules().control_plane_has_addresses {
            requests.add(StepRequest::Roll(
                Nodes::ControlPlane,
                RollReason::NewConfiguration,
            ));
        }
    }
}

/// The groups of one role whose running nodes lack what the apply brings.
enum Behind {
    All,
    Named(Vec<String>),
}

impl Behind {
    fn nodes(self, all: Nodes, group: fn(String) -> Nodes) -> Vec<Nodes> {
        match self {
            Self::All => vec![all],
            Self::Named(names) => names.into_iter().map(group).collect(),
        }
    }
}

/// Gets what they lack to the `groups` of one role.
fn deliver<'a>(
    requests: &mut StepRequests<'_>,
    mut groups: impl Iterator<Item = &'a NodeGroup> + Clone,
) -> Behind {
    let mut behind = Vec::new();
    for group in groups.clone() {
        let (rendered, applied) = (&group.rendered, &group.applied);
        if rendered.is_stale() || (*rendered == Addresses::Unknown && applied.is_stale()) {
            supply_addresses(requests, Some(group));
        }
        if applied.is_stale() || (rendered.is_stale() && *applied == Addresses::Unknown) {
            requests.add(StepRequest::Apply);
            behind.push(group.name.clone());
        }
    }
    if behind.is_empty() || requests.cluster.endpoint.address().is_none() {
        return Behind::Named(Vec::new());
    }
    match behind.into_iter().collect() {
        Some(names) if groups.any(|group| group.applied == Addresses::Present) => {
            Behind::Named(names)
        }
        _ => Behind::All,
    }
}

/// By `prepare` where it can, and else by a second render where that works.
pub(super) fn supply_addresses(requests: &mut StepRequests<'_>, group: Option<&NodeGroup>) {
    let Cluster {
        groups,
        profile,
        endpoint,
        ..
    } = requests.cluster;
    let is_uncovered = group.is_some_and(|group| group.uncovered.is_some());
    if !is_uncovered && !matches!(groups.coverage, Coverage::Impossible | Coverage::NotNeeded) {
        return requests.add(StepRequest::Prepare);
    }
    let render_works = group.is_none_or(|group| group.role.serves_api())
        || profile.other_cloud.is_some()
        || profile.render_finds_addresses();
    match (render_works, group.and_then(|group| group.name.clone())) {
        (true, _) if endpoint.api == Api::NotApplied => match requests.cluster.workspace.read() {
            // A second apply would make every server anew.
            Some(read) if !read.address_resources.is_empty() => {
                requests.add(StepRequest::ApplyToLoadBalancer);
                requests.render_and_apply();
            }
            _ => requests.add(Task::CheckAgain),
        },
        (true, _) => requests.render_and_apply(),
        (false, Some(name)) if is_uncovered => requests.add(Task::CoverGroups(vec![name])),
        (false, _) => {
            requests.add(Task::UnblockPrepare);
            requests.add(StepRequest::Prepare);
        }
    }
}

/// No apply is advised while `prepare` refuses a folder that depends on it, or while the apply
/// would take addresses away from a group. What ends that comes first.
pub(super) fn apply_blocker(cluster: &Cluster<'_>, prepares: bool) -> Option<Task> {
    let at_risk: Vec<_> = cluster.groups_at_risk().cloned().collect();
    match (
        cluster.groups.coverage,
        prepares || cluster.groups.has_prepared_files,
    ) {
        (Coverage::Refused, true) => Some(Task::UnblockPrepare),
        _ => (!at_risk.is_empty()).then_some(Task::CoverGroups(at_risk)),
    }
}

pub(super) fn hold_apply(requests: &mut StepRequests<'_>) {
    let Some(task) = apply_blocker(requests.cluster, requests.has(&StepRequest::Prepare)) else {
        return;
    };
    if let Some(findings) =
        requests.behind(|request| matches!(request, StepRequest::Prepare | StepRequest::Apply))
    {
        requests.add_for(&findings, task);
    }
    if requests.has(&StepRequest::Apply) {
        requests.remove(|request| {
            matches!(
                request,
                StepRequest::Apply
                    | StepRequest::NewLoadBalancer
                    | StepRequest::AwaitNlb
                    | StepRequest::DeleteLeftovers
                    | StepRequest::Roll(..)
                    | StepRequest::ByHand(Task::CheckAgain)
            )
        });
    }
}

pub(super) fn restore_node_configs(requests: &mut StepRequests<'_>) {
    requests.add(StepRequest::Apply);
    for group in &requests.cluster.groups.all {
        match &group.config {
            ConfigHash::Edited(resource) => requests.add(StepRequest::Replace(resource.clone())),
            ConfigHash::RenderDamaged => requests.render_and_apply(),
            ConfigHash::Unknown
            | ConfigHash::Matches
            | ConfigHash::HalfApplied
            | ConfigHash::Planned => {}
        }
    }
}

pub(super) fn follow_new_load_balancer(requests: &mut StepRequests<'_>) {
    let Cluster {
        groups,
        profile,
        next_rules,
        ..
    } = requests.cluster;
    requests.add(StepRequest::Apply);
    requests.add(StepRequest::NewLoadBalancer);
    if !next_rules.certificate_has_name {
        return;
    }
    if profile.stores_certificate {
        return requests.add(StepRequest::Roll(
            Nodes::ControlPlane,
            RollReason::NameOutsideUserData,
        ));
    }
    if profile.other_cloud.is_some()
        || (groups.coverage == Coverage::Impossible && !requests.has(&StepRequest::Render))
    {
        return requests.add(Task::CheckAgain);
    }
    if groups.coverage != Coverage::Prepared {
        requests.add(StepRequest::Prepare);
    }
    requests.add(StepRequest::Roll(
        Nodes::ControlPlane,
        RollReason::NewConfiguration,
    ));
    if next_rules.workers_need_addresses {
        requests.add(StepRequest::Roll(
            Nodes::Workers,
            RollReason::NewConfiguration,
        ));
    }
}
