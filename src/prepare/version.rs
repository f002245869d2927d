//! Which kops made a render: what the render says, and what its shape proves.

use super::configuration::Configuration;
use super::folder::Folder;
use super::keys;
use super::render::{self, UserData};
use crate::kops::addresses::NEWEST_MINOR;
use crate::kops::{Spec, Version};
use crate::support::error::Result;

#[derive(Clone, Debug)]
pub(super) struct Kops {
    /// The version that the render names.
    pub(super) stated: Option<String>,
    /// The minor whose rules apply.
    pub(super) minor: u16,
    pub(super) basis: Basis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Basis {
    Stated,
    /// It names no version, or one too old for what it holds, as a development build does.
    Shape,
    NewerThanTable,
}

impl Kops {
    pub(super) fn of(
        folder: &mut Folder<'_>,
        configuration: &Configuration,
        user_data: &[UserData],
        spec: Option<&Spec>,
    ) -> Result<Self> {
        let written = render::store_file(folder, configuration, "kops-version.txt")?;
        let stated = match &written {
            Some((_, text)) => Some(text.trim().trim_start_matches('v').to_owned()),
            None => user_data.iter().find_map(in_download_address),
        };
        let minor = stated.as_deref().and_then(minor_of);
        let oldest = oldest_possible(folder, configuration, user_data)?;
        let (minor, basis) = match (minor, written) {
            (Some(minor), _) if minor > NEWEST_MINOR => (NEWEST_MINOR, Basis::NewerThanTable),
            (Some(minor), _) if minor >= oldest => (minor, Basis::Stated),
            (None, Some((file, _))) => {
                return Err(folder.unknown_shape(&file, "it does not hold a version"));
            }
            (None, None) if oldest < 22 => {
                let has_role = |one: &UserData| one.boot_text().contains("InstanceGroupRole:");
                let minor = if user_data.iter().any(has_role) {
                    19
                } else {
                    18
                };
                (minor, Basis::Shape)
            }
            _ => {
                // No kops supports a Kubernetes newer than itself.
                let kubernetes = spec.and_then(|spec| spec.kubernetes.as_ref());
                let minor = oldest.max(kubernetes.map_or(0, |version| version.minor));
                (minor.min(NEWEST_MINOR), Basis::Shape)
            }
        };
        Ok(Self {
            stated,
            minor,
            basis,
        })
    }
}

fn minor_of(text: &str) -> Option<u16> {
    let major = text.split_once('.')?.0.parse::<u16>().ok()?;
    match text {
        _ if major > 1 => Some(u16::MAX),
        // It was cut before the changes of 1.37. Later builds that bear its name have their shape.
        "1.37.0-alpha.1" => Some(36),
        _ => Version::parse(text).map(|version| version.minor),
    }
}

/// `NODEUP_URL_AMD64=https://.../kops/1.20.3/linux/amd64/nodeup`
fn in_download_address(user_data: &UserData) -> Option<String> {
    let mut lines = user_data.script.lines();
    let line = lines.find(|line| line.starts_with("NODEUP_URL"))?;
    let version = line.split('/').find_map(Version::parse)?;
    Some(version.to_string())
}

/// The oldest minor that writes everything that this render has.
fn oldest_possible(
    folder: &mut Folder<'_>,
    configuration: &Configuration,
    user_data: &[UserData],
) -> Result<u16> {
    let object = |part| render::store_objects(configuration).find(|(key, _)| key.contains(part));
    if object("/manifests/channels/kops-channels.yaml").is_some() {
        let Some((_, config)) = object("/igconfig/control-plane/") else {
            return Ok(36);
        };
        let (_, text) = render::content(folder, config)?;
        return Ok(if text.contains("/protokube") { 36 } else { 37 });
    }
    let role =
        |one: &UserData| keys::scalar(one.boot_text(), "InstanceGroupRole") == Some("ControlPlane");
    Ok(if user_data.iter().any(role) {
        26
    } else if user_data.iter().any(|one| one.hash().is_some()) {
        22
    } else {
        0
    })
}
