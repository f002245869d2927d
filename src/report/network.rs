//! The words for faults on the way to the API: DNS, the network and the load balancer's targets.

use super::entry::entry_name;
use crate::kops::DnsMode;
use crate::model::{Host, TargetHealth};
use crate::resolve::{Client, Cluster, Destination, Obstacle, Record, Route};
use crate::support::words::list;

const UNPUBLISHED: &str = "dns-controller has not published the real address";

pub(super) fn placeholder(host: &Host) -> String {
    match host.ip() {
        Some(_) => format!("{host} is kops's placeholder address: {UNPUBLISHED}"),
        None => format!("{host} resolves to kops's placeholder, 203.0.113.123: {UNPUBLISHED}"),
    }
}

/// Where the entry's name led, unless that is the load balancer.
pub(super) fn route(cluster: &Cluster<'_>, client: &Client<'_>) -> String {
    let attempt = client
        .attempt()
        .filter(|one| one.target.address.host.name().is_some());
    let ips = list(attempt.iter().flat_map(|one| one.ips));
    let culprit = if client.hosts_line().is_some() {
        "the hosts file"
    } else {
        "DNS"
    };
    match (&client.destination, cluster.endpoint.address()) {
        (Destination::Elsewhere, Some(_)) => format!(
            "; the name resolves to {ips}, which is not an address of the load balancer, so {culprit} is the cause"
        ),
        (Destination::Elsewhere, None) => format!(
            "; the name resolves to {ips}, where something other than an API server answers, so {culprit} is the cause"
        ),
        (Destination::Other, _) if !ips.is_empty() && client.route_is_broken() => {
            format!("; the name resolves to {ips}")
        }
        _ => String::new(),
    }
}

pub(super) fn worker_names(names: &[&Host], record: &Record) -> String {
    let names = list(names);
    let fact = match record {
        Record::Placeholder => {
            format!("DNS still has kops's placeholder, 203.0.113.123, for {names}: {UNPUBLISHED}")
        }
        Record::Foreign(ips) => format!(
            "DNS has {} for {names}, which is neither in the cluster's network nor the load balancer's address",
            list(ips)
        ),
        Record::Astray(ips) => format!(
            "DNS has {} for {names}, and no control plane Node has that address",
            list(ips)
        ),
        Record::AliasGone => format!(
            "DNS has no alias for {names}. Under useForInternalApi that record is Terraform's, and dns-controller does not publish it"
        ),
        Record::OutsideZone(zone) => format!(
            "spec.dnsZone is {zone}, and the cluster is named outside it, so dns-controller publishes no record for {names}"
        ),
        Record::Missing | Record::Plausible | Record::Unknown => {
            format!("DNS has no record for {names}: dns-controller has not published one")
        }
    };
    format!("{fact}. Workers find the control plane that way, so they cannot join")
}

pub(super) fn unresolvable(cluster: &Cluster<'_>, client: &Client<'_>, host: &Host) -> String {
    let is_private = cluster.profile.applied_dns() == DnsMode::Private
        && host.load_balancer_region().is_none()
        && cluster.profile.is_kops_name(host);
    let why = match client.route {
        Route::Unresolvable(why) if is_private => format!("{why}; its DNS zone is private"),
        Route::Unresolvable(why) => why.to_owned(),
        _ if host.is_gossip() => {
            "a .k8s.local name resolves only on the cluster's nodes".to_owned()
        }
        _ => "with dns=none, kops publishes no such name".to_owned(),
    };
    format!("{} names {host}: no such host ({why})", entry_name(client))
}

pub(super) fn cause(obstacle: &Obstacle) -> String {
    match obstacle {
        Obstacle::NameDoesNotResolve | Obstacle::Network => String::new(),
        Obstacle::NoServerInService => "; no API server is in service behind it".to_owned(),
        Obstacle::NoTarget => {
            "; no API server is in service behind it, since it has no registered target".to_owned()
        }
        Obstacle::Restricted {
            is_internal,
            ranges,
        } => {
            let mut text = String::new();
            if *is_internal {
                text += "; the load balancer is internal";
            }
            if !ranges.is_empty() {
                text += &format!("; kubernetesApiAccess admits only {}", list(ranges));
            }
            text
        }
    }
}

pub(super) fn stale_server(cluster: &Cluster<'_>, client: &Client<'_>, host: &Host) -> String {
    let what = match &client.destination {
        Destination::AliasOf(old) => {
            format!("still resolves to {old}, an older load balancer that is to be deleted")
        }
        _ => "is not the API's load balancer".to_owned(),
    };
    let current = cluster.endpoint.load_balancer_host.as_ref();
    let now = current.map(|api| format!("; the API's load balancer is now {api}"));
    format!(
        "{} names {host}, which {what}{}",
        entry_name(client),
        now.unwrap_or_default()
    )
}

pub(super) fn target(target: &TargetHealth) -> String {
    match target.reason.as_str() {
        "" => target.instance.clone(),
        reason => format!("{} ({reason})", target.instance),
    }
}
