//! Puts steps into words: what each does, its diff, and how long its change stays.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Step, StepKind, StepStatus};
use crate::apply::{StepOutcome, Undone};
use crate::kops::{CERTIFICATE_FOLDER, NAMESPACE};
use crate::model::api_node::{Node, Transport};
use crate::model::{EntryChange, Origin, SecretForm};
use crate::pki::{Certificate, Reissue, Renewal};
use crate::plan::{self, KubeconfigEdit, NodeInstall, NodeTask};
use crate::resolve::Cluster;
use crate::support::words::{inert, list, moment, without_password};
use crate::support::yaml::Value;

pub(super) fn describe(
    cluster: &Cluster<'_>,
    step: &plan::Step,
    outcome: Option<&StepOutcome>,
) -> Step {
    let mut step = match step {
        plan::Step::Kubeconfig(edit) => kubeconfig(edit),
        plan::Step::Store(write) => {
            let target = write.keys.join("issued/master").to_string();
            Step {
                diff: names_diff(&write.reissue),
                lasts: Some(match cluster.served.unlisted.as_slice() {
                    [] => "This change is permanent. Each master loads the certificate when it next starts.".to_owned(),
                    names => format!(
                        "The next `kops update cluster` replaces this certificate, unless spec.additionalSans lists {}.",
                        list(names)
                    ),
                }),
                ..blank(
                    StepKind::StoreCertificate,
                    format!("Store a certificate for the same key in {target}"),
                    target,
                )
            }
        }
        plan::Step::Node(install) => node(cluster, install),
    };
    (step.status, step.detail) = match outcome {
        None => (StepStatus::Planned, None),
        Some(StepOutcome::Done) => (StepStatus::Done, None),
        Some(StepOutcome::Failed(error)) => (StepStatus::Failed, Some(error.to_string())),
        Some(StepOutcome::Skipped) => (
            StepStatus::Skipped,
            Some("it was not touched, because another step failed".to_owned()),
        ),
    };
    made_inert(step)
}

pub(super) fn describe_undone(undone: &Undone) -> Step {
    made_inert(Step {
        status: undone.status,
        diff: undone.change.as_ref().map(fields_diff).unwrap_or_default(),
        warning: undone.warning.map(str::to_owned),
        detail: undone.detail.clone(),
        ..blank(undone.kind, undone.summary.clone(), undone.target.clone())
    })
}

fn kubeconfig(edit: &KubeconfigEdit) -> Step {
    let until = match edit.origin {
        Origin::Secret(_) => "the Secret is written again",
        Origin::File(_) | Origin::Stdin => "the next export",
    };
    let for_whom = match edit.change.after.tls_server_name.as_str() {
        "" => "",
        _ => ", for clients that honour tls-server-name",
    };
    let lasts = format!("This stays until {until}{for_whom}.");
    let when = if edit.gate.is_some() {
        ", once the name is served"
    } else {
        ""
    };
    let summary = format!(
        "Edit entry {:?} in {}{when}",
        edit.change.entry, edit.origin
    );
    let unverified = (!edit.is_verified).then(|| {
        "these values are not verified, since no handshake has shown that they work".to_owned()
    });
    let EntryChange { before, after, .. } = &edit.change;
    let is_argo_cd =
        matches!(&edit.origin, Origin::Secret(secret) if secret.form == SecretForm::ArgoCd);
    let moves_argo_cd = (is_argo_cd && before.server != after.server).then(|| {
        format!(
            "Argo CD Applications and AppProjects that name this cluster by its URL, {}, will not follow; give them the new URL, or name the cluster with destination.name",
            without_password(&before.server)
        )
    });
    Step {
        diff: fields_diff(&edit.change),
        lasts: Some(lasts),
        warning: joined([unverified, moves_argo_cd]),
        ..blank(StepKind::EditKubeconfig, summary, edit.origin.to_string())
    }
}

fn node(cluster: &Cluster<'_>, NodeInstall { node, task }: &NodeInstall) -> Step {
    let step = |summary| blank(StepKind::InstallCertificate, summary, node.to_string());
    let (summary, reissue, caution) = match task {
        NodeTask::Unreadable(_) => {
            let warning =
                Some("this node could not be read, so the repair will stop here".to_owned());
            return Step {
                warning,
                ..step(format!("Install a certificate on {node}"))
            };
        }
        NodeTask::Known(work) => {
            let path = &work.file.path;
            let summary = if work.reissue.changes_anything() {
                format!("Install a certificate for the same key on {node}, as {path}")
            } else {
                format!("Have {node} serve the certificate that is already in {path}")
            };
            (
                summary,
                &work.reissue,
                work.restart_beside.as_deref().map(restart_warning),
            )
        }
        NodeTask::ThroughPod(work) => {
            let summary = format!(
                "Run a pod on {node}, and install a certificate for the same key if the node needs one"
            );
            (summary, &work.example, pod_warning(node))
        }
    };
    let short = (reissue.renewal == Some(Renewal::ThirtyDays))
        .then(|| "replace this node soon, because its other certificates expire too".to_owned());
    let lasts = if cluster.profile.stores_certificate {
        "The node keeps this certificate until it reboots and loads the one in the state store."
    } else {
        "The node keeps this certificate until it reboots or is replaced, and makes its own."
    };
    Step {
        diff: names_diff(reissue),
        lasts: Some(lasts.to_owned()),
        warning: joined([caution, short]),
        ..step(summary)
    }
}

fn restart_warning(others: &[(Node, u16)]) -> String {
    match others.len() {
        0 => "this is the only API server, so the API will be down while it restarts".to_owned(),
        1 => "this API server restarts while the other one stays up".to_owned(),
        more => format!("this API server restarts while the other {more} stay up"),
    }
}

/// `None` unless the node is reached through a pod.
fn pod_warning(node: &Node) -> Option<String> {
    let Transport::Pod(access) = &node.transport else {
        return None;
    };
    Some(format!(
        "a pod in {NAMESPACE} runs the image {} as root, and can read all of {CERTIFICATE_FOLDER}, which holds the keys of the API server, its service accounts, its etcd client and its kubelet client, and any encryption configuration",
        access.image
    ))
}

/// A step has one field for all of its warnings.
fn joined<const N: usize>(warnings: [Option<String>; N]) -> Option<String> {
    warnings
        .into_iter()
        .flatten()
        .reduce(|all, next| format!("{all}; {next}"))
}

fn fields_diff(change: &EntryChange) -> Vec<String> {
    let line = |sign: char, key: &str, value: Value<'_>| {
        let shown = match value {
            Value::Text("") | Value::Bool(false) => return None,
            Value::Bool(true) => "true".to_owned(),
            Value::Text(data) if key.ends_with("-data") => {
                let cas = Certificate::all_in(&BASE64_STANDARD.decode(data).unwrap_or_default());
                format!(
                    "<{}>",
                    list(cas.iter().map(|ca| format!("CA {:.16}", ca.fingerprint())))
                )
            }
            Value::Text(text) => without_password(text),
        };
        Some(format!("{sign} {key}: {shown}"))
    };
    change
        .values()
        .flat_map(|(key, old, new)| [line('-', key, old), line('+', key, new)])
        .flatten()
        .collect()
}

fn names_diff(reissue: &Reissue) -> Vec<String> {
    let old = reissue.original.certificate();
    let mut lines = vec![format!("  {}", list(&old.names))];
    lines.extend(reissue.added.iter().map(|name| format!("+ {name}")));
    if let Some(renewal) = reissue.renewal {
        let by = if renewal == Renewal::ThirtyDays {
            "30 days"
        } else {
            "its original lifetime"
        };
        lines.push(format!("- expires {}", moment(old.not_after)));
        lines.push(format!("+ extended by {by}, never past the CA"));
    }
    lines
}

fn blank(kind: StepKind, summary: String, target: String) -> Step {
    Step {
        kind,
        summary,
        target,
        status: StepStatus::Planned,
        diff: Vec::new(),
        lasts: None,
        warning: None,
        detail: None,
    }
}

fn made_inert(step: Step) -> Step {
    Step {
        summary: inert(&step.summary),
        target: inert(&step.target),
        diff: step.diff.iter().map(|line| inert(line)).collect(),
        warning: step.warning.as_deref().map(inert),
        detail: step.detail.as_deref().map(inert),
        ..step
    }
}
