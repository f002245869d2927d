//! A migration in words: its findings, and its table.

use super::advice::worded;
use super::conflicts::denial;
use super::phase_evidence::evidence;
use super::traffic;
use super::types::{Migration, OldNodes, PhaseReport, PhaseStatus};
use crate::advise::Advice;
use crate::diagnose::{Diagnosis, MigrationFault};
use crate::model::{ClassicStage, Pause, Phase};
use crate::plan::stage::StageRefusal;
use crate::resolve::{self, Cluster, Count, Evidence, Status};
use crate::support::error::Error;
use crate::support::words::inert;

pub(super) fn message(cluster: &Cluster<'_>, fault: &MigrationFault<'_>) -> String {
    let because = |phase: &Phase| because(cluster, *phase);
    match fault {
        MigrationFault::UpgradeBlocked { gossip, classic } => {
            let by_name = if cluster.has_spec() {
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

fn because(cluster: &Cluster<'_>, phase: Phase) -> String {
    let status = cluster
        .migration
        .as_ref()
        .map_or(&Status::NotNeeded, |one| one.status(phase));
    let how = if status.is_due() {
        "is not done"
    } else {
        "was not seen to be done"
    };
    format!(
        "the phase {phase} {how}: {}",
        evidence(cluster, phase, status)
    )
}

/// Why `migrate` writes no files.
pub(crate) fn stage_refusal(cluster: &Cluster<'_>, refusal: &StageRefusal) -> String {
    let why = match refusal {
        StageRefusal::Denied(why) => denial(cluster, why),
        StageRefusal::Unread => "a source could not be read".to_owned(),
        StageRefusal::NoClassic => "no Classic load balancer was found to move away from".to_owned(),
        StageRefusal::TooEarly(phase) => because(cluster, *phase),
        StageRefusal::NoFolder => "no folder with kops's output was read. Run it there, or name the folder with --terraform".to_owned(),
        StageRefusal::Unprepared(error) => return inert(&format!("Nothing is written. {error}")),
    };
    inert(&format!("Nothing is written, because {why}."))
}

/// Why `migrate` cannot lead one cluster. The board shows a row all the same.
pub(super) fn why_next_phase_is_unknown(cluster: &Cluster<'_>) -> Option<Error> {
    let asked = cluster.options.asked_stage;
    let unseen = cluster.migration.as_ref().and_then(|one| one.unseen(asked));
    let (cause, remedy) = match unseen {
        _ if !cluster.options.migrates || cluster.options.all => return None,
        Some(phase) => (
            because(cluster, phase),
            "Without that source, `kopsan check` lists every step that may be left.",
        ),
        None if cluster.is_migrated().is_some() => return None,
        None => (
            "it saw neither the cluster spec nor the load balancer".to_owned(),
            "Log in to AWS, and pass --state.",
        ),
    };
    Some(Error::new(
        cluster.name(),
        format!("kopsan could not tell what is next, because {cause}"),
        remedy,
    ))
}

fn warnings(cluster: &Cluster<'_>, migration: &resolve::Migration) -> Vec<String> {
    let stop = migration.must_not_stop().then(|| {
        "Do not stop here: until they are replaced, old workers cannot follow a new control plane node.".to_owned()
    });
    let back = cluster.files_go_back_to().map(|stage| {
        format!(
            "kopsan's files are at {stage}, so their apply takes the migration back to that stage."
        )
    });
    let pauses = migration.pauses.iter().map(|pause| {
        format!(
            "It will pause: {}.",
            match pause {
                Pause::AcmCertificate =>
                    "clients that trust the ACM certificate need a new kubeconfig",
                Pause::NlbReplaced => "the upgrade of kops replaces the NLB",
                Pause::TokenIssuer =>
                    "the upgrade of kops changes the issuer of service account tokens",
                Pause::InternalApiRecord =>
                    "workers lose api.internal until a control plane node is replaced",
                Pause::SingleControlPlane =>
                    "the API is down while its only control plane node is replaced",
                Pause::ExpiredNodes => "nodes whose certificates have expired are replaced at once",
            }
        )
    });
    stop.into_iter().chain(back).chain(pauses).collect()
}

pub(super) fn table(
    cluster: &Cluster<'_>,
    migration: &resolve::Migration,
    advice: &Advice,
    diagnosis: &Diagnosis<'_>,
) -> Migration {
    let traffic = cluster
        .traffic
        .as_ref()
        .map(|one| traffic::report(cluster, one));
    let old = |count: Option<Count>| {
        count.map(|old| OldNodes {
            old: old.some,
            total: old.of,
        })
    };
    let about_clients = migration
        .pending()
        .find(|phase| matches!(phase, Phase::MoveClients | Phase::WaitForClients));
    let row = |(phase, status): &(Phase, Status)| PhaseReport {
        id: *phase,
        status: match status {
            Status::NotNeeded => PhaseStatus::NotNeeded,
            Status::Done(_) => PhaseStatus::Done,
            Status::Due(_) => PhaseStatus::Due,
            Status::Unknown(_) => PhaseStatus::Unknown,
        },
        evidence: inert(&evidence(cluster, *phase, status)),
        brief: match (phase, status, &traffic) {
            (_, _, Some(traffic)) if Some(*phase) == about_clients => {
                format!("Classic: {}", traffic.brief)
            }
            (_, Status::Due(Evidence::EarlierPhase), _) => String::new(),
            (_, Status::Due(Evidence::Seen), _) if migration.next() != Some(*phase) => {
                String::new()
            }
            _ => inert(&evidence(cluster, *phase, status)),
        },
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
        now: worded(
            cluster,
            advice.lead(cluster, migration, diagnosis).steps.iter(),
        ),
        workers: old(migration.workers),
        control_plane: old(cluster.instances.control_plane.old()),
        traffic,
        is_underway: migration.is_underway,
        must_not_stop: migration.must_not_stop(),
        warnings: warnings(cluster, migration),
    }
}
