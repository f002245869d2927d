//! Makes each need a step, once, in the order that works.

use std::collections::BTreeSet;

use super::addresses::hold_apply;
use super::commands::Commands;
use super::export::export;
use super::needs::{Cause, Need, Needs, Nodes};
use super::roll::{raises_kubernetes, rolls};
use super::step::{Action, NextStep, SpecEdit};
use crate::diagnose::Task;
use crate::model::{Cloud, Command, San};
use crate::resolve::{Api, Listed, Witness};

pub(super) fn in_order(mut needs: Needs<'_>) -> Vec<NextStep> {
    hold_apply(&mut needs);
    let cluster = needs.cluster;
    let is_roll = |need: &Need| matches!(need, Need::Roll(..));
    // A new serving certificate would hide that the node's other certificates are about to expire.
    let is_for_age = |need: &Need| matches!(need, Need::Roll(_, Cause::Age | Cause::Expired));
    let wants_install = cluster.options.via.is_some() || cluster.options.no_tls_server_name;
    if !wants_install
        && !cluster.profile.stores_certificate
        && needs.iter().any(is_for_age)
        && let Some(findings) = needs.remove(|need| matches!(need, Need::Install(_)))
    {
        needs.add_for(&findings, Need::Roll(Nodes::ControlPlane, Cause::Name));
    }
    if needs.has(&Need::CheckAgain) {
        let findings = needs
            .remove(|need| is_roll(need) || *need == Need::DeleteLeftovers)
            .unwrap_or_default();
        needs.add_for(&findings, Need::CheckAgain);
    }
    // kops, and each new worker, goes through the NLB.
    if cluster.served.starting_port.is_some()
        && let Some(findings) = needs.behind(is_roll)
    {
        needs.add_for(&findings, Need::Wait);
    }
    // Files that are a stage ahead would take that stage before its time.
    if needs.stage.is_some()
        && needs.stage != cluster.groups.classic_stage
        && let Some(findings) = needs.behind(|need| *need == Need::Apply)
    {
        needs.add_for(&findings, Need::Prepare);
    }
    let is_worker_roll =
        |need: &Need| matches!(need, Need::Roll(Nodes::Workers | Nodes::WorkerGroup(_), _));
    let control_plane_first = needs
        .behind(is_worker_roll)
        .filter(|_| raises_kubernetes(&needs));
    if let Some(findings) = &control_plane_first {
        needs.add_for(findings, Need::Roll(Nodes::ControlPlane, Cause::Upgrade));
    }
    let commands = Commands::new(cluster, &cluster.profile);
    if commands.rebuilds_on().is_some()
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
    let mut rolls = rolls(&needs);
    for step in &rolls {
        let drains = matches!(&step.action, Action::Roll(roll) if !roll.cloud_only.is_set());
        if drains && cluster.profile.rolls_through_kubeconfig() && !cluster.has_entry() {
            for finding in step.findings.iter().copied().map(Some).chain([None]) {
                needs.finding = finding;
                export(&mut needs);
            }
        }
    }
    let mut list = List {
        commands,
        needs: &needs,
        steps: Vec::new(),
    };
    list.by_hand(|task| !task.follows_commands());
    list.detach();
    // Before the first apply, kops knows no address to export.
    let exports_last = cluster.endpoint.api == Api::NotApplied;
    if !exports_last {
        list.repairs();
    }
    let targeted = list.commands.apply_to_load_balancer();
    list.one(
        &Need::ApplyToLoadBalancer,
        Action::ApplyToLoadBalancer,
        targeted,
    );
    list.render_and_prepare();
    if control_plane_first.is_some()
        && let Some(command) = list.commands.apply_to_control_plane()
    {
        list.one(&Need::Apply, Action::ApplyToControlPlane, Some(command));
        list.steps.extend(rolls.drain(..1));
    }
    list.apply();
    if exports_last {
        list.repairs();
    }
    list.steps.extend(rolls);
    list.clean_up();
    list.by_hand(Task::follows_commands);
    list.one(&Need::CheckAgain, Action::Check, list.commands.check());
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

    /// Detaching comes first, since until then AWS replaces no node that has failed.
    fn detach(&mut self) {
        let dangling = &self.needs.cluster.instances.dangling;
        for one in dangling {
            let command = self.commands.detach(&one.group.name, one.listed);
            self.one(&Need::Detach, Action::Detach, Some(command));
        }
        if dangling.iter().any(|one| one.shown_by == Witness::State) {
            if !self.commands.knows_folder() {
                self.one(&Need::Detach, Action::ByHand(Task::EnterFolder), None);
            }
            self.one(
                &Need::Detach,
                Action::RefreshState,
                Some(self.commands.refresh()),
            );
        }
    }

    fn clean_up(&mut self) {
        let cluster = self.needs.cluster;
        if cluster
            .instances
            .dangling
            .iter()
            .any(|one| one.group.serves_api())
        {
            self.one(
                &Need::Detach,
                Action::Uncordon,
                Some(self.commands.uncordon()),
            );
        }
        self.one(
            &Need::DeleteLeftovers,
            Action::ByHand(Task::MoveOtherClients),
            None,
        );
        for balancer in &cluster.endpoint.leftovers {
            let name = balancer.classic_name().unwrap_or_default();
            for group in cluster.instances.groups_listing(name) {
                let command = self.commands.detach(group, Listed::LoadBalancer(name));
                self.one(&Need::DeleteLeftovers, Action::Detach, Some(command));
            }
            let command = self.commands.delete_load_balancer(balancer);
            self.one(
                &Need::DeleteLeftovers,
                Action::DeleteLoadBalancer,
                Some(command),
            );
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

    fn render_and_prepare(&mut self) {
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
            self.commands.edit(),
        );
        if let Some(command) = self.commands.render() {
            self.one(
                &Need::Render,
                Action::Render { is_upgraded: false },
                Some(command),
            );
        }
        for step in self.commands.prepare_steps(needs.stage) {
            self.one(&Need::Prepare, step.action, step.command);
        }
        if reads_copy {
            self.push(writes, Action::ByHand(Task::PublishSource), None);
        }
    }

    fn apply(&mut self) {
        let needs = self.needs;
        let replaced = needs.iter().filter_map(|need| match need {
            Need::Replace(resource) => Some(resource.as_str()),
            _ => None,
        });
        let apply = self.commands.apply("-replace", &replaced.collect());
        let action = Action::Apply {
            rebuilds_on: self.commands.rebuilds_on(),
        };
        self.one(&Need::Apply, action, Some(apply));
        self.one(
            &Need::NewLoadBalancer,
            Action::FixAfterApply,
            self.commands.fix_after_apply(),
        );
        self.one(
            &Need::AwaitNlb,
            Action::AwaitNlb,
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
