//! The DNS names by which workers find the control plane, where kops publishes records.

use std::net::IpAddr;

use super::answers::Answers;
use super::context::Context;
use super::endpoint::{Api, ApiEndpoint};
use super::launches::STARTUP;
use crate::kops::{DnsMode, Profile};
use crate::model::{Host, Node, NodeKind};
use crate::sources::probe::PLACEHOLDERS;

/// What this machine's resolver says of such a name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Record {
    Plausible,
    Placeholder,
    /// The record does not exist, although another name of the cluster in that zone does.
    Missing,
    /// The record's addresses are neither in the cluster's network nor the load balancer's.
    Foreign(Vec<IpAddr>),
    /// The record's addresses that are in the cluster's network, and that no control plane Node has.
    Astray(Vec<IpAddr>),
    /// Under `useForInternalApi` it is Terraform's alias for the load balancer, and that is gone.
    AliasGone,
    /// The spec's `dnsZone` is this one, and the name is not in it.
    OutsideZone(Host),
    /// Workers may see something else, as they do in a private zone.
    Unknown,
}

/// The workers' names, and the public one, which shows whether their zone can be seen from here.
pub(crate) fn names_to_look_up(profile: &Profile, endpoint: &ApiEndpoint) -> Vec<Host> {
    let mut names = names(profile, endpoint);
    if !names.is_empty() {
        names.push(profile.cluster.public_name());
    }
    names
}

/// Empty where workers use no DNS record, or where no name was looked up.
pub(super) fn records(context: &Context<'_, '_>, answers: &Answers<'_>) -> Vec<(Host, Record)> {
    let names = names(context.profile, context.endpoint).into_iter();
    let judged = names.map(|name| (with_cause(&name, context, answers), name));
    let is_probed = context.seen.why_not_probed.is_none();
    let judged = judged.filter(|(record, _)| is_probed || matches!(record, Record::OutsideZone(_)));
    // Without a spec the cluster may have dns=none, and then needs no such record.
    let has_spec = context.profile.applied_spec.is_some();
    let judged = judged.filter(|(record, _)| has_spec || *record == Record::Placeholder);
    judged.map(|(record, name)| (name, record)).collect()
}

fn names(profile: &Profile, endpoint: &ApiEndpoint) -> Vec<Host> {
    if !profile.applied_dns().is_hosted() || endpoint.api == Api::NotApplied {
        return Vec::new();
    }
    let controller = format!("kops-controller.internal.{}", profile.cluster).parse();
    let controller = controller.ok().filter(|_| profile.workers_use_controller());
    [profile.internal_name()]
        .into_iter()
        .chain(controller)
        .collect()
}

fn with_cause(name: &Host, context: &Context<'_, '_>, answers: &Answers<'_>) -> Record {
    let profile = context.profile;
    let spec = profile.applied_spec.as_ref();
    let is_alias =
        spec.is_some_and(|spec| spec.balances_internal_api) && *name == profile.internal_name();
    let zone = spec.and_then(|spec| spec.dns_zone.as_ref());
    let zone = zone.filter(|zone| !format!(".{name}").ends_with(&format!(".{zone}")));
    match (record(name, context), zone) {
        (Record::Plausible, _) if is_alias => Record::Plausible,
        (Record::Plausible, _) => match astray(name, context, answers) {
            ips if ips.is_empty() => Record::Plausible,
            ips => Record::Astray(ips),
        },
        (_, Some(zone)) => Record::OutsideZone(zone.clone()),
        (Record::Missing | Record::Placeholder, _) if is_alias => Record::AliasGone,
        (record, _) => record,
    }
}

/// dns-controller publishes the control plane's own addresses. While a node is new, a record may lag.
fn astray(name: &Host, context: &Context<'_, '_>, answers: &Answers<'_>) -> Vec<IpAddr> {
    let seen = context.seen;
    let servers = answers.nodes.into_iter().flatten();
    let servers = servers.filter(|node| node.kind == NodeKind::ControlPlane);
    let is_new = |node: &Node| {
        node.created
            .is_some_and(|created| context.now - created < STARTUP)
    };
    let own: Vec<_> = servers.clone().flat_map(|node| &node.addresses).collect();
    if context.profile.other_cloud.is_some() || servers.clone().any(is_new) {
        return Vec::new();
    }
    let of_api: Vec<_> = seen
        .api_probes
        .iter()
        .flat_map(|probe| &probe.ips)
        .collect();
    let is_astray = |ip: &&IpAddr| {
        let has_family = own.iter().any(|own| own.is_ipv4() == ip.is_ipv4());
        has_family
            && !ip.is_loopback()
            && !PLACEHOLDERS.contains(ip)
            && !own.contains(ip)
            && !of_api.contains(ip)
    };
    let ips = seen.lookups.get(name).into_iter().flatten();
    let astray: Vec<_> = ips.clone().filter(is_astray).copied().collect();
    // The node that a rolling update has just ended has no Node either.
    let is_one_of_several = astray.len() == 1 && ips.count() > 1;
    let members = context
        .profile
        .applied_spec
        .as_ref()
        .map_or(0, |spec| spec.control_plane_groups.len());
    match is_one_of_several && servers.count() < members {
        true => Vec::new(),
        false => astray,
    }
}

fn record(name: &Host, context: &Context<'_, '_>) -> Record {
    let Context {
        seen,
        profile,
        endpoint,
        ..
    } = *context;
    let Some(ips) = seen.lookups.get(name) else {
        return Record::Unknown;
    };
    let is_public_zone = profile.applied_dns() == DnsMode::Public;
    if ips.is_empty() {
        let others = names_to_look_up(profile, endpoint);
        let mut others = others.iter().filter_map(|other| seen.lookups.get(other));
        let is_zone_seen = is_public_zone && others.any(|ips| !ips.is_empty());
        return if is_zone_seen {
            Record::Missing
        } else {
            Record::Unknown
        };
    }
    if ips.iter().all(|ip| PLACEHOLDERS.contains(ip)) {
        return Record::Placeholder;
    }
    let of_api = seen.api_probes.iter().flat_map(|probe| &probe.ips);
    let of_others = endpoint
        .superseded
        .iter()
        .filter_map(|host| seen.lookups.get(host));
    let of_balancers: Vec<_> = of_api.chain(of_others.flatten()).collect();
    let networks = profile
        .applied_spec
        .iter()
        .flat_map(|spec| &spec.network_cidrs);
    let networks: Vec<_> = networks.collect();
    let may_be_own = |ip: &IpAddr| match ip {
        // A loopback address is this machine's tunnel, and the spec has no range for IPv6.
        IpAddr::V6(_) => true,
        IpAddr::V4(v4) => {
            v4.is_loopback()
                || of_balancers.contains(&ip)
                || networks.iter().any(|network| network.contains(ip))
                || (networks.is_empty() && v4.is_private())
        }
    };
    // With useForInternalApi the name is the load balancer's, whose addresses may not be known.
    let is_comparable = !of_balancers.is_empty() || endpoint.api == Api::NoneDeclared;
    match (ips.iter().any(may_be_own), is_public_zone && is_comparable) {
        (true, _) => Record::Plausible,
        (false, true) => Record::Foreign(ips.clone()),
        (false, false) => Record::Unknown,
    }
}
