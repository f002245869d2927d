//! The clouds other than AWS that kops can run a cluster on.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Cloud {
    Gce,
    Hetzner,
    Scaleway,
    Azure,
    /// A cloud whose API address kopsan cannot find in a Terraform state.
    Other(String),
}

impl Cloud {
    /// By the name of its Terraform provider, or by its `cloudProvider` in a kops spec.
    pub(crate) fn from_name(name: &str) -> Self {
        match name.to_ascii_lowercase().as_str() {
            "google" | "gce" => Self::Gce,
            "hcloud" | "hetzner" => Self::Hetzner,
            "scaleway" => Self::Scaleway,
            "azurerm" | "azure" => Self::Azure,
            "do" => Self::Other("digitalocean".to_owned()),
            other => Self::Other(other.to_owned()),
        }
    }
}

impl fmt::Display for Cloud {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gce => "GCE",
            Self::Hetzner => "Hetzner",
            Self::Scaleway => "Scaleway",
            Self::Azure => "Azure",
            Self::Other(name) => name,
        })
    }
}
