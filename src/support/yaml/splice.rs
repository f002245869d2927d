//! Byte-range replacements, and the record that takes them back.

use std::borrow::Cow;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::support::digest::Digest;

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
        let mut text = Cow::Borrowed(edited);
        // The restores of one edit ascend, so each edit takes one pass.
        for edit in self
            .0
            .chunk_by(|a, b| a.offset.saturating_add(a.text.len()) <= b.offset)
        {
            let (mut restored, mut rest) = (String::with_capacity(text.len()), &*text);
            for restore in edit {
                let (kept, replaced) = rest.split_at_checked(restore.offset - restored.len())?;
                restored.extend([kept, &restore.text]);
                rest = replaced.get(restore.length..)?;
            }
            text = Cow::Owned(restored + rest);
        }
        (Digest::of(&*text) == *original).then(|| text.into_owned())
    }
}
