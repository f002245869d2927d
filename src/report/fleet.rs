//! The table that ends the report of several clusters.

use console::Style;

use super::tally::{severity_style, tally};
use super::writer::TextWriter;
use super::{Cluster, Report, Severity, unread};
use crate::kops::DnsMode;
use crate::support::words::count;

const COLUMNS: usize = 7;
const HEADINGS: [&str; COLUMNS] = ["CLUSTER", "ACCOUNT", "KOPS", "DNS", "LB", "EXPIRY", "1.37"];

pub(super) fn table(out: &mut TextWriter, report: &Report) {
    let fleet = &report.clusters;
    let rows: Vec<_> = fleet.iter().map(cells).collect();
    let headings = HEADINGS.map(str::to_owned);
    let widths: [usize; COLUMNS] = std::array::from_fn(|column| {
        rows.iter()
            .chain([&headings])
            .map(|row| row[column].len())
            .max()
            .unwrap_or(0)
    });
    let padded = |row: &[String; COLUMNS]| -> String {
        row.iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:<width$}  "))
            .collect()
    };
    out.gap();
    out.verbatim("", &(padded(&headings) + "RESULT"), Style::new().bold());
    for (cluster, row) in fleet.iter().zip(&rows) {
        let (style, result) = result(cluster);
        out.verbatim(&padded(row), &result, style);
    }
    let with = |code| {
        fleet
            .iter()
            .filter(|cluster| cluster.exit_code() == code)
            .count()
    };
    let mut total = format!(
        "{}: {} without errors, {} to repair, {} failed.",
        count(fleet.len(), "cluster"),
        with(0),
        with(2),
        with(1)
    );
    if let Some(unread) = unread::sentence(fleet, &report.unlisted) {
        total = format!("{total} {unread}");
    }
    out.gap();
    out.line("", &total, Style::new().bold());
}

fn cells(cluster: &Cluster) -> [String; COLUMNS] {
    let overview = &cluster.overview;
    let dns = overview.dns.map(|dns| match dns {
        DnsMode::Gossip => "gossip",
        DnsMode::Private => "private",
        DnsMode::Public => "public",
        DnsMode::None => "none",
    });
    [
        Some(cluster.name.clone()),
        cluster.identity.account.clone(),
        cluster.identity.kops_version.clone(),
        dns.map(str::to_owned),
        overview.class.map(|class| class.to_string()),
        overview.days_left.map(|days| format!("{days}d")),
        overview
            .is_ready
            .map(|is_ready| if is_ready { "ready" } else { "no" }.to_owned()),
    ]
    .map(|cell| cell.unwrap_or_else(|| "-".to_owned()))
}

/// The gravest finding, unless there are steps to count or kopsan could not tell.
fn result(cluster: &Cluster) -> (Style, String) {
    let gravest = cluster
        .findings
        .iter()
        .min_by_key(|finding| std::cmp::Reverse(finding.severity));
    match gravest {
        _ if cluster.error.is_some() || !cluster.steps.is_empty() => tally(cluster),
        Some(finding) if finding.severity > Severity::Info => (
            severity_style(finding.severity),
            format!("{} {}", finding.severity, finding.id),
        ),
        _ => tally(cluster),
    }
}
