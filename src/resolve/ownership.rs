//! Whether anything shows that a kubeconfig entry is this cluster's. Its name does not, and nor does
//! the lack of anything that shows otherwise.

use time::OffsetDateTime;

use super::{ApiEndpoint, Context, KnownCas};
use crate::kops::{Profile, is_api_load_balancer_of};
use crate::model::{Host, San};
use crate::observe::ProbedEntry;
use crate::pki::{Certificate, Chain, share_authority};
use crate::sources::kubeconfig::Entry;

/// What is on record of a cluster before any server is met.
pub(crate) struct Marks<'a> {
    pub(crate) profile: &'a Profile,
    pub(crate) endpoint: &'a ApiEndpoint,
    pub(crate) cas: &'a KnownCas,
    pub(crate) now: OffsetDateTime,
}

impl Marks<'_> {
    /// The entry has one of the cluster's CAs or addresses, or `chains` at its server are from that CA.
    pub(crate) fn are_on(&self, entry: &Entry, chains: &[Chain]) -> bool {
        let all = [&self.cas.trusted, &self.cas.distrusted];
        let has_ca = |cas: &&Vec<Certificate>| {
            share_authority(&entry.cas, cas) || are_signed(chains, cas, self.now)
        };
        all.iter().any(has_ca)
            || entry
                .address()
                .is_some_and(|own| self.is_address(&own.host))
    }

    fn is_address(&self, host: &Host) -> bool {
        let Self {
            profile, endpoint, ..
        } = self;
        let mut balancers = (endpoint.load_balancer_host.iter())
            .chain(&endpoint.superseded)
            .chain(endpoint.recorded().map(|one| &one.host));
        // Every cluster may list localhost, for a tunnel.
        let is_listed = !host.is_loopback() && San::from(host).is_among(profile.additional_sans());
        profile.is_api_name(host)
            || is_listed
            || is_api_load_balancer_of(&profile.cluster, host)
            || balancers.any(|own| host.leads_to(own))
    }
}

/// Besides the marks, the entry may lead to the API's address already, or verify what answers there.
pub(super) fn is_shown(seen: &ProbedEntry, context: &Context<'_, '_>) -> bool {
    let marks = Marks {
        profile: context.profile,
        endpoint: context.endpoint,
        cas: context.cas,
        now: context.now,
    };
    let entry = &seen.entry;
    let mut at_api = seen.at_api.iter();
    marks.are_on(entry, seen.chains())
        || at_api.any(|api| {
            let is_there = seen.probe.as_ref().is_some_and(|own| {
                own.target.address.port == api.target.address.port
                    && own.ips.iter().any(|ip| api.ips.contains(ip))
            });
            is_there || are_signed(api.chains(), &entry.cas, context.now)
        })
        || (entry.address().zip(context.endpoint.address())).is_some_and(|(own, api)| own == api)
}

fn are_signed(chains: &[Chain], cas: &[Certificate], now: OffsetDateTime) -> bool {
    chains.iter().any(|chain| chain.path_to(cas, now).is_ok())
}
