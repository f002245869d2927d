//! The lines of a finding, a note and a step, for every report in text.

use console::Style;

use super::tally::severity_style;
use super::types::{Cluster, Finding, NextStep, Note, Step};
use super::writer::TextWriter;
use crate::model::StepStatus;

/// A step and its command share a line up to this many columns.
const LINE: usize = 80;

pub(super) fn finding(out: &mut TextWriter, finding: &Finding) {
    let title = out.paint(
        severity_style(finding.severity),
        &format!("{} {}", finding.severity, finding.id),
    );
    out.hanging(&format!("{title}: "), &finding.message, 2, Style::new());
}

/// A command gets a line of its own, so that wrapping cannot break it.
fn note(out: &mut TextWriter, note: &Note) {
    let lead = out.paint(Style::new().bold(), "note: ");
    out.hanging(&lead, &note.text, 2, Style::new());
    if let Some(command) = &note.command {
        out.verbatim("  ", command, Style::new().cyan());
    }
}

pub(super) fn numbered(out: &mut TextWriter, indent: &str, steps: &[NextStep]) {
    for (step, number) in steps.iter().zip(1..) {
        let lead = format!("{indent}{number}. ");
        next_step(out, &lead, step);
        if let Some(other) = &step.alternative {
            next_step(out, &" ".repeat(lead.len()), other);
        }
    }
}

pub(super) fn next_step(out: &mut TextWriter, lead: &str, step: &NextStep) {
    let indent = " ".repeat(lead.len());
    let mark = if step.disruptive { "[disruptive] " } else { "" };
    let start = format!("{lead}{}", out.paint(Style::new().yellow().bold(), mark));
    let start = if step.disruptive {
        start
    } else {
        lead.to_owned()
    };
    match &step.command {
        None => out.hanging(
            &start,
            &format!("{}.", step.summary),
            lead.len(),
            Style::new(),
        ),
        Some(command)
            if lead.len() + mark.len() + step.summary.len() + 2 + command.len() <= LINE =>
        {
            out.verbatim(
                &format!("{start}{}: ", step.summary),
                command,
                Style::new().cyan(),
            );
        }
        Some(command) => {
            out.hanging(
                &start,
                &format!("{}:", step.summary),
                lead.len(),
                Style::new(),
            );
            out.verbatim(&indent, command, Style::new().cyan());
        }
    }
}

pub(super) fn steps(out: &mut TextWriter, steps: &[Step], says_how_long: bool) {
    for step in steps {
        let style = match step.status {
            StepStatus::Planned => Style::new().bold(),
            StepStatus::Done => Style::new().green(),
            StepStatus::Failed => Style::new().red().bold(),
            StepStatus::Skipped => Style::new().yellow(),
        };
        let lead = format!("{} ", out.paint(style, &step.status.to_string()));
        out.hanging(&lead, &step.summary, 5, Style::new());
        if step.status == StepStatus::Planned {
            out.diff(&step.diff);
        }
        if let (Some(lasts), true) = (&step.lasts, says_how_long) {
            out.line("     ", lasts, Style::new().dim());
        }
        if let (Some(warning), StepStatus::Planned | StepStatus::Done) =
            (&step.warning, step.status)
        {
            out.line(
                "     ",
                &format!("Warning: {warning}."),
                Style::new().yellow(),
            );
        }
        if let Some(detail) = &step.detail {
            out.line("     ", detail, Style::new());
        }
    }
}

pub(super) fn refusals_and_notes(out: &mut TextWriter, cluster: &Cluster) {
    for refusal in &cluster.refusals {
        out.hanging(
            &out.paint(Style::new().red().bold(), "refused: "),
            refusal,
            2,
            Style::new(),
        );
    }
    cluster.notes_in_parts.iter().for_each(|one| note(out, one));
}
