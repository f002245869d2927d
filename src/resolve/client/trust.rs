//! Whose CA a kubeconfig entry has, and which certificates it accepts.

use crate::observe::{self, Trust};
use crate::pki::{Chain, share_authority};
use crate::resolve::context::Context;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pin {
    /// The cluster's CA, as far as the sources show.
    Cluster,
    /// The entry is meant for this cluster, and shares no CA with it.
    AnotherCluster,
    /// The CA of something in front of the API, which verifies.
    Gateway,
    /// The entry has no CA that can be read.
    Nothing,
}

pub(super) fn pin(seen: &observe::ProbedEntry, context: &Context<'_, '_>) -> Pin {
    let (cas, known) = (&seen.entry.cas, context.cas);
    let internal_name = context.profile.internal_name();
    let is_a_gateways = |chain: &Chain| {
        !chain.leaf.names_an_api_server(Some(&internal_name))
            && chain.path_to(cas, context.now).is_ok()
    };
    if cas.is_empty() {
        Pin::Nothing
    } else if share_authority(cas, &known.trusted) || share_authority(cas, &known.distrusted) {
        Pin::Cluster
    } else if seen.chains().iter().any(is_a_gateways) {
        Pin::Gateway
    } else if known.origin.is_authoritative() {
        Pin::AnotherCluster
    } else {
        Pin::Cluster
    }
}

pub(super) fn accepts(
    seen: &observe::ProbedEntry,
    chain: &Chain,
    context: &Context<'_, '_>,
) -> bool {
    seen.entry
        .verified_name()
        .is_some_and(|name| match &seen.trust {
            Trust::Roots(roots) => chain.verifies(roots, &name, context.now),
            Trust::Unknown => chain.leaf.covers(&name) && chain.leaf.is_current(context.now),
            Trust::Off => true,
        })
}
