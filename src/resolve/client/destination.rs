//! What a kubeconfig entry's server stands for: the API, an earlier load balancer, or neither.

use std::net::IpAddr;
use std::sync::Arc;

use super::trust::accepts;
use crate::kops::Selection;
use crate::model::{Address, Host};
use crate::observe::{self, Trust};
use crate::pki::Chain;
use crate::resolve::context::Context;
use crate::resolve::endpoint::Api;
use crate::sources::probe::Probe;

/// What the entry's server stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Destination {
    Api,
    /// Another name for the same addresses.
    AliasOfApi,
    /// An AWS load balancer that is not the API's.
    FormerLoadBalancer,
    /// kops's DNS record, while a migration keeps it on the Classic load balancer.
    RecordOnClassic,
    /// A name that resolves to this superseded load balancer.
    AliasOf(Host),
    /// The API's public name, which DNS sends to something other than the cluster.
    Elsewhere,
    Other,
}

pub(super) fn destination(seen: &observe::ProbedEntry, context: &Context<'_, '_>) -> Destination {
    let endpoint = context.endpoint;
    let Some(Address { host, .. }) = seen.entry.address() else {
        return Destination::Other;
    };
    let leads_to = |other: Option<&Host>| other.is_some_and(|other| host.leads_to(other));
    if leads_to(endpoint.host()) || leads_to(endpoint.load_balancer_host.as_ref()) {
        return Destination::Api;
    }
    if host.load_balancer_region().is_some() {
        let is_former = match endpoint.selection() {
            Some(Selection::Several(all)) if !endpoint.is_from_flag() => {
                !all.iter().any(|one| host.leads_to(&one.host))
            }
            _ => endpoint.load_balancer_host.is_some(),
        };
        return if is_former {
            Destination::FormerLoadBalancer
        } else {
            Destination::Other
        };
    }
    let own_ips = seen.probe.iter().flat_map(|probe| &probe.ips);
    let shares = |ips: &Vec<IpAddr>| own_ips.clone().any(|ip| ips.contains(ip));
    if seen.at_api.iter().any(|probe| shares(&probe.ips)) {
        return Destination::AliasOfApi;
    }
    let mut superseded = endpoint.superseded.iter();
    let old = superseded.find(|old| context.seen.lookups.get(old).is_some_and(shares));
    let is_kops_record =
        context.profile.is_kops_name(host) && !context.profile.is_unpublished(host);
    match old {
        Some(old) if is_kops_record && endpoint.is_kept_classic(old) => {
            Destination::RecordOnClassic
        }
        Some(old) => Destination::AliasOf(old.clone()),
        None if is_misdirected(seen, host, context) => Destination::Elsewhere,
        None => Destination::Other,
    }
}

/// `host` shares no address with the load balancer. A gateway that the entry verifies is no fault.
fn is_misdirected(seen: &observe::ProbedEntry, host: &Host, context: &Context<'_, '_>) -> bool {
    let Context {
        profile, endpoint, ..
    } = *context;
    let is_public_name = [profile.public_name(), profile.cluster.public_name()].contains(host);
    let has_resolved = |probe: &Arc<Probe>| !probe.ips.is_empty();
    let is_meant = |chain: &Chain| {
        chain
            .leaf
            .names_an_api_server(Some(&profile.internal_name()))
            || (matches!(seen.trust, Trust::Roots(_)) && accepts(seen, chain, context))
    };
    let is_stranger = match (&endpoint.api, seen.chains()) {
        (Api::At { address, .. }, chains) => {
            endpoint.load_balancer_host.as_ref() == Some(&address.host)
                && seen.at_api.iter().any(has_resolved)
                && !chains.iter().any(is_meant)
        }
        (Api::NoneDeclared, chains) => !chains.is_empty() && !chains.iter().any(is_meant),
        _ => false,
    };
    is_public_name && is_stranger && seen.probe.as_ref().is_some_and(has_resolved)
}
