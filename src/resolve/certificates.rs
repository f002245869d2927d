//! Each certificate that a connection depends on, and where the moment lies in its life.

use super::chains::is_foreign;
use super::{Client, ClusterCa, Context, Served};
use crate::pki::{Certificate, Chain, Validity};

#[derive(Debug)]
pub(crate) struct CertificateDates {
    pub(crate) owner: Owner,
    pub(crate) certificate: Certificate,
    /// With `--expiry-warning` applied.
    pub(crate) validity: Validity,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Owner {
    ApiServer,
    /// The state store's, where no server was seen.
    Stored,
    /// A load balancer or gateway in front of the API.
    Front,
    Ca,
    User(String),
}

pub(super) fn of(
    context: &Context<'_, '_>,
    clients: &[Client<'_>],
    ca: &ClusterCa,
    served: &Served<'_>,
) -> Vec<CertificateDates> {
    let mut all: Vec<(Owner, Certificate)> = Vec::new();
    let mut add = |owner: Owner, certificate: &Certificate| {
        let one = (owner, certificate.clone());
        if !all.contains(&one) {
            all.push(one);
        }
    };
    let stored = served.stored.cloned().map(Chain::from);
    let (owner, of_the_api) = match &stored {
        Some(stored) if served.chains.is_empty() => (Owner::Stored, vec![stored]),
        _ => (Owner::ApiServer, served.chains.clone()),
    };
    of_the_api
        .iter()
        .for_each(|chain| add(owner.clone(), &chain.leaf));

    let internal_name = context.profile.internal_name();
    for client in clients {
        for chain in client.chains() {
            let is_api = chain.leaf.names_an_api_server(Some(&internal_name));
            if is_api && is_foreign(chain, &ca.roots, context) {
                continue;
            }
            add(
                if is_api {
                    Owner::ApiServer
                } else {
                    Owner::Front
                },
                &chain.leaf,
            );
        }
        let met = match client.chains() {
            [] => of_the_api.clone(),
            own => own.iter().collect(),
        };
        // Only the CA that verifies counts: a bundle may keep an old one beside it.
        for chain in &met {
            let path = chain.path_to(client.roots(), context.now);
            path.iter()
                .flatten()
                .skip(1)
                .for_each(|ca| add(Owner::Ca, ca));
        }
        if met.is_empty() {
            let newest = client.entry.cas.iter().max_by_key(|ca| ca.not_after);
            newest.into_iter().for_each(|ca| add(Owner::Ca, ca));
        }
        for user in &client.entry.users {
            user.certificate
                .iter()
                .for_each(|own| add(Owner::User(user.name.clone()), own));
        }
    }
    if !all.iter().any(|(owner, _)| *owner == Owner::Ca) {
        let newest = ca.known.trusted.iter().max_by_key(|ca| ca.not_after);
        all.extend(newest.map(|ca| (Owner::Ca, ca.clone())));
    }

    let dated = |(owner, certificate): (Owner, Certificate)| {
        let left = certificate.not_after - context.now;
        let validity = match (
            certificate.validity(context.now),
            context.seen.options.expiry_warning,
        ) {
            (usual, _) if matches!(owner, Owner::User(_)) => usual,
            (Validity::Good | Validity::Expiring, Some(warning)) if left < warning => {
                Validity::Expiring
            }
            (Validity::Expiring, Some(_)) => Validity::Good,
            (usual, _) => usual,
        };
        CertificateDates {
            owner,
            certificate,
            validity,
        }
    };
    all.into_iter().map(dated).collect()
}
