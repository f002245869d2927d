//! Finds the folder of kops's output, as `check` does, but never a copy that is made afresh.

use std::path::{Path, PathBuf};
use std::{env, fs};

use super::configuration::{no_render, stem};
use crate::model::ClusterName;
use crate::sources::terraform::syntax::{objects, parse};
use crate::sources::terraform::{self, TerraformCluster};
use crate::support::error::{Error, ErrorKind, Result};
use crate::support::files::{Encoding, Input, Limit, folder_of};
use crate::support::words::list;

/// The folder that `--terraform` means. A file of configuration stands for its folder.
pub(super) fn root(named: Option<&Path>) -> Result<&Path> {
    let Some(path) = named else {
        return Ok(Path::new("."));
    };
    let is_stdin = path.as_os_str() == "-";
    if !is_stdin
        && fs::metadata(path)
            .map_err(|e| Error::io(path, &e))?
            .is_dir()
    {
        return Ok(path);
    }
    match stem(&path.to_string_lossy()) {
        Some(_) => Ok(folder_of(path)),
        None => Err(Error::new(
            path.display(),
            "`prepare` writes beside kubernetes.tf, so it cannot work on a state, a plan or stdin",
            "Give --terraform the folder of kops's output.",
        )),
    }
}

/// Whether `folder` is itself kops's output, which spares parsing it twice.
pub(super) fn holds_render(folder: &Path) -> bool {
    ["kubernetes.tf", "kubernetes.tf.json"]
        .iter()
        .any(|name| folder.join(name).is_file())
}

/// The folder of `cluster`, or of the only cluster, below or behind `root`.
pub(super) fn search(root: &Path, cluster: Option<&ClusterName>) -> Result<PathBuf> {
    let Some(source) = terragrunt_source(root)? else {
        return by_terraform(root, cluster);
    };
    if holds_render(&source) {
        return Ok(source);
    }
    by_terraform(&source, cluster)
}

/// Refuses a folder that Terragrunt or `terraform init` will overwrite.
pub(super) fn check_lasting(folder: &Path) -> Result<()> {
    let Some(owner) = terraform::overwritten_by(folder) else {
        return Ok(());
    };
    Err(Error::new(
        folder.display(),
        format!("is a copy that {owner} will overwrite"),
        "Run `kopsan prepare` in the module's source, where kops wrote kubernetes.tf, and commit its files there.",
    ))
}

fn by_terraform(root: &Path, cluster: Option<&ClusterName>) -> Result<PathBuf> {
    let mut found = terraform::read(&Input::file(root))?.clusters;
    found.retain(|one| one.folder.is_some());
    let names = list(found.iter().map(|one| &one.name));
    let from_environment = || env::var("KOPS_CLUSTER_NAME").ok()?.parse().ok();
    let name = match (cluster, found.as_slice()) {
        (_, []) => return Err(no_render(root.display())),
        (Some(name), _) => Some(name.clone()),
        (None, [only]) => Some(only.name.clone()),
        (None, _) => from_environment(),
    };
    let is_named = |one: &TerraformCluster| Some(&one.name) == name.as_ref();
    if let Some(folder) = found.into_iter().find(is_named).and_then(|one| one.folder) {
        return Ok(folder);
    }
    let remedy = "Name one of them, or another folder with --terraform.";
    Err(match cluster {
        Some(name) => Error::new(root.display(), format!("has {names}, not {name}"), remedy)
            .with_kind(ErrorKind::NotFound),
        None => Error::new(
            root.display(),
            format!("has several clusters: {names}"),
            remedy,
        ),
    })
}

/// The local folder that a Terragrunt unit copies its configuration from. `None` if `unit` is no
/// unit, or its own file names no source.
fn terragrunt_source(unit: &Path) -> Result<Option<PathBuf>> {
    let path = unit.join("terragrunt.hcl");
    if !path.is_file() {
        return Ok(None);
    }
    let input = Input::File(path);
    let (text, _) = Encoding::decode(input.read(Limit::TERRAFORM_SOURCE)?, &input)?;
    let refuse = |cause: &str| {
        let remedy = "Run `kopsan prepare` in the module's source, where kops wrote kubernetes.tf, or name that folder with --terraform.";
        Error::new(&input, cause, remedy)
    };
    let top = parse(&text).map_err(|cause| refuse(&cause))?;
    let source = objects(top.get("terraform")).find_map(|block| block.get("source")?.as_str());
    let Some(source) = source else {
        return Ok(None);
    };
    // A template comes from the parser as `${"..."}`.
    let template = source
        .strip_prefix("${\"")
        .and_then(|s| s.strip_suffix("\"}"));
    let source = template.unwrap_or(source);
    let source = match source.strip_prefix("${get_terragrunt_dir()}") {
        Some(rest) => format!("./{rest}"),
        None => source.to_owned(),
    };
    // `//` only marks how much Terragrunt copies.
    let folder: PathBuf = unit.join(&source).components().collect();
    if source.contains("${") || !folder.is_dir() {
        return Err(refuse(
            "its source is not a local folder that kopsan can find, and Terragrunt overwrites its cache",
        ));
    }
    Ok(Some(folder))
}
