//! What `prepare` reads: one Terraform folder, and nothing else.

use std::path::Path;
use std::sync::Arc;
use std::{env, fs};

use super::observation::Observation;
use super::records::Records;
use super::source::Source;
use crate::model::{ClusterName, Options};
use crate::sources::terraform::{self, TerraformCluster};
use crate::support::error::{Error, ErrorKind, Result};
use crate::support::files::{Input, folder_of};
use crate::support::words::list;

const NO_OUTPUT: &str = "Run `kops update cluster --target=terraform --out=.` first, or name its folder with --terraform. \
    For a module that is downloaded, run `kopsan prepare` in the module's source.";

/// The folder that `--terraform` means. A file of configuration stands for its folder.
pub(crate) fn root(named: Option<&Path>) -> Result<&Path> {
    let path = named.unwrap_or(Path::new("."));
    let kind = || fs::metadata(path).map_err(|error| Error::io(path, &error));
    if path != "-" && kind()?.is_dir() {
        return Ok(path);
    }
    if terraform::is_configuration(path) {
        return Ok(folder_of(path));
    }
    let cause =
        "`prepare` writes beside kubernetes.tf, so it cannot work on a state, a plan or stdin";
    let remedy = "Give --terraform the folder of kops's output.";
    Err(Error::new(path.display(), cause, remedy))
}

/// Of several clusters it takes the one in `root` itself, or else `KOPS_CLUSTER_NAME`.
pub(crate) fn read(root: &Path, name: Option<&ClusterName>) -> Result<Observation> {
    let input = Input::file(root);
    let read = terraform::read(&input).or_else(|_| terraform::read_without_state(root));
    let mut all = read?.clusters;
    let is_meant = |one: &TerraformCluster| name.is_none_or(|name| one.name == *name);
    let of_provider = all.iter().find(|one| one.is_kops_provider && is_meant(one));
    if let Some(cluster) =
        of_provider.filter(|_| !all.iter().any(|one| one.output.is_some() && is_meant(one)))
    {
        let cause = format!(
            "{} is a kops_cluster of terraform-provider-kops, so there is nothing to prepare",
            cluster.name
        );
        let remedy = "The provider makes the load balancer before the nodes, which therefore get its address. \
            Use `kopsan check` and `kopsan fix` as they are, and leave the cluster's changes to the provider.";
        return Err(Error::new(&input, cause, remedy));
    }
    all.retain(|one| one.output.is_some());
    let names = list(all.iter().map(|one| &one.name));
    let named = |name: &ClusterName| all.iter().position(|one| one.name == *name);
    let in_root = |one: &TerraformCluster| one.folder.as_deref() == Some(root);
    let in_environment = || named(&env::var("KOPS_CLUSTER_NAME").ok()?.parse().ok()?);
    let remedy = "Name one of them, or another folder with --terraform.";
    let refuse = |cause| Error::new(&input, cause, remedy);
    let index = match (all.len(), name) {
        (0, _) => return Err(Error::new(&input, "no kops output was found", NO_OUTPUT)),
        (_, Some(name)) => named(name).ok_or_else(|| {
            refuse(format!("has {names}, not {name}")).with_kind(ErrorKind::NotFound)
        })?,
        (1, None) => 0,
        (_, None) => (all.iter().position(in_root).or_else(in_environment))
            .ok_or_else(|| refuse(format!("has several clusters: {names}")))?,
    };
    let (is_named, cluster) = (name.is_some() || all.len() > 1, all.swap_remove(index));
    let name = cluster.name.clone();
    let options = Options {
        cluster: is_named.then(|| name.clone()),
        terraform: (root != ".").then_some(input),
        offline: true,
        ..Options::default()
    };
    Ok(of_terraform(options, name, Source::Read(cluster)))
}

/// An observation in which no other source was read.
pub(crate) fn of_terraform(
    options: Options,
    name: ClusterName,
    terraform: Source<TerraformCluster>,
) -> Observation {
    Observation {
        options: Arc::new(options),
        records: Records {
            name,
            terraform,
            store: Source::Skipped(String::new()),
            aws: Source::Skipped(String::new()),
            given_cas: Vec::new(),
            other_name: None,
        },
        kubeconfig: Source::Skipped(String::new()),
        clients: Vec::new(),
        api_probes: Vec::new(),
        lookups: Default::default(),
        targets: None,
        metrics: None,
        activities: Default::default(),
        system_roots: Vec::new(),
        why_not_probed: None,
        nodes: None,
        notes: Vec::new(),
    }
}
