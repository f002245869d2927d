//! The undo journal: one file for each `fix`, written before each change that it describes.
//!
//! It holds changed values, public certificates and how they were reached; never a credential.
//! Users keep these files, so every later release must read every version of [`FORMAT`].

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{env, fs};

use serde::{Deserialize, Serialize};
use time::OffsetDateTime;

use crate::error::{Error, Result};
use crate::files::{Input, Versioned, sync_folder};
use crate::kube::{Access, SecretName};
use crate::kubeconfig::Change;
use crate::model::Digest;
use crate::node::{Node, NodePath};
use crate::store::Addition;
use crate::yaml::Reversal;

const FORMAT: Versioned = Versioned {
    kind: "journal",
    version: 1,
    mode: 0o600,
    remedy: "Move it away to reach earlier fixes.",
};
/// The file of a fix that failed or was killed. The run that finishes the job carries it on, so
/// that one `undo` takes back the whole repair.
const UNFINISHED: &str = ".unfinished.json";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub(super) enum Record {
    EditKubeconfig(KubeconfigRecord),
    StoreCertificate(StoreRecord),
    InstallCertificate(NodeRecord),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct KubeconfigRecord {
    pub(super) place: Place,
    pub(super) changes: Vec<ClusterChange>,
    /// The digest of the whole text before, and the bytes that were replaced.
    pub(super) before: Digest,
    pub(super) reversal: Reversal,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Place {
    File(PathBuf),
    Secret { name: SecretName, access: Access },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct ClusterChange {
    pub(super) cluster: String,
    #[serde(flatten)]
    pub(super) change: Change,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct StoreRecord {
    pub(super) cluster: String,
    pub(super) profile: Option<String>,
    pub(super) region: Option<String>,
    #[serde(flatten)]
    pub(super) addition: Addition,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct NodeRecord {
    pub(super) cluster: String,
    pub(super) profile: Option<String>,
    pub(super) node: Node,
    pub(super) path: NodePath,
    pub(super) restarts: bool,
    /// The whole file before, and the digest of the file after.
    pub(super) before: String,
    pub(super) after: Digest,
}

impl Record {
    pub(super) fn clusters(&self) -> Vec<&str> {
        match self {
            Self::EditKubeconfig(record) => record
                .changes
                .iter()
                .map(|one| one.cluster.as_str())
                .collect(),
            Self::StoreCertificate(StoreRecord { cluster, .. })
            | Self::InstallCertificate(NodeRecord { cluster, .. }) => vec![cluster],
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Content {
    records: Vec<Record>,
}

/// The records of one fix, oldest first.
pub(super) struct Page {
    pub(super) path: PathBuf,
    pub(super) records: Vec<Record>,
}

impl Page {
    /// The files of all fixes, newest first.
    pub(super) fn paths() -> Result<Vec<PathBuf>> {
        let entries = fs::read_dir(folder()?).into_iter().flatten().flatten();
        let is_page =
            |name: &str| name.starts_with(|c: char| c.is_ascii_digit()) && name.ends_with(".json");
        let mut paths: Vec<_> = entries
            .filter(|entry| is_page(&entry.file_name().to_string_lossy()))
            .map(|entry| entry.path())
            .collect();
        paths.sort_by(|a, b| b.cmp(a));
        Ok(paths)
    }

    pub(super) fn read(path: &Path) -> Result<Self> {
        let Content { records } = FORMAT.read(&Input::file(path))?;
        Ok(Self {
            path: path.to_owned(),
            records,
        })
    }

    /// With no record left, the file goes.
    pub(super) fn save(&self) -> Result<()> {
        if self.records.is_empty() {
            return fs::remove_file(&self.path).map_err(|error| Error::io(&self.path, &error));
        }
        FORMAT.write(
            &self.path,
            &Content {
                records: self.records.clone(),
            },
        )
    }
}

/// The page of the running fix. It touches no disk until there is something to record.
pub(super) struct Journal {
    clusters: Vec<String>,
    page: Mutex<Option<Page>>,
}

impl Journal {
    pub(super) fn begin(clusters: Vec<String>) -> Self {
        Self {
            clusters,
            page: Mutex::new(None),
        }
    }

    /// Once this returns, the record survives a crash.
    pub(super) fn record(&self, record: &Record) -> Result<()> {
        let mut slot = self.page.lock().unwrap_or_else(PoisonError::into_inner);
        let page = match slot.take() {
            Some(page) => slot.insert(page),
            None => slot.insert(self.open()?),
        };
        page.records.push(record.clone());
        page.save().inspect_err(|_| drop(page.records.pop()))
    }

    /// Drops the record of a change that is known not to have happened.
    pub(super) fn forget(&self, record: &Record) {
        if let Some(page) = &mut *self.page.lock().unwrap_or_else(PoisonError::into_inner) {
            page.records.retain(|kept| kept != record);
            // If it stays, `undo` finds nothing to take back, which is harmless.
            let _ = page.save();
        }
    }

    pub(super) fn finish(self) {
        if let Some(page) = self
            .page
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
        {
            // If this fails, the next fix of these clusters shares the page.
            let _ = fs::rename(
                &page.path,
                page.path.with_extension("").with_extension("json"),
            );
        }
    }

    fn open(&self) -> Result<Page> {
        let folder = folder()?;
        create_private(&folder).map_err(|error| {
            Error::new(
                folder.display(),
                format!("the undo journal cannot be kept here: {error}"),
                "Point XDG_STATE_HOME at a writable folder.",
            )
        })?;
        let path = folder.join(format!(
            "{:020}-{}{UNFINISHED}",
            OffsetDateTime::now_utc().unix_timestamp_nanos(),
            std::process::id()
        ));
        let last = Page::paths()?
            .into_iter()
            .next()
            .filter(|last| last.to_string_lossy().ends_with(UNFINISHED));
        let is_ours = |page: &Page| {
            page.records
                .iter()
                .flat_map(Record::clusters)
                .all(|name| self.clusters.iter().any(|own| own == name))
        };
        let carried = last
            .and_then(|last| Page::read(&last).ok())
            .filter(|page| is_ours(page) && fs::rename(&page.path, &path).is_ok());
        Ok(Page {
            path,
            records: carried.map(|page| page.records).unwrap_or_default(),
        })
    }
}

pub(super) fn folder() -> Result<PathBuf> {
    let variable = |name| {
        env::var_os(name)
            .map(PathBuf::from)
            .filter(|path| path.is_absolute())
    };
    let state = variable("XDG_STATE_HOME")
        .or_else(|| variable("LOCALAPPDATA").filter(|_| cfg!(windows)))
        .or_else(|| Some(env::home_dir()?.join(".local").join("state")));
    state.map(|state| state.join("kopsan")).ok_or_else(|| {
        Error::new(
            "the undo journal",
            "there is no home folder to keep it in",
            "Set XDG_STATE_HOME.",
        )
    })
}

fn create_private(folder: &Path) -> std::io::Result<()> {
    let missing = folder
        .ancestors()
        .take_while(|folder| !folder.exists())
        .count();
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;
    folder
        .ancestors()
        .skip(1)
        .take(missing)
        .try_for_each(sync_folder)
}
