//! The `credentialPluginPolicy` of kubectl's `kuberc` file, which says what plugins may run.
//!
//! The file is found as by `LoadKuberc` in kubectl's `pkg/kuberc`, and the policy is applied as in
//! client-go's `plugin/pkg/client/auth/exec`.

use std::env;
use std::path::{Component, Path, PathBuf};

use serde::Deserialize;

use crate::sources::kubeconfig::homes;
use crate::support::error::{Error, ErrorKind, Result};
use crate::support::files::{Encoding, Input, Limit};

#[derive(Default, Deserialize)]
struct Preference {
    #[serde(rename = "credentialPluginPolicy")]
    policy: Option<String>,
    #[serde(rename = "credentialPluginAllowlist")]
    allowlist: Option<Vec<AllowlistEntry>>,
}

/// kubectl 1.35 calls the program `name`, and later versions `command`.
#[derive(Deserialize)]
struct AllowlistEntry {
    command: Option<String>,
    name: Option<String>,
}

/// The program to run for a plugin's `command`, if the policy allows it. Under an allowlist that is
/// the very path that was checked, so that the plugin's own `PATH` cannot lead to another.
pub(super) fn allowed_program(command: &str) -> Result<PathBuf> {
    let command = cleaned(Path::new(command));
    let Some(file) = file() else {
        return Ok(command);
    };
    let Preference { policy, allowlist } = read(&file)?;
    let forbidden = |why: &str| {
        // The command is not shown, since it may hold a secret.
        let cause = format!("the kubeconfig's exec plugin was not run, because {why}");
        let remedy = "kubectl follows the same rule. Change that file, or use a context that has other credentials.";
        Error::new(file.display(), cause, remedy).with_kind(ErrorKind::Denied)
    };
    match (policy.as_deref().unwrap_or_default(), allowlist) {
        ("" | "AllowAll", None) => Ok(command),
        ("DenyAll", _) => Err(forbidden("credentialPluginPolicy is DenyAll")),
        ("" | "AllowAll", Some(_)) => Err(forbidden(
            "there is a credentialPluginAllowlist, but credentialPluginPolicy is not Allowlist",
        )),
        ("Allowlist", entries) => {
            let programs: Option<Vec<_>> = entries
                .iter()
                .flatten()
                .map(AllowlistEntry::program)
                .collect();
            let programs = programs.ok_or_else(|| {
                forbidden("an entry of credentialPluginAllowlist does not name one program by a plain name or path")
            })?;
            let found = look_up(&command);
            let is_listed = |program: &&Path| {
                *program == command || (found.is_some() && look_up(program) == found)
            };
            if programs.iter().any(is_listed) {
                Ok(found.unwrap_or(command))
            } else {
                Err(forbidden(
                    "credentialPluginPolicy is Allowlist, and credentialPluginAllowlist does not list it",
                ))
            }
        }
        _ => Err(forbidden(
            "credentialPluginPolicy is not one of AllowAll, DenyAll and Allowlist",
        )),
    }
}

impl AllowlistEntry {
    fn program(&self) -> Option<&Path> {
        let mut given = [&self.command, &self.name]
            .into_iter()
            .flatten()
            .filter(|text| !text.is_empty());
        let program = given.next()?;
        let is_valid = given.all(|other| other == program)
            && cleaned(Path::new(program)).as_os_str() == program.as_str();
        is_valid.then(|| Path::new(program))
    }
}

/// `None` if kuberc is switched off, or if no file is named and the default one does not exist.
fn file() -> Option<PathBuf> {
    let is_disabled =
        env::var("KUBECTL_KUBERC").is_ok_and(|value| value.eq_ignore_ascii_case("false"));
    let named = env::var_os("KUBERC").filter(|path| !path.is_empty());
    if is_disabled || named.as_deref().is_some_and(|path| path == "off") {
        return None;
    }
    let mut defaults = homes()
        .into_iter()
        .map(|home| home.join(".kube").join("kuberc"));
    named
        .map(PathBuf::from)
        .or_else(|| defaults.find(|file| file.try_exists().unwrap_or(true)))
}

/// kubectl may ignore a file that it cannot parse. If such a file speaks of plugins, it is an error
/// here, so that a slip in it does not allow every plugin.
fn read(file: &Path) -> Result<Preference> {
    let input = Input::file(file);
    let bytes = input.read(Limit::SMALL).map_err(|error| Error {
        remedy: format!(
            "This kuberc file says which exec plugins may run. {}",
            error.remedy
        ),
        ..error
    })?;
    let (text, _) = Encoding::decode(bytes, &input)?;
    if !text.contains("credentialPlugin") {
        return Ok(Preference::default());
    }
    let documents: Vec<Preference> = serde_saphyr::from_multiple(&text).map_err(|_| {
        let cause = "the kubeconfig's exec plugin was not run, because the credentialPluginPolicy in this file cannot be parsed";
        Error::new(&input, cause, "Correct its YAML and run again.")
    })?;
    let has_policy = |one: &Preference| one.policy.is_some() || one.allowlist.is_some();
    Ok(documents.into_iter().find(has_policy).unwrap_or_default())
}

/// As Go's `filepath.Clean`: it resolves `.` and `..` by the text alone, and follows no link.
fn cleaned(path: &Path) -> PathBuf {
    let mut cleaned = PathBuf::new();
    for part in path.components() {
        match (part, cleaned.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => {
                cleaned.pop();
            }
            _ => cleaned.push(part),
        }
    }
    cleaned
}

/// As Go's `exec.LookPath`.
fn look_up(program: &Path) -> Option<PathBuf> {
    if program.components().count() > 1 {
        return Some(program.to_owned());
    }
    let path = env::var_os("PATH")?;
    let folders = env::split_paths(&path).filter(|folder| folder.is_absolute());
    let mut files = folders.map(|folder| folder.join(program));
    #[cfg(unix)]
    return files.find(|file| {
        file.is_file() && rustix::fs::access(file, rustix::fs::Access::EXEC_OK).is_ok()
    });
    #[cfg(not(unix))]
    files.find_map(|file| {
        [file.with_added_extension("exe"), file]
            .into_iter()
            .find(|file| file.is_file())
    })
}
