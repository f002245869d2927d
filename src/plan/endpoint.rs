//! What any client needs in order to reach the API with TLS verified: `kopsan endpoint`.

use super::entry::EntryRepair;
use crate::model::{Address, Fields, Host, LoadBalancer};
use crate::pki::Certificate;
use crate::resolve::{Client, Cluster, Migration};

#[derive(Debug)]
pub(crate) struct Connection {
    pub(crate) address: Address,
    /// `None` where the certificate has the address's own name.
    pub(crate) server_name: Option<Host>,
    /// Empty where ACM answers, or where no CA is known.
    pub(crate) cas: Vec<Certificate>,
    /// A handshake has shown that these work.
    pub(crate) is_verified: bool,
}

/// `None` if no address of the API is known.
pub(crate) fn connection(cluster: &Cluster<'_>) -> Option<Connection> {
    let endpoint = &cluster.endpoint;
    let is_held =
        cluster.migration.iter().any(Migration::holds_clients) && !endpoint.is_from_flag();
    if let Some(classic) = endpoint.kept_classic().filter(|_| is_held) {
        return at_classic(cluster, classic);
    }
    for client in &cluster.clients {
        let repair = EntryRepair::new(cluster, client);
        let stays =
            client.connects() && (endpoint.address().is_none() || client.ends_at_load_balancer);
        let (server, server_name) = match (
            repair.api_server(),
            repair.public_server(),
            repair.own_server(),
        ) {
            (Ok(api), ..) if repair.pins_cluster() => {
                let name = repair.server_name(&api, None, true);
                (api, name)
            }
            (_, Some(public), _) => (public, None),
            (.., Some(own)) if stays => (own, client.entry.fields.tls_server_name.parse().ok()),
            _ => continue,
        };
        let fields = Fields {
            tls_server_name: server_name
                .as_ref()
                .map(Host::to_string)
                .unwrap_or_default(),
            ..Fields::default()
        };
        return Some(Connection {
            is_verified: repair.verifies(&server, &fields),
            address: server.address,
            server_name,
            cas: repair.cas().to_vec(),
        });
    }
    let api = endpoint.address()?;
    let mut connection = Connection {
        address: api.clone(),
        server_name: None,
        cas: Vec::new(),
        is_verified: false,
    };
    if !endpoint.ends_tls_on(api.port) {
        connection.server_name = Some(cluster.profile.internal_name());
        connection.cas.clone_from(&cluster.ca.known.trusted);
    } else if !endpoint.is_from_flag() {
        connection.address.host = cluster.served.acm_name.clone()?;
    }
    Some(connection)
}

/// Until the NLB serves. `None` behind an ACM certificate, whose name only its owner knows.
fn at_classic(cluster: &Cluster<'_>, classic: &LoadBalancer) -> Option<Connection> {
    let listener = classic.listeners.iter().find(|one| !one.terminates_tls)?;
    let address = Address {
        host: classic.host.clone(),
        port: listener.port,
    };
    let (name, cas) = (cluster.profile.internal_name(), &cluster.ca.roots);
    let there = cluster
        .clients
        .iter()
        .filter(|one| one.entry.address() == Some(&address));
    let mut verdicts = there
        .flat_map(Client::chains)
        .map(|chain| chain.verifies(cas, &name, cluster.now));
    Some(Connection {
        is_verified: verdicts.next() == Some(true) && verdicts.all(|verifies| verifies),
        address,
        server_name: Some(name),
        cas: cas.clone(),
    })
}
