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
    too_early(cluster, migration, diagnosis);
}

fn too_early<'a>(
    cluster: &'a Cluster<'a>,
    migration: &'a Migration,
    diagnosis: &mut Diagnosis<'a>,
) {
    let fault = |fault: fn(ClassicStage, Phase) -> MigrationFault<'a>, stage, phase| {
        Fault::Migration(fault(stage, phase))
    };
    let Some(plan) = &cluster.plan else {
        let in_files = cluster
            .groups
            .classic_stage
            .filter(|stage| *stage > ClassicStage::Keep);
        if let Some((phase, _)) = migration.way_back() {
            let fault = fault(MigrationFault::AppliedEarly, ClassicStage::Detach, phase);
            diagnosis
                .error(StageTooEarly, fault)
                .ends_with(Goal::Migrate);
        } else if let Some((stage, phase)) =
            in_files.and_then(|stage| Some((stage, migration.forbids(stage)?)))
        {
            diagnosis
                .warning(
                    StageTooEarly,
                    fault(MigrationFault::PreparedEarly, stage, phase),
                )
                .ends_with(Goal::Prepare);
        }
        return;
    };
    let Some(stage) = plan.stage.filter(|stage| migration.allows(*stage).is_err()) else {
        return;
    };
    // The two findings are raised apart, so that allowing one does not allow the other.
    for (id, phase) in [
        (StageTooEarly, migration.forbids(stage)),
        (StageUnverified, migration.unverified(stage)),
    ] {
        if let Some(phase) = phase {
            let finding = diagnosis.error(id, fault(MigrationFault::PlannedEarly, stage, phase));
            match id {
                StageTooEarly => finding
                    .ends_with(Task::DiscardPlan)
                    .ends_with(Goal::Migrate),
                _ => finding.ends_with(Task::ReadPhase(phase)),
            };
        }
    }
}
