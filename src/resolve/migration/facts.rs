//! What the earlier conclusions say about a migration.

use super::status::Evidence::{EarlierPhase, FailedHandshake, Files, PartlyApplied, Seen};
use super::status::Status::{self, Done, Due, NotNeeded, Unknown};
use super::table::Facts;
use super::wiring::Wiring;
use crate::kops::{DnsMode, Spec};
use crate::model::{Class, ClassicStage, NodeKind, San};
use crate::resolve::{
    Context, Count, Instances, NodeGroups, PlanEffect, PlannedChange, Preparation, Served, Servers,
    Templates, Workers,
};

pub(crate) struct Sources<'a> {
    pub(crate) context: &'a Context<'a, 'a>,
    pub(crate) served: &'a Served<'a>,
    pub(crate) servers: Servers,
    pub(crate) groups: &'a NodeGroups,
    pub(crate) instances: &'a Instances<'a>,
    pub(crate) workers: Option<&'a Workers<'a>>,
    pub(crate) plan: Option<&'a PlanEffect<'a>>,
}

impl Sources<'_> {
    /// Where neither AWS nor the state was read, the files and `--classic` tell.
    pub(super) fn leaves_classic(&self) -> bool {
        let (groups, endpoint) = (self.groups, self.context.endpoint);
        let wanted = groups.prepared().and_then(Preparation::stage);
        let mut stages = groups.classic_stage.into_iter().chain(wanted);
        let is_in_files = self.files_predate_nlb() || stages.any(|one| one < ClassicStage::Delete);
        endpoint.classic.is_some()
            || self.is_applied_classic()
            || (is_in_files && endpoint.selection().is_none())
    }

    fn is_applied_classic(&self) -> bool {
        let Context {
            profile, endpoint, ..
        } = *self.context;
        let class = match (endpoint.address(), &profile.applied_spec) {
            (None, Some(spec)) if profile.other_cloud.is_none() => spec.class,
            _ => endpoint.class,
        };
        class == Some(Class::Classic)
    }

    fn files_predate_nlb(&self) -> bool {
        self.groups
            .prepared()
            .is_some_and(|one| one.files.are_from_before_nlb())
    }

    /// A spec with the NLB alone counts, since a Classic load balancer can be left before gossip is.
    pub(super) fn is_edited(&self) -> bool {
        let Context {
            seen,
            profile,
            endpoint,
            ..
        } = *self.context;
        let terraform = seen.records.terraform.read();
        let declared = terraform.and_then(|one| Some(one.declared.as_ref()?.class));
        match (
            self.plan,
            profile.spec.as_ref().map_or(declared, |spec| spec.class),
        ) {
            _ if !self.leaves_classic() => profile.dns() != DnsMode::Gossip,
            (Some(plan), _) if matches!(plan.load_balancer, PlannedChange::GivesUp(_)) => false,
            (Some(plan), _) if plan.stage.or(plan.goes_back_to).is_some() => true,
            (_, Some(class)) => class == Class::Network,
            (_, None) => endpoint.kept_classic().is_some(),
        }
    }

    pub(super) fn is_rendered(&self) -> bool {
        let Context { seen, profile, .. } = *self.context;
        let choice = |spec: &Spec| (spec.class, spec.dns);
        let rendered = seen.records.rendered().and_then(|one| one.spec.as_ref());
        self.plan.is_some() || rendered.map(choice) == profile.spec.as_ref().map(choice)
    }

    pub(super) fn are_all_nodes_old(&self) -> bool {
        let are_old = |role: Templates| role.old().is_some_and(|old| old.some == old.of);
        !self.which_servers_are_new().contains(&true)
            && are_old(self.instances.control_plane)
            && (are_old(self.instances.workers) || !self.context.profile.cluster.is_gossip())
    }

    pub(super) fn facts(&self, wiring: Wiring) -> Facts {
        let (profile, groups) = (self.context.profile, self.groups);
        let has_stages = self.leaves_classic() && groups.has_classic_stages;
        let if_staged = |status| if has_stages { status } else { NotNeeded };
        let knows_addresses =
            groups.applied_names.is_some() || !profile.applied_rules().workers_need_addresses;
        let are_all_new = self.which_servers_are_new().into_iter().min();
        Facts {
            keep: self.keep(wiring.keep),
            nlb: match (wiring.nlb, self.servers) {
                _ if profile.other_cloud.is_some() => NotNeeded,
                (Done(_), Servers::Unusable(_) | Servers::PartlyForeign | Servers::Foreign) => {
                    Due(FailedHandshake)
                }
                (status, _) => status,
            },
            switch: if_staged(wiring.switch),
            detach: if_staged(wiring.detach),
            workers: self.old_workers(),
            control_plane: self.instances.control_plane.old(),
            workers_move: match self.is_edited() {
                true => profile.gives_workers_addresses(),
                // A spec that is back at gossip after `keep` will leave it again.
                false => [profile.dns(), profile.applied_dns()].contains(&DnsMode::Gossip),
            },
            are_servers_new: are_all_new.filter(|are_new| knows_addresses || !are_new),
            in_files: groups.classic_stage,
            planned: self.plan.and_then(|plan| plan.stage),
        }
    }

    pub(super) fn old_workers(&self) -> Option<Count> {
        let kinds = [NodeKind::Karpenter, NodeKind::Worker].into_iter();
        let others = kinds.filter_map(|kind| self.older_than_nlb(kind));
        Some(
            others.fold(self.instances.workers.old()?, |sum, more| Count {
                some: sum.some + more.some,
                of: sum.of + more.of,
            }),
        )
    }

    /// Of the Nodes of this kind that are in no group, and so have no template version to go by.
    pub(super) fn older_than_nlb(&self, kind: NodeKind) -> Option<Count> {
        let made = self.context.endpoint.live()?.created?;
        let workers = self.workers.filter(|workers| workers.has_instances)?;
        let old = workers
            .outside_groups(kind)
            .filter(|node| node.created < Some(made));
        Some(Count {
            some: old.count(),
            of: workers.outside_groups(kind).count(),
        })
    }

    /// `wired` is what the groups show. The same apply must also have reached the nodes' configurations.
    fn keep(&self, wired: Status) -> Status {
        let Context {
            profile, endpoint, ..
        } = *self.context;
        let mut covered = self.groups.all.iter().filter(|one| one.uncovered.is_none());
        let is_partial = profile.applied_dns() != profile.dns()
            || (profile.applied_rules().certificate_has_name
                && covered.any(|one| one.applied.is_stale()));
        match wired {
            _ if !self.is_edited() => Due(EarlierPhase),
            // With gossip alone to leave, the table ends with that apply.
            _ if !self.leaves_classic() => Due(Seen),
            Unknown(_) if self.files_predate_nlb() && endpoint.nlb.is_none() => Due(Files),
            Unknown(_) if self.is_applied_classic() => Due(Seen),
            Done(_) if is_partial => Due(PartlyApplied),
            status => status,
        }
    }

    /// Whether each served certificate is from after `keep`. `fix --via` may add the NLB's name to an
    /// old node's, but never its IP addresses.
    fn which_servers_are_new(&self) -> Vec<bool> {
        let Context {
            profile, endpoint, ..
        } = *self.context;
        let others = [&profile.default_names(), profile.additional_sans()].concat();
        let mut marks = self.groups.applied_names.clone().unwrap_or_default();
        marks.retain(|name| matches!(name, San::Ip(_)) && !others.contains(name));
        let has_name = profile.applied_rules().certificate_has_name;
        marks.extend(endpoint.nlb.iter().filter(|_| has_name).map(San::from));
        let chains = self.served.chains.iter().filter(|_| !marks.is_empty());
        chains
            .map(|chain| chain.leaf.lacks(&marks).is_empty())
            .collect()
    }
}
