//! The program that a user runs on a Terraform folder.

use std::fmt;
use std::path::{self, Path};
use std::str::FromStr;

use super::{config, folder};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Program {
    #[default]
    Terraform,
    Tofu,
    Terragrunt,
    /// Any other name or path that `--pull-state` gives.
    Named(String),
}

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

impl FromStr for Program {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "" => Err("name a program: terraform, tofu, terragrunt or a path"),
            "terraform" => Ok(Self::Terraform),
            "tofu" => Ok(Self::Tofu),
            "terragrunt" => Ok(Self::Terragrunt),
            other => Ok(Self::Named(other.to_owned())),
        }
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Terraform => "terraform",
            Self::Tofu => "tofu",
            Self::Terragrunt => "terragrunt",
            Self::Named(name) => name,
        })
    }
}
