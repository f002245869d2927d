//! Makes each need a step, once, in the order that works.

use std::collections::BTreeSet;

use super::addresses::hold_apply;
use super::commands::Commands;
use super::export::export;
use super::needs::{Need, Needs};
use super::roll::rolls;
use super::step::{Action, NextStep, SpecEdit};
use crate::diagnose::Task;
use crate::model::{Cloud, Command, San};

pub(super) fn in_order(mut needs: Needs<'_>) -> Vec<NextStep> {
    hold_apply(&mut needs);
    let cluster = needs.cluster;
    let is_roll = |need: &Need| matches!(need, Need::Roll(..));
    let rebuilds_on = cluster.profile.other_cloud.clone().filter(|cloud| {
        matches!(cloud, Cloud::Hetzner | Cloud::Azure) && cluster.endpoint.address().is_some()
    });
    if rebuilds_on.is_some()
        && needs.has(&Need::Apply)
        && let Some(findings) = needs.remove(is_roll)
    {
        needs.add_for(&findings, Need::Apply);
    }
    if cluster.profile.other_cloud == Some(Cloud::Scaleway)
        && let Some(findings) = needs.behind(is_roll)
    {
        needs.add_for(&findings, Task::ImportServers);
    }
    let rolls = rolls(&needs);
    // Before kops 1.31 a rolling update reaches the API through the user's kubeconfig.
    for step in &rolls {
        let drains = matches!(&step.action, Action::Roll(roll) if !roll.cloud_only.is_set());
        if drains && needs.profile.minor() < 31 && !cluster.has_entry() {
            for finding in step.findings.iter().copied().map(Some).chain([None]) {
                needs.finding = finding;
                export(&mut needs);
            }
        }
    }
    let mut list = List {
        commands: Commands::new(cluster, &needs.profile),
        needs: &needs,
        steps: Vec::new(),
    };
    list.by_hand(|task| !task.follows_commands());
    list.repairs();
    list.terraform(rebuilds_on);
    list.steps.extend(rolls);
    list.by_hand(Task::follows_commands);
    list.steps
}

struct List<'a> {
    needs: &'a Needs<'a>,
    commands: Commands<'a>,
    steps: Vec<NextStep>,
}

impl List<'_> {
    /// Adds one step for all the needs that pass `test`, if there are any.
    fn push(&mut self, test: impl Fn(&Need) -> bool, action: Action, command: Option<Command>) {
        if let Some(findings) = self.needs.behind(test) {
            self.steps.push(NextStep::new(action, command, findings));
        }
    }

    fn one(&mut self, need: &Need, action: Action, command: Option<Command>) {
        self.push(|one| one == need, action, command);
    }

    fn by_hand(&mut self, is_due: fn(&Task) -> bool) {
        let (mut tasks, mut uncovered) = (BTreeSet::new(), BTreeSet::new());
        for need in self.needs.iter() {
            match need {
                Need::ByHand(Task::CoverGroups(groups)) => uncovered.extend(groups.clone()),
                Need::ByHand(task) => drop(tasks.insert(task.clone())),
                _ => {}
            }
        }
        tasks.insert(Task::CoverGroups(uncovered.into_iter().collect()));
        for task in tasks.into_iter().filter(is_due) {
            let is_alike = |need: &Need| match (need, &task) {
                (Need::ByHand(Task::CoverGroups(_)), Task::CoverGroups(_)) => true,
                (need, task) => *need == Need::ByHand(task.clone()),
            };
            self.push(is_alike, Action::ByHand(task.clone()), None);
        }
    }

    /// What brings access back, before anything is applied.
    fn repairs(&mut self) {
        let needs = self.needs;
        self.one(&Need::Export, Action::Export, Some(self.commands.export()));
        let (mut endpoint, mut names, mut kubeconfig) = (None, Vec::new(), false);
        for need in needs.iter() {
            match need {
                Need::FixKubeconfig(to) => {
                    (endpoint, kubeconfig) = (to.as_ref().or(endpoint), true)
                }
                Need::Install(more) => names.extend(more.clone()),
                _ => {}
            }
        }
        let is_fix =
            |need: &Need| matches!(need, Need::Fix | Need::FixStore | Need::FixKubeconfig(_));
        let is_install = |need: &Need| matches!(need, Need::Install(_));
        // A `fix` that installs makes the other repairs too.
        let is_one_run = endpoint.is_none() && needs.iter().any(is_install);
        let store = needs.has(&Need::FixStore);
        if !is_one_run {
            self.push(
                is_fix,
                Action::Fix { kubeconfig, store },
                self.commands.fix(endpoint),
            );
        }
        let (action, command) = self.commands.install(&San::unique(names), false);
        self.push(
            |need| is_install(need) || (is_one_run && is_fix(need)),
            action,
            command,
        );
        self.one(&Need::Wait, Action::Wait, self.commands.wait());
    }

    fn terraform(&mut self, rebuilds_on: Option<Cloud>) {
        let needs = self.needs;
        let writes = |need: &Need| matches!(need, Need::Render | Need::Prepare);
        let reads_copy = self.commands.reads_copy();
        // Anywhere else, these commands would write to another cluster's folder or apply it.
        if !self.commands.knows_folder() {
            let needs_folder = |need: &Need| writes(need) || *need == Need::Apply;
            self.push(needs_folder, Action::ByHand(Task::EnterFolder), None);
        }
        if reads_copy {
            self.push(writes, Action::ByHand(Task::EnterSource), None);
        }
        let is_edit = |need: &Need| matches!(need, Need::Edit(_));
        self.push(
            is_edit,
            Action::EditSpec(spec_edits(needs)),
            Some(self.commands.edit()),
        );
        if let Some(command) = self.commands.render() {
            let is_upgraded = needs.profile.version != needs.cluster.profile.version;
            let action = Action::Render { is_upgraded };
            self.one(&Need::Render, action, Some(command));
        }
        self.one(
            &Need::Prepare,
            Action::Prepare,
            Some(self.commands.prepare()),
        );
        if reads_copy {
            self.push(writes, Action::ByHand(Task::PublishSource), None);
        }
        let replaced = needs.iter().filter_map(|need| match need {
            Need::Replace(resource) => Some(resource.as_str()),
            _ => None,
        });
        let apply = self.commands.apply("-replace", &replaced.collect());
        self.one(&Need::Apply, Action::Apply { rebuilds_on }, Some(apply));
        self.one(
            &Need::NewLoadBalancer,
            Action::FixAfterApply,
            self.commands.fix_after_apply(),
        );
    }
}

/// Each edit once, with all names in one.
fn spec_edits(needs: &Needs<'_>) -> Vec<SpecEdit> {
    let (mut edits, mut names) = (Vec::new(), Vec::new());
    for need in needs.iter() {
        match need {
            Need::Edit(SpecEdit::AddNames(more)) => names.extend(more.clone()),
            Need::Edit(edit) if !edits.contains(edit) => edits.push(edit.clone()),
            _ => {}
        }
    }
    edits.extend((!names.is_empty()).then(|| SpecEdit::AddNames(San::unique(names))));
    edits
}
