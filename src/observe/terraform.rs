//! Reads the Terraform input that `--terraform` names, or else the current folder.

use std::sync::Arc;

use super::Source;
use crate::files::Input;
use crate::options::Options;
use crate::terraform::{self, Found};

pub(super) fn read(options: &Options) -> Source<Arc<Found>> {
    let named = options.terraform.clone();
    let is_named = named.is_some();
    let found = terraform::read(&named.unwrap_or(Input::File(".".into())));
    match found
        .as_ref()
        .map(|found| (found.state_error(), found.clusters.is_empty()))
    {
        Ok((Some(error), is_empty)) if is_named || is_empty => {
            Source::of(Err(error.clone()), is_named)
        }
        Ok((_, true)) if !is_named => {
            Source::Skipped("no kops output in the current folder".to_owned())
        }
        _ => Source::of(found.map(Arc::new), is_named),
    }
}
