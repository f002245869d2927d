//! Rolling updates: which groups, in which order, and whether they can be drained.

use super::commands::Commands;
use super::next_steps::{install, step};
use super::todo::{Scope, Todo};
use super::{Action, NextStep};
use crate::kops::{Groups, Role};
use crate::model::{Cloud, San};
use crate::resolve::{Client, Cluster, Servers, SignIn};

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Roll {
    /// `None` for every group.
    pub(crate) role: Option<Role>,
    pub(crate) cloud_only: CloudOnly,
}

/// Whether a rolling update must skip draining and validation, and why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CloudOnly {
    No,
    /// Only if the workers are not in the cluster, which cannot be seen from here.
    IfWorkersAreOut,
    /// With no worker in the cluster, validation cannot pass.
    WorkersAreOut,
    /// kops cannot verify the API servers.
    ApiIsOutOfReach,
    /// kops cannot drain on Scaleway with Terraform.
    Scaleway,
}

impl CloudOnly {
    pub(super) fn is_set(self) -> bool {
        !matches!(self, Self::No | Self::IfWorkersAreOut)
    }
}

pub(super) fn rolls(todo: &Todo<'_>, commands: &Commands<'_>) -> Vec<NextStep> {
    let cluster = todo.cluster;
    let roll = |role, groups: Groups, force, cloud_only: CloudOnly| {
        let cloud_only = match cluster.profile.other_cloud {
            Some(Cloud::Scaleway) => CloudOnly::Scaleway,
            _ => cloud_only,
        };
        let command = commands.rolling_update(&groups, force, cloud_only.is_set());
        NextStep {
            is_disruptive: true,
            ..step(Action::Roll(Roll { role, cloud_only }), Some(command))
        }
    };
    let groups_of = |scope: &Scope, all: Groups| match scope {
        Scope::All => all,
        Scope::Only(names) => Groups::Named(names.iter().cloned().collect()),
    };
    let has_api_server_role = cluster
        .groups
        .all
        .iter()
        .any(|group| group.role == Role::ApiServer);
    let whole_control_plane = Groups::ControlPlane {
        has_api_server_role,
    };

    let workers_are_out = workers_are_out(todo);
    let workers = todo.workers.as_ref().map(|scope| {
        roll(
            Some(Role::Node),
            groups_of(scope, Groups::Workers),
            false,
            workers_are_out,
        )
    });
    // Up to kops 1.35 workers cannot join before the control plane has the addresses too.
    let workers_go_first = todo.leaves_gossip
        || (workers_are_out != CloudOnly::No
            && !cluster.profile.applied_rules().control_plane_has_addresses);
    let waits_for_workers = !workers_go_first && todo.workers == Some(Scope::All);
    let cloud_only = if is_api_out_of_reach(todo) {
        CloudOnly::ApiIsOutOfReach
    } else if waits_for_workers {
        workers_are_out
    } else {
        CloudOnly::No
    };
    let scope = match &todo.control_plane {
        None if todo.roll_everything && cloud_only.is_set() => Some(&Scope::All),
        scope => scope.as_ref(),
    };
    let control_plane = scope.map(|scope| {
        let groups = groups_of(scope, whole_control_plane);
        let mut step = roll(Some(Role::ControlPlane), groups, todo.force, cloud_only);
        // Nodes that serve are not replaced undrained where a certificate alone would do.
        if cloud_only == CloudOnly::ApiIsOutOfReach && !todo.rotates {
            let mut install = install(cluster, commands, &[]);
            if todo.new_load_balancer {
                install.command = commands.install_after_apply(install.is_disruptive);
            }
            return NextStep {
                alternative: Some(Box::new(step)),
                ..install
            };
        }
        if todo.rolls_for_names
            && todo.workers.is_none()
            && todo.install.is_none()
            && !todo.new_load_balancer
        {
            step.alternative = Some(Box::new(install(cluster, commands, &[])));
        }
        step
    });
    let everything = todo
        .roll_everything
        .then(|| roll(None, Groups::All, false, CloudOnly::No));
    let in_order = if workers_go_first {
        [workers, control_plane]
    } else {
        [control_plane, workers]
    };
    in_order.into_iter().flatten().chain(everything).collect()
}

fn workers_are_out(todo: &Todo<'_>) -> CloudOnly {
    let Cluster {
        groups, profile, ..
    } = todo.cluster;
    if todo.workers.is_none() {
        CloudOnly::No
    } else if todo.new_load_balancer {
        // Those that hold the old load balancer's addresses lose the API with it.
        if profile.applied_rules().workers_need_addresses {
            CloudOnly::WorkersAreOut
        } else {
            CloudOnly::No
        }
    } else if groups.workers_may_serve {
        CloudOnly::IfWorkersAreOut
    } else {
        CloudOnly::WorkersAreOut
    }
}

/// Whether kops will be unable to verify the API, whatever the steps before the roll achieve.
fn is_api_out_of_reach(todo: &Todo<'_>) -> bool {
    let Cluster {
        profile,
        served,
        clients,
        ca,
        ..
    } = todo.cluster;
    if todo.rotates {
        let has_own_client = profile.minor() >= 31 || todo.export;
        let cannot_sign_in = clients
            .iter()
            .any(|client| client.sign_in == SignIn::NotTrustedYet);
        return ca.servers
            == (Servers::EarlierCa {
                is_distrusted: true,
            })
            || cannot_sign_in
            || (!has_own_client && !clients.iter().all(Client::connects));
    }
    // kops up to 1.17 ignores tls-server-name.
    let is_unserved = |name: &San| {
        served.unserved.contains(name)
            || (served.chains.is_empty() && served.unstored.contains(name))
    };
    let works_without = |client: &Client<'_>| {
        client.connects() && !client.is_stale() && client.entry.fields.tls_server_name.is_empty()
    };
    todo.kops_minor() <= 17
        && todo.install.is_none()
        && (todo.new_load_balancer
            || (served.api_name.as_ref().is_some_and(is_unserved)
                && !clients.iter().any(works_without)))
}
