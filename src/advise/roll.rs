//! Rolling updates: which groups, in which order, and whether they can be drained.

use std::collections::BTreeSet;

use super::commands::Commands;
use super::requests::{Nodes, RollReason, StepRequest, StepRequests};
use super::step::{Action, CloudOnly, Findings, NextStep, Roll, RollPurpose};
use crate::kops::{Groups, Role, RollFlags};
use crate::model::{Cloud, San};
use crate::resolve::{Client, Cluster, Servers, SignIn};

/// All the rolls that are needed of one role, as one.
struct Merged {
    /// `None` for every group.
    role: Option<Role>,
    groups: Groups,
    reasons: Vec<RollReason>,
    findings: Findings,
}

pub(super) fn rolls(requests: &StepRequests<'_>) -> Vec<NextStep> {
    let cluster = requests.cluster;
    let commands = Commands::new(cluster, &cluster.profile);
    let [mut control_plane, workers, mut everything] =
        [Some(Role::ControlPlane), Some(Role::Node), None]
            .map(|role| merged(requests, &commands, role));
    let has_reason = |roll: &Option<Merged>, reason| {
        roll.as_ref()
            .is_some_and(|roll| roll.reasons.contains(&reason))
    };
    let rotates = has_reason(&everything, RollReason::Rotation);
    let only = |roll: &Option<Merged>, reasons: &[RollReason]| {
        roll.as_ref()
            .is_none_or(|roll| roll.reasons.iter().all(|reason| reasons.contains(reason)))
    };

    let workers_are_out = match only(&workers, &[RollReason::Age, RollReason::Upgrade]) {
        true => CloudOnly::No,
        false => workers_are_out(requests),
    };
    // Workers that cannot join go first, so that the control plane can be drained and validated.
    // But up to kops 1.35 they cannot join before the control plane has the addresses too, and no
    // kubelet may be newer than an API server.
    let are_stranded = workers_are_out != CloudOnly::No
        && !only(&workers, &[RollReason::Pending, RollReason::Age])
        && !cluster.profile.applied_rules().control_plane_has_addresses
        && !cluster.giving_up.returns_to_gossip;
    // Only the control plane's certificate shows the workers' age, so it is renewed last.
    let are_aged =
        has_reason(&workers, RollReason::Age) && !cluster.instances.control_plane.are_outdated();
    let is_behind = cluster
        .workers
        .as_ref()
        .is_some_and(|workers| workers.skew.is_some());
    let workers_go_first = (are_stranded || are_aged) && !raises_kubernetes(requests) && !is_behind;
    let is_every_worker = workers
        .as_ref()
        .is_some_and(|roll| roll.groups == Groups::Workers);
    let cloud_only = if is_api_out_of_reach(requests, rotates) {
        CloudOnly::ApiIsOutOfReach
    } else if is_every_worker && !workers_go_first {
        workers_are_out
    } else {
        CloudOnly::No
    };
    if cloud_only.is_set() && control_plane.is_none() {
        control_plane = everything.as_ref().map(|all| Merged {
            role: Some(Role::ControlPlane),
            groups: commands.control_plane(),
            reasons: all.reasons.clone(),
            findings: all.findings.clone(),
        });
    }

    let step = |roll: Merged, cloud_only: CloudOnly| {
        // The launch templates stay as they are, so kops sees nothing to replace.
        let is_unmarked = |reason: &RollReason| {
            matches!(
                reason,
                RollReason::NameOutsideUserData | RollReason::Age | RollReason::Expired
            )
        };
        let force = roll.reasons.iter().any(is_unmarked);
        let role = roll.role;
        let purpose = match (role, roll.reasons.as_slice()) {
            (Some(Role::Node), [RollReason::Age, ..]) => RollPurpose::Renew,
            (Some(Role::Node), [RollReason::Pending]) => RollPurpose::Pending,
            _ => RollPurpose::Plain,
        };
        let step = roll_step(
            cluster,
            &commands,
            &roll.groups,
            Roll {
                role,
                cloud_only,
                purpose,
            },
            force,
        );
        NextStep {
            findings: roll.findings,
            ..step
        }
    };
    // This roll replaces every node, so it stands for all other rolls.
    if has_reason(&everything, RollReason::Expired)
        && let Some((roll, findings)) = everything
            .take()
            .zip(requests.behind(|request| matches!(request, StepRequest::Roll(..))))
    {
        return vec![step(Merged { findings, ..roll }, CloudOnly::ApiIsDown)];
    }
    let has_new_load_balancer = requests.has(&StepRequest::NewLoadBalancer);
    let control_plane = control_plane.map(|roll| {
        let is_name = |reason: &RollReason| {
            matches!(reason, RollReason::Name | RollReason::NameOutsideUserData)
        };
        let is_for_names = roll.reasons.iter().all(is_name)
            && !has_new_load_balancer
            && cluster.migration_underway().is_none()
            && !installs(requests);
        let (action, command) = commands.install(&[], has_new_load_balancer);
        let install = NextStep::new(action, command, roll.findings.clone());
        let roll = step(roll, cloud_only);
        // Nodes that serve are not replaced undrained where a certificate alone would do.
        let (first, second) = match cloud_only {
            CloudOnly::ApiIsOutOfReach if !rotates => (install, Some(roll)),
            _ => (roll, is_for_names.then_some(install)),
        };
        NextStep {
            alternative: second.map(Box::new),
            ..first
        }
    });
    let workers = workers.map(|roll| step(roll, workers_are_out));
    let everything = everything.map(|roll| step(roll, CloudOnly::No));
    let in_order = if workers_go_first {
        [workers, control_plane, everything]
    } else {
        [control_plane, workers, everything]
    };
    in_order.into_iter().flatten().collect()
}

pub(super) fn roll_step(
    cluster: &Cluster<'_>,
    commands: &Commands<'_>,
    groups: &Groups,
    mut roll: Roll,
    force: bool,
) -> NextStep {
    if cluster.profile.other_cloud == Some(Cloud::Scaleway) {
        roll.cloud_only = CloudOnly::Scaleway;
    }
    let is_behind_nlb =
        roll.purpose == RollPurpose::BehindNlb && cluster.profile.other_cloud.is_none();
    let flags = RollFlags {
        force,
        cloud_only: roll.cloud_only.is_set(),
        is_behind_nlb,
    };
    NextStep::of(Action::Roll(roll), commands.rolling_update(groups, flags))
}

/// Whether the apply among these steps brings a later Kubernetes.
pub(super) fn raises_kubernetes(requests: &StepRequests<'_>) -> bool {
    requests.cluster.groups.kubernetes_before.is_some() && requests.has(&StepRequest::Apply)
}

fn merged(
    requests: &StepRequests<'_>,
    commands: &Commands<'_>,
    role: Option<Role>,
) -> Option<Merged> {
    let of_role = |request: &StepRequest| {
        let StepRequest::Roll(nodes, reason) = request else {
            return None;
        };
        let (own, group) = match nodes {
            Nodes::ControlPlane => (Some(Role::ControlPlane), None),
            Nodes::ControlPlaneGroup(name) => (Some(Role::ControlPlane), Some(name.clone())),
            Nodes::Workers => (Some(Role::Node), None),
            Nodes::WorkerGroup(name) => (Some(Role::Node), Some(name.clone())),
            Nodes::All => (None, None),
        };
        (own == role).then_some((group, *reason))
    };
    let findings = requests.behind(|request| of_role(request).is_some())?;
    let (names, reasons): (Vec<_>, _) = requests.iter().filter_map(of_role).unzip();
    let groups = match (names.into_iter().collect::<Option<BTreeSet<_>>>(), role) {
        (Some(names), _) => Groups::Named(names.into_iter().collect()),
        (None, Some(Role::Node)) => Groups::Workers,
        (None, Some(_)) => commands.control_plane(),
        (None, None) => Groups::All,
    };
    Some(Merged {
        role,
        groups,
        reasons,
        findings,
    })
}

fn installs(requests: &StepRequests<'_>) -> bool {
    requests
        .iter()
        .any(|request| matches!(request, StepRequest::Install(_)))
}

fn workers_are_out(requests: &StepRequests<'_>) -> CloudOnly {
    let cluster = requests.cluster;
    let hold_addresses = cluster.profile.applied_rules().workers_need_addresses;
    match requests.has(&StepRequest::NewLoadBalancer) {
        // Workers that hold the old load balancer's addresses lose the API with it.
        true if hold_addresses => CloudOnly::WorkersAreOut,
        true => CloudOnly::No,
        false if cluster.groups.workers_may_serve => CloudOnly::IfWorkersAreOut,
        false => CloudOnly::WorkersAreOut,
    }
}

/// Whether kops will be unable to verify the API, whatever the steps before the roll achieve.
fn is_api_out_of_reach(requests: &StepRequests<'_>, rotates: bool) -> bool {
    let Cluster {
        served,
        clients,
        ca,
        ..
    } = requests.cluster;
    let profile = &requests.cluster.profile;
    if rotates {
        let has_own_client =
            !profile.rolls_through_kubeconfig() || requests.has(&StepRequest::Export);
        let cannot_sign_in = |client: &Client<'_>| client.sign_in == SignIn::NotTrustedYet;
        return matches!(
            ca.servers,
            Servers::EarlierCa {
                is_distrusted: true
            }
        ) || clients.iter().any(cannot_sign_in)
            || (!has_own_client && !clients.iter().all(Client::connects));
    }
    let is_unserved = |name: &San| {
        served.unserved.contains(name)
            || (served.chains.is_empty() && served.unstored.contains(name))
    };
    let works_without = |client: &Client<'_>| {
        client.connects() && !client.is_stale() && client.entry.fields.tls_server_name.is_empty()
    };
    !profile.honours_tls_server_name()
        && !installs(requests)
        && (requests.has(&StepRequest::NewLoadBalancer)
            || (served.api_name.as_ref().is_some_and(is_unserved)
                && !clients.iter().any(works_without)))
}
