//! Writes kubeconfigs: once each, however many clusters are repaired in them.

use std::collections::HashSet;

use time::OffsetDateTime;

use super::editor::Editor;
use super::journal::{ClusterChange, Journal, KubeconfigLocation, KubeconfigRecord, Record};
use super::work::{Work, unless_interrupted};
use crate::model::{Access, EntryChange, Fields, Origin};
use crate::observe::{Observer, Source};
use crate::plan::{Gate, KubeconfigEdit, Step};
use crate::sources::probe::HANDSHAKES;
use crate::support::error::{Error, ErrorKind, Result};
use crate::support::files::Input;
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
    let cause = "not every node behind this address serves its name yet, so the entry keeps tls-server-name";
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
    let secrets = &mut observer.inputs.secrets;
    let mut editor = match origin {
        Origin::File(path) => Editor::file(path, Some(planned)).await?,
        Origin::Secret(wanted) => {
            let secret = secrets.iter().find(|secret| secret.origin == **wanted);
            Editor::secret(secret.ok_or_else(|| Error::stale(origin))?.clone(), timeout)?
        }
        Origin::Stdin => Editor::memory(planned),
    };
    let (mut changes, mut clusters, mut entries) = (Vec::new(), Vec::new(), HashSet::new());
    for one in batch {
        let change = &one.edit.change;
        if editor.content.document.fields(&change.entry).as_ref() != Some(&change.before)
            || !entries.insert(&change.entry)
        {
            let subject = format!("entry {:?} in {origin}", change.entry);
            one.result = Some(Err(Error::stale(subject)));
        } else {
            changes.push(change.clone());
            clusters.push(one.cluster.clone());
        }
    }
    if changes.is_empty() {
        return Ok(());
    }
    let (edited, reversal) = editor.content.edit(&changes)?;
    if let Some(location) = editor.location() {
        refuse_piped_access(&location)?;
        let recorded = |(cluster, change): (String, EntryChange)| ClusterChange {
            cluster,
            settings: Some(edited.document.settings_digest(&change.entry)),
            change: without_unchanged_values(change),
        };
        let record = Record::EditKubeconfig(KubeconfigRecord {
            location,
            changes: clusters.into_iter().zip(changes).map(recorded).collect(),
            before: editor.content.digest(),
            reversal,
        });
        journal.write(record, editor.save(&edited)).await?;
    }
    observer.inputs.kubeconfig = Source::Read(kubeconfig.with(&edited.document));
    if let Some(saved) = editor.into_secret() {
        secrets.retain(|secret| secret.origin != saved.origin);
        secrets.push(saved);
    }
    Ok(())
}

fn refuse_piped_access(location: &KubeconfigLocation) -> Result<()> {
    if let KubeconfigLocation::Secret {
        origin,
        access: Access::Kubeconfig { files, .. },
    } = location
        && files.iter().any(|file| Input::file(file).is_stream())
    {
        let cause = "it was left alone, because the kubeconfig is a pipe and `kopsan undo` could not reach the Secret again";
        return Err(Error::new(origin, cause, "Give --kubeconfig a file."));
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
