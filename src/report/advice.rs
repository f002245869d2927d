//! Puts next steps into words. `next_steps`, `remedy` and `owed` are all made from them.

use super::step_ids::id;
use super::tasks::by_hand;
use super::types::{self, NextStep};
use crate::advise::{self, Action, CloudOnly, Roll, RollPurpose};
use crate::kops::{Role, SpecEdit};
use crate::model::{ClassicStage, Cloud, Pause};
use crate::resolve::{Cluster, Coverage, Listed, Templates};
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
        Action::Fix { .. } | Action::FixAfterApply | Action::MoveKubeconfig => Some("fix"),
        Action::AwaitNlb => Some("fix --wait 15m"),
        Action::Migrate => Some("migrate"),
        Action::Install { .. } => Some("fix --via ssh"),
        Action::Wait | Action::WaitForNlb => Some("check --wait 15m"),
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
        id: id(&step.action).to_owned(),
        summary: inert(&summary),
        command: (step.command.as_ref()).map(|command| inert(&command.to_string())),
        pauses: step.pauses(cluster),
        edits: match &step.action {
            Action::EditSpec(edits) => edits.iter().flat_map(fields).collect(),
            _ => Vec::new(),
        },
        cloudonly_if_workers_are_out: matches!(&step.action, Action::Roll(roll) if roll.cloud_only == CloudOnly::IfWorkersAreOut),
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
            let edits: Vec<_> = edits.iter().map(|edit| spec_edit(cluster, edit)).collect();
            let place = match cluster
                .workspace
                .read()
                .is_some_and(|read| read.is_kops_provider)
            {
                true => "the kops_cluster resource, under the provider's names for these fields",
                false => "the cluster spec",
            };
            return format!("In {place}, {}", edits.join(", and "));
        }
        Action::Roll(one) => return roll(cluster, one),
        Action::Prepare(Some(ClassicStage::Keep)) => {
            "Have Terraform keep the Classic load balancer beside the NLB, and give nodes the API's address"
        }
        Action::Prepare(Some(ClassicStage::Switch)) => {
            "Have Terraform move the API's DNS records to the NLB"
        }
        Action::Prepare(Some(ClassicStage::Detach)) => {
            "Have Terraform take the control plane off the Classic load balancer"
        }
        Action::Prepare(Some(ClassicStage::Delete)) => {
            "Have Terraform delete the Classic load balancer"
        }
        Action::ApplyToLoadBalancer => {
            "Make the load balancer alone first, so that no server has to be made twice"
        }
        Action::ApplyToControlPlane => {
            "Apply to the control plane alone, since no kubelet may be newer than an API server"
        }
        Action::ApplyWithPause(Pause::InternalApiRecord) => {
            "Apply; this deletes the record of api.internal, so workers are cut off from the API until \
             the next step is done"
        }
        Action::ApplyWithPause(Pause::NlbReplaced) => {
            "Apply; this replaces the NLB, so the API is down until the new one serves, and the gate \
             needs --allow lb-will-change"
        }
        Action::ApplyWithPause(_) => {
            "Apply; clients of the ACM certificate are cut off from here on"
        }
        Action::ApplyAndEndGossip => {
            "Apply, and do not stop before the workers are replaced: old workers can no longer follow a \
             new control plane node"
        }
        Action::GoBack(_) => "Go back, so that the Classic load balancer serves its clients again",
        Action::RemoveFiles => {
            "Remove kopsan's files, which keep a Classic load balancer that is gone"
        }
        Action::WaitForNlb => "Wait until the NLB serves",
        Action::MoveKubeconfig if !cluster.secrets_on_classic().is_empty() => {
            let names = list(cluster.secrets_on_classic());
            return format!(
                "Point the Secrets that still name the Classic load balancer at the NLB: {names}"
            );
        }
        Action::MoveKubeconfig => "Point your kubeconfig at the NLB",
        Action::BalanceAcrossZones => {
            "Have the Classic load balancer use every zone, so that none of its addresses fails while a node is replaced"
        }
        Action::AwaitNlb => "Wait until the NLB serves, and point the kubeconfig at it",
        Action::Detach
            if (cluster.instances.dangling.iter())
                .any(|one| matches!(one.listed, Listed::TargetGroup(_))) =>
        {
            "Take that target group off the group"
        }
        Action::Detach => "Take that load balancer off the group",
        Action::RefreshState => "Record that in Terraform's state",
        Action::Uncordon => {
            "If a rolling update has stalled, let pods onto the control plane node that it cordoned"
        }
        Action::DeleteLoadBalancer => {
            "Delete the earlier load balancer, which cuts off any client that still uses it"
        }
        Action::Migrate => "See where the migration stands, and what its next step is",
        Action::Check => "Run kopsan check again for the steps that are left",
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
        Action::Export if profile.exports_credentials_on_request() => {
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
            "Put a new certificate on the running API nodes, with no restart (--via takes pod, ssh or ssm)"
        }
        Action::Install { restarts: true } => {
            "Put a new certificate on the API nodes, and restart their API servers in turn"
        }
        Action::Prepare(None) if cluster.groups.coverage == Coverage::Stale => {
            "Make kopsan's files match the render"
        }
        Action::Prepare(None) => "Have Terraform give nodes the API's address",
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

fn spec_edit(cluster: &Cluster<'_>, edit: &SpecEdit) -> String {
    match edit {
        SpecEdit::AddNames(names) => format!("add {} to spec.additionalSans", list(names)),
        SpecEdit::AddLoadBalancer => {
            "set spec.api.loadBalancer to {class: Network, type: Public or Internal}".to_owned()
        }
        SpecEdit::RemoveAcmCertificate => {
            "remove spec.api.loadBalancer.sslCertificate and any sslPolicy, which kops 1.36 refuses on a Classic \
             load balancer and which its workers cannot verify on an NLB; from the next apply, clients that \
             trust that certificate or use port 8443 are cut off until they have a new kubeconfig".to_owned()
        }
        SpecEdit::RemoveInternalApi => {
            let effect = if cluster.profile.applied_dns().is_hosted() {
                "; workers are cut off from the API for some minutes after the next apply"
            } else {
                ""
            };
            format!("remove spec.api.loadBalancer.useForInternalApi, which kops refuses with an internal NLB{effect}")
        }
        SpecEdit::KeepKubernetes(version) => format!(
            "set spec.kubernetesVersion back to {version} until the migration is done, since no kubelet may be newer than an API server"
        ),
        SpecEdit::KeepDns(dns) => format!("set spec.topology.dns.type back to {dns}, since it is too early to change it"),
        SpecEdit::KeepClassic => "set spec.api.loadBalancer.class back to Classic until the API's nodes are of a type that an NLB can target".to_owned(),
        SpecEdit::BalanceAcrossZones => "set spec.api.loadBalancer.crossZoneLoadBalancing to true".to_owned(),
        SpecEdit::Remove(field) => format!("remove {field}"),
        SpecEdit::UseNlb => "set spec.api.loadBalancer.class to Network".to_owned(),
        SpecEdit::UseNoDns => {
            "set spec.topology.dns.type to None (the cluster keeps its name)".to_owned()
        }
    }
}

fn fields(edit: &SpecEdit) -> Vec<types::SpecEdit> {
    let one = |field: &str, value: Option<&str>| types::SpecEdit {
        field: field.to_owned(),
        value: value.map(inert),
    };
    let (class, dns) = ("spec.api.loadBalancer.class", "spec.topology.dns.type");
    match edit {
        SpecEdit::AddNames(names) => names
            .iter()
            .map(|name| one("spec.additionalSans", Some(&name.to_string())))
            .collect(),
        SpecEdit::AddLoadBalancer | SpecEdit::UseNlb => vec![one(class, Some("Network"))],
        SpecEdit::UseNoDns => vec![one(dns, Some("None"))],
        SpecEdit::RemoveAcmCertificate => vec![
            one("spec.api.loadBalancer.sslCertificate", None),
            one("spec.api.loadBalancer.sslPolicy", None),
        ],
        SpecEdit::RemoveInternalApi => vec![one("spec.api.loadBalancer.useForInternalApi", None)],
        SpecEdit::BalanceAcrossZones => vec![one(
            "spec.api.loadBalancer.crossZoneLoadBalancing",
            Some("true"),
        )],
        SpecEdit::Remove(field) => vec![one(field, None)],
        SpecEdit::KeepClassic => vec![one(class, Some("Classic"))],
        SpecEdit::KeepDns(applied) => vec![one(dns, Some(&applied.to_string()))],
        SpecEdit::KeepKubernetes(version) => {
            vec![one("spec.kubernetesVersion", Some(&version.to_string()))]
        }
    }
}

fn roll(
    cluster: &Cluster<'_>,
    Roll {
        role,
        cloud_only,
        purpose,
    }: &Roll,
) -> String {
    let what = match role {
        _ if *purpose == RollPurpose::PublishInternalName => "Replace one control plane node",
        None if *cloud_only == CloudOnly::ApiIsDown => "Replace every node",
        None => "Replace each node that needs it",
        Some(Role::Node) => "Replace the workers",
        Some(Role::ControlPlane | Role::ApiServer) => "Replace the control plane",
    };
    let how = match (cloud_only, role) {
        (CloudOnly::No, _) => "",
        (CloudOnly::IfWorkersAreOut, Some(Role::ControlPlane | Role::ApiServer)) => {
            " (if no worker is Ready, add --cloudonly, which skips draining)"
        }
        (CloudOnly::IfWorkersAreOut, _) => {
            " (if the old workers are not Ready, add --cloudonly, which skips draining)"
        }
        (CloudOnly::WorkersAreOut, Some(Role::Node)) => ", which cannot join; this skips draining",
        (CloudOnly::WorkersAreOut, _) => {
            "; with no workers kops cannot validate, so this skips draining"
        }
        (CloudOnly::ApiIsOutOfReach, _) => {
            "; kops cannot reach the API until then, so this skips draining"
        }
        (CloudOnly::ApiIsDown, _) => {
            ", since all of a node's certificates expire in the same month; kops cannot validate such a \
             node, so this skips draining, and the API is down until the new ones serve"
        }
        (CloudOnly::Scaleway, _) => "; on Scaleway this skips draining",
    };
    let why = match purpose {
        RollPurpose::Plain | RollPurpose::BehindNlb => "",
        RollPurpose::Renew => {
            ", whose kubelet certificates expire in the same month as the API server's"
        }
        RollPurpose::PublishInternalName => {
            " that needs it, so that api.internal is published for the workers"
        }
        RollPurpose::LeaveGossip => " first, while gossip still runs",
        RollPurpose::Pending if cluster.instances.workers.are_outdated() => {
            " that run an earlier launch template"
        }
        RollPurpose::Pending => " that run an earlier launch template, if there are any",
    };
    // What is applied no longer shows whether it raised the version.
    let unless = match (purpose, cluster.instances.control_plane) {
        (RollPurpose::Pending | RollPurpose::Renew, Templates::Unknown)
        | (RollPurpose::Renew, Templates::Denied) => {
            "; if the last apply raised kubernetesVersion, the control plane goes first"
        }
        _ => "",
    };
    let pause = if *role != Some(Role::Node)
        && cluster.instances.is_control_plane_single
        && *cloud_only != CloudOnly::ApiIsDown
    {
        "; with one control plane node, the API is down until its replacement serves"
    } else {
        ""
    };
    format!("{what}{why}{how}{unless}{pause}")
}
