//! Turns "these lines become that value" into calls of Terraform's `replace` that cannot misfire.
//!
//! `replace` is silent when its anchor is missing, and changes every match. So each anchor grows
//! until it occurs exactly once in the text that Terraform will see at that point.

use std::ops::Range;

/// Stands in the text for a value that only Terraform knows. No anchor may span it.
const UNKNOWN: &str = "\0\n";
/// Each step adds a line or its end, and searches the whole text again.
const MAX_GROWTH: usize = 200;

/// Lines of YAML that Terraform works out during the apply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Computed {
    AdditionalIps,
    ApiServerIps,
    ConfigServers,
    /// `NodeupConfigHash` for the new content of this object.
    HashOf(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Replacement {
    /// `before + old + after` becomes `before + new + after`.
    Lines {
        before: String,
        old: String,
        after: String,
        new: Computed,
    },
    /// Drops protokube's line from each architecture's `Assets`.
    DropProtokube,
}

/// A text, one YAML document in it, and the replacements made to that so far. Errors are clauses.
pub(super) struct Replacer {
    text: String,
    document: Range<usize>,
    /// Anchors begin here at the earliest. The script above may hold credentials.
    first_anchor: usize,
    pub(super) made: Vec<Replacement>,
}

impl Replacer {
    pub(super) fn of_document(text: &str) -> Self {
        Self::of_here_document(text, 0..text.len())
    }

    /// Anchors may take in the line that opens it.
    pub(super) fn of_here_document(script: &str, body: Range<usize>) -> Self {
        Self {
            text: script.to_owned(),
            first_anchor: line_before(script, body.start),
            document: body,
            made: Vec::new(),
        }
    }

    fn document(&self) -> &str {
        &self.text[self.document.clone()]
    }

    /// Replaces a top-level list, or adds it where sorting puts it. `next` is the key that follows
    /// it in every known render, without which this is some other document.
    pub(super) fn set_list(&mut self, key: &str, next: &str, new: Computed) -> Result<(), String> {
        let document = self.document();
        let next = only(document, 0, next)?;
        let entries = entries(document, 0);
        let old = if entries.iter().any(|(name, _)| *name == key) {
            only(document, 0, key)?
        } else {
            let later = entries.into_iter().find(|(name, _)| *name > key);
            let start = later.map_or(next.start, |(_, lines)| lines.start);
            start..start
        };
        self.replace(old, new)
    }

    pub(super) fn set_hash(&mut self, config: &str) -> Result<(), String> {
        let old = only(self.document(), 0, "NodeupConfigHash")?;
        self.replace(old, Computed::HashOf(config.to_owned()))
    }

    /// Replaces `servers` under `ConfigServer`, and the `tlsServerName` that follows it.
    pub(super) fn set_config_servers(&mut self) -> Result<(), String> {
        let outer = only(self.document(), 0, "ConfigServer")?;
        let inner = &self.document()[outer.clone()];
        let mut old = only(inner, 2, "servers")?;
        if let Ok(name) = only(inner, 2, "tlsServerName") {
            if name.start != old.end {
                return Err("`tlsServerName` does not follow `servers`".to_owned());
            }
            old.end = name.end;
        }
        self.replace(
            outer.start + old.start..outer.start + old.end,
            Computed::ConfigServers,
        )
    }

    /// Adds nothing where kops has dropped the lines already.
    pub(super) fn drop_protokube(&mut self) -> Result<(), String> {
        // The lines that the regular expression in the generated file matches.
        let matches = |text: &str| {
            let is_protokube = |line: &&str| {
                let first_url = line.split(',').next().unwrap_or(line);
                line.starts_with("  - ") && first_url.ends_with("/protokube")
            };
            text.lines().filter(is_protokube).count()
        };
        let assets = &self.document()[only(self.document(), 0, "Assets")?];
        let mentions = assets.lines().filter(|line| line.contains("/protokube"));
        let found = matches(assets);
        if found != mentions.count() || found != matches(&self.text) {
            return Err("protokube is not listed as kops lists it".to_owned());
        }
        if found > 0 {
            self.made.push(Replacement::DropProtokube);
        }
        Ok(())
    }

    /// `old` is whole lines of the document, or the empty place before one.
    fn replace(&mut self, old: Range<usize>, new: Computed) -> Result<(), String> {
        let old = self.document.start + old.start..self.document.start + old.end;
        let anchor = self
            .anchor(old.clone())
            .ok_or("the lines to change occur more than once")?;
        self.made.push(Replacement::Lines {
            before: self.text[anchor.start..old.start].to_owned(),
            old: self.text[old.clone()].to_owned(),
            after: self.text[old.end..anchor.end].to_owned(),
            new,
        });
        self.document.end = self.document.end - old.len() + UNKNOWN.len();
        self.text.replace_range(old, UNKNOWN);
        Ok(())
    }

    /// The anchor ends with a line end, so Terraform never takes it for a `/regular expression/`.
    fn anchor(&self, mut anchor: Range<usize>) -> Option<Range<usize>> {
        let text = self.text.as_str();
        let next_line = |end: usize| {
            let line = text[end..self.document.end].split_inclusive('\n').next()?;
            (line != UNKNOWN).then_some(end + line.len())
        };
        if anchor.is_empty() {
            anchor.end = next_line(anchor.end)?;
        }
        for _ in 0..MAX_GROWTH {
            let part = &text[anchor.clone()];
            if text.find(part) == text.rfind(part) {
                return part.ends_with('\n').then_some(anchor);
            }
            let above = &text[self.first_anchor..anchor.start];
            if above.is_empty() || above.ends_with(UNKNOWN) || above.ends_with('\0') {
                anchor.end = next_line(anchor.end)?;
            } else if above.ends_with('\n') {
                anchor.start -= 1;
            } else {
                anchor.start = line_before(text, anchor.start);
            }
        }
        None
    }
}

/// Each key at this indent, with the place of its lines and those of its value. kops writes
/// block style with sorted keys, and lists that are not indented below their key.
fn entries(text: &str, indent: usize) -> Vec<(&str, Range<usize>)> {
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
fn only(text: &str, indent: usize, key: &str) -> Result<Range<usize>, String> {
    let mut found = entries(text, indent);
    found.retain(|(name, _)| *name == key);
    match found.as_slice() {
        [(_, lines)] => Ok(lines.clone()),
        [] => Err(format!("it has no `{key}`")),
        _ => Err(format!("it has `{key}` more than once")),
    }
}

/// The start of the line that holds the last character before `offset`.
fn line_before(text: &str, offset: usize) -> usize {
    let above = &text[..offset];
    let above = above.strip_suffix('\n').unwrap_or(above);
    above.rfind('\n').map_or(0, |end| end + 1)
}

/// Whether Terraform's strings, which are always in Unicode's composed form (NFC), are sure to
/// keep this text as it is. No character of these ranges is ever composed, split or reordered.
pub(super) fn survives_terraform(text: &str) -> bool {
    text.chars().all(|c| {
        matches!(c,
            '\u{1}'..='\u{2ff}'
            | '\u{388}'..='\u{482}'
            | '\u{48a}'..='\u{58f}'
            | '\u{5d0}'..='\u{60f}'
            | '\u{61b}'..='\u{64a}'
            | '\u{1e00}'..='\u{1eff}'
            | '\u{2002}'..='\u{20cf}'
            | '\u{2100}'..='\u{2125}'
            | '\u{212c}'..='\u{2328}'
            | '\u{232b}'..='\u{2adb}'
            | '\u{2add}'..='\u{2bff}'
            | '\u{3000}'..='\u{3029}'
            | '\u{3030}'..='\u{3098}'
            | '\u{309b}'..='\u{9fff}'
            | '\u{ac00}'..='\u{d7a3}'
            | '\u{fe00}'..='\u{fe0f}'
            | '\u{ff00}'..='\u{ffef}'
            | '\u{1f000}'..='\u{1faff}')
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn anchors(replacer: &Replacer) -> Vec<String> {
        let anchor = |edit: &Replacement| match edit {
            Replacement::Lines {
                before, old, after, ..
            } => format!("{before}[{old}]{after}"),
            Replacement::DropProtokube => "protokube".to_owned(),
        };
        replacer.made.iter().map(anchor).collect()
    }

    #[test]
    fn an_anchor_grows_until_it_is_unique() {
        for (text, anchor) in [
            ("A: 1\nC:\n  x: 1\n", "[]C:\n"),
            ("A: 1\nC:\n  x: 1\nDC:\n", "\n[]C:\n"),
            ("C:\n  x: 1\nDC:\n", "[]C:\n  x: 1\n"),
            ("A: 1\nB:\n- 1\n- 2\nC: 3\n", "[B:\n- 1\n- 2\n]"),
            ("A: 1\nBa: 2\nC: 3\n", "[]Ba: 2\n"),
        ] {
            let mut replacer = Replacer::of_document(text);
            replacer
                .set_list("B", "C", Computed::AdditionalIps)
                .unwrap();
            assert_eq!(anchors(&replacer), [anchor], "{text}");
        }
    }

    #[test]
    fn an_anchor_never_leaves_the_here_document() {
        let once = "SECRET=1\ncat <<EOF\nC: 3\nEOF\n";
        let body = 19..24;
        let mut replacer = Replacer::of_here_document(&format!("{once}\nC: 3\n"), body.clone());
        replacer.set_list("B", "C", Computed::ApiServerIps).unwrap();
        assert_eq!(anchors(&replacer), ["cat <<EOF\n[]C: 3\n"]);

        let mut replacer = Replacer::of_here_document(&format!("{once}cat <<EOF\nC: 3\n"), body);
        assert!(replacer.set_list("B", "C", Computed::ApiServerIps).is_err());
    }
}
