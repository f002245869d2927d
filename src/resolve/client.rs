//! Whether one kubeconfig entry works, and if not, why. Each part is judged apart, so that one
//! run can report every fault.

mod destination;
mod trust;

use std::sync::Arc;

pub(crate) use destination::Destination;
use destination::destination;
pub(crate) use trust::Pin;
use trust::{accepts, pin};

use super::credentials::needs_client_certificate;
use super::route::{Attempt, Route};
use super::sign_in::{SignIn, sign_in};
use super::{Api, ApiEndpoint, Context, KnownCas, Obstacle};
use crate::kops::Profile;
use crate::model::{Address, HostsLine, San};
use crate::observe::{self, Trust};
use crate::pki::{Certificate, Chain, Distrust};
use crate::sources::kubeconfig::Entry;
use crate::sources::probe::Probe;

#[derive(Debug)]
pub(crate) struct Client<'a> {
    pub(crate) entry: &'a Entry,
    /// What the client meets at its own address, and at the API's by port in order of preference.
    pub(super) probe: Option<&'a Probe>,
    pub(super) at_api: &'a [Arc<Probe>],
    trust: &'a Trust,
    pub(crate) route: Route<'a>,
    /// Why the client's own address does not answer, if that is the API's load balancer.
    pub(crate) obstacle: Option<Obstacle>,
    /// An API server answers at its address, whether or not it verifies.
    pub(crate) meets_api_server: bool,
    pub(crate) destination: Destination,
    /// The load balancer answers with its own (ACM) certificate there.
    pub(crate) ends_at_load_balancer: bool,
    pub(crate) pin: Pin,
    /// Something shows that the entry is this cluster's. If false, that is unknown.
    pub(crate) is_shown_own: bool,
    /// The cluster's CAs are on record, and it has them all.
    pub(crate) has_every_ca: bool,
    pub(crate) handshake: Handshake,
    /// Why the client trusts none of the API servers at its own address.
    pub(crate) distrust: Option<Distrust>,
    /// Why the client trusts none of the servers at the API's address, if it is meant to pin the cluster's CA.
    pub(crate) distrust_at_api: Option<Distrust>,
    /// The names that it looks for on the certificate and does not find.
    pub(crate) missing_names: Vec<San>,
    pub(crate) sign_in: SignIn,
    pub(crate) needs_client_certificate: bool,
    pub(crate) verdict: Verdict,
}

/// What the client makes of the certificates at its own address. It is kubectl's verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Handshake {
    NotSeen,
    Accepted,
    /// Some servers are accepted, and others are not.
    Mixed,
    Rejected,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Works,
    /// No connection was tried, and nothing on record says that it would fail.
    NotTested,
    Fails(Failure),
}

/// The first thing that goes wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Failure {
    Invalid,
    Unresolvable,
    Unreachable,
    TlsEndsAtLoadBalancer,
    WrongCa,
    WrongName,
    Expired,
    NoCredentials,
}

impl<'a> Client<'a> {
    pub(super) fn of(seen: &'a observe::ProbedEntry, context: &Context<'a, '_>) -> Self {
        let Context {
            profile,
            endpoint,
            now,
            ..
        } = *context;
        let entry = &seen.entry;
        let destination = destination(seen, context);
        let ends_at_load_balancer = destination != Destination::Elsewhere
            && entry
                .address()
                .is_some_and(|own| endpoint.ends_tls_at(own, seen.chains(), profile));
        let pin = pin(seen, context);
        let accepted = seen
            .chains()
            .iter()
            .filter(|chain| accepts(seen, chain, context))
            .count();
        // An unusable certificate is the server's fault, which `ClusterCa` concludes, and no fault of the entry.
        let is_own_and_unusable = |chain: &Chain, roots: &[Certificate]| {
            pin == Pin::Cluster
                && chain
                    .leaf
                    .names_an_api_server(Some(&profile.internal_name()))
                && chain.defect(roots, now).is_some()
        };
        let distrust_of = |roots: &[Certificate], chains: Vec<&Chain>| {
            let reasons: Option<Vec<_>> = chains
                .iter()
                .map(|chain| {
                    chain
                        .path_to(roots, now)
                        .err()
                        .filter(|_| !is_own_and_unusable(chain, roots))
                })
                .collect();
            reasons?.first().copied()
        };
        let at_api = super::chains::of_api_servers(seen.at_api.iter().map(AsRef::as_ref), context);
        let may_be_api = match destination {
            Destination::Api | Destination::AliasOfApi => true,
            Destination::Other if endpoint.address().is_none() => entry
                .address()
                .is_some_and(|own| profile.is_kops_name(&own.host)),
            _ => false,
        };
        let internal_name = profile.internal_name();
        let is_api_server = |chain: &Chain| chain.leaf.names_an_api_server(Some(&internal_name));
        let mut client = Self {
            entry,
            probe: seen.probe.as_deref(),
            at_api: &seen.at_api,
            trust: &seen.trust,
            route: route(seen, profile),
            obstacle: match &seen.probe {
                Some(probe) if may_be_api => super::obstacle::obstacle_at(probe, context),
                _ => None,
            },
            meets_api_server: seen.chains().iter().any(is_api_server),
            destination,
            ends_at_load_balancer,
            pin,
            is_shown_own: super::ownership::is_shown(seen, context),
            has_every_ca: !context.cas.trusted.is_empty()
                && (context.cas.trusted.iter())
                    .all(|ca| entry.cas.iter().any(|own| own.is_same_authority(ca))),
            handshake: match (accepted, seen.chains().len()) {
                (_, 0) => Handshake::NotSeen,
                (0, _) => Handshake::Rejected,
                (accepted, all) if accepted < all => Handshake::Mixed,
                _ => Handshake::Accepted,
            },
            distrust: match &seen.trust {
                Trust::Roots(roots) if !ends_at_load_balancer => {
                    distrust_of(roots, seen.chains().iter().collect())
                }
                _ => None,
            },
            distrust_at_api: match pin {
                Pin::Cluster | Pin::AnotherCluster => distrust_of(&entry.cas, at_api),
                Pin::Gateway | Pin::Nothing => None,
            },
            missing_names: Vec::new(),
            sign_in: sign_in(seen, pin == Pin::Cluster, context),
            needs_client_certificate: needs_client_certificate(entry, profile),
            verdict: Verdict::NotTested,
        };
        client.missing_names = client.missing_names(context);
        client.verdict = match (client.failure(seen, context), client.route) {
            (Some(failure), _) => Verdict::Fails(failure),
            (None, Route::Answered) => Verdict::Works,
            (None, _) => Verdict::NotTested,
        };
        client
    }

    /// Whether its requests reach the API server, verified or not.
    pub(crate) fn connects(&self) -> bool {
        matches!(
            self.verdict,
            Verdict::Works | Verdict::NotTested | Verdict::Fails(Failure::NoCredentials)
        )
    }

    /// The chains that it meets at its own address.
    pub(crate) fn chains(&self) -> &'a [Chain] {
        self.probe.map_or(&[], Probe::chains)
    }

    /// The entry's own CAs, or the system's if it names none.
    pub(crate) fn roots(&self) -> &'a [Certificate] {
        self.trust.roots()
    }

    pub(crate) fn skips_verification(&self) -> bool {
        self.entry.fields.insecure_skip_tls_verify
    }

    /// Whether the CA that it pins is there to verify this cluster's API servers.
    pub(crate) fn pins_a_cluster(&self) -> bool {
        matches!(self.pin, Pin::Cluster | Pin::AnotherCluster)
    }

    pub(crate) fn is_stale(&self) -> bool {
        matches!(
            self.destination,
            Destination::FormerLoadBalancer | Destination::AliasOf(_)
        )
    }

    pub(crate) fn leads_to_api(&self) -> bool {
        matches!(self.destination, Destination::Api | Destination::AliasOfApi)
    }

    pub(crate) fn route_is_broken(&self) -> bool {
        !matches!(self.route, Route::NotTried | Route::Answered)
    }

    /// The connection to the entry's own server, if one was tried.
    pub(crate) fn attempt(&self) -> Option<Attempt<'a>> {
        self.probe.map(Attempt::of)
    }

    /// The connection that this client would make to one of the API's addresses.
    pub(crate) fn attempt_at(&self, address: &Address) -> Option<Attempt<'a>> {
        let mut all = self.at_api.iter().map(|probe| Attempt::of(probe));
        all.find(|one| one.target.address == *address)
    }

    pub(crate) fn hosts_line(&self) -> Option<&'a HostsLine> {
        self.probe?.hosts_line.as_ref()
    }

    /// Offline, up to kops 1.18, the stored certificate stands in for the served one.
    fn assumed_leaf<'b>(&self, context: &Context<'b, '_>) -> Option<&'b Certificate> {
        let would_get_there = self.route == Route::NotTried && !self.is_stale();
        if would_get_there && self.entry.pins && !self.ends_at_load_balancer {
            super::chains::stored(context)
        } else {
            None
        }
    }

    fn missing_names(&self, context: &Context<'_, '_>) -> Vec<San> {
        if self.skips_verification()
            || self.ends_at_load_balancer
            || self.destination == Destination::Elsewhere
        {
            return Vec::new();
        }
        let chains = self.chains().iter().collect();
        let chains = super::chains::without_strays(chains, self.roots(), context.now);
        let is_own = |chain: &&&Chain| {
            let roots = if self.pin == Pin::AnotherCluster {
                &context.cas.trusted
            } else {
                &self.entry.cas
            };
            !super::chains::is_foreign(chain, roots, context)
        };
        let leaves = chains.iter().filter(is_own).map(|chain| &chain.leaf);
        let leaves: Vec<_> = leaves.chain(self.assumed_leaf(context)).collect();
        let mut needed = Vec::from_iter(self.entry.verified_name());
        if context.seen.options.no_tls_server_name {
            needed.extend(self.entry.address().map(|own| own.host.clone()));
        }
        needed.retain(|name| leaves.iter().any(|leaf| !leaf.covers(name)));
        San::unique(needed.iter().map(San::from))
    }

    fn failure(&self, seen: &observe::ProbedEntry, context: &Context<'_, '_>) -> Option<Failure> {
        let assumed = self.assumed_leaf(context).cloned().map(Chain::from);
        let mut met = self.chains().iter().chain(&assumed);
        let rejected = met.find(|chain| !accepts(seen, chain, context));
        let is_offline = self.route == Route::NotTried;
        let is_on_kept_classic =
            (self.entry.address()).is_some_and(|own| context.endpoint.is_kept_classic(&own.host));
        Some(match (self.route, rejected) {
            _ if !self.entry.problems.is_empty() => Failure::Invalid,
            (Route::Unpublished | Route::Unresolvable(_), _) => Failure::Unresolvable,
            (Route::Placeholder | Route::Unreachable(..), _) => Failure::Unreachable,
            _ if is_offline && self.is_stale() && !is_on_kept_classic => Failure::Unresolvable,
            _ if self.ends_at_load_balancer
                && (self.needs_client_certificate
                    || rejected.is_some()
                    || (is_offline && self.pins_a_cluster())) =>
            {
                Failure::TlsEndsAtLoadBalancer
            }
            (_, Some(chain)) => why_rejected(seen, chain, context),
            (_, None) if self.sign_in != SignIn::Plausible => Failure::NoCredentials,
            (_, None) => return None,
        })
    }
}

/// Whether every entry connects with verification on.
pub(super) fn all_verify(clients: &[Client<'_>]) -> bool {
    let verifies = |client: &Client<'_>| client.connects() && !client.skips_verification();
    !clients.is_empty() && clients.iter().all(verifies)
}

/// The entry that `kops export kubecfg --admin` would write, if there is a cluster to export.
pub(crate) fn exported_entry(
    profile: &Profile,
    endpoint: &ApiEndpoint,
    cas: &KnownCas,
) -> Option<Entry> {
    let name = profile.cluster.as_str();
    match &endpoint.api {
        // kops leaves the CA out where ACM answers.
        Api::At { address, .. } if endpoint.ends_tls_on(address.port) => {
            let host = if endpoint.load_balancer_host.as_ref() == Some(&address.host) {
                profile.public_name()
            } else {
                address.host.clone()
            };
            return Some(Entry::assumed(
                name,
                Address {
                    host,
                    port: address.port,
                },
                Vec::new(),
            ));
        }
        Api::At { .. } => {}
        Api::NotApplied => return None,
        _ if profile.other_cloud.is_some() => return None,
        _ => {}
    }
    let (address, server_name) = profile.export(endpoint.address().cloned())?;
    let mut entry = Entry::assumed(name, address, cas.trusted.clone());
    entry.pins = true;
    entry.fields.tls_server_name = server_name.map(|name| name.to_string()).unwrap_or_default();
    Some(entry)
}

fn route<'a>(seen: &'a observe::ProbedEntry, profile: &Profile) -> Route<'a> {
    let is_unpublished = seen.entry.proxy.is_none()
        && seen
            .entry
            .address()
            .is_some_and(|own| profile.is_unpublished(&own.host));
    match &seen.probe {
        None if is_unpublished => Route::Unpublished,
        None => Route::NotTried,
        Some(probe) => Route::of(probe),
    }
}

fn why_rejected(seen: &observe::ProbedEntry, chain: &Chain, context: &Context<'_, '_>) -> Failure {
    if matches!(&seen.trust, Trust::Roots(roots) if chain.path_to(roots, context.now).is_err()) {
        Failure::WrongCa
    } else if seen
        .entry
        .verified_name()
        .is_none_or(|name| !chain.leaf.covers(&name))
    {
        Failure::WrongName
    } else {
        Failure::Expired
    }
}

#[cfg(test)]
mod tests;
