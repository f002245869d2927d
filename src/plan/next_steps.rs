//! The whole way from here to a healthy cluster: each step once, in the order that works.

use super::certificate::RELOADS_FROM;
use super::commands::Commands;
use super::todo::{Scope, Todo};
use super::{Goal, Refusal, Task};
use crate::kops::{Groups, Role};
use crate::model::{Cloud, Command, San};
use crate::resolve::{Client, Cluster, Servers};

#[derive(Debug)]
pub(crate) struct NextStep {
    pub(crate) action: Action,
    /// `None` for a step that is done by hand.
    pub(crate) command: Option<Command>,
    /// It replaces or restarts a node.
    pub(crate) is_disruptive: bool,
    /// Another way to the same end.
    pub(crate) alternative: Option<Box<NextStep>>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Action {
    ByHand(Task),
    Wait,
    Export,
    Fix(Repairs),
    Install {
        restarts: bool,
    },
    EditSpec(Vec<SpecEdit>),
    Render,
    Prepare,
    /// On these clouds, new user data makes Terraform rebuild every server.
    Apply {
        rebuilds_on: Option<Cloud>,
    },
    FixAfterApply,
    Roll(Roll),
}

/// What a run of `fix` is advised for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Repairs {
    pub(crate) kubeconfig: bool,
    pub(crate) store: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum SpecEdit {
    AddNames(Vec<San>),
    AddLoadBalancer,
    UseNlb,
    UseNoDns,
}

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
    fn is_set(self) -> bool {
        !matches!(self, Self::No | Self::IfWorkersAreOut)
    }
}

/// `refusals` are those of a plan that was just made, if there is one.
pub(crate) fn next_steps(
    cluster: &Cluster<'_>,
    goals: &[Goal],
    refusals: &[Refusal],
) -> Vec<NextStep> {
    let mut todo = Todo::new(cluster, refusals);
    goals.iter().for_each(|goal| todo.add(goal));
    let commands = Commands::new(cluster);
    let rebuilds_on = match &cluster.profile.other_cloud {
        Some(cloud @ (Cloud::Hetzner | Cloud::Azure)) if cluster.endpoint.address().is_some() => {
            Some(cloud.clone())
        }
        _ => None,
    };
    let rolls = if todo.apply && rebuilds_on.is_some() {
        Vec::new()
    } else {
        rolls(&todo, &commands)
    };
    if cluster.profile.other_cloud == Some(Cloud::Scaleway) && !rolls.is_empty() {
        todo.by_hand.insert(Task::ImportServers);
    }
    // Before kops 1.31 a rolling update reaches the API through the user's kubeconfig.
    let drains =
        |step: &NextStep| matches!(&step.action, Action::Roll(roll) if !roll.cloud_only.is_set());
    if rolls.iter().any(drains) && cluster.profile.minor() < 31 && !cluster.has_entry() {
        todo.export();
    }

    let (last, first): (Vec<_>, Vec<_>) = todo
        .by_hand
        .iter()
        .cloned()
        .partition(Task::follows_commands);
    let mut steps: Vec<_> = first.into_iter().map(by_hand).collect();
    if todo.export {
        steps.push(step(Action::Export, Some(commands.export())));
    }
    let endpoint = todo.fix_endpoint.as_ref();
    match &todo.install {
        // One `fix` does it all.
        Some(names) if endpoint.is_none() => steps.push(install(cluster, &commands, names)),
        names => {
            steps.extend(
                todo.fix
                    .map(|repairs| step(Action::Fix(repairs), commands.fix(endpoint))),
            );
            steps.extend(names.iter().map(|names| install(cluster, &commands, names)));
        }
    }
    if todo.wait {
        steps.push(step(Action::Wait, commands.wait()));
    }
    // Anywhere else, these commands would write to another cluster's folder or apply it.
    if (todo.render || todo.prepare || todo.apply) && !commands.knows_folder() {
        steps.push(by_hand(Task::EnterFolder));
    }
    if !todo.spec_edits.is_empty() {
        steps.push(step(
            Action::EditSpec(todo.spec_edits.clone()),
            Some(commands.edit()),
        ));
    }
    if let (true, Some(render)) = (todo.render, commands.render()) {
        steps.push(step(Action::Render, Some(render)));
    }
    if todo.prepare {
        steps.push(step(Action::Prepare, Some(commands.prepare())));
    }
    if todo.apply {
        let is_disruptive = rebuilds_on.is_some();
        let apply = step(
            Action::Apply { rebuilds_on },
            Some(commands.apply(&todo.replace)),
        );
        steps.push(NextStep {
            is_disruptive,
            ..apply
        });
    }
    if todo.new_load_balancer {
        steps.push(step(Action::FixAfterApply, commands.fix_after_apply()));
    }
    steps.extend(rolls);
    steps.extend(last.into_iter().map(by_hand));
    steps
}

fn rolls(todo: &Todo<'_>, commands: &Commands<'_>) -> Vec<NextStep> {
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
            .any(|client| client.sign_in == crate::resolve::SignIn::NotTrustedYet);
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
    profile.minor() <= 17
        && todo.install.is_none()
        && (todo.new_load_balancer
            || (served.api_name.as_ref().is_some_and(is_unserved)
                && !clients.iter().any(works_without)))
}

fn install(cluster: &Cluster<'_>, commands: &Commands<'_>, names: &[San]) -> NextStep {
    let restarts = match cluster.profile.kubernetes() {
        Some(version) => version.minor < RELOADS_FROM,
        None => cluster.profile.minor() < RELOADS_FROM,
    };
    NextStep {
        is_disruptive: restarts,
        ..step(
            Action::Install { restarts },
            commands.install(names, restarts),
        )
    }
}

fn by_hand(task: Task) -> NextStep {
    NextStep {
        is_disruptive: task.is_disruptive(),
        ..step(Action::ByHand(task), None)
    }
}

fn step(action: Action, command: Option<Command>) -> NextStep {
    NextStep {
        action,
        command,
        is_disruptive: false,
        alternative: None,
    }
}
