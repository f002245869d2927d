//! Holds a kubeconfig so that nobody else can change it unnoticed, and saves a new text for it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use super::journal::{KubeconfigLocation, KubeconfigRecord};
use crate::model::{EntryChange, SecretForm};
use crate::sources::kube::KubeconfigSecret;
use crate::sources::kubeconfig::{ArgoCluster, Document, Edited, Lock};
use crate::support::digest::Digest;
use crate::support::error::{Error, ErrorKind, Result, WriteError};
use crate::support::files::{Existing, Input, Limit, Staged};
use crate::support::yaml::Reversal;

pub(super) struct Editor {
    pub(super) content: Content,
    destination: Destination,
}

/// What an editor holds or saves.
pub(super) struct Content {
    pub(super) document: Arc<Document>,
    /// What is really stored, where the document only stands for an Argo CD cluster.
    argo_cd: Option<ArgoCluster>,
}

enum Destination {
    File {
        path: PathBuf,
        stamp: Stamp,
        _lock: Lock,
    },
    Secret(Box<KubeconfigSecret>, Duration),
    /// The kubeconfig came from stdin, and the caller prints it.
    Memory,
}

/// A file's size and time of change.
type Stamp = (u64, Option<std::time::SystemTime>);

fn stamp(file: &fs::Metadata) -> Stamp {
    (file.len(), file.modified().ok())
}

impl Editor {
    /// `known` saves parsing the file again if it has not changed.
    pub(super) async fn file(path: &Path, known: Option<&Arc<Document>>) -> Result<Self> {
        let metadata = || fs::metadata(path).map_err(|error| Error::io(path, &error));
        let found = metadata()?;
        // A rename would get past the file's own mode, which the user may have set on purpose.
        if !found.is_file() || found.permissions().readonly() {
            let remedy = "Make it writable, or write a repaired copy with: kopsan fix --yes --kubeconfig - <old >new";
            return Err(Error::new(
                path.display(),
                "this file is read-only, or is not a regular file",
                remedy,
            )
            .with_kind(ErrorKind::Denied));
        }
        let lock = Lock::acquire(path).await?;
        let stamp = stamp(&metadata()?);
        let input = Input::file(path);
        let document = match known {
            Some(known) if input.holds(&known.bytes(), Limit::KUBECONFIG)? => Arc::clone(known),
            _ => Arc::new(Document::read(&input)?),
        };
        Ok(Self {
            content: Content::of(document),
            destination: Destination::File {
                path: path.to_owned(),
                stamp,
                _lock: lock,
            },
        })
    }

    pub(super) fn secret(secret: KubeconfigSecret, timeout: Duration) -> Result<Self> {
        let is_argo_cd = secret.origin.form == SecretForm::ArgoCd;
        Ok(Self {
            content: Content {
                document: Arc::new(secret.document()?),
                argo_cd: is_argo_cd.then(|| secret.argo_cluster()).transpose()?,
            },
            destination: Destination::Secret(Box::new(secret), timeout),
        })
    }

    pub(super) fn memory(document: &Arc<Document>) -> Self {
        Self {
            content: Content::of(Arc::clone(document)),
            destination: Destination::Memory,
        }
    }

    /// `None` if nothing is stored, so that there is nothing to undo either.
    pub(super) fn location(&self) -> Option<KubeconfigLocation> {
        match &self.destination {
            Destination::File { path, .. } => Some(KubeconfigLocation::File(path.clone())),
            Destination::Secret(secret, _) => Some(KubeconfigLocation::Secret {
                origin: secret.origin.clone(),
                access: secret.access.clone(),
            }),
            Destination::Memory => None,
        }
    }

    /// The Secret as it was last read or saved, if that is what this edits.
    pub(super) fn into_secret(self) -> Option<KubeconfigSecret> {
        match self.destination {
            Destination::Secret(secret, _) => Some(*secret),
            Destination::File { .. } | Destination::Memory => None,
        }
    }

    pub(super) async fn save(&mut self, new: &Content) -> Result<(), WriteError> {
        let bytes = new.document.bytes();
        if bytes.len() as u64 > Limit::KUBECONFIG.bytes() {
            let error = Limit::KUBECONFIG.would_be_exceeded_by(&new.document.origin);
            return Err(WriteError::NotDone(error));
        }
        match &mut self.destination {
            Destination::File { path, stamp, .. } => {
                let failed = |error: io::Error| Error::io(path, &error);
                let stage = || {
                    let staged = Staged::beside(path, &bytes, 0o600).map_err(failed)?;
                    // A text editor takes no lock.
                    if self::stamp(&fs::metadata(&path).map_err(failed)?) != *stamp {
                        return Err(Error::stale(path.display()));
                    }
                    Ok(staged)
                };
                let staged = stage().map_err(WriteError::NotDone)?;
                staged
                    .commit(Existing::Replace)
                    .map_err(|error| error.map(failed))
            }
            Destination::Secret(secret, timeout) => {
                let form = secret.origin.form.clone();
                let mut values = Vec::new();
                if let SecretForm::Kubeconfig(key) = &form {
                    values.push((key.as_str(), &*bytes));
                }
                if let Some(ArgoCluster { server, config, .. }) = &new.argo_cd {
                    values.extend([("server", server.as_bytes()), ("config", config.as_bytes())]);
                }
                secret.write(&values, *timeout).await
            }
            Destination::Memory => Ok(()),
        }
    }
}

impl Content {
    fn of(document: Arc<Document>) -> Self {
        Self {
            document,
            argo_cd: None,
        }
    }

    /// The digest of the text that a [`Reversal`] leads back to.
    pub(super) fn digest(&self) -> Digest {
        Digest::of(self.text())
    }

    pub(super) fn edit(&self, changes: &[EntryChange]) -> Result<(Self, Reversal)> {
        // An Argo CD cluster has one entry.
        if let (Some(cluster), [change]) = (&self.argo_cd, changes) {
            let (edited, reversal) = cluster.edit(&self.document.origin, change)?;
            return Ok((self.with_argo_cd(edited)?, reversal));
        }
        let Edited { document, reversal } = self.document.edit(changes)?;
        Ok((Self::of(Arc::new(document)), reversal))
    }

    /// Takes back some of a record's changes: byte for byte where nothing else has changed since,
    /// and otherwise value by value.
    pub(super) fn revert(
        &self,
        record: &KubeconfigRecord,
        reverts: &[EntryChange],
    ) -> Result<Self> {
        let original = (reverts.len() == record.changes.len())
            .then(|| record.reversal.restore(self.text(), &record.before))
            .flatten();
        let restored = original.and_then(|text| match &self.argo_cd {
            None => Some(Self::of(Arc::new(self.document.with_text(text).ok()?))),
            Some(cluster) => {
                let server = reverts.first()?.after.server.clone();
                self.with_argo_cd(ArgoCluster {
                    name: cluster.name.clone(),
                    server,
                    config: text,
                })
                .ok()
            }
        });
        restored.map_or_else(|| Ok(self.edit(reverts)?.0), Ok)
    }

    fn with_argo_cd(&self, cluster: ArgoCluster) -> Result<Self> {
        let document = Arc::new(cluster.document(self.document.origin.clone())?);
        Ok(Self {
            document,
            argo_cd: Some(cluster),
        })
    }

    fn text(&self) -> &str {
        self.argo_cd
            .as_ref()
            .map_or(&self.document.text, |cluster| &cluster.config)
    }
}
