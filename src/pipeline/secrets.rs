//! Tells whose each Secret is, under `--all` or `NAMESPACE/*`.

use futures_util::future::join_all;

use crate::model::Origin;
use crate::observe::{Observation, Observer};
use crate::resolve::Marks;
use crate::sources::kubeconfig::Entry;
use crate::support::error::Error;

pub(super) async fn of_cluster(observer: &Observer, marks: &Marks<'_>) -> Vec<Entry> {
    let own = |entry| own_entry(observer, marks, entry);
    let all = join_all(observer.entries_of_secrets().iter().map(own)).await;
    all.into_iter().flatten().collect()
}

async fn own_entry(observer: &Observer, marks: &Marks<'_>, entry: &Entry) -> Option<Entry> {
    if marks.are_on(entry, &[]) {
        return Some(entry.clone());
    }
    // An entry that has a CA has been judged by it, so only one without is probed.
    let server = entry.address().filter(|_| entry.cas.is_empty())?;
    let probe = observer.probe(entry, server, &marks.cas.trusted).await?;
    marks.are_on(entry, probe.chains()).then(|| entry.clone())
}

/// A Secret that the user has named must not go unchecked in silence.
pub(super) fn unclaimed(observer: &Observer, clusters: &[Observation]) -> Vec<Error> {
    let options = &observer.options;
    let clients = clusters.iter().flat_map(|seen| &seen.clients);
    let claimed = Vec::from_iter(clients.filter_map(|client| match &client.entry.origin {
        Some(Origin::Secret(secret)) => Some(&secret.name),
        _ => None,
    }));
    let read = observer.inputs.secrets.iter().map(|one| &one.origin.name);
    read.filter(|name| options.sorts_secrets() && !claimed.contains(name))
        .filter(|name| options.named_secrets().any(|named| named == *name))
        .map(|name| {
            let cause = "neither its server nor its CA is that of a cluster in this run";
            let remedy = "Leave it out, or check it alone with its cluster's name.";
            Error::new(format!("Secret {name}"), cause, remedy)
        })
        .collect()
}
