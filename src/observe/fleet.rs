//! Lists the clusters of `--all`.

use std::collections::BTreeSet;

use super::names::no_cluster;
use super::observer::Observer;
use super::source::{Source, SourceName};
use crate::kops;
use crate::model::ClusterName;
use crate::sources::store::Store;
use crate::support::error::{Error, Result};

pub(crate) struct Fleet {
    pub(crate) names: Vec<ClusterName>,
    /// The sources that could not be listed. Any cluster that only they know is missing.
    pub(crate) unlisted: Vec<(SourceName, Error)>,
}

impl Observer {
    /// The clusters in Terraform and the kubeconfig, which are known with no request.
    pub(crate) fn clusters_in_files(&self) -> BTreeSet<ClusterName> {
        let in_terraform = self.terraform_clusters().iter().map(|one| one.name.clone());
        in_terraform.chain(self.clusters_in_kubeconfig()).collect()
    }

    pub(crate) async fn fleet(&self) -> Result<Fleet> {
        if let Some(failure) = self.inputs.failure() {
            return Err(failure.clone());
        }
        let first = self.terraform_clusters().first();
        let region = self
            .options
            .region
            .clone()
            .or(first.and_then(|cluster| cluster.region.clone()));
        let mut names = self.clusters_in_files();
        let is_known = |name: &str| {
            name.parse()
                .is_ok_and(|name| names.contains::<ClusterName>(&name))
        };
        let in_store = async {
            let location = match self.store_location(first) {
                Source::Read(location) => location,
                Source::Skipped(_) => return Ok(Vec::new()),
                Source::Unreadable(error) | Source::Failed(error) => return Err(error),
            };
            let store = Store::open(&location, self.aws(), region.as_deref()).await?;
            Ok(store
                .cluster_folders(is_known)
                .await?
                .iter()
                .filter_map(|name| name.parse().ok())
                .collect())
        };
        let in_region = async {
            let Some(aws) = self.aws() else {
                return Ok(Vec::new());
            };
            let all = aws
                .load_balancers(&self.region_or_default(region.as_deref()).await?)
                .await?;
            Ok(all
                .iter()
                .filter_map(|balancer| kops::api_cluster_of(&balancer.tags))
                .collect())
        };
        let (in_store, in_region) = tokio::join!(in_store, in_region);
        let mut unlisted = Vec::new();
        for (source, found) in [
            (SourceName::Store, self.of_store(in_store)),
            (SourceName::Aws, Source::of(in_region, self.is_aws_named())),
        ] {
            match found {
                Source::Read(found) => names.extend(found),
                Source::Skipped(_) => {}
                Source::Unreadable(error) => unlisted.push((source, error)),
                Source::Failed(error) => return Err(error),
            }
        }
        if names.is_empty() {
            let none = no_cluster(
                "kopsan found none in the kubeconfig, Terraform, the state store or the region",
                "Say where the clusters are with --kubeconfig, --state or --region.",
            );
            return Err(unlisted.into_iter().next().map_or(none, |(_, error)| error));
        }
        Ok(Fleet {
            names: names.into_iter().collect(),
            unlisted,
        })
    }
}
