//! Parsers for the values of flags.

use std::time::Duration;

use clap::builder::{PathBufValueParser, TypedValueParser};

use crate::files::Input;
use crate::model::FindingId;
use crate::words::list;

pub(crate) fn input() -> impl TypedValueParser<Value = Input> {
    PathBufValueParser::new().map(Input::from)
}

/// `90s`, `2m`, `1m30s`, or a bare number of seconds.
pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    let parsed = text
        .parse()
        .map(Duration::from_secs)
        .or_else(|_| humantime::parse_duration(text));
    match parsed {
        Ok(duration) if duration <= Duration::from_secs(365 * 86_400) => Ok(duration),
        _ => Err("expected a duration of up to a year, such as 500ms, 30s or 10m".to_owned()),
    }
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
