//! The table that ends the report of several clusters.

use console::Style;

use super::table::Table;
use super::types::{Cluster, Report};
use super::unread;
use super::writer::TextWriter;
use crate::kops::DnsMode;
use crate::support::words::{count, list};

pub(super) fn text(out: &mut TextWriter, report: &Report) {
    table(report).write(out);
    out.line("", &total(report), Style::new().bold());
}

pub(super) fn table(report: &Report) -> Table {
    let headings = &[
        "CLUSTER", "ACCOUNT", "KOPS", "DNS", "LB", "EXPIRY", "1.37", "RESULT",
    ];
    Table::of(&report.clusters, headings, cells)
}

pub(super) fn total(report: &Report) -> String {
    let fleet = &report.clusters;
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
    let unconfirmed = fleet
        .iter()
        .filter(|one| one.exit_code() == 0 && one.unconfirmed.is_some());
    if let unconfirmed @ 1.. = unconfirmed.count() {
        total += &format!(
            " In {unconfirmed} of them, the API was not seen to be ready or the workers to have joined."
        );
    }
    if let Some(unread) = unread::sentence(fleet, &report.unlisted) {
        total = format!("{total} {unread}");
    }
    total
}

fn cells(cluster: &Cluster) -> Vec<Option<String>> {
    let overview = &cluster.overview;
    let dns = overview.dns.map(|dns| match dns {
        DnsMode::Gossip => "gossip",
        DnsMode::Private => "private",
        DnsMode::Public => "public",
        DnsMode::None => "none",
    });
    let migration = cluster.migration.as_ref();
    let phase = migration
        .filter(|one| one.is_underway)
        .and_then(|one| one.next);
    let pauses = migration
        .filter(|one| !one.pauses.is_empty())
        .map(|_| "will pause".to_owned());
    let more = list(
        phase
            .map(|phase| format!("at {phase}"))
            .into_iter()
            .chain(pauses),
    );
    vec![
        cluster.identity.kops_version.clone(),
        dns.map(str::to_owned),
        match migration.and_then(|one| one.stage.as_deref()) {
            Some("detach") => Some("Network+detached".to_owned()),
            Some(_) => Some("Network+Classic".to_owned()),
            None => overview.class.map(|class| class.to_string()),
        },
        overview.days_left.map(|days| format!("{days}d")),
        overview.is_ready.map(|is_ready| match is_ready {
            true => "ready".to_owned(),
            false if more.is_empty() => "no".to_owned(),
            false => format!("no ({more})"),
        }),
    ]
}
