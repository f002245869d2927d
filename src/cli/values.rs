//! Parsers for the values of flags.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use clap::builder::{PathBufValueParser, PossibleValuesParser, TypedValueParser};

use crate::model::{FindingId, Repair, Via};
use crate::support::files::Input;
use crate::support::words::list;

const YEAR: Duration = Duration::from_secs(365 * 86_400);

pub(super) fn input() -> impl TypedValueParser<Value = Input> {
    PathBufValueParser::new().map(Input::from)
}

/// `90s`, `2m`, `1m30s`, or a bare number of seconds.
pub(super) fn duration(text: &str) -> Result<Duration, String> {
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

pub(super) fn image(text: &str) -> Result<String, &'static str> {
    word_of(text, "._-/:@").ok_or("expected an image, such as registry.example.com/busybox:1.37")
}

pub(super) fn secret_key(text: &str) -> Result<String, &'static str> {
    word_of(text, "._-").ok_or("expected the name of a key in the Secret, such as kubeconfig")
}

/// The trimmed text, if it has only letters, digits and some `punctuation`.
fn word_of(text: &str, punctuation: &str) -> Option<String> {
    let word = text.trim();
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || punctuation.contains(c);
    (!word.is_empty() && word.chars().all(is_allowed)).then(|| word.to_owned())
}

pub(super) fn finding(text: &str) -> Result<FindingId, String> {
    let found = FindingId::ALL
        .into_iter()
        .find(|id| id.to_string().eq_ignore_ascii_case(text.trim()));
    found.ok_or_else(|| format!("expected one of {}", list(FindingId::ALL)))
}

pub(super) fn name_server(text: &str) -> Result<SocketAddr, String> {
    let with_default_port = |_| text.parse::<IpAddr>().map(|ip| SocketAddr::new(ip, 53));
    text.parse()
        .or_else(with_default_port)
        .map_err(|_| "expected IP or IP:PORT".to_owned())
}

pub(super) fn repair() -> impl TypedValueParser<Value = Repair> {
    one_of([("kubeconfig", Repair::Kubeconfig), ("cert", Repair::Cert)])
}

pub(super) fn via() -> impl TypedValueParser<Value = Via> {
    one_of([Via::Pod, Via::Ssh, Via::Ssm].map(|via| (via.name(), via)))
}

/// One of a few words, which `--help` and the completions list.
pub(super) fn one_of<T: Copy + Send + Sync + 'static, const N: usize>(
    words: [(&'static str, T); N],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(words.map(|(word, _)| word)).try_map(move |text| {
        let found = words.into_iter().find(|(word, _)| *word == text);
        found.map(|(_, value)| value).ok_or("no such value")
    })
}
