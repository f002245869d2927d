//! What answers at the API's address: the servers' certificates and the names that they lack, the
//! load balancer's own certificate, or what is in the way.

use std::net::SocketAddr;

use super::chains::{ends_tls, is_foreign, stored, without_strays};
use super::obstacle::{Obstacle, obstacle};
use super::route::Attempt;
use super::worker_names::{self, Record};
use super::{Answers, Client, ClusterCa, Context};
use crate::kops::CONTROLLER_PORT;
use crate::model::{Host, San, TargetGroup, TargetHealth, TargetState};
use crate::pki::{Certificate, Chain};
use crate::sources::probe::{Probe, ProbeOutcome};

/// More names than this on an ACM certificate are not looked up.
const MAX_ACM_NAMES: usize = 8;

#[derive(Debug)]
pub(crate) struct Served<'a> {
    /// The chains of the cluster's API servers. A server with another CA is left out.
    pub(crate) chains: Vec<&'a Chain>,
    /// The certificate that a control plane node loads when it starts, up to kops 1.18.
    pub(crate) stored: Option<&'a Certificate>,
    /// The API's own name, where the certificate has to carry it.
    pub(crate) api_name: Option<San>,
    /// The API's name, each `--san`, and the spec's `additionalSans`.
    pub(crate) wanted: Vec<San>,
    /// The wanted names that a server lacks, and those that the stored certificate lacks.
    pub(crate) unserved: Vec<San>,
    pub(crate) unstored: Vec<San>,
    /// Wanted names that the spec lacks, so the next node will not have them.
    pub(crate) unlisted: Vec<San>,
    /// The names on the load balancer's ACM certificate, once the system's roots have verified it.
    pub(crate) acm_names: Vec<Host>,
    /// The ACM name that clients should use: it leads to the load balancer, or kops would publish it.
    pub(crate) acm_name: Option<Host>,
    /// `Some` if the API's address was probed and nothing answered.
    pub(crate) obstacle: Option<(Attempt<'a>, Obstacle)>,
    /// Addresses of the load balancer that did not answer, although another did.
    pub(crate) silent: Vec<SocketAddr>,
    /// The health of the load balancer's targets, if it was read from AWS.
    pub(crate) targets: Option<&'a [TargetHealth]>,
    /// The NLB's targets for kops-controller, where workers join through them.
    pub(crate) controller: Option<&'a TargetGroup>,
    /// The port of a target group that has no healthy target yet, while one is starting.
    pub(crate) starting_port: Option<u16>,
    /// Empty unless something other than an API server answered.
    pub(crate) system_roots: &'a [Certificate],
    /// The names by which workers find the control plane.
    pub(crate) worker_names: Vec<(Host, Record)>,
}

impl<'a> Served<'a> {
    pub(super) fn of(
        context: &Context<'a, '_>,
        clients: &[Client<'_>],
        ca: &ClusterCa,
        chains: Vec<&'a Chain>,
        answers: &Answers<'_>,
    ) -> Self {
        let Context {
            seen,
            profile,
            endpoint,
            now,
            ..
        } = *context;
        let mut chains = without_strays(chains, &ca.roots, now);
        chains.retain(|chain| !is_foreign(chain, &ca.roots, context));
        let stored = stored(context);
        let api_name = api_name(context, clients);
        let named = seen.options.sans.iter().chain(profile.additional_sans());
        let wanted = San::unique(api_name.iter().chain(named).cloned());

        let mut kept = profile.default_names();
        kept.extend_from_slice(profile.additional_sans());
        let newest_rules = seen
            .records
            .rendered()
            .map(|render| profile.rules_of(render));
        if newest_rules
            .unwrap_or(profile.applied_rules())
            .certificate_has_name
        {
            kept.extend(endpoint.load_balancer_host.as_ref().map(San::from));
        }
        let lacking = |is_lacking: &dyn Fn(&San) -> bool| {
            wanted
                .iter()
                .filter(|name| is_lacking(name))
                .cloned()
                .collect()
        };
        let acm_names = acm_names(context);
        Self {
            unserved: lacking(&|name| chains.iter().any(|chain| !name.is_among(&chain.leaf.names))),
            unstored: stored
                .map(|stored| stored.lacks(&wanted))
                .unwrap_or_default(),
            unlisted: lacking(&|name| !name.is_among(&kept)),
            acm_name: acm_name(context, &acm_names),
            obstacle: obstacle(context).map(|(probe, obstacle)| (Attempt::of(probe), obstacle)),
            silent: seen
                .api_probes
                .iter()
                .flat_map(|probe| match &probe.outcome {
                    ProbeOutcome::Answered { silent, .. } => silent.clone(),
                    _ => Vec::new(),
                })
                .collect(),
            targets: seen.targets(),
            controller: controller(context),
            starting_port: (seen
                .health()
                .iter()
                .flat_map(|health| &health.target_groups))
            .find(|group| {
                group.healthy() == 0
                    && group
                        .targets
                        .iter()
                        .any(|one| one.state == TargetState::Starting)
            })
            .map(|group| group.port),
            system_roots: &seen.system_roots,
            worker_names: worker_names::records(context, answers),
            acm_names,
            chains,
            stored,
            api_name,
            wanted,
        }
    }
}

fn controller<'a>(context: &Context<'a, '_>) -> Option<&'a TargetGroup> {
    let listeners = &context.endpoint.live()?.listeners;
    let is_open = listeners.is_empty() || listeners.iter().any(|one| one.port == CONTROLLER_PORT);
    let is_used = is_open && context.profile.applied_rules().workers_need_addresses;
    let mut groups = context.seen.health()?.target_groups.iter();
    groups.find(|group| is_used && group.port == CONTROLLER_PORT)
}

fn api_name(context: &Context<'_, '_>, clients: &[Client<'_>]) -> Option<San> {
    let Context {
        seen,
        profile,
        endpoint,
        ..
    } = *context;
    let api = endpoint.address()?;
    let verifies_it = |client: &Client<'_>| {
        client.entry.verified_name().as_ref() == Some(&api.host)
            && client.entry.pins
            && !client.ends_at_load_balancer
    };
    let is_required = profile.applied_rules().certificate_has_name
        || seen.options.no_tls_server_name
        || clients.iter().any(verifies_it);
    // No client ever sees the API server's certificate through an ACM listener.
    let is_hidden = match seen.api_probes.as_slice() {
        [] => endpoint.ends_tls_at(api, &[], profile),
        probes => probes.iter().all(|probe| ends_tls(probe, context)),
    };
    (is_required && !is_hidden).then(|| San::from(&api.host))
}

/// The cluster's public name comes first, if the certificate covers it.
fn acm_names(context: &Context<'_, '_>) -> Vec<Host> {
    let seen = context.seen;
    let public = context.profile.public_name();
    let of_balancer = seen.probes().filter(|probe| ends_tls(probe, context));
    let mut chains = of_balancer.flat_map(Probe::chains);
    let Some(chain) = chains.find(|chain| chain.path_to(&seen.system_roots, context.now).is_ok())
    else {
        return Vec::new();
    };
    let mut names = Vec::from_iter(chain.leaf.covers(&public).then(|| public.clone()));
    names.extend(
        chain
            .leaf
            .names
            .iter()
            .filter_map(San::host)
            .filter(|name| *name != public),
    );
    names.retain(|name| !name.is_gossip());
    names.truncate(MAX_ACM_NAMES);
    names
}

/// Any other name on the certificate may lead to another service, which must get no credentials.
fn acm_name(context: &Context<'_, '_>, names: &[Host]) -> Option<Host> {
    let Context { seen, profile, .. } = *context;
    let leads_there = |name: &&Host| {
        let mut ips = seen.lookups.get(name).into_iter().flatten();
        ips.any(|ip| seen.api_probes.iter().any(|probe| probe.ips.contains(ip)))
    };
    let public = profile.public_name();
    let has_answered = seen
        .probes()
        .any(|probe| ends_tls(probe, context) && !probe.chains().is_empty());
    let is_public_usable =
        !profile.is_unpublished(&public) && (names.contains(&public) || !has_answered);
    names
        .iter()
        .find(leads_there)
        .cloned()
        .or(is_public_usable.then_some(public))
}
