//! The board of `migrate --all`: where each cluster of a fleet stands.

use console::Style;

use super::table::Table;
use super::traffic::{amount, digits};
use super::types::{Cluster, Migration, OldNodes, PhaseStatus, Report, Traffic, TrafficStatus};
use super::unread;
use super::writer::TextWriter;
use crate::model::Phase;
use crate::support::words::{count, list};

pub(super) fn text(out: &mut TextWriter, report: &Report) {
    table(report).write(out);
    summary(report)
        .iter()
        .for_each(|line| out.line("", line, Style::new().bold()));
}

pub(super) fn table(report: &Report) -> Table {
    let headings = &[
        "CLUSTER",
        "ACCOUNT",
        "LEAVES",
        "PHASE",
        "OLD NODES",
        "PAUSES",
        "CLASSIC",
        "RESULT",
    ];
    Table::of(&report.clusters, headings, cells)
}

pub(super) fn summary(report: &Report) -> Vec<String> {
    let fleet = &report.clusters;
    let with = |test: fn(&Cluster) -> bool| fleet.iter().filter(|one| test(one)).count();
    let underway = with(|one| one.migration.as_ref().is_some_and(|one| one.is_underway));
    let (left, ready) = (
        with(|one| one.migration.is_some()),
        with(|one| one.overview.is_ready == Some(true)),
    );
    let total = format!(
        "{}: {} to begin, {underway} underway, {ready} ready for kops 1.37, {} not known.",
        count(fleet.len(), "cluster"),
        left - underway,
        fleet.len() - left - ready
    );
    let stopped = fleet
        .iter()
        .filter(|one| one.migration.as_ref().is_some_and(|one| one.must_not_stop));
    let stopped = Some(list(stopped.map(|one| &one.name))).filter(|names| !names.is_empty());
    let stopped =
        stopped.map(|names| format!("Not safe to stop before the workers are replaced: {names}."));
    let next = (left > 0)
        .then(|| "For a cluster's next step, run kopsan migrate in its folder.".to_owned());
    [
        Some(total),
        stopped,
        unread::sentence(fleet, &report.unlisted),
        next,
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn cells(cluster: &Cluster) -> Vec<Option<String>> {
    let Some(migration) = &cluster.migration else {
        let if_ready = |word: &str| cluster.overview.is_ready.map(|_| word.to_owned());
        return vec![if_ready("nothing"), if_ready("done"), None, None, None];
    };
    let is_unknown = |test: &dyn Fn(Phase) -> bool| {
        (migration.phases.iter()).any(|one| test(one.id) && one.status == PhaseStatus::Unknown)
    };
    let phase = |next| {
        format!(
            "{next}{}",
            if is_unknown(&|id| id == next) {
                "?"
            } else {
                ""
            }
        )
    };
    vec![
        Some(migration.leaves.join("+")),
        migration.next.map(phase),
        old_nodes(migration),
        match &migration.pauses[..] {
            [] if migration.control_plane.is_none() || is_unknown(&|id| id <= Phase::EditSpec) => {
                None
            }
            [] => Some("no".to_owned()),
            pauses => Some(list(pauses)),
        },
        migration.traffic.as_ref().map(traffic),
    ]
}

fn old_nodes(migration: &Migration) -> Option<String> {
    let [workers, servers]: [OldNodes; 2] = [migration.workers?, migration.control_plane?];
    Some(format!(
        "{} of {}",
        workers.old + servers.old,
        workers.total + servers.total
    ))
}

fn traffic(traffic: &Traffic) -> String {
    match (&traffic.connections, traffic.status) {
        (None, TrafficStatus::NoData) => "no data".to_owned(),
        (None, _) => "unknown".to_owned(),
        (Some(counted), status) => match counted.attempts {
            Some(attempts) => amount(attempts, "attempt"),
            None if status == TrafficStatus::Idle => "idle".to_owned(),
            None if counted.last_day > 0 => format!("{} in 24 h", digits(counted.last_day)),
            None if counted.open > 0 => format!("{} open", digits(counted.open)),
            None => format!("{} in 7 days", digits(counted.last_week)),
        },
    }
}
