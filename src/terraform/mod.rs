//! Terraform's view of kops clusters: configuration, state and plans, in every form users keep.
//!
//! Each form is reduced to a list of [`resource::Resource`]s, and `cluster` reads them all alike.

mod cluster;
mod config;
mod folder;
mod guard;
mod json;
mod program;
mod resource;
mod sieve;
pub(crate) mod syntax;

use std::io::Read;
use std::path::Path;

pub(crate) use cluster::{Applied, CloudAddress, Cluster, PlannedChange};
pub(crate) use program::Program;
use resource::Contents;

use crate::error::{Error, Result};
use crate::files::{Encoding, Input, Limit, folder_of};
use crate::model::ClusterName;

/// What one Terraform input holds.
#[derive(Debug)]
pub(crate) struct Found {
    /// Its kops clusters, by name. There may be none.
    pub(crate) clusters: Vec<Cluster>,
    contents: Contents,
}

impl Found {
    /// Why the folder's state could not be read, although its configuration could.
    pub(crate) fn state_error(&self) -> Option<&Error> {
        self.contents.state_error.as_ref()
    }

    /// What a state or plan with no cluster at all says about one: that nothing is applied.
    pub(crate) fn nothing_of(&self, name: &ClusterName) -> Option<Cluster> {
        (self.clusters.is_empty() && self.contents.state.is_some())
            .then(|| Cluster::blank(name.clone(), &self.contents))
    }
}

pub(crate) fn read(input: &Input) -> Result<Found> {
    let mut contents = Contents::default();
    match input {
        Input::File(path) if path.is_dir() => folder::read(path, &mut contents)?,
        Input::File(path) if is_configuration(path) => {
            config::read(path, folder_of(path), &mut contents)?;
        }
        _ => by_content(input, &mut contents)?,
    }
    let clusters = cluster::all_in(&contents).map_err(|cause| {
        Error::new(
            input,
            cause,
            "Render it again with `kops update cluster --target=terraform`.",
        )
    })?;
    Ok(Found { clusters, contents })
}

/// stdin, or a file whose name does not say what it is.
fn by_content(input: &Input, contents: &mut Contents) -> Result<()> {
    let (mut rest, _) = input.open(Limit::TERRAFORM)?;
    let mut head = Vec::new();
    let most = Limit::TERRAFORM_SOURCE.bytes();
    (&mut rest)
        .take(most)
        .read_to_end(&mut head)
        .map_err(|error| input.error(&error))?;
    let text = ((head.len() as u64) < most)
        .then(|| Encoding::decode(head.clone(), input).ok())
        .flatten();
    match text.filter(|(text, _)| config::recognises(text)) {
        Some((text, _)) => config::add(input, &text, Path::new("."), contents),
        None => json::stream(input, &head, rest, contents),
    }
}

fn is_configuration(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    [".tf", ".tf.json", ".tofu", ".tofu.json"]
        .iter()
        .any(|ending| name.ends_with(ending))
}
