//! Streams a state file (version 3 or 4) or the output of `terraform show -json`.

use std::fmt::Display;
use std::io::{BufRead, BufReader, Read, Take};
use std::time::Instant;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::contents::Contents;
use super::guard::Guard;
use super::schema::File;
use crate::support::error::{Error, Result};
use crate::support::files::{Input, Limit};

const FORMS: &str =
    "Pass a folder, a .tf file, a state file, or the output of `terraform show -json`.";

pub(super) fn read(input: &Input, contents: &mut Contents) -> Result<()> {
    stream(input, &[], input.open(Limit::TERRAFORM)?.0, contents)
}

/// `head` has already been read from `rest`.
pub(super) fn stream(
    input: &impl Display,
    head: &[u8],
    mut rest: Take<impl Read>,
    contents: &mut Contents,
) -> Result<()> {
    let started = Instant::now();
    // Windows PowerShell redirects output as UTF-16.
    let text = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(head.chain(&mut rest));
    let parsed = parse(BufReader::with_capacity(64 << 10, Guard::new(text)));
    let result = parsed
        .as_ref()
        .map_or_else(|(cause, _)| cause.as_str(), |_| "ok");
    tracing::info!(elapsed = ?started.elapsed(), "parse {input}: {result}");
    if rest.limit() == 0 {
        return Err(Limit::TERRAFORM.exceeded_by(input));
    }
    let file = parsed.map_err(|(cause, remedy)| Error::new(input, cause, remedy))?;
    file.add_to(contents);
    contents.state_source = Some(input.to_string());
    Ok(())
}

fn parse(mut reader: BufReader<impl Read>) -> Result<File, (String, &'static str)> {
    let start = reader
        .fill_buf()
        .map_err(|error| (error.to_string(), FORMS))?;
    if start.starts_with(b"PK\x03\x04") {
        let remedy = "Pipe it in as JSON: terraform show -json FILE | kopsan check --terraform -";
        return Err(("a binary Terraform plan".into(), remedy));
    }
    if start.contains(&0) {
        let cause = "has NUL bytes: it is binary, UTF-32, or UTF-16 without a byte order mark";
        return Err((cause.into(), FORMS));
    }
    if start.is_empty() {
        return Err(("is empty".into(), FORMS));
    }
    if start
        .trim_ascii_start()
        .first()
        .is_some_and(|first| *first != b'{')
    {
        return Err(("is not a JSON object".into(), FORMS));
    }
    let file: File = serde_json::from_reader(reader).map_err(|error| {
        let position = format!("line {}, column {}", error.line(), error.column());
        match error.classify() {
            serde_json::error::Category::Eof => (
                format!("is cut short at {position}"),
                "Save it again with `terraform state pull`.",
            ),
            // The message would quote the value, which may be a secret.
            serde_json::error::Category::Data => {
                (format!("is not Terraform's JSON at {position}"), FORMS)
            }
            _ => (format!("is not usable JSON: {error}"), FORMS),
        }
    })?;
    match (file.version, &file.format_version) {
        _ if file.encrypted_data.is_some() => Err((
            "an encrypted state".into(),
            "Let OpenTofu decrypt it: run kopsan in its folder with --pull-state=tofu.",
        )),
        _ if file.errored == Some(true) => Err((
            "is a plan that Terraform could not finish, so it does not show every change".into(),
            "Correct the errors that `terraform plan` printed, and plan again.",
        )),
        (Some(3 | 4), _) | (_, Some(_)) => Ok(file),
        (Some(other), _) => Err((format!("state version {other} is not 3 or 4"), FORMS)),
        (None, None) => Err(("is neither a Terraform state nor a plan".into(), FORMS)),
    }
}
