//! Bounds on JSON that is streamed. serde_json has none for the values that it skips.

use std::io::{self, Read};

const MAX_DEPTH: usize = 128;
const MAX_STRING: usize = 128 << 20;

/// Passes JSON through, and fails at nesting or a string beyond the limits.
pub(super) struct Guard<R> {
    inner: R,
    depth: usize,
    /// The length so far of the string that is open.
    string: Option<usize>,
    escaped: bool,
}

impl<R> Guard<R> {
    pub(super) fn new(inner: R) -> Self {
        Self {
            inner,
            depth: 0,
            string: None,
            escaped: false,
        }
    }

    /// Goes past the next quote or escape, and returns what follows.
    fn within_string<'a>(&mut self, so_far: usize, bytes: &'a [u8]) -> &'a [u8] {
        let start = usize::from(std::mem::take(&mut self.escaped));
        let Some(offset) = memchr::memchr2(b'"', b'\\', &bytes[start..]) else {
            self.string = Some(so_far + bytes.len());
            return &[];
        };
        let end = start + offset + 1;
        self.escaped = bytes[end - 1] == b'\\';
        self.string = self.escaped.then_some(so_far + end);
        &bytes[end..]
    }

    /// Goes past the next opening quote, and returns what follows.
    fn between_strings<'a>(&mut self, bytes: &'a [u8]) -> io::Result<&'a [u8]> {
        for (index, byte) in bytes.iter().enumerate() {
            match byte {
                b'"' => {
                    self.string = Some(0);
                    return Ok(&bytes[index + 1..]);
                }
                b'[' | b'{' if self.depth == MAX_DEPTH => {
                    return Err(io::Error::other("nesting is deeper than the limit of 128"));
                }
                b'[' | b'{' => self.depth += 1,
                b']' | b'}' => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
        }
        Ok(&[])
    }
}

impl<R: Read> Read for Guard<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        let mut rest = &buffer[..length];
        while !rest.is_empty() {
            rest = match self.string {
                Some(so_far) => self.within_string(so_far, rest),
                None => self.between_strings(rest)?,
            };
        }
        if self.string.is_some_and(|so_far| so_far > MAX_STRING) {
            return Err(io::Error::other(
                "a string is longer than the limit of 128 MiB",
            ));
        }
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_count_only_outside_strings_wherever_a_read_ends() {
        let deep = "[".repeat(MAX_DEPTH + 1);
        for (text, is_accepted) in [
            (format!(r#""{deep}""#), true),
            (format!(r#""\"{deep}""#), true),
            (format!(r#""\\\"a\n{deep}""#), true),
            (format!(r#""\\"{deep}"#), false),
            (format!(r#""\""{deep}"#), false),
            (format!("[]{}", &deep[1..]), true),
        ] {
            for split in 0..10 {
                let (head, tail) = text.as_bytes().split_at(split);
                let result = io::copy(&mut Guard::new(head.chain(tail)), &mut io::sink());
                assert_eq!(result.is_ok(), is_accepted, "{text} at {split}");
            }
        }
    }
}
