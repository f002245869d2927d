//! Reading a parsed document: aliases, merge keys and scalar types as go-yaml resolves them.

use std::collections::BTreeMap;
use std::ops::Range;

use super::parse::{Kind, Slot, Style, Tree};

/// One node of a [`Tree`]. The readers see through an alias.
#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    pub(super) tree: &'a Tree,
    pub(super) text: &'a str,
    pub(super) index: u32,
}

/// Names a node of one tree without borrowing it. Later nodes are greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct NodeId(u32);

/// A scalar by the rules of YAML 1.1, in which an unquoted `no` is a boolean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scalar<'a> {
    Null,
    Bool(bool),
    Number(&'a str),
    Text(&'a str),
}

impl Tree {
    /// The top node, if the document has any content. `text` is what was parsed.
    pub(crate) fn root<'a>(&'a self, text: &'a str) -> Option<Node<'a>> {
        (!self.slots.is_empty()).then_some(Node {
            tree: self,
            text,
            index: 0,
        })
    }
}

impl<'a> Scalar<'a> {
    pub(super) fn of_plain(text: &'a str) -> Self {
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
                Self::Bool(true)
            }
            "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off"
            | "OFF" => Self::Bool(false),
            _ if is_number(text) => Self::Number(text),
            _ => Self::Text(text),
        }
    }
}

fn is_number(text: &str) -> bool {
    let unsigned = text.trim_start_matches(['+', '-']);
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return false;
    }
    let digits = unsigned.replace('_', "");
    let in_radix = |prefix, radix| {
        digits
            .strip_prefix(prefix)
            .is_some_and(|rest| u64::from_str_radix(rest, radix).is_ok())
    };
    digits.parse::<f64>().is_ok_and(f64::is_finite)
        || in_radix("0x", 16)
        || in_radix("0o", 8)
        || in_radix("0b", 2)
}

impl<'a> Node<'a> {
    pub(crate) fn id(self) -> NodeId {
        NodeId(self.index)
    }

    /// Another node of the same tree.
    pub(crate) fn at(self, NodeId(index): NodeId) -> Self {
        Self { index, ..self }
    }

    pub(crate) fn scalar(self) -> Option<Scalar<'a>> {
        let node = self.resolved();
        let value = node.value()?;
        Some(match node.slot().kind {
            Kind::Scalar {
                style: Style::Plain | Style::Absent,
                text: false,
                ..
            } => Scalar::of_plain(value),
            _ => Scalar::Text(value),
        })
    }

    /// A scalar's characters, whatever its type.
    pub(crate) fn value(self) -> Option<&'a str> {
        let node = self.resolved();
        let Kind::Scalar { style, decoded, .. } = node.slot().kind else {
            return None;
        };
        let written = &self.text[node.range()];
        match (self.tree.decoded.get(decoded as usize), style) {
            (Some(value), _) => Some(value),
            (None, Style::Single | Style::Double) => written.get(1..written.len() - 1),
            (None, _) => Some(written),
        }
    }

    pub(crate) fn is_null(self) -> bool {
        self.scalar() == Some(Scalar::Null)
    }

    pub(crate) fn is_mapping(self) -> bool {
        matches!(self.resolved().slot().kind, Kind::Mapping { .. })
    }

    pub(crate) fn is_sequence(self) -> bool {
        matches!(self.resolved().slot().kind, Kind::Sequence { .. })
    }

    /// A sequence's items; nothing for any other node.
    pub(crate) fn items(self) -> impl Iterator<Item = Self> {
        let is_sequence = self.is_sequence();
        self.resolved().children().take_while(move |_| is_sequence)
    }

    /// A mapping's value for `key`.
    pub(crate) fn get(self, key: &str) -> Option<Self> {
        self.get_all([key])[0]
    }

    /// A mapping's value for each of `keys`, in one pass.
    pub(crate) fn get_all<const N: usize>(self, keys: [&str; N]) -> [Option<Self>; N] {
        let mut found = [None; N];
        self.each_entry(&mut |name, value| {
            if let Some(position) = keys.iter().position(|key| *key == name) {
                found[position] = Some(value);
            }
        });
        found
    }

    /// The line on which it starts, counted from 1.
    pub(crate) fn line(self) -> usize {
        self.text[..self.range().start]
            .bytes()
            .filter(|byte| *byte == b'\n')
            .count()
            + 1
    }

    /// Whether both mean the same.
    pub(crate) fn same(self, other: Node<'_>) -> bool {
        self.is_written_as(other) || self.same_but_for(other, &[])
    }

    /// Whether both have the same text, parsed into the same nodes, and no alias. That holds for
    /// nearly all of an edited file, and takes one pass to tell.
    fn is_written_as(self, other: Node<'_>) -> bool {
        let (first, second) = (self.slot(), other.slot());
        let these = &self.tree.slots[self.index as usize..first.next as usize];
        let those = &other.tree.slots[other.index as usize..second.next as usize];
        let position = |slot: &Slot, top: Slot| {
            let from_top = |at: u32| at.wrapping_sub(top.start);
            (
                from_top(slot.start),
                from_top(slot.end),
                top.next - slot.next,
            )
        };
        let agree = |(one, two): (&Slot, &Slot)| {
            position(one, first) == position(two, second)
                && first.start <= one.start
                && one.end <= first.end
                && match (one.kind, two.kind) {
                    (
                        Kind::Scalar {
                            style: a,
                            text: x,
                            decoded: i,
                        },
                        Kind::Scalar {
                            style: b,
                            text: y,
                            decoded: j,
                        },
                    ) => {
                        (a, x, self.tree.decoded.get(i as usize))
                            == (b, y, other.tree.decoded.get(j as usize))
                    }
                    (Kind::Alias { .. }, _) => false,
                    (a, b) => a == b,
                }
        };
        these.len() == those.len()
            && self.text[self.range()] == other.text[other.range()]
            && these.iter().zip(those).all(agree)
    }

    /// Whether both mean the same, apart from some keys of this mapping itself.
    pub(crate) fn same_but_for(self, other: Node<'_>, keys: &[&str]) -> bool {
        if self.is_mapping() && other.is_mapping() {
            let (mut these, mut those) = (self.entries(), other.entries());
            these.retain(|key, _| !keys.contains(key));
            those.retain(|key, _| !keys.contains(key));
            these.len() == those.len()
                && these
                    .iter()
                    .zip(those)
                    .all(|((a, x), (b, y))| *a == b && x.same(y))
        } else if self.is_sequence() && other.is_sequence() {
            self.items().count() == other.items().count()
                && self.items().zip(other.items()).all(|(a, b)| a.same(b))
        } else {
            self.scalar()
                .is_some_and(|scalar| Some(scalar) == other.scalar())
        }
    }

    pub(crate) fn entries(self) -> BTreeMap<&'a str, Self> {
        let mut entries = BTreeMap::new();
        self.each_entry(&mut |key, value| {
            entries.insert(key, value);
        });
        entries
    }

    /// Visits entries so that the last one for a key wins. As in the go-yaml 2 that kubectl
    /// uses, a merge overrides the keys that are written above it.
    pub(super) fn each_entry(self, visit: &mut dyn FnMut(&'a str, Self)) {
        for (key, value) in self.pairs() {
            match key.value() {
                Some("<<") if key.is_merge_key() => value.each_merged_entry(visit),
                Some(name) => visit(name, value),
                None => visit(&self.text[key.range()], value),
            }
        }
    }

    /// Visits what the value of a `<<` key brings in.
    pub(super) fn each_merged_entry(self, visit: &mut dyn FnMut(&'a str, Self)) {
        self.each_entry(visit);
        for mapping in self.items().collect::<Vec<_>>().into_iter().rev() {
            mapping.each_entry(visit);
        }
    }

    pub(super) fn is_merge_key(self) -> bool {
        matches!(
            self.slot().kind,
            Kind::Scalar {
                style: Style::Plain,
                ..
            }
        ) && self.value() == Some("<<")
    }

    /// The keys and values written in a mapping itself.
    pub(super) fn pairs(self) -> impl Iterator<Item = (Self, Self)> {
        let is_mapping = self.is_mapping();
        let mut children = self.resolved().children().take_while(move |_| is_mapping);
        std::iter::from_fn(move || Some((children.next()?, children.next()?)))
    }

    pub(super) fn children(self) -> impl Iterator<Item = Self> {
        let end = self.slot().next;
        let within = move |index| (index < end).then_some(Self { index, ..self });
        std::iter::successors(within(self.index + 1), move |child| {
            within(child.slot().next)
        })
    }

    pub(super) fn resolved(self) -> Self {
        match self.slot().kind {
            Kind::Alias { target } => Self {
                index: target,
                ..self
            },
            _ => self,
        }
    }

    pub(super) fn slot(self) -> Slot {
        self.tree.slots[self.index as usize]
    }

    pub(super) fn range(self) -> Range<usize> {
        let slot = self.slot();
        slot.start as usize..slot.end as usize
    }
}
