//! Stage four: a resolved [`Cluster`] becomes steps. No I/O, and no wording.
//!
//! [`plan`] gives the steps that `fix` takes, each with what it expects to find. The kubeconfig
//! comes first, so that kubectl works even when a later step fails.

mod certificate;
mod endpoint;
mod entry;
mod kubeconfig;
pub(crate) mod overrides;
mod step;

pub(crate) use certificate::{RELOADS_FROM, Unissuable, store_write};
pub(crate) use endpoint::connection;
pub(crate) use entry::Unmovable;
pub(crate) use kubeconfig::{SecretField, edits};
pub(crate) use step::{Gate, KubeconfigEdit, NodeInstall, NodeWork, Step, StoreWrite};

use crate::model::Repair;
use crate::resolve::{Cluster, Denial, Permission};
use crate::sources::node::Node;

/// What `fix` would do for one cluster.
#[derive(Debug, Default)]
pub(crate) struct Plan {
    pub(crate) steps: Vec<Step>,
    pub(crate) refusals: Vec<Refusal>,
    pub(crate) omissions: Vec<Omission>,
}

/// A repair that is needed and that a safety rule forbids.
#[derive(Debug)]
pub(crate) enum Refusal {
    Everything(Denial),
    Entry(String, SecretField),
    Store(Unissuable),
    Node(Node, Unissuable),
}

/// A repair that kopsan lacks the means for.
#[derive(Debug)]
pub(crate) enum Omission {
    Entry(String, Unmovable),
    StoreNotRead,
}

pub(crate) fn plan(cluster: &Cluster<'_>) -> Plan {
    let mut plan = Plan::default();
    if cluster.readings.failure.is_some() {
        return plan;
    }
    if let Permission::Denied(denial) = &cluster.ca.permission {
        plan.refusals.push(Refusal::Everything(denial.clone()));
        return plan;
    }
    let options = cluster.options;
    if options.repairs(Repair::Cert) {
        certificate::store(cluster, &mut plan);
        certificate::nodes(cluster, &mut plan);
    }
    if options.repairs(Repair::Kubeconfig) {
        let installs = plan.steps.iter().any(|step| matches!(step, Step::Node(_)));
        let (mut first, mut last) = (Vec::new(), Vec::new());
        for client in &cluster.clients {
            match kubeconfig::edits(cluster, client, installs) {
                Ok(edits) => {
                    first.extend(edits.first.map(Step::Kubeconfig));
                    last.extend(edits.once_served.map(Step::Kubeconfig));
                }
                Err(Unmovable::HoldsSecret(field)) => plan
                    .refusals
                    .push(Refusal::Entry(client.entry.name.clone(), field)),
                Err(why) => plan
                    .omissions
                    .push(Omission::Entry(client.entry.name.clone(), why)),
            }
        }
        plan.steps.splice(..0, first);
        plan.steps.extend(last);
    }
    plan
}
