//! Spreads the pure layers' work on a fleet over the processor's cores.

use std::num::NonZero;
use std::{panic, thread};

/// Fewer items than this are done sooner than a thread starts.
const LEAST_SHARE: usize = 8;

/// `work` for each of the `items`, in their order.
pub(super) fn map<T: Sync, U: Send>(items: &[T], work: impl Fn(&T) -> U + Sync) -> Vec<U> {
    let do_all = |share: &[T]| share.iter().map(&work).collect::<Vec<_>>();
    if items.len() <= LEAST_SHARE {
        return do_all(items);
    }
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let shares = items.chunks(items.len().div_ceil(cores).max(LEAST_SHARE));
    thread::scope(|scope| {
        let threads: Vec<_> = shares.map(|share| scope.spawn(|| do_all(share))).collect();
        let results = threads.into_iter().map(thread::ScopedJoinHandle::join);
        results
            .flat_map(|result| result.unwrap_or_else(|cause| panic::resume_unwind(cause)))
            .collect()
    })
}
