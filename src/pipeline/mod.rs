//! Runs the layers in order: observe, resolve, diagnose, plan, apply, report. The pipeline neither
//! prints nor exits.

mod cores;
mod gather;
mod migrate;
mod nodes;
pub(crate) mod prepare;
mod read_back;
pub(crate) mod saved_plan;
mod secrets;
mod wait;
mod workers;

use std::sync::Arc;
use std::time::Duration;

use saved_plan::SavedPlan;
use time::OffsetDateTime;
use wait::Wait;

use crate::apply::{self, StepOutcome};
use crate::diagnose::{Goal, Task, diagnose};
use crate::model::{Options, Origin, Progress, Repair};
use crate::observe::{Observation, Observations, Purpose};
use crate::plan::{self, Plan, Step};
use crate::report::{self, Report, build};
use crate::resolve::{Cluster, resolve};
use crate::sources::kubeconfig::Document;
use crate::support::error::Result;
use crate::support::interrupt;
use crate::support::words::{count, inert};

/// One run of a command.
pub(crate) struct Run<'a> {
    options: Arc<Options>,
    progress: &'a dyn Progress,
    wait: Wait,
}

/// Plans that have been made and not applied.
pub(crate) struct Planned {
    observed: Observations,
    plans: Vec<Plan>,
    now: OffsetDateTime,
}

/// A report, and what `--wait` may wait for in it.
struct Checked {
    report: Report,
    pending: Option<String>,
}

impl<'a> Run<'a> {
    pub(crate) fn new(
        options: Options,
        wait: Option<Duration>,
        progress: &'a dyn Progress,
    ) -> Result<Self> {
        options.validate()?;
        Ok(Self {
            options: Arc::new(Options {
                waits: wait.is_some(),
                ..options.with_streams()
            }),
            progress,
            wait: Wait::new(wait),
        })
    }

    pub(crate) async fn check(&mut self) -> Result<Report> {
        let mut observed = self.gather(Purpose::Judge, None).await?;
        loop {
            let Checked { report, pending } = checked(&observed, |_| None);
            if !self.wait.sleep_for(pending, self.progress).await {
                return Ok(report);
            }
            observed = self.gather(Purpose::Judge, Some(&observed)).await?;
        }
    }

    pub(crate) async fn endpoints(&mut self) -> Result<Vec<report::Endpoint>> {
        let observed = self.ready(Purpose::Judge).await?;
        let now = OffsetDateTime::now_utc();
        observed
            .clusters
            .iter()
            .map(|seen| report::endpoint(&resolve(seen, now)))
            .collect()
    }

    pub(crate) async fn plan(&mut self) -> Result<Planned> {
        self.ready(Purpose::Plan).await.map(Planned::of)
    }

    /// Applies the plans, then observes and diagnoses again. Whatever becomes of that second look,
    /// the report has every step.
    pub(crate) async fn fix(&mut self, planned: &mut Planned) -> Result<Report> {
        let Planned {
            observed,
            plans,
            now,
        } = planned;
        let outcomes = apply::apply(&mut observed.observer, plans, self.progress).await;
        let verified = interrupt::cancellable(self.verify(observed, plans, &outcomes)).await;
        let mut report = verified
            .flatten()
            .unwrap_or_else(|error| Report::new(Vec::new()).stopped_by(&error));
        for ((seen, plan), outcomes) in observed.clusters.iter().zip(&*plans).zip(&outcomes) {
            let name = seen.name().to_string();
            let index = match report
                .clusters
                .binary_search_by(|cluster| cluster.name.cmp(&name))
            {
                Ok(index) => index,
                Err(_) if plan.steps.is_empty() => continue,
                Err(index) => {
                    let unchecked = report::Cluster {
                        error: Some(format!("{name} could not be checked after the repair.")),
                        name,
                        ..report::Cluster::default()
                    };
                    report.clusters.insert(index, unchecked);
                    index
                }
            };
            build::add_plan(
                &mut report.clusters[index],
                &resolve(seen, *now),
                plan,
                outcomes,
            );
        }
        Ok(report)
    }

    /// Under `--wait`, first waits for a load balancer that answers and for nodes that can be read.
    async fn ready(&mut self, purpose: Purpose) -> Result<Observations> {
        let mut observed = self.gather(purpose, None).await?;
        while self.wait.has_time() {
            let now = OffsetDateTime::now_utc();
            let obstacle = observed
                .clusters
                .iter()
                .find_map(|seen| wait::passing_obstacle(&resolve(seen, now)));
            if !self.wait.sleep_for(obstacle, self.progress).await {
                break;
            }
            observed = self.gather(purpose, Some(&observed)).await?;
        }
        Ok(observed)
    }

    async fn verify(
        &mut self,
        observed: &mut Observations,
        plans: &[Plan],
        outcomes: &[Vec<StepOutcome>],
    ) -> Result<Report> {
        let has_failed = outcomes
            .iter()
            .flatten()
            .any(|outcome| *outcome != StepOutcome::Done);
        let mut steps = plans.iter().flat_map(|plan| &plan.steps);
        let mut later = None;
        if !steps.any(|step| matches!(step, Step::Node(_))) && !has_failed {
            read_back::stored_certificates(observed, plans).await?;
            gather::confirm(observed).await;
        } else {
            later = Some(self.gather(Purpose::Judge, Some(observed)).await?);
        }
        let may_recover = !has_failed && plans.iter().all(|plan| plan.refusals.is_empty());
        let plan_of = |seen: &Observation| {
            let index = observed
                .clusters
                .binary_search_by(|planned| planned.name().cmp(seen.name()));
            plans
                .get(index.ok()?)
                .zip(outcomes.get(index.ok()?).map(Vec::as_slice))
        };
        loop {
            let Checked { report, pending } = checked(later.as_ref().unwrap_or(observed), plan_of);
            if !may_recover || !self.wait.sleep_for(pending, self.progress).await {
                return Ok(report);
            }
            later = Some(self.gather(Purpose::Judge, Some(observed)).await?);
        }
    }

    async fn gather(
        &mut self,
        purpose: Purpose,
        previous: Option<&Observations>,
    ) -> Result<Observations> {
        // If AWS fails from here on, the migration may drop out of sight. The wait must not end for that.
        let awaits_nlb = |seen| {
            resolve(seen, OffsetDateTime::now_utc())
                .migration
                .is_some_and(|one| one.awaits_nlb())
        };
        if self.options.waits
            && previous.is_some_and(|observed| observed.clusters.iter().any(awaits_nlb))
        {
            Arc::make_mut(&mut self.options).awaits_nlb = true;
        }
        Box::pin(gather::gather(
            &self.options,
            purpose,
            previous,
            self.progress,
        ))
        .await
    }
}

impl Planned {
    fn of(observed: Observations) -> Self {
        let now = OffsetDateTime::now_utc();
        let plans = cores::map(&observed.clusters, |seen| plan::plan(&resolve(seen, now)));
        Self {
            observed,
            plans,
            now,
        }
    }

    pub(crate) fn has_steps(&self) -> bool {
        self.plans.iter().any(|plan| !plan.steps.is_empty())
    }

    pub(crate) fn report(&self) -> Report {
        let planned = |(seen, plan): (&Observation, &Plan)| {
            let cluster = resolve(seen, self.now);
            let mut goals = goals_of_fix(&cluster);
            if !plan.steps.is_empty() {
                goals.push(Goal::Fix);
            }
            let mut report = build::checked(&cluster, &diagnose(&cluster), &goals, &plan.refusals);
            build::add_plan(&mut report, &cluster, plan, &[]);
            report
        };
        let clusters = self.observed.clusters.iter().zip(&self.plans).map(planned);
        report_of(&self.observed, clusters.collect())
    }

    pub(crate) fn saved(&self) -> SavedPlan {
        SavedPlan::of(self.observed.clusters.iter().zip(&self.plans))
    }

    /// The kubeconfig that came from stdin, with whatever repairs have been made.
    pub(crate) fn piped(&self) -> Option<&Document> {
        let kubeconfig = self.observed.observer.inputs.kubeconfig.read()?;
        kubeconfig.document(&Origin::Stdin).map(AsRef::as_ref)
    }
}

/// `plan_of` gives the plan that was applied to a cluster, if this is the look after a `fix`.
fn checked<'a>(
    observed: &Observations,
    plan_of: impl Fn(&Observation) -> Option<(&'a Plan, &'a [StepOutcome])> + Sync,
) -> Checked {
    let now = OffsetDateTime::now_utc();
    let each = cores::map(&observed.clusters, |seen| {
        let cluster = resolve(seen, now);
        let diagnosis = diagnose(&cluster);
        let report = match plan_of(seen) {
            Some((plan, outcomes)) => {
                let mut goals = goals_of_fix(&cluster);
                goals.extend(failed_node(plan, outcomes));
                build::checked(&cluster, &diagnosis, &goals, &plan.refusals)
            }
            None => build::checked(&cluster, &diagnosis, &[], &[]),
        };
        let pending = wait::passing_phase(&cluster, &diagnosis, &report);
        (
            report,
            pending.or_else(|| wait::passing_fault(&cluster, &diagnosis)),
        )
    });
    let (clusters, pending): (Vec<_>, Vec<_>) = each.into_iter().unzip();
    let mut pending: Vec<_> = pending.into_iter().flatten().collect();
    Checked {
        report: report_of(observed, clusters),
        pending: match pending.len() {
            0 | 1 => pending.pop(),
            several if observed.observer.options.migrates => Some(count(several, "cluster")),
            several => Some(format!("{} have errors", count(several, "cluster"))),
        },
    }
}

/// Adds what holds for the run as a whole.
fn report_of(observed: &Observations, clusters: Vec<report::Cluster>) -> Report {
    let observer = &observed.observer;
    let report = Report {
        is_fleet: observer.options.all,
        account: observer.aws.known_account().map(inert),
        ..Report::new(clusters)
    };
    report
        .with_unlisted(&observed.unlisted)
        .with_unread_secrets(&observer.inputs.unread_secrets)
}

/// Having no kubeconfig is no fault, but whoever runs `fix` wants kubectl to work.
fn goals_of_fix(cluster: &Cluster<'_>) -> Vec<Goal> {
    let options = cluster.options;
    let wants_entry =
        options.repairs(Repair::Kubeconfig) && !options.all && cluster.endpoint.address().is_some();
    Vec::from_iter((wants_entry && !cluster.has_entry()).then_some(Goal::Export))
}

/// The same command would fail on that node again.
fn failed_node(plan: &Plan, outcomes: &[StepOutcome]) -> Option<Goal> {
    plan.steps.iter().zip(outcomes).find_map(|done| match done {
        (Step::Node(install), StepOutcome::Failed(error)) if error.is_transient() => {
            Some(Task::RepairNode(install.node.to_string()).into())
        }
        _ => None,
    })
}
