//! The answer of `kopsan endpoint`.

use serde::Serialize;

use super::conflicts::denial;
use crate::model::Command;
use crate::pki::pem_of;
use crate::plan::connection;
use crate::resolve::{Cluster, Permission};
use crate::support::error::{Error, Result};

/// Flat strings, as Terraform's `external` data source requires. The names are the arguments of
/// the `kubernetes` and `helm` providers.
#[derive(Debug, Serialize)]
pub(crate) struct Endpoint {
    cluster: String,
    pub(crate) host: String,
    tls_server_name: String,
    /// PEM. Empty where ACM answers, or where no CA is known.
    cluster_ca_certificate: String,
    /// `"true"` if a handshake has shown that these work.
    verified: String,
    /// Gives these values to the entry that kops exports.
    #[serde(skip)]
    pub(crate) kubectl: String,
}

pub(crate) fn endpoint(cluster: &Cluster<'_>) -> Result<Endpoint> {
    let name = cluster.name();
    let refuse = |cause: &str| Error::new(name, cause, "`kopsan check` shows where it looked.");
    if let Some(error) = cluster.readings.failure {
        return Err(error.clone());
    }
    if let Permission::Denied(why) = &cluster.ca.permission {
        return Err(refuse(&denial(cluster, why)));
    }
    let found = connection(cluster).ok_or_else(|| refuse("no address of its API is known"))?;

    // With --server alone, kubectl also drops an earlier tls-server-name.
    let config = Command::new("kubectl").arg("config");
    let mut set = config
        .clone()
        .arg("set-cluster")
        .arg(name)
        .attached("--server", found.address.url());
    if let Some(server_name) = &found.server_name {
        set = set.attached("--tls-server-name", server_name);
    }
    let mut kubectl = set.to_string();
    if found.cas.is_empty() && cluster.endpoint.acm_port().is_some() {
        let unpin = config
            .arg("unset")
            .arg(format!("clusters.{name}.certificate-authority-data"));
        kubectl += &format!(" && {unpin}");
    }
    Ok(Endpoint {
        cluster: name.to_string(),
        host: found.address.url(),
        tls_server_name: found.server_name.unwrap_or(found.address.host).to_string(),
        cluster_ca_certificate: pem_of(&found.cas),
        verified: found.is_verified.to_string(),
        kubectl,
    })
}
