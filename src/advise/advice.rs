//! The one list of advice, and the views of it.

use super::goals::pursue;
use super::needs::Needs;
use super::order::in_order;
use super::step::NextStep;
use crate::diagnose::{Diagnosis, Goal};
use crate::plan::Refusal;
use crate::resolve::Cluster;

#[derive(Debug, Default)]
pub(crate) struct Advice {
    steps: Vec<NextStep>,
    /// How many of them lead to a healthy cluster. The rest are for findings that ask for nothing.
    required: usize,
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
        let (mut required, mut optional) = (Needs::new(cluster, refusals), Vec::new());
        for (index, finding) in diagnosis.findings.iter().enumerate() {
            let mut own = Needs::new(cluster, refusals);
            (required.finding, own.finding) = (Some(index), Some(index));
            for goal in &finding.goals {
                // When to begin a migration is the user's choice.
                if finding.asks_for_steps() && *goal != Goal::Migrate {
                    pursue(&mut required, goal);
                } else {
                    pursue(&mut own, goal);
                }
            }
            optional.extend(in_order(own));
        }
        required.finding = None;
        for goal in diagnosis.goals.iter().chain(more) {
            pursue(&mut required, goal);
        }
        let mut steps = in_order(required);
        let required = steps.len();
        steps.extend(optional);
        Self { steps, required }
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
