//! Works out which clusters a run is about.

use std::collections::BTreeSet;
use std::path::Path;

use time::OffsetDateTime;

use super::{Observer, OtherName, Source};
use crate::model::{ClusterName, Progress, San};
use crate::sources::terraform::{self, TerraformInput};
use crate::support::error::{Error, ErrorKind, Result};
use crate::support::files::Input;
use crate::support::words::list;

/// How many of Terraform's other clusters a report names for each cluster.
const OTHERS_NAMED: usize = 5;
const NO_OUTPUT: &str = "no kops output in the current folder";

impl Observer {
    /// The one cluster that a run without `--all` is about.
    pub(crate) async fn names(&self, progress: &dyn Progress) -> Result<Vec<ClusterName>> {
        if let (Some(kubeconfig), Some(context)) = (self.inputs.kubeconfig.read(), self.context())
            && !kubeconfig.has_context(context)
        {
            let remedy = "`kubectl config get-contexts` lists the contexts that exist.";
            let error = Error::new(
                format!("context {context:?}"),
                "this context is not in the kubeconfig",
                remedy,
            );
            return Err(error.with_kind(ErrorKind::NotFound));
        }
        if let Some(name) = &self.options.cluster {
            return Ok(vec![name.clone()]);
        }
        let in_terraform: Vec<_> = self
            .terraform_clusters()
            .iter()
            .map(|one| one.name.clone())
            .collect();
        match self.inputs.failure() {
            Some(failure) if in_terraform.len() != 1 => {
                let name = self.named_by_user().or_else(|| self.name_for_failure());
                return name.map(|name| vec![name]).ok_or_else(|| failure.clone());
            }
            _ => {}
        }
        let candidates = if in_terraform.is_empty() {
            self.without_terraform().await?
        } else {
            let mut meant = [in_environment(), self.of_context(self.context())]
                .into_iter()
                .flatten();
            meant
                .find(|name| in_terraform.contains(name))
                .map_or(in_terraform, |name| vec![name])
        };
        match candidates.as_slice() {
            [] => Err(no_cluster(
                "none is named by Terraform, KOPS_CLUSTER_NAME or a kubeconfig",
                "Run in the folder with kubernetes.tf, or name it: kopsan check demo.k8s.local",
            )),
            [_] => Ok(candidates),
            several => progress
                .choose(several)
                .map(|name| vec![name])
                .ok_or_else(|| {
                    Error::new(
                        "several clusters",
                        format!("it could be {}", list(several)),
                        "Name one of these clusters, or pass --all.",
                    )
                }),
        }
    }

    /// The candidates when Terraform names no cluster.
    async fn without_terraform(&self) -> Result<Vec<ClusterName>> {
        let found = self.inputs.terraform.read();
        let remedy = match found.and_then(|found| found.program_to_pull()) {
            Some(program) => {
                format!("Its state is remote: pass --pull-state={program}, or name the cluster.")
            }
            None => "Check the path, or name the cluster.".to_owned(),
        };
        if let Some(input) = &self.options.terraform {
            return Err(
                Error::new(input, "this input holds no kops cluster", remedy)
                    .with_kind(ErrorKind::NotFound),
            );
        }
        if let Some(name) = self.named_by_user() {
            return Ok(vec![name]);
        }
        if self.inputs.pod.is_some() {
            return Ok(self.name_of_this_pods_cluster().await.into_iter().collect());
        }
        // The current context may be any cluster, and the user means this folder's.
        if self.is_in_terraform_folder()
            && self.options.secrets.is_empty()
            && self.context().is_none()
        {
            let cause = "the current folder has Terraform that names no kops cluster";
            return Err(match &self.inputs.terraform {
                Source::Unreadable(reason) => no_cluster(
                    &format!("the current folder's Terraform could not be read: {reason}"),
                    "You can also name the cluster.",
                ),
                _ => no_cluster(cause, &remedy),
            });
        }
        let current = self
            .of_current_context()
            .filter(|_| !self.options.sorts_secrets());
        Ok(current.map_or_else(
            || Vec::from_iter(self.clusters_in_kubeconfig()),
            |name| vec![name],
        ))
    }

    /// Secrets are not merged, since their entries may have the same names.
    pub(super) fn clusters_in_kubeconfig(&self) -> BTreeSet<ClusterName> {
        match self.inputs.kubeconfig.read() {
            None => BTreeSet::new(),
            Some(all) if self.inputs.secrets.is_empty() => {
                all.kops_clusters().into_iter().collect()
            }
            Some(all) => all.apart().flat_map(|one| one.kops_clusters()).collect(),
        }
    }

    /// The cluster to report an unreadable input under. For a Terraform folder that is the one in
    /// its configuration, never the current context's.
    fn name_for_failure(&self) -> Option<ClusterName> {
        match &self.options.terraform {
            Some(input @ Input::File(path)) if path.is_dir() => {
                let [cluster] = terraform::read(input).ok()?.clusters.try_into().ok()?;
                Some(cluster.name)
            }
            _ if self.options.pull_state.is_some() || self.is_in_terraform_folder() => None,
            _ => self.of_current_context(),
        }
    }

    fn is_in_terraform_folder(&self) -> bool {
        self.options.terraform.is_none() && terraform::looks_like_terraform(Path::new("."))
    }

    /// By `KOPS_CLUSTER_NAME` or `--context`.
    fn named_by_user(&self) -> Option<ClusterName> {
        in_environment().or_else(|| self.of_context(self.context()))
    }

    /// Unless `--context` names another.
    pub(super) fn of_current_context(&self) -> Option<ClusterName> {
        let context = self
            .context()
            .or(self.inputs.kubeconfig.read()?.current_context())?;
        // kops names a context after its cluster, and `current-context` outlives the context.
        let by_name = || context.parse().ok().filter(|_| context.contains('.'));
        self.of_context(Some(context)).or_else(by_name)
    }

    fn of_context(&self, context: Option<&str>) -> Option<ClusterName> {
        self.inputs.kubeconfig.read()?.cluster_of_context(context?)
    }

    /// `--context`, unless it only says how to reach a Secret.
    pub(super) fn context(&self) -> Option<&str> {
        match self.options.secrets.first() {
            Some(_) => None,
            None => self.options.context.as_deref(),
        }
    }

    /// What Terraform has of one cluster, and any disagreement about which cluster is meant.
    pub(super) fn terraform_of(
        &self,
        name: &ClusterName,
    ) -> (Source<terraform::TerraformCluster>, Option<OtherName>) {
        let mut conflict = None;
        let source = self.inputs.terraform.and_then(|found| {
            if found.clusters.is_empty() && !super::terraform::is_named(&self.options) {
                return Source::Skipped(NO_OUTPUT.to_owned());
            }
            if let Some(cluster) = found
                .cluster(name)
                .cloned()
                .or_else(|| found.nothing_of(name))
            {
                if let Some(other) = in_environment()
                    && other != *name
                    && self.options.cluster.is_none()
                    && !self.options.all
                {
                    conflict = Some(OtherName::Environment(other));
                }
                return Source::Read(cluster);
            }
            let others = some_names(found);
            match &self.options.terraform {
                Some(input) if !self.options.all && found.clusters.is_empty() => {
                    let error =
                        Error::new(input, "this input holds no kops cluster", "Check the path.");
                    return Source::Failed(error.with_kind(ErrorKind::NotFound));
                }
                Some(_) if !self.options.all => {
                    let names = found.clusters.iter().map(|one| one.name.clone());
                    conflict = Some(OtherName::Terraform(names.collect()));
                }
                _ => {}
            }
            Source::Skipped(format!("it describes other clusters: {others}"))
        });
        (source, conflict)
    }

    pub(super) fn terraform_clusters(&self) -> &[terraform::TerraformCluster] {
        self.inputs
            .terraform
            .read()
            .map_or(&[], |found| &found.clusters)
    }

    /// A pod does not know its cluster's name, but the API server's verified certificate has it.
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

pub(super) fn no_cluster(cause: &str, remedy: &str) -> Error {
    Error::new("no cluster", cause, remedy).with_kind(ErrorKind::NotFound)
}

fn some_names(found: &TerraformInput) -> String {
    let names = list(
        found
            .clusters
            .iter()
            .take(OTHERS_NAMED)
            .map(|one| &one.name),
    );
    match found.clusters.len().saturating_sub(OTHERS_NAMED) {
        0 => names,
        more => format!("{names} and {more} more"),
    }
}
