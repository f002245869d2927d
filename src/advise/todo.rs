//! Works out what each [`Goal`] takes on this cluster. Goals overlap, so each only marks what is
//! to be done, and `next_steps` lists every marked step once.

mod addresses;
mod certificate;
mod entry;

use std::collections::BTreeSet;

use super::{Repairs, SpecEdit};
use crate::diagnose::{Goal, Task};
use crate::model::{Address, San};
use crate::plan::Refusal;
use crate::resolve::{Api, Cluster, Coverage};

/// The last kops that can move a cluster off gossip and a Classic load balancer.
const LAST_TO_MIGRATE: u16 = 36;

pub(super) struct Todo<'a> {
    pub(super) cluster: &'a Cluster<'a>,
    /// What `fix` has just refused to do, so it is not advised again.
    refusals: &'a [Refusal],
    pub(super) by_hand: BTreeSet<Task>,
    pub(super) wait: bool,
    pub(super) export: bool,
    /// `None` unless `fix` is to be run.
    pub(super) fix: Option<Repairs>,
    /// The `--endpoint` that `fix` needs.
    pub(super) fix_endpoint: Option<Address>,
    /// With the names that it needs `--san` for.
    pub(super) install: Option<Vec<San>>,
    pub(super) spec_edits: Vec<SpecEdit>,
    pub(super) render: bool,
    pub(super) prepare: bool,
    pub(super) apply: bool,
    /// The resources that the apply must replace.
    pub(super) replace: BTreeSet<String>,
    pub(super) new_load_balancer: bool,
    pub(super) control_plane: Option<Scope>,
    pub(super) workers: Option<Scope>,
    pub(super) roll_everything: bool,
    /// The control plane's launch templates stay as they are, so kops sees nothing to roll.
    pub(super) force: bool,
    /// All that the control plane's roll is for is a name, which `fix --via` could add too.
    pub(super) rolls_for_names: bool,
    pub(super) rotates: bool,
    /// Workers find the API by gossip, which ends when the control plane is replaced.
    pub(super) leaves_gossip: bool,
}

/// Which groups of a role are to be rolled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Scope {
    All,
    Only(BTreeSet<String>),
}

impl<'a> Todo<'a> {
    pub(super) fn new(cluster: &'a Cluster<'a>, refusals: &'a [Refusal]) -> Self {
        Self {
            cluster,
            refusals,
            by_hand: BTreeSet::new(),
            wait: false,
            export: false,
            fix: None,
            fix_endpoint: None,
            install: None,
            spec_edits: Vec::new(),
            render: false,
            prepare: false,
            apply: false,
            replace: BTreeSet::new(),
            new_load_balancer: false,
            control_plane: None,
            workers: None,
            roll_everything: false,
            force: false,
            rolls_for_names: false,
            rotates: false,
            leaves_gossip: false,
        }
    }

    pub(super) fn add(&mut self, goal: &Goal) {
        let groups = &self.cluster.groups;
        match goal {
            Goal::RepairEntry(client, otherwise) => self.repair_entry(*client, otherwise),
            Goal::Export => self.export(),
            Goal::Fix => self.fix = Some(self.fix.unwrap_or_default()),
            Goal::ServeNames(more) => self.serve_names(more),
            Goal::RenewServers { is_expired } => self.renew_servers(*is_expired),
            Goal::FinishRotation => self.finish_rotation(),
            Goal::DeliverName => self.deliver_name(),
            Goal::DeliverAddresses => self.deliver_addresses(),
            Goal::Prepare => self.prepare = true,
            Goal::RestoreNodeConfigs => self.restore_node_configs(),
            Goal::FirstApply => {
                self.prepare |= groups.coverage == Coverage::Unprepared;
                self.apply = true;
            }
            Goal::FollowNewLoadBalancer => self.follow_new_load_balancer(),
            Goal::AddLoadBalancer => {
                self.edit_spec(SpecEdit::AddLoadBalancer);
                self.render();
                self.follow_new_load_balancer();
            }
            Goal::Migrate => self.migrate(),
            Goal::Wait => self.wait = true,
            Goal::ByHand(Task::NameEndpoint) if self.cluster.endpoint.api == Api::Ambiguous => {
                self.by_hand(Task::ChooseLoadBalancer);
            }
            Goal::ByHand(Task::NameEndpoint) if self.cluster.endpoint.api == Api::NotApplied => {
                self.add(&Goal::FirstApply);
            }
            Goal::ByHand(task) => self.by_hand(task.clone()),
        }
    }

    /// The minor version of the kops that will run the steps.
    pub(super) fn kops_minor(&self) -> u16 {
        if self.by_hand.contains(&Task::UpgradeKops) {
            LAST_TO_MIGRATE
        } else {
            self.cluster.profile.minor()
        }
    }

    fn by_hand(&mut self, task: Task) {
        self.by_hand.insert(task);
    }

    /// A new render makes the prepared files stale, and without them it may drop the addresses.
    fn render(&mut self) {
        let Cluster {
            groups,
            profile,
            endpoint,
            ..
        } = self.cluster;
        (self.render, self.apply) = (true, true);
        self.prepare |= match groups.coverage {
            Coverage::Prepared | Coverage::Stale => true,
            Coverage::Unprepared | Coverage::Unknown => {
                !profile.stores_certificate && endpoint.class.is_some()
            }
            Coverage::NotNeeded | Coverage::Impossible => false,
        };
    }

    fn edit_spec(&mut self, edit: SpecEdit) {
        if self.spec_edits.contains(&edit) {
            return;
        }
        let listed = self.spec_edits.iter_mut().find_map(|known| match known {
            SpecEdit::AddNames(names) => Some(names),
            _ => None,
        });
        match (edit, listed) {
            (SpecEdit::AddNames(more), Some(names)) => {
                *names = San::unique(names.iter().cloned().chain(more));
            }
            (edit, _) => self.spec_edits.push(edit),
        }
    }
}
