//! The files that kubectl would merge, and the entries in them that belong to a cluster.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use super::document::{Document, Section, text};
use super::entry::{Entry, User};
use super::index::{ClusterEntry, Context, Index, winners};
use crate::model::{ClusterName, Host, Origin};
use crate::support::error::Result;
use crate::support::files::Input;
use crate::support::yaml::Node;

/// Documents in order of precedence: for each name the first wins, as a whole entry.
#[derive(Clone)]
pub(crate) struct Kubeconfig {
    documents: Vec<Arc<Document>>,
    /// Built by the first search. The look after an edit goes by exact names, and needs none.
    index: Arc<OnceLock<Index>>,
}

impl Kubeconfig {
    pub(crate) fn new(documents: Vec<Arc<Document>>) -> Self {
        Self {
            documents,
            index: Arc::default(),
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

    /// Each member as a kubeconfig of its own. Unlike files, Secrets are never merged.
    pub(crate) fn apart(&self) -> impl Iterator<Item = Self> {
        let alone = |document: &Arc<Document>| Self::new(vec![Arc::clone(document)]);
        self.documents.iter().map(alone)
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

    pub(crate) fn user_of_context(&self, name: &str) -> Option<&str> {
        Some(self.context(name)?.user)
    }

    /// The kops cluster that a context stands for, whatever the user has renamed.
    pub(crate) fn cluster_of_context(&self, context: &str) -> Option<ClusterName> {
        let context = self.context(context)?;
        let cluster = self
            .item(Section::Clusters, context.cluster)
            .map(|(_, item)| ClusterEntry::of(item));
        let cluster = cluster.as_ref();
        let dotted = |name: &str| {
            if name.contains('.') {
                name.parse().ok()
            } else {
                None
            }
        };
        let by_host = || dotted(cluster?.host.as_ref()?.name()?.strip_prefix("api.")?);
        dotted(context.cluster)
            .or_else(|| cluster?.verified_as.clone())
            .or_else(|| dotted(context.name))
            .or_else(by_host)
            .or_else(|| context.cluster.parse().ok())
    }

    /// The clusters that are recognisably kops's.
    pub(crate) fn kops_clusters(&self) -> BTreeSet<ClusterName> {
        let gossip = |name: &str| name.parse().ok().filter(ClusterName::is_gossip);
        let of_entry = |cluster: ClusterEntry<'_>| {
            gossip(cluster.name)
                .or(cluster.verified_as)
                .or_else(|| gossip(cluster.host?.name()?.strip_prefix("api.")?))
        };
        let items = |section| winners(&self.documents, section).map(|(_, item)| item);
        let by_context = items(Section::Contexts)
            .map(Context::of)
            .filter(|context| gossip(context.cluster).is_none())
            .filter_map(|context| gossip(context.name));
        items(Section::Clusters)
            .map(ClusterEntry::of)
            .filter_map(of_entry)
            .chain(by_context)
            .collect()
    }

    /// The entry called `name`, with the users of these contexts.
    pub(crate) fn entry_named(&self, name: &str, contexts: &[String]) -> Option<Entry> {
        let contexts = contexts.iter().filter_map(|name| self.context(name));
        self.entry(name, contexts.collect())
    }

    /// The entry that one context leads to.
    pub(crate) fn entry_of_context(&self, name: &str) -> Option<Entry> {
        let context = self.context(name)?;
        self.entry(context.cluster, vec![context])
    }

    /// The entries that are named after a cluster, or that lead to it.
    pub(crate) fn entries_of(&self, cluster: &ClusterName, api: Option<&Host>) -> Vec<Entry> {
        let documents = &self.documents;
        let index = self.index.get_or_init(|| Index::new(documents));
        let is_named = |name: &str| name.eq_ignore_ascii_case(cluster.as_str());
        let by_context: HashSet<_> = (index.contexts(documents, cluster.as_str()))
            .filter(|context| is_named(context.name))
            .map(|context| context.cluster)
            .collect();
        let public_name = cluster.public_name();
        let belongs = |one: &ClusterEntry<'_>| {
            let leads_there =
                |host: &Host| *host == public_name || api.is_some_and(|api| host.leads_to(api));
            !one.is_local_proxy
                && (is_named(one.name)
                    || by_context.contains(one.name)
                    || one.verified_as.as_ref() == Some(cluster)
                    || one.host.as_ref().is_some_and(leads_there))
        };
        let entry = |one: ClusterEntry<'_>| {
            let contexts = index.contexts(documents, one.name);
            let contexts = contexts.filter(|context| context.cluster == one.name);
            self.entry(one.name, contexts.collect())
        };
        let names = by_context.iter().copied().chain([cluster.as_str()]);
        let hosts = api.into_iter().chain([&public_name]);
        let candidates = index.clusters(documents, names, hosts).into_iter();
        candidates.filter(belongs).filter_map(entry).collect()
    }

    /// The item called `name`, with the first document that has one.
    pub(super) fn item(&self, section: Section, name: &str) -> Option<(&Arc<Document>, Node<'_>)> {
        let mut documents = self.documents.iter();
        documents.find_map(|document| Some((document, document.item(section, name)?)))
    }

    pub(super) fn context(&self, name: &str) -> Option<Context<'_>> {
        let (_, item) = self.item(Section::Contexts, name)?;
        Some(Context::of(item))
    }

    fn entry(&self, name: &str, mut contexts: Vec<Context<'_>>) -> Option<Entry> {
        let (document, item) = self.item(Section::Clusters, name)?;
        let mut entry = Entry::read(document, name, Section::Clusters.body(item));
        let current = self.current_context();
        contexts.sort_by_key(|context| Some(context.name) != current);
        entry.contexts = contexts
            .iter()
            .map(|context| context.name.to_owned())
            .collect();
        let users: BTreeSet<_> = contexts.iter().map(|context| context.user).collect();
        let current_user = match contexts.first() {
            Some(first) if Some(first.name) == current => Some(first.user),
            _ => None,
        };
        for name in users {
            let found = self
                .item(Section::Users, name)
                .map(|(document, item)| entry.read_user(document, name, Section::Users.body(item)));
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
pub(crate) fn homes() -> Vec<PathBuf> {
    let variable = std::env::var_os::<&str>;
    let mut homes = vec![variable("HOME")];
    if cfg!(windows) {
        let on_drive = variable("HOMEDRIVE").zip(variable("HOMEPATH"));
        homes.push(on_drive.map(|(drive, path)| [drive, path].into_iter().collect()));
        homes.push(variable("USERPROFILE"));
    }
    homes.into_iter().flatten().map(PathBuf::from).collect()
}
