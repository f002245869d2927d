//! The cluster entries and contexts of merged files, and the names that lead to each.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::document::{Document, Section, text};
use super::entry::Server;
use super::lookup::Lookup;
use crate::model::{ClusterName, Host};
use crate::support::yaml::{Node, NodeId};

/// An item of a list, by the position of its document. Later items are greater.
type Place = (usize, NodeId);

/// What tells which cluster an entry is for.
pub(super) struct ClusterEntry<'a> {
    pub(super) name: &'a str,
    pub(super) host: Option<Host>,
    /// The cluster whose internal name this entry verifies.
    pub(super) verified_as: Option<ClusterName>,
    /// Plain HTTP on loopback: `kubectl proxy`, which has no certificate to judge.
    pub(super) is_local_proxy: bool,
}

impl<'a> ClusterEntry<'a> {
    pub(super) fn of(item: Node<'a>) -> Self {
        let (name, [server, server_name]) =
            Section::Clusters.texts(item, ["server", "tls-server-name"]);
        let host = Server::host_of(server);
        let verified = match server_name {
            "" => host.as_ref().and_then(Host::name).unwrap_or_default(),
            name => name,
        };
        Self {
            name,
            verified_as: ClusterName::of_internal_name(verified),
            is_local_proxy: server.starts_with("http://")
                && host.as_ref().is_some_and(Host::is_loopback),
            host,
        }
    }
}

pub(super) struct Context<'a> {
    pub(super) name: &'a str,
    pub(super) cluster: &'a str,
    pub(super) user: &'a str,
}

impl<'a> Context<'a> {
    pub(super) fn of(item: Node<'a>) -> Self {
        let (name, [cluster, user]) = Section::Contexts.texts(item, ["cluster", "user"]);
        Self {
            name,
            cluster,
            user,
        }
    }
}

/// Saves a fleet from asking about every entry for every cluster. Its methods take the documents
/// that it was made from, and may give more than was asked for: the caller compares.
pub(super) struct Index {
    /// Each cluster entry, under its name, its host, and the cluster that it verifies as.
    clusters: Lookup<Place>,
    /// Each context, under its name and under that of its cluster.
    contexts: Lookup<Place>,
}

impl Index {
    pub(super) fn new(documents: &[Arc<Document>]) -> Self {
        let clusters = winners(documents, Section::Clusters).flat_map(|(document, item)| {
            let cluster = ClusterEntry::of(item);
            let names = [
                Some(Cow::from(cluster.name)),
                cluster.host.map(|host| key_of(&host).into()),
                cluster.verified_as.map(|name| name.to_string().into()),
            ];
            let place = (document, item.id());
            names.into_iter().flatten().map(move |name| (name, place))
        });
        let contexts = winners(documents, Section::Contexts).flat_map(|(document, item)| {
            let context = Context::of(item);
            [context.name, context.cluster].map(|name| (name, (document, item.id())))
        });
        Self {
            clusters: Lookup::new(clusters),
            contexts: Lookup::new(contexts),
        }
    }

    /// In order, the entries that have or verify as one of the `names`, or lead to one of the `hosts`.
    pub(super) fn clusters<'a, 'b>(
        &self,
        documents: &'a [Arc<Document>],
        names: impl Iterator<Item = &'b str>,
        hosts: impl Iterator<Item = &'b Host>,
    ) -> Vec<ClusterEntry<'a>> {
        let mut places = BTreeSet::from_iter(names.flat_map(|name| self.clusters.candidates(name)));
        places.extend(hosts.flat_map(|host| self.clusters.candidates(&key_of(host))));
        let items = places.into_iter().filter_map(|place| at(documents, place));
        items.map(ClusterEntry::of).collect()
    }

    /// In order, the contexts that have this name, or a cluster of this name.
    pub(super) fn contexts<'a>(
        &'a self,
        documents: &'a [Arc<Document>],
        name: &str,
    ) -> impl Iterator<Item = Context<'a>> + use<'a> {
        let places = self.contexts.candidates(name);
        places
            .filter_map(|place| at(documents, place))
            .map(Context::of)
    }
}

/// Each item of a section whose name no earlier document has, with the position of its document.
pub(super) fn winners(
    documents: &[Arc<Document>],
    section: Section,
) -> impl Iterator<Item = (usize, Node<'_>)> {
    let mut seen = HashSet::new();
    let all = (documents.iter().enumerate())
        .flat_map(move |(index, document)| document.items(section).map(move |item| (index, item)));
    // Names are unique within a document, so those of the last, or only, one need no record.
    all.filter(move |&(index, item)| {
        if index + 1 < documents.len() {
            seen.insert(text(Some(item), "name"))
        } else {
            seen.is_empty() || !seen.contains(text(Some(item), "name"))
        }
    })
}

fn at(documents: &[Arc<Document>], (document, item): Place) -> Option<Node<'_>> {
    Some(documents.get(document)?.root()?.at(item))
}

/// What a host has in common with every host that [`Host::leads_to`] it.
fn key_of(host: &Host) -> String {
    match host.name() {
        Some(name) => name.trim_start_matches("dualstack.").to_owned(),
        None => host.to_string(),
    }
}
