//! What a Terraform plan does to the API load balancer itself.

use crate::model::Class;
use crate::sources::terraform::{Balancer, Change, TerraformPlan};

/// Each text is a resource's address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PlannedChange<'a> {
    Keeps,
    CreatesFirst(&'a str),
    /// The load balancer was deleted outside Terraform.
    Recreates(&'a str),
    Replaces(&'a str),
    Swaps {
        old: &'a str,
        new: &'a str,
    },
    Adds {
        old: &'a str,
        new: &'a str,
    },
    Destroys(&'a str),
    /// The plan destroys the NLB of a migration, and keeps the Classic load balancer.
    GivesUp(&'a str),
}

impl<'a> PlannedChange<'a> {
    pub(super) fn of(plan: &'a TerraformPlan) -> Self {
        let find =
            |test: fn(&Change<Balancer>) -> bool| plan.balancers.iter().find(|one| test(one));
        let deleted = find(|one| one.before.is_some() && one.kept().is_none());
        let created = find(|one| one.after.is_some() && one.kept().is_none());
        let kept = find(|one| one.kept().is_some());
        let class = |one: Option<&Change<Balancer>>| Some(one?.before.as_ref()?.class);
        match [deleted, created, kept].map(|one| Some(one?.address.as_str())) {
            [None, None, _] => Self::Keeps,
            [None, Some(new), None] if plan.has_lost_balancer => Self::Recreates(new),
            [None, Some(new), None] => Self::CreatesFirst(new),
            [Some(old), Some(new), _] if old == new => Self::Replaces(old),
            [Some(old), Some(new), _] => Self::Swaps { old, new },
            [None, Some(new), Some(old)] => Self::Adds { old, new },
            [Some(old), None, _] => match (class(deleted), class(kept)) {
                // The end of a migration: the NLB is already the API.
                (Some(Class::Classic), Some(_)) => Self::Keeps,
                (_, Some(Class::Classic)) => Self::GivesUp(old),
                _ => Self::Destroys(old),
            },
        }
    }
}
