//! Makes one step of the requests that are alike, and puts the steps in the order that works.

use std::collections::BTreeSet;

use super::addresses::hold_apply;
use super::commands::Commands;
use super::export::export;
use super::requests::{Nodes, RollReason, StepRequest, StepRequests};
use super::roll::{raises_kubernetes, rolls};
use super::step::{Action, NextStep};
use crate::diagnose::Task;
use crate::kops::SpecEdit;
use crate::model::{Cloud, Command, San};
use crate::resolve::{Api, Listed, Witness};

pub(super) fn in_order(mut requests: StepRequests<'_>) -> Vec<NextStep> {
    hold_apply(&mut requests);
    let cluster = requests.cluster;
    let is_roll = |request: &StepRequest| matches!(request, StepRequest::Roll(..));
    // A new serving certificate would hide that the node's other certificates are about to expire.
    let is_for_age = |request: &StepRequest| {
        matches!(
            request,
            StepRequest::Roll(_, RollReason::Age | RollReason::Expired)
        )
    };
    let wants_install = cluster.options.via.is_some() || cluster.options.no_tls_server_name;
    if !wants_install
        && !cluster.profile.stores_certificate
        && requests.iter().any(is_for_age)
        && let Some(findings) =
            requests.remove(|request| matches!(request, StepRequest::Install(_)))
    {
        requests.add_for(
            &findings,
            StepRequest::Roll(Nodes::ControlPlane, RollReason::Name),
        );
    }
    if requests.has(&StepRequest::CheckAgain) {
        let findings = requests
            .remove(|request| is_roll(request) || *request == StepRequest::DeleteLeftovers)
            .unwrap_or_default();
        requests.add_for(&findings, StepRequest::CheckAgain);
    }
    // kops, and each new worker, goes through the NLB.
    if cluster.served.starting_port.is_some()
        && let Some(findings) = requests.behind(is_roll)
    {
        requests.add_for(&findings, StepRequest::Wait);
    }
    // Files that are a stage ahead would take that stage before its time.
    if requests.stage.is_some()
        && requests.stage != cluster.groups.classic_stage
        && let Some(findings) = requests.behind(|request| *request == StepRequest::Apply)
    {
        requests.add_for(&findings, StepRequest::Prepare);
    }
    let is_worker_roll = |request: &StepRequest| {
        matches!(
            request,
            StepRequest::Roll(Nodes::Workers | Nodes::WorkerGroup(_), _)
        )
    };
    let control_plane_first = requests
        .behind(is_worker_roll)
        .filter(|_| raises_kubernetes(&requests));
    if let Some(findings) = &control_plane_first {
        requests.add_for(
            findings,
            StepRequest::Roll(Nodes::ControlPlane, RollReason::Upgrade),
        );
    }
    let commands = Commands::new(cluster, &cluster.profile);
    if commands.rebuilds_on().is_some()
        && requests.has(&StepRequest::Apply)
        && let Some(findings) = requests.remove(is_roll)
    {
        requests.add_for(&findings, StepRequest::Apply);
    }
    if cluster.profile.other_cloud == Some(Cloud::Scaleway)
        && let Some(findings) = requests.behind(is_roll)
    {
        requests.add_for(&findings, Task::ImportServers);
    }
    let mut rolls = rolls(&requests);
    for step in &rolls {
        let drains = matches!(&step.action, Action::Roll(roll) if !roll.cloud_only.is_set());
        if drains && cluster.profile.rolls_through_kubeconfig() && !cluster.has_entry() {
            for finding in step.findings.iter().copied().map(Some).chain([None]) {
                requests.finding = finding;
                export(&mut requests);
            }
        }
    }
    let mut list = List {
        commands,
        requests: &requests,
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
        &StepRequest::ApplyToLoadBalancer,
        Action::ApplyToLoadBalancer,
        targeted,
    );
    list.render_and_prepare();
    if control_plane_first.is_some()
        && let Some(command) = list.commands.apply_to_control_plane()
    {
        list.one(
            &StepRequest::Apply,
            Action::ApplyToControlPlane,
            Some(command),
        );
        list.steps.extend(rolls.drain(..1));
    }
    list.apply();
    if exports_last {
        list.repairs();
    }
    list.steps.extend(rolls);
    list.clean_up();
    list.by_hand(Task::follows_commands);
    list.one(
        &StepRequest::CheckAgain,
        Action::Check,
        list.commands.check(),
    );
    list.steps
}

struct List<'a> {
    requests: &'a StepRequests<'a>,
    commands: Commands<'a>,
    steps: Vec<NextStep>,
}

impl List<'_> {
    /// Adds one step for all the requests that pass `test`, if there are any.
    fn push(
        &mut self,
        test: impl Fn(&StepRequest) -> bool,
        action: Action,
        command: Option<Command>,
    ) {
        if let Some(findings) = self.requests.behind(test) {
            self.steps.push(NextStep::new(action, command, findings));
        }
    }

    fn one(&mut self, request: &StepRequest, action: Action, command: Option<Command>) {
        self.push(|one| one == request, action, command);
    }

    fn by_hand(&mut self, is_due: fn(&Task) -> bool) {
        let (mut tasks, mut uncovered) = (BTreeSet::new(), BTreeSet::new());
        for request in self.requests.iter() {
            match request {
                StepRequest::ByHand(Task::CoverGroups(groups)) => uncovered.extend(groups.clone()),
                StepRequest::ByHand(task) => drop(tasks.insert(task.clone())),
                _ => {}
            }
        }
        tasks.insert(Task::CoverGroups(uncovered.into_iter().collect()));
        for task in tasks.into_iter().filter(is_due) {
            let is_alike = |request: &StepRequest| match (request, &task) {
                (StepRequest::ByHand(Task::CoverGroups(_)), Task::CoverGroups(_)) => true,
                (request, task) => *request == StepRequest::ByHand(task.clone()),
            };
            self.push(is_alike, Action::ByHand(task.clone()), None);
        }
    }

    /// Detaching comes first, since until then AWS replaces no node that has failed.
    fn detach(&mut self) {
        let dangling = &self.requests.cluster.instances.dangling;
        for one in dangling {
            let command = self.commands.detach(&one.group.name, one.listed);
            self.one(&StepRequest::Detach, Action::Detach, Some(command));
        }
        if dangling.iter().any(|one| one.shown_by == Witness::State) {
            if !self.commands.knows_folder() {
                self.one(
                    &StepRequest::Detach,
                    Action::ByHand(Task::EnterFolder),
                    None,
                );
            }
            self.one(
                &StepRequest::Detach,
                Action::RefreshState,
                Some(self.commands.refresh()),
            );
        }
    }

    fn clean_up(&mut self) {
        let cluster = self.requests.cluster;
        if cluster
            .instances
            .dangling
            .iter()
            .any(|one| one.group.serves_api())
        {
            self.one(
                &StepRequest::Detach,
                Action::Uncordon,
                Some(self.commands.uncordon()),
            );
        }
        self.one(
            &StepRequest::DeleteLeftovers,
            Action::ByHand(Task::MoveOtherClients),
            None,
        );
        for balancer in &cluster.endpoint.leftovers {
            let name = balancer.classic_name().unwrap_or_default();
            for group in cluster.instances.groups_listing(name) {
                let command = self.commands.detach(group, Listed::LoadBalancer(name));
                self.one(&StepRequest::DeleteLeftovers, Action::Detach, Some(command));
            }
            let command = self.commands.delete_load_balancer(balancer);
            self.one(
                &StepRequest::DeleteLeftovers,
                Action::DeleteLoadBalancer,
                Some(command),
            );
        }
    }

    /// What brings access back, before anything is applied.
    fn repairs(&mut self) {
        let requests = self.requests;
        self.one(
            &StepRequest::Export,
            Action::Export,
            Some(self.commands.export()),
        );
        let (mut endpoint, mut names, mut kubeconfig) = (None, Vec::new(), false);
        for request in requests.iter() {
            match request {
                StepRequest::FixKubeconfig(to) => {
                    (endpoint, kubeconfig) = (to.as_ref().or(endpoint), true)
                }
                StepRequest::Install(more) => names.extend(more.clone()),
                _ => {}
            }
        }
        let is_fix = |request: &StepRequest| {
            matches!(
                request,
                StepRequest::Fix | StepRequest::FixStore | StepRequest::FixKubeconfig(_)
            )
        };
        let is_install = |request: &StepRequest| matches!(request, StepRequest::Install(_));
        // A `fix` that installs makes the other repairs too.
        let is_one_run = endpoint.is_none() && requests.iter().any(is_install);
        let store = requests.has(&StepRequest::FixStore);
        if !is_one_run {
            self.push(
                is_fix,
                Action::Fix { kubeconfig, store },
                self.commands.fix(endpoint),
            );
        }
        let (action, command) = self.commands.install(&San::unique(names), false);
        self.push(
            |request| is_install(request) || (is_one_run && is_fix(request)),
            action,
            command,
        );
        self.one(&StepRequest::Wait, Action::Wait, self.commands.wait());
    }

    fn render_and_prepare(&mut self) {
        let requests = self.requests;
        let writes =
            |request: &StepRequest| matches!(request, StepRequest::Render | StepRequest::Prepare);
        let reads_copy = self.commands.reads_copy();
        // Anywhere else, these commands would write to another cluster's folder or apply it.
        if !self.commands.knows_folder() {
            let needs_folder =
                |request: &StepRequest| writes(request) || *request == StepRequest::Apply;
            self.push(needs_folder, Action::ByHand(Task::EnterFolder), None);
        }
        if reads_copy {
            self.push(writes, Action::ByHand(Task::EnterSource), None);
        }
        let is_edit = |request: &StepRequest| matches!(request, StepRequest::Edit(_));
        self.push(
            is_edit,
            Action::EditSpec(spec_edits(requests)),
            self.commands.edit(),
        );
        if let Some(command) = self.commands.render() {
            self.one(
                &StepRequest::Render,
                Action::Render { is_upgraded: false },
                Some(command),
            );
        }
        for step in self.commands.prepare_steps(requests.stage) {
            self.one(&StepRequest::Prepare, step.action, step.command);
        }
        if reads_copy {
            self.push(writes, Action::ByHand(Task::PublishSource), None);
        }
    }

    fn apply(&mut self) {
        let requests = self.requests;
        let replaced = requests.iter().filter_map(|request| match request {
            StepRequest::Replace(resource) => Some(resource.as_str()),
            _ => None,
        });
        let apply = self.commands.apply("-replace", &replaced.collect());
        let action = Action::Apply {
            rebuilds_on: self.commands.rebuilds_on(),
        };
        self.one(&StepRequest::Apply, action, Some(apply));
        self.one(
            &StepRequest::NewLoadBalancer,
            Action::FixAfterApply,
            self.commands.fix_after_apply(),
        );
        self.one(
            &StepRequest::AwaitNlb,
            Action::AwaitNlb,
            self.commands.fix_after_apply(),
        );
    }
}

/// Each edit once, with all names in one.
fn spec_edits(requests: &StepRequests<'_>) -> Vec<SpecEdit> {
    let (mut edits, mut names) = (Vec::new(), Vec::new());
    for request in requests.iter() {
        match request {
            StepRequest::Edit(SpecEdit::AddNames(more)) => names.extend(more.clone()),
            StepRequest::Edit(edit) if !edits.contains(edit) => edits.push(edit.clone()),
            _ => {}
        }
    }
    edits.extend((!names.is_empty()).then(|| SpecEdit::AddNames(San::unique(names))));
    edits
}
