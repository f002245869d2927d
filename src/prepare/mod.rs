//! `kopsan prepare`: Terraform that puts the load balancer's addresses where kops's second render
//! would, during the first apply.
//!
//! `configuration` and `render` read kops's output, `changes` applies the rules of
//! [`kops::rules`](crate::kops::rules) to it, `hcl` turns the result into text, and only `generated`
//! writes. Nothing here uses the network.

mod applied;
mod changes;
mod configuration;
mod edit;
mod folder;
mod generated;
mod hcl;
mod keys;
mod load_balancer;
mod locate;
mod preparation;
mod render;
mod report;
#[cfg(test)]
mod tests;
mod version;

use std::path::{Path, PathBuf};

use applied::State;
use generated::{Comparison, Generated};
use preparation::Need;
pub(crate) use report::Outcome;
use report::Status;

use crate::model::ClusterName;
use crate::support::error::{Error, ErrorKind, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Write,
    Check,
    Remove,
}

/// How a folder stands with `prepare`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Inspection {
    /// kops would add nothing.
    NotNeeded,
    /// It has neither file. The coverage is what `prepare` would give.
    Unprepared(Coverage),
    /// Both files are what `prepare` would write now.
    Prepared(Coverage),
    /// They were made for another render, or edited, or one is missing. `prepare` ends that; the
    /// coverage is what it would give, and is empty where it would only remove them.
    Stale(Coverage),
    /// `prepare` would stop with this error.
    Refused(Error),
}

/// The instance groups that kops would give addresses. The others are in neither list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Coverage {
    pub(crate) covered: Vec<String>,
    pub(crate) uncovered: Vec<String>,
    /// kops 1.18: the files change no user data, and run `fix --only cert` in the apply instead.
    pub(crate) stores_certificate: bool,
    /// The render has no cluster spec and shares its VPC, so it does not show whether its DNS is
    /// private. If it is public, kops adds nothing, and nor do the files.
    pub(crate) only_if_dns_is_private: bool,
}

/// Reads `folder`, which holds `kubernetes.tf`, and changes nothing.
///
/// A render with no load balancer needs nothing more. Otherwise it must be HCL2 or JSON, and have:
///
/// - An `aws_elb` or `aws_lb` tagged `Name = api.<cluster>`, of the class that the spec names.
///   Where workers need its addresses, with `subnet_mapping` blocks.
/// - `user_data` and `content` as `file` or `filebase64` of `${path.module}/data/<name>`.
/// - Up to kops 1.18: `ConfigBase` in some user data, and an `aws_autoscaling_group` tagged
///   `k8s.io/role/master`.
/// - From 1.19: `InstanceGroupName` and `InstanceGroupRole` in each `kube_env.yaml`, and one group
///   of the control plane. A role of `ControlPlane` implies kops 1.26 or later.
/// - From 1.22: for the control plane an object `igconfig/<role>/<group>/nodeupconfig.yaml` whose
///   `NodeupConfigHash` is right. Gossip workers of 1.36 need one too. A group without is uncovered.
/// - A top-level `Assets:` in each such object, and up to 1.21 in the master's `kube_env.yaml`.
/// - `CloudProvider:` in each `kube_env.yaml` that gets `APIServerIPs`, and in a worker's also
///   `ConfigServer:` with `servers:` indented by two spaces below it.
pub(crate) fn inspect(folder: &Path, cluster: &ClusterName) -> Inspection {
    let read = || Ok((Need::read(folder, Some(cluster))?, Generated::read(folder)?));
    let (need, generated) = match read() {
        Ok(both) => both,
        Err(error) => return Inspection::Refused(error),
    };
    let wanted = wanted_files(&need);
    if wanted.is_some()
        && let Err(error) = generated.check_not_hidden()
    {
        return Inspection::Refused(error);
    }
    let mut coverage = Coverage::default();
    if let Ok(preparation) = &need.preparation {
        coverage.stores_certificate = preparation.store.is_some();
        coverage.only_if_dns_is_private = preparation.zone.is_some();
        for group in &preparation.groups {
            match group.change {
                Ok(_) => coverage.covered.push(group.name.clone()),
                Err(_) => coverage.uncovered.push(group.name.clone()),
            }
        }
    }
    match generated.compare(wanted.as_ref()) {
        Comparison::Absent if need.preparation.is_err() => Inspection::NotNeeded,
        Comparison::Absent => Inspection::Unprepared(coverage),
        Comparison::Current => Inspection::Prepared(coverage),
        Comparison::Stale => Inspection::Stale(coverage),
    }
}

/// Runs the command. `terraform` is the value of `--terraform`.
pub(crate) fn run(
    action: Action,
    terraform: Option<&Path>,
    cluster: Option<&ClusterName>,
) -> Result<Outcome> {
    let root = locate::root(terraform)?;
    let has_ours = || Generated::read(root).is_ok_and(|files| !files.present().is_empty());
    let (folder, need) = match find(root, cluster) {
        // They may have outlived the render.
        Err(error) if action == Action::Remove && cluster.is_none() && has_ours() => {
            (root.to_owned(), Err(error))
        }
        found => found?,
    };
    if action != Action::Check {
        locate::check_lasting(&folder)?;
    }
    if action == Action::Remove {
        // A render that cannot be read must not keep the files from going.
        let need = need.ok();
        let generated = Generated::read(&folder)?;
        let state = need.as_ref().and_then(|n| State::read(root, &n.cluster));
        generated.remove()?;
        return Ok(Outcome::of_removal(
            &folder,
            &generated.present(),
            need.as_ref(),
            state.as_ref(),
        ));
    }

    let need = need?;
    let generated = Generated::read(&folder)?;
    let wanted = wanted_files(&need);
    if wanted.is_some() {
        generated.check_not_hidden()?;
    }
    let status = match (generated.compare(wanted.as_ref()), &wanted, action) {
        (Comparison::Current, ..) => Status::Current,
        (Comparison::Absent, None, _) if need.preparation.is_err() => Status::NotNeeded,
        (Comparison::Absent, None, _) => Status::NothingCovered,
        (Comparison::Absent, Some(_), Action::Check) => Status::Missing,
        (Comparison::Stale, _, Action::Check) => Status::Stale,
        // Left in place, their guard would ask for `prepare` for ever.
        (Comparison::Stale, None, _) => {
            generated.remove()?;
            Status::Removed
        }
        (_, Some(wanted), _) => {
            generated.write(wanted)?;
            Status::Written
        }
    };
    let (files, state) = match wanted {
        Some(_) => (generated.paths(), State::read(root, &need.cluster)),
        None => (generated.present(), None),
    };
    Ok(Outcome::new(status, &folder, &files, &need, state.as_ref()))
}

/// The folder of the cluster's render, and what that render needs if it can be read.
fn find(root: &Path, cluster: Option<&ClusterName>) -> Result<(PathBuf, Result<Need>)> {
    if locate::holds_render(root) {
        match Need::read(root, cluster) {
            // A named cluster that is not here may be in one of this folder's modules.
            Err(error) if error.kind == ErrorKind::NotFound => {}
            need => return Ok((root.to_owned(), need)),
        }
    }
    let folder = locate::search(root, cluster)?;
    let need = Need::read(&folder, cluster);
    Ok((folder, need))
}

fn wanted_files(need: &Need) -> Option<[String; 2]> {
    hcl::files(&need.cluster, need.preparation.as_ref().ok()?)
}
