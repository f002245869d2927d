//! Works out the splices for an edit, in the style of the text around it.
//!
//! Nothing here proves that an edit means what was intended. Callers parse the result and compare.

use std::collections::BTreeSet;
use std::ops::Range;

use super::parse::{Kind, Style};
use super::{Node, Scalar, Splice};

/// A value to write. An empty text or `false` is written as no key at all, which means the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Value<'a> {
    Text(&'a str),
    Bool(bool),
}

impl Value<'_> {
    fn is_unset(self) -> bool {
        matches!(self, Self::Text("") | Self::Bool(false))
    }
}

/// Sets, adds or removes keys of one mapping.
pub(crate) fn set_keys(mapping: Node<'_>, changes: &[(&str, Value<'_>)]) -> Option<Vec<Splice>> {
    let mapping = mapping.resolved();
    let Kind::Mapping { flow } = mapping.slot().kind else {
        return None;
    };
    let pairs: Vec<_> = mapping.pairs().collect();
    let mut splices = Vec::new();
    let mut removed = vec![false; pairs.len()];
    let mut added = Vec::new();
    for &(name, value) in changes {
        let is_own = |key: Node<'_>| key.value() == Some(name);
        let merges = |&(key, merged): &(Node<'_>, Node<'_>)| {
            let mut found = false;
            if key.is_merge_key() {
                merged.each_merged_entry(&mut |key, _| found |= key == name);
            }
            found
        };
        if value.is_unset() && !pairs.iter().any(merges) {
            for (gone, (key, _)) in removed.iter_mut().zip(&pairs) {
                *gone |= is_own(*key);
            }
            continue;
        }
        match pairs.iter().rfind(|pair| is_own(pair.0) || merges(pair)) {
            Some(&(key, old)) if is_own(key) => splices.push(replace(key, old, value, flow)),
            _ => added.push((name, value)),
        }
    }
    for index in (0..pairs.len()).filter(|index| removed[*index]) {
        let range = if !flow {
            block_pair(pairs[index])
        } else if removed[..index].contains(&false) {
            pairs[index - 1].1.range().end..pairs[index].1.range().end
        } else {
            pairs[index].0.range().start..pairs.get(index + 1)?.0.range().start
        };
        splices.push(Splice {
            range,
            text: String::new(),
        });
    }
    let last_kept = pairs[removed.iter().rposition(|gone| !gone)?];
    splices.extend(
        added
            .into_iter()
            .map(|(name, value)| insert(last_kept, name, value, flow)),
    );
    Some(splices)
}

/// Adds a mapping of texts to the end of a sequence of mappings.
pub(crate) fn append(sequence: Node<'_>, entries: &[(&str, &str)]) -> Option<Splice> {
    let text = sequence.text;
    let last = sequence.items().last()?;
    if sequence.resolved().slot().kind == (Kind::Sequence { flow: true }) {
        let pairs: Vec<_> = entries
            .iter()
            .map(|(k, v)| format!("{}: {}", json(k), json(v)))
            .collect();
        let at = last.range().end;
        return Some(Splice {
            range: at..at,
            text: format!(", {{{}}}", pairs.join(", ")),
        });
    }
    let dash = text[..last.range().start].rfind('-')?;
    let indent = " ".repeat(dash - line_start(text, dash));
    let lines = entries.iter().enumerate().map(|(index, (key, value))| {
        let lead = if index == 0 { '-' } else { ' ' };
        let value = written(Value::Text(value), Style::Plain, false);
        format!("{}{indent}{lead} {key}: {value}", line_break(text, dash))
    });
    let at = line_end(text, last.range().end);
    Some(Splice {
        range: at..at,
        text: lines.collect(),
    })
}

/// The nodes that [`set_keys`] may rewrite: the mapping, and its own values for `keys`.
pub(crate) fn touched<'a>(mapping: Node<'a>, keys: impl Iterator<Item = &'a str>) -> Vec<Node<'a>> {
    let keys: Vec<_> = keys.map(Some).collect();
    let values = mapping
        .pairs()
        .filter(|(key, _)| keys.contains(&key.value()));
    values
        .map(|(_, value)| value)
        .chain([mapping.resolved()])
        .collect()
}

/// Replaces every alias through which an edit of `nodes` would show with a copy of what it
/// stands for today.
pub(crate) fn detach(root: Node<'_>, nodes: &[Node<'_>]) -> Vec<Splice> {
    let mut shared: BTreeSet<u32> = nodes.iter().map(|node| node.index).collect();
    let mut splices = Vec::new();
    for index in 0..root.slot().next {
        let alias = Node { index, ..root };
        let target = alias.resolved();
        let reach = target.index..target.slot().next;
        if target.index != index && shared.range(reach).next().is_some() {
            // An alias to something that contains this alias shows the edit too.
            shared.insert(index);
            splices.push(Splice {
                range: alias.range(),
                text: copy(target),
            });
        }
    }
    splices
}

fn copy(node: Node<'_>) -> String {
    match node.scalar() {
        Some(Scalar::Null) => "null".to_owned(),
        Some(Scalar::Bool(value)) => value.to_string(),
        Some(Scalar::Number(number)) => number.to_owned(),
        Some(Scalar::Text(text)) => json(text),
        None if node.is_sequence() => {
            format!(
                "[{}]",
                node.items().map(copy).collect::<Vec<_>>().join(", ")
            )
        }
        None => {
            let entries = node.entries().into_iter();
            let pairs = entries.map(|(key, value)| format!("{}: {}", json(key), copy(value)));
            format!("{{{}}}", pairs.collect::<Vec<_>>().join(", "))
        }
    }
}

fn replace(key: Node<'_>, old: Node<'_>, value: Value<'_>, flow: bool) -> Splice {
    let range = old.range();
    match (style(old), value) {
        (Style::Absent, _) => Splice {
            range,
            text: format!(" {}", written(value, Style::Plain, flow)),
        },
        (Style::Block, Value::Text(new))
            if !new.is_empty() && old.value().is_some_and(|old| !old.contains('\n')) =>
        {
            // The header stays, and only the text below it changes.
            let header_end = line_end(old.text, key.range().end)
                .max(range.start)
                .min(range.end);
            let start = range.end - old.text[header_end..range.end].trim_start().len();
            Splice {
                range: start..range.end,
                text: new.to_owned(),
            }
        }
        // A block scalar ends in a line break, which would become part of the new value.
        (Style::Block, _) => Splice {
            range: key.range().end..range.end,
            text: format!(": {}", written(value, Style::Plain, flow)),
        },
        // JSON's null must give way to a quoted string.
        (_, _) if old.is_null() => Splice {
            range,
            text: written(value, style(key), flow),
        },
        (style, _) => Splice {
            range,
            text: written(value, style, flow),
        },
    }
}

fn insert((key, old): (Node<'_>, Node<'_>), name: &str, value: Value<'_>, flow: bool) -> Splice {
    let text = key.text;
    let start = key.range().start;
    let new_line = |indent: &str| format!("{}{indent}", line_break(text, start));
    let colon = match text.get(key.range().end..old.range().start) {
        Some(colon @ (":" | " : ")) if flow => colon,
        _ => ": ",
    };
    // JSON may be one long line, so a flow mapping looks back no further than its indent.
    let unindented = text[..start].trim_end_matches([' ', '\t']);
    let (at, before) = if !flow {
        let column = text[line_start(text, start)..start].chars().count();
        (
            line_end(text, old.range().end),
            new_line(&" ".repeat(column)),
        )
    } else if unindented.ends_with(['\n', '\r']) {
        let indent = &text[unindented.len()..start];
        (old.range().end, format!(",{}", new_line(indent)))
    } else {
        let comma = if colon == ":" { "," } else { ", " };
        (old.range().end, comma.to_owned())
    };
    let value_style = if style(key) == Style::Double {
        Style::Double
    } else {
        style(old)
    };
    let name = written(Value::Text(name), style(key), flow);
    Splice {
        range: at..at,
        text: format!("{before}{name}{colon}{}", written(value, value_style, flow)),
    }
}

/// A pair's lines with the break before them; just the pair, if a comment or a dash shares them.
fn block_pair((key, value): (Node<'_>, Node<'_>)) -> Range<usize> {
    let text = key.text;
    let (start, end) = (key.range().start, value.range().end);
    let before = text[..start].trim_end_matches(' ');
    let after = &text[end..line_end(text, end)];
    match before
        .strip_suffix("\r\n")
        .or_else(|| before.strip_suffix(['\n', '\r']))
    {
        Some(before) if after.trim().is_empty() => before.len()..end + after.len(),
        _ => start..end + after.len() - after.trim_start().len(),
    }
}

fn style(node: Node<'_>) -> Style {
    match node.slot().kind {
        Kind::Scalar { style, .. } => style,
        _ => Style::Plain,
    }
}

fn written(value: Value<'_>, style: Style, flow: bool) -> String {
    let text = match value {
        Value::Bool(value) => return value.to_string(),
        Value::Text(text) => text,
    };
    let harmless =
        |c: char| c.is_ascii_alphanumeric() || "-._/:+=".contains(c) || (!flow && "[]".contains(c));
    let can_be_plain = text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && !text.ends_with(':')
        && text.chars().all(harmless)
        && Scalar::of_plain(text) == Scalar::Text(text);
    match style {
        Style::Single if !text.contains(char::is_control) => {
            format!("'{}'", text.replace('\'', "''"))
        }
        Style::Plain | Style::Absent | Style::Block if can_be_plain => text.to_owned(),
        _ => json(text),
    }
}

/// A JSON string is a valid double-quoted YAML scalar.
fn json(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

pub(super) fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind(['\n', '\r']).map_or(0, |found| found + 1)
}

fn line_end(text: &str, at: usize) -> usize {
    text[at..]
        .find(['\n', '\r'])
        .map_or(text.len(), |found| at + found)
}

/// The kind of line break that comes before `at`.
fn line_break(text: &str, at: usize) -> &'static str {
    let before = &text[..line_start(text, at)];
    ["\r\n", "\r"]
        .into_iter()
        .find(|ending| before.ends_with(ending))
        .unwrap_or("\n")
}
