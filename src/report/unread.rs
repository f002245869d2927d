//! Says what was tried and could not be read, so that a run without it never looks healthy.

use std::collections::{BTreeMap, BTreeSet};

use super::types::{Cluster, Report, SourceStatus};
use crate::observe::SourceName;
use crate::support::error::Error;
use crate::support::words::{inert, list};

impl Report {
    pub(crate) fn with_unlisted(mut self, unlisted: &[(SourceName, Error)]) -> Self {
        self.unlisted = unlisted.iter().map(|(name, _)| *name).collect();
        if let Some((_, error)) = unlisted.first() {
            self.error = Some(inert(&format!("Clusters may be missing. {error}")));
        }
        self
    }

    /// The other Secrets are judged and repaired, yet the run has failed.
    pub(crate) fn with_unread_secrets(mut self, errors: &[Error]) -> Self {
        if errors.is_empty() {
            return self;
        }
        let errors: Vec<_> = errors.iter().map(Error::to_string).collect();
        let error = inert(&errors.join(" "));
        for cluster in &mut self.clusters {
            cluster.error.get_or_insert_with(|| error.clone());
            cluster.unread.push((SourceName::Kubeconfig, None));
            let is_kubeconfig = |name: &str| name == key(SourceName::Kubeconfig);
            for source in cluster
                .sources
                .iter_mut()
                .filter(|one| is_kubeconfig(&one.name))
            {
                source.status = SourceStatus::Failed;
                source.error = Some(error.clone());
            }
        }
        self
    }
}

/// A source's name in JSON and in metrics.
pub(super) fn key(name: SourceName) -> &'static str {
    match name {
        SourceName::Terraform => "terraform",
        SourceName::Aws => "aws",
        SourceName::Store => "store",
        SourceName::Kubeconfig => "kubeconfig",
        SourceName::Api => "api",
    }
}

/// The sentence that ends the report of these clusters, if anything could not be read.
pub(super) fn sentence(clusters: &[Cluster], unlisted: &[SourceName]) -> Option<String> {
    let mut unread = BTreeMap::<_, BTreeSet<_>>::new();
    for (name, call) in clusters.iter().flat_map(|cluster| &cluster.unread) {
        unread.entry(*name).or_default().extend(call);
    }
    for name in unlisted {
        unread.entry(*name).or_default();
    }
    let words = |name: SourceName| match name {
        SourceName::Terraform => "Terraform",
        SourceName::Aws => "AWS",
        SourceName::Store => "the state store",
        SourceName::Kubeconfig => "the kubeconfig",
        SourceName::Api => "the API",
    };
    let effect = if unlisted.is_empty() {
        "some checks did not run"
    } else {
        "clusters may be missing"
    };
    let with_calls = |(name, calls): (&SourceName, &BTreeSet<_>)| match calls.is_empty() {
        true => words(*name).to_owned(),
        false => format!("{} ({})", words(*name), list(calls)),
    };
    let names = unread
        .iter()
        .map(with_calls)
        .collect::<Vec<_>>()
        .join(" and ");
    (!unread.is_empty()).then(|| format!("kopsan could not read {names}, so {effect}."))
}

/// What was not seen of one cluster. Where there are errors, only what could not be read is worth a line.
pub(super) fn last_line(cluster: &Cluster) -> Option<String> {
    let unconfirmed = cluster
        .unconfirmed
        .clone()
        .filter(|text| !text.is_empty() && cluster.exit_code() == 0);
    let unread = sentence(std::slice::from_ref(cluster), &[]);
    unconfirmed
        .into_iter()
        .chain(unread)
        .reduce(|first, second| format!("{first} {second}"))
}
