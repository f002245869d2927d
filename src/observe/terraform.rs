//! Reads the Terraform input that `--terraform` names, or else the current folder.

use std::path::Path;
use std::sync::Arc;

use super::Source;
use crate::model::Options;
use crate::sources::terraform::{self, Pull, TerraformInput};
use crate::support::error::Result;
use crate::support::files::Input;

/// `state pull` starts a large program, logs in to the backend and downloads.
const PULL_STEPS: u32 = 24;

pub(super) fn read(options: &Options) -> Source<Arc<TerraformInput>> {
    let found = match pull(options) {
        Some(pull) => pull.and_then(|pull| pull.run(options.network.timeout() * PULL_STEPS)),
        None => terraform::read(
            options
                .terraform
                .as_ref()
                .unwrap_or(&Input::File(".".into())),
        ),
    };
    let is_named = is_named(options);
    let usable = found.and_then(|found| match found.state_error() {
        Some(error) if is_named || found.clusters.is_empty() => Err(error.clone()),
        _ => Ok(Arc::new(found)),
    });
    match usable {
        Err(error) if !is_named && !terraform::looks_like_terraform(Path::new(".")) => {
            Source::Skipped(error.to_string())
        }
        usable => Source::of(usable, is_named),
    }
}

/// What `--pull-state` will run, if it was given.
pub(super) fn pull(options: &Options) -> Option<Result<Pull>> {
    let program = options.pull_state.as_ref()?;
    let folder = match &options.terraform {
        Some(Input::File(path)) => path,
        _ => Path::new("."),
    };
    Some(Pull::new(folder, program.as_ref()))
}

/// Whether a flag asks for Terraform, which must then be readable.
pub(super) fn is_named(options: &Options) -> bool {
    options.terraform.is_some() || options.pull_state.is_some()
}
