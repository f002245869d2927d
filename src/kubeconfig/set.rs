//! The files that kubectl would merge, and the entries in them that belong to a cluster.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::document::{Document, Origin, Section, text};
use super::entry::{Entry, Server, User};
use super::lookup::Lookup;
use crate::error::Result;
use crate::files::Input;
use crate::model::{ClusterName, Host};
use crate::yaml::Node;

/// Documents in order of precedence: for each name the first wins, as a whole entry.
#[derive(Clone)]
pub(crate) struct Kubeconfig {
    documents: Vec<Arc<Document>>,
    /// Built once, since a fleet asks about every entry for every cluster.
    index: Arc<Index>,
}

struct Index {
    clusters: Vec<Cluster>,
    contexts: Vec<Context>,
    /// Each cluster under its name, its host, and the cluster that it verifies as.
    clusters_by_name: Lookup<usize>,
    /// Each context under its name, and that of its cluster.
    contexts_by_name: Lookup<usize>,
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

impl Index {
    fn new(clusters: Vec<Cluster>, contexts: Vec<Context>) -> Self {
        let of_clusters = clusters.iter().zip(0..).flat_map(|(cluster, position)| {
            let names = [
                Some(Cow::from(&cluster.name)),
                cluster.host.as_ref().map(key_of),
                cluster
                    .verified_as
                    .as_ref()
                    .map(|name| name.as_str().into()),
            ];
            names
                .into_iter()
                .flatten()
                .map(move |name| (name, position))
        });
        let of_contexts = contexts.iter().zip(0..).flat_map(|(context, position)| {
            [(&*context.name, position), (&*context.cluster, position)]
        });
        Self {
            clusters_by_name: Lookup::new(of_clusters),
            contexts_by_name: Lookup::new(of_contexts),
            clusters,
            contexts,
        }
    }

    fn cluster(&self, name: &str) -> Option<&Cluster> {
        let candidates = self.clusters_by_name.candidates(name);
        candidates
            .map(|position| &self.clusters[position])
            .find(|cluster| cluster.name == name)
    }

    /// In order, the contexts that may have this name, or a cluster of this name.
    fn contexts_near<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Context> + use<'a> {
        let candidates = self.contexts_by_name.candidates(name);
        candidates.map(|position| &self.contexts[position])
    }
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
        let index = Index::new(clusters.collect(), contexts.collect());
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
                let files = homes()
                    .into_iter()
                    .map(|home| home.join(".kube").join("config"));
                Vec::from_iter(files.filter(|file| file.exists()).take(1))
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
        let cluster = self.index.cluster(&context.cluster);
        let dotted = |name: &str| {
            if name.contains('.') {
                name.parse().ok()
            } else {
                None
            }
        };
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

    /// The entry called `name`, with the users of these contexts.
    pub(crate) fn entry_named(&self, name: &str, contexts: &[String]) -> Option<Entry> {
        let contexts = contexts.iter().filter_map(|name| self.context(name));
        self.entry(self.index.cluster(name)?, contexts.collect())
    }

    /// The entry that one context leads to.
    pub(crate) fn entry_of_context(&self, name: &str) -> Option<Entry> {
        let context = self.context(name)?;
        let cluster = self.index.cluster(&context.cluster)?;
        self.entry(cluster, vec![context])
    }

    /// The entries that are named after a cluster, or that lead to it.
    pub(crate) fn entries_of(&self, cluster: &ClusterName, api: Option<&Host>) -> Vec<Entry> {
        let is_named = |name: &str| name.eq_ignore_ascii_case(cluster.as_str());
        let by_context: HashSet<_> = (self.index.contexts_near(cluster.as_str()))
            .filter(|context| is_named(&context.name))
            .map(|context| &context.cluster)
            .collect();
        let public_name = cluster.public_name();
        let belongs = |one: &&Cluster| {
            let leads_there =
                |host: &Host| *host == public_name || api.is_some_and(|api| host.leads_to(api));
            !one.is_local_proxy
                && (is_named(&one.name)
                    || by_context.contains(&one.name)
                    || one.verified_as.as_ref() == Some(cluster)
                    || one.host.as_ref().is_some_and(leads_there))
        };
        let entry = |one: &Cluster| {
            let contexts = self.index.contexts_near(&one.name);
            self.entry(
                one,
                contexts
                    .filter(|context| context.cluster == one.name)
                    .collect(),
            )
        };
        let hosts = api.into_iter().chain([&public_name]).map(key_of);
        let names = by_context
            .iter()
            .map(|name| Cow::from(*name))
            .chain([cluster.as_str().into()]);
        let candidates: BTreeSet<_> = (names.chain(hosts))
            .flat_map(|name| self.index.clusters_by_name.candidates(&name))
            .collect();
        let candidates = candidates
            .into_iter()
            .map(|position| &self.index.clusters[position]);
        candidates.filter(belongs).filter_map(entry).collect()
    }

    fn context(&self, name: &str) -> Option<&Context> {
        self.index
            .contexts_near(name)
            .find(|context| context.name == name)
    }

    fn entry(&self, cluster: &Cluster, mut contexts: Vec<&Context>) -> Option<Entry> {
        let document = self.documents.get(cluster.document)?;
        let body = document.body(Section::Clusters, &cluster.name)?;
        let mut entry = Entry::read(document, &cluster.name, body);
        let current = self.current_context();
        contexts.sort_by_key(|context| Some(context.name.as_str()) != current);
        entry.contexts = contexts
            .iter()
            .map(|context| context.name.clone())
            .collect();
        let users: BTreeSet<_> = contexts
            .iter()
            .map(|context| context.user.as_str())
            .collect();
        let current_user = match contexts.first() {
            Some(first) if Some(first.name.as_str()) == current => Some(first.user.as_str()),
            _ => None,
        };
        for name in users {
            let found = self.documents.iter().find_map(|document| {
                Some(entry.read_user(document, name, document.body(Section::Users, name)?))
            });
            entry.users.push(User {
                name: name.to_owned(),
                is_current: current_user == Some(name),
                ..found.unwrap_or_default()
            });
        }
        Some(entry)
    }
}

/// The folders in which client-go looks for `.kube/config`, in order.
fn homes() -> Vec<PathBuf> {
    let variable = std::env::var_os::<&str>;
    let mut homes = vec![variable("HOME")];
    if cfg!(windows) {
        let on_drive = variable("HOMEDRIVE").zip(variable("HOMEPATH"));
        homes.push(on_drive.map(|(drive, path)| [drive, path].into_iter().collect()));
        homes.push(variable("USERPROFILE"));
    }
    homes.into_iter().flatten().map(PathBuf::from).collect()
}

/// What a host has in common with every host that [`Host::leads_to`] it.
fn key_of(host: &Host) -> Cow<'_, str> {
    match host.name() {
        Some(name) => name.trim_start_matches("dualstack.").into(),
        None => host.to_string().into(),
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
