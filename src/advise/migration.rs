//! The steps of each phase of a migration.
//!
//! The NLB is made beside the Classic load balancer. Workers move to it while gossip still runs,
//! then the control plane gets its name, then DNS and the clients move, and only then does the
//! Classic one go.

use std::mem::take;

use super::sequence::Sequence;
use super::step::{Action, CloudOnly, NextStep, RollPurpose};
use crate::diagnose::Task;
use crate::kops::Groups;
use crate::model::{ClassicStage, Pause, Phase};
use crate::resolve::{Addresses, Cluster, Evidence, Migration, Status, Templates, Workers};

/// Each phase that is left, with its steps. They follow the steps that `sequence` starts after.
pub(super) fn phases(
    mut sequence: Sequence<'_>,
    migration: &Migration,
) -> Vec<(Phase, Vec<NextStep>)> {
    // Without the groups, an earlier roll may be unfinished. One that was not needed replaces no node.
    let may_be_behind =
        !migration.is_underway && sequence.cluster.instances.control_plane == Templates::Denied;
    let is_left = |phase: &Phase| {
        migration.is_pending(*phase) || (*phase == Phase::FinishRoll && may_be_behind)
    };
    let with_steps = |phase| {
        add_steps(phase, migration, &mut sequence);
        (phase, take(&mut sequence.steps))
    };
    migration
        .phases
        .iter()
        .map(|row| row.0)
        .filter(is_left)
        .map(with_steps)
        .collect()
}

fn add_steps(phase: Phase, migration: &Migration, list: &mut Sequence<'_>) {
    let cluster = list.cluster;
    let (profile, groups) = (&cluster.profile, &cluster.groups);
    let pause = |pause| Some(pause).filter(|pause| migration.pauses.contains(pause));
    // Once the spec has the NLB, the only apply that is left is that of `keep`.
    let is_edited = migration.status(Phase::EditSpec).is_done();
    list.edit(migration.edits(phase));
    match phase {
        Phase::HoldKubernetes | Phase::EditSpec => {}
        Phase::FinishRoll => {
            list.publish_internal_name(|is_balanced| !is_balanced);
            list.roll(Groups::All, CloudOnly::IfWorkersAreOut, RollPurpose::Plain);
        }
        Phase::RemoveAcmCertificate | Phase::RemoveInternalApi if is_edited => {}
        Phase::RemoveAcmCertificate => {
            list.change(pause(Pause::AcmCertificate));
            list.export();
        }
        Phase::UpgradeKops if profile.against_last_to_migrate().is_gt() => {
            list.use_kops_1_36(Task::DowngradeKops)
        }
        Phase::UpgradeKops | Phase::ChangeMachineType if is_edited => {
            list.write(true, Vec::new());
            list.add(Action::Check, |all| all.check());
        }
        Phase::UpgradeKops => {
            list.use_kops_1_36(Task::UpgradeKops);
            list.change(pause(Pause::NlbReplaced));
            if pause(Pause::NlbReplaced).is_some() {
                list.add(Action::FixAfterApply, |all| all.fix_after_apply());
            }
            list.roll(Groups::All, CloudOnly::No, RollPurpose::Plain);
            list.by_hand(pause(Pause::NlbReplaced).map(|_| Task::MoveOtherClients));
        }
        Phase::RemoveInternalApi => {
            list.change(pause(Pause::InternalApiRecord));
            list.publish_internal_name(|_| true);
            let control_plane = list.commands().control_plane();
            list.roll(control_plane, CloudOnly::No, RollPurpose::Plain);
        }
        Phase::RemoveApiServerGroups => {
            list.by_hand(Task::DeleteApiServerGroups(
                groups.api_server_groups.clone(),
            ));
            list.needs_render = true;
            if !is_edited {
                list.change(None);
            }
        }
        Phase::ChangeMachineType => {
            list.by_hand(Task::ChangeMachineType);
            list.change(None);
            list.roll(Groups::All, CloudOnly::No, RollPurpose::Plain);
        }
        Phase::Keep => {
            let pause = pause(Pause::InternalApiRecord).filter(|_| is_edited);
            let ends_gossip = migration.leaves_gossip && migration.is_pending(Phase::RollWorkers);
            let apply = pause
                .map(Action::ApplyWithPause)
                .or(ends_gossip.then_some(Action::ApplyAndEndGossip));
            let stage = migration.applied.unwrap_or(ClassicStage::Keep);
            let renders = list.needs_render || !migration.is_rendered;
            list.stage(migration.leaves_classic.then_some(stage), renders, apply);
            list.publish_internal_name(|_| pause.is_some());
        }
        Phase::NlbServes if !migration.leaves_classic && cluster.endpoint.address().is_none() => {
            list.add(Action::FixAfterApply, |all| all.fix_after_apply());
        }
        Phase::NlbServes => {
            let has_failed = cluster.readings.aws_failure().is_some();
            list.by_hand(
                (has_failed && !migration.status(phase).is_due()).then_some(Task::ReadPhase(phase)),
            );
            list.add(Action::WaitForNlb, |all| all.wait_for_nlb());
        }
        // On these clouds the apply has made every server anew.
        Phase::RollWorkers | Phase::RollControlPlane if list.commands().rebuilds_on().is_some() => {
        }
        Phase::RollWorkers => roll_workers(migration, list),
        Phase::RollControlPlane => roll_control_plane(migration, list),
        Phase::Switch => list.stage(Some(ClassicStage::Switch), false, None),
        Phase::MoveClients => move_clients(migration, list),
        // Files at a stage are the asking, and do not show that anyone has seen to the clients.
        Phase::Detach => {
            if !migration.is_pending(Phase::MoveClients) {
                move_clients(migration, list);
            }
            list.stage(Some(ClassicStage::Detach), false, None);
        }
        Phase::WaitForClients => list.by_hand(Task::WatchForClients),
        Phase::Delete => {
            list.by_hand(
                (!migration.is_pending(Phase::WaitForClients)).then_some(Task::WatchForClients),
            );
            list.stage(Some(ClassicStage::Delete), false, None);
        }
    }
}

fn roll_workers(migration: &Migration, list: &mut Sequence<'_>) {
    let of_karpenter = migration.old_karpenter_nodes.unwrap_or(0);
    let status = migration.status(Phase::RollWorkers);
    if !matches!(status, Status::Due(Evidence::OldNodes(old)) if old.some == of_karpenter) {
        // kops cannot drain workers that an earlier mistake has cut off.
        let (cloud_only, purpose) = match list.cluster.workers.as_ref().map(Workers::are_some_out) {
            Some(false) => (CloudOnly::No, RollPurpose::LeaveGossip),
            Some(true) => (CloudOnly::IfWorkersAreOut, RollPurpose::Plain),
            None => (CloudOnly::IfWorkersAreOut, RollPurpose::LeaveGossip),
        };
        list.roll(Groups::Workers, cloud_only, purpose);
    }
    if of_karpenter > 0 {
        replace_karpenter_nodes(list);
    }
}

/// `prepare` cannot give Karpenter's groups the addresses. What does is known after the apply.
fn replace_karpenter_nodes(list: &mut Sequence<'_>) {
    match have_uncovered_groups_addresses(list.cluster) {
        true => list.by_hand(Task::ReplaceKarpenterNodes),
        false => list.add(Action::Check, |all| all.check()),
    }
}

fn have_uncovered_groups_addresses(cluster: &Cluster<'_>) -> bool {
    let mut uncovered = cluster
        .groups
        .workers()
        .filter(|one| one.uncovered.is_some());
    uncovered.all(|one| one.applied == Addresses::Present)
}

fn roll_control_plane(migration: &Migration, list: &mut Sequence<'_>) {
    let cluster = list.cluster;
    let (groups, instances) = (&cluster.groups, &cluster.instances);
    let has_gossip_ended = *migration.status(Phase::RollWorkers) == Status::NotNeeded;
    // A Node's age shows that it has left gossip only if `keep` has made the NLB.
    let is_counted = migration.applied.is_some()
        && migration.old_karpenter_nodes.is_some()
        && have_uncovered_groups_addresses(cluster);
    if groups.karpenter_groups.is_some() && !has_gossip_ended && !is_counted {
        replace_karpenter_nodes(list);
    }
    let has_clients = migration.applied < Some(ClassicStage::Detach);
    let classic = cluster
        .endpoint
        .classic
        .as_ref()
        .and_then(|one| one.classic_name());
    if let Some(name) = classic.filter(|_| has_clients && !instances.is_control_plane_single) {
        list.add(Action::BalanceAcrossZones, |commands| {
            Some(commands.balance_across_zones(name))
        });
    }
    let control_plane = list.commands().control_plane();
    if has_gossip_ended
        && cluster.next_rules.workers_need_addresses
        && instances.workers.may_be_outdated()
    {
        list.roll(
            control_plane,
            CloudOnly::IfWorkersAreOut,
            RollPurpose::BehindNlb,
        );
        list.roll(
            Groups::Workers,
            CloudOnly::IfWorkersAreOut,
            RollPurpose::Pending,
        );
    } else {
        list.roll(control_plane, CloudOnly::No, RollPurpose::BehindNlb);
    }
}

fn move_clients(migration: &Migration, list: &mut Sequence<'_>) {
    let classic = list.cluster.endpoint.classic.as_ref().map(|one| &one.host);
    let entries = list.cluster.clients.iter().map(|one| one.entry);
    let mut servers = entries
        .filter(|one| one.origin.is_some())
        .filter_map(|one| one.address());
    // A prerequisite's export may yet name the Classic load balancer.
    if servers.any(|own| classic.is_some_and(|classic| own.host.leads_to(classic)))
        || migration.next() < Some(Phase::EditSpec)
    {
        list.add(Action::MoveKubeconfig, |all| all.move_kubeconfig());
    }
    list.by_hand(Task::MoveOtherClients);
}
