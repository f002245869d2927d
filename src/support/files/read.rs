//! Reads a file or stdin, up to a stated limit.

use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, Read};
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::pipes::Pipe;
use crate::support::error::{Error, ErrorKind, Result};
use crate::support::words::shown_path;

/// A file, or stdin where the user typed `-`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Input {
    Stdin,
    File(PathBuf),
}

impl Input {
    pub(crate) fn file(path: &Path) -> Self {
        Self::File(path.to_owned())
    }

    /// Whether stdin feeds one of `inputs`. It cannot feed two.
    pub(crate) fn is_one_piped<'a>(inputs: impl IntoIterator<Item = &'a Self>) -> Result<bool> {
        match inputs
            .into_iter()
            .filter(|input| **input == Self::Stdin)
            .count()
        {
            0 => Ok(false),
            1 => Ok(true),
            _ => Err(Error::new(
                "stdin",
                "it can feed only one input",
                "Give the other inputs as files.",
            )),
        }
    }

    /// Whether it is stdin or a pipe, which [`Self::open`] can stream only once.
    pub(crate) fn is_stream(&self) -> bool {
        *self == Self::Stdin || self.pipe().is_some()
    }

    fn pipe(&self) -> Option<Pipe> {
        match self {
            Self::Stdin => None,
            Self::File(path) => Pipe::at(path),
        }
    }

    /// Opens the input, and refuses a file that is already known to be too large.
    ///
    /// The reader yields at most one byte past the limit. The size is 0 for a stream.
    pub(crate) fn open(&self, limit: Limit) -> Result<(io::Take<Box<dyn Read>>, u64)> {
        let (reader, size): (Box<dyn Read>, u64) = match self {
            Self::Stdin => (Box::new(io::stdin()), size_of_stdin().unwrap_or(0)),
            Self::File(path) => {
                let file = File::open(path).map_err(|error| self.error(&error))?;
                let size = file.metadata().map_err(|error| self.error(&error))?.len();
                (Box::new(file), size)
            }
        };
        if size > limit.bytes() {
            return Err(limit.exceeded_by(self));
        }
        Ok((reader.take(limit.bytes() + 1), size))
    }

    /// A pipe gives the same bytes each time.
    pub(crate) fn read(&self, limit: Limit) -> Result<Vec<u8>> {
        match self.pipe() {
            Some(pipe) => pipe.content(|| self.read_logged(limit)),
            None => self.read_logged(limit),
        }
    }

    /// As [`Self::read`], but no copy is kept.
    pub(crate) fn read_secret(&self, limit: Limit) -> Result<Vec<u8>> {
        let kept = self.pipe().and_then(Pipe::kept);
        kept.unwrap_or_else(|| self.read_logged(limit))
    }

    fn read_logged(&self, limit: Limit) -> Result<Vec<u8>> {
        let start = Instant::now();
        let result = self.read_to_end(limit);
        let elapsed = start.elapsed();
        match &result {
            Ok(bytes) => tracing::info!(path = %self, bytes = bytes.len(), ?elapsed, "read"),
            Err(error) => tracing::info!(path = %self, error = error.cause, ?elapsed, "read"),
        }
        result
    }

    fn read_to_end(&self, limit: Limit) -> Result<Vec<u8>> {
        let (mut reader, size) = self.open(limit)?;
        // Room for any key from a stream, so that growing leaves no copy behind to wipe.
        let mut bytes = Vec::with_capacity((size as usize + 1).max(32 << 10));
        reader
            .read_to_end(&mut bytes)
            .map_err(|error| self.error(&error))?;
        if reader.limit() == 0 {
            return Err(limit.exceeded_by(self));
        }
        Ok(bytes)
    }

    /// Whether its content is `expected`, without a second copy of that in memory.
    pub(crate) fn holds(&self, expected: &[u8], limit: Limit) -> Result<bool> {
        let mut reader = io::BufReader::with_capacity(256 << 10, self.open(limit)?.0);
        let mut rest = expected;
        loop {
            let part = reader.fill_buf().map_err(|error| self.error(&error))?;
            let length = part.len();
            match rest.strip_prefix(part) {
                Some(after) if length > 0 => rest = after,
                after => return Ok(after.is_some_and(<[u8]>::is_empty)),
            }
            reader.consume(length);
        }
    }

    pub(crate) fn error(&self, error: &io::Error) -> Error {
        match self {
            Self::Stdin => Error::new(self, error, "Check the command that feeds it."),
            Self::File(path) => Error::io(path, error),
        }
    }
}

/// Known where it is redirected from a file.
fn size_of_stdin() -> Option<u64> {
    #[cfg(unix)]
    return rustix::fs::fstat(io::stdin()).ok()?.st_size.try_into().ok();
    #[cfg(not(unix))]
    None
}

impl From<PathBuf> for Input {
    fn from(path: PathBuf) -> Self {
        if path.as_os_str() == "-" {
            Self::Stdin
        } else {
            Self::File(path)
        }
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stdin => f.write_str("stdin"),
            Self::File(path) => f.write_str(&shown_path(path)),
        }
    }
}

/// The most that kopsan reads of one kind of input.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limit {
    mebibytes: u64,
    kind: &'static str,
}

impl Limit {
    pub(crate) const KUBECONFIG: Self = Self {
        mebibytes: 256,
        kind: "a kubeconfig",
    };
    pub(crate) const TERRAFORM: Self = Self {
        mebibytes: 1024,
        kind: "Terraform input",
    };
    /// HCL is parsed into a tree many times its size. kops writes well under 1 MiB.
    pub(crate) const TERRAFORM_SOURCE: Self = Self {
        mebibytes: 16,
        kind: "one .tf file",
    };
    /// Certificates, keys, specs, saved plans and journals.
    pub(crate) const SMALL: Self = Self {
        mebibytes: 16,
        kind: "this kind of file",
    };

    pub(crate) fn bytes(self) -> u64 {
        self.mebibytes << 20
    }

    pub(crate) fn exceeded_by(self, subject: impl fmt::Display) -> Error {
        let size = match self.mebibytes {
            1024 => "1 GiB".to_owned(),
            other => format!("{other} MiB"),
        };
        let cause = format!("larger than the {size} limit for {}", self.kind);
        Error::new(subject, cause, "Check that it is the right file.")
            .with_kind(ErrorKind::TooLarge)
    }

    /// Refuses a write whose result kopsan could not read again.
    pub(crate) fn would_be_exceeded_by(self, subject: impl fmt::Display) -> Error {
        let error = self.exceeded_by(subject);
        Error {
            cause: format!("this file would be {}, so it was not written", error.cause),
            remedy: "Make it smaller, or repair fewer clusters at a time.".to_owned(),
            ..error
        }
    }
}
