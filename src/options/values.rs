//! Parsers for the values of flags.

use std::time::Duration;

use clap::builder::{PathBufValueParser, TypedValueParser};

use crate::model::FindingId;
use crate::support::files::Input;
use crate::support::words::list;

const YEAR: Duration = Duration::from_secs(365 * 86_400);

pub(crate) fn input() -> impl TypedValueParser<Value = Input> {
    PathBufValueParser::new().map(Input::from)
}

/// `90s`, `2m`, `1m30s`, or a bare number of seconds.
pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    duration_up_to(text, YEAR)
        .ok_or("expected a duration of up to a year, such as 500ms, 30s or 10m".into())
}

pub(super) fn long_duration(text: &str) -> Result<Duration, String> {
    duration_up_to(text, 100 * YEAR).ok_or("expected a duration, such as 60d or 1y".into())
}

fn duration_up_to(text: &str, most: Duration) -> Option<Duration> {
    let text = text.trim();
    let parsed = text.parse().map(Duration::from_secs);
    let duration = parsed.or_else(|_| humantime::parse_duration(text)).ok()?;
    (duration <= most).then_some(duration)
}

pub(super) fn region(text: &str) -> Result<String, String> {
    let region = text.trim().to_ascii_lowercase();
    let is_valid = region.contains('-')
        && region
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '-');
    if is_valid {
        Ok(region)
    } else {
        Err("expected a region, such as us-east-1".to_owned())
    }
}

pub(super) fn finding(text: &str) -> Result<FindingId, String> {
    let found = FindingId::ALL
        .into_iter()
        .find(|id| id.to_string().eq_ignore_ascii_case(text.trim()));
    found.ok_or_else(|| format!("expected one of {}", list(FindingId::ALL)))
}
