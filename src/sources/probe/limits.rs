//! Keeps kopsan's own limits, descriptors and CPU, from looking like a cluster's fault.
//!
//! Work waits for its share of descriptors before its timeout starts.

use std::io;
use std::pin::pin;
use std::sync::LazyLock;
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::support::error::{Error, ErrorKind};

/// For the standard streams, the runtime, and files.
const RESERVED: usize = 32;
/// The most requests that one cluster has open to its state store and AWS.
const PER_CLUSTER: usize = 8;
const MAX_CLUSTERS: usize = 256;

/// Probes get this many descriptors, and so do the state store and AWS together.
static SHARE: LazyLock<usize> =
    LazyLock::new(|| (open_file_limit().saturating_sub(RESERVED) / 2).clamp(PER_CLUSTER, 4096));

/// The process has one semaphore, since a lookup that timed out keeps its socket into the next check.
static DESCRIPTORS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(*SHARE));

/// How many clusters may be read at a time, within the limit on open files.
pub(crate) fn clusters_at_once() -> usize {
    (*SHARE / PER_CLUSTER).min(MAX_CLUSTERS)
}

/// Waits until `count` descriptors, at most 8, are free. They are taken until the result is dropped.
pub(crate) async fn reserve(count: u32) -> Option<SemaphorePermit<'static>> {
    DESCRIPTORS.acquire_many(count).await.ok()
}

/// Like tokio's `timeout`, but time in which kopsan was too busy to run hardly counts.
pub(crate) async fn within<T>(limit: Duration, work: impl Future<Output = T>) -> Option<T> {
    const SLICES: u32 = 20;
    let mut work = pin!(work);
    for _ in 0..SLICES {
        if let Ok(result) = tokio::time::timeout(limit / SLICES, &mut work).await {
            return Some(result);
        }
    }
    None
}

/// Whether this process or machine ran out of something, which says nothing about the peer.
pub(super) fn is_exhaustion(error: &io::Error) -> bool {
    #[cfg(unix)]
    {
        use rustix::io::Errno;
        if let Some(Errno::MFILE | Errno::NFILE | Errno::NOBUFS) = Errno::from_io_error(error) {
            return true;
        }
    }
    error.kind() == io::ErrorKind::OutOfMemory
}

pub(super) fn exhausted(subject: impl std::fmt::Display, error: &io::Error) -> Error {
    Error::new(
        subject,
        format!(
            "this address was not checked, because kopsan reached a limit of this machine: {error}"
        ),
        "Raise the limit (see `ulimit -a`), or check fewer clusters at a time.",
    )
    .with_kind(ErrorKind::Unavailable)
}

#[cfg(unix)]
fn open_file_limit() -> usize {
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    limit.map_or(usize::MAX, |limit| limit as usize)
}

#[cfg(not(unix))]
fn open_file_limit() -> usize {
    usize::MAX
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_stall_of_kopsan_does_not_use_up_a_timeout() {
        let limit = Duration::from_millis(200);
        let stalled = async {
            tokio::task::yield_now().await;
            std::thread::sleep(limit * 2);
            tokio::time::sleep(Duration::from_millis(1)).await;
        };
        assert_eq!(within(limit, stalled).await, Some(()));
        assert_eq!(within(limit, std::future::pending::<()>()).await, None);
    }
}
