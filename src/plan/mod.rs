//! Stage three: the evidence becomes steps, each with what it expects to find. No I/O.
//!
//! The kubeconfig comes first, so that kubectl works even when a later step fails.

mod certificate;
mod endpoint;
mod kubeconfig;
mod step;

pub(crate) use endpoint::connection;
pub(crate) use step::{Gate, KubeconfigEdit, NodeInstall, NodeWork, Step, StoreWrite};

use crate::diagnose::{self, Evidence};
use crate::options::Repair;

/// What `fix` would do for one cluster.
#[derive(Debug, Default)]
pub(crate) struct Plan {
    pub(crate) steps: Vec<Step>,
    /// Repairs that are needed and that a safety rule forbids.
    pub(crate) refusals: Vec<String>,
    pub(crate) notes: Vec<String>,
    /// What kops and Terraform will still be owed afterwards.
    pub(crate) owed: Option<String>,
}

pub(crate) fn plan(evidence: &Evidence<'_>) -> Plan {
    let mut plan = Plan::default();
    if evidence.failure().is_some() {
        return plan;
    }
    if let Some(reason) = diagnose::forbids_writes(evidence) {
        plan.refusals
            .push(format!("Nothing is written, because {reason}."));
        return plan;
    }
    if evidence.options.repairs(Repair::Cert) {
        certificate::store(evidence, &mut plan);
        certificate::nodes(evidence, &mut plan);
    }
    let installs = plan.steps.iter().any(|step| matches!(step, Step::Node(_)));
    let stores = plan.steps.iter().any(|step| matches!(step, Step::Store(_)));
    let is_unserved = !evidence.unserved(&evidence.wanted_names()).is_empty()
        || (stores && evidence.served().is_empty());
    let is_delivered = stores
        || evidence
            .records
            .stored()
            .is_none_or(|stored| stored.lacks(&evidence.wanted_names()).is_empty());
    plan.owed = diagnose::owed(evidence, is_unserved && is_delivered && !installs);
    if evidence.options.repairs(Repair::Kubeconfig) {
        let (first, last) = kubeconfig::edits(evidence, installs, &mut plan.notes);
        plan.steps
            .splice(..0, first.into_iter().map(Step::Kubeconfig));
        plan.steps.extend(last.into_iter().map(Step::Kubeconfig));
    }
    plan
}
