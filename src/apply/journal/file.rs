//! The journal's folder, and the file of one fix in it.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;
use std::{env, process};

use time::OffsetDateTime;

use super::format;
use super::record::Record;
use crate::sources::kube::PodRun;
use crate::support::error::{Error, ErrorKind, Result};
use crate::support::files::{Limit, Staged, folder_of, sync_folder};

/// Ends the name of a fix that is running, failed or was killed.
const UNFINISHED: &str = ".unfinished.json";

/// The records of one fix, oldest first. No other process can open it until this is dropped.
pub(crate) struct JournalFile {
    pub(crate) path: PathBuf,
    pub(crate) records: Vec<Record>,
    /// Holds the lock, which the kernel releases however the process ends.
    file: File,
    length: u64,
}

impl JournalFile {
    /// The files of all fixes, newest first.
    pub(crate) fn list() -> Result<Vec<PathBuf>> {
        let folder = folder()?;
        let unreadable = |error: io::Error| {
            let cause = format!("the undo journal cannot be listed: {error}");
            let remedy =
                "Check the folder's owner and mode. After `sudo kopsan fix` it belongs to root.";
            Error::new(folder.display(), cause, remedy).with_kind(Error::io(&folder, &error).kind)
        };
        let entries = match fs::read_dir(&folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(unreadable)?,
        };
        let mut paths = Vec::new();
        for entry in entries {
            let name = entry.map_err(unreadable)?.file_name();
            let text = name.to_string_lossy();
            if text.starts_with(|c: char| c.is_ascii_digit()) && text.ends_with(".json") {
                paths.push(folder.join(name));
            }
        }
        paths.sort_by(|a, b| b.cmp(a));
        Ok(paths)
    }

    /// Fails with [`ErrorKind::Conflict`] while another `fix` or `undo` has it.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let start = Instant::now();
        // NFS locks only a file that is open for writing.
        let opened = File::options().read(true).write(true).open(path);
        let file = opened
            .or_else(|_| File::open(path))
            .map_err(|error| Error::io(path, &error))?;
        lock(&file, path)?;
        let mut bytes = Vec::new();
        (&file)
            .take(Limit::SMALL.bytes() + 1)
            .read_to_end(&mut bytes)
            .map_err(|error| Error::io(path, &error))?;
        let length = bytes.len() as u64;
        if length > Limit::SMALL.bytes() {
            return Err(Limit::SMALL.exceeded_by(path.display()));
        }
        tracing::info!(path = %path.display(), bytes = length, elapsed = ?start.elapsed(), "read");
        Ok(Self {
            records: format::parse(bytes, path.display())?,
            path: path.to_owned(),
            file,
            length,
        })
    }

    /// Starts the file of a new fix. Once this returns, `records` survive a crash.
    pub(super) fn create(records: Vec<Record>) -> Result<Self> {
        let folder = folder()?;
        let now = OffsetDateTime::now_utc().unix_timestamp_nanos();
        let path = folder.join(format!("{now:020}-{}{UNFINISHED}", process::id()));
        let text = text(&records)?;
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options
            .write(true)
            .create_new(true)
            .open(&path)
            .map_err(|error| unwritable(&folder, &error))?;
        lock(&file, &path)?;
        let mut created = Self {
            path,
            records,
            file,
            length: 0,
        };
        let written = created
            .write(&text)
            .and_then(|()| sync_folder(&folder).map_err(|error| unwritable(&folder, &error)));
        match written {
            Ok(()) => Ok(created),
            Err(error) => {
                let _ = fs::remove_file(&created.path);
                Err(error)
            }
        }
    }

    /// Adds to a file from [`Self::create`]. Once this returns, the record survives a crash.
    pub(super) fn append(&mut self, record: Record) -> Result<()> {
        self.write(&format::line(&record)?)?;
        self.records.push(record);
        Ok(())
    }

    fn write(&mut self, text: &str) -> Result<()> {
        let length = self.length + text.len() as u64;
        if length > Limit::SMALL.bytes() {
            return Err(Limit::SMALL.would_be_exceeded_by(self.path.display()));
        }
        let written = io::Seek::seek(&mut self.file, io::SeekFrom::Start(self.length))
            .and_then(|_| self.file.write_all(text.as_bytes()))
            .and_then(|()| self.file.sync_data());
        if let Err(error) = written {
            // Half a line would hide the lines after it.
            let _ = self.file.set_len(self.length);
            return Err(unwritable(&self.path, &error));
        }
        self.length = length;
        Ok(())
    }

    /// The run's name comes from the file's name, so whoever holds this file's lock may delete that run's pods.
    pub(crate) fn pod_run(&self) -> PodRun {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        PodRun::named(name.split('.').next().unwrap_or_default())
    }

    /// Writes the file again after records were taken out. With none left, it is removed.
    pub(crate) fn save(&self) -> Result<()> {
        let saved = if self.records.is_empty() {
            fs::remove_file(&self.path)
        } else {
            Staged::beside(&self.path, text(&self.records)?.as_bytes(), 0o600)
                .and_then(Staged::replace)
        };
        saved.map_err(|error| Error::io(&self.path, &error))
    }

    /// A fix that stopped at the size limit must be able to go on in a file of its own.
    pub(super) fn has_room(&self) -> bool {
        self.length < Limit::SMALL.bytes() / 2
    }

    pub(crate) fn is_unfinished(path: &Path) -> bool {
        path.to_string_lossy().ends_with(UNFINISHED)
    }

    pub(super) fn mark_finished(&mut self) {
        let finished = self.path.with_extension("").with_extension("json");
        // If this fails, the next fix of these clusters continues the file.
        if fs::rename(&self.path, &finished).is_ok() {
            self.path = finished;
        }
    }
}

fn text(records: &[Record]) -> Result<String> {
    let lines: Result<String> = records.iter().map(format::line).collect();
    Ok(format::HEADER.to_owned() + &lines?)
}

/// A file system that has no locks goes without.
fn lock(file: &File, path: &Path) -> Result<()> {
    let is_locked = matches!(file.try_lock(), Err(TryLockError::WouldBlock));
    if is_locked || !is_named_by(file, path) {
        let cause = "another `kopsan fix` or `kopsan undo` is using this journal";
        let error = Error::new(path.display(), cause, "Run again when it has ended.");
        return Err(error.with_kind(ErrorKind::Conflict));
    }
    Ok(())
}

/// The last holder may have replaced or removed the file between our opening and our locking it.
fn is_named_by(file: &File, path: &Path) -> bool {
    let (Ok(opened), Ok(named)) = (file.metadata(), fs::metadata(path)) else {
        return false;
    };
    #[cfg(unix)]
    let identity = std::os::unix::fs::MetadataExt::ino;
    #[cfg(not(unix))]
    let identity = |metadata: &fs::Metadata| metadata.modified().ok();
    identity(&opened) == identity(&named)
}

fn unwritable(path: &Path, error: &io::Error) -> Error {
    Error::new(
        path.display(),
        format!("the undo journal cannot be kept here: {error}"),
        "Point XDG_STATE_HOME at a writable folder.",
    )
    .with_kind(Error::io(path, error).kind)
}

pub(crate) fn folder() -> Result<PathBuf> {
    let variable = |name| {
        env::var_os(name)
            .map(PathBuf::from)
            .filter(|path| path.is_absolute())
    };
    let mut state = variable("XDG_STATE_HOME");
    if cfg!(windows) {
        state = state.or_else(|| variable("LOCALAPPDATA"));
    }
    match state.or_else(|| Some(env::home_dir()?.join(".local").join("state"))) {
        Some(state) => Ok(state.join("kopsan")),
        None => {
            let cause = "there is no home folder to keep it in";
            Err(Error::new("the undo journal", cause, "Set XDG_STATE_HOME.")
                .with_kind(ErrorKind::NotFound))
        }
    }
}

/// Makes the folder, for its owner alone.
pub(super) fn create_folder() -> Result<()> {
    let folder = folder()?;
    let missing: Vec<_> = folder
        .ancestors()
        .take_while(|folder| !folder.exists())
        .collect();
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder
        .recursive(true)
        .create(&folder)
        .and_then(|()| missing.into_iter().map(folder_of).try_for_each(sync_folder))
        .map_err(|error| unwritable(&folder, &error))
}
