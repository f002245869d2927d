//! A Terraform working folder: its configuration, the modules it calls, and its workspace's state.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::Value;

use super::resource::{Backend, Contents};
use super::{config, is_configuration, json};
use crate::error::{Error, Result};
use crate::files::{Input, Limit};

pub(super) fn read(root: &Path, contents: &mut Contents) -> Result<()> {
    let data = root.join(env::var_os("TF_DATA_DIR").unwrap_or(".terraform".into()));
    contents.backend = Backend::Local(None);
    let mut pending = installed_modules(root, &data);
    pending.push(root.to_owned());
    let mut seen = HashSet::new();
    while let Some(folder) = pending.pop() {
        if fs::canonicalize(&folder).is_ok_and(|real| seen.insert(real)) {
            read_module(&folder, contents)?;
            let module = contents
                .modules
                .last()
                .filter(|module| module.folder == folder);
            let sources = module.iter().flat_map(|module| &module.local_modules);
            pending.extend(
                sources.map(|source| folder.join(source).components().collect::<PathBuf>()),
            );
        }
    }
    // `terraform init` records the backend, with whatever -backend-config added.
    if let Some(backend) =
        read_json(&data.join("terraform.tfstate")).map(|file| file["backend"].clone())
    {
        match backend["type"].as_str() {
            Some("local") => {
                contents.backend =
                    Backend::Local(backend["config"]["path"].as_str().map(PathBuf::from))
            }
            Some(kind) => contents.backend = Backend::Remote(kind.to_owned()),
            None => {}
        }
    }
    // Beside a remote backend, a local state file is a leftover.
    let Backend::Local(path) = &contents.backend else {
        return Ok(());
    };
    let workspace =
        env::var("TF_WORKSPACE").or_else(|_| fs::read_to_string(data.join("environment")));
    let state = match workspace.as_deref().map(str::trim) {
        Err(_) | Ok("" | "default") => {
            root.join(path.as_deref().unwrap_or("terraform.tfstate".as_ref()))
        }
        Ok(name) => root
            .join("terraform.tfstate.d")
            .join(name)
            .join("terraform.tfstate"),
    };
    // Terraform leaves an empty file when an apply stops before its first write.
    if fs::metadata(&state).is_ok_and(|found| found.len() > 0) {
        contents.state_error = json::read(&Input::File(tidy(&state)), contents).err();
    }
    Ok(())
}

fn read_module(folder: &Path, contents: &mut Contents) -> Result<()> {
    let entries = fs::read_dir(folder).map_err(|error| Error::io(folder, &error))?;
    let is_visible = |path: &PathBuf| {
        !path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .starts_with('.')
    };
    let mut files: Vec<_> = entries
        .flatten()
        .map(|entry| entry.path())
        .filter(is_visible)
        .collect();
    files.retain(|path| is_configuration(path) && path.is_file());
    files.sort();
    files
        .iter()
        .try_for_each(|path| config::read(&tidy(path), folder, contents))
}

/// The folders of the modules that `terraform init` has downloaded.
fn installed_modules(root: &Path, data: &Path) -> Vec<PathBuf> {
    let list = read_json(&data.join("modules").join("modules.json")).unwrap_or_default();
    let modules = list["Modules"].as_array().into_iter().flatten();
    let remote = modules.filter(|module| {
        module["Source"]
            .as_str()
            .is_some_and(|s| !s.is_empty() && !s.starts_with('.'))
    });
    remote
        .filter_map(|module| Some(root.join(module["Dir"].as_str()?)))
        .collect()
}

fn read_json(path: &Path) -> Option<Value> {
    serde_json::from_slice(&Input::file(path).read(Limit::SMALL).ok()?).ok()
}

/// Without a leading `./`, for the report.
fn tidy(path: &Path) -> PathBuf {
    path.strip_prefix(".").unwrap_or(path).to_owned()
}
