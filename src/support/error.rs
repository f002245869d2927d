//! The one error type: what could not be used, why, and the way out.

use std::fmt::Display;
use std::io;
use std::path::Path;

use crate::support::words::{is_content, masked, shown_path};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Something that kopsan could not read or do.
///
/// A fault in a cluster is not an error but a [`Finding`](crate::report::Finding).
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{subject}: {cause}. {remedy}")]
#[non_exhaustive]
pub struct Error {
    pub(crate) kind: ErrorKind,
    pub(crate) subject: String,
    pub(crate) cause: String,
    pub(crate) remedy: String,
    /// The request that failed, such as an IAM action.
    pub(crate) call: Option<Box<str>>,
}

/// What code may conclude from an error. Its words are for people only.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ErrorKind {
    NotFound,
    /// The user has not set this source up, so nothing was tried.
    NotSetUp,
    Denied,
    /// The user must log in to AWS again. The remedy is one short line that says how.
    LoginRequired,
    /// Someone else changed it, or holds its lock.
    Conflict,
    TimedOut,
    /// A service or node did not answer, or asked to be tried again.
    Unavailable,
    Invalid,
    TooLarge,
}

impl Error {
    /// An [`ErrorKind::Invalid`] error. `subject` names the file or service, `cause` is a clause,
    /// and `remedy` is whole sentences.
    pub(crate) fn new(subject: impl Display, cause: impl Display, remedy: impl Display) -> Self {
        Self {
            kind: ErrorKind::Invalid,
            subject: masked(&subject.to_string()),
            cause: masked(&cause.to_string())
                .trim_end()
                .trim_end_matches('.')
                .to_owned(),
            remedy: remedy.to_string(),
            call: None,
        }
    }

    pub(crate) fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    pub(crate) fn in_call(self, call: impl Into<Box<str>>) -> Self {
        Self {
            call: Some(call.into()),
            ..self
        }
    }

    /// Whether the same call may succeed later with nothing changed by the user.
    pub(crate) fn is_transient(&self) -> bool {
        matches!(self.kind, ErrorKind::TimedOut | ErrorKind::Unavailable)
    }

    pub(crate) fn io(path: &Path, error: &io::Error) -> Self {
        use io::ErrorKind as Io;
        if is_content(&path.to_string_lossy()) && !path.exists() {
            return Self::content_given("a path");
        }
        let (kind, remedy) = match error.kind() {
            Io::NotFound => (ErrorKind::NotFound, "Check the path."),
            Io::IsADirectory => (ErrorKind::Invalid, "Name a file, not a folder."),
            Io::PermissionDenied => (
                ErrorKind::Denied,
                "Check its owner and mode, and those of its folder.",
            ),
            Io::StorageFull | Io::QuotaExceeded => {
                (ErrorKind::TooLarge, "Free some space and run again.")
            }
            Io::ReadOnlyFilesystem | Io::ResourceBusy => (
                ErrorKind::Denied,
                "It must be on a writable file system, and not be a mount point itself.",
            ),
            _ => (ErrorKind::Invalid, "Correct that and run again."),
        };
        Self::new(shown_path(path), error, remedy).with_kind(kind)
    }

    /// `subject` should have been a path or a name, and may be a key or a whole kubeconfig.
    pub(crate) fn content_given(subject: impl Display) -> Self {
        Self::new(
            subject,
            "this value looks like the content of a file, so it is not shown",
            "Give the file's path, not what is in it.",
        )
    }

    /// A step found something other than what its plan expected.
    pub(crate) fn stale(subject: impl Display) -> Self {
        Self::new(
            subject,
            "this changed since the plan was made, so it was left alone",
            "Run again for a fresh plan.",
        )
        .with_kind(ErrorKind::Conflict)
    }
}

/// A write that is not known to be done.
#[derive(Debug)]
pub(crate) enum WriteError<E = Error> {
    /// The target is as it was, or as someone else left it, and this write cannot land later.
    NotDone(E),
    /// The write may have landed, or may yet: after a timeout, a lost reply or a failed fsync.
    Unknown(E),
}

impl<E> WriteError<E> {
    pub(crate) fn map<T>(self, convert: impl FnOnce(E) -> T) -> WriteError<T> {
        match self {
            Self::NotDone(error) => WriteError::NotDone(convert(error)),
            Self::Unknown(error) => WriteError::Unknown(convert(error)),
        }
    }

    pub(crate) fn into_inner(self) -> E {
        let (Self::NotDone(error) | Self::Unknown(error)) = self;
        error
    }
}

impl From<WriteError> for Error {
    fn from(failure: WriteError) -> Self {
        match failure {
            WriteError::NotDone(error) => error,
            WriteError::Unknown(error) => Self {
                remedy: format!(
                    "The write may have happened. The next `kopsan fix` or `kopsan undo` will check that first. {}",
                    error.remedy
                ),
                ..error
            },
        }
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
