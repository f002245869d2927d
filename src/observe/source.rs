//! What came of reading one source.

use crate::support::error::{Error, ErrorKind, Result};

/// The sources that hold records of a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SourceName {
    Terraform,
    Aws,
    Store,
    Kubeconfig,
    Api,
}

/// A source that was not read never counts as passed.
#[derive(Clone, Debug)]
pub(crate) enum Source<T> {
    Read(T),
    /// The source was not tried, or was never set up.
    Skipped(String),
    /// The source could not be read, and the run goes on without it.
    Unreadable(Error),
    /// The source had to be read, and could not be.
    Failed(Error),
}

impl<T> Source<T> {
    /// A source that a flag names must be readable. Without any other, the run goes on.
    pub(super) fn of(result: Result<T>, is_named: bool) -> Self {
        match result {
            Ok(value) => Self::Read(value),
            Err(error) if is_named => Self::Failed(error),
            Err(error) if error.kind == ErrorKind::NotSetUp => Self::Skipped(error.to_string()),
            Err(error) => Self::Unreadable(error),
        }
    }

    pub(crate) fn read(&self) -> Option<&T> {
        match self {
            Self::Read(value) => Some(value),
            _ => None,
        }
    }

    pub(crate) fn failure(&self) -> Option<&Error> {
        match self {
            Self::Failed(error) => Some(error),
            _ => None,
        }
    }

    /// Why it could not be read, whether or not it had to be.
    pub(crate) fn error(&self) -> Option<&Error> {
        match self {
            Self::Unreadable(error) | Self::Failed(error) => Some(error),
            Self::Read(_) | Self::Skipped(_) => None,
        }
    }

    pub(crate) fn and_then<'a, U>(&'a self, then: impl FnOnce(&'a T) -> Source<U>) -> Source<U> {
        match self {
            Self::Read(value) => then(value),
            Self::Skipped(reason) => Source::Skipped(reason.clone()),
            Self::Unreadable(error) => Source::Unreadable(error.clone()),
            Self::Failed(error) => Source::Failed(error.clone()),
        }
    }
}
