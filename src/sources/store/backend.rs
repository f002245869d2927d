//! Reads and conditional writes of objects, alike for a folder and a bucket.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use futures_util::{StreamExt, TryStreamExt, stream};
use zeroize::Zeroizing;

use crate::model::Location;
use crate::sources::aws::{Aws, Bucket};
use crate::support::error::{Error, Result, WriteError};
use crate::support::files::{Existing, Input, Limit, Staged, folder_of, sweep, sync_folder};

/// An open folder of a state store.
#[derive(Clone, Debug)]
pub(crate) struct Store {
    pub(crate) location: Location,
    bucket: Option<Bucket>,
}

/// A file as it was read. Some hold keys, so all are wiped and none has a `Debug`.
pub(super) struct Object {
    pub(super) bytes: Zeroizing<Vec<u8>>,
    etag: Option<String>,
    pub(super) location: Location,
}

impl Object {
    pub(super) fn text(&self) -> Result<&str> {
        let text = std::str::from_utf8(&self.bytes).map_err(|_| self.damaged("it is not UTF-8"))?;
        Ok(text)
    }

    pub(super) fn damaged(&self, cause: impl std::fmt::Display) -> Error {
        let remedy = "Restore it from a backup or from the bucket's version history.";
        Error::new(
            &self.location,
            format!("this file is not as kops writes it: {cause}"),
            remedy,
        )
    }
}

impl Store {
    /// `aws` is `None` where AWS must not be called.
    pub(crate) async fn open(
        location: &Location,
        aws: Option<&Aws>,
        region: Option<&str>,
    ) -> Result<Self> {
        let bucket = match (location, aws) {
            (Location::S3 { scheme, bucket, .. }, Some(aws)) => {
                Some(aws.bucket(scheme.as_str(), bucket, region).await?)
            }
            (Location::S3 { .. }, None) => {
                return Err(Error::new(
                    location,
                    "this state store is on S3",
                    "Run without --no-aws and --offline.",
                ));
            }
            (Location::Folder(folder), _) => {
                fs::read_dir(folder).map_err(|error| Error::io(folder, &error))?;
                None
            }
        };
        Ok(Self {
            location: location.clone(),
            bucket,
        })
    }

    pub(crate) fn within(&self, folder: &str) -> Self {
        Self {
            location: self.location.join(folder),
            bucket: self.bucket.clone(),
        }
    }

    pub(super) async fn get(&self, name: &str) -> Result<Option<Object>> {
        let location = self.location.join(name);
        let found = match self.backend(&location) {
            Backend::S3(bucket, key) => bucket.get(key).await?,
            Backend::Folder(path) if !path.try_exists().unwrap_or(true) => None,
            Backend::Folder(path) => Some((Input::file(path).read(Limit::SMALL)?.into(), None)),
        };
        Ok(found.map(|(bytes, etag)| Object {
            bytes,
            etag,
            location,
        }))
    }

    /// Every file below `folder`, by its path from there.
    pub(super) async fn list(&self, folder: &str) -> Result<Vec<String>> {
        let location = self.location.join(folder);
        match self.backend(&location) {
            Backend::S3(bucket, prefix) => bucket.list(&format!("{prefix}/"), false).await,
            Backend::Folder(path) => walk(path, 4).map_err(|error| Error::io(path, &error)),
        }
    }

    /// The folders here that hold a kops `config`. S3 is not asked about those that are known.
    pub(crate) async fn cluster_folders(
        &self,
        is_known: impl Fn(&str) -> bool,
    ) -> Result<Vec<String>> {
        let names = match self.backend(&self.location) {
            Backend::S3(bucket, "") => bucket.list("", true).await?,
            Backend::S3(bucket, prefix) => bucket.list(&format!("{prefix}/"), true).await?,
            Backend::Folder(path) => {
                let files = walk(path, 2).map_err(|error| Error::io(path, &error))?;
                return Ok(files
                    .iter()
                    .filter_map(|file| Some(file.strip_suffix("/config")?.to_owned()))
                    .collect());
            }
        };
        let with_config = |name: String| async move {
            Ok::<_, Error>(self.get(&format!("{name}/config")).await?.map(|_| name))
        };

        let found: Vec<_> = stream::iter(names.into_iter().filter(|name| !is_known(name)))
            .map(with_config)
            .buffered(64)
            .try_collect()
            .await?;
        Ok(found.into_iter().flatten().collect())
    }

    /// Creates a file, or replaces exactly the `old` one.
    ///
    /// kops reads every file in a keyset's folder, so a folder store is staged outside it: in
    /// `scratch` if that is on the same file system, else in the nearest folder above `pki/`.
    pub(super) async fn put(
        &self,
        name: &str,
        bytes: &[u8],
        old: Option<&Object>,
        scratch: &Path,
    ) -> Result<(), WriteError> {
        let location = self.location.join(name);
        let path = match self.backend(&location) {
            Backend::S3(bucket, key) => {
                return bucket
                    .put(
                        key,
                        bytes,
                        old.map(|old| old.etag.as_deref().unwrap_or("*")),
                    )
                    .await;
            }
            Backend::Folder(path) => path,
        };
        let attempt = |staging: &Path| {
            // Other runs of kopsan wait here. kops takes no lock, so compare at the last moment.
            let folder = fs::File::open(folder_of(path)).ok();
            let _ = folder.as_ref().map(fs::File::lock);
            let staged =
                Staged::within(staging, path, bytes, 0o644).map_err(WriteError::NotDone)?;
            match old {
                None => staged.commit(Existing::Refuse),
                Some(old) if fs::read(path).map_err(WriteError::NotDone)? == *old.bytes => {
                    staged.commit(Existing::Replace)
                }
                Some(_) => Err(WriteError::NotDone(ErrorKind::AlreadyExists.into())),
            }
        };
        // From <store>/<cluster>/pki/issued/master/<file> up to <store>, unless keyStore is elsewhere.
        let outside = path.ancestors().nth(
            if path.ancestors().nth(3).is_some_and(|p| p.ends_with("pki")) {
                5
            } else {
                3
            },
        );
        let result = match (attempt(scratch), outside) {
            (Err(WriteError::NotDone(error)), Some(outside))
                if error.kind() == ErrorKind::CrossesDevices =>
            {
                sweep(outside, path);
                attempt(outside)
            }
            (result, _) => result,
        };
        result.map_err(|failure| {
            failure.map(|error| match error.kind() {
                ErrorKind::AlreadyExists => Error::stale(&location),
                _ => Error::io(path, &error),
            })
        })
    }

    pub(super) async fn delete(&self, name: &str) -> Result<(), WriteError> {
        let location = self.location.join(name);
        let path = match self.backend(&location) {
            Backend::S3(bucket, key) => return bucket.delete(key).await,
            Backend::Folder(path) => path,
        };
        let result = match fs::remove_file(path) {
            Ok(()) => sync_folder(folder_of(path)).map_err(WriteError::Unknown),
            Err(error) if path.exists() => Err(WriteError::NotDone(error)),
            Err(error) => Err(WriteError::Unknown(error)),
        };
        tracing::info!(path = %path.display(), ?result, "delete");
        result.map_err(|failure| failure.map(|error| Error::io(path, &error)))
    }

    fn backend<'a>(&'a self, location: &'a Location) -> Backend<'a> {
        match (location, &self.bucket) {
            (Location::S3 { prefix, .. }, Some(bucket)) => Backend::S3(bucket, prefix),
            (Location::Folder(path), _) => Backend::Folder(path),
            (Location::S3 { .. }, None) => unreachable!("`open` gives every S3 location a bucket"),
        }
    }
}

enum Backend<'a> {
    S3(&'a Bucket, &'a str),
    Folder(&'a Path),
}

fn walk(folder: &Path, depth: usize) -> io::Result<Vec<String>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut files = Vec::new();
    for entry in entries {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if !entry.path().is_dir() {
            files.push(name);
        } else if depth > 1 {
            files.extend(
                walk(&entry.path(), depth - 1)?
                    .iter()
                    .map(|file| format!("{name}/{file}")),
            );
        }
    }
    files.sort();
    Ok(files)
}
