//! Who still uses the Classic load balancer. Scanners count too, so it is evidence for a person and
//! never decides a phase.

use time::{Duration, OffsetDateTime};

use crate::model::{ClassicMetrics, Points};
use crate::support::error::{Error, Result};

#[derive(Debug)]
pub(crate) enum Traffic<'a> {
    Unread(&'a Error),
    /// Not even the number of healthy instances has a point, so silence shows nothing.
    NoData,
    Counted(Connections),
}

#[derive(Debug)]
pub(crate) struct Connections {
    pub(crate) last_hour: u64,
    /// The week, the earliest hour first.
    pub(crate) by_hour: Vec<u64>,
    /// The start of the last minute that had one, or beyond an hour ago, of the last hour.
    pub(crate) last: Option<OffsetDateTime>,
    /// The most that were open at once in the last hour, by AWS's estimate.
    pub(crate) open: u64,
    /// At least so many found no instance since the last hour that had a healthy one.
    pub(crate) attempts: u64,
    pub(crate) last_attempt: Option<OffsetDateTime>,
}

impl<'a> Traffic<'a> {
    pub(super) fn of(read: &'a Result<ClassicMetrics>) -> Self {
        let metrics = match read {
            Ok(metrics) => metrics,
            Err(error) => return Self::Unread(error),
        };
        let (week, hour) = (&metrics.week_by_hour, &metrics.hour_by_minute);
        let all = [
            &week.connections,
            &week.attempts,
            &week.healthy_hosts,
            &hour.connections,
            &hour.attempts,
            &hour.open,
        ];
        if all.iter().all(|points| points.is_empty()) {
            return Self::NoData;
        }
        let in_hour = |hours_ago: i64| {
            let end = metrics.until - Duration::hours(hours_ago);
            let period = end - Duration::HOUR..end;
            sum(week
                .connections
                .iter()
                .filter(|one| period.contains(&one.0)))
        };
        let attached = latest(&week.healthy_hosts);
        let attempts = week.attempts.iter().filter(|one| Some(one.0) >= attached);
        let last_attempt = latest(&hour.attempts).or(latest(&week.attempts));
        Self::Counted(Connections {
            last_hour: sum(&hour.connections),
            by_hour: (0..Duration::WEEK.whole_hours())
                .rev()
                .map(in_hour)
                .collect(),
            last: latest(&hour.connections).or(latest(&week.connections)),
            open: hour
                .open
                .iter()
                .map(|one| one.1.ceil() as u64)
                .max()
                .unwrap_or(0),
            attempts: sum(attempts),
            last_attempt: last_attempt.filter(|at| Some(*at) >= attached),
        })
    }
}

impl Connections {
    pub(crate) fn in_last_hours(&self, hours: usize) -> u64 {
        let latest = self.by_hour.iter().rev().take(hours);
        latest.fold(0, |sum, one| sum.saturating_add(*one))
    }
}

fn sum<'a>(points: impl IntoIterator<Item = &'a (OffsetDateTime, f64)>) -> u64 {
    points.into_iter().map(|one| one.1).sum::<f64>().ceil() as u64
}

fn latest(points: &Points) -> Option<OffsetDateTime> {
    points
        .iter()
        .filter(|one| one.1 > 0.0)
        .map(|one| one.0)
        .max()
}
