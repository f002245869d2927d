//! A Terragrunt unit. Terraform runs in a copy of the unit and its `source`, under
//! `.terragrunt-cache/<hash>/<hash>/`, where a local state lands too.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::{Map, Value};

use super::contents::{Backend, Contents, StateFrom};
use super::syntax::{literal, objects, parse, tidy};
use super::{config, folder};
use crate::model::Program;
use crate::support::error::{Error, Result};
use crate::support::files::folder_of;
use crate::support::words::{list, quoted};

pub(super) const CACHE: &str = ".terragrunt-cache";
const UNIT_FILES: [&str; 2] = ["terragrunt.hcl", "terragrunt.hcl.json"];
/// What marks the folders above units.
const PARENT_FILES: [&str; 2] = ["root.hcl", "terragrunt.stack.hcl"];
/// What shows that Terraform runs in this folder of a copied repository.
const WORKDIR_MARKS: [&str; 4] = [
    ".terragrunt-module-manifest",
    ".terraform",
    folder::STATE_FILE,
    folder::WORKSPACES,
];
const MAX_FOLDERS_SEARCHED: usize = 10_000;

pub(super) struct Unit {
    folder: PathBuf,
    /// The copy in its cache that the user named.
    named_copy: Option<PathBuf>,
}

pub(super) fn is_unit_file(path: &Path) -> bool {
    path.is_file() && UNIT_FILES.iter().any(|name| path.ends_with(name))
}

pub(super) fn is_in(folder: &Path) -> bool {
    UNIT_FILES
        .iter()
        .chain(&PARENT_FILES)
        .any(|name| folder.join(name).is_file())
}

/// Whether Terragrunt has started kopsan in the copy that it is about to apply.
pub(super) fn is_in_hook() -> bool {
    env::var_os("TG_CTX_HOOK_NAME").is_some_and(|name| !name.is_empty())
        && env::current_dir().is_ok_and(|folder| folder.iter().any(|part| part == CACHE))
}

impl Unit {
    /// The unit that `path` is, or in whose cache it lies.
    pub(super) fn of(path: &Path) -> Option<Self> {
        let around = |path: &Path| {
            Some(folder_of(path.ancestors().find(|one| one.ends_with(CACHE))?).to_owned())
        };
        if let Some(folder) = around(path).or_else(|| around(&fs::canonicalize(path).ok()?)) {
            return Some(Self {
                folder,
                named_copy: Some(workdir_in(path).unwrap_or(path.to_owned())),
            });
        }
        let is_unit = UNIT_FILES.iter().any(|name| path.join(name).is_file());
        is_unit.then(|| Self {
            folder: path.to_owned(),
            named_copy: None,
        })
    }

    pub(super) fn read(&self, state: StateFrom) -> Result<Contents> {
        let (settings, unreadable) = match self.settings() {
            Ok(settings) => (settings, None),
            Err(error) => (Map::new(), Some(error)),
        };
        let source = self.local_source(&settings);
        let present = source.as_deref().filter(|source| source.is_dir());
        let root: Vec<_> = present.into_iter().chain([self.folder.as_path()]).collect();
        let mut contents = folder::read_configuration(&root)?;

        let copy = self.copy(contents.has_kops_output(), state)?;
        if let Some(copy) = &copy
            && (!contents.has_kops_output() || (self.named_copy.is_some() && is_in_hook()))
        {
            contents = folder::read_configuration(&[copy])?;
            contents.copied = source.map(|source| (copy.clone(), source));
        }
        let remote_state = objects(settings.get("remote_state")).next();
        if let Some(kind) = remote_state.and_then(|body| literal(body, "backend"))
            && kind != "local"
        {
            contents.backend = Backend::Remote(kind);
        }
        for workdir in copy.iter().chain([&self.folder]) {
            if contents.state.is_none() && contents.state_error.is_none() {
                let workspace = contents.workspace.take();
                folder::read_initialization(workdir, &mut contents);
                contents.workspace = workspace.or(contents.workspace.take());
                if state == StateFrom::Disk {
                    folder::read_local_state(workdir, &mut contents);
                }
            }
        }
        // A cache is disposable, so a missing state does not show that nothing is applied.
        if contents.state.is_none() && !matches!(contents.backend, Backend::Remote(_)) {
            let may_set_backend = ["include", "generate", "remote_state"]
                .iter()
                .any(|block| settings.contains_key(*block));
            contents.backend = if may_set_backend {
                Backend::Remote("configured".to_owned())
            } else {
                Backend::Unknown
            };
        }
        contents.skipped.extend(unreadable);
        contents.workdir = Some(self.folder.clone());
        contents.program = Program::Terragrunt;
        Ok(contents)
    }

    fn settings(&self) -> Result<Map<String, Value>> {
        let Some(path) = UNIT_FILES
            .iter()
            .map(|name| self.folder.join(name))
            .find(|path| path.is_file())
        else {
            return Ok(Map::new());
        };
        let path = tidy(&path);
        parse(&config::text(path)?).map_err(|cause| {
            Error::new(
                path.display(),
                cause,
                "Check it with `terragrunt hcl validate`.",
            )
        })
    }

    /// The folder that `source` names, if that is a path that can be worked out without Terragrunt.
    fn local_source(&self, settings: &Map<String, Value>) -> Option<PathBuf> {
        let source =
            objects(settings.get("terraform")).find_map(|body| body.get("source")?.as_str())?;
        let source = source
            .strip_prefix("${\"")
            .and_then(|rest| rest.strip_suffix("\"}"))
            .unwrap_or(source);
        let (base, rest) = if let Some(rest) = source.strip_prefix("${get_terragrunt_dir()}") {
            (self.folder.clone(), rest.trim_start_matches('/'))
        } else if let Some(rest) = source.strip_prefix("${get_repo_root()}") {
            let real = fs::canonicalize(&self.folder).ok()?;
            let repository = real
                .ancestors()
                .find(|folder| folder.join(".git").exists())?;
            (repository.to_owned(), rest.trim_start_matches('/'))
        } else if source.starts_with(['.', '/']) || self.folder.join(source).is_dir() {
            (self.folder.clone(), source)
        } else {
            return None;
        };
        let path: PathBuf = base.join(rest).components().collect();
        match tidy(&path) {
            _ if rest.contains("${") => None,
            tidy if tidy.as_os_str().is_empty() => Some(path),
            tidy => Some(tidy.to_owned()),
        }
    }

    /// The copy in which Terraform ran. Several are an error where the choice would matter.
    fn copy(&self, has_configuration: bool, state: StateFrom) -> Result<Option<PathBuf>> {
        if self.named_copy.is_some() {
            return Ok(self.named_copy.clone());
        }
        let cache = tidy(&self.folder.join(CACHE)).to_owned();
        let hashes = subfolders(&cache)
            .into_iter()
            .flat_map(|unit| subfolders(&unit));
        let mut copies: Vec<_> = hashes.filter_map(|top| workdir_in(&top)).collect();
        if copies.len() < 2 {
            return Ok(copies.pop());
        }
        let has_state = |copy: &PathBuf| {
            [folder::STATE_FILE, folder::WORKSPACES]
                .iter()
                .any(|name| copy.join(name).exists())
        };
        if state == StateFrom::Program || (has_configuration && !copies.iter().any(has_state)) {
            return Ok(None);
        }
        let paths = list(copies.iter().map(|copy| quoted(copy.display())));
        Err(Error::new(
            cache.display(),
            format!("holds several copies, and only Terragrunt knows which is in use: {paths}"),
            "Name one with --terraform, or pass --pull-state=terragrunt.",
        ))
    }
}

/// The folder of a copied source in which Terraform runs: the topmost that is marked, else the
/// topmost with configuration.
fn workdir_in(top: &Path) -> Option<PathBuf> {
    let mut pending = VecDeque::from([top.to_owned()]);
    let mut unmarked = None;
    for _ in 0..MAX_FOLDERS_SEARCHED {
        let Some(next) = pending.pop_front() else {
            break;
        };
        if WORKDIR_MARKS.iter().any(|mark| next.join(mark).exists()) {
            return Some(next);
        }
        pending.extend(subfolders(&next));
        if unmarked.is_none() && folder::has_configuration(&next) {
            unmarked = Some(next);
        }
    }
    unmarked
}

fn subfolders(path: &Path) -> Vec<PathBuf> {
    let mut entries = folder::entries(path).unwrap_or_default();
    entries.retain(|entry| entry.is_dir() && !entry.is_symlink());
    entries
}
