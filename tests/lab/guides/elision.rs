//! A transcript may leave lines out, with a line of `...` in their place. The lines beside
//! that gap mark where it starts and ends, so they must not be blank.

const GAP: &str = "...";

/// `output`, less what the page's lines leave out. If the page's gaps no longer fit, it is whole.
pub fn shortened(output: &str, shown: &[&str]) -> String {
    let lines = Vec::from_iter(output.lines());
    let kept = with_gaps(&lines, shown).unwrap_or(lines);
    kept.iter().map(|line| format!("{line}\n")).collect()
}

/// Only the lines beside a gap are looked for. All that lies between two gaps comes from `lines`.
fn with_gaps<'a>(lines: &[&'a str], shown: &[&str]) -> Option<Vec<&'a str>> {
    let runs = Vec::from_iter(shown.split(|line| *line == GAP));
    let (mut kept, mut next) = (Vec::new(), 0);
    for (number, run) in runs.iter().enumerate() {
        let (is_first, is_last) = (number == 0, number + 1 == runs.len());
        let start = match run.first() {
            _ if is_first => 0,
            Some(line) => find(lines, line, next)?,
            None => lines.len(),
        };
        let end = match run.last() {
            _ if is_last => lines.len(),
            Some(line) => find(lines, line, start)? + 1,
            None => start,
        };
        kept.extend((start > next).then_some(GAP));
        kept.extend(&lines[start..end]);
        next = end;
    }
    Some(kept)
}

/// A line that was reworded is still found by its first two words, so that an update keeps the gap.
fn find(lines: &[&str], wanted: &str, from: usize) -> Option<usize> {
    let rest = &lines[from..];
    let is_alike =
        |line: &&str| (line.split_whitespace().take(2)).eq(wanted.split_whitespace().take(2));
    let exact = rest.iter().position(|line| *line == wanted);
    Some(from + exact.or_else(|| rest.iter().position(is_alike))?)
}

#[test]
fn a_gap_hides_only_the_lines_in_its_place() {
    let output = "one\nstep two is new\nthree\nfour\n";
    for (shown, expected) in [
        (&[][..], output),
        (&["one", "four"], output),
        (&["..."], "...\n"),
        (&["one", "...", "four"], "one\n...\nfour\n"),
        (&["...", "step two", "..."], "...\nstep two is new\n...\n"),
        (&["...", "three"], "...\nthree\nfour\n"),
        (&["...", "one"], output),
        (&["...", "five"], output),
    ] {
        assert_eq!(shortened(output, shown), expected, "{shown:?}");
    }
}
