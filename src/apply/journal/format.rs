//! The journal's bytes. Users keep these files, so every later release reads every version.
//!
//! Version 1 is one JSON object with a list of `records`. Version 2 is a header and then one record
//! on each line, so that a record is added without writing the others again. Version 3 is laid out
//! as version 2, and its records say more: the form of a Secret, the digest of an entry's other
//! settings, and pods. A release that ignored those would undo the wrong thing.

use std::fmt::Display;

use serde::Deserialize;
use serde_json::Deserializer;

use super::record::Record;
use crate::support::error::{Error, Result};
use crate::support::files::Encoding;

pub(super) const HEADER: &str = "{\"format\":\"kopsan-journal\",\"version\":3}\n";

#[derive(Deserialize)]
struct Header {
    format: String,
    version: u32,
    records: Option<serde_json::Value>,
}

/// A record's line. One that would not read back the same is refused.
pub(super) fn line(record: &Record) -> Result<String> {
    match serde_json::to_string(record) {
        Ok(line) if serde_json::from_str(&line).is_ok_and(|read: Record| read == *record) => {
            Ok(line + "\n")
        }
        _ => Err(Error::new(
            "the undo journal",
            "it cannot record this change, so the change was not made",
            "Use paths that are valid UTF-8.",
        )),
    }
}

/// A last line that a crash cut short is left out: the write that it describes never began.
pub(super) fn parse(mut bytes: Vec<u8>, subject: impl Display) -> Result<Vec<Record>> {
    // After a power cut, the end of a file that was growing may read as zeros.
    if bytes.first().is_none_or(u8::is_ascii) {
        bytes.truncate(
            bytes
                .iter()
                .rposition(|byte| *byte != 0)
                .map_or(0, |last| last + 1),
        );
    }
    // The cut may also fall inside a character.
    if let Err(error) = str::from_utf8(&bytes)
        && error.error_len().is_none()
    {
        bytes.truncate(error.valid_up_to());
    }
    if HEADER.as_bytes().starts_with(&bytes) {
        return Ok(Vec::new());
    }
    let (text, _) = Encoding::decode(bytes, &subject)?;
    // The parser's message would quote a value, and this may be any file at all.
    let damaged = || {
        let remedy = "Move it to another folder, so that `kopsan undo` can reach earlier fixes.";
        Error::new(&subject, "this file is not a whole kopsan journal", remedy)
    };
    let mut headers = Deserializer::from_str(&text).into_iter::<Header>();
    let header = match headers.next() {
        Some(Ok(header)) if header.format == "kopsan-journal" => header,
        _ => return Err(damaged()),
    };
    let rest = &text[headers.byte_offset()..];
    match header.version {
        1 if rest.trim().is_empty() => {
            serde_json::from_value(header.records.unwrap_or_default()).map_err(|_| damaged())
        }
        1 => Err(damaged()),
        2 | 3 => {
            let mut records = Vec::new();
            for record in Deserializer::from_str(rest).into_iter() {
                match record {
                    Ok(record) => records.push(record),
                    Err(error) if error.is_eof() => break,
                    Err(error) => {
                        let damaged = damaged();
                        let cause = format!("{}: line {} is damaged", damaged.cause, error.line());
                        return Err(Error { cause, ..damaged });
                    }
                }
            }
            Ok(records)
        }
        later => Err(Error::new(
            &subject,
            format!(
                "this journal has format version {later}, and this kopsan reads versions 1 to 3"
            ),
            "Use the kopsan that wrote it.",
        )),
    }
}
