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
}

impl<R: Read> Read for Guard<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        for &byte in &buffer[..length] {
            match (&mut self.string, byte) {
                (Some(_), b'"') if !self.escaped => self.string = None,
                (Some(so_far), _) => {
                    *so_far += 1;
                    self.escaped = byte == b'\\' && !self.escaped;
                }
                (None, b'"') => self.string = Some(0),
                (None, b'[' | b'{') if self.depth == MAX_DEPTH => {
                    return Err(io::Error::other("nesting is deeper than the limit of 128"));
                }
                (None, b'[' | b'{') => self.depth += 1,
                (None, b']' | b'}') => self.depth = self.depth.saturating_sub(1),
                (None, _) => {}
            }
        }
        if self.string.is_some_and(|so_far| so_far > MAX_STRING) {
            return Err(io::Error::other(
                "a string is longer than the limit of 128 MiB",
            ));
        }
        Ok(length)
    }
}
