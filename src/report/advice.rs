//! Puts next steps into words. `next_steps`, `remedy` and `owed` are all made from them.

use super::NextStep;
use super::tasks::by_hand;
use crate::advise::{self, Action, CloudOnly, Roll, SpecEdit};
use crate::kops::Role;
use crate::model::Cloud;
use crate::resolve::{Cluster, Coverage};
use crate::support::words::{inert, list};

pub(super) fn worded<'a>(
    cluster: &Cluster<'_>,
    steps: impl Iterator<Item = &'a advise::NextStep>,
) -> Vec<NextStep> {
    steps.map(|step| next_step(cluster, step)).collect()
}

/// Numbered if there are several, with each command indented on a line of its own.
pub(super) fn as_text(steps: &[NextStep]) -> String {
    let mut lines = Vec::new();
    for (step, number) in steps.iter().zip(1..) {
        let number = if steps.len() > 1 {
            format!("{number}. ")
        } else {
            String::new()
        };
        for (step, lead) in [(step, number.as_str())]
            .into_iter()
            .chain(step.alternative.as_deref().map(|one| (one, "")))
        {
            let mark = if step.disruptive { "[disruptive] " } else { "" };
            let summary = &step.summary;
            lines.push(match &step.command {
                Some(command) => format!("{lead}{mark}{summary}:\n  {command}"),
                None => format!("{lead}{mark}{summary}."),
            });
        }
    }
    lines.join("\n")
}

fn next_step(cluster: &Cluster<'_>, step: &advise::NextStep) -> NextStep {
    let mut summary = summary(cluster, &step.action);
    let piped = match step.action {
        _ if step.command.is_some() => None,
        Action::Fix { .. } | Action::FixAfterApply => Some("fix"),
        Action::Install { .. } => Some("fix --via ssh"),
        Action::Wait => Some("check --wait 15m"),
        _ => None,
    };
    if let Some(verb) = piped {
        summary += &format!(": give the same input to kopsan {verb}");
    }
    let alternative = step.alternative.as_ref().map(|other| {
        let summary = match other.action {
            Action::Roll(_) => {
                "Or, only if you cannot reach the nodes, replace them; this kops cannot reach the \
                 API until then, so that skips draining"
            }
            _ if other.is_disruptive() => "Or restart each API server with a new certificate",
            _ if cluster.profile.stores_certificate => {
                "Or put the certificate on the running nodes"
            }
            _ => "Or add the name with no restart, until the node's next boot",
        };
        NextStep {
            summary: summary.to_owned(),
            ..next_step(cluster, other)
        }
    });
    NextStep {
        summary: inert(&summary),
        command: step
            .command
            .as_ref()
            .map(|command| inert(&command.to_string())),
        disruptive: step.is_disruptive(),
        alternative: alternative
            .filter(|other| other.command.is_some())
            .map(Box::new),
    }
}

fn summary(cluster: &Cluster<'_>, action: &Action) -> String {
    let profile = &cluster.profile;
    let text = match action {
        Action::ByHand(task) => return by_hand(cluster, task),
        Action::EditSpec(edits) => {
            let edits: Vec<_> = edits.iter().map(spec_edit).collect();
            return format!("In the cluster spec, {}", edits.join(", and "));
        }
        Action::Roll(one) => return roll(one),
        Action::Render { is_upgraded } => match (is_upgraded, &profile.version) {
            (true, _) => "Render again",
            (false, Some(version)) => {
                return format!(
                    "Render again with kops {version}, since a newer one would upgrade the cluster"
                );
            }
            (false, None) => {
                "Render again with the same kops as last time, since a newer one would upgrade the cluster"
            }
        },
        Action::Wait => "Wait for the load balancer and the control plane to come up",
        Action::Export if profile.minor() >= 19 => {
            "Export a kubeconfig with credentials (or use --auth-plugin for --admin)"
        }
        Action::Export => "Export a kubeconfig with credentials",
        Action::Fix { kubeconfig, store } => match (kubeconfig, store) {
            (true, true) => "Repair the kubeconfig and the stored certificate",
            (true, false) => "Repair the kubeconfig",
            (false, true) => "Repair the stored certificate",
            (false, false) => "Apply this plan",
        },
        Action::Install { restarts: false } => {
            "Put a new certificate on the running API nodes, with no restart (or use --via ssm)"
        }
        Action::Install { restarts: true } => {
            "Put a new certificate on the API nodes, and restart their API servers in turn"
        }
        Action::Prepare if cluster.groups.coverage == Coverage::Stale => {
            "Make kopsan's files match the render"
        }
        Action::Prepare => "Have Terraform give nodes the API's address",
        Action::Apply { rebuilds_on: None } => "Apply",
        Action::Apply {
            rebuilds_on: Some(Cloud::Azure),
        } => {
            "Check that the plan also updates each nodeupconfig blob, then apply; on Azure this \
             reimages every server"
        }
        Action::Apply {
            rebuilds_on: Some(cloud),
        } => {
            return format!("Apply; on {cloud} this recreates every server at once");
        }
        Action::FixAfterApply => "Point the kubeconfig at the new load balancer",
    };
    text.to_owned()
}

fn spec_edit(edit: &SpecEdit) -> String {
    match edit {
        SpecEdit::AddNames(names) => format!("add {} to spec.additionalSans", list(names)),
        SpecEdit::AddLoadBalancer => {
            "set spec.api.loadBalancer to {class: Network, type: Public or Internal}".to_owned()
        }
        SpecEdit::UseNlb => "set spec.api.loadBalancer.class to Network".to_owned(),
        SpecEdit::UseNoDns => {
            "set spec.topology.dns.type to None (the cluster keeps its name)".to_owned()
        }
    }
}

fn roll(Roll { role, cloud_only }: &Roll) -> String {
    let what = match role {
        None => "Replace each node that needs it",
        Some(Role::Node) => "Replace the workers",
        Some(Role::ControlPlane | Role::ApiServer) => "Replace the control plane",
    };
    let how = match (cloud_only, role) {
        (CloudOnly::No, _) => "",
        (CloudOnly::IfWorkersAreOut, _) => {
            " (if no worker is Ready, add --cloudonly, which skips draining)"
        }
        (CloudOnly::WorkersAreOut, Some(Role::Node)) => ", which cannot join; this skips draining",
        (CloudOnly::WorkersAreOut, _) => {
            "; with no workers kops cannot validate, so this skips draining"
        }
        (CloudOnly::ApiIsOutOfReach, _) => {
            "; kops cannot reach the API until then, so this skips draining"
        }
        (CloudOnly::Scaleway, _) => "; on Scaleway this skips draining",
    };
    format!("{what}{how}")
}
