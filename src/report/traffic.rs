//! The Classic load balancer's traffic in words, and as a chart.

use time::OffsetDateTime;

use super::types::{Connections, Traffic, TrafficStatus};
use crate::model::ClassicStage;
use crate::resolve::{self, Cluster};
use crate::support::words::{inert, moment};

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const HOURS_IN_A_BAR: usize = 4;
const WHOSE: &str = "To learn whose they are, turn on the load balancer's access logs, or search the API server's audit log \
    for its private addresses. Scanners count too, and so does kopsan until your kubeconfig has moved.";

pub(super) fn report(cluster: &Cluster<'_>, traffic: &resolve::Traffic<'_>) -> Traffic {
    let without_figures = |status, detail: &str, why: String| Traffic {
        status,
        detail: inert(&format!("{detail}: {why}")),
        brief: detail.to_owned(),
        connections: None,
        lines: vec![inert(&format!(
            "Who still uses the Classic load balancer is not known: {why}"
        ))],
    };
    match traffic {
        resolve::Traffic::Unread(error) => {
            without_figures(TrafficStatus::Unknown, "traffic unknown", error.to_string())
        }
        resolve::Traffic::NoData => without_figures(
            TrafficStatus::NoData,
            "no data",
            "CloudWatch has no point of it from the last week, which is not the same as idle."
                .to_owned(),
        ),
        resolve::Traffic::Counted(counted) => with_figures(cluster, counted),
    }
}

fn with_figures(cluster: &Cluster<'_>, counted: &resolve::Connections) -> Traffic {
    let is_detached = cluster
        .migration
        .as_ref()
        .is_some_and(|one| one.applied == Some(ClassicStage::Detach));
    let last_attempt = counted.last_attempt.filter(|_| is_detached);
    let (day, week) = (counted.in_last_hours(24), counted.in_last_hours(usize::MAX));
    let is_active = counted.last.or(last_attempt).is_some() || counted.open > 0;
    let the_last = |at: Option<OffsetDateTime>| {
        at.map_or(String::new(), |at| {
            format!(", the last {}", ago(cluster.now, at))
        })
    };
    let attempts = match last_attempt {
        Some(_) => format!(
            "at least {} since detach{}",
            amount(counted.attempts.max(1), "attempt"),
            the_last(last_attempt)
        ),
        None => "no attempt since detach".to_owned(),
    };
    let open = format!(
        "about {} open in the last hour",
        amount(counted.open, "connection")
    );
    let detail = match counted.last {
        _ if is_detached => attempts.clone(),
        Some(_) if day > 0 || counted.open == 0 => format!(
            "{} in 24 h{}",
            amount(day, "connection"),
            the_last(counted.last)
        ),
        _ if counted.open > 0 => open.clone(),
        _ => "idle for 7 days".to_owned(),
    };
    let lines = [
        Some(format!(
            "Classic load balancer: {} in the last hour, {} in 24 h, {} in 7 days{}.",
            amount(counted.last_hour, "connection"),
            digits(day),
            digits(week),
            the_last(counted.last)
        )),
        (week > 0).then(|| format!("7 days ago {} now", chart(&counted.by_hour))),
        (counted.open > 0)
            .then(|| format!("It had {open}. A watch is one connection, however long it lasts.")),
        is_detached.then(|| format!("It has had {attempts}.")),
        is_active.then(|| WHOSE.to_owned()),
    ];
    Traffic {
        status: if is_active {
            TrafficStatus::Active
        } else {
            TrafficStatus::Idle
        },
        brief: detail.clone(),
        detail,
        connections: Some(Connections {
            last_hour: counted.last_hour,
            last_day: day,
            last_week: week,
            by_hour: counted.by_hour.clone(),
            last: counted.last.map(moment),
            open: counted.open,
            attempts: is_detached.then_some(counted.attempts),
            last_attempt: last_attempt.map(moment),
        }),
        lines: lines.into_iter().flatten().collect(),
    }
}

/// A single connection gets the lowest bar, and none gets a dot.
fn chart(by_hour: &[u64]) -> String {
    let sums = by_hour
        .chunks(HOURS_IN_A_BAR)
        .map(|hours| hours.iter().map(|one| u128::from(*one)).sum::<u128>());
    let most = sums.clone().max().unwrap_or(0);
    let bar = |sum: u128| match sum {
        0 => '·',
        _ => BARS[(sum * BARS.len() as u128).div_ceil(most) as usize - 1],
    };
    sums.map(bar).collect()
}

fn ago(now: OffsetDateTime, at: OffsetDateTime) -> String {
    match (now - at).whole_minutes().max(0) {
        minutes @ ..60 => format!("{minutes} min ago"),
        minutes @ ..2880 => format!("about {} h ago", minutes / 60),
        minutes => format!("{} days ago", minutes / 1440),
    }
}

pub(super) fn amount(number: u64, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        digits(number),
        if number == 1 { "" } else { "s" }
    )
}

/// `1,204`.
pub(super) fn digits(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", digits(thousands), number % 1000),
    }
}
