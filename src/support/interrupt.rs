//! SIGINT and SIGTERM.
//!
//! They keep their default action until there is a lock, a program or a write to look after. From
//! then on a thread of their own handles them, so that they are obeyed even while the main thread
//! is blocked in a system call.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, Once, PoisonError, mpsc};
use std::time::Duration;
use std::{io, process, thread};

use tokio::sync::watch;

use crate::support::error::{Error, Result};

/// How long a command that called [`defer`] has to print its report.
const GRACE: Duration = Duration::from_secs(2);

type Actions = BTreeMap<u64, Box<dyn FnOnce() + Send>>;

static ACTIONS: Mutex<Actions> = Mutex::new(BTreeMap::new());
static EXIT_CODE: LazyLock<watch::Sender<Option<u8>>> = LazyLock::new(|| watch::Sender::new(None));
static IS_DEFERRED: AtomicBool = AtomicBool::new(false);
static IS_EXPECTED: AtomicBool = AtomicBool::new(false);

/// An action that runs once: when this is dropped, or before a signal ends the process.
#[derive(Debug)]
pub(crate) struct Cleanup(u64);

impl Cleanup {
    /// Makes something together with its cleanup, so that no signal can fall between the two.
    pub(crate) fn with<T, A: FnOnce() + Send + 'static>(
        make: impl FnOnce() -> io::Result<(T, A)>,
    ) -> io::Result<(T, Self)> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        listen();
        let mut actions = actions();
        let (made, action) = make()?;
        let id = NEXT.fetch_add(1, Ordering::Relaxed);
        actions.insert(id, Box::new(action));
        Ok((made, Self(id)))
    }

    pub(crate) fn cancel(self) {
        actions().remove(&self.0);
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        let mut actions = actions();
        if let Some(action) = actions.remove(&self.0) {
            action();
        }
    }
}

/// From now on a signal fails every [`cancellable`] call, and leaves a moment to report that.
pub(crate) fn defer() {
    IS_DEFERRED.store(true, Ordering::Relaxed);
    listen();
}

/// As [`defer`], for a command that runs until it is stopped, and then exits 0.
pub(crate) fn expect() {
    IS_EXPECTED.store(true, Ordering::Relaxed);
    defer();
}

/// For the end of the process: another thread may still be waiting for a program.
pub(crate) fn clean_up() {
    run_all(&mut actions());
}

/// The code to exit with, if a signal has come: 128 plus its number, as in a shell.
pub(crate) fn exit_code() -> Option<u8> {
    *EXIT_CODE.borrow()
}

/// Drops `work` when a signal comes, and does not start it after one.
pub(crate) async fn cancellable<T>(work: impl Future<Output = T>) -> Result<T> {
    let mut signals = EXIT_CODE.subscribe();
    tokio::select! {
        biased;
        _ = signals.wait_for(Option::is_some) => {
            Err(Error::new("kopsan", "interrupted", "Run the same command again to finish."))
        }
        result = work => Ok(result),
    }
}

fn actions() -> MutexGuard<'static, Actions> {
    ACTIONS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn run_all(actions: &mut Actions) {
    for action in std::mem::take(actions).into_values().rev() {
        action();
    }
}

/// Returns once the handlers are in place. Where they cannot be, signals keep their default action.
fn listen() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let (ready, wait) = mpsc::channel::<()>();
        let _ = thread::Builder::new().spawn(move || -> io::Result<()> {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()?;
            runtime.block_on(async {
                let signals = Signals::new()?;
                drop(ready);
                handle(signals).await;
                Ok(())
            })
        });
        let _ = wait.recv();
    });
}

async fn handle(mut signals: Signals) {
    let number = signals.next().await;
    let code = if IS_EXPECTED.load(Ordering::Relaxed) {
        0
    } else {
        128 + number
    };
    EXIT_CODE.send_replace(Some(code));
    if IS_DEFERRED.load(Ordering::Relaxed) {
        let _ = tokio::time::timeout(GRACE, signals.next()).await;
    }
    // The guard stays, so that nothing new is made before the process ends.
    let mut actions = actions();
    run_all(&mut actions);
    process::exit(code.into());
}

#[cfg(unix)]
struct Signals {
    interrupt: tokio::signal::unix::Signal,
    terminate: tokio::signal::unix::Signal,
}

#[cfg(unix)]
impl Signals {
    fn new() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
        })
    }

    async fn next(&mut self) -> u8 {
        tokio::select! {
            _ = self.interrupt.recv() => 2,
            _ = self.terminate.recv() => 15,
        }
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn new() -> io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) -> u8 {
        self.0.recv().await;
        2
    }
}
