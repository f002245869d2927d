//! kubectl's `<file>.lock`.
//!
//! kubectl's own is an empty file. Ours is written and locked with `flock` under another name, and
//! then renamed, so it is marked from the moment it exists. The kernel drops that `flock` when its
//! owner dies: a marked lock from this machine that can be locked again is provably abandoned.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::error::{Error, Result};
use crate::files::{folder_of, prefix, sweep};

const PATIENCE: Duration = Duration::from_secs(3);
const MARK: &str = "kopsan lock";

/// Held until it is dropped.
#[derive(Debug)]
pub(crate) struct Lock {
    path: PathBuf,
    _file: File,
}

impl Lock {
    pub(crate) async fn acquire(kubeconfig: &Path) -> Result<Self> {
        let deadline = Instant::now() + PATIENCE;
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
                    ));
                }
                Err(error) => return Err(Error::io(&lock_path(kubeconfig), &error)),
            }
        }
    }

    /// Clears the lock of a killed run, which would block kubectl too. Any other is left alone.
    pub(crate) fn clear_abandoned(kubeconfig: &Path) {
        if remove_if_abandoned(&lock_path(kubeconfig)).unwrap_or(false) {
            // Taking the lock sweeps up what else that run left.
            let _ = Self::try_acquire(kubeconfig);
        }
    }

    fn try_acquire(kubeconfig: &Path) -> io::Result<Option<Self>> {
        let path = lock_path(kubeconfig);
        remove_if_abandoned(&path).ok();
        let folder = folder_of(kubeconfig);
        let mut marked = tempfile::Builder::new()
            .prefix(&prefix(kubeconfig))
            .tempfile_in(folder)?;
        // Without flock nobody could tell a live owner from a dead one, so name no machine.
        let machine = if marked.as_file().try_lock().is_ok() {
            machine()
        } else {
            Vec::new()
        };
        let unique = format!("pid {} {}", std::process::id(), marked.path().display());
        marked.write_all(
            [vec![MARK.to_owned(), unique], machine]
                .concat()
                .join("\n")
                .as_bytes(),
        )?;
        match marked.persist_noclobber(&path) {
            Ok(file) => {
                sweep(folder, kubeconfig);
                if let Ok(target) = fs::canonicalize(kubeconfig) {
                    sweep(folder_of(&target), &target);
                }
                Ok(Some(Self { path, _file: file }))
            }
            // Not found: the holder swept our temporary file away.
            Err(failed) => match failed.error.kind() {
                ErrorKind::AlreadyExists | ErrorKind::NotFound => Ok(None),
                _ => Err(failed.error),
            },
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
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
