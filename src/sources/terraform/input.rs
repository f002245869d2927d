//! Reads one Terraform input: a folder, a file of configuration, a state or a plan.

use std::io::Read;
use std::path::Path;

use super::cluster::{self, TerraformCluster};
use super::contents::{Backend, Contents, StateFrom};
use super::{config, json, layout, syntax, terragrunt};
use crate::model::{ClusterName, Program};
use crate::support::error::{Error, Result};
use crate::support::files::{Encoding, Input, Limit, folder_of};

/// What one Terraform input holds.
#[derive(Debug)]
pub(crate) struct TerraformInput {
    /// The input's kops clusters, in order of name. There may be none.
    pub(crate) clusters: Vec<TerraformCluster>,
    contents: Contents,
}

impl TerraformInput {
    pub(super) fn of(input: &Input, contents: Contents) -> Result<Self> {
        let remedy = "Render it again with `kops update cluster --target=terraform`.";
        let clusters =
            cluster::all_in(&contents).map_err(|cause| Error::new(input, cause, remedy))?;
        match contents.skipped.first() {
            // The cluster may be in the very file that could not be read.
            Some(error) if clusters.is_empty() => Err(error.clone()),
            _ => Ok(Self { clusters, contents }),
        }
    }

    pub(crate) fn cluster(&self, name: &ClusterName) -> Option<&TerraformCluster> {
        let index = self
            .clusters
            .binary_search_by(|cluster| cluster.name.cmp(name));
        self.clusters.get(index.ok()?)
    }

    /// Why the folder's state could not be read, although its configuration could.
    pub(crate) fn state_error(&self) -> Option<&Error> {
        self.contents.state_error.as_ref()
    }

    /// The program that could pull the folder's state, if that is remote and was not read.
    pub(crate) fn program_to_pull(&self) -> Option<&Program> {
        let is_remote = matches!(self.contents.backend, Backend::Remote(_));
        (is_remote && self.contents.state.is_none()).then_some(&self.contents.program)
    }

    /// What a state or plan with no cluster at all says about one: that nothing is applied.
    pub(crate) fn nothing_of(&self, name: &ClusterName) -> Option<TerraformCluster> {
        (self.clusters.is_empty() && self.contents.state.is_some())
            .then(|| TerraformCluster::blank(name.clone(), &self.contents))
    }
}

pub(crate) fn read(input: &Input) -> Result<TerraformInput> {
    let contents = match input {
        Input::File(path) if path.is_dir() => layout::read(path, StateFrom::Disk)?,
        Input::File(path) if terragrunt::is_unit_file(path) => {
            layout::read(folder_of(path), StateFrom::Disk)?
        }
        Input::File(path) if syntax::is_configuration(path) => {
            return one_file_of_folder(input, folder_of(path));
        }
        _ => by_content(input)?,
    };
    TerraformInput::of(input, contents)
}

pub(crate) fn read_without_state(folder: &Path) -> Result<TerraformInput> {
    TerraformInput::of(
        &Input::file(folder),
        layout::read(folder, StateFrom::Program)?,
    )
}

/// What `prepare` can do for a file depends on its whole folder.
fn one_file_of_folder(input: &Input, folder: &Path) -> Result<TerraformInput> {
    let mut contents = one_file(input, input.read(Limit::TERRAFORM_SOURCE)?, folder)?;
    contents.program = Program::of_folder(folder);
    let (mut read, whole) = (
        TerraformInput::of(input, contents)?,
        read_without_state(folder),
    );
    for cluster in &mut read.clusters {
        cluster.output = whole
            .iter()
            .find_map(|whole| whole.cluster(&cluster.name)?.output.clone());
    }
    Ok(read)
}

/// stdin, or a file whose name does not say what it is.
fn by_content(input: &Input) -> Result<Contents> {
    let (mut rest, _) = input.open(Limit::TERRAFORM)?;
    let mut head = Vec::new();
    let most = Limit::TERRAFORM_SOURCE.bytes();
    (&mut rest)
        .take(most)
        .read_to_end(&mut head)
        .map_err(|error| input.error(&error))?;
    if (head.len() as u64) < most
        && let Ok((text, _)) = Encoding::decode(head.clone(), input)
        && config::recognises(&text)
    {
        return one_file(input, head, Path::new("."));
    }
    let mut contents = Contents::default();
    json::stream(input, &head, rest, &mut contents)?;
    Ok(contents)
}

fn one_file(input: &Input, bytes: Vec<u8>, folder: &Path) -> Result<Contents> {
    let mut blocks = config::Blocks::default();
    blocks.add(input, bytes, folder)?;
    let mut contents = Contents {
        workdir: Some(folder.to_owned()),
        backend: blocks.backend.clone().unwrap_or_default(),
        ..Contents::default()
    };
    contents.modules = vec![blocks.into_module(&mut contents.skipped)];
    Ok(contents)
}
