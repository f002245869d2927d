//! Which program a user runs on a Terraform folder.

use std::path::{self, Path};

use super::{config, folder};
use crate::model::Program;

impl Program {
    /// OpenTofu, if the folder has its files or its lock file.
    pub(super) fn of_folder(path: &Path) -> Self {
        let is_tofu_file = |file: &path::PathBuf| {
            [".tofu", ".tofu.json"]
                .iter()
                .any(|ending| file.to_string_lossy().ends_with(ending))
        };
        let lock = path.join(".terraform.lock.hcl");
        if folder::entries(path).is_ok_and(|files| files.iter().any(is_tofu_file))
            || (lock.is_file()
                && config::text(&lock).is_ok_and(|text| text.contains("registry.opentofu.org/")))
        {
            Self::Tofu
        } else {
            Self::Terraform
        }
    }

    /// A path is typed from the current folder, and the program runs in another.
    pub(super) fn with_absolute_path(&self) -> Self {
        match self {
            Self::Named(name) if name.contains(path::is_separator) => Self::Named(
                path::absolute(name).map_or(name.clone(), |path| path.display().to_string()),
            ),
            other => other.clone(),
        }
    }
}
