//! How far a cluster has got in leaving gossip and its Classic load balancer, as one table of phases.
//! Nothing is remembered between runs. Every command asks this table, and concludes nothing itself.

mod edits;
mod facts;
mod prerequisites;
mod status;
mod table;
mod wiring;

pub(super) use facts::Sources;
use prerequisites::prerequisites;
pub(crate) use status::{Evidence, Status, Unread};
pub(super) use wiring::Wiring;

use super::{Context, Count};
use crate::kops::{DnsMode, SpecEdit};
use crate::model::{ClassicStage, NodeKind, Pause, Phase};

#[derive(Debug)]
pub(crate) struct Migration {
    pub(crate) leaves_gossip: bool,
    pub(crate) leaves_classic: bool,
    pub(crate) phases: Vec<(Phase, Status)>,
    /// `None` until `keep` is seen to be applied.
    pub(crate) applied: Option<ClassicStage>,
    pub(crate) pauses: Vec<Pause>,
    edits: Vec<(Phase, SpecEdit)>,
    /// The user has begun the migration.
    pub(crate) is_underway: bool,
    /// The render, or the plan, has what the spec now asks for.
    pub(crate) is_rendered: bool,
    /// No node has been replaced since `keep`, so the NLB can still be given up.
    pub(crate) can_give_up: bool,
    /// How many workers are old, by their template or, outside the groups, by their Node's age.
    pub(crate) workers: Option<Count>,
    /// How many of Karpenter's Nodes are older than the NLB. `None` without the list of Nodes.
    pub(crate) old_karpenter_nodes: Option<usize>,
}

/// Proof that the table allows a stage. `prepare` writes none without it.
pub(crate) struct Allowed(());

impl Migration {
    /// `None` where there is nothing to migrate.
    pub(super) fn of(sources: &Sources<'_>, wiring: Wiring) -> Option<Self> {
        let Context {
            profile, endpoint, ..
        } = *sources.context;
        let leaves_classic = sources.leaves_classic();
        if !leaves_classic && profile.applied_dns() != DnsMode::Gossip {
            return None;
        }
        let (is_edited, has_both) = (sources.is_edited(), endpoint.kept_classic().is_some());
        let (mut phases, mut pauses) = prerequisites(sources, is_edited);
        // Once the NLB exists, the prerequisites no longer matter.
        if has_both {
            phases.iter_mut().for_each(|row| row.1 = Status::NotNeeded);
            pauses.clear();
        }
        let edit = match (is_edited, &profile.spec) {
            (false, None) => Status::Unknown(Unread::Spec),
            _ => Status::done_if(is_edited, Evidence::Seen),
        };
        phases.push((Phase::EditSpec, edit));
        let applied = wiring.applied(sources.context);
        phases.extend(table::rows(sources.facts(wiring)));
        let mut migration = Self {
            leaves_gossip: profile.cluster.is_gossip(),
            leaves_classic,
            phases,
            applied,
            pauses,
            edits: edits::edits(sources, is_edited),
            is_underway: is_edited || has_both,
            is_rendered: sources.is_rendered(),
            can_give_up: sources.are_all_nodes_old(),
            workers: sources.old_workers(),
            old_karpenter_nodes: sources
                .older_than_nlb(NodeKind::Karpenter)
                .map(|old| old.some),
        };
        let is_single = sources.instances.is_control_plane_single;
        if is_single && migration.is_pending(Phase::RollControlPlane) {
            migration.pauses.push(Pause::SingleControlPlane);
        }
        migration.next().map(|_| migration)
    }

    pub(crate) fn status(&self, phase: Phase) -> &Status {
        let row = self.phases.iter().find(|row| row.0 == phase);
        row.map_or(&Status::NotNeeded, |row| &row.1)
    }

    pub(crate) fn edits(&self, phase: Phase) -> Vec<SpecEdit> {
        let own = self.edits.iter().filter(|one| one.0 == phase);
        own.map(|one| one.1.clone()).collect()
    }

    /// Whether the phase is due or unknown. A prerequisite counts only where it is seen to be due.
    pub(crate) fn is_pending(&self, phase: Phase) -> bool {
        match self.status(phase) {
            Status::Unknown(_) => phase >= Phase::EditSpec,
            status => status.is_due(),
        }
    }

    pub(crate) fn pending(&self) -> impl Iterator<Item = Phase> {
        let phases = self.phases.iter().map(|row| row.0);
        phases.filter(|phase| self.is_pending(*phase))
    }

    pub(crate) fn next(&self) -> Option<Phase> {
        self.pending().next()
    }

    /// The earlier phases that are due or unknown. Whoever asks for a stage has done the asking.
    fn blockers(&self, stage: ClassicStage) -> impl Iterator<Item = Phase> {
        self.pending().filter(move |phase| match *phase {
            _ if self.applied >= Some(stage) || !self.leaves_classic => false,
            Phase::MoveClients | Phase::WaitForClients => false,
            earlier if earlier < Phase::Keep => {
                stage == ClassicStage::Keep && self.status(*phase).is_due()
            }
            later => later < stage.phase(),
        })
    }

    /// Fails with the first earlier phase that is due or unknown. The applied stage is allowed, and so is an earlier one.
    pub(crate) fn allows(&self, stage: ClassicStage) -> Result<Allowed, Phase> {
        self.blockers(stage).next().map_or(Ok(Allowed(())), Err)
    }

    /// The first earlier phase that is seen to be due.
    pub(crate) fn forbids(&self, stage: ClassicStage) -> Option<Phase> {
        self.blockers(stage)
            .find(|phase| self.status(*phase).is_due())
    }

    /// The first earlier phase that is unknown.
    pub(crate) fn unverified(&self, stage: ClassicStage) -> Option<Phase> {
        self.blockers(stage)
            .find(|phase| !self.status(*phase).is_due())
    }

    /// The phase to name in a refusal. One that is seen to be due says more than one that is unknown.
    pub(crate) fn blocker(&self, stage: ClassicStage) -> Option<Phase> {
        self.forbids(stage).or(self.allows(stage).err())
    }

    /// The migration has begun, and the apply of `keep` is seen to be still to come.
    pub(crate) fn awaits_keep(&self) -> bool {
        self.is_underway && self.status(Phase::Keep).is_due()
    }

    /// Both load balancers exist, and the NLB has not been seen to serve.
    pub(crate) fn awaits_nlb(&self) -> bool {
        self.status(Phase::EditSpec).is_done()
            && !self.status(Phase::Keep).is_due()
            && self.is_pending(Phase::NlbServes)
    }

    /// The phase that blocks the `asked` stage, or else the next one, if its source was not read.
    pub(crate) fn unseen(&self, asked: Option<ClassicStage>) -> Option<Phase> {
        let phase = asked.map_or(self.next(), |stage| self.blocker(stage));
        phase.filter(|phase| !self.status(*phase).is_due())
    }

    /// Gossip is ending, and workers that depend on it may be left.
    pub(crate) fn must_not_stop(&self) -> bool {
        let keep = self.status(Phase::Keep);
        let has_begun = keep.is_done() || *keep == Status::Due(Evidence::PartlyApplied);
        self.leaves_gossip && has_begun && self.is_pending(Phase::RollWorkers)
    }

    /// The next phase, if it is a rolling update that has replaced some of its nodes.
    pub(crate) fn roll_under_way(&self) -> Option<Phase> {
        self.next().filter(|phase| matches!(self.status(*phase), Status::Due(Evidence::OldNodes(old)) if old.some < old.of))
    }

    /// Whether clients have to stay on the Classic load balancer, which still serves them.
    pub(crate) fn holds_clients(&self) -> bool {
        self.leaves_classic
            && self.is_pending(Phase::NlbServes)
            && self.applied < Some(ClassicStage::Detach)
    }

    /// After a `detach` that came too early: the phase that it skipped, and the stage to go back to.
    pub(crate) fn way_back(&self) -> Option<(Phase, ClassicStage)> {
        let mut skipped = [Phase::RollControlPlane, Phase::Switch].into_iter();
        let skipped = skipped.find(|phase| self.status(*phase).is_due());
        let is_detached =
            self.applied == Some(ClassicStage::Detach) && !self.status(Phase::Keep).is_due();
        let stage = if self.awaits_nlb() {
            ClassicStage::Keep
        } else {
            ClassicStage::Switch
        };
        skipped.filter(|_| is_detached).map(|phase| (phase, stage))
    }
}

impl Allowed {
    /// For `prepare`, which sees only a folder, and leaves what it cannot see to the gate.
    pub(crate) fn unless_forbidden(
        migration: Option<&Migration>,
        stage: Option<ClassicStage>,
    ) -> Result<Self, Phase> {
        let forbidden = migration
            .zip(stage)
            .and_then(|(migration, stage)| migration.forbids(stage));
        forbidden.map_or(Ok(Self(())), Err)
    }
}

#[cfg(test)]
mod tests;
