//! The whole way from here to a healthy cluster: each step once, in the order that works.

use super::commands::Commands;
use super::roll::{Roll, rolls};
use super::todo::Todo;
use crate::diagnose::{Goal, Task};
use crate::model::{Cloud, Command, San};
use crate::plan::{RELOADS_FROM, Refusal};
use crate::resolve::Cluster;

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
    if rolls.iter().any(drains) && todo.kops_minor() < 31 && !cluster.has_entry() {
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
    let goes_to_source = (todo.render || todo.prepare) && commands.reads_copy();
    if goes_to_source {
        steps.push(by_hand(Task::EnterSource));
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
    if goes_to_source {
        steps.push(by_hand(Task::PublishSource));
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

pub(super) fn install(cluster: &Cluster<'_>, commands: &Commands<'_>, names: &[San]) -> NextStep {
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

pub(super) fn step(action: Action, command: Option<Command>) -> NextStep {
    NextStep {
        action,
        command,
        is_disruptive: false,
        alternative: None,
    }
}
