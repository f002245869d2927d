//! What was read from one Terraform input, before it is sorted by cluster.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::membership;
use super::resource::{Resource, ResourceChange, SourceFile};
use crate::model::{Cloud, ClusterName, Program};
use crate::support::error::Error;

#[derive(Debug, Default)]
pub(super) struct Contents {
    pub(super) modules: Vec<Module>,
    /// `None` where no state was read.
    pub(super) state: Option<Vec<Resource>>,
    /// Why a folder's state file could not be read.
    pub(super) state_error: Option<Error>,
    /// The file or command that the state came from.
    pub(super) state_source: Option<String>,
    /// The state's root output of that name.
    pub(super) cluster_name_output: Option<ClusterName>,
    /// `None` where the input is not a plan.
    pub(super) changes: Option<Vec<ResourceChange>>,
    /// What a plan found to have changed outside Terraform.
    pub(super) drift: Vec<ResourceChange>,
    pub(super) backend: Backend,
    /// `None` for the default one.
    pub(super) workspace: Option<String>,
    pub(super) workdir: Option<PathBuf>,
    /// The copy in Terragrunt's cache that was read, and its local source.
    pub(super) copied: Option<(PathBuf, PathBuf)>,
    pub(super) program: Program,
    /// The files and modules that could not be read.
    pub(super) skipped: Vec<Error>,
}

impl Contents {
    /// Where kops must render, since what is written in a cache is lost.
    pub(super) fn source_of(&self, folder: &Path) -> PathBuf {
        let in_source = self.copied.as_ref().and_then(|(copy, source)| {
            let inner = folder.strip_prefix(copy).ok()?;
            (!inner.starts_with(".terraform")).then(|| source.join(inner).components().collect())
        });
        in_source.unwrap_or(folder.to_owned())
    }

    /// Whether kops, or its provider, made any of this. A VPC that is only tagged does not count.
    pub(super) fn has_kops_output(&self) -> bool {
        let configured = self.modules.iter().flat_map(|module| &module.resources);
        self.modules
            .iter()
            .any(|module| module.cluster_name.is_some())
            || configured
                .chain(self.state.iter().flatten())
                .any(membership::is_made_by_kops)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) enum Backend {
    /// Nothing shows where the state is, as when one file was named.
    #[default]
    Unknown,
    Local(Option<PathBuf>),
    Remote(String),
}

/// One folder of configuration.
#[derive(Debug, Default)]
pub(super) struct Module {
    pub(super) resources: Vec<Resource>,
    /// Empty unless the whole folder was read.
    pub(super) files: Vec<Arc<SourceFile>>,
    /// An override, or a part of kops's output, that could not be read.
    pub(super) unreadable: Option<Error>,
    /// The `cluster_name` output, if kops wrote it.
    pub(super) cluster_name: Option<(ClusterName, Arc<SourceFile>)>,
    pub(super) region: Option<String>,
    /// By its provider blocks.
    pub(super) other_cloud: Option<Cloud>,
    /// The `state_store` of terraform-provider-kops.
    pub(super) store: Option<String>,
    pub(super) local_modules: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum StateFrom {
    Disk,
    /// `--pull-state` will get it, so none on disk is read.
    Program,
}
