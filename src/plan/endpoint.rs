//! What any client needs in order to reach the API with TLS verified: `kopsan endpoint`.

use serde::Serialize;

use super::kubeconfig::{Place, Repair};
use crate::diagnose::{Evidence, forbids_writes};
use crate::error::{Error, Result};
use crate::kubeconfig::Fields;
use crate::model::Address;
use crate::pki::pem_of;

/// Flat strings, as Terraform's `external` data source requires. The names are the arguments of
/// the `kubernetes` and `helm` providers.
#[derive(Debug, Serialize)]
pub(crate) struct Connection {
    pub(crate) cluster: String,
    pub(crate) host: String,
    pub(crate) tls_server_name: String,
    /// PEM. Empty where ACM answers, or where no CA is known.
    pub(crate) cluster_ca_certificate: String,
    /// `"true"` if a handshake has shown that these work.
    pub(crate) verified: String,
}

pub(crate) fn connection(evidence: &Evidence<'_>) -> Result<Connection> {
    let records = &evidence.records;
    let refuse = |cause: &str| {
        Error::new(
            evidence.name(),
            cause,
            "`kopsan check` shows where it looked.",
        )
    };
    if let Some(error) = evidence.failure() {
        return Err(error.clone());
    }
    if let Some(reason) = forbids_writes(evidence) {
        return Err(refuse(&reason));
    }
    let answer = |address: &Address, name: Option<String>, cas, verified: bool| Connection {
        cluster: evidence.name().to_string(),
        host: address.url(),
        tls_server_name: name.unwrap_or_else(|| address.host.to_string()),
        cluster_ca_certificate: pem_of(cas),
        verified: verified.to_string(),
    };
    for client in &evidence.clients {
        let repair = Repair::new(evidence, client);
        let own = client.entry.address().filter(|_| evidence.connects(client));
        let own = own.map(|own| Place {
            address: own.clone(),
            probe: client.probe.as_deref(),
        });
        let (place, name) = match (repair.at_api().ok().filter(|_| repair.is_ours), own) {
            (Some(place), _) => {
                let name = repair.server_name(&place, None, true);
                (place, name)
            }
            (None, Some(own)) if records.api.is_none() || evidence.meets_terminated(client) => {
                (own, client.entry.verified_name())
            }
            _ => continue,
        };
        let name = name.map(|name| name.to_string());
        let fields = Fields {
            tls_server_name: name.clone().unwrap_or_default(),
            ..Fields::default()
        };
        return Ok(answer(
            &place.address,
            name,
            repair.cas,
            repair.verifies(&place, &fields),
        ));
    }
    let api = &records
        .api
        .as_ref()
        .ok_or_else(|| refuse("no address of its API is known"))?
        .address;
    if records.terminates_tls_on(api.port) {
        let host = if evidence.options.endpoint.is_some() {
            api.host.clone()
        } else {
            records.profile.public_name()
        };
        return Ok(answer(
            &Address {
                host,
                port: api.port,
            },
            None,
            &[],
            false,
        ));
    }
    Ok(answer(
        api,
        Some(records.profile.internal_name().to_string()),
        records.cas(),
        false,
    ))
}
