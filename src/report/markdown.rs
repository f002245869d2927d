//! The report as markdown, for a pull request's comment or a job's summary.

use super::table::Table;
use super::tally::tally;
use super::text::ReportKind;
use super::types::{Cluster, Migration, NextStep, Report};
use super::{board, fleet, screen, unread};

pub(crate) fn markdown(report: &Report, kind: ReportKind) -> String {
    let mut blocks = Vec::new();
    match report.clusters.as_slice() {
        [] => {}
        [one] if !report.is_fleet => cluster(&mut blocks, one, kind),
        _ if kind == ReportKind::Migrate => {
            blocks.push(table(&board::table(report)));
            blocks.extend(board::summary(report).iter().map(|line| text(line)));
        }
        all => {
            blocks.extend([table(&fleet::table(report)), text(&fleet::total(report))]);
            for one in all
                .iter()
                .filter(|one| one.exit_code() != 0 || !one.steps.is_empty())
            {
                cluster(&mut blocks, one, kind);
            }
        }
    }
    blocks.extend(
        report
            .error
            .iter()
            .map(|error| format!("**error** {}", text(error))),
    );
    blocks.iter().map(|block| format!("{block}\n\n")).collect()
}

fn cluster(blocks: &mut Vec<String>, cluster: &Cluster, kind: ReportKind) {
    let headline = match &cluster.plan {
        Some(plan) => plan.summary.clone(),
        None if kind == ReportKind::Migrate => screen::headline(cluster),
        None => tally(cluster).1,
    };
    blocks.push(format!("### {}: {}", text(&cluster.name), text(&headline)));
    let is_led = |one: &&Migration| one.is_underway || kind == ReportKind::Migrate;
    let migration = cluster.migration.as_ref().filter(is_led);
    if let Some(migration) = migration {
        let rows =
            screen::rows(migration).map(|(phase, mark, title)| row([mark, title, &phase.brief]));
        blocks.push(with_headings(&["", "Phase", "Evidence"], rows));
        blocks.extend(screen::traffic(migration).iter().map(|line| text(line)));
    }
    let findings = cluster
        .findings
        .iter()
        .filter(|one| !one.is_expected || migration.is_none());
    let findings =
        findings.map(|one| (format!("{} {}", one.severity, one.id), one.message.clone()));
    let steps = cluster.steps.iter().map(|one| {
        let parts = [&one.summary]
            .into_iter()
            .chain(&one.warning)
            .chain(&one.detail);
        (
            one.status.to_string(),
            Vec::from_iter(parts.cloned()).join(": "),
        )
    });
    let labelled = |label: &str, one: &String| (label.to_owned(), one.clone());
    let unread = match migration {
        Some(_) => unread::sentence(std::slice::from_ref(cluster), &[]),
        None => unread::last_line(cluster),
    };
    let items = (cluster
        .error
        .iter()
        .map(|one| labelled("could not tell", one)))
    .chain(findings)
    .chain(steps)
    .chain(cluster.refusals.iter().map(|one| labelled("refused", one)))
    .chain(
        migration
            .iter()
            .flat_map(|one| &one.warnings)
            .chain(&unread)
            .map(|one| labelled("warning", one)),
    )
    .chain(cluster.notes.iter().map(|one| labelled("note", one)));
    let items: Vec<_> = items
        .map(|(label, item)| format!("- **{label}**: {}", text(&item)))
        .collect();
    blocks.extend((!items.is_empty()).then(|| items.join("\n")));
    let next = match migration {
        Some(migration) if cluster.plan.is_none() => &migration.now,
        _ => &cluster.brief_steps,
    };
    blocks.extend((!next.is_empty()).then(|| "**Next**".to_owned()));
    for (step, number) in next.iter().zip(1..) {
        let lead = format!("{number}. ");
        let indent = " ".repeat(lead.len());
        blocks.push(next_step(&lead, step));
        blocks.extend(
            step.alternative
                .iter()
                .map(|other| next_step(&indent, other)),
        );
    }
}

/// A command is an indented block, which nothing on its one line can end.
fn next_step(lead: &str, step: &NextStep) -> String {
    let mark = if step.disruptive {
        "**disruptive** "
    } else {
        ""
    };
    let start = format!("{lead}{mark}{}", text(&step.summary));
    match &step.command {
        Some(command) => format!("{start}:\n\n{}{command}", " ".repeat(lead.len() + 4)),
        None => start + ".",
    }
}

fn table(table: &Table) -> String {
    with_headings(
        table.headings,
        table
            .rows
            .iter()
            .map(|one| row(one.0.iter().map(String::as_str))),
    )
}

fn with_headings(headings: &[&str], rows: impl Iterator<Item = String>) -> String {
    let head = [
        row(headings.iter().copied()),
        "|---".repeat(headings.len()) + "|",
    ];
    Vec::from_iter(head.into_iter().chain(rows)).join("\n")
}

fn row<'a>(cells: impl IntoIterator<Item = &'a str>) -> String {
    String::from_iter(cells.into_iter().map(|cell| format!("| {} ", text(cell)))) + "|"
}

/// A report's text has no line ends. An escape does not keep GitHub from notifying an `@name`, so a
/// word joiner does.
fn text(plain: &str) -> String {
    let escaped = |c: char| match c {
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '~' | '&' | '#' | '$' => {
            format!("\\{c}")
        }
        '@' => "@&#8288;".to_owned(),
        _ => c.to_string(),
    };
    plain.chars().map(escaped).collect()
}
