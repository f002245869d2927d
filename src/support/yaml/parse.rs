//! Parses the first YAML document of a text into a flat tree, within stated limits.

use granit_parser::{Event, Parser, ScalarStyle, StructureStyle};

const MAX_DEPTH: u32 = 128;
/// About 200,000 clusters, each with a context and a user.
pub(super) const MAX_NODES: usize = 8_000_000;
/// How many nodes, and how many bytes of scalars, all aliases together may stand for.
const MAX_ALIASED_NODES: u64 = 1_000_000;
const MAX_ALIASED_BYTES: u64 = 64 << 20;

pub(super) const NOT_DECODED: u32 = u32::MAX;

/// The nodes of a document in the order of the text. Aliases are never expanded.
#[derive(Debug, Default)]
pub(crate) struct Tree {
    pub(super) slots: Vec<Slot>,
    /// Scalars whose value is not a plain slice of the text.
    pub(super) decoded: Vec<Box<str>>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Slot {
    pub(super) start: u32,
    pub(super) end: u32,
    /// The first slot after this node and all that it contains.
    pub(super) next: u32,
    pub(super) kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// `decoded` indexes [`Tree::decoded`], or is [`NOT_DECODED`]. `text` is set by a `!!str` tag.
    Scalar {
        style: Style,
        text: bool,
        decoded: u32,
    },
    Mapping {
        flow: bool,
    },
    Sequence {
        flow: bool,
    },
    Alias {
        target: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Style {
    /// Nothing is written, as after `key:`.
    Absent,
    Plain,
    Single,
    Double,
    Block,
}

/// What a node would amount to with its aliases expanded.
#[derive(Clone, Copy, Default)]
struct Weight {
    nodes: u64,
    bytes: u64,
    depth: u32,
}

impl Tree {
    /// The error names the line, and never quotes the text, which may be secret.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let mut builder = Builder {
            text,
            ..Builder::default()
        };
        let options = granit_parser::options! { emit_comments: false };
        for next in Parser::new_from_str_with_options(text, options) {
            let (event, span) = next.map_err(|error| {
                let cause = error.info();
                let cause = if cause.contains("recursion limit") {
                    too_deep()
                } else {
                    cause
                };
                format!("line {}: {cause}", error.marker().line())
            })?;
            if matches!(event, Event::DocumentEnd { .. }) {
                break;
            }
            let range = span.byte_range().unwrap_or_default();
            builder
                .take(event, range.start, range.end.max(range.start))
                .map_err(|cause| format!("line {}: {cause}", span.start.line()))?;
        }
        Ok(builder.tree)
    }
}

#[derive(Default)]
struct Builder<'a> {
    text: &'a str,
    tree: Tree,
    /// The collections that have begun and not ended: slot, anchor id and weight so far.
    open: Vec<(usize, usize, Weight)>,
    /// Finished nodes, by anchor id.
    anchors: std::collections::HashMap<usize, (u32, Weight)>,
    aliased: Weight,
    /// Where the last written node ended.
    last_end: usize,
}

impl Builder<'_> {
    fn take(&mut self, event: Event<'_>, start: usize, end: usize) -> Result<(), String> {
        match event {
            Event::Scalar {
                value,
                style,
                anchor_id,
                tag,
                ..
            } => {
                let is_text = tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                let slot = self.scalar(&value, style, is_text, start, end)?;
                self.finish(
                    slot,
                    anchor_id,
                    Weight {
                        nodes: 1,
                        bytes: value.len() as u64,
                        depth: 0,
                    },
                )
            }
            Event::Alias { anchor_id, .. } => {
                let (target, weight) = *self
                    .anchors
                    .get(&anchor_id)
                    .ok_or("an anchor contains an alias to itself")?;
                self.aliased.nodes += weight.nodes;
                self.aliased.bytes += weight.bytes;
                if self.aliased.nodes > MAX_ALIASED_NODES || self.aliased.bytes > MAX_ALIASED_BYTES
                {
                    return Err("aliases expand past the limit of a million nodes or 64 MiB".into());
                }
                self.last_end = end;
                let slot = self.push(Kind::Alias { target }, start, end)?;
                self.finish(slot, 0, weight)
            }
            Event::MappingStart {
                style, anchor_id, ..
            } => self.begin(
                Kind::Mapping {
                    flow: style == StructureStyle::Flow,
                },
                anchor_id,
                start,
            ),
            Event::SequenceStart {
                style, anchor_id, ..
            } => self.begin(
                Kind::Sequence {
                    flow: style == StructureStyle::Flow,
                },
                anchor_id,
                start,
            ),
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                let (index, anchor, weight) = self.open.pop().ok_or("unbalanced brackets")?;
                let next = self.tree.slots.len() as u32;
                let slot = &mut self.tree.slots[index];
                let bracket = matches!(self.text.as_bytes().get(start), Some(b'}' | b']'));
                if bracket
                    && matches!(slot.kind, Kind::Mapping { flow } | Kind::Sequence { flow } if flow)
                {
                    self.last_end = start + 1;
                }
                slot.end = (self.last_end as u32).max(slot.start);
                slot.next = next;
                self.finish(
                    index,
                    anchor,
                    Weight {
                        depth: weight.depth + 1,
                        ..weight
                    },
                )
            }
            _ => Ok(()),
        }
    }

    fn scalar(
        &mut self,
        value: &str,
        style: ScalarStyle,
        is_text: bool,
        mut start: usize,
        mut end: usize,
    ) -> Result<usize, String> {
        let written = self
            .text
            .get(start..end)
            .ok_or("the parser lost its place")?;
        let (style, slice) = match style {
            ScalarStyle::Plain { .. }
                if matches!(value, "" | "~") && (written != "~" || value.is_empty()) =>
            {
                // The text before ends with the colon of its key, if there is one.
                let rest = self.text.get(self.last_end..).unwrap_or_default();
                let gap = rest.len() - rest.trim_start_matches([' ', '\t']).len();
                start = self.last_end
                    + if rest[gap..].starts_with(':') {
                        gap + 1
                    } else {
                        0
                    };
                end = start;
                (Style::Absent, None)
            }
            ScalarStyle::Plain { .. } => (Style::Plain, Some(written)),
            ScalarStyle::SingleQuoted { .. } => {
                (Style::Single, written.get(1..written.len().max(1) - 1))
            }
            ScalarStyle::DoubleQuoted { .. } => {
                (Style::Double, written.get(1..written.len().max(1) - 1))
            }
            _ => {
                end = start + written.trim_end().len();
                (Style::Block, None)
            }
        };
        let same = |slice: &str| std::ptr::eq(slice, value) || slice == value;
        let mut decoded = NOT_DECODED;
        if style != Style::Absent && !slice.is_some_and(same) {
            decoded = self.tree.decoded.len() as u32;
            self.tree.decoded.push(value.into());
        }
        self.last_end = end;
        self.push(
            Kind::Scalar {
                style,
                text: is_text,
                decoded,
            },
            start,
            end,
        )
    }

    fn begin(&mut self, kind: Kind, anchor: usize, start: usize) -> Result<(), String> {
        if self.open.len() as u32 >= MAX_DEPTH {
            return Err(too_deep());
        }
        let slot = self.push(kind, start, start)?;
        self.open.push((
            slot,
            anchor,
            Weight {
                nodes: 1,
                ..Weight::default()
            },
        ));
        Ok(())
    }

    fn push(&mut self, kind: Kind, start: usize, end: usize) -> Result<usize, String> {
        let index = self.tree.slots.len();
        if index >= MAX_NODES {
            return Err("more than the limit of 8 million YAML nodes".into());
        }
        // Every limit on input size is far below 4 GiB.
        let (start, end) = (start as u32, end as u32);
        self.tree.slots.push(Slot {
            start,
            end,
            next: index as u32 + 1,
            kind,
        });
        Ok(index)
    }

    fn finish(&mut self, slot: usize, anchor: usize, weight: Weight) -> Result<(), String> {
        if weight.depth > MAX_DEPTH {
            return Err(too_deep());
        }
        if anchor != 0 {
            self.anchors.insert(anchor, (slot as u32, weight));
        }
        if let Some((_, _, parent)) = self.open.last_mut() {
            parent.nodes += weight.nodes;
            parent.bytes += weight.bytes;
            parent.depth = parent.depth.max(weight.depth);
        }
        Ok(())
    }
}

fn too_deep() -> String {
    format!("nesting is deeper than the limit of {MAX_DEPTH}")
}
