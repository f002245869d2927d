//! The views of the one list that lead a migration a step at a time.

use std::collections::BTreeSet;

use super::advice::Advice;
use super::commands::{Commands, WAIT};
use super::step::{Action, NextStep};
use crate::diagnose::{Diagnosis, Task};
use crate::model::{ClassicStage, Phase, Severity};
use crate::resolve::{Cluster, Migration, Templates};

/// What `migrate` prints.
#[derive(Debug, Default)]
pub(crate) struct Lead {
    /// The start of the list, as far as the first step of the migration that kopsan can see to be done.
    pub(crate) steps: Vec<NextStep>,
    pub(crate) own: Option<OwnStep>,
}

/// A step that `migrate` offers to take. None of them cuts a client off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OwnStep {
    Prepare(Option<ClassicStage>),
    MoveKubeconfig,
}

impl Advice {
    pub(crate) fn lead(
        &self,
        cluster: &Cluster<'_>,
        migration: &Migration,
        diagnosis: &Diagnosis<'_>,
    ) -> Lead {
        let commands = Commands::new(cluster, &cluster.profile);
        let asked = cluster.options.asked_stage;
        if asked.is_some() && asked == cluster.files_go_back_to() {
            let apply = commands.apply("-target", &BTreeSet::new());
            let steps = vec![NextStep::of(Action::Apply { rebuilds_on: None }, apply)];
            return Lead { steps, own: None };
        }
        let is_error = |index: &usize| {
            diagnosis.findings[*index].severity == Severity::Error
                && !self.of_migration.contains(index)
        };
        let others = self.others();
        let needs_repair = others.iter().any(|step| step.findings.iter().any(is_error))
            && !cluster.giving_up.has_spec_on_detached;
        let read = |phase| NextStep::of(Action::ByHand(Task::ReadPhase(phase)), None);
        let head = match migration.unseen(None) {
            _ if needs_repair => Vec::new(),
            Some(phase) => vec![read(phase)],
            None => self.head(migration).to_vec(),
        };
        // Without the groups it would lead into `keep`, where it is not safe to stop, and no further.
        let is_blind = cluster.instances.control_plane == Templates::Denied
            && migration.status(Phase::Keep).is_due();
        let first = is_blind.then(|| read(Phase::FinishRoll));

        // kopsan writes neither to a copy of a module, nor to a kubeconfig that came through a pipe.
        let can_write = !commands.reads_copy();
        let can_move = !cluster
            .options
            .is_streamed(cluster.options.kubeconfig.as_ref());
        let offered = if needs_repair && migration.is_underway {
            others
        } else {
            &head
        };
        let own = match offered {
            [only] => match only.action {
                Action::Prepare(stage) if can_write && stage < Some(ClassicStage::Detach) => {
                    Some(OwnStep::Prepare(stage))
                }
                Action::MoveKubeconfig if can_move => Some(OwnStep::MoveKubeconfig),
                _ => None,
            },
            _ => None,
        };
        let with_migrate = |step: &NextStep| {
            let command = commands.migrate().and_then(|migrate| match step.action {
                Action::Prepare(Some(stage)) | Action::GoBack(stage) if can_write => {
                    Some(migrate.flag("--to", [stage]))
                }
                Action::WaitForNlb => Some(migrate.flag("--wait", [WAIT])),
                Action::MoveKubeconfig if own.is_some() => Some(migrate.arg("--yes")),
                _ => None,
            });
            NextStep {
                command: command.or(step.command.clone()),
                ..step.clone()
            }
        };
        let steps = first
            .iter()
            .chain(others)
            .chain(&head)
            .filter(|step| step.action != Action::Check);
        Lead {
            steps: steps.map(with_migrate).collect(),
            own,
        }
    }

    /// The steps of one finding, or else the next steps, with `migrate` in the place of the migration's.
    /// Where `migrate` could not tell what is next, they stay whole.
    pub(crate) fn in_brief(&self, cluster: &Cluster<'_>, finding: Option<usize>) -> Vec<NextStep> {
        let is_wanted = |(index, step): &(usize, &NextStep)| {
            finding.map_or(*index < self.required, |one| step.findings.contains(&one))
        };
        let wanted = self.steps.iter().enumerate().filter(is_wanted);
        let Some(migration) = cluster
            .migration
            .as_ref()
            .filter(|one| one.unseen(None).is_none())
        else {
            return wanted.map(|one| one.1.clone()).collect();
        };
        let is_of_phase = |index| self.of_phases.iter().any(|one| one.0 == index);
        let (of_phases, others): (Vec<_>, Vec<_>) = wanted.partition(|one| is_of_phase(one.0));
        let mut steps: Vec<_> = others.into_iter().map(|one| one.1.clone()).collect();
        if !of_phases.is_empty() {
            // Whoever reviews a plan that passes must know what its apply needs.
            let stage = cluster.plan.as_ref().and_then(|plan| plan.stage);
            let passes = stage.is_some_and(|stage| migration.allows(stage).is_ok());
            steps.extend_from_slice(if passes { self.head(migration) } else { &[] });
            steps.push(NextStep::of(
                Action::Migrate,
                Commands::new(cluster, &cluster.profile).migrate(),
            ));
        }
        steps
    }

    /// The next steps that come before those of a migration.
    fn others(&self) -> &[NextStep] {
        &self.steps[..self.of_phases.first().map_or(self.required, |one| one.0)]
    }

    /// The steps from the next phase on, up to one that kopsan can see to be done.
    fn head(&self, migration: &Migration) -> &[NextStep] {
        let skipped = self
            .of_phases
            .iter()
            .take_while(|one| Some(one.1) < migration.next());
        let left = &self.of_phases[skipped.count()..];
        let is_last = |(place, (index, phase)): &(usize, &(usize, Phase))| match *phase
            < Phase::EditSpec
            || *phase == Phase::RollWorkers
        {
            // Only the end of such a phase can be seen, so its steps are given together.
            true => left.get(place + 1).is_none_or(|later| later.1 != *phase),
            false => is_seen_when_done(&self.steps[*index].action),
        };
        let last = left.iter().enumerate().find(is_last).map(|one| one.1);
        match (left.first(), last.or(left.last())) {
            (Some(first), Some(last)) => &self.steps[first.0..=last.0],
            _ => &[],
        }
    }
}

/// An apply with a pause is left out, since the step that ends the pause must follow at once.
fn is_seen_when_done(action: &Action) -> bool {
    matches!(
        action,
        Action::EditSpec(_)
            | Action::Render { .. }
            | Action::Prepare(_)
            | Action::Apply { .. }
            | Action::ApplyAndEndGossip
            | Action::WaitForNlb
            | Action::Roll(_)
            | Action::MoveKubeconfig
    )
}
