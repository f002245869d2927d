//! `undo`: showing what would be taken back, getting consent, and reporting the result.

use std::time::Duration;

use super::args::Format;
use super::repair::consent;
use super::terminal::Terminal;
use crate::apply::Undo;
use crate::error::Result;
use crate::files::Input;
use crate::model::ClusterName;
use crate::report::text::Occasion;
use crate::report::{Report, build};
use crate::terraform;

pub(super) async fn undo(
    cluster: Option<ClusterName>,
    yes: bool,
    timeout: Duration,
    terminal: &Terminal,
) -> Result<u8> {
    let here = terraform::read(&Input::File(".".into()))
        .map(|found| found.clusters)
        .unwrap_or_default();
    let here = if let [only] = here.as_slice() {
        Some(&only.name)
    } else {
        None
    };
    let Some(undo) = Undo::last(cluster.as_ref(), here, timeout)? else {
        let of = cluster
            .as_ref()
            .or(here)
            .map(|name| format!(" for {name}"))
            .unwrap_or_default();
        return match terminal.format {
            Format::Text => terminal
                .print(&format!("Nothing to undo{of}.\n"))
                .map(|()| 0),
            _ => terminal.report(&Report::new(Vec::new()), Occasion::Result),
        };
    };
    match consent(
        build::undone(&undo.planned()),
        yes,
        "Take these back?",
        terminal,
    )? {
        Some((report, occasion)) => terminal.report(&report, occasion),
        None => terminal.report(&build::undone(&undo.run(terminal).await?), Occasion::Result),
    }
}
