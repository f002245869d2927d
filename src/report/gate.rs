//! What a Terraform plan does to a migration, in the one line that its reviewer reads first.

use super::phase_evidence::evidence;
use super::types::PlanSummary;
use crate::diagnose::Diagnosis;
use crate::model::{ClassicStage, FindingId, Severity};
use crate::resolve::{Cluster, PlannedChange};
use crate::support::words::inert;

pub(super) fn summary(
    cluster: &Cluster<'_>,
    diagnosis: &Diagnosis<'_>,
    could_tell: bool,
) -> Option<PlanSummary> {
    let (plan, migration) = (cluster.plan.as_ref()?, cluster.migration_underway()?);
    let from = migration
        .applied
        .map_or("start".to_owned(), |stage| stage.to_string());
    let (way, effect) = match (plan.stage, plan.goes_back_to) {
        (Some(stage), _) => (format!("{from} to {stage}"), effect_of(stage)),
        (_, Some(stage)) => (
            format!("{from} back to {stage}"),
            "gives the Classic load balancer its clients back",
        ),
        _ if matches!(plan.load_balancer, PlannedChange::GivesUp(_)) => (
            format!("{from} back to start"),
            "deletes the NLB, and gives the migration up",
        ),
        _ if !migration.leaves_classic => (
            "gossip to dns=none".to_owned(),
            "gives new workers the load balancer's addresses",
        ),
        _ => (
            format!("stays at {from}"),
            "applies no stage of the migration",
        ),
    };
    let mut errors = diagnosis
        .findings
        .iter()
        .filter(|one| one.severity == Severity::Error)
        .map(|one| one.id);
    let is_early = errors
        .clone()
        .any(|id| matches!(id, FindingId::StageTooEarly | FindingId::StageUnverified));
    let blocker = plan
        .stage
        .filter(|_| is_early)
        .and_then(|stage| migration.blocker(stage));
    let verdict = match (blocker, errors.next()) {
        (Some(phase), _) => format!(
            "refused, {} ({phase})",
            evidence(cluster, phase, migration.status(phase))
        ),
        (None, Some(id)) => format!("refused for {id}"),
        (None, None) if !could_tell => "refused, kopsan could not tell".to_owned(),
        (None, None) => effect.to_owned(),
    };
    Some(PlanSummary {
        stage: plan
            .stage
            .or(plan.goes_back_to)
            .map(|stage| stage.to_string()),
        summary: inert(&format!("{way}: {verdict}")),
    })
}

fn effect_of(stage: ClassicStage) -> &'static str {
    match stage {
        ClassicStage::Keep => "makes the NLB beside the Classic load balancer",
        ClassicStage::Switch => "moves the API's DNS records to the NLB",
        ClassicStage::Detach => {
            "cuts off whoever still uses the Classic load balancer; it can be taken back"
        }
        ClassicStage::Delete => "deletes the Classic load balancer; there is no way back",
    }
}
