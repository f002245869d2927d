//! What it takes to leave gossip and the Classic load balancer while the cluster serves.
//!
//! The NLB is made beside the Classic load balancer. Workers move to it while gossip still runs,
//! then the control plane gets its name, then DNS and the clients move, and only then does the
//! Classic one go.

use super::export::export;
use super::needs::{Cause, Need, Needs, Nodes};
use super::step::SpecEdit;
use crate::diagnose::Task;
use crate::kops::{DnsMode, Spec, Version};
use crate::model::{Class, ClassicStage};
use crate::resolve::{
    Addresses, Classic, Cluster, Coverage, Gossip, LAST_TO_MIGRATE, Migration, Templates, Witness,
};

/// The first kops that can make an NLB for the API.
const FIRST_WITH_NLB: u16 = 19;

/// Adds the rounds for whatever the spec still has.
pub(super) fn begin(needs: &mut Needs<'_>) {
    let cluster = needs.cluster;
    let (profile, migration) = (&cluster.profile, &cluster.migration);
    let (classic, gossip) = (
        matches!(migration.classic, Classic::InUse),
        migration.gossip == Gossip::InUse,
    );
    if !classic && !gossip {
        return;
    }
    before_the_edit(needs, classic, gossip);
    let spec = profile.spec.as_ref();
    let round = needs.next_round();
    let has_none = profile.other_cloud.is_none()
        && spec
            .and_then(|spec| spec.class)
            .or(cluster.endpoint.class)
            .is_none();
    for (is_needed, edit) in [
        (classic, SpecEdit::UseNlb),
        (has_none, SpecEdit::AddLoadBalancer),
        (gossip, SpecEdit::UseNoDns),
    ] {
        if is_needed {
            round.add(edit);
        }
    }
    round.stage = classic.then_some(ClassicStage::Keep);
    render_and_apply(round);
    if classic || has_none {
        round.add(if classic {
            Need::AwaitNlb
        } else {
            Need::NewLoadBalancer
        });
    }
    replace_nodes(round, gossip);
    if classic && !round.has(&Need::CheckAgain) {
        later_stages(needs, ClassicStage::Keep);
    }
    keep_kubernetes(needs);
}

/// The changes that the migration's edit depends on. One that the user has begun is finished first.
fn before_the_edit(needs: &mut Needs<'_>, classic: bool, gossip: bool) {
    let Cluster {
        profile,
        migration,
        instances,
        ..
    } = needs.cluster;
    let in_spec = |test: fn(&Spec) -> bool| profile.spec.as_ref().is_some_and(test);
    let is_applied = |test: fn(&Spec) -> bool| profile.applied_spec.as_ref().is_some_and(test);
    let has_hosted_dns = profile.dns().is_hosted();
    let has_acm: fn(&Spec) -> bool = |spec| spec.has_acm_certificate;
    let hairpins: fn(&Spec) -> bool = |spec| spec.is_internal && spec.balances_internal_api;

    // The workers go first in the migration, so the control plane must not be behind them by then.
    if instances.control_plane.may_be_outdated() {
        if has_hosted_dns && is_applied(|spec| spec.is_internal && !spec.balances_internal_api) {
            publish_internal_name(needs.next_round());
        }
        needs
            .next_round()
            .add(Need::Roll(Nodes::All, Cause::Upgrade));
    }
    // Under hosted DNS the certificate can stay, if the NLB comes before the kops that refuses it
    // on a Classic load balancer.
    let keeps_acm = in_spec(has_acm) && has_hosted_dns && profile.minor() >= FIRST_WITH_NLB;
    if (in_spec(has_acm) || is_applied(has_acm)) && !keeps_acm {
        let round = needs.next_round();
        if in_spec(has_acm) {
            round.add(SpecEdit::RemoveAcmCertificate);
        }
        round.render_and_apply();
        let round = needs.next_round();
        export(round);
        // By then the load balancer passes client certificates through.
        round.remove(|need| *need == Need::ByHand(Task::UseToken));
    }
    let is_old = |version: &Option<Version>| {
        version
            .as_ref()
            .is_none_or(|version| version.minor < LAST_TO_MIGRATE)
    };
    if !keeps_acm && (is_old(&profile.version) || is_old(&profile.applied_version)) {
        let round = needs.next_round();
        if is_old(&profile.version) {
            round.profile.version = Version::parse(&format!("1.{LAST_TO_MIGRATE}"));
            round.profile.stores_certificate = false;
            round.add(Task::UpgradeKops);
        }
        render_and_apply(round);
        round.add(Need::Roll(Nodes::All, Cause::Upgrade));
    }
    if classic && (in_spec(hairpins) || is_applied(hairpins)) {
        let round = needs.next_round();
        if in_spec(hairpins) {
            round.add(SpecEdit::RemoveInternalApi);
        }
        render_and_apply(round);
        if has_hosted_dns {
            round.add(Need::DeletesInternalName);
            publish_internal_name(round);
        }
        needs
            .next_round()
            .add(Need::Roll(Nodes::ControlPlane, Cause::Upgrade));
    }
    if gossip && !migration.api_server_groups.is_empty() {
        let round = needs.next_round();
        let groups = migration
            .api_server_groups
            .iter()
            .map(|name| (*name).to_owned());
        round.add(Task::DeleteApiServerGroups(groups.collect()));
        render_and_apply(round);
    }
}

/// One node is enough to bring the workers back, and until then kops may be unable to validate.
fn publish_internal_name(needs: &mut Needs<'_>) {
    let specs = needs.cluster.profile.applied_spec.iter();
    if let Some(first) = specs.flat_map(|spec| &spec.control_plane_groups).next() {
        needs.add(Need::Roll(
            Nodes::ControlPlaneGroup(first.clone()),
            Cause::InternalName,
        ));
    }
}

/// A later Kubernetes that waits in the spec is taken back before the first render, unless an
/// upgrade of kops rolls it out in kops's own order.
fn keep_kubernetes(needs: &mut Needs<'_>) {
    let upgrades = |round: &Needs<'_>| {
        round.has(&Need::Render) && round.has(&Need::Roll(Nodes::All, Cause::Upgrade))
    };
    if let Some(version) = &needs.cluster.migration.kubernetes_before
        && !needs.later.iter().any(upgrades)
        && let Some(round) = needs
            .later
            .iter_mut()
            .find(|round| round.has(&Need::Render))
    {
        round.add(SpecEdit::KeepKubernetes(version.clone()));
    }
}

/// Adds what is left of the part that the user has begun.
pub(super) fn finish(needs: &mut Needs<'_>) {
    let cluster = needs.cluster;
    let Cluster {
        migration,
        instances,
        groups,
        ..
    } = cluster;
    let is_classic_edited = matches!(migration.classic, Classic::Edited);
    // Without a spec, nothing shows whether the same edit has ended gossip.
    let may_leave_gossip = migration.gossip == Gossip::InUse && cluster.profile.spec.is_none();
    let are_files_right =
        groups.coverage == Coverage::Prepared && groups.classic_stage == needs.stage;
    if migration.gossip == Gossip::Edited && cluster.profile.minor() < LAST_TO_MIGRATE {
        needs.add(SpecEdit::KeepGossip);
        needs.add(Need::Render);
        needs.add(Need::CheckAgain);
        // Whatever else was found in the render goes away with it.
        needs.remove(|need| matches!(need, Need::Prepare | Need::Apply));
    } else if is_classic_edited || migration.gossip == Gossip::Edited {
        let has_acm = cluster
            .profile
            .spec
            .as_ref()
            .is_some_and(|spec| spec.has_acm_certificate);
        let needs_addresses = cluster.profile.dns() == DnsMode::None
            || may_leave_gossip
            || (migration.gossip == Gossip::InUse && cluster.profile.minor() >= LAST_TO_MIGRATE);
        let edits = migration
            .kubernetes_before
            .clone()
            .map(SpecEdit::KeepKubernetes);
        let edits = edits
            .into_iter()
            .chain((has_acm && needs_addresses).then_some(SpecEdit::RemoveAcmCertificate));
        edits.for_each(|edit| needs.add(edit));
        if !migration.is_rendered || needs.iter().any(|need| matches!(need, Need::Edit(_))) {
            render_and_apply(needs);
        }
        if !are_files_right && is_prepared_by_kopsan(cluster) {
            needs.add(Need::Prepare);
        }
        needs.add(Need::Apply);
        if is_classic_edited {
            needs.add(Need::AwaitNlb);
        } else if cluster.endpoint.address().is_none() {
            needs.add(Need::NewLoadBalancer);
        }
        replace_nodes(needs, needs_addresses);
    } else if migration.is_nlb_pending {
        needs.add(Need::AwaitNlb);
        needs.add(Need::CheckAgain);
    } else if migration.gossip == Gossip::Ending
        || (may_leave_gossip && instances.control_plane != Templates::Current)
    {
        replace_nodes(needs, true);
    } else {
        if instances.control_plane != Templates::Current {
            needs.add(Need::Roll(Nodes::ControlPlane, Cause::NewConfiguration));
        }
        if instances.workers != Templates::Current && cluster.next_rules.workers_need_addresses {
            needs.add(Need::Roll(Nodes::Workers, Cause::NewConfiguration));
        }
    }
    if let (Some(stage), true) = (needs.stage, needs.later.is_empty()) {
        later_stages(needs, stage);
    }
}

/// The stages after `done`, each a round of its own.
fn later_stages(needs: &mut Needs<'_>, done: ClassicStage) {
    let cluster = needs.cluster;
    if !is_prepared_by_kopsan(cluster) {
        return;
    }
    let has_record = cluster.profile.dns().is_hosted();
    let mut stages = vec![
        (ClassicStage::Switch, None),
        (ClassicStage::Detach, Some(Task::MoveOtherClients)),
        (ClassicStage::Delete, Some(Task::WatchForClients)),
    ];
    stages.retain(|(stage, _)| *stage > done && (has_record || *stage != ClassicStage::Switch));
    let mut in_files = cluster.groups.classic_stage.filter(|_| {
        cluster.groups.coverage == Coverage::Prepared
            && needs.later.is_empty()
            && !needs.has(&Need::Apply)
    });
    for (stage, before) in stages {
        let round = needs.next_round();
        round.stage = Some(stage);
        before.into_iter().for_each(|task| round.add(task));
        if in_files.take() != Some(stage) {
            round.add(Need::Prepare);
        }
        round.add(Need::Apply);
    }
}

/// Workers that have no address yet go first, while gossip still runs.
fn replace_nodes(needs: &mut Needs<'_>, workers_move: bool) {
    let cluster = needs.cluster;
    needs.add(Need::Roll(Nodes::ControlPlane, Cause::NewConfiguration));
    if !workers_move {
        return;
    }
    needs.add(Need::Roll(Nodes::Workers, Cause::GossipEnds));
    if cluster.migration.karpenter_groups.is_some() {
        needs.add(Task::ReplaceKarpenterNodes);
        // `prepare` cannot give these groups the addresses. What does is known after the apply.
        let lacks_them = cluster
            .groups
            .workers()
            .any(|group| group.uncovered.is_some() && group.applied != Addresses::Present);
        if lacks_them {
            needs.add(Need::CheckAgain);
        }
    }
}

/// Whatever the folder needs today, it needs `prepare` under the new kops or the new spec.
fn render_and_apply(needs: &mut Needs<'_>) {
    needs.add(Need::Render);
    needs.add(Need::Apply);
    if is_prepared_by_kopsan(needs.cluster) {
        needs.add(Need::Prepare);
    }
}

/// With terraform-provider-kops there is no render, and kops itself keeps the Classic load balancer.
pub(super) fn is_prepared_by_kopsan(cluster: &Cluster<'_>) -> bool {
    let is_direct = cluster
        .workspace
        .read()
        .is_some_and(|read| read.is_kops_provider);
    cluster.profile.other_cloud.is_none() && !is_direct
}

pub(super) fn delete_leftovers(needs: &mut Needs<'_>) {
    let cluster = needs.cluster;
    if cluster.served.obstacle.is_some() {
        return needs.add(Need::CheckAgain);
    }
    if cluster.next_rules.workers_need_addresses && cluster.instances.workers != Templates::Current
    {
        needs.add(Need::Roll(Nodes::Workers, Cause::Pending));
    }
    if cluster
        .migration
        .leftovers
        .iter()
        .any(|one| one.class == Class::Classic)
        && cluster.instances.control_plane == Templates::Outdated
    {
        needs.add(Need::Roll(Nodes::ControlPlane, Cause::Pending));
    }
    let round = needs.next_round();
    round.add(Task::MoveOtherClients);
    round.add(Need::DeleteLeftovers);
}

/// No roll is advised before the cure, since AWS would not replace the node that it ends.
pub(super) fn detach(needs: &mut Needs<'_>) {
    let cluster = needs.cluster;
    let dangling = &cluster.instances.dangling;
    needs.add(Need::CheckAgain);
    if dangling.iter().any(|one| one.shown_by == Witness::Plan) {
        needs.add(Task::DiscardPlan);
        return match cluster.migration.classic {
            Classic::Edited => finish(needs),
            Classic::Kept(..) => needs.add(Need::Prepare),
            Classic::Absent | Classic::InUse => {}
        };
    }
    needs.add(Need::Detach);
    // The uncordon needs credentials.
    if !cluster.has_entry() {
        export(needs);
    }
}

pub(super) fn replace_old_workers(needs: &mut Needs<'_>) {
    let cluster = needs.cluster;
    // While gossip runs, old workers reach the API by it, so kops's own order works.
    let Migration {
        has_older_server,
        gossip,
        ..
    } = cluster.migration;
    let cause = if has_older_server && gossip != Gossip::InUse {
        Cause::NewConfiguration
    } else {
        Cause::Pending
    };
    needs.add(Need::Roll(Nodes::Workers, cause));
    // The same apply may have raised `kubernetesVersion`.
    if cluster.instances.control_plane.may_be_outdated() {
        needs.add(Need::Roll(Nodes::ControlPlane, cause));
    }
}
