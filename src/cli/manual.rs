//! What the binary generates about itself: the JSON Schema, completions and man pages.

use std::path::Path;

use clap::CommandFactory;
use schemars::generate::SchemaSettings;

use super::args::Cli;
use super::terminal::Terminal;
use crate::report::Report;
use crate::support::error::{Error, Result};

pub(super) fn schema() -> schemars::Schema {
    SchemaSettings::draft2020_12()
        .for_serialize()
        .into_generator()
        .into_root_schema_for::<Report>()
}

pub(super) fn completions(shell: clap_complete::Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "kopsan", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

pub(super) fn man(folder: Option<&Path>, terminal: &Terminal) -> Result<()> {
    if let Some(folder) = folder {
        let written = std::fs::create_dir_all(folder)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), folder));
        return written.map_err(|error| Error::io(folder, &error));
    }
    let mut page = Vec::new();
    clap_mangen::Man::new(Cli::command())
        .render(&mut page)
        .map_err(|error| Error::new("the man page", error, "Run again."))?;
    terminal.print(&String::from_utf8_lossy(&page))
}
