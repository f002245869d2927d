//! Which of the certificates that were met are those of the API servers.

use time::OffsetDateTime;

use super::Context;
use crate::pki::{Certificate, Chain};
use crate::sources::probe::Probe;

/// What API servers present at the API's address, or else where the kubeconfig points.
pub(super) fn chains<'a>(context: &Context<'a, '_>) -> Vec<&'a Chain> {
    let seen = context.seen;
    let mut chains = of_api_servers(seen.api_probes.iter().map(AsRef::as_ref), context);
    if chains.is_empty() {
        let internal_name = context.profile.internal_name();
        chains = of_api_servers(seen.probes(), context);
        chains.retain(|chain| chain.leaf.names_an_api_server(Some(&internal_name)));
    }
    chains
}

/// The chains of those probes that did not end at the load balancer, each once.
pub(super) fn of_api_servers<'a>(
    probes: impl Iterator<Item = &'a Probe>,
    context: &Context<'_, '_>,
) -> Vec<&'a Chain> {
    let mut chains = Vec::new();
    for chain in probes
        .filter(|probe| !ends_tls(probe, context))
        .flat_map(Probe::chains)
    {
        if !chains.contains(&chain) {
            chains.push(chain);
        }
    }
    chains
}

/// The chains that `roots` signed, or all of them if `roots` signed none.
pub(super) fn without_strays<'a>(
    mut chains: Vec<&'a Chain>,
    roots: &[Certificate],
    now: OffsetDateTime,
) -> Vec<&'a Chain> {
    if chains.len() > 1 && chains.iter().any(|chain| chain.path_to(roots, now).is_ok()) {
        chains.retain(|chain| chain.path_to(roots, now).is_ok());
    }
    chains
}

/// Whether no CA of this cluster signed it. Such a certificate says nothing about the cluster.
/// `roots` are the CAs that it is expected to verify against.
pub(super) fn is_foreign(chain: &Chain, roots: &[Certificate], context: &Context<'_, '_>) -> bool {
    let (known, now) = (context.cas, context.now);
    let is_from =
        |cas: &[Certificate]| chain.path_to(cas, now).is_ok() || chain.defect(cas, now).is_some();
    !roots.is_empty()
        && ![roots, &known.trusted, &known.distrusted]
            .into_iter()
            .any(is_from)
}

pub(super) fn stored<'a>(context: &Context<'a, '_>) -> Option<&'a Certificate> {
    if !context.profile.stores_certificate {
        return None;
    }
    context.seen.records.store.read()?.stored.as_ref()
}

pub(super) fn ends_tls(probe: &Probe, context: &Context<'_, '_>) -> bool {
    context
        .endpoint
        .ends_tls_at(&probe.target.address, probe.chains(), context.profile)
}
