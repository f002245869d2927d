//! The tree of an edited text, without parsing the list items that the edit did not touch.
//!
//! Those items are cut out, the rest of the real text is parsed, and their old nodes are put back.
//! This gives what a whole parse would, because of three conditions:
//!
//! 1. A cut runs from the start of one item to the start of a later item of the same top-level
//!    list, so the parser is in the same state at both of its ends.
//! 2. In the shortened text, an item of such a list does start where each cut was. So the edit has
//!    left no quote, bracket or block scalar open that would have run on into the cut.
//! 3. There is no alias, so nothing inside a cut depends on the outside, or the reverse.
//!
//! Where one of them fails, the whole text is parsed.

use std::ops::Range;

use super::edit::line_start;
use super::parse::{Kind, MAX_NODES, NOT_DECODED, Slot};
use super::{Node, Splice, Tree};

/// Neighbouring items that are left out. Positions are those of the old text and tree.
struct Cut {
    bytes: Range<usize>,
    slots: Range<u32>,
    /// From the end of the cut to the first node of the next item.
    lead: usize,
    flow: bool,
    /// How far the edit has moved these bytes.
    moved: isize,
}

/// The tree of `edited`, which `splices` made from the document of `root`.
pub(crate) fn reparse(root: Node<'_>, splices: &[Splice], edited: &str) -> Result<Tree, String> {
    match parse_around(root.tree, &cuts(root, splices), edited) {
        Some(tree) => Ok(tree),
        None => Tree::parse(edited),
    }
}

fn cuts(root: Node<'_>, splices: &[Splice]) -> Vec<Cut> {
    let mut cuts: Vec<Cut> = Vec::new();
    if has_alias(root.tree) {
        return cuts;
    }
    let mut splices: Vec<_> = splices.iter().collect();
    splices.sort_by_key(|splice| (splice.range.start, splice.range.end));
    let mut splices = splices.into_iter().peekable();
    let mut moved = 0;
    for ((item, flow), (next, _)) in items(root).zip(items(root).skip(1)) {
        let is_neighbour = item.slot().next == next.index;
        let (true, Some(start), Some(end)) = (is_neighbour, start(item, flow), start(next, flow))
        else {
            continue;
        };
        while let Some(splice) = splices.next_if(|splice| splice.range.end < start) {
            moved += splice.text.len() as isize - splice.range.len() as isize;
        }
        let resumes = next.range().start;
        if splices.peek().is_some_and(|s| s.range.start <= resumes) {
            continue;
        }
        let mut cut = Cut {
            bytes: start..end,
            slots: item.index..next.index,
            lead: resumes - end,
            flow,
            moved,
        };
        if let Some(earlier) = cuts.pop_if(|earlier| earlier.bytes.end == start) {
            (cut.bytes.start, cut.slots.start) = (earlier.bytes.start, earlier.slots.start);
        }
        cuts.push(cut);
    }
    cuts
}

/// The items of the lists at the top level, and whether their list is in flow style. Each first
/// item is left out, since the list itself starts with it.
fn items(root: Node<'_>) -> impl Iterator<Item = (Node<'_>, bool)> {
    root.pairs().flat_map(|(_, list)| {
        let flow = list.slot().kind == Kind::Sequence { flow: true };
        list.items().skip(1).map(move |item| (item, flow))
    })
}

/// Where an item of the usual form starts: at the `{` after a comma, or with the line of its dash and first key.
fn start(item: Node<'_>, flow: bool) -> Option<usize> {
    let at = item.range().start;
    if !item.is_mapping() {
        return None;
    }
    if flow {
        let (before, from) = item.text.split_at_checked(at)?;
        return (before.trim_end().ends_with(',') && from.starts_with('{')).then_some(at);
    }
    let line = line_start(item.text, at);
    (item.text[line..at].trim_matches(' ') == "-").then_some(line)
}

fn has_alias(tree: &Tree) -> bool {
    let mut kinds = tree.slots.iter().map(|slot| slot.kind);
    kinds.any(|kind| matches!(kind, Kind::Alias { .. }))
}

fn parse_around(old: &Tree, cuts: &[Cut], edited: &str) -> Option<Tree> {
    if cuts.is_empty() {
        return None;
    }
    let (mut short, mut resumes, mut copied) = (String::new(), Vec::new(), 0);
    for cut in cuts {
        short.push_str(edited.get(copied..cut.bytes.start.checked_add_signed(cut.moved)?)?);
        copied = cut.bytes.end.checked_add_signed(cut.moved)?;
        resumes.push(short.len() + cut.lead);
    }
    short.push_str(edited.get(copied..)?);
    let parsed = Tree::parse(&short).ok().filter(|tree| !has_alias(tree))?;

    let mut found = items(parsed.root(&short)?);
    let mut gaps = Vec::new();
    for (cut, at) in cuts.iter().zip(resumes) {
        let (item, _) = found.find(|&(item, flow)| {
            item.range().start == at && flow == cut.flow && start(item, flow).is_some()
        })?;
        gaps.push(item.index);
    }
    Some(put_back(old, cuts, &gaps, &parsed)).filter(|tree| tree.slots.len() <= MAX_NODES)
}

/// Puts the nodes of each cut in front of the slot of `parsed` that its gap names.
fn put_back(old: &Tree, cuts: &[Cut], gaps: &[u32], parsed: &Tree) -> Tree {
    // The bytes and slots of the first none, one, two and more cuts.
    let mut totals = vec![(0, 0)];
    for (number, cut) in cuts.iter().enumerate() {
        let (bytes, slots) = totals[number];
        totals.push((
            bytes + cut.bytes.len() as u32,
            slots + cut.slots.len() as u32,
        ));
    }
    let mut slots = Vec::with_capacity(old.slots.len() + parsed.slots.len());
    let mut passed = 0;
    for (index, slot) in (0..).zip(&parsed.slots) {
        if gaps.get(passed) == Some(&index) {
            let (cut, first) = (&cuts[passed], slots.len() as u32);
            let nodes = &old.slots[cut.slots.start as usize..cut.slots.end as usize];
            slots.extend(nodes.iter().map(|node| Slot {
                start: node.start.wrapping_add_signed(cut.moved as i32),
                end: node.end.wrapping_add_signed(cut.moved as i32),
                next: node.next - cut.slots.start + first,
                kind: node.kind,
            }));
            passed += 1;
        }
        let (bytes_to_end, slots_to_end) = totals[gaps.partition_point(|gap| *gap < slot.next)];
        let mut kind = slot.kind;
        if let Kind::Scalar { decoded, .. } = &mut kind
            && *decoded != NOT_DECODED
        {
            *decoded += old.decoded.len() as u32;
        }
        slots.push(Slot {
            start: slot.start + totals[passed].0,
            end: slot.end + bytes_to_end,
            next: slot.next + slots_to_end,
            kind,
        });
    }
    let decoded = [&old.decoded[..], &parsed.decoded].concat();
    Tree { slots, decoded }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed, TestRunner};

    use super::*;

    const BLOCK_ITEMS: [&str; 8] = [
        "- name: a\n  cluster:\n    server: https://a\n",
        "-   name: é # note\n    cluster: {server: \"b\\n\"}\n",
        "- text: |\n    one\n\n# between\n",
        "- empty:\n",
        "- {name: c}\n",
        "-\n  name: d\n",
        "- &anchor\n  long: one\n    two\n",
        "- list:\n  - x: 'it''s'\n  - y: 1\n",
    ];
    const FLOW_ITEMS: [&str; 4] = [
        "{\"name\": \"a\", \"cluster\": {\"server\": \"b\\/\"}},",
        "\n  {name: é, empty: },",
        " !tag {list: [{x: 1}, {y: 2}]}, # note\n  ",
        "plain,",
    ];
    /// What an edit might write, and whatever could run on into the items after it.
    const TEXTS: [&str; 22] = [
        "",
        "x",
        "é",
        " ",
        "\n",
        "\n    key: value",
        "\n- name: new\n",
        "\nother:\n",
        "\"",
        "'",
        "|\n",
        ">+\n",
        "{",
        "}",
        "[",
        "]",
        ",",
        " #",
        ": ",
        "? ",
        "*anchor",
        "\n---\n",
    ];

    fn document() -> impl Strategy<Value = String> {
        let list = |items: &'static [&str]| {
            prop::collection::vec(prop::sample::select(items), 4..8).prop_map(|all| all.concat())
        };
        let ending = prop::sample::select(vec!["\n", "\r\n"]);
        (list(&BLOCK_ITEMS), list(&FLOW_ITEMS), 0..3, ending).prop_map(
            |(block, flow, layout, end)| {
                let indented: String = block.lines().map(|line| format!("  {line}\n")).collect();
                let text = match layout {
                    0 => format!("clusters:\n{block}kind: Config\nusers:\n{block}"),
                    1 => format!("---\nclusters:\n{indented}users: [{flow}]\n"),
                    _ => format!("{{\"clusters\": [{flow}], \"users\": [{flow} {{}}]}}"),
                };
                text.replace('\n', end)
            },
        )
    }

    /// Everything that a reader of the tree can see.
    fn nodes(tree: &Tree, text: &str) -> Vec<String> {
        let describe = |index| {
            let node = Node { tree, text, index };
            let mut slot = node.slot();
            if let Kind::Scalar { decoded, .. } = &mut slot.kind {
                *decoded = 0;
            }
            format!("{slot:?} {:?}", node.value())
        };
        (0..tree.slots.len() as u32).map(describe).collect()
    }

    #[test]
    fn whatever_is_spliced_in_the_short_parse_equals_the_whole_one() {
        let splice = (
            any::<prop::sample::Index>(),
            0..4_usize,
            prop::sample::select(&TEXTS[..]),
        );
        let cases = (document(), prop::collection::vec(splice, 1..3));
        let mut runner = TestRunner::new(Config {
            cases: 3000,
            rng_seed: RngSeed::Fixed(2990),
            failure_persistence: None,
            ..Config::default()
        });
        let short_parses = std::cell::Cell::new(0);
        let result = runner.run(&cases, |(text, splices)| {
            let splices = Vec::from_iter(splices.into_iter().map(|(at, length, new)| {
                let start = at.index(text.len());
                Splice {
                    range: start..start + length,
                    text: new.to_owned(),
                }
            }));
            let old = Tree::parse(&text).unwrap();
            if let Some((edited, _)) = crate::support::yaml::apply(&text, splices.clone())
                && let cuts = cuts(old.root(&text).unwrap(), &splices)
                && let Some(tree) = parse_around(&old, &cuts, &edited)
            {
                let whole = Tree::parse(&edited).map(|whole| nodes(&whole, &edited));
                prop_assert!(Ok(nodes(&tree, &edited)) == whole, "{}", edited);
                short_parses.set(short_parses.get() + 1);
            }
            Ok(())
        });
        result.unwrap();
        assert!(short_parses.get() > 500, "only {}", short_parses.get());
    }
}
