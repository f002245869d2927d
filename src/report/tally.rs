//! A cluster's result in a few words, and its colour.

use console::Style;

use super::{Cluster, Severity, StepStatus};
use crate::support::words::{count, list};

pub(super) fn severity_style(severity: Severity) -> Style {
    match severity {
        Severity::Error => Style::new().red().bold(),
        Severity::Warning => Style::new().yellow().bold(),
        Severity::Info => Style::new().blue(),
    }
}

pub(super) fn tally(cluster: &Cluster) -> (Style, String) {
    let warnings = cluster.findings(Severity::Warning);
    let is_partial = !cluster.unread.is_empty()
        || cluster.workers_are_unchecked
        || cluster.unconfirmed.is_some();
    let counted = [
        (cluster.steps(StepStatus::Planned), "step", " to apply"),
        (cluster.steps(StepStatus::Done), "step", " done"),
        (cluster.steps(StepStatus::Failed), "step", " failed"),
        (cluster.steps(StepStatus::Skipped), "step", " skipped"),
        (cluster.refusals.len(), "repair", " refused"),
        (cluster.findings(Severity::Error), "error", ""),
        (warnings, "warning", ""),
    ];
    let counted = counted.into_iter().filter(|(number, ..)| *number > 0);
    let mut parts: Vec<_> = counted
        .map(|(number, noun, how)| count(number, noun) + how)
        .collect();
    if cluster.error.is_some() {
        let outcome = if cluster.steps.is_empty() {
            "could not tell"
        } else {
            "incomplete"
        };
        parts.insert(0, outcome.to_owned());
    } else if cluster.exit_code() == 0 && !cluster.views.is_empty() {
        let scope = if is_partial {
            " in what was checked"
        } else {
            ""
        };
        parts.push(format!("no errors{scope}"));
    }
    let style = match (cluster.exit_code(), warnings > 0 || is_partial) {
        (0, false) => Style::new().green(),
        (0, true) => Style::new().yellow(),
        _ => Style::new().red(),
    };
    (style.bold(), list(parts))
}
