//! Writes or removes the two files of `prepare`.

use std::fs;

use crate::plan::overrides::{OverridesPlan, PrepareStatus};
use crate::support::error::{Error, Result};
use crate::support::files::Staged;

pub(crate) fn apply(plan: &OverridesPlan<'_>) -> Result<()> {
    // Both files are written beside their targets before either is replaced.
    let mut staged = Vec::new();
    for (file, text) in plan.files.files.iter().zip(plan.text.iter().flatten()) {
        let bytes = [file.preamble.as_bytes(), text.as_bytes()].concat();
        let new = Staged::beside(&file.path, &bytes, 0o644);
        staged.push((file, new.map_err(|error| Error::io(&file.path, &error))?));
    }
    for (file, new) in staged {
        let written = if file.found.is_some() {
            new.replace()
        } else {
            new.create()
        };
        written.map_err(|error| Error::io(&file.path, &error))?;
    }
    if plan.status == PrepareStatus::Removed {
        // The override goes first: alone, `kopsan.tf` stops a plan with the guard's message.
        for path in plan.files.present().rev() {
            let result = fs::remove_file(path);
            tracing::info!(path = %path.display(), ?result, "remove");
            result.map_err(|error| Error::io(path, &error))?;
        }
    }
    Ok(())
}
