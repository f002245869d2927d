//! A Terraform working folder: its configuration, the modules it calls, and its workspace's state.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::Value;

use super::config::{self, Blocks};
use super::contents::{Backend, Contents};
use super::json;
use super::syntax::{
    self, PREPARED_NAMES, is_configuration, is_named_as_by_kops, is_override, tidy,
};
use crate::support::error::{Error, Result};
use crate::support::files::{Input, Limit, folder_of};

pub(super) const STATE_FILE: &str = "terraform.tfstate";
pub(super) const WORKSPACES: &str = "terraform.tfstate.d";

/// Reads the root module and all that it calls. Terragrunt makes one root of several folders, in
/// which a later file replaces an earlier one of its name.
pub(super) fn read_configuration(root: &[&Path]) -> Result<Contents> {
    let mut contents = Contents::default();
    let mut blocks = read_module(root, &mut contents.skipped)?;
    let broken_output = contents
        .skipped
        .iter()
        .find(|error| is_named_as_by_kops(&error.subject))
        .cloned();
    contents.backend = match blocks.backend.take() {
        Some(backend) => backend,
        None if contents.skipped.is_empty() => Backend::Local(None),
        // A file that was skipped may name one.
        None => Backend::Unknown,
    };
    let module = blocks.into_module(&mut contents.skipped);
    let mut pending: Vec<_> = root
        .iter()
        .flat_map(|root| installed_modules(root))
        .collect();
    pending.extend(module.local_modules.iter().cloned());
    contents.modules.push(module);

    let mut seen: HashSet<_> = root
        .iter()
        .filter_map(|root| fs::canonicalize(root).ok())
        .collect();
    while let Some(folder) = pending.pop() {
        if !seen.insert(fs::canonicalize(&folder).unwrap_or_else(|_| folder.clone())) {
            continue;
        }
        match read_module(&[&folder], &mut contents.skipped) {
            Ok(blocks) => {
                let module = blocks.into_module(&mut contents.skipped);
                pending.extend(module.local_modules.iter().cloned());
                contents.modules.push(module);
            }
            Err(error) => contents.skipped.push(error),
        }
    }
    match broken_output {
        Some(error) if !contents.has_kops_output() => Err(error),
        _ => Ok(contents),
    }
}

/// Takes in what `init` and `workspace select` recorded, which outranks the configuration.
pub(super) fn read_initialization(root: &Path, contents: &mut Contents) {
    let data = data_folder(root);
    let backend = &read_json(&data.join(STATE_FILE))["backend"];
    match backend["type"].as_str() {
        Some("local") => {
            contents.backend = Backend::Local(backend["config"]["path"].as_str().map(PathBuf::from))
        }
        Some(kind) => contents.backend = Backend::Remote(kind.to_owned()),
        None => {}
    }
    let selected = || config::text(&data.join("environment")).ok();
    let workspace = env::var("TF_WORKSPACE")
        .ok()
        .filter(|name| !name.is_empty())
        .or_else(selected);
    contents.workspace = workspace
        .map(|name| name.trim().to_owned())
        .filter(|name| !name.is_empty() && name != "default");
}

pub(super) fn read_local_state(root: &Path, contents: &mut Contents) {
    let path = match (&contents.backend, &contents.workspace) {
        // Beside a remote backend, a local state file is a leftover.
        (Backend::Remote(_), _) => return,
        (_, Some(workspace)) => root.join(WORKSPACES).join(workspace).join(STATE_FILE),
        (Backend::Local(Some(path)), None) => root.join(path),
        (_, None) => root.join(STATE_FILE),
    };
    // Terraform leaves an empty file when an apply stops before its first write.
    let has_content = match fs::metadata(&path) {
        Ok(found) => found.len() > 0,
        Err(error) => error.kind() != std::io::ErrorKind::NotFound,
    };
    if has_content {
        contents.state_error = json::read(&Input::file(tidy(&path)), contents).err();
    }
}

/// `.terraform`, unless `TF_DATA_DIR` moves it.
pub(super) fn data_folder(root: &Path) -> PathBuf {
    let moved = env::var_os("TF_DATA_DIR").filter(|path| !path.is_empty());
    root.join(moved.unwrap_or(".terraform".into()))
}

/// What a folder holds, in order of name, without what is hidden.
pub(super) fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let all = fs::read_dir(folder).map_err(|error| Error::io(folder, &error))?;
    let visible = all
        .flatten()
        .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut paths: Vec<_> = visible.map(|entry| entry.path()).collect();
    paths.sort();
    Ok(paths)
}

pub(super) fn has_configuration(folder: &Path) -> bool {
    entries(folder).is_ok_and(|paths| paths.iter().any(|path| is_configuration(path)))
}

fn read_module(folders: &[&Path], skipped: &mut Vec<Error>) -> Result<Blocks> {
    let mut files = BTreeMap::new();
    for folder in folders {
        for path in entries(folder)? {
            if is_configuration(&path) && path.is_file() {
                let name = path.file_name().unwrap_or_default().display().to_string();
                files.insert(name, path);
            }
        }
    }
    // OpenTofu reads `x.tofu` in place of `x.tf`, and `x.tofu.json` in place of `x.tf.json`.
    let hiding = |name: &str| {
        let (stem, rest) = name.rsplit_once(".tf")?;
        files.get(&format!("{stem}.tofu{rest}"))
    };
    let mut paths = Vec::from_iter(&files);
    paths.retain(|(name, _)| !PREPARED_NAMES.contains(&name.as_str()));
    paths.sort_by_key(|(_, path)| is_override(path));

    let mut blocks = Blocks::default();
    for (name, path) in paths {
        let (input, hiding) = (Input::file(tidy(path)), hiding(name));
        let is_from_kops = || {
            is_named_as_by_kops(name)
                || config::text(path).is_ok_and(|text| text.contains("/data/aws_"))
        };
        let added = match hiding {
            None => (input.read(Limit::TERRAFORM_SOURCE))
                .and_then(|bytes| blocks.add(&input, bytes, folder_of(path))),
            Some(hiding) if is_from_kops() => {
                let cause = format!("hides {name} from OpenTofu, and not from Terraform");
                let remedy = "Keep only one of the two.";
                Err(Error::new(tidy(hiding).display(), cause, remedy))
            }
            Some(_) => continue,
        };
        match added {
            Ok(file) => blocks.files.push(file),
            Err(error) => {
                if is_override(path) || is_from_kops() {
                    blocks.unreadable.get_or_insert(error.clone());
                }
                skipped.push(error);
            }
        }
    }
    Ok(blocks)
}

/// The folders of the modules that `terraform init` has downloaded.
fn installed_modules(root: &Path) -> Vec<PathBuf> {
    let list = read_json(&data_folder(root).join("modules").join("modules.json"));
    let is_remote = |module: &&Value| {
        module["Source"]
            .as_str()
            .is_some_and(|source| !source.is_empty() && !source.starts_with('.'))
    };
    let remote = list["Modules"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(is_remote);
    remote
        .filter_map(|module| Some(root.join(module["Dir"].as_str()?)))
        .collect()
}

/// Null if it is absent or damaged.
fn read_json(path: &Path) -> Value {
    if !path.is_file() {
        return Value::Null;
    }
    let text = config::text(path).unwrap_or_default();
    syntax::parse(&text).map_or(Value::Null, Value::from)
}
