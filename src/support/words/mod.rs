//! Helpers that put values into sentences and commands, and keep outside text inert there.

mod secrets;

use std::fmt::Display;

pub(crate) use secrets::{
    NOT_SHOWN, has_password, is_content, is_secret, masked, shown_path, without_password,
};
use time::OffsetDateTime;

/// `a, b, c`.
pub(crate) fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ")
}

/// `1 step`, `2 steps`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// RFC 3339, in UTC.
pub(crate) fn moment(time: OffsetDateTime) -> String {
    let time = time.to_offset(time::UtcOffset::UTC);
    format!(
        "{}T{:02}:{:02}:{:02}Z",
        time.date(),
        time.hour(),
        time.minute(),
        time.second()
    )
}

/// One shell word, for a command that the user may paste.
pub(crate) fn quoted(word: impl Display) -> String {
    let word = escaped(&word.to_string());
    shlex::try_quote(&word).map_or_else(|_| word.clone(), Into::into)
}

/// One line that no terminal, XML parser or CI runner will act on, and that quotes no secret.
pub(crate) fn inert(text: &str) -> String {
    escaped(&masked(text))
}

fn escaped(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if c.is_control() || reorders || matches!(c, '\u{fffe}' | '\u{ffff}') {
            line.extend(c.escape_default());
        } else {
            line.push(c);
        }
    }
    // GitHub's and Azure's runners obey these anywhere in a line, and `::` at its start.
    let line = line.replace("##[", "## [").replace("##vso[", "## vso[");
    if line.trim_start().starts_with("::") {
        line.replacen("::", "\\::", 1)
    } else {
        line
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_sequences_become_text() {
        assert_eq!(
            inert("a\x1b[2J\n::error::b\u{202e}"),
            r"a\u{1b}[2J\n::error::b\u{202e}"
        );
        assert_eq!(
            inert("::add-mask::x ##[error]"),
            r"\::add-mask::x ## [error]"
        );
    }
}
