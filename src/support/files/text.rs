//! Bytes to text and back, in the encodings that kubectl accepts.

use std::borrow::Cow;
use std::fmt::Display;

use crate::support::error::{Error, Result};

/// How a text file was saved, so that it can be saved the same way again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    Utf8,
    Utf8Bom,
    Utf16Le,
    Utf16Be,
}

impl Encoding {
    /// Decodes UTF-8, or UTF-16 with a byte order mark. The text has no mark.
    pub(crate) fn decode(mut bytes: Vec<u8>, subject: impl Display) -> Result<(String, Self)> {
        let (text, encoding) = match encoding_rs::Encoding::for_bom(&bytes) {
            None => (String::from_utf8(bytes).ok(), Self::Utf8),
            Some((found, mark)) if found == encoding_rs::UTF_8 => {
                bytes.drain(..mark);
                (String::from_utf8(bytes).ok(), Self::Utf8Bom)
            }
            Some((found, mark)) => (
                found
                    .decode_without_bom_handling_and_without_replacement(&bytes[mark..])
                    .map(Cow::into_owned),
                if found == encoding_rs::UTF_16LE {
                    Self::Utf16Le
                } else {
                    Self::Utf16Be
                },
            ),
        };
        let cause = match text {
            Some(text) if !text.contains('\0') => return Ok((text, encoding)),
            Some(_) => "has NUL bytes: it is binary, UTF-32, or UTF-16 without a byte order mark",
            None => "is not valid UTF-8: it is binary, or in an encoding such as Latin-1",
        };
        Err(Error::new(
            subject,
            cause,
            "Check that it is the right file, and save it as UTF-8.",
        ))
    }

    pub(crate) fn encode(self, text: &str) -> Cow<'_, [u8]> {
        let units = || std::iter::once(0xfeff).chain(text.encode_utf16());
        match self {
            Self::Utf8 => text.as_bytes().into(),
            Self::Utf8Bom => ["\u{feff}", text].concat().into_bytes().into(),
            Self::Utf16Le => units().flat_map(u16::to_le_bytes).collect(),
            Self::Utf16Be => units().flat_map(u16::to_be_bytes).collect(),
        }
    }
}
