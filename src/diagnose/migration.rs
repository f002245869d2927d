//! What the migration's table has to report: what is left, and a stage that comes too early.

use super::{Diagnosis, Fault, Goal, MigrationFault, Task};
use crate::kops::DnsMode;
use crate::model::FindingId::{
    LbUnhealthy, MigrationUnfinished, StageTooEarly, StageUnverified, UpgradeBlocked,
};
use crate::model::{ClassicStage, Phase, Severity};
use crate::resolve::{Cluster, Migration};

pub(super) fn progress<'a>(cluster: &'a Cluster<'a>, diagnosis: &mut Diagnosis<'a>) {
    let Some(migration) = &cluster.migration else {
        return;
    };
    let mut tell = |id, fault| {
        let finding = diagnosis.raise(id, Severity::Info, Fault::Migration(fault));
        finding.ends_with(Goal::Migrate);
    };
    let gossip = cluster.profile.applied_dns() == DnsMode::Gossip;
    let is_kept = cluster.endpoint.kept_classic().is_some() || migration.awaits_nlb();
    let classic = migration.leaves_classic && !is_kept;
    if gossip || classic {
        tell(
            UpgradeBlocked,
            MigrationFault::UpgradeBlocked { gossip, classic },
        );
    }
    if is_kept {
        tell(MigrationUnfinished, MigrationFault::ClassicKept(migration));
    }
    if cluster.options.waits
        && migration.awaits_nlb()
        && migration.status(Phase::NlbServes).is_due()
    {
        let finding = diagnosis.error(
            LbUnhealthy,
            Fault::Migration(MigrationFault::NlbDoesNotServe(migration)),
        );
        finding.ends_with(Goal::Migrate).ends_by_waiting(true);
    }
    if cluster.plan.is_none() {
        taken_early(cluster, migration, diagnosis);
    } else if let Some(stage) = cluster.plan.as_ref().and_then(|plan| plan.stage) {
        planned_early(migration, stage, diagnosis);
    }
}

/// The two findings are raised apart, so that allowing one does not allow the other.
fn planned_early(migration: &Migration, stage: ClassicStage, diagnosis: &mut Diagnosis<'_>) {
    let fault = |phase| Fault::Migration(MigrationFault::PlannedEarly(stage, phase));
    if let Some(phase) = migration.forbids(stage) {
        let finding = diagnosis.error(StageTooEarly, fault(phase));
        finding
            .ends_with(Task::DiscardPlan)
            .ends_with(Goal::Migrate);
    }
    if let Some(phase) = migration.unverified(stage) {
        let finding = diagnosis.error(StageUnverified, fault(phase));
        finding.ends_with(Task::ReadPhase(phase));
    }
}

fn taken_early(cluster: &Cluster<'_>, migration: &Migration, diagnosis: &mut Diagnosis<'_>) {
    if let Some((phase, _)) = migration.way_back() {
        let fault = Fault::Migration(MigrationFault::AppliedEarly(ClassicStage::Detach, phase));
        let finding = diagnosis.error(StageTooEarly, fault);
        finding.ends_with(Goal::Migrate);
    } else if let Some(stage) = cluster.groups.classic_stage
        && stage > ClassicStage::Keep
        && let Some(phase) = migration.forbids(stage)
    {
        let fault = Fault::Migration(MigrationFault::PreparedEarly(stage, phase));
        let finding = diagnosis.warning(StageTooEarly, fault);
        finding.ends_with(Goal::Prepare);
    }
}
