//! The one error type: what could not be used, why, and the way out.

use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::path::Path;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Something that kopsan could not read or do.
///
/// A fault in a cluster is not an error but a [`Finding`](crate::report::Finding).
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{subject}: {cause}. {remedy}")]
#[non_exhaustive]
pub struct Error {
    pub(crate) subject: String,
    pub(crate) cause: String,
    pub(crate) remedy: String,
}

impl Error {
    /// `subject` names the file or service, `cause` is a clause, and `remedy` is whole sentences.
    pub(crate) fn new(subject: impl Display, cause: impl Display, remedy: impl Display) -> Self {
        Self {
            subject: subject.to_string(),
            cause: cause
                .to_string()
                .trim_end()
                .trim_end_matches('.')
                .to_owned(),
            remedy: remedy.to_string(),
        }
    }

    pub(crate) fn io(path: &Path, error: &io::Error) -> Self {
        let remedy = match error.kind() {
            ErrorKind::NotFound => "Check the path.",
            ErrorKind::IsADirectory => "Name a file, not a folder.",
            ErrorKind::PermissionDenied => "Check its owner and mode, and those of its folder.",
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "Free some space and run again.",
            ErrorKind::ReadOnlyFilesystem | ErrorKind::ResourceBusy => {
                "It must be on a writable file system, and not be a mount point itself."
            }
            _ => "Put that right and run again.",
        };
        Self::new(path.display(), error, remedy)
    }

    /// A step found something other than what its plan expected.
    pub(crate) fn stale(subject: impl Display) -> Self {
        Self::new(
            subject,
            "changed since the plan was made, so it was left alone",
            "Run again for a fresh plan.",
        )
    }
}

/// Joins an error with its causes: network libraries keep the telling part at the bottom.
pub(crate) fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let mut text = String::new();
    for part in std::iter::successors(Some(error), |error| error.source()) {
        let part = part.to_string();
        if !text.contains(&part) {
            text.push_str(if text.is_empty() { "" } else { ": " });
            text.push_str(&part);
        }
    }
    text
}
