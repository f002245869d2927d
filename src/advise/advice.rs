//! The one list of advice, and the views of it.

use super::commands::Commands;
use super::goals::pursue;
use super::migration::phases;
use super::order::in_order;
use super::requests::{Nodes, RollReason, StepRequest, StepRequests};
use super::sequence::Sequence;
use super::step::{Action, Findings, NextStep};
use crate::diagnose::{Diagnosis, Goal, Task};
use crate::model::Phase;
use crate::plan::Refusal;
use crate::resolve::{Cluster, Migration};

#[derive(Debug, Default)]
pub(crate) struct Advice {
    pub(super) steps: Vec<NextStep>,
    /// How many of the steps lead to a healthy cluster. The rest are for findings that ask for nothing.
    pub(super) required: usize,
    /// The index of each step that belongs to a migration, with its phase.
    pub(super) of_phases: Vec<(usize, Phase)>,
    /// The findings that the migration ends.
    pub(super) of_migration: Findings,
    /// Each phase of a migration that is left, with all its steps.
    pub(crate) phases: Vec<(Phase, Vec<NextStep>)>,
}

impl Advice {
    /// `more` are goals beyond those of the findings, and `refusals` those of a plan just made.
    pub(crate) fn of(
        cluster: &Cluster<'_>,
        diagnosis: &Diagnosis<'_>,
        more: &[Goal],
        refusals: &[Refusal],
    ) -> Self {
        if cluster.readings.failure.is_some() {
            return Self::default();
        }
        let (mut requests, mut optional, mut migrating) = (
            StepRequests::new(cluster, refusals),
            Vec::new(),
            Findings::new(),
        );
        for (index, finding) in diagnosis.findings.iter().enumerate() {
            let mut own = StepRequests::new(cluster, refusals);
            (requests.finding, own.finding) = (Some(index), Some(index));
            for goal in &finding.goals {
                pursue(
                    if finding.asks_for_steps() {
                        &mut requests
                    } else {
                        &mut own
                    },
                    goal,
                );
            }
            migrating.extend(finding.goals.contains(&Goal::Migrate).then_some(index));
            optional.extend(in_order(own));
        }
        requests.finding = None;
        for goal in diagnosis.goals.iter().chain(more) {
            pursue(&mut requests, goal);
        }
        let mut advice = match &cluster.migration {
            Some(migration) => Self::with_migration(requests, migration, migrating),
            None => Self::required(in_order(requests)),
        };
        advice.steps.extend(optional);
        advice
    }

    fn required(steps: Vec<NextStep>) -> Self {
        Self {
            required: steps.len(),
            steps,
            ..Self::default()
        }
    }

    /// The steps for all else, then those of the migration that can be given now, which end the `findings`.
    fn with_migration(
        mut requests: StepRequests<'_>,
        migration: &Migration,
        mut findings: Findings,
    ) -> Self {
        let cluster = requests.cluster;
        let back = migration.way_back().filter(|_| cluster.plan.is_none());
        let needs_render = requests.has(&StepRequest::Render);
        let is_left_to_it = |request: &StepRequest| {
            migration.is_underway && is_part_of(migration, request, back.is_some())
        };
        findings.extend(requests.remove(is_left_to_it).unwrap_or_default());
        let of_migration = |step: &NextStep| NextStep {
            findings: findings.clone(),
            ..step.clone()
        };
        let mut first = Sequence::after(cluster, &[]);
        back.inspect(|(_, stage)| first.go_back(*stage));
        let mut advice = Self::required(
            first
                .steps
                .iter()
                .map(of_migration)
                .chain(in_order(requests))
                .collect(),
        );
        // Steps for a migration that has not begun are read apart from the others.
        let start = if migration.is_underway {
            0
        } else {
            advice.required
        };
        let mut sequence = Sequence::after(cluster, &advice.steps[start..]);
        sequence.needs_render = needs_render;
        advice.phases = phases(sequence, migration);

        let is_refused = advice
            .steps
            .iter()
            .any(|step| step.action == Action::ByHand(Task::DiscardPlan));
        let last = match migration.next() {
            _ if back.is_some() => None,
            // The NLB may never serve, so no later step is given while it is awaited.
            _ if migration.awaits_nlb() => Some(Phase::NlbServes),
            Some(next) if is_refused => Some(next.max(Phase::Keep)),
            _ => Some(Phase::Delete),
        };
        let check = NextStep::of(
            Action::Check,
            Commands::new(cluster, &cluster.profile).check(),
        );
        let given = advice
            .phases
            .iter()
            .filter(|one| Some(one.0) <= last)
            .flat_map(|(phase, steps)| steps.iter().map(|step| (*phase, step)));
        let check = (last != Some(Phase::Delete)).then_some((Phase::Delete, &check));
        for (phase, step) in given.chain(check) {
            if !advice.steps[start..].iter().any(NextStep::ends_the_list) {
                advice.of_phases.push((advice.steps.len(), phase));
                advice.steps.push(of_migration(step));
            }
        }
        advice.of_migration = findings;
        // When to begin a migration is the user's choice.
        if migration.is_underway {
            advice.required = advice.steps.len();
        }
        advice
    }

    /// The whole way from here to a healthy cluster.
    pub(crate) fn next_steps(&self) -> impl Iterator<Item = &NextStep> {
        self.steps.iter().take(self.required)
    }

    /// The steps that end one finding, by its place in the diagnosis.
    pub(crate) fn remedy(&self, finding: usize) -> impl Iterator<Item = &NextStep> {
        let ends_it = move |step: &&NextStep| step.findings.contains(&finding);
        self.steps.iter().filter(ends_it)
    }
}

/// Whether a phase that is still to come does this, in its own time. Done sooner, it could cut nodes off.
fn is_part_of(migration: &Migration, request: &StepRequest, goes_back: bool) -> bool {
    let is_ahead = |phase| migration.pending().any(|own| own <= phase);
    match request {
        StepRequest::Render
        | StepRequest::Prepare
        | StepRequest::Apply
        | StepRequest::Replace(_) => goes_back || migration.awaits_keep(),
        StepRequest::Roll(_, RollReason::Expired) => false,
        // Only the old control plane's certificate shows the workers' age.
        StepRequest::Roll(Nodes::Workers, RollReason::Age) => {
            migration.is_pending(Phase::RollWorkers)
        }
        StepRequest::Roll(..) => is_ahead(Phase::RollControlPlane),
        _ => false,
    }
}
