//! The program that a user runs on a Terraform folder.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Program {
    #[default]
    Terraform,
    Tofu,
    Terragrunt,
    /// Any other name or path that `--pull-state` gives.
    Named(String),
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
