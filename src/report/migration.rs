//! A migration in words: its findings, and its table.

use super::advice::worded;
use super::phase_evidence::evidence;
use super::types::{Migration, PhaseReport, PhaseStatus};
use crate::advise::Advice;
use crate::diagnose::MigrationFault;
use crate::model::{ClassicStage, Phase};
use crate::resolve::{self, Cluster, Status};
use crate::support::words::inert;

pub(super) fn message(cluster: &Cluster<'_>, fault: &MigrationFault<'_>) -> String {
    let because = |phase: &Phase| {
        let status = cluster
            .migration
            .as_ref()
            .map_or(&Status::NotNeeded, |one| one.status(*phase));
        let how = if status.is_due() {
            "is not done"
        } else {
            "was not seen to be done"
        };
        format!(
            "the phase {phase} {how}: {}",
            evidence(cluster, *phase, status)
        )
    };
    match fault {
        MigrationFault::UpgradeBlocked { gossip, classic } => {
            let by_name = if cluster.profile.spec.is_some() {
                ""
            } else {
                " (to judge by its name)"
            };
            match (gossip, classic) {
                (true, true) => {
                    format!("kops 1.37 refuses gossip{by_name} and a Classic load balancer")
                }
                (true, false) => format!("kops 1.37 refuses gossip{by_name}"),
                (false, _) => "kops 1.37 refuses a Classic load balancer".to_owned(),
            }
        }
        MigrationFault::ClassicKept(migration) => {
            let Some(classic) = cluster.endpoint.kept_classic() else {
                return "the files keep a Classic load balancer, and neither the state nor AWS was read to see how far that has got".to_owned();
            };
            let state = match migration.applied {
                Some(ClassicStage::Detach) => {
                    "is detached from the control plane and not deleted yet"
                }
                _ if migration.is_pending(Phase::EditSpec) => {
                    "is in the spec again, and the NLB still exists"
                }
                Some(ClassicStage::Switch) => {
                    "still serves, and the API's DNS record is on the NLB"
                }
                _ if migration.holds_clients() => "serves while the NLB has not been seen to",
                _ => "still serves beside the NLB",
            };
            format!("the Classic load balancer {} {state}", classic.host)
        }
        MigrationFault::AddsNlb(resource) => {
            format!("the plan creates {resource} and keeps the Classic load balancer beside it")
        }
        MigrationFault::NlbDoesNotServe(migration) => format!(
            "the NLB has not been seen to serve yet: {}",
            evidence(
                cluster,
                Phase::NlbServes,
                migration.status(Phase::NlbServes)
            )
        ),
        MigrationFault::PreparedEarly(stage, phase) => format!(
            "kopsan's files are at the stage {stage}, and {}",
            because(phase)
        ),
        MigrationFault::PlannedEarly(stage, phase) => {
            format!("the plan applies the stage {stage}, and {}", because(phase))
        }
        MigrationFault::AppliedEarly(stage, phase) => format!(
            "the stage {stage} has cut off the Classic load balancer's clients, and {}",
            because(phase)
        ),
    }
}

pub(super) fn table(
    cluster: &Cluster<'_>,
    migration: &resolve::Migration,
    advice: &Advice,
) -> Migration {
    let row = |(phase, status): &(Phase, Status)| PhaseReport {
        id: *phase,
        status: match status {
            Status::NotNeeded => PhaseStatus::NotNeeded,
            Status::Done(_) => PhaseStatus::Done,
            Status::Due(_) => PhaseStatus::Due,
            Status::Unknown(_) => PhaseStatus::Unknown,
        },
        evidence: inert(&evidence(cluster, *phase, status)),
        steps: worded(
            cluster,
            advice
                .phases
                .iter()
                .filter(|one| one.0 == *phase)
                .flat_map(|one| &one.1),
        ),
    };
    let leaves = [
        ("gossip", migration.leaves_gossip),
        ("classic", migration.leaves_classic),
    ];
    Migration {
        leaves: leaves
            .iter()
            .filter(|one| one.1)
            .map(|one| one.0.to_owned())
            .collect(),
        stage: migration.applied.map(|stage| stage.to_string()),
        next: migration.next(),
        pauses: migration.pauses.clone(),
        phases: migration.phases.iter().map(row).collect(),
    }
}
