//! A journal record, as the steps that take it back.

use time::OffsetDateTime;

use crate::apply::journal::{KubeconfigLocation, KubeconfigRecord, Record};
use crate::model::api_node::Transport;
use crate::model::{EntryChange, StepKind, StepStatus};
use crate::pki::{Certificate, Validity};

/// One change to take back, and what came of that.
pub(crate) struct Undone {
    pub(crate) cluster: String,
    pub(crate) kind: StepKind,
    pub(crate) target: String,
    pub(crate) summary: String,
    pub(crate) change: Option<EntryChange>,
    pub(crate) warning: Option<&'static str>,
    pub(crate) status: StepStatus,
    pub(crate) detail: Option<String>,
}

pub(super) fn steps(record: &Record) -> Vec<Undone> {
    match record {
        Record::EditKubeconfig(record) => entries(record),
        Record::StartPods(_) => Vec::new(),
        Record::StoreCertificate(record) => {
            let addition = &record.addition;
            let target = addition.keys.join("issued/master").to_string();
            let summary = format!("Remove certificate {} from {target}", addition.id);
            vec![Undone {
                warning: expiry_warning(&addition.previous),
                ..planned(&record.cluster, StepKind::StoreCertificate, target, summary)
            }]
        }
        Record::InstallCertificate(record) => {
            let target = record.node.to_string();
            let mut summary = format!("Restore {} on {target}", record.path);
            if let Transport::Pod(access) = &record.node.transport {
                summary += &format!(", through a pod that runs {}", access.image);
            }
            if record.restarts {
                summary += ", and restart its API server";
            }
            vec![Undone {
                warning: expiry_warning(&record.before),
                ..planned(
                    &record.cluster,
                    StepKind::InstallCertificate,
                    target,
                    summary,
                )
            }]
        }
    }
}

fn entries(record: &KubeconfigRecord) -> Vec<Undone> {
    let target = match &record.location {
        KubeconfigLocation::File(path) => path.display().to_string(),
        KubeconfigLocation::Secret { origin, .. } => origin.to_string(),
    };
    let mut steps = Vec::new();
    for one in &record.changes {
        let summary = format!("Restore entry {:?} in {target}", one.change.entry);
        let is_insecure = one.change.before.insecure_skip_tls_verify;
        steps.push(Undone {
            change: Some(one.change.reversed()),
            warning: is_insecure.then_some("this switches TLS verification off again"),
            ..planned(
                &one.cluster,
                StepKind::EditKubeconfig,
                target.clone(),
                summary,
            )
        });
    }
    steps
}

fn planned(cluster: &str, kind: StepKind, target: String, summary: String) -> Undone {
    Undone {
        cluster: cluster.to_owned(),
        kind,
        target,
        summary,
        change: None,
        warning: None,
        status: StepStatus::Planned,
        detail: None,
    }
}

fn expiry_warning(pem: &str) -> Option<&'static str> {
    let leaf = Certificate::all_in(pem.as_bytes()).into_iter().next()?;
    (leaf.validity(OffsetDateTime::now_utc()) == Validity::Expired)
        .then_some("this restores an expired certificate")
}
