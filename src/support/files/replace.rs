//! Whole-file writes: a reader, or a crash, sees the old content or the new and nothing between.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use tempfile::NamedTempFile;

use crate::support::error::WriteError;

/// New content, synced to disk beside its destination. Dropping it removes it.
#[derive(Debug)]
pub(crate) struct Staged {
    file: NamedTempFile,
    destination: PathBuf,
}

impl Staged {
    /// Stages `bytes` for `destination`, which is followed if it is a symlink.
    pub(crate) fn beside(destination: &Path, bytes: &[u8], mode: u32) -> io::Result<Self> {
        let destination = resolve(destination)?;
        Self::within(folder_of(&destination), &destination, bytes, mode)
    }

    /// Stages in another folder of the same file system. An existing destination passes on its
    /// mode, owner and extended attributes; a new one gets `mode`.
    pub(crate) fn within(
        folder: &Path,
        destination: &Path,
        bytes: &[u8],
        mode: u32,
    ) -> io::Result<Self> {
        let destination = resolve(destination)?;
        let mut file = tempfile::Builder::new()
            .prefix(&prefix(&destination))
            .tempfile_in(folder)?;
        file.as_file_mut().write_all(bytes)?;
        inherit(file.as_file(), &destination, mode)?;
        file.as_file().sync_all()?;
        Ok(Self { file, destination })
    }

    /// Renames it into place, over whatever is there.
    pub(crate) fn replace(self) -> io::Result<()> {
        self.commit(Existing::Replace)
            .map_err(WriteError::into_inner)
    }

    /// Renames it into place, and fails with `AlreadyExists` if something is there.
    pub(crate) fn create(self) -> io::Result<()> {
        self.commit(Existing::Refuse)
            .map_err(WriteError::into_inner)
    }

    /// Renames it into place. A failure says whether the destination may have changed.
    pub(crate) fn commit(self, existing: Existing) -> Result<(), WriteError<io::Error>> {
        let start = Instant::now();
        let renamed = match existing {
            Existing::Replace => self.file.persist(&self.destination),
            Existing::Refuse => self.file.persist_noclobber(&self.destination),
        };
        let result = match renamed {
            Ok(_) => sync_folder(folder_of(&self.destination)).map_err(WriteError::Unknown),
            Err(failed) if failed.file.path().exists() => Err(WriteError::NotDone(failed.error)),
            // NFS can fail a rename that it has carried out.
            Err(failed) => Err(WriteError::Unknown(failed.error)),
        };
        let path = self.destination.display();
        tracing::info!(%path, ?result, elapsed = ?start.elapsed(), "write");
        result
    }
}

/// What to do about a file that is at the destination.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Existing {
    Replace,
    Refuse,
}

/// Removes what a killed run had staged for `destination`. The caller holds its lock.
pub(crate) fn sweep(folder: &Path, destination: &Path) {
    let prefix = prefix(destination);
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(&prefix) {
            // What cannot be removed is only litter.
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// Makes a rename in `folder` survive a power cut. Windows has no such call.
pub(crate) fn sync_folder(folder: &Path) -> io::Result<()> {
    if !cfg!(unix) {
        return Ok(());
    }
    match File::open(folder)?.sync_all() {
        // Some network and container file systems cannot sync a folder.
        Err(e)
            if matches!(
                e.kind(),
                io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported
            ) =>
        {
            Ok(())
        }
        result => result,
    }
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

/// How the names of all temporary files for `destination` begin.
pub(crate) fn prefix(destination: &Path) -> String {
    format!(
        ".{}.kopsan-",
        destination
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
    )
}

fn resolve(path: &Path) -> io::Result<PathBuf> {
    match fs::metadata(path) {
        Ok(found) if found.is_file() => fs::canonicalize(path),
        Ok(_) => Err(io::Error::other(
            "this is not a regular file, so it cannot be replaced",
        )),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(path.to_owned()),
        Err(error) => Err(error),
    }
}

#[cfg(unix)]
fn inherit(file: &File, destination: &Path, mode: u32) -> io::Result<()> {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

    let Ok(old) = fs::metadata(destination) else {
        return file.set_permissions(fs::Permissions::from_mode(mode));
    };
    let (new, mut mode) = (file.metadata()?, old.mode());
    if old.uid() != new.uid() {
        fchown(file, Some(old.uid()), None).map_err(|error| {
            io::Error::new(error.kind(), format!("its owner cannot be kept: {error}"))
        })?;
    }
    let is_group_kept = old.gid() == new.gid() || fchown(file, None, Some(old.gid())).is_ok();
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    super::attributes::copy(destination, file, is_group_kept)?;
    if !is_group_kept {
        // Containers give users files of a group that they are not in. The group that the new file
        // has instead gets no more than everyone does.
        mode &= !0o2070 | ((mode & 0o007) << 3);
    }
    file.set_permissions(fs::Permissions::from_mode(mode))
}

#[cfg(not(unix))]
fn inherit(file: &File, destination: &Path, _mode: u32) -> io::Result<()> {
    fs::metadata(destination).map_or(Ok(()), |old| file.set_permissions(old.permissions()))
}
