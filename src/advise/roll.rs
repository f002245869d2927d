//! Rolling updates: which groups, in which order, and whether they can be drained.

use std::collections::BTreeSet;

use super::commands::Commands;
use super::needs::{Cause, Need, Needs, Nodes};
use super::step::{Action, CloudOnly, Findings, NextStep, Roll, RollPurpose};
use crate::kops::{Groups, Role, RollFlags};
use crate::model::{Cloud, San};
use crate::resolve::{Client, Cluster, Servers, SignIn};

/// All the rolls that are needed of one role, as one.
struct Merged {
    /// `None` for every group.
    role: Option<Role>,
    groups: Groups,
    causes: Vec<Cause>,
    findings: Findings,
}

pub(super) fn rolls(needs: &Needs<'_>) -> Vec<NextStep> {
    let cluster = needs.cluster;
    let commands = Commands::new(cluster, &cluster.profile);
    let [mut control_plane, workers, mut everything] =
        [Some(Role::ControlPlane), Some(Role::Node), None]
            .map(|role| merged(needs, &commands, role));
    let has_cause = |roll: &Option<Merged>, cause| {
        roll.as_ref()
            .is_some_and(|roll| roll.causes.contains(&cause))
    };
    let rotates = has_cause(&everything, Cause::Rotation);
    let only = |roll: &Option<Merged>, causes: &[Cause]| {
        roll.as_ref()
            .is_none_or(|roll| roll.causes.iter().all(|cause| causes.contains(cause)))
    };

    let workers_are_out = match only(&workers, &[Cause::Age, Cause::Upgrade]) {
        true => CloudOnly::No,
        false => workers_are_out(needs),
    };
    // Workers that cannot join go first, so that the control plane can be drained and validated.
    // But up to kops 1.35 they cannot join before the control plane has the addresses too, and no
    // kubelet may be newer than an API server.
    let are_stranded = workers_are_out != CloudOnly::No
        && !only(&workers, &[Cause::Pending, Cause::Age])
        && !cluster.profile.applied_rules().control_plane_has_addresses;
    // Only the control plane's certificate shows the workers' age, so it is renewed last.
    let are_aged =
        has_cause(&workers, Cause::Age) && !cluster.instances.control_plane.are_outdated();
    let is_behind = cluster
        .workers
        .as_ref()
        .is_some_and(|workers| workers.skew.is_some());
    let workers_go_first = (are_stranded || are_aged) && !raises_kubernetes(needs) && !is_behind;
    let is_every_worker = workers
        .as_ref()
        .is_some_and(|roll| roll.groups == Groups::Workers);
    let cloud_only = if is_api_out_of_reach(needs, rotates) {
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
            causes: all.causes.clone(),
            findings: all.findings.clone(),
        });
    }

    let step = |roll: Merged, cloud_only: CloudOnly| {
        // The launch templates stay as they are, so kops sees nothing to replace.
        let is_unmarked = |cause: &Cause| {
            matches!(
                cause,
                Cause::NameOutsideUserData | Cause::Age | Cause::Expired
            )
        };
        let force = roll.causes.iter().any(is_unmarked);
        let role = roll.role;
        let purpose = match (role, roll.causes.as_slice()) {
            (Some(Role::Node), [Cause::Age, ..]) => RollPurpose::Renew,
            (Some(Role::Node), [Cause::Pending]) => RollPurpose::Pending,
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
    if has_cause(&everything, Cause::Expired)
        && let Some((roll, findings)) = everything
            .take()
            .zip(needs.behind(|need| matches!(need, Need::Roll(..))))
    {
        return vec![step(Merged { findings, ..roll }, CloudOnly::ApiIsDown)];
    }
    let has_new_load_balancer = needs.has(&Need::NewLoadBalancer);
    let control_plane = control_plane.map(|roll| {
        let is_name = |cause: &Cause| matches!(cause, Cause::Name | Cause::NameOutsideUserData);
        let is_for_names = roll.causes.iter().all(is_name)
            && !has_new_load_balancer
            && cluster.migration_underway().is_none()
            && !installs(needs);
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
pub(super) fn raises_kubernetes(needs: &Needs<'_>) -> bool {
    needs.cluster.groups.kubernetes_before.is_some() && needs.has(&Need::Apply)
}

fn merged(needs: &Needs<'_>, commands: &Commands<'_>, role: Option<Role>) -> Option<Merged> {
    let of_role = |need: &Need| {
        let Need::Roll(nodes, cause) = need else {
            return None;
        };
        let (own, group) = match nodes {
            Nodes::ControlPlane => (Some(Role::ControlPlane), None),
            Nodes::ControlPlaneGroup(name) => (Some(Role::ControlPlane), Some(name.clone())),
            Nodes::Workers => (Some(Role::Node), None),
            Nodes::WorkerGroup(name) => (Some(Role::Node), Some(name.clone())),
            Nodes::All => (None, None),
        };
        (own == role).then_some((group, *cause))
    };
    let findings = needs.behind(|need| of_role(need).is_some())?;
    let (names, causes): (Vec<_>, _) = needs.iter().filter_map(of_role).unzip();
    let groups = match (names.into_iter().collect::<Option<BTreeSet<_>>>(), role) {
        (Some(names), _) => Groups::Named(names.into_iter().collect()),
        (None, Some(Role::Node)) => Groups::Workers,
        (None, Some(_)) => commands.control_plane(),
        (None, None) => Groups::All,
    };
    Some(Merged {
        role,
        groups,
        causes,
        findings,
    })
}

fn installs(needs: &Needs<'_>) -> bool {
    needs.iter().any(|need| matches!(need, Need::Install(_)))
}

fn workers_are_out(needs: &Needs<'_>) -> CloudOnly {
    let cluster = needs.cluster;
    let hold_addresses = cluster.profile.applied_rules().workers_need_addresses;
    match needs.has(&Need::NewLoadBalancer) {
        // Those that hold the old load balancer's addresses lose the API with it.
        true if hold_addresses => CloudOnly::WorkersAreOut,
        true => CloudOnly::No,
        false if cluster.groups.workers_may_serve => CloudOnly::IfWorkersAreOut,
        false => CloudOnly::WorkersAreOut,
    }
}

/// Whether kops will be unable to verify the API, whatever the steps before the roll achieve.
fn is_api_out_of_reach(needs: &Needs<'_>, rotates: bool) -> bool {
    let Cluster {
        served,
        clients,
        ca,
        ..
    } = needs.cluster;
    let profile = &needs.cluster.profile;
    if rotates {
        let has_own_client = !profile.rolls_through_kubeconfig() || needs.has(&Need::Export);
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
        && !installs(needs)
        && (needs.has(&Need::NewLoadBalancer)
            || (served.api_name.as_ref().is_some_and(is_unserved)
                && !clients.iter().any(works_without)))
}
