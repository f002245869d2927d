//! Writes kubeconfigs: once each, however many clusters are repaired in them.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use time::OffsetDateTime;

use super::journal::{ClusterChange, Journal, KubeconfigRecord, Place, Record};
use super::{Outcome, Work};
use crate::error::{Error, Result};
use crate::files::{Input, Limit, Staged};
use crate::kube::{Access, Held, SecretName};
use crate::kubeconfig::{Change, Document, Edited, Lock, Origin};
use crate::model::Digest;
use crate::observe::{Round, Source};
use crate::plan::{Gate, KubeconfigEdit, Step};
use crate::probe::HANDSHAKES;

/// Runs the kubeconfig edits that are next in any cluster's steps.
pub(super) async fn apply_due(round: &mut Round, work: &mut [Work<'_>], journal: &Journal) {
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
                Some(gate) => pass(round, gate).await.err().map(Err),
                None => None,
            };
            due.push(Due {
                index,
                cluster: one.seen.name().to_string(),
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
        let result = write(round, &origin, &mut batch, journal).await;
        for one in batch {
            one.result.get_or_insert_with(|| result.clone());
        }
    }
    for Due { index, result, .. } in due {
        work[index]
            .outcomes
            .extend(result.map(|result| result.map_or_else(Outcome::Failed, |()| Outcome::Done)));
    }
}

struct Due<'a> {
    index: usize,
    cluster: String,
    edit: &'a KubeconfigEdit,
    result: Option<Result<()>>,
}

async fn pass(round: &Round, Gate { target, cas }: &Gate) -> Result<()> {
    let probe = round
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
    ))
}

/// An entry that has changed since the plan fails alone; the others are still written.
async fn write(
    round: &mut Round,
    origin: &Origin,
    batch: &mut [&mut Due<'_>],
    journal: &Journal,
) -> Result<()> {
    let kubeconfig = round
        .inputs
        .kubeconfig
        .read()
        .ok_or_else(|| Error::stale(origin))?;
    let planned = kubeconfig
        .document(origin)
        .ok_or_else(|| Error::stale(origin))?;
    let timeout = round.options.network.timeout();
    let mut open = match (origin, &mut round.inputs.secret) {
        (Origin::File(path), _) => Open::file(path, Some(planned)).await?,
        (Origin::Secret(_), Some(held)) => Open {
            document: Arc::clone(planned),
            sink: Sink::Secret(Box::new(held.clone()), timeout),
        },
        _ => Open {
            document: Arc::clone(planned),
            sink: Sink::Memory,
        },
    };
    let mut changes: Vec<ClusterChange> = Vec::new();
    for one in batch {
        let change = &one.edit.change;
        let is_taken = changes
            .iter()
            .any(|other| other.change.entry == change.entry);
        if is_taken || open.document.fields(&change.entry).as_ref() != Some(&change.before) {
            one.result = Some(Err(Error::stale(format!(
                "entry {:?} in {origin}",
                change.entry
            ))));
        } else {
            changes.push(ClusterChange {
                cluster: one.cluster.clone(),
                change: change.clone(),
            });
        }
    }
    if changes.is_empty() {
        return Ok(());
    }
    let Edited { document, reversal } = open.document.edit(
        &changes
            .iter()
            .map(|one| one.change.clone())
            .collect::<Vec<_>>(),
    )?;
    let record = open.place().map(|place| {
        let changes = changes
            .into_iter()
            .map(|one| ClusterChange {
                change: trimmed(one.change),
                ..one
            })
            .collect();
        Record::EditKubeconfig(KubeconfigRecord {
            place,
            changes,
            before: Digest::of(&open.document.text),
            reversal,
        })
    });
    record
        .iter()
        .try_for_each(|record| journal.record(record))?;
    if let Err(error) = open.save(&document).await {
        // A Secret's update may have landed although its answer did not.
        let is_certain = matches!(origin, Origin::File(_)) || error == Error::stale(origin);
        record
            .iter()
            .filter(|_| is_certain)
            .for_each(|record| journal.forget(record));
        return Err(error);
    }
    round.inputs.kubeconfig = Source::Read(kubeconfig.with(&Arc::new(document)));
    if let Sink::Secret(held, _) = open.sink {
        round.inputs.secret = Some(*held);
    }
    Ok(())
}

/// The journal keeps only the values that changed.
fn trimmed(mut change: Change) -> Change {
    if change.before.certificate_authority_data == change.after.certificate_authority_data {
        change.before.certificate_authority_data.clear();
        change.after.certificate_authority_data.clear();
    }
    change
}

/// A kubeconfig that nobody else can change unnoticed before it is saved.
pub(super) struct Open {
    pub(super) document: Arc<Document>,
    sink: Sink,
}

enum Sink {
    File {
        path: std::path::PathBuf,
        stamp: Stamp,
        _lock: Lock,
    },
    Secret(Box<Held>, Duration),
    /// It came from stdin, and the caller prints it.
    Memory,
}

/// A file's size and time of change.
type Stamp = (u64, Option<std::time::SystemTime>);

fn stamp(file: &fs::Metadata) -> Stamp {
    (file.len(), file.modified().ok())
}

impl Open {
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
            ));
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
            sink: Sink::File {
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
        let Some(held) = Held::read(name, access, timeout).await? else {
            return Ok(None);
        };
        let document = Document::from_bytes(Origin::Secret(name.clone()), held.value()?)?;
        Ok(Some(Self {
            document: Arc::new(document),
            sink: Sink::Secret(Box::new(held), timeout),
        }))
    }

    fn place(&self) -> Option<Place> {
        match &self.sink {
            Sink::File { path, .. } => Some(Place::File(path.clone())),
            Sink::Secret(held, _) => Some(Place::Secret {
                name: held.name.clone(),
                access: held.access.clone(),
            }),
            Sink::Memory => None,
        }
    }

    pub(super) async fn save(&mut self, new: &Document) -> Result<()> {
        match &mut self.sink {
            Sink::File { path, stamp, .. } => {
                let failed = |error: io::Error| Error::io(path, &error);
                let staged = Staged::beside(path, &new.bytes(), 0o600).map_err(failed)?;
                // An editor takes no lock.
                if self::stamp(&fs::metadata(&path).map_err(failed)?) != *stamp {
                    return Err(Error::stale(path.display()));
                }
                staged.replace().map_err(failed)
            }
            Sink::Secret(held, timeout) => held.write(&new.bytes(), *timeout).await,
            Sink::Memory => Ok(()),
        }
    }
}
