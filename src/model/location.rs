//! Where a state store is.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::support::words::is_secret;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) enum Location {
    /// An absolute path.
    Folder(PathBuf),
    /// The prefix has no slash at either end.
    S3 {
        scheme: StoreScheme,
        bucket: String,
        prefix: String,
    },
}

/// `s3`, or one of kops's names for another cloud's S3-compatible store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StoreScheme(&'static str);

impl StoreScheme {
    /// AWS, DigitalOcean, Hetzner, Scaleway and Linode.
    const ALL: [&str; 5] = ["s3", "do", "hos", "scw", "linode"];

    pub(crate) fn as_str(self) -> &'static str {
        self.0
    }
}

impl Location {
    pub(crate) fn is_remote(&self) -> bool {
        matches!(self, Self::S3 { .. })
    }

    pub(crate) fn join(&self, path: &str) -> Self {
        match self {
            Self::Folder(folder) => Self::Folder(folder.join(path)),
            Self::S3 {
                scheme,
                bucket,
                prefix,
            } => Self::S3 {
                scheme: *scheme,
                bucket: bucket.clone(),
                prefix: format!("{prefix}/{path}").trim_matches('/').to_owned(),
            },
        }
    }

    /// As kops's `--state` takes it.
    pub(crate) fn url(&self) -> String {
        match self {
            Self::Folder(folder) => format!("file://{}", folder.display()),
            Self::S3 { .. } => self.to_string(),
        }
    }
}

impl FromStr for Location {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (scheme, rest) = text.split_once("://").unwrap_or(("file", text));
        // A store's name is printed in kops's commands.
        if is_secret(text) && !Path::new(rest).exists() {
            return Err("it holds a password or key, which does not belong there".to_owned());
        }
        let scheme = scheme.to_ascii_lowercase();
        if let Some(known) = StoreScheme::ALL.into_iter().find(|known| *known == scheme) {
            let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
            if bucket.is_empty() {
                return Err("it names no bucket".to_owned());
            }
            return Ok(Self::S3 {
                scheme: StoreScheme(known),
                bucket: bucket.to_owned(),
                prefix: prefix.trim_matches('/').to_owned(),
            });
        }
        match scheme.as_str() {
            "file" => std::path::absolute(rest)
                .map(|path| Self::Folder(path.components().collect()))
                .map_err(|_| "it is not a path".to_owned()),
            "gs" | "azureblob" => Err(format!(
                "kopsan cannot read {scheme}:// stores. It needs none to check a cluster or to repair \
                 a kubeconfig that has the CA. For a new certificate, pass --ca-cert, --ca-key and --via ssh, with no --state"
            )),
            _ => Err(
                "it is neither a folder nor one of s3://, do://, hos://, scw:// and linode://"
                    .to_owned(),
            ),
        }
    }
}

impl TryFrom<String> for Location {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Location> for String {
    fn from(location: Location) -> Self {
        location.to_string()
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(folder) => folder.display().fmt(f),
            Self::S3 {
                scheme: StoreScheme(scheme),
                bucket,
                prefix,
            } if prefix.is_empty() => write!(f, "{scheme}://{bucket}"),
            Self::S3 {
                scheme: StoreScheme(scheme),
                bucket,
                prefix,
            } => write!(f, "{scheme}://{bucket}/{prefix}"),
        }
    }
}
