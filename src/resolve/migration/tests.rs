use super::status::Evidence::{Detached, EarlierPhase, Files, OldCertificate, OldNodes, Seen};
use super::status::Status::{Done, Due, NotNeeded, Unknown};
use super::table::{Facts, rows};
use super::{Migration, Status, Unread};
use crate::model::ClassicStage::{self, Delete, Detach, Keep, Switch};
use crate::model::Phase;
use crate::resolve::Count;

const OLD: Count = Count { some: 3, of: 3 };
const NEW: Count = Count { some: 0, of: 3 };

type Change = fn(&mut Facts);

/// A gossip cluster whose NLB serves, with no node replaced.
fn kept(change: Change) -> Facts {
    let mut facts = Facts {
        keep: Done(Seen),
        nlb: Done(Seen),
        switch: NotNeeded,
        detach: Due(Seen),
        workers: Some(OLD),
        control_plane: Some(OLD),
        workers_move: true,
        are_servers_new: Some(false),
        in_files: Some(Keep),
        planned: None,
    };
    change(&mut facts);
    facts
}

fn rolled(facts: &mut Facts) {
    (facts.workers, facts.control_plane, facts.are_servers_new) =
        (Some(NEW), Some(NEW), Some(true));
}

fn migration(
    earlier: &[(Phase, Status)],
    facts: Facts,
    applied: Option<ClassicStage>,
) -> Migration {
    Migration {
        leaves_gossip: true,
        leaves_classic: true,
        phases: [earlier, &rows(facts)].concat(),
        applied,
        pauses: Vec::new(),
        edits: Vec::new(),
        is_underway: true,
        is_rendered: true,
        can_give_up: false,
        workers: None,
        old_karpenter_nodes: None,
    }
}

#[test]
fn the_rolls_go_by_templates_until_a_certificate_or_detach_says_more() {
    let (old, new, unread) = (
        Due(OldNodes(OLD)),
        Done(OldNodes(NEW)),
        Unknown(Unread::Groups),
    );
    let cases: [(&str, Change, Status, Status); 11] = [
        ("nothing is replaced", |_| {}, old.clone(), old.clone()),
        (
            "the workers are",
            |one| one.workers = Some(NEW),
            new.clone(),
            old.clone(),
        ),
        ("all are", rolled, new.clone(), new.clone()),
        (
            "hosted DNS",
            |one| one.workers_move = false,
            NotNeeded,
            old.clone(),
        ),
        (
            "a new image",
            |one| one.are_servers_new = Some(true),
            NotNeeded,
            old.clone(),
        ),
        (
            "the control plane went first, unseen",
            |one| (one.control_plane, one.are_servers_new) = (Some(NEW), None),
            NotNeeded,
            new,
        ),
        (
            "no groups",
            |one| (one.workers, one.control_plane, one.are_servers_new) = (None, None, None),
            unread.clone(),
            unread.clone(),
        ),
        (
            "no groups, an old certificate",
            |one| (one.workers, one.control_plane) = (None, None),
            unread,
            Due(OldCertificate),
        ),
        (
            "a new image after detach",
            |one| (one.detach, one.are_servers_new) = (Done(Seen), None),
            NotNeeded,
            Done(Detached),
        ),
        (
            "an early detach",
            |one| one.detach = Done(Seen),
            old.clone(),
            old,
        ),
        (
            "before keep",
            |one| (one.keep, one.workers) = (Due(Seen), Some(NEW)),
            Due(EarlierPhase),
            Due(EarlierPhase),
        ),
    ];
    for (case, change, workers, control_plane) in cases {
        let table = migration(&[], kept(change), None);
        let found =
            [Phase::RollWorkers, Phase::RollControlPlane].map(|phase| table.status(phase).clone());
        assert_eq!(found, [workers, control_plane], "{case}");
    }
}

#[test]
fn files_are_a_persons_asking_and_never_show_an_apply() {
    let unread = Unknown(Unread::Groups);
    for (in_files, planned, move_clients, detach) in [
        (None, None, Due(Seen), unread.clone()),
        (Some(Keep), None, Due(Seen), Due(Files)),
        (Some(Switch), None, Due(Seen), Due(Files)),
        (Some(Detach), None, Done(Seen), unread.clone()),
        (None, Some(Delete), Done(Seen), unread.clone()),
    ] {
        let facts = Facts {
            in_files,
            planned,
            detach: unread.clone(),
            ..kept(rolled)
        };
        let table = migration(&[], facts, None);
        let found = [Phase::MoveClients, Phase::Detach].map(|phase| table.status(phase).clone());
        assert_eq!(found, [move_clients, detach], "{in_files:?} {planned:?}");
    }
}

#[test]
fn a_stage_is_allowed_once_every_earlier_phase_is_seen_to_be_done() {
    use Phase::{NlbServes, RollWorkers, UpgradeKops};
    let before: Change = |one| one.keep = Due(Seen);
    let unseen: Change = |one| {
        rolled(one);
        one.nlb = Unknown(Unread::Targets);
    };
    let hosted: Change = |one| {
        rolled(one);
        one.switch = Due(Seen);
    };
    let detached: Change = |one| {
        rolled(one);
        one.detach = Done(Seen);
    };
    let (keep, detach) = (Some(Phase::Keep), Some(Phase::Detach));
    // What stands in the way of keep, switch, detach and delete.
    type Case = (Status, Change, Option<ClassicStage>, [Option<Phase>; 4]);
    let cases: [Case; 9] = [
        (NotNeeded, before, None, [None, keep, keep, keep]),
        (
            Due(Seen),
            before,
            None,
            [Some(UpgradeKops), keep, keep, keep],
        ),
        (
            Unknown(Unread::Spec),
            before,
            None,
            [None, keep, keep, keep],
        ),
        (
            NotNeeded,
            |_| {},
            Some(Keep),
            [
                None,
                Some(RollWorkers),
                Some(RollWorkers),
                Some(RollWorkers),
            ],
        ),
        (
            NotNeeded,
            unseen,
            Some(Keep),
            [None, Some(NlbServes), Some(NlbServes), Some(NlbServes)],
        ),
        (NotNeeded, rolled, Some(Keep), [None, None, None, detach]),
        (
            NotNeeded,
            hosted,
            Some(Keep),
            [None, None, Some(Phase::Switch), Some(Phase::Switch)],
        ),
        (NotNeeded, detached, Some(Detach), [None; 4]),
        (
            NotNeeded,
            |one| one.detach = Done(Seen),
            Some(Detach),
            [None, None, None, Some(RollWorkers)],
        ),
    ];
    for (row, (prerequisite, change, applied, expected)) in cases.into_iter().enumerate() {
        let table = migration(&[(UpgradeKops, prerequisite)], kept(change), applied);
        assert_eq!(
            ClassicStage::ALL.map(|stage| table.allows(stage).err()),
            expected,
            "row {row}"
        );
    }
}

#[test]
fn a_phase_that_is_due_forbids_a_stage_behind_one_that_is_unknown() {
    let table = migration(
        &[],
        kept(|one| one.nlb = Unknown(Unread::Targets)),
        Some(Keep),
    );
    assert_eq!(table.allows(Detach).err(), Some(Phase::NlbServes));
    assert_eq!(table.forbids(Detach), Some(Phase::RollWorkers));
    assert_eq!(table.blocker(Detach), Some(Phase::RollWorkers));
    assert_eq!(table.unseen(Some(Detach)), None);
    assert_eq!(table.unseen(None), Some(Phase::NlbServes));
}
