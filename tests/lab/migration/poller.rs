//! A client that makes a request again and again, and keeps each failure.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{Scope, ScopedJoinHandle};
use std::time::Duration;

pub struct Poller<'scope> {
    stop: Stop,
    thread: ScopedJoinHandle<'scope, Tally>,
}

#[derive(Debug, Default)]
pub struct Tally {
    pub requests: usize,
    pub failures: Vec<String>,
}

/// It stops the thread when a test fails, too.
struct Stop(Arc<AtomicBool>);

impl Drop for Stop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl<'scope> Poller<'scope> {
    pub fn start(
        scope: &'scope Scope<'scope, '_>,
        interval: Duration,
        request: impl Fn() -> Result<(), String> + Send + 'scope,
    ) -> Self {
        let is_stopped = Arc::new(AtomicBool::new(false));
        let stop = Stop(Arc::clone(&is_stopped));
        let thread = scope.spawn(move || {
            let (mut tally, mut is_last) = (Tally::default(), false);
            // The last request starts after the last step has ended.
            while !is_last {
                std::thread::sleep(interval);
                is_last = is_stopped.load(Ordering::Relaxed);
                tally.requests += 1;
                tally.failures.extend(request().err());
            }
            tally
        });
        Self { stop, thread }
    }

    pub fn finish(self) -> Tally {
        drop(self.stop);
        self.thread.join().unwrap()
    }
}
