//! What it takes to get the load balancer's name and addresses to the instance groups.

use super::needs::{Cause, Need, Needs, Nodes};
use super::step::SpecEdit;
use crate::diagnose::Task;
use crate::resolve::{Addresses, Api, Cluster, ConfigHash, Coverage, NodeGroup};

pub(super) fn deliver_name(needs: &mut Needs<'_>) {
    let Cluster { served, groups, .. } = needs.cluster;
    if let Some(name) = &served.api_name
        && served.unlisted.contains(name)
    {
        needs.add(SpecEdit::AddNames(vec![name.clone()]));
        return needs.render_and_apply();
    }
    let cause = match served.unserved.as_slice() {
        [] => Cause::NewConfiguration,
        _ => Cause::Name,
    };
    let behind = deliver(needs, groups.api_nodes());
    for nodes in behind.nodes(Nodes::ControlPlane, Nodes::ControlPlaneGroup) {
        needs.add(Need::Roll(nodes, cause));
    }
}

pub(super) fn deliver_addresses(needs: &mut Needs<'_>) {
    let cluster = needs.cluster;
    let behind = deliver(needs, cluster.groups.workers());
    for nodes in behind.nodes(Nodes::Workers, Nodes::WorkerGroup) {
        needs.add(Need::Roll(nodes, Cause::NewConfiguration));
        // Up to kops 1.35 kops-controller's certificate needs those addresses too.
        if cluster.profile.applied_rules().control_plane_has_addresses {
            needs.add(Need::Roll(Nodes::ControlPlane, Cause::NewConfiguration));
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
    needs: &mut Needs<'_>,
    mut groups: impl Iterator<Item = &'a NodeGroup> + Clone,
) -> Behind {
    let mut behind = Vec::new();
    for group in groups.clone() {
        let (rendered, applied) = (&group.rendered, &group.applied);
        if rendered.is_stale() || (*rendered == Addresses::Unknown && applied.is_stale()) {
            supply_addresses(needs, Some(group));
        }
        if applied.is_stale() || (rendered.is_stale() && *applied == Addresses::Unknown) {
            needs.add(Need::Apply);
            behind.push(group.name.clone());
        }
    }
    if behind.is_empty() || needs.cluster.endpoint.address().is_none() {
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
pub(super) fn supply_addresses(needs: &mut Needs<'_>, group: Option<&NodeGroup>) {
    let Cluster {
        groups,
        profile,
        endpoint,
        ..
    } = needs.cluster;
    let is_uncovered = group.is_some_and(|group| group.uncovered.is_some());
    if !is_uncovered && !matches!(groups.coverage, Coverage::Impossible | Coverage::NotNeeded) {
        return needs.add(Need::Prepare);
    }
    let render_works = group.is_none_or(|group| group.role.serves_api())
        || profile.other_cloud.is_some()
        || profile.render_finds_addresses();
    match (render_works, group.and_then(|group| group.name.clone())) {
        (true, _) if endpoint.api == Api::NotApplied => match needs.cluster.workspace.read() {
            // A second apply would make every server anew.
            Some(read) if !read.address_resources.is_empty() => {
                needs.add(Need::ApplyToLoadBalancer);
                needs.render_and_apply();
            }
            _ => needs.add(Task::CheckAgain),
        },
        (true, _) => needs.render_and_apply(),
        (false, Some(name)) if is_uncovered => needs.add(Task::CoverGroups(vec![name])),
        (false, _) => {
            needs.add(Task::UnblockPrepare);
            needs.add(Need::Prepare);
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

pub(super) fn hold_apply(needs: &mut Needs<'_>) {
    let Some(task) = apply_blocker(needs.cluster, needs.has(&Need::Prepare)) else {
        return;
    };
    if let Some(findings) = needs.behind(|need| matches!(need, Need::Prepare | Need::Apply)) {
        needs.add_for(&findings, task);
    }
    if needs.has(&Need::Apply) {
        needs.remove(|need| {
            matches!(
                need,
                Need::Apply
                    | Need::NewLoadBalancer
                    | Need::AwaitNlb
                    | Need::DeleteLeftovers
                    | Need::Roll(..)
                    | Need::ByHand(Task::CheckAgain)
            )
        });
    }
}

pub(super) fn restore_node_configs(needs: &mut Needs<'_>) {
    needs.add(Need::Apply);
    for group in &needs.cluster.groups.all {
        match &group.config {
            ConfigHash::Edited(resource) => needs.add(Need::Replace(resource.clone())),
            ConfigHash::RenderDamaged => needs.render_and_apply(),
            ConfigHash::Unknown
            | ConfigHash::Matches
            | ConfigHash::HalfApplied
            | ConfigHash::Planned => {}
        }
    }
}

pub(super) fn follow_new_load_balancer(needs: &mut Needs<'_>) {
    let Cluster {
        groups,
        profile,
        next_rules,
        ..
    } = needs.cluster;
    needs.add(Need::Apply);
    needs.add(Need::NewLoadBalancer);
    if !next_rules.certificate_has_name {
        return;
    }
    if profile.stores_certificate {
        return needs.add(Need::Roll(Nodes::ControlPlane, Cause::NameOutsideUserData));
    }
    if profile.other_cloud.is_some()
        || (groups.coverage == Coverage::Impossible && !needs.has(&Need::Render))
    {
        return needs.add(Task::CheckAgain);
    }
    if groups.coverage != Coverage::Prepared {
        needs.add(Need::Prepare);
    }
    needs.add(Need::Roll(Nodes::ControlPlane, Cause::NewConfiguration));
    if next_rules.workers_need_addresses {
        needs.add(Need::Roll(Nodes::Workers, Cause::NewConfiguration));
    }
}
