//! kops and Kubernetes version numbers.

use std::fmt;

/// A 1.x release. A pre-release counts as the release that it leads to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version {
    pub(crate) minor: u16,
    pub(crate) patch: u16,
    /// The pre-release part, such as `-beta.1`.
    suffix: String,
}

impl Version {
    /// Reads the version at the start of `text`, with or without a `v`.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let rest = text.trim().trim_start_matches('v').strip_prefix("1.")?;
        let rest = rest
            .split(|c: char| !c.is_ascii_alphanumeric() && !".-".contains(c))
            .next()?;
        let (numbers, suffix) = rest.split_at(rest.find('-').unwrap_or(rest.len()));
        let (minor, patch) = numbers.split_once('.').unwrap_or((numbers, "0"));
        Some(Self {
            minor: minor.parse().ok()?,
            patch: patch.parse().ok()?,
            suffix: suffix.into(),
        })
    }

    pub(super) fn is_prerelease(&self) -> bool {
        !self.suffix.is_empty()
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}.{}{}", self.minor, self.patch, self.suffix)
    }
}
