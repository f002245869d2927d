//! A resolved [`Cluster`] becomes steps. No I/O, and no wording.
//!
//! [`plan`] gives the steps that `fix` takes, each with what it expects to find. The kubeconfig
//! comes first, so that kubectl works even when a later step fails.

mod certificate;
mod endpoint;
mod entry;
mod kubeconfig;
pub(crate) mod overrides;
mod repairs;
mod requirements;
pub(crate) mod stage;
mod step;

pub(crate) use certificate::store_write;
pub(crate) use endpoint::{Connection, connection};
pub(crate) use entry::Unmovable;
pub(crate) use kubeconfig::{SecretField, edits};
pub(crate) use repairs::{Omission, Plan, Refusal, Unissuable};
pub(crate) use step::{
    Gate, KubeconfigEdit, NodeInstall, NodeTask, NodeWork, PodWork, Step, StoreWrite,
};

use crate::model::{Origin, Repair};
use crate::resolve::{Cluster, Permission, Pin};

pub(crate) fn plan(cluster: &Cluster<'_>) -> Plan {
    let options = cluster.options;
    let region = options.region.as_deref().or(cluster.place.region);
    let mut plan = Plan {
        cluster: cluster.name().clone(),
        region: region.map(str::to_owned),
        key_store: cluster
            .key_store
            .as_ref()
            .map(|store| store.location.clone()),
        pod_access: None,
        steps: Vec::new(),
        refusals: Vec::new(),
        omissions: Vec::new(),
    };
    if cluster.readings.failure.is_some() {
        return plan;
    }
    if let Permission::Denied(denial) = &cluster.ca.permission {
        plan.refusals.push(Refusal::Everything(denial.clone()));
        return plan;
    }
    if options.repairs(Repair::Cert) {
        certificate::store(cluster, &mut plan);
        certificate::nodes(cluster, &mut plan);
    }
    if options.repairs(Repair::Kubeconfig) {
        let installs = plan.steps.iter().any(|step| matches!(step, Step::Node(_)));
        let (mut first, mut last) = (Vec::new(), Vec::new());
        for client in &cluster.clients {
            // A Secret for another cluster is refused alone, so that it does not stop the others.
            if let Some(origin @ Origin::Secret(_)) = &client.entry.origin
                && (client.pin == Pin::AnotherCluster || client.distrust_at_api.is_some())
            {
                plan.refusals.push(Refusal::AnotherCluster(origin.clone()));
                continue;
            }
            match kubeconfig::edits(cluster, client, installs) {
                Ok(edits) => {
                    first.extend(edits.first.map(Step::Kubeconfig));
                    last.extend(edits.once_served.map(Step::Kubeconfig));
                }
                Err(Unmovable::Unanswered(address)) => plan
                    .refusals
                    .push(Refusal::Move(client.entry.name.clone(), address)),
                Err(Unmovable::MayBeAnothers) => plan
                    .refusals
                    .push(Refusal::MayBeAnothers(client.entry.name.clone())),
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
