//! What a Terraform plan does to the API. No other layer judges a plan.

use std::collections::BTreeSet;

use crate::kops::{CONTROLLER_PORT, PASSTHROUGH_PORT, Rules};
use crate::model::{Class, ClassicStage, ClusterName, HTTPS_PORT};
use crate::sources::terraform::{Balancer, Change, Group, TerraformPlan};

use super::context::Context;
use super::planned_change::PlannedChange;

#[derive(Debug)]
pub(crate) struct PlanEffect<'a> {
    pub(crate) load_balancer: PlannedChange<'a>,
    /// The resources whose change takes the control plane off a load balancer that stays.
    pub(crate) detaches: Vec<&'a str>,
    /// The ports in use that it closes on an API load balancer that stays.
    pub(crate) closed_ports: Vec<u16>,
    /// The rules without which the kept Classic load balancer passes nothing on.
    pub(crate) closing_rules: Vec<&'a str>,
    /// etcd's volumes that it deletes or replaces, unless it destroys the whole cluster.
    pub(crate) lost_volumes: Vec<&'a str>,
    /// The stage of a migration that it goes on to, or else the one that it goes back to.
    pub(crate) stage: Option<ClassicStage>,
    pub(crate) goes_back_to: Option<ClassicStage>,
}

impl<'a> PlanEffect<'a> {
    pub(super) fn of(
        plan: &'a TerraformPlan,
        context: &Context<'_, '_>,
        next_rules: Rules,
    ) -> Self {
        let (profile, load_balancer) = (context.profile, PlannedChange::of(plan));
        let is_used = |port: u16| {
            let mut addresses = context
                .seen
                .clients
                .iter()
                .filter_map(|one| one.entry.address());
            addresses.any(|own| own.port == port)
        };
        let is_needed = |port: &u16| match (*port, &profile.spec) {
            (CONTROLLER_PORT, Some(_)) => {
                profile.applied_rules().workers_need_addresses || next_rules.workers_need_addresses
            }
            (PASSTHROUGH_PORT, Some(spec)) => spec.has_acm_certificate || is_used(*port),
            _ => true,
        };
        let stage = stage_of(plan);
        Self {
            detaches: match load_balancer {
                PlannedChange::Keeps => detaches(plan, &profile.cluster),
                _ => Vec::new(),
            },
            load_balancer,
            closed_ports: closed_ports(plan).into_iter().filter(is_needed).collect(),
            closing_rules: closing_rules(plan),
            lost_volumes: lost_volumes(plan),
            stage,
            goes_back_to: way_back_of(plan).filter(|_| stage.is_none()),
        }
    }
}

/// The latest stage whose work the plan does. One that leaves no NLB, as `destroy` does, has none.
pub(super) fn stage_of(plan: &TerraformPlan) -> Option<ClassicStage> {
    let (change, classic, nlb) = both_balancers(plan)?;
    let leaves = |(old, new): (&Group, &Group)| {
        lists(old, classic) && !lists(new, classic) && !new.hides_load_balancers
    };
    let joins = |(old, new): (&Group, &Group)| {
        old.known.target_groups.is_empty() && !new.known.target_groups.is_empty()
    };
    let mut aliases = plan.aliases.iter().filter_map(Change::sides);
    if change.after.is_none() {
        Some(ClassicStage::Delete)
    } else if api_groups(plan).any(leaves) {
        Some(ClassicStage::Detach)
    } else if aliases.any(|(old, new)| *old == classic.host && old != new) {
        Some(ClassicStage::Switch)
    } else {
        (nlb.before.is_none() || api_groups(plan).any(joins)).then_some(ClassicStage::Keep)
    }
}

fn way_back_of(plan: &TerraformPlan) -> Option<ClassicStage> {
    let (_, classic, _) = both_balancers(plan)?;
    let mut aliases = plan.aliases.iter().filter_map(Change::sides);
    if aliases.any(|(old, new)| *new == classic.host && old != new) {
        return Some(ClassicStage::Keep);
    }
    let attaches = |(old, new)| !lists(old, classic) && lists(new, classic);
    api_groups(plan)
        .any(attaches)
        .then_some(ClassicStage::Switch)
}

/// The Classic load balancer that exists before the plan, and the NLB that exists after it.
fn both_balancers(
    plan: &TerraformPlan,
) -> Option<(&Change<Balancer>, &Balancer, &Change<Balancer>)> {
    let is = |side: &Option<Balancer>, class| side.as_ref().is_some_and(|one| one.class == class);
    let classic = plan
        .balancers
        .iter()
        .find(|one| is(&one.before, Class::Classic))?;
    let nlb = plan
        .balancers
        .iter()
        .find(|one| is(&one.after, Class::Network))?;
    Some((classic, classic.before.as_ref()?, nlb))
}

fn api_groups(plan: &TerraformPlan) -> impl Iterator<Item = (&Group, &Group)> {
    let groups = plan.groups.iter().filter_map(Change::sides);
    groups.filter(|(old, _)| old.known.serves_api())
}

fn lists(group: &Group, classic: &Balancer) -> bool {
    let mut names = group.known.load_balancers.iter();
    names.any(|name| classic.ids.contains(name))
}

/// Each group, with a Classic load balancer or a target group that it lists when the plan deletes that.
pub(super) fn orphans(plan: &TerraformPlan) -> Vec<(&Group, &String)> {
    let deleted = plan.balancers.iter().filter_map(Change::deleted);
    let names = deleted
        .filter(|one| one.class == Class::Classic)
        .flat_map(|one| &one.ids);
    let arns = plan
        .target_groups
        .iter()
        .filter_map(|one| one.deleted()?.0.as_ref());
    let deleted: Vec<_> = names.chain(arns).collect();
    // Terraform deletes the load balancer first, and a group may then refuse to let go of it.
    // A plan that only now makes the NLB is stopped for changing the API's name.
    let has_nlb_already = both_balancers(plan).is_none_or(|(.., nlb)| nlb.before.is_some());
    let mut orphans = Vec::new();
    for (old, new) in plan.groups.iter().filter_map(Change::sides) {
        let earlier = old.known.load_balancers.iter().filter(|_| has_nlb_already);
        let listed = earlier
            .chain(&new.known.load_balancers)
            .chain(&new.known.target_groups);
        let listed: BTreeSet<_> = listed.filter(|one| deleted.contains(one)).collect();
        orphans.extend(listed.into_iter().map(|one| (new, one)));
    }
    orphans
}

fn detaches<'a>(plan: &'a TerraformPlan, cluster: &ClusterName) -> Vec<&'a str> {
    let balancers = || plan.balancers.iter().flat_map(|one| &one.before);
    let target_groups = || plan.target_groups.iter().flat_map(|one| &one.before);
    let names = balancers()
        .filter(|one| one.class == Class::Classic)
        .flat_map(|one| &one.ids);
    let arns = target_groups()
        .filter(|one| one.1 == Some(HTTPS_PORT))
        .flat_map(|one| &one.0);
    let api: Vec<_> = names.chain(arns).collect();
    // Where the plan does not show what the API's are called, any one may be the API's.
    let hides_target_groups =
        balancers().any(|one| one.class == Class::Network) && target_groups().count() == 0;
    let is_api = |id: &String| {
        api.is_empty() || api.contains(&id) || (hides_target_groups && id.starts_with("arn:"))
    };
    let may_be_attached = |group: &Group| {
        let mut listed = group
            .known
            .load_balancers
            .iter()
            .chain(&group.known.target_groups);
        listed.any(is_api) || group.hides_load_balancers || group.hides_target_groups
    };
    let groups = plan.groups.iter().filter(|change| {
        (change.sides()).is_some_and(|(old, new)| {
            old.known.serves_api() && may_be_attached(old) && !may_be_attached(new)
        })
    });
    // Deleting one detaches the group, even if the group now lists that load balancer itself.
    let attachments = plan.attachments.iter().filter(|change| {
        change.deleted().is_some_and(|(group, target)| {
            let has_role = |role| group.ends_with(&format!(".{role}.{cluster}"));
            (has_role("masters") || has_role("apiservers")) && is_api(target)
        })
    });
    let addresses = groups
        .map(|one| &one.address)
        .chain(attachments.map(|one| &one.address));
    addresses.map(String::as_str).collect()
}

fn lost_volumes(plan: &TerraformPlan) -> Vec<&str> {
    let groups = plan.groups.iter().map(|one| one.after.is_none());
    let ends: Vec<_> = groups
        .chain(plan.balancers.iter().map(|one| one.after.is_none()))
        .collect();
    let destroys_all = !ends.is_empty() && !ends.contains(&false);
    let volumes = plan.etcd_volumes.iter().filter(|_| !destroys_all);
    let lost = volumes.filter(|one| one.before.is_some() && one.kept().is_none());
    lost.map(|one| one.address.as_str()).collect()
}

fn closed_ports(plan: &TerraformPlan) -> BTreeSet<u16> {
    let mut closed = BTreeSet::new();
    let staying = plan.balancers.iter().filter(|one| !one.is_replaced);
    for (old, new) in staying.filter_map(Change::sides) {
        let own = |side: &Option<(String, u16)>| {
            side.as_ref()
                .filter(|one| old.ids.contains(&one.0))
                .map(|one| one.1)
        };
        let before = plan.listeners.iter().filter_map(|one| own(&one.before));
        let after = plan.listeners.iter().filter_map(|one| own(&one.after));
        // Ports that only the apply tells are taken to stay.
        let planned = new.ports.as_ref().or(old.ports.as_ref());
        let after = Vec::from_iter(after.chain(planned.into_iter().flatten().copied()));
        let before = before.chain(old.ports.iter().flatten().copied());
        closed.extend(before.filter(|port| !after.contains(port)));
    }
    closed
}

/// Before kops 1.29, the render for an NLB drops every rule of the Classic load balancer's security group.
fn closing_rules(plan: &TerraformPlan) -> Vec<&str> {
    let Some((_, classic, _)) = both_balancers(plan).filter(|(change, ..)| change.after.is_some())
    else {
        return Vec::new();
    };
    let serves = api_groups(plan).any(|(_, new)| lists(new, classic) || new.hides_load_balancers);
    let is_last = |(group, direction): &(String, String)| {
        let mut left = plan.rules.iter().flat_map(|one| &one.after);
        classic.security_groups.contains(group)
            && !left.any(|other| (&other.0, &other.1) == (group, direction))
    };
    let closing = plan
        .rules
        .iter()
        .filter(|one| serves && one.before.as_ref().is_some_and(is_last));
    closing.map(|one| one.address.as_str()).collect()
}

#[cfg(test)]
mod tests;
