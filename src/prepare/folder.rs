//! Reads the files of one render, and keeps the checksums that the guard will compare.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::digest::Digest;
use crate::support::error::{Error, Result};
use crate::support::files::{Input, Limit};

pub(super) const RENDER_AGAIN: &str = "Render it again with `kops update cluster --target=terraform`, and do not edit what kops writes.";

/// For each file, by its path from the folder, the checksums that count as unchanged.
pub(super) type Checksums = BTreeMap<String, Vec<Digest>>;

pub(super) struct Folder<'a> {
    path: &'a Path,
    pub(super) checksums: Checksums,
}

impl<'a> Folder<'a> {
    pub(super) fn new(path: &'a Path) -> Self {
        Self {
            path,
            checksums: Checksums::new(),
        }
    }

    pub(super) fn file(&self, name: &str) -> PathBuf {
        path_in(self.path, name)
    }

    /// The names of its visible files, sorted.
    pub(super) fn names(&self) -> Result<Vec<String>> {
        let entries = fs::read_dir(self.path).map_err(|error| Error::io(self.path, &error))?;
        let mut names: Vec<_> = entries
            .flatten()
            .filter_map(|entry| entry.file_name().into_string().ok())
            .filter(|name| !name.starts_with('.') && self.file(name).is_file())
            .collect();
        names.sort();
        Ok(names)
    }

    /// Reads a file under `data/`, and guards its exact bytes.
    pub(super) fn data(&mut self, name: &str) -> Result<Vec<u8>> {
        let path = self.file(name);
        if !path.is_file() {
            let remedy = "kopsan needs the data folder that kops writes beside kubernetes.tf. \
                Restore it, or render it again with `kops update cluster --target=terraform`.";
            return Err(Error::new(path.display(), "is missing", remedy));
        }
        let bytes = Input::File(path).read(Limit::SMALL)?;
        self.checksums
            .insert(name.to_owned(), vec![Digest::of(&bytes)]);
        Ok(bytes)
    }

    /// Guards a file of configuration. Its line ends mean nothing to Terraform, and git may
    /// change them between here and the runner.
    pub(super) fn guard_configuration(&mut self, name: &str, bytes: &[u8], text: &str) {
        let unix = text.replace("\r\n", "\n");
        let mut sums = vec![Digest::of(&unix), Digest::of(unix.replace('\n', "\r\n"))];
        if bytes != unix.as_bytes() {
            let own = Digest::of(bytes);
            if !sums.contains(&own) {
                sums.push(own);
            }
        }
        self.checksums.insert(name.to_owned(), sums);
    }

    /// The refusal for a file that kops would not have written this way.
    pub(super) fn unknown_shape(&self, name: &str, cause: impl Display) -> Error {
        Error::new(
            self.file(name).display(),
            format!("is not of a shape that kopsan knows: {cause}"),
            RENDER_AGAIN,
        )
    }
}

/// Without a leading `./`.
pub(super) fn path_in(folder: &Path, name: &str) -> PathBuf {
    folder.strip_prefix(".").unwrap_or(folder).join(name)
}
