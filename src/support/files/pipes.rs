//! Keeps what was read from a pipe, as in `--ca-cert <(...)`: a second read would find it empty.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use crate::support::error::Result;

/// A pipe's device and inode, which are the same by whichever name it is opened.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Pipe(u64, u64);

impl Pipe {
    #[cfg(unix)]
    pub(super) fn at(path: &Path) -> Option<Self> {
        use std::os::unix::fs::{FileTypeExt, MetadataExt};
        let found = std::fs::metadata(path).ok()?;
        found
            .file_type()
            .is_fifo()
            .then(|| Self(found.dev(), found.ino()))
    }

    #[cfg(not(unix))]
    pub(super) fn at(_path: &Path) -> Option<Self> {
        None
    }

    /// Calls `read` the first time only.
    pub(super) fn content(self, read: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        if let Some(content) = self.kept() {
            return content;
        }
        // Not under the lock: one program may be feeding two pipes, in the other order.
        let content = read();
        let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
        kept.entry(self).or_insert(content).clone()
    }

    pub(super) fn kept(self) -> Option<Result<Vec<u8>>> {
        let kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
        kept.get(&self).cloned()
    }
}

static KEPT: Mutex<BTreeMap<Pipe, Result<Vec<u8>>>> = Mutex::new(BTreeMap::new());
