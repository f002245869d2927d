//! Writes kubeconfigs: once each, however many clusters are repaired in them.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use time::OffsetDateTime;

use super::journal::{ClusterChange, Journal, KubeconfigLocation, KubeconfigRecord, Record};
use super::work::{Work, unless_interrupted};
use crate::model::SecretName;
use crate::observe::{Observer, Source};
use crate::plan::{Gate, KubeconfigEdit, Step};
use crate::sources::kube::{Access, KubeconfigSecret};
use crate::sources::kubeconfig::{Document, Edited, EntryChange, Fields, Lock, Origin};
use crate::sources::probe::HANDSHAKES;
use crate::support::digest::Digest;
use crate::support::error::{Error, ErrorKind, Result, WriteError};
use crate::support::files::{Existing, Input, Limit, Staged};
use crate::support::interrupt;
use crate::support::words::without_password;

/// Runs the kubeconfig edits that are next in any cluster's steps.
pub(super) async fn apply_due(observer: &mut Observer, work: &mut [Work<'_>], journal: &Journal) {
    let mut due = Vec::new();
    for (index, one) in work.iter().enumerate() {
        // An edit behind a gate waits until it is the next step.
        let edits = one.due().iter().map_while(|step| {
            if let Step::Kubeconfig(edit) = step {
                Some(edit)
            } else {
                None
            }
        });
        for edit in edits {
            let result = match &edit.gate {
                Some(gate) => interrupt::cancellable(pass(observer, gate))
                    .await
                    .flatten()
                    .err()
                    .map(Err),
                None => None,
            };
            due.push(Due {
                index,
                cluster: one.plan.cluster.to_string(),
                edit,
                result,
            });
        }
    }
    while let Some(origin) = due
        .iter()
        .find(|one| one.result.is_none())
        .map(|one| one.edit.origin.clone())
    {
        let mut batch: Vec<_> = due
            .iter_mut()
            .filter(|one| one.result.is_none() && one.edit.origin == origin)
            .collect();
        let result = unless_interrupted(write(observer, &origin, &mut batch, journal)).await;
        for one in batch {
            one.result.get_or_insert_with(|| result.clone());
        }
    }
    for Due { index, result, .. } in due {
        if let Some(result) = result {
            work[index].record(result);
        }
    }
}

struct Due<'a> {
    index: usize,
    cluster: String,
    edit: &'a KubeconfigEdit,
    result: Option<Result<()>>,
}

async fn pass(observer: &Observer, Gate { target, cas }: &Gate) -> Result<()> {
    let probe = observer
        .prober
        .probe_afresh(target.clone(), cas, HANDSHAKES)
        .await;
    let (chains, now) = (probe.chains(), OffsetDateTime::now_utc());
    if !chains.is_empty()
        && chains
            .iter()
            .all(|chain| chain.verifies(cas, &target.server_name, now))
    {
        return Ok(());
    }
    let cause = "does not verify by its own name on every node yet, so tls-server-name stays";
    Err(Error::new(
        &target.address,
        cause,
        "Repair all the nodes behind it, and run again.",
    )
    .with_kind(ErrorKind::Unavailable))
}

/// An entry that has changed since the plan fails alone; the others are still written.
async fn write(
    observer: &mut Observer,
    origin: &Origin,
    batch: &mut [&mut Due<'_>],
    journal: &Journal,
) -> Result<()> {
    let kubeconfig = observer
        .inputs
        .kubeconfig
        .read()
        .ok_or_else(|| Error::stale(origin))?;
    let planned = kubeconfig
        .document(origin)
        .ok_or_else(|| Error::stale(origin))?;
    let timeout = observer.options.network.timeout();
    let mut editor = match (origin, &mut observer.inputs.secret) {
        (Origin::File(path), _) => Editor::file(path, Some(planned)).await?,
        (Origin::Secret(_), Some(secret)) => Editor {
            document: Arc::clone(planned),
            destination: Destination::Secret(Box::new(secret.clone()), timeout),
        },
        _ => Editor {
            document: Arc::clone(planned),
            destination: Destination::Memory,
        },
    };
    let (mut changes, mut recorded, mut entries) = (Vec::new(), Vec::new(), HashSet::new());
    for one in batch {
        let change = &one.edit.change;
        if editor.document.fields(&change.entry).as_ref() != Some(&change.before)
            || !entries.insert(&change.entry)
        {
            let subject = format!("entry {:?} in {origin}", change.entry);
            one.result = Some(Err(Error::stale(subject)));
        } else {
            changes.push(change.clone());
            recorded.push(ClusterChange {
                cluster: one.cluster.clone(),
                change: without_unchanged_values(change.clone()),
            });
        }
    }
    if changes.is_empty() {
        return Ok(());
    }
    let Edited { document, reversal } = editor.document.edit(&changes)?;
    if let Some(location) = editor.location() {
        refuse_piped_access(&location)?;
        let record = Record::EditKubeconfig(KubeconfigRecord {
            location,
            changes: recorded,
            before: Digest::of(&editor.document.text),
            reversal,
        });
        journal.write(record, editor.save(&document)).await?;
    }
    observer.inputs.kubeconfig = Source::Read(kubeconfig.with(&Arc::new(document)));
    if let Destination::Secret(secret, _) = editor.destination {
        observer.inputs.secret = Some(*secret);
    }
    Ok(())
}

fn refuse_piped_access(location: &KubeconfigLocation) -> Result<()> {
    if let KubeconfigLocation::Secret {
        name,
        access: Access::Kubeconfig { files, .. },
    } = location
        && files.iter().any(|file| Input::file(file).is_stream())
    {
        let cause = "was left alone: undo could not reach it again, as the kubeconfig is a pipe";
        return Err(Error::new(format!("Secret {name}"), cause, "Name a file."));
    }
    Ok(())
}

/// The journal keeps no CA that stays, and no password of a server that stays.
fn without_unchanged_values(mut change: EntryChange) -> EntryChange {
    let EntryChange { before, after, .. } = &mut change;
    if before.certificate_authority_data == after.certificate_authority_data {
        before.certificate_authority_data.clear();
        after.certificate_authority_data.clear();
    }
    if before.certificate_authority == after.certificate_authority {
        before.certificate_authority.clear();
        after.certificate_authority.clear();
    }
    if before.server == after.server {
        before.server = without_password(&before.server);
        after.server.clone_from(&before.server);
    }
    change
}

/// Takes from the `current` entry what [`without_unchanged_values`] left out.
pub(super) fn with_unrecorded_values(mut change: EntryChange, current: &Fields) -> EntryChange {
    let EntryChange { before, after, .. } = &mut change;
    if before.certificate_authority_data == after.certificate_authority_data {
        before.certificate_authority_data = current.certificate_authority_data.clone();
        after.certificate_authority_data = current.certificate_authority_data.clone();
    }
    if before.certificate_authority == after.certificate_authority {
        before.certificate_authority = current.certificate_authority.clone();
        after.certificate_authority = current.certificate_authority.clone();
    }
    if before.server == after.server && before.server == without_password(&current.server) {
        before.server = current.server.clone();
        after.server = current.server.clone();
    }
    change
}

/// A kubeconfig that nobody else can change unnoticed before it is saved.
pub(super) struct Editor {
    pub(super) document: Arc<Document>,
    destination: Destination,
}

enum Destination {
    File {
        path: std::path::PathBuf,
        stamp: Stamp,
        _lock: Lock,
    },
    Secret(Box<KubeconfigSecret>, Duration),
    /// It came from stdin, and the caller prints it.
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
            let remedy =
                "Make it writable, or filter it: kopsan fix --yes --kubeconfig - <old >new";
            return Err(Error::new(
                path.display(),
                "is read-only, or is not a regular file",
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
            document,
            destination: Destination::File {
                path: path.to_owned(),
                stamp,
                _lock: lock,
            },
        })
    }

    pub(super) async fn secret(
        name: &SecretName,
        access: &Access,
        timeout: Duration,
    ) -> Result<Option<Self>> {
        let Some(secret) = KubeconfigSecret::read(name, access, timeout).await? else {
            return Ok(None);
        };
        let document = Document::from_bytes(Origin::Secret(name.clone()), secret.value()?)?;
        Ok(Some(Self {
            document: Arc::new(document),
            destination: Destination::Secret(Box::new(secret), timeout),
        }))
    }

    fn location(&self) -> Option<KubeconfigLocation> {
        match &self.destination {
            Destination::File { path, .. } => Some(KubeconfigLocation::File(path.clone())),
            Destination::Secret(secret, _) => Some(KubeconfigLocation::Secret {
                name: secret.name.clone(),
                access: secret.access.clone(),
            }),
            Destination::Memory => None,
        }
    }

    pub(super) async fn save(&mut self, new: &Document) -> Result<(), WriteError> {
        let bytes = new.bytes();
        if bytes.len() as u64 > Limit::KUBECONFIG.bytes() {
            let error = Limit::KUBECONFIG.would_be_exceeded_by(&new.origin);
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
            Destination::Secret(secret, timeout) => secret.write(&bytes, *timeout).await,
            Destination::Memory => Ok(()),
        }
    }
}
