//! Lays out lines for a terminal or a pipe.

use console::Style;

/// How text is laid out. A pipe gets no colour and no wrapping, so that it can be searched.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Look {
    pub(crate) colour: bool,
    pub(crate) width: Option<usize>,
}

pub(crate) struct TextWriter {
    text: String,
    look: Look,
}

impl TextWriter {
    pub(crate) fn new(look: Look) -> Self {
        Self {
            text: String::new(),
            look,
        }
    }

    pub(crate) fn finish(mut self) -> String {
        if self.text.ends_with("\n\n") {
            self.text.pop();
        }
        self.text
    }

    pub(crate) fn paint(&self, style: Style, text: &str) -> String {
        style
            .force_styling(self.look.colour)
            .apply_to(text)
            .to_string()
    }

    /// `lead`, then `body` wrapped to the terminal and hanging below itself. Names stay whole.
    pub(crate) fn line(&mut self, lead: &str, body: &str, style: Style) {
        self.hanging(lead, body, console::measure_text_width(lead), style);
    }

    /// Writes a wrapped line, with its further lines indented by `indent`.
    pub(super) fn hanging(&mut self, lead: &str, body: &str, indent: usize, style: Style) {
        self.wrap(lead, body.split_inclusive(' '), indent, style);
    }

    /// A line may end after any of the `pieces`, and nowhere else.
    pub(super) fn wrap<'a>(
        &mut self,
        lead: &str,
        pieces: impl Iterator<Item = &'a str>,
        indent: usize,
        style: Style,
    ) {
        let widths =
            [console::measure_text_width(lead), indent].map(|taken| match self.look.width {
                Some(width) => width.saturating_sub(taken).max(20) as f64,
                None => f64::MAX,
            });
        let words: Vec<_> = pieces.map(textwrap::core::Word::from).collect();
        let lines = textwrap::wrap_algorithms::wrap_first_fit(&words, &widths);
        for (index, words) in lines.into_iter().enumerate() {
            let part: String = words
                .iter()
                .flat_map(|word| [word.word, word.whitespace])
                .collect();
            let lead = if index == 0 {
                lead.to_owned()
            } else {
                " ".repeat(indent)
            };
            self.text += &format!("{lead}{}\n", self.paint(style.clone(), part.trim_end()));
        }
    }

    /// A line that is to be copied or that lines up with others, so it is never wrapped.
    pub(crate) fn verbatim(&mut self, lead: &str, body: &str, style: Style) {
        self.text += &format!("{lead}{}\n", self.paint(style, body));
    }

    pub(crate) fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub(crate) fn diff(&mut self, lines: &[String]) {
        for line in lines {
            match line.chars().next() {
                Some('+') => self.verbatim("   ", line, Style::new().green()),
                Some('-') => self.verbatim("   ", line, Style::new().red()),
                _ => self.line("     ", line.trim_start(), Style::new().dim()),
            }
        }
    }
}
