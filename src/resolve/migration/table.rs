//! The phases from `keep` on, as a function of what was seen.

use super::status::Evidence::{Detached, EarlierPhase, Files, OldCertificate, OldNodes, Seen};
use super::status::Status::{self, Done, Due, NotNeeded, Unknown};
use super::status::Unread;
use crate::model::{ClassicStage, Phase};
use crate::resolve::instances::Count;

#[derive(Clone, Debug)]
pub(super) struct Facts {
    pub(super) keep: Status,
    pub(super) nlb: Status,
    pub(super) switch: Status,
    /// Not needed where no stage of `prepare` ends the Classic load balancer.
    pub(super) detach: Status,
    /// How many instances of each role are old, where AWS tells.
    pub(super) workers: Option<Count>,
    pub(super) control_plane: Option<Count>,
    /// New workers find the API by the NLB's addresses, and old ones do not.
    pub(super) workers_move: bool,
    /// Whether every served certificate is from after `keep`. `None` if none shows it.
    pub(super) are_servers_new: Option<bool>,
    /// The stage of the folder's files, and the one that the plan applies.
    pub(super) in_files: Option<ClassicStage>,
    pub(super) planned: Option<ClassicStage>,
}

pub(super) fn rows(facts: Facts) -> Vec<(Phase, Status)> {
    let is_detached = facts.detach.is_done();
    let has_stages = facts.detach != NotNeeded;
    let by_template = |old: Option<Count>| match old {
        Some(old) => Status::done_if(old.some == 0, OldNodes(old)),
        None => Unknown(Unread::Groups),
    };
    // A new AMI changes a template's version too, so after `detach` only a certificate counts.
    let control_plane = match (facts.are_servers_new, by_template(facts.control_plane)) {
        (Some(false), due @ Due(_)) => due,
        (Some(false), _) => Due(OldCertificate),
        (_, Due(_) | Unknown(_)) if is_detached => Done(Detached),
        (_, status) => status,
    };
    // Gossip has ended with the old control plane, and old workers are then an ordinary step.
    let has_gossip_ended = facts.are_servers_new.unwrap_or(control_plane.is_done());
    let workers = match by_template(facts.workers) {
        _ if !facts.workers_move => NotNeeded,
        Due(_) | Unknown(_) if has_gossip_ended && !facts.keep.is_due() => NotNeeded,
        status => status,
    };
    // Files do not show that their stage was applied, only that no later one was.
    let by_files = |status: Status, stage| match status {
        Unknown(_) if facts.in_files.is_some_and(|own| own < stage) => Due(Files),
        other => other,
    };
    let switch = match facts.switch {
        Unknown(_) if is_detached => Done(Detached),
        other => by_files(other, ClassicStage::Switch),
    };
    let asked = |stage, is_applied: bool| match has_stages {
        true => Status::done_if(
            is_applied || facts.planned.or(facts.in_files) >= Some(stage),
            Seen,
        ),
        false => NotNeeded,
    };
    let later = [
        (Phase::NlbServes, facts.nlb),
        (Phase::RollWorkers, workers),
        (Phase::RollControlPlane, control_plane),
        (Phase::Switch, switch),
        (Phase::MoveClients, asked(ClassicStage::Detach, is_detached)),
        (Phase::Detach, by_files(facts.detach, ClassicStage::Detach)),
        (Phase::WaitForClients, asked(ClassicStage::Delete, false)),
        (
            Phase::Delete,
            if has_stages { Due(Seen) } else { NotNeeded },
        ),
    ];
    // What was seen before `keep` is about the old load balancer and the old templates.
    let later = later.map(|(phase, status)| match status {
        Done(_) | Due(_) | Unknown(_) if facts.keep.is_due() => (phase, Due(EarlierPhase)),
        status => (phase, status),
    });
    [(Phase::Keep, facts.keep)]
        .into_iter()
        .chain(later)
        .collect()
}
