//! Keys in the YAML that kops writes, found by line so that every other byte can stay as it is.
//!
//! kops writes block style with sorted keys, and lists that are not indented below their key.

use std::ops::Range;

/// Each key at this indent, with the place of its lines and those of its value.
pub(super) fn entries(text: &str, indent: usize) -> Vec<(&str, Range<usize>)> {
    let mut entries: Vec<(&str, Range<usize>)> = Vec::new();
    let mut end = 0;
    for line in text.split_inclusive('\n') {
        let start = end;
        end += line.len();
        let content = line.trim_start_matches(' ');
        let depth = line.len() - content.len();
        if content.trim().is_empty() || depth < indent {
            continue;
        }
        match (content.split_once(':'), entries.last_mut()) {
            (Some((key, _)), _) if depth == indent && !key.starts_with('-') => {
                entries.push((key, start..end));
            }
            (_, Some((_, lines))) => lines.end = end,
            _ => {}
        }
    }
    entries
}

/// The lines of a key that occurs exactly once at this indent.
pub(super) fn only(text: &str, indent: usize, key: &str) -> Result<Range<usize>, String> {
    let mut found = entries(text, indent);
    found.retain(|(name, _)| *name == key);
    match found.as_slice() {
        [(_, lines)] => Ok(lines.clone()),
        [] => Err(format!("it has no `{key}`")),
        _ => Err(format!("it has `{key}` more than once")),
    }
}

/// The value on the line of a top-level key.
pub(super) fn scalar<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let value = text
        .lines()
        .find_map(|line| line.strip_prefix(key)?.strip_prefix(": "))?;
    Some(unquoted(value))
}

/// The items of a top-level list.
pub(super) fn list<'a>(text: &'a str, key: &str) -> Vec<&'a str> {
    let lines = only(text, 0, key).map_or("", |lines| &text[lines]);
    lines
        .lines()
        .filter_map(|line| line.strip_prefix("- "))
        .map(unquoted)
        .collect()
}

fn unquoted(value: &str) -> &str {
    value.trim().trim_matches(['"', '\''])
}
