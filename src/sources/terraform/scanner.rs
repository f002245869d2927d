//! A position in HCL text, and the tokens that can be read or skipped there.

const MAX_DEPTH: usize = 128;

/// The error is a clause that names the line. It quotes nothing, since a file may hold secrets.
pub(super) type Result<T> = std::result::Result<T, String>;

/// The dialects differ only in where a string with an interpolation ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Hcl1,
    Hcl2,
}

pub(super) struct Scanner<'a> {
    text: &'a str,
    /// Always at a character boundary.
    position: usize,
    depth: usize,
    dialect: Dialect,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(text: &'a str, dialect: Dialect) -> Self {
        Self {
            text,
            position: 0,
            depth: 0,
            dialect,
        }
    }

    pub(super) fn error(&self, cause: &str) -> String {
        let line = self.text[..self.position].matches('\n').count() + 1;
        format!("line {line}: {cause}")
    }

    pub(super) fn position(&self) -> usize {
        self.position
    }

    /// Returns to `end`, and gives the text from `start` to there.
    pub(super) fn back_to(&mut self, start: usize, end: usize) -> &'a str {
        self.position = end;
        &self.text[start..end]
    }

    pub(super) fn rest(&self) -> &'a str {
        &self.text[self.position..]
    }

    pub(super) fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.position).copied()
    }

    pub(super) fn advance(&mut self) {
        self.next_char();
    }

    pub(super) fn eat(&mut self, token: &str) -> bool {
        let rest = self.text.as_bytes()[self.position..].iter();
        let is_next = rest.take(token.len()).eq(token.as_bytes());
        if is_next {
            self.position += token.len();
        }
        is_next
    }

    /// Steps over an opening bracket.
    pub(super) fn open(&mut self) -> Result<()> {
        if self.depth == MAX_DEPTH {
            return Err(self.error("nesting is deeper than the limit of 128"));
        }
        self.depth += 1;
        self.advance();
        Ok(())
    }

    pub(super) fn close(&mut self) {
        self.depth -= 1;
        self.advance();
    }

    /// Skips white space and comments, and says whether a line ended among them.
    pub(super) fn skip_space(&mut self) -> Result<bool> {
        let mut has_line_end = false;
        while let Some(byte) = self.peek() {
            match byte {
                b' ' | b'\t' => self.position += 1,
                b'\n' | b'\r' => {
                    has_line_end = true;
                    self.position += 1;
                }
                b'#' | b'/' if self.eat("#") || self.eat("//") => {
                    self.position += self.rest().find(['\n', '\r']).unwrap_or(self.rest().len());
                }
                b'/' if self.eat("/*") => match self.rest().find("*/") {
                    Some(length) => self.position += length + 2,
                    None => return Err(self.error("a comment is not closed")),
                },
                _ => break,
            }
        }
        Ok(has_line_end)
    }

    pub(super) fn is_at_word(&self) -> bool {
        self.rest().starts_with(is_word_character)
    }

    /// A name, a keyword or the digits of a number. Empty if none is next.
    pub(super) fn word(&mut self) -> &'a str {
        let rest = self.rest();
        let length = rest.find(|c| !is_word_character(c)).unwrap_or(rest.len());
        self.position += length;
        &rest[..length]
    }

    /// Whether the bracket that is next opens a `for` expression.
    pub(super) fn is_at_for(&mut self) -> Result<bool> {
        let start = self.position;
        self.advance();
        self.skip_space()?;
        let is_keyword = self.word() == "for";
        self.skip_space()?;
        let is_for = is_keyword && self.is_at_word();
        self.position = start;
        Ok(is_for)
    }

    /// Skips from an opening bracket to just after its closing one.
    pub(super) fn skip_brackets(&mut self) -> Result<()> {
        let closing = match self.peek() {
            Some(b'(') => b')',
            Some(b'[') => b']',
            _ => b'}',
        };
        self.open()?;
        loop {
            self.skip_space()?;
            match self.peek() {
                Some(byte) if byte == closing => break,
                None | Some(b')' | b']' | b'}') => {
                    return Err(self.error(&format!("expected `{}`", char::from(closing))));
                }
                Some(b'(' | b'[' | b'{') => self.skip_brackets()?,
                Some(b'"') => drop(self.string()?),
                Some(b'<') if self.rest().starts_with("<<") => self.skip_heredoc()?,
                Some(_) => self.advance(),
            }
        }
        self.close();
        Ok(())
    }

    pub(super) fn skip_heredoc(&mut self) -> Result<()> {
        let marker = if self.eat("<<-") || self.eat("<<") {
            self.word()
        } else {
            ""
        };
        while self.eat(" ") || self.eat("\t") || self.eat("\r") {}
        if marker.is_empty() || !self.eat("\n") {
            return Err(self.error("expected a name or a value"));
        }
        let mut start = self.position;
        for line in self.rest().split_inclusive('\n') {
            if line.trim() == marker {
                self.position = start + line.trim_end().len();
                return Ok(());
            }
            start += line.len();
        }
        self.position -= 1;
        Err(self.error("a heredoc is not closed"))
    }

    /// Reads a quoted string. `None` if it is a template.
    pub(super) fn string(&mut self) -> Result<Option<String>> {
        self.advance();
        let mut value = String::new();
        let mut is_template = false;
        loop {
            let rest = self.rest();
            let plain = rest
                .bytes()
                .take_while(|byte| !matches!(byte, b'"' | b'\\' | b'$' | b'%' | b'\n'))
                .count();
            value.push_str(&rest[..plain]);
            self.position += plain;
            if matches!(self.peek(), None | Some(b'\n')) {
                return Err(self.error("a string is not closed"));
            }
            match (self.next_char(), self.dialect) {
                (Some('"'), _) => return Ok((!is_template).then_some(value)),
                (Some('\\'), _) => value.extend(self.escaped()),
                (Some('$'), Dialect::Hcl2) if self.eat("${") => value.push_str("${"),
                (Some('%'), Dialect::Hcl2) if self.eat("%{") => value.push_str("%{"),
                (Some('$' | '%'), Dialect::Hcl2) if self.peek() == Some(b'{') => {
                    is_template = true;
                    self.skip_brackets()?;
                }
                (Some('$'), Dialect::Hcl1) if self.peek() == Some(b'{') => {
                    is_template = true;
                    self.skip_braces();
                }
                (other, _) => value.extend(other),
            }
        }
    }

    /// HCL1 finds the end of an interpolation by its braces alone.
    fn skip_braces(&mut self) {
        let mut depth = 0_usize;
        while let Some(character) = self.next_char() {
            match character {
                '{' => depth += 1,
                '}' if depth == 1 => return,
                '}' => depth -= 1,
                _ => {}
            }
        }
    }

    /// What the text after a backslash stands for.
    fn escaped(&mut self) -> Option<char> {
        let digits = match self.next_char()? {
            'n' => return Some('\n'),
            'r' => return Some('\r'),
            't' => return Some('\t'),
            'u' => 4,
            'U' => 8,
            other => return Some(other),
        };
        let code = u32::from_str_radix(self.rest().get(..digits)?, 16).ok()?;
        self.position += digits;
        char::from_u32(code)
    }

    fn next_char(&mut self) -> Option<char> {
        let next = self.rest().chars().next()?;
        self.position += next.len_utf8();
        Some(next)
    }
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric()
        || matches!(character, '_' | '-')
        || !(character.is_ascii() || character.is_whitespace())
}
