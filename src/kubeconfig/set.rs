//! The files that kubectl would merge, and the entries in them that belong to a cluster.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::document::{Document, Origin, Section, text};
use super::entry::{Entry, Server};
use crate::error::Result;
use crate::files::Input;
use crate::model::{ClusterName, Host};
use crate::yaml::Node;

/// Documents in order of precedence: for each name the first wins, as a whole entry.
#[derive(Clone, Default)]
pub(crate) struct Kubeconfig {
    documents: Vec<Arc<Document>>,
    /// Built once, since a fleet asks about every entry for every cluster.
    index: Arc<Index>,
}

#[derive(Default)]
struct Index {
    clusters: Vec<Cluster>,
    contexts: Vec<Context>,
}

struct Cluster {
    name: String,
    document: usize,
    host: Option<Host>,
    /// The cluster whose internal name this entry verifies.
    verified_as: Option<ClusterName>,
    /// Plain HTTP on loopback: `kubectl proxy`, which has no certificate to judge.
    is_local_proxy: bool,
}

struct Context {
    name: String,
    cluster: String,
    user: String,
}

impl Kubeconfig {
    pub(crate) fn new(documents: Vec<Arc<Document>>) -> Self {
        let clusters = winners(&documents, Section::Clusters).map(|(document, name, body)| {
            let server = text(body, "server");
            let host = Server::host_of(server);
            let verified = match text(body, "tls-server-name") {
                "" => host.as_ref().and_then(Host::name).unwrap_or_default(),
                name => name,
            };
            Cluster {
                name: name.to_owned(),
                document,
                verified_as: ClusterName::of_internal_name(verified),
                is_local_proxy: server.starts_with("http://")
                    && host.as_ref().is_some_and(Host::is_loopback),
                host,
            }
        });
        let contexts = winners(&documents, Section::Contexts).map(|(_, name, body)| Context {
            name: name.to_owned(),
            cluster: text(body, "cluster").to_owned(),
            user: text(body, "user").to_owned(),
        });
        let index = Index {
            clusters: clusters.collect(),
            contexts: contexts.collect(),
        };
        Self {
            documents,
            index: Arc::new(index),
        }
    }

    /// The files that kubectl reads without `--kubeconfig`. Those that are missing are left out.
    pub(crate) fn default_paths() -> Vec<PathBuf> {
        let mut paths = match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
            Some(list) => std::env::split_paths(&list).collect(),
            None => {
                let variable = |name| std::env::var_os(name).map(PathBuf::from);
                let drive = std::env::var("HOMEDRIVE")
                    .ok()
                    .zip(std::env::var("HOMEPATH").ok());
                let windows = [
                    drive.map(|(a, b)| PathBuf::from(a + &b)),
                    variable("USERPROFILE"),
                ];
                let homes = [variable("HOME")]
                    .into_iter()
                    .chain(windows.into_iter().filter(|_| cfg!(windows)));
                let files = homes
                    .flatten()
                    .map(|home| home.join(".kube").join("config"));
                files
                    .filter(|file| file.exists())
                    .take(1)
                    .collect::<Vec<_>>()
            }
        };
        let mut seen = HashSet::new();
        paths.retain(|path| path.try_exists().unwrap_or(true) && seen.insert(path.clone()));
        paths
    }

    pub(crate) fn read(inputs: &[Input]) -> Result<Self> {
        let documents = inputs
            .iter()
            .map(|input| Document::read(input).map(Arc::new));
        Ok(Self::new(documents.collect::<Result<_>>()?))
    }

    pub(crate) fn documents(&self) -> &[Arc<Document>] {
        &self.documents
    }

    /// The paths of the members that are files.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        let path = |document: &Arc<Document>| match &document.origin {
            Origin::File(path) => Some(path.clone()),
            _ => None,
        };
        self.documents.iter().filter_map(path).collect()
    }

    pub(crate) fn document(&self, origin: &Origin) -> Option<&Arc<Document>> {
        self.documents
            .iter()
            .find(|document| document.origin == *origin)
    }

    /// The same list, with a newer text for one of its members.
    pub(crate) fn with(&self, newer: &Arc<Document>) -> Self {
        let pick = |old: &Arc<Document>| {
            Arc::clone(if old.origin == newer.origin {
                newer
            } else {
                old
            })
        };
        Self::new(self.documents.iter().map(pick).collect())
    }

    pub(crate) fn current_context(&self) -> Option<&str> {
        let names = self
            .documents
            .iter()
            .map(|document| text(document.root(), "current-context"));
        names.into_iter().find(|name| !name.is_empty())
    }

    pub(crate) fn has_context(&self, name: &str) -> bool {
        self.context(name).is_some()
    }

    /// The kops cluster that a context stands for, whatever the user has renamed.
    pub(crate) fn cluster_of_context(&self, context: &str) -> Option<ClusterName> {
        let context = self.context(context)?;
        let cluster = self
            .index
            .clusters
            .iter()
            .find(|one| one.name == context.cluster);
        let dotted = |name: &str| name.parse().ok().filter(|_| name.contains('.'));
        let by_host = || dotted(cluster?.host.as_ref()?.name()?.strip_prefix("api.")?);
        dotted(&context.cluster)
            .or_else(|| cluster?.verified_as.clone())
            .or_else(|| dotted(&context.name))
            .or_else(by_host)
            .or_else(|| context.cluster.parse().ok())
    }

    /// The clusters that are recognisably kops's.
    pub(crate) fn kops_clusters(&self) -> BTreeSet<ClusterName> {
        let gossip = |name: &str| name.parse().ok().filter(ClusterName::is_gossip);
        let of_entry = |cluster: &Cluster| {
            gossip(&cluster.name)
                .or_else(|| cluster.verified_as.clone())
                .or_else(|| gossip(cluster.host.as_ref()?.name()?.strip_prefix("api.")?))
        };
        let by_context = self
            .index
            .contexts
            .iter()
            .filter(|context| gossip(&context.cluster).is_none());
        let by_context = by_context.filter_map(|context| gossip(&context.name));
        self.index
            .clusters
            .iter()
            .filter_map(of_entry)
            .chain(by_context)
            .collect()
    }

    /// The entry that one context leads to.
    pub(crate) fn entry_of_context(&self, name: &str) -> Option<Entry> {
        let context = self.context(name)?;
        let cluster = self
            .index
            .clusters
            .iter()
            .find(|one| one.name == context.cluster)?;
        self.entry(cluster, vec![context])
    }

    /// The entries that are named after a cluster, or that lead to it.
    pub(crate) fn entries_of(&self, cluster: &ClusterName, api: Option<&Host>) -> Vec<Entry> {
        let is_named = |name: &str| name.eq_ignore_ascii_case(cluster.as_str());
        let named_contexts = self
            .index
            .contexts
            .iter()
            .filter(|context| is_named(&context.name));
        let by_context: Vec<_> = named_contexts.map(|context| &context.cluster).collect();
        let public_name = cluster.public_name();
        let belongs = |one: &&Cluster| {
            let leads_there =
                |host: &Host| *host == public_name || api.is_some_and(|api| host.leads_to(api));
            !one.is_local_proxy
                && (is_named(&one.name)
                    || by_context.contains(&&one.name)
                    || one.verified_as.as_ref() == Some(cluster)
                    || one.host.as_ref().is_some_and(leads_there))
        };
        let entry = |one: &Cluster| {
            let contexts = self
                .index
                .contexts
                .iter()
                .filter(|context| context.cluster == one.name);
            self.entry(one, contexts.collect())
        };
        self.index
            .clusters
            .iter()
            .filter(belongs)
            .filter_map(entry)
            .collect()
    }

    fn context(&self, name: &str) -> Option<&Context> {
        self.index
            .contexts
            .iter()
            .find(|context| context.name == name)
    }

    fn entry(&self, cluster: &Cluster, mut contexts: Vec<&Context>) -> Option<Entry> {
        let document = self.documents.get(cluster.document)?;
        let body = document.body(Section::Clusters, &cluster.name)?;
        let mut entry = Entry::read(document, &cluster.name, body);
        contexts.sort_by_key(|context| Some(context.name.as_str()) != self.current_context());
        entry.contexts = contexts
            .iter()
            .map(|context| context.name.clone())
            .collect();
        let users: BTreeSet<_> = contexts
            .iter()
            .map(|context| context.user.as_str())
            .collect();
        for name in users {
            let find = |document: &Arc<Document>| {
                entry.add_user(document, name, document.body(Section::Users, name)?);
                Some(())
            };
            self.documents.iter().find_map(find);
        }
        Some(entry)
    }
}

/// Each name of a section, from the first document that has it.
fn winners(
    documents: &[Arc<Document>],
    section: Section,
) -> impl Iterator<Item = (usize, &str, Option<Node<'_>>)> {
    let mut seen = HashSet::new();
    let all = documents
        .iter()
        .enumerate()
        .flat_map(move |(index, document)| {
            document
                .entries(section)
                .map(move |(name, body)| (index, name, body))
        });
    // Names are unique within a document, so those of the last, or only, one need no record.
    all.filter(move |&(index, name, _)| {
        if index + 1 < documents.len() {
            seen.insert(name)
        } else {
            !seen.contains(name)
        }
    })
}
