//! Byte-range replacements, and the record that takes them back.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::model::Digest;

#[derive(Clone, Debug)]
pub(crate) struct Splice {
    pub(super) range: Range<usize>,
    pub(super) text: String,
}

/// Turns an edited text back into the original. It holds only the bytes that were replaced.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Reversal(Vec<Restore>);

/// Replaces `length` bytes at `offset` with `text`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Restore {
    offset: usize,
    length: usize,
    text: String,
}

/// Applies splices, unless they overlap. Insertions at one place keep their order.
pub(crate) fn apply(text: &str, mut splices: Vec<Splice>) -> Option<(String, Reversal)> {
    splices.sort_by_key(|splice| (splice.range.start, splice.range.end));
    let added: usize = splices.iter().map(|splice| splice.text.len()).sum();
    let mut edited = String::with_capacity(text.len() + added);
    let mut reversal = Vec::new();
    let mut copied = 0;
    for Splice { range, text: new } in splices {
        edited.push_str(text.get(copied..range.start)?);
        edited.push_str(&new);
        copied = range.end;
        let old = text.get(range.clone())?.to_owned();
        reversal.push(Restore {
            offset: range.start,
            length: new.len(),
            text: old,
        });
    }
    edited.push_str(text.get(copied..)?);
    Some((edited, Reversal(reversal)))
}

impl Reversal {
    /// Takes back this edit, and then an `earlier` one.
    pub(crate) fn then(mut self, earlier: Self) -> Self {
        self.0.extend(earlier.0);
        self
    }

    /// The text before the edit, provided that the result has the digest of the `original`.
    pub(crate) fn restore(&self, edited: &str, original: &Digest) -> Option<String> {
        let mut text = edited.to_owned();
        for restore in &self.0 {
            let range = restore.offset..restore.offset.checked_add(restore.length)?;
            text.get(range.clone())?;
            text.replace_range(range, &restore.text);
        }
        (Digest::of(&text) == *original).then_some(text)
    }
}
