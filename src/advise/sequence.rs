//! Steps in the order in which they are added, each knowing what the earlier ones have done.

use std::collections::BTreeSet;

use super::addresses::apply_blocker;
use super::commands::Commands;
use super::roll::roll_step;
use super::step::{Action, CloudOnly, NextStep, Roll, RollPurpose};
use crate::diagnose::Task;
use crate::kops::{Groups, Profile, Role, SpecEdit};
use crate::model::{ClassicStage, Cloud, Command, Pause};
use crate::resolve::{Cluster, Coverage};

pub(super) struct Sequence<'a> {
    pub(super) cluster: &'a Cluster<'a>,
    pub(super) steps: Vec<NextStep>,
    /// The spec has changed since the last render.
    pub(super) needs_render: bool,
    /// The kops that the user runs by then.
    profile: Profile,
    /// The actions of all steps so far.
    taken: Vec<Action>,
}

impl<'a> Sequence<'a> {
    pub(super) fn after(cluster: &'a Cluster<'a>, earlier: &[NextStep]) -> Self {
        Self {
            cluster,
            steps: Vec::new(),
            needs_render: false,
            profile: cluster.profile.clone(),
            taken: earlier.iter().map(|step| step.action.clone()).collect(),
        }
    }

    pub(super) fn commands(&self) -> Commands<'_> {
        Commands::new(self.cluster, &self.profile)
    }

    fn push(&mut self, step: NextStep) {
        self.taken.push(step.action.clone());
        self.steps.push(step);
    }

    pub(super) fn add(
        &mut self,
        action: Action,
        command: impl Fn(&Commands<'_>) -> Option<Command>,
    ) {
        self.push(NextStep::of(action, command(&self.commands())));
    }

    pub(super) fn by_hand(&mut self, task: impl Into<Option<Task>>) {
        task.into()
            .into_iter()
            .for_each(|task| self.add(Action::ByHand(task), |_| None));
    }

    pub(super) fn edit(&mut self, edits: Vec<SpecEdit>) {
        if !edits.is_empty() {
            self.needs_render = true;
            self.add(Action::EditSpec(edits), |all| all.edit());
        }
    }

    /// `task` gets the user there, unless the last render was made with it already.
    pub(super) fn use_kops_1_36(&mut self, task: Task) {
        if self.profile.against_last_to_migrate().is_ne() {
            self.profile.assume_last_to_migrate();
            self.needs_render = true;
            self.by_hand(task);
        }
    }

    /// Gets an edit of the spec to AWS.
    pub(super) fn change(&mut self, pause: Option<Pause>) {
        self.stage(None, true, pause.map(Action::ApplyWithPause));
    }

    /// Gets the files to `stage`, unless they or the plan are there, and applies them.
    pub(super) fn stage(
        &mut self,
        stage: Option<ClassicStage>,
        renders: bool,
        apply: Option<Action>,
    ) {
        let (cluster, groups) = (self.cluster, &self.cluster.groups);
        if let Some(task) = apply_blocker(cluster, true) {
            return self.by_hand(task);
        }
        let is_there = match &cluster.plan {
            Some(plan) => {
                stage.is_some() && plan.stage == stage && !self.has_taken(Task::DiscardPlan)
            }
            None => groups.coverage == Coverage::Prepared && groups.classic_stage == stage,
        };
        let mut prepares = self
            .commands()
            .prepare_steps(stage.filter(|_| groups.has_classic_stages));
        if self
            .taken
            .iter()
            .any(|one| matches!(one, Action::Prepare(_)))
        {
            // Earlier steps have taken the files through the stages before this one.
            prepares.drain(..prepares.len().saturating_sub(1));
        } else if is_there && !renders {
            prepares.clear();
        }
        self.write(renders, prepares);
        self.apply(apply);
    }

    /// After a `detach` that came too early.
    pub(super) fn go_back(&mut self, stage: ClassicStage) {
        let command = self.commands().prepare().flag("--classic", [stage]);
        let groups = &self.cluster.groups;
        if groups.coverage != Coverage::Prepared || groups.classic_stage != Some(stage) {
            self.write(false, vec![NextStep::of(Action::GoBack(stage), command)]);
        }
        self.apply(None);
    }

    pub(super) fn write(&mut self, renders: bool, mut writes: Vec<NextStep>) {
        let is_upgraded = self.profile.version != self.cluster.profile.version;
        let render = self.commands().render().filter(|_| renders);
        writes.splice(
            ..0,
            render.map(|command| NextStep::of(Action::Render { is_upgraded }, command)),
        );
        // Anywhere else, these commands would write to another cluster's folder or apply it.
        let is_elsewhere = !self.commands().knows_folder() && !self.has_taken(Task::EnterFolder);
        let is_copy = self.commands().reads_copy() && !writes.is_empty();
        self.by_hand(is_elsewhere.then_some(Task::EnterFolder));
        self.by_hand(is_copy.then_some(Task::EnterSource));
        writes.into_iter().for_each(|step| self.push(step));
        self.by_hand(is_copy.then_some(Task::PublishSource));
    }

    /// `action` is one with a warning, which takes the place of the plain one.
    fn apply(&mut self, action: Option<Action>) {
        let rebuilds_on = self.commands().rebuilds_on();
        let action = action.filter(|_| rebuilds_on.is_none());
        self.add(action.unwrap_or(Action::Apply { rebuilds_on }), |all| {
            Some(all.apply("-replace", &BTreeSet::new()))
        });
    }

    pub(super) fn roll(&mut self, groups: Groups, cloud_only: CloudOnly, purpose: RollPurpose) {
        if self.profile.rolls_through_kubeconfig()
            && !self.cluster.has_entry()
            && !self.taken.contains(&Action::Export)
        {
            self.export();
        }
        let role = match groups {
            Groups::All => None,
            Groups::Workers => Some(Role::Node),
            Groups::ControlPlane { .. } | Groups::Named(_) => Some(Role::ControlPlane),
        };
        let roll = Roll {
            role,
            cloud_only,
            purpose,
        };
        self.push(roll_step(
            self.cluster,
            &self.commands(),
            &groups,
            roll,
            false,
        ));
        self.by_hand(
            (self.profile.other_cloud == Some(Cloud::Scaleway)).then_some(Task::ImportServers),
        );
    }

    /// One new node brings the workers back, and until then kops may be unable to validate.
    /// `is_lost` is called with whether the record is on the load balancer.
    pub(super) fn publish_internal_name(&mut self, is_lost: impl Fn(bool) -> bool) {
        let publisher = self.cluster.profile.internal_name_publisher();
        if let Some((first, _)) = publisher.filter(|(_, is_balanced)| is_lost(*is_balanced)) {
            let group = Groups::Named(vec![first.to_owned()]);
            self.roll(
                group,
                CloudOnly::IfWorkersAreOut,
                RollPurpose::PublishInternalName,
            );
        }
    }

    /// An older kops exports no `tls-server-name`, which `fix` adds.
    pub(super) fn export(&mut self) {
        self.add(Action::Export, |all| Some(all.export()));
        if !self.profile.always_exports_tls_server_name() {
            self.add(
                Action::Fix {
                    kubeconfig: true,
                    store: false,
                },
                |all| all.move_kubeconfig(),
            );
        }
    }

    fn has_taken(&self, task: Task) -> bool {
        self.taken.contains(&Action::ByHand(task))
    }
}
