//! kubectl's `<file>.lock`.
//!
//! kubectl's own is an empty file. Ours is written and locked with `flock` under another name, and
//! then renamed, so it is marked from the moment it exists. The kernel drops that `flock` when its
//! owner dies: a marked lock from this machine that can be locked again is provably abandoned.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::support::error::{Error, ErrorKind, Result};
use crate::support::files::{folder_of, prefix, sweep};
use crate::support::interrupt::Cleanup;

const TIMEOUT: Duration = Duration::from_secs(3);
const MARK: &str = "kopsan lock";

/// Released when it is dropped, and by SIGINT and SIGTERM.
#[derive(Debug)]
pub(crate) struct Lock {
    _release: Cleanup,
    _file: File,
}

impl Lock {
    pub(crate) async fn acquire(kubeconfig: &Path) -> Result<Self> {
        let deadline = Instant::now() + TIMEOUT;
        loop {
            match Self::try_acquire(kubeconfig) {
                Ok(Some(lock)) => return Ok(lock),
                Ok(None) if Instant::now() < deadline => {
                    tokio::time::sleep(Duration::from_millis(20)).await;
                }
                Ok(None) => {
                    return Err(Error::new(
                        lock_path(kubeconfig).display(),
                        "another program holds this lock",
                        "If no kubectl or kops is running, remove the lock file and run again.",
                    )
                    .with_kind(ErrorKind::Conflict));
                }
                Err(error) => return Err(Error::io(&lock_path(kubeconfig), &error)),
            }
        }
    }

    /// Clears the lock of a killed run, which would block kubectl too. Any other is left alone.
    pub(crate) fn clear_abandoned(kubeconfig: &Path) {
        if remove_if_abandoned(&lock_path(kubeconfig)).unwrap_or(false) {
            // Releasing the lock removes what else that run left.
            let _ = Self::try_acquire(kubeconfig);
        }
    }

    fn try_acquire(kubeconfig: &Path) -> io::Result<Option<Self>> {
        let (path, owned) = (lock_path(kubeconfig), kubeconfig.to_owned());
        remove_if_abandoned(&path).ok();
        let created = Cleanup::with(|| {
            let file = marked_file(kubeconfig)?.persist_noclobber(&path)?;
            // Staged content goes first, so that it cannot be renamed once the lock is gone.
            Ok((file, move || {
                remove_staged(&owned);
                let _ = fs::remove_file(path);
            }))
        });
        match created {
            Ok((file, release)) => Ok(Some(Self {
                _release: release,
                _file: file,
            })),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(None),
            // The holder removed our temporary file.
            Err(error) if error.kind() == io::ErrorKind::NotFound && kubeconfig.exists() => {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}

fn marked_file(kubeconfig: &Path) -> io::Result<tempfile::NamedTempFile> {
    let mut marked = tempfile::Builder::new()
        .prefix(&prefix(kubeconfig))
        .tempfile_in(folder_of(kubeconfig))?;
    let unique = format!("pid {} {}", std::process::id(), marked.path().display());
    let mut lines = vec![MARK.to_owned(), unique];
    // Without flock nobody could tell a live owner from a dead one, so name no machine.
    if marked.as_file().try_lock().is_ok() {
        lines.extend(machine());
    }
    marked.write_all(lines.join("\n").as_bytes())?;
    Ok(marked)
}

/// Removes what this run, or a killed one, staged beside the kubeconfig or its symlink's target.
fn remove_staged(kubeconfig: &Path) {
    sweep(folder_of(kubeconfig), kubeconfig);
    if let Ok(target) = fs::canonicalize(kubeconfig)
        && target != kubeconfig
    {
        sweep(folder_of(&target), &target);
    }
}

fn lock_path(kubeconfig: &Path) -> PathBuf {
    let mut path = kubeconfig.as_os_str().to_owned();
    path.push(".lock");
    path.into()
}

fn remove_if_abandoned(path: &Path) -> io::Result<bool> {
    let content = |file: &File| io::read_to_string(file.take(8192));
    let file = File::open(path)?;
    let mark = content(&file)?;
    let here = machine();
    let abandoned = mark.lines().next() == Some(MARK)
        && mark.lines().any(|line| here.iter().any(|fact| fact == line))
        && file.try_lock().is_ok()
        // The name may have passed to a new lock since it was opened.
        && content(&File::open(path)?)? == mark;
    if abandoned {
        fs::remove_file(path)?;
    }
    Ok(abandoned)
}

/// Lines that identify this machine. Containers differ in host name, and share the kernel's boot id.
fn machine() -> Vec<String> {
    #[cfg(unix)]
    let host = Some(
        rustix::system::uname()
            .nodename()
            .to_string_lossy()
            .into_owned(),
    );
    #[cfg(not(unix))]
    let host = std::env::var("COMPUTERNAME").ok();
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok();
    let facts = [
        host.map(|host| format!("host {host}")),
        boot.map(|id| format!("boot {}", id.trim())),
    ];
    facts.into_iter().flatten().collect()
}
