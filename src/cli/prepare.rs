//! `prepare`: running it, and printing its outcome.

use console::Style;

use super::args::{Format, Prepare};
use super::terminal::Terminal;
use crate::prepare::{self, Action, Outcome};
use crate::report::writer::TextWriter;
use crate::support::error::Result;

pub(super) fn prepare(arguments: &Prepare, terminal: &Terminal) -> Result<u8> {
    let action = if arguments.remove {
        Action::Remove
    } else if arguments.check {
        Action::Check
    } else {
        Action::Write
    };
    let result = prepare::run(
        action,
        arguments.terraform.as_deref(),
        arguments.cluster.as_ref(),
    );
    match (&result, terminal.format) {
        (Ok(outcome), Format::Json) => terminal.json(outcome)?,
        (Ok(outcome), _) => {
            let mut out = TextWriter::new(terminal.look());
            for line in outcome.text().lines() {
                if line.starts_with("Next: ") {
                    out.verbatim("", line, Style::new());
                } else {
                    out.line("", line, Style::new());
                }
            }
            terminal.print(&out.finish())?;
        }
        (Err(error), Format::Json) => terminal.json(&Outcome::refused(error))?,
        (Err(_), _) => {}
    }
    Ok(result?.exit_code())
}
