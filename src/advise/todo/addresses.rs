//! What it takes to get the load balancer's name and addresses to the instance groups.

use std::collections::BTreeSet;

use super::{LAST_TO_MIGRATE, Scope, Todo};
use crate::advise::SpecEdit;
use crate::diagnose::Task;
use crate::kops::DnsMode;
use crate::model::Class;
use crate::resolve::{Addresses, Api, Cluster, ConfigHash, Coverage, NodeGroup};

impl Todo<'_> {
    pub(super) fn deliver_name(&mut self) {
        let Cluster { served, groups, .. } = self.cluster;
        match &served.api_name {
            Some(name) if served.unlisted.contains(name) => {
                self.edit_spec(SpecEdit::AddNames(vec![name.clone()]));
                self.render();
            }
            _ => {
                let scope = self.deliver(groups.api_nodes());
                self.rolls_for_names = (self.control_plane.is_none() || self.rolls_for_names)
                    && !served.unserved.is_empty();
                self.control_plane = wider(self.control_plane.take(), scope);
            }
        }
    }

    pub(super) fn deliver_addresses(&mut self) {
        let Cluster {
            groups, profile, ..
        } = self.cluster;
        let scope = self.deliver(groups.workers());
        // Up to kops 1.35 kops-controller's certificate needs those addresses too.
        if scope.is_some() && profile.applied_rules().control_plane_has_addresses {
            self.control_plane = Some(Scope::All);
        }
        self.workers = wider(self.workers.take(), scope);
    }

    /// Gets what they lack to the `groups` of one role, and returns those to roll afterwards.
    fn deliver<'b>(
        &mut self,
        groups: impl Iterator<Item = &'b NodeGroup> + Clone,
    ) -> Option<Scope> {
        let is_behind = |group: &NodeGroup| {
            group.applied.is_stale()
                || (group.rendered.is_stale() && group.applied == Addresses::Unknown)
        };
        for group in groups.clone() {
            if group.rendered.is_stale()
                || (group.rendered == Addresses::Unknown && group.applied.is_stale())
            {
                self.supply_addresses(Some(group));
            }
            self.apply |= is_behind(group);
        }
        let behind: Vec<_> = groups.clone().filter(|group| is_behind(group)).collect();
        if behind.is_empty() || self.cluster.endpoint.address().is_none() {
            return None;
        }
        let has_healthy = groups
            .into_iter()
            .any(|group| group.applied == Addresses::Present);
        let names: Option<BTreeSet<_>> = behind.iter().map(|group| group.name.clone()).collect();
        Some(match names {
            Some(names) if has_healthy => Scope::Only(names),
            _ => Scope::All,
        })
    }

    /// By `prepare` where it can, and else by a second render where that works.
    pub(super) fn supply_addresses(&mut self, group: Option<&NodeGroup>) {
        let Cluster {
            groups,
            profile,
            endpoint,
            ..
        } = self.cluster;
        let is_uncovered = group.is_some_and(|group| group.is_uncovered);
        if !is_uncovered && !matches!(groups.coverage, Coverage::Impossible | Coverage::NotNeeded) {
            return self.prepare = true;
        }
        // kops finds an NLB's addresses only in a VPC that it did not make.
        let render_works = group.is_none_or(|group| group.role.serves_api())
            || profile.other_cloud.is_some()
            || profile.spec.as_ref().is_some_and(|spec| spec.vpc.is_some());
        match group.and_then(|group| group.name.clone()) {
            _ if render_works && endpoint.api == Api::NotApplied => self.by_hand(Task::CheckAgain),
            _ if render_works => self.render(),
            Some(name) if is_uncovered => {
                let is_listed = |task: &&Task| matches!(task, Task::CoverGroups(_));
                let listed = self.by_hand.iter().find(is_listed).cloned();
                let mut names = match listed.and_then(|task| self.by_hand.take(&task)) {
                    Some(Task::CoverGroups(names)) => names,
                    _ => Vec::new(),
                };
                if !names.contains(&name) {
                    names.push(name);
                }
                self.by_hand(Task::CoverGroups(names));
            }
            _ => {
                self.by_hand(Task::UnblockPrepare);
                self.prepare = true;
            }
        }
    }

    pub(super) fn restore_node_configs(&mut self) {
        self.apply = true;
        for group in &self.cluster.groups.all {
            match &group.config {
                ConfigHash::Edited(resource) => drop(self.replace.insert(resource.clone())),
                ConfigHash::RenderDamaged => self.render(),
                ConfigHash::Unknown | ConfigHash::Matches | ConfigHash::HalfApplied => {}
            }
        }
    }

    pub(super) fn follow_new_load_balancer(&mut self) {
        let Cluster {
            groups,
            profile,
            next_rules: rules,
            ..
        } = self.cluster;
        (self.apply, self.new_load_balancer) = (true, true);
        if !rules.certificate_has_name {
            return;
        }
        if profile.stores_certificate {
            self.force = true;
        } else if profile.other_cloud.is_some()
            || (groups.coverage == Coverage::Impossible && !self.render)
        {
            return self.by_hand(Task::CheckAgain);
        } else {
            self.prepare |= groups.coverage != Coverage::Prepared;
        }
        self.control_plane = Some(Scope::All);
        if rules.workers_need_addresses {
            self.workers = Some(Scope::All);
        }
    }

    pub(super) fn migrate(&mut self) {
        let Cluster {
            profile, endpoint, ..
        } = self.cluster;
        if profile
            .version
            .as_ref()
            .is_none_or(|version| version.minor < LAST_TO_MIGRATE)
        {
            self.by_hand(Task::UpgradeKops);
        }
        let is_on_aws = profile.other_cloud.is_none();
        let asked_for = profile
            .spec
            .as_ref()
            .and_then(|spec| spec.class)
            .or(endpoint.class);
        match asked_for {
            None if is_on_aws => self.edit_spec(SpecEdit::AddLoadBalancer),
            Some(Class::Classic) if is_on_aws => self.edit_spec(SpecEdit::UseNlb),
            _ => {}
        }
        if profile.dns() == DnsMode::Gossip {
            self.edit_spec(SpecEdit::UseNoDns);
        }
        (self.render, self.prepare, self.apply) = (true, is_on_aws, true);
        self.new_load_balancer = is_on_aws && endpoint.class != Some(Class::Network);
        self.roll_everything = true;
        if self.new_load_balancer && profile.applied_dns() == DnsMode::Gossip {
            (self.leaves_gossip, self.workers) = (true, Some(Scope::All));
        }
    }
}

fn wider(one: Option<Scope>, other: Option<Scope>) -> Option<Scope> {
    match (one, other) {
        (Some(Scope::Only(these)), Some(Scope::Only(those))) => Some(Scope::Only(&these | &those)),
        (Some(_), Some(_)) => Some(Scope::All),
        (one, other) => one.or(other),
    }
}
