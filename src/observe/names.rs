//! Works out which clusters a run is about.

use std::collections::BTreeSet;

use time::OffsetDateTime;

use super::{Round, Source};
use crate::error::{Error, Result};
use crate::kops;
use crate::model::{ClusterName, San};
use crate::progress::Progress;
use crate::store::Store;
use crate::terraform;
use crate::words::list;

impl Round {
    pub(super) async fn names(&self, progress: &dyn Progress) -> Result<Vec<ClusterName>> {
        let kubeconfig = self.inputs.kubeconfig.read();
        if let (Some(kubeconfig), Some(context)) = (kubeconfig, self.context())
            && !kubeconfig.has_context(context)
        {
            let remedy = "`kubectl config get-contexts` lists those that there are.";
            return Err(Error::new(
                format!("context {context:?}"),
                "is not in the kubeconfig",
                remedy,
            ));
        }
        if let Some(name) = &self.options.cluster {
            return Ok(vec![name.clone()]);
        }
        let in_terraform: Vec<_> = self
            .terraform_clusters()
            .iter()
            .map(|one| one.name.clone())
            .collect();
        if let Some(failure) = self
            .inputs
            .failure()
            .filter(|_| in_terraform.len() != 1 || self.options.all)
        {
            let elsewhere = kubeconfig
                .and_then(|all| all.cluster_of_context(self.context().or(all.current_context())?));
            let name = in_environment().or(elsewhere).filter(|_| !self.options.all);
            return name.map(|name| vec![name]).ok_or_else(|| failure.clone());
        }
        if self.options.all {
            return self.fleet(in_terraform).await;
        }
        let of_context = |context: Option<&str>| kubeconfig?.cluster_of_context(context?);
        let candidates = if in_terraform.is_empty() {
            if let Some(input) = &self.options.terraform {
                return Err(Error::new(
                    input,
                    "holds no kops cluster",
                    "Check the path, or name the cluster.",
                ));
            }
            let current = || of_context(self.context().or(kubeconfig?.current_context()));
            match in_environment().or_else(current) {
                Some(name) => vec![name],
                None if self.inputs.pod.is_some() => {
                    self.name_of_this_pods_cluster().await.into_iter().collect()
                }
                None => kubeconfig
                    .iter()
                    .flat_map(|all| all.kops_clusters())
                    .collect(),
            }
        } else {
            let meant = [in_environment(), of_context(self.context())]
                .into_iter()
                .flatten();
            meant
                .into_iter()
                .find(|name| in_terraform.contains(name))
                .map_or(in_terraform, |name| vec![name])
        };
        match candidates.as_slice() {
            [] => {
                let terraform = match &self.inputs.terraform {
                    Source::Skipped(reason) => format!(" ({})", reason.trim_end_matches('.')),
                    _ => String::new(),
                };
                let cause = format!(
                    "none is named by Terraform{terraform}, KOPS_CLUSTER_NAME or a kubeconfig"
                );
                let remedy =
                    "Run in the folder with kubernetes.tf, or name it: kopsan check demo.k8s.local";
                Err(Error::new("no cluster", cause, remedy))
            }
            [_] => Ok(candidates),
            several => progress
                .choose(several)
                .map(|name| vec![name])
                .ok_or_else(|| {
                    Error::new(
                        "several clusters",
                        format!("it could be {}", list(several)),
                        "Name one, or pass --all.",
                    )
                }),
        }
    }

    /// `--context`, unless it only says how to reach a Secret.
    pub(super) fn context(&self) -> Option<&str> {
        self.options
            .context
            .as_deref()
            .filter(|_| self.options.secret.is_none())
    }

    /// Terraform's view of one cluster, and any disagreement about which cluster is meant.
    pub(super) fn terraform_of(
        &self,
        name: &ClusterName,
    ) -> (Source<terraform::Cluster>, Option<String>) {
        let mut conflict = None;
        let source = self.inputs.terraform.and_then(|found| {
            let own = found.clusters.iter().find(|one| one.name == *name).cloned();
            if let Some(cluster) = own.or_else(|| found.nothing_of(name)) {
                let other = in_environment().filter(|other| other != name);
                conflict = other
                    .filter(|_| self.options.cluster.is_none() && !self.options.all)
                    .map(|other| {
                        format!("Terraform describes {name}, but KOPS_CLUSTER_NAME is {other}")
                    });
                return Source::Read(cluster);
            }
            let others = list(found.clusters.iter().map(|one| &one.name));
            match self
                .options
                .terraform
                .as_ref()
                .filter(|_| !self.options.all)
            {
                Some(input) if found.clusters.is_empty() => Source::Failed(Error::new(
                    input,
                    "holds no kops cluster",
                    "Check the path.",
                )),
                named => {
                    conflict = named.map(|input| format!("{input} describes {others}, not {name}"));
                    Source::Skipped(format!("it describes other clusters: {others}"))
                }
            }
        });
        (source, conflict)
    }

    fn terraform_clusters(&self) -> &[terraform::Cluster] {
        self.inputs
            .terraform
            .read()
            .map_or(&[], |found| &found.clusters)
    }

    /// As for one cluster, a source that no flag names may be unreadable; each cluster reports it.
    async fn fleet(&self, in_terraform: Vec<ClusterName>) -> Result<Vec<ClusterName>> {
        let first = self.terraform_clusters().first();
        let region = self
            .options
            .region
            .clone()
            .or(first.and_then(|cluster| cluster.region.clone()));
        let in_store = async {
            let Source::Read(location) = self.store_location(first) else {
                return Ok(Vec::new());
            };
            let store = Store::open(&location, self.aws(), region.as_deref()).await?;
            Ok(store
                .cluster_folders()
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
        let mut names: BTreeSet<_> = in_terraform.into_iter().collect();
        names.extend(
            self.inputs
                .kubeconfig
                .read()
                .iter()
                .flat_map(|all| all.kops_clusters()),
        );
        for (found, is_named) in [
            (in_store, self.options.state.is_some()),
            (in_region, self.is_aws_named()),
        ] {
            match Source::of(found, is_named) {
                Source::Read(found) => names.extend(found),
                Source::Skipped(_) => {}
                Source::Failed(error) => return Err(error),
            }
        }
        if names.is_empty() {
            let cause = "none is in the kubeconfig, Terraform, the state store or the region";
            return Err(Error::new(
                "no cluster",
                cause,
                "Point --kubeconfig, --state or --region at them.",
            ));
        }
        Ok(names.into_iter().collect())
    }

    /// A pod is not told its cluster's name, but the API server's verified certificate has it.
    async fn name_of_this_pods_cluster(&self) -> Option<ClusterName> {
        let pod = self.inputs.pod.as_ref()?;
        let probe = self.probe(pod, pod.address()?, &pod.cas).await?;
        let chain = probe
            .chains()
            .iter()
            .find(|chain| chain.path_to(&pod.cas, OffsetDateTime::now_utc()).is_ok())?;
        chain
            .leaf
            .names
            .iter()
            .filter_map(San::host)
            .find_map(|host| ClusterName::of_internal_name(host.name()?))
    }
}

fn in_environment() -> Option<ClusterName> {
    std::env::var("KOPS_CLUSTER_NAME").ok()?.parse().ok()
}
