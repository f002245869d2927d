//! The one screen of `migrate`: each phase with its evidence, then the next step.

use console::Style;

use super::step_text::{finding, numbered, refusals_and_notes, steps};
use super::types::{Cluster, Migration, NextStep, PhaseReport, PhaseStatus};
use super::unread;
use super::writer::TextWriter;
use crate::model::Phase;

pub(super) fn screen(out: &mut TextWriter, cluster: &Cluster) {
    let name = out.paint(Style::new().bold(), &cluster.name);
    out.hanging(&format!("{name}: "), &headline(cluster), 2, Style::new());
    if let Some(migration) = &cluster.migration {
        let width = rows(migration)
            .map(|(.., title)| title.len())
            .max()
            .unwrap_or(0);
        for (phase, mark, title) in rows(migration) {
            let style = match mark {
                "done" => Style::new().green(),
                _ => Style::new().yellow().bold(),
            };
            let mark = out.paint(style, &format!("{mark:<4}"));
            match phase.brief.as_str() {
                "" => out.verbatim(&format!("  {mark}  "), title, Style::new()),
                brief => out.line(&format!("  {mark}  {title:<width$}  "), brief, Style::new()),
            }
        }
        out.gap();
        traffic(migration)
            .iter()
            .for_each(|line| out.line("", line, Style::new()));
    }
    out.gap();
    cluster
        .findings
        .iter()
        .filter(|one| !one.is_expected)
        .for_each(|one| finding(out, one));
    refusals_and_notes(out, cluster);
    steps(out, &cluster.steps, false);
    out.gap();
    let unread = unread::sentence(std::slice::from_ref(cluster), &[]);
    for warning in cluster
        .migration
        .iter()
        .flat_map(|one| &one.warnings)
        .chain(&unread)
    {
        out.line("", warning, Style::new().yellow().bold());
    }
    match now(cluster) {
        [] => {}
        [
            NextStep {
                command: Some(command),
                summary,
                disruptive,
                alternative: None,
                ..
            },
        ] => {
            let mark = if *disruptive { "[disruptive] " } else { "" };
            out.line("", &format!("{mark}{summary}."), Style::new());
            out.verbatim("Next: ", command, Style::new().cyan());
        }
        several => {
            out.line("", "Next:", Style::new().bold());
            numbered(out, "", several);
        }
    }
}

pub(super) fn headline(cluster: &Cluster) -> String {
    let what = match (&cluster.migration, cluster.overview.is_ready) {
        (Some(migration), _) => {
            let word = |leaves: &String| {
                if leaves == "classic" {
                    "a Classic load balancer"
                } else {
                    "gossip"
                }
            };
            let verb = if migration.is_underway {
                "leaving"
            } else {
                "has to leave"
            };
            format!(
                "{verb} {}",
                Vec::from_iter(migration.leaves.iter().map(word)).join(" and ")
            )
        }
        (None, Some(true)) => {
            "nothing to migrate; it has neither gossip nor a Classic load balancer".to_owned()
        }
        (None, _) => "whether it has to migrate is not known".to_owned(),
    };
    match &cluster.identity.kops_version {
        Some(version) => format!("{what} (kops {version})"),
        None => what,
    }
}

/// Each phase that this cluster needs or may need, with its mark and its title.
pub(super) fn rows(
    migration: &Migration,
) -> impl Iterator<Item = (&PhaseReport, &'static str, &'static str)> {
    migration.phases.iter().filter_map(|phase| {
        let mark = match phase.status {
            PhaseStatus::NotNeeded => return None,
            PhaseStatus::Done => "done",
            PhaseStatus::Unknown => "?",
            PhaseStatus::Due if migration.next == Some(phase.id) => "now",
            PhaseStatus::Due => "",
        };
        Some((phase, mark, title(phase.id, migration)))
    })
}

/// The figures in full, once it is the clients' turn.
pub(super) fn traffic(migration: &Migration) -> &[String] {
    let traffic = migration
        .traffic
        .as_ref()
        .filter(|_| migration.next >= Some(Phase::MoveClients));
    traffic.map_or(&[], |traffic| &traffic.lines)
}

/// After a migration, what is left are ordinary steps.
pub(super) fn now(cluster: &Cluster) -> &[NextStep] {
    cluster
        .migration
        .as_ref()
        .map_or(&cluster.next_steps, |one| &one.now)
}

fn title(phase: Phase, migration: &Migration) -> &'static str {
    match phase {
        Phase::HoldKubernetes => "Hold Kubernetes back",
        Phase::FinishRoll => "Finish the rolling update",
        Phase::RemoveAcmCertificate => "Remove the ACM certificate",
        Phase::UpgradeKops => "Use kops 1.36",
        Phase::RemoveInternalApi => "Remove useForInternalApi",
        Phase::RemoveApiServerGroups => "Remove APIServer groups",
        Phase::ChangeMachineType => "Change the machine type",
        Phase::EditSpec => "Edit the spec",
        Phase::Keep if migration.leaves.iter().any(|one| one == "classic") => "Make the NLB",
        Phase::Keep => "Apply the spec",
        Phase::NlbServes => "Wait for the NLB",
        Phase::RollWorkers => "Replace the workers",
        Phase::RollControlPlane => "Replace the control plane",
        Phase::Switch => "Move the DNS records",
        Phase::MoveClients => "Move the clients",
        Phase::Detach => "Detach the Classic",
        Phase::WaitForClients => "Wait for missed clients",
        Phase::Delete => "Delete the Classic",
    }
}
