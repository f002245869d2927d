//! Which CAs the state store, `--ca-cert` and Terraform give the cluster.

use crate::observe::Records;
use crate::pki::Certificate;

/// The cluster's CAs by its records, before any kubeconfig or server is considered.
#[derive(Clone, Debug)]
pub(crate) struct KnownCas {
    /// The primary first, where that is known.
    pub(crate) trusted: Vec<Certificate>,
    pub(crate) origin: CaOrigin,
    /// The one that new certificates come from.
    pub(crate) signing: Option<Certificate>,
    pub(crate) distrusted: Vec<Certificate>,
    /// The CAs that a new API node would trust. Empty where that is not known.
    pub(crate) on_servers: Vec<Certificate>,
    /// The CA that would sign a new API node's certificate.
    pub(crate) signing_on_servers: Option<Certificate>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CaOrigin {
    Store,
    /// `--ca-cert`.
    Flag,
    /// What kops rendered, which may be of an earlier cluster of that name.
    Terraform,
    Unknown,
}

impl CaOrigin {
    pub(crate) fn is_authoritative(self) -> bool {
        matches!(self, Self::Store | Self::Flag)
    }
}

impl KnownCas {
    pub(crate) fn of(records: &Records) -> Self {
        let store = records.store.read();
        let keyset = store.and_then(|view| view.keyset.as_ref());
        let in_store = keyset
            .map(|keyset| &keyset.trusted)
            .or(store.map(|view| &view.cas));
        let rendered = records
            .renders()
            .map(|render| (&render.cas, CaOrigin::Terraform));
        let (trusted, origin) = in_store
            .map(|cas| (cas, CaOrigin::Store))
            .into_iter()
            .chain([(&records.given_cas, CaOrigin::Flag)])
            .chain(rendered)
            .find(|(cas, _)| !cas.is_empty())
            .map_or((Vec::new(), CaOrigin::Unknown), |(cas, origin)| {
                (cas.clone(), origin)
            });
        let applied = records.in_store();
        let primary = keyset.and_then(|keyset| keyset.trusted.first());
        Self {
            trusted,
            origin,
            signing: primary.or_else(|| applied?.signing_ca()).cloned(),
            distrusted: keyset
                .map(|keyset| keyset.distrusted.clone())
                .unwrap_or_default(),
            signing_on_servers: applied.and_then(|render| render.signing_ca()).cloned(),
            on_servers: applied.map(|render| render.cas.clone()).unwrap_or_default(),
        }
    }
}
