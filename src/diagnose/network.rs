//! Whether clients get as far as a certificate: DNS, the network, and the load balancer's targets.

use super::{Diagnosis, Fault, Goal, Task, error_unless};
use crate::kops::DnsMode;
use crate::model::FindingId::{
    DnsPlaceholder, EndpointUnreachable, HostsOverride, LbUnhealthy, ServerStale,
    ServerUnresolvable,
};
use crate::model::{Host, Severity, TargetHealth, TargetState};
use crate::resolve::{Api, Client, Cluster, Destination, Migration, Obstacle, Route};

pub(super) fn routes<'a>(cluster: &'a Cluster<'a>, diagnosis: &mut Diagnosis<'a>) {
    for (index, client) in cluster.clients.iter().enumerate() {
        let Some(address) = client.entry.address() else {
            continue;
        };
        let host = &address.host;
        let is_api = client.destination == Destination::Api;
        let move_it = |otherwise: Goal| Goal::RepairEntry(index, Box::new(otherwise));
        match client.route {
            Route::Unpublished | Route::Unresolvable(_) => {
                let is_hopeless = cluster.profile.is_unpublished(host) || client.is_stale();
                let otherwise = match cluster.profile.applied_dns() {
                    _ if is_api => Goal::Wait,
                    _ if is_deleted(cluster) => Task::NameEndpoint.into(),
                    _ if is_hopeless && cluster.endpoint.api == Api::NoneDeclared => {
                        Goal::AddLoadBalancer
                    }
                    _ if is_hopeless => Task::NameEndpoint.into(),
                    DnsMode::Private => Task::ResolveInVpc.into(),
                    _ => Task::CheckDnsRecord.into(),
                };
                diagnosis
                    .error(ServerUnresolvable, Fault::Unresolvable(client, host))
                    .ends_with(if is_api {
                        otherwise
                    } else {
                        move_it(otherwise)
                    })
                    .ends_by_waiting(!is_hopeless);
            }
            Route::Placeholder => {
                diagnosis
                    .error(DnsPlaceholder, Fault::Placeholder(host))
                    .ends_with(move_it(Task::CheckDnsController.into()))
                    .ends_by_waiting(true);
            }
            Route::Unreachable(_, why) => {
                let (leads_to_api, obstacle) = (client.leads_to_api(), client.obstacle.as_ref());
                // An internal load balancer is out of reach by design for someone whose tunnel works.
                let is_bypassed = leads_to_api
                    && cluster.endpoint.is_internal
                    && cluster.clients.iter().any(|other| other.meets_api_server);
                let goal = match &cluster.served.obstacle {
                    Some(_) if leads_to_api => around(cluster, obstacle),
                    _ => move_it(if_unmoved(cluster, client, host)),
                };
                let fault = Fault::Unreachable {
                    address,
                    why,
                    obstacle,
                    client: Some(client),
                };
                let severity = error_unless(is_bypassed, Severity::Info);
                let finding = diagnosis.raise(EndpointUnreachable, severity, fault);
                finding.ends_with(goal).ends_by_waiting(!client.is_stale());
                // A repaired entry would leave every other client of that name where it is.
                if client.destination == Destination::Elsewhere {
                    finding.ends_with(if_unmoved(cluster, client, host));
                }
            }
            Route::NotTried | Route::Answered => {}
        }
        if client.is_stale() {
            let severity = error_unless(client.connects(), Severity::Warning);
            diagnosis
                .raise(ServerStale, severity, Fault::StaleServer(client, host))
                .ends_with(move_it(if_unmoved(cluster, client, host)));
        }
        if let Some(line) = client.hosts_line() {
            let finding = diagnosis.warning(HostsOverride, Fault::HostsOverride(host, line));
            if !is_api {
                finding.ends_with(move_it(Task::CheckDnsRecord.into()));
            }
            finding.ends_with(Task::RemoveHostsLine(line.file.clone(), line.number));
        }
    }
}

/// The API's own address, where no entry leads there yet.
pub(super) fn api_address<'a>(cluster: &'a Cluster<'a>, diagnosis: &mut Diagnosis<'a>) {
    let Some((attempt, obstacle)) = &cluster.served.obstacle else {
        return;
    };
    let address = &attempt.target.address;
    let is_bypassed = !cluster.endpoint.is_from_flag()
        && (cluster.kubeconfig_works()
            || cluster.clients.iter().any(|other| other.meets_api_server));
    let is_said = cluster.clients.iter().any(|client| {
        client.entry.address() == Some(address)
            || (client.leads_to_api() && matches!(client.route, Route::Unreachable(..)))
    });
    let finding = match attempt.route {
        _ if is_bypassed || is_said => return,
        Route::Unresolvable(why) | Route::Unreachable(_, why) => {
            let fault = Fault::Unreachable {
                address,
                why,
                obstacle: Some(obstacle),
                client: None,
            };
            diagnosis
                .error(EndpointUnreachable, fault)
                .ends_with(around(cluster, Some(obstacle)))
        }
        Route::Placeholder => diagnosis
            .error(DnsPlaceholder, Fault::Placeholder(&address.host))
            .ends_with(Task::CheckDnsController),
        Route::NotTried | Route::Unpublished | Route::Answered => return,
    };
    finding.ends_by_waiting(true);
}

pub(super) fn targets<'a>(cluster: &'a Cluster<'a>, diagnosis: &mut Diagnosis<'a>) {
    let Some(targets) = cluster.served.targets else {
        return;
    };
    // An NLB that is starting forwards to all, so a handshake would end a wait too soon.
    if let Some(port) = cluster
        .served
        .starting_port
        .filter(|_| cluster.options.waits && !cluster.migration.iter().any(Migration::awaits_nlb))
    {
        diagnosis
            .error(LbUnhealthy, Fault::NoHealthyTargetYet(port))
            .ends_with(Goal::Wait)
            .ends_by_waiting(true);
    }
    let has = |state| targets.iter().any(|target| target.state == state);
    // A handshake outranks AWS's verdict, since an NLB with no healthy target forwards to all.
    let is_down = !has(TargetState::Healthy)
        && !has(TargetState::Unknown)
        && cluster.served.obstacle.is_some()
        && cluster.served.chains.is_empty();
    // While any server is in service, one that is starting or leaving is a rolling update.
    let counts = |target: &&TargetHealth| {
        let is_booting = has(TargetState::Healthy)
            && cluster.launches.is_starting(&target.instance) == Some(true);
        is_down || (target.state == TargetState::Unhealthy && !is_booting)
    };
    let down: Vec<_> = targets.iter().filter(counts).collect();
    if !down.is_empty() {
        let fault = Fault::UnhealthyTargets {
            down,
            total: targets.len(),
        };
        diagnosis
            .raise(
                LbUnhealthy,
                error_unless(!is_down, Severity::Warning),
                fault,
            )
            .ends_with(around(cluster, Some(&Obstacle::NoServerInService)))
            .ends_by_waiting(true);
    }
}

/// What to do about the entry's own server. The network is blamed only if nothing else explains it.
pub(super) fn if_unmoved(cluster: &Cluster<'_>, client: &Client<'_>, host: &Host) -> Goal {
    let profile = &cluster.profile;
    let is_unexplained = matches!(client.obstacle, None | Some(Obstacle::Network));
    let task = match (&client.destination, client.hosts_line()) {
        (Destination::Elsewhere, Some(line)) => {
            Task::RemoveHostsLine(line.file.clone(), line.number)
        }
        (Destination::Elsewhere, None) if profile.applied_dns() == DnsMode::Private => {
            Task::ResolveInVpc
        }
        (Destination::Elsewhere, None) => Task::CorrectDnsRecord(host.clone()),
        (Destination::AliasOf(_), _) => Task::UpdateDnsRecord,
        (Destination::FormerLoadBalancer, _) => Task::NameEndpoint,
        (Destination::Other, _) if is_deleted(cluster) => Task::NameEndpoint,
        (Destination::Other, _) if is_unexplained && host.is_loopback() => Task::StartTunnel,
        (Destination::Other, _) if is_unexplained && *host == profile.internal_name() => {
            Task::ConnectFromVpc
        }
        (Destination::Other, _) if is_unexplained && host.load_balancer_region().is_none() => {
            Task::CheckAddress
        }
        _ => return around(cluster, client.obstacle.as_ref()),
    };
    task.into()
}

/// The cluster is to have a load balancer, and has none.
pub(super) fn is_deleted(cluster: &Cluster<'_>) -> bool {
    cluster.endpoint.api == Api::NotFound && cluster.endpoint.class.is_some()
}

fn around(cluster: &Cluster<'_>, obstacle: Option<&Obstacle>) -> Goal {
    let states = || {
        cluster
            .served
            .targets
            .into_iter()
            .flatten()
            .map(|target| target.state)
    };
    let is_starting = states().any(|state| state == TargetState::Starting)
        && states().all(|state| state != TargetState::Unhealthy);
    match obstacle {
        _ if cluster.giving_up.has_spec_on_detached => Goal::Migrate,
        Some(Obstacle::NameDoesNotResolve) => Goal::Wait,
        Some(Obstacle::NoTarget) => Task::FindMissingTargets.into(),
        Some(Obstacle::NoServerInService) if is_starting => Goal::Wait,
        Some(Obstacle::NoServerInService) => Task::CheckControlPlane.into(),
        Some(Obstacle::Restricted {
            is_internal: true, ..
        }) => Task::ConnectFromVpc.into(),
        Some(Obstacle::Restricted { .. }) => Task::ConnectFromAllowedRange.into(),
        Some(Obstacle::Network) | None => Task::CheckNetwork.into(),
    }
}
