//! The stages in order: observe, diagnose, plan, apply, report. It neither prints nor exits.

use std::sync::Arc;
use std::time::{Duration, Instant};

use time::OffsetDateTime;

use crate::apply::{self, Outcome};
use crate::diagnose::Evidence;
use crate::error::Result;
use crate::interrupt;
use crate::kubeconfig::{Document, Origin};
use crate::observe::{Observation, Purpose, Survey};
use crate::options::Options;
use crate::plan::{self, Plan, Step};
use crate::progress::Progress;
use crate::report::{Cluster, Report, Severity, build};
use crate::saved_plan::SavedPlan;
use crate::words::{count, list};

/// One run of a command.
pub(crate) struct Run<'a> {
    options: Arc<Options>,
    progress: &'a dyn Progress,
    /// When `--wait` runs out.
    deadline: Option<Instant>,
    pause: Duration,
}

/// Plans that have been made and not applied.
pub(crate) struct Planned {
    survey: Survey,
    plans: Vec<Plan>,
    now: OffsetDateTime,
}

impl<'a> Run<'a> {
    pub(crate) fn new(
        options: Options,
        wait: Option<Duration>,
        progress: &'a dyn Progress,
    ) -> Result<Self> {
        options.validate()?;
        let deadline = wait.map(|wait| Instant::now() + wait);
        Ok(Self {
            options: Arc::new(options),
            progress,
            deadline,
            pause: Duration::from_millis(500),
        })
    }

    pub(crate) async fn check(&mut self) -> Result<Report> {
        let mut survey = self.survey(Purpose::Judge, None).await?;
        loop {
            let report = checked(&survey);
            // Waiting does not mend a mistyped path.
            let is_readable = survey.round.inputs.failure().is_none();
            if !self
                .waits_for(unhealthy(&report).filter(|_| is_readable))
                .await
            {
                return Ok(report);
            }
            survey = self.survey(Purpose::Judge, Some(&survey)).await?;
        }
    }

    /// Under `--wait`, first waits for a load balancer that answers and for nodes that can be read.
    pub(crate) async fn ready(&mut self, purpose: Purpose) -> Result<Survey> {
        let mut survey = self.survey(purpose, None).await?;
        while self.waits_for(unready(&survey)).await {
            survey = self.survey(purpose, Some(&survey)).await?;
        }
        Ok(survey)
    }

    pub(crate) async fn plan(&mut self) -> Result<Planned> {
        let survey = self.ready(Purpose::Plan).await?;
        let now = OffsetDateTime::now_utc();
        let plans = survey
            .clusters
            .iter()
            .map(|seen| plan::plan(&Evidence { seen, now }))
            .collect();
        Ok(Planned { survey, plans, now })
    }

    /// Applies the plans, then observes and diagnoses again. Whatever becomes of that second look,
    /// the report has every step.
    pub(crate) async fn fix(&mut self, planned: &mut Planned) -> Result<Report> {
        let Planned { survey, plans, now } = planned;
        apply::tidy(survey);
        let outcomes = apply::apply(survey, plans, self.progress).await;
        let verified = interrupt::cancellable(self.verify(survey, plans, &outcomes)).await;
        let mut report = verified
            .flatten()
            .unwrap_or_else(|error| Report::new(Vec::new()).stopped_by(&error));
        for ((seen, plan), outcomes) in survey.clusters.iter().zip(&*plans).zip(&outcomes) {
            let name = seen.name().to_string();
            let index = match report
                .clusters
                .binary_search_by(|cluster| cluster.name.cmp(&name))
            {
                Ok(index) => index,
                Err(_) if plan.steps.is_empty() => continue,
                Err(index) => {
                    let unchecked = Cluster {
                        error: Some(format!("{name} could not be checked after the repair.")),
                        name,
                        ..Cluster::default()
                    };
                    report.clusters.insert(index, unchecked);
                    index
                }
            };
            build::add_plan(
                &mut report.clusters[index],
                &Evidence { seen, now: *now },
                plan,
                outcomes,
            );
        }
        Ok(report)
    }

    async fn verify(
        &mut self,
        survey: &mut Survey,
        plans: &[Plan],
        outcomes: &[Vec<Outcome>],
    ) -> Result<Report> {
        let has_failed = outcomes
            .iter()
            .flatten()
            .any(|outcome| *outcome != Outcome::Done);
        let touches_nodes = plans
            .iter()
            .flat_map(|plan| &plan.steps)
            .any(|step| matches!(step, Step::Node(_)));
        let mut report = if !touches_nodes && !has_failed {
            apply::read_back(survey, plans).await?;
            survey.confirm().await;
            checked(survey)
        } else {
            checked(&self.survey(Purpose::Judge, Some(survey)).await?)
        };
        let may_recover = !has_failed && plans.iter().all(|plan| plan.refusals.is_empty());
        while may_recover && self.waits_for(unhealthy(&report)).await {
            report = checked(&self.survey(Purpose::Judge, Some(survey)).await?);
        }
        Ok(report)
    }

    async fn survey(&self, purpose: Purpose, previous: Option<&Survey>) -> Result<Survey> {
        Box::pin(Survey::take(
            &self.options,
            purpose,
            previous,
            self.progress,
        ))
        .await
    }

    /// Sleeps, for longer each time, if there is something to wait for and time left to do it in.
    async fn waits_for(&mut self, what: Option<String>) -> bool {
        let left = self
            .deadline
            .and_then(|deadline| deadline.checked_duration_since(Instant::now()));
        let Some((what, left)) = what.zip(left) else {
            return false;
        };
        let shown = humantime::format_duration(Duration::from_secs(left.as_secs() + 1));
        self.progress
            .say(&format!("Waiting up to {shown} more: {what}"));
        tokio::time::sleep(self.pause.min(left)).await;
        self.pause = (self.pause * 2).min(Duration::from_secs(15));
        true
    }
}

impl Planned {
    pub(crate) fn has_steps(&self) -> bool {
        self.plans.iter().any(|plan| !plan.steps.is_empty())
    }

    pub(crate) fn report(&self) -> Report {
        let mut report = checked(&self.survey);
        for ((cluster, seen), plan) in report
            .clusters
            .iter_mut()
            .zip(&self.survey.clusters)
            .zip(&self.plans)
        {
            build::add_plan(
                cluster,
                &Evidence {
                    seen,
                    now: self.now,
                },
                plan,
                &[],
            );
        }
        report
    }

    pub(crate) fn saved(&self) -> SavedPlan {
        SavedPlan::of(self.survey.clusters.iter().zip(&self.plans))
    }

    /// The kubeconfig that came from stdin, with whatever repairs have been made.
    pub(crate) fn piped(&self) -> Option<&Document> {
        self.survey
            .round
            .inputs
            .kubeconfig
            .read()?
            .document(&Origin::Stdin)
            .map(AsRef::as_ref)
    }
}

fn checked(survey: &Survey) -> Report {
    let now = OffsetDateTime::now_utc();
    Report::new(
        survey
            .clusters
            .iter()
            .map(|seen| build::checked(&Evidence { seen, now }))
            .collect(),
    )
}

fn unhealthy(report: &Report) -> Option<String> {
    let failing: Vec<_> = report
        .clusters
        .iter()
        .filter(|cluster| cluster.exit_code() != 0)
        .collect();
    match failing.as_slice() {
        [] => None,
        [cluster] => {
            let errors = cluster
                .findings
                .iter()
                .filter(|finding| finding.severity == Severity::Error);
            Some(
                cluster
                    .error
                    .clone()
                    .unwrap_or_else(|| list(errors.map(|finding| finding.id))),
            )
        }
        several => Some(format!("{} have errors", count(several.len(), "cluster"))),
    }
}

fn unready(survey: &Survey) -> Option<String> {
    let why = |seen: &Observation| {
        let records = &seen.records;
        let evidence = Evidence {
            seen,
            now: OffsetDateTime::now_utc(),
        };
        match (&records.api, seen.node_failure()) {
            _ if seen.silence.is_some() => None,
            (_, Some(error)) => Some(format!("{}: {}", error.subject, error.cause)),
            _ if evidence.kubeconfig_works() && seen.options.endpoint.is_none() => None,
            (None, _) if records.declares_none() => None,
            (None, _) => Some(format!("no load balancer is known for {}", seen.name())),
            (Some(api), _) => seen
                .api_probes
                .iter()
                .all(|probe| probe.chains().is_empty())
                .then(|| format!("{} does not answer", api.address)),
        }
    };
    survey.clusters.iter().find_map(why)
}
