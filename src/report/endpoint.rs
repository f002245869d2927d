//! The answer of `kopsan endpoint`.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;

use super::conflicts::denial;
use crate::model::Command;
use crate::pki::{pem_of, share_authority};
use crate::plan::{Connection, connection};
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
    /// A shell line that gives these values to the entry that kops exports. It holds no secret.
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

    let kubectl = kubectl(cluster, &found);
    Ok(Endpoint {
        cluster: name.to_string(),
        host: found.address.url(),
        tls_server_name: found.server_name.unwrap_or(found.address.host).to_string(),
        cluster_ca_certificate: pem_of(&found.cas),
        verified: found.is_verified.to_string(),
        kubectl,
    })
}

/// The line also mends an entry that has no CA, an old one, a CA file, or `insecure-skip-tls-verify`.
fn kubectl(cluster: &Cluster<'_>, found: &Connection) -> String {
    let (name, known) = (cluster.name(), &cluster.ca.known);
    let config = Command::new("kubectl").arg("config");
    // Where the entry has been renamed, set-cluster would add one that no context uses.
    let users = format!(r#"jsonpath={{.contexts[?(@.context.cluster=="{name}")].name}}"#);
    let users = config.clone().arg("view").flag("-o", [users]);
    let complaint = Command::new("echo").arg(format!(
        "No context uses a cluster entry named {name}. Put the name of yours in its place in this line."
    ));
    let guard = format!("{users} | grep -q . || {{ {complaint} >&2; false; }}");
    // With --server alone, kubectl also drops an earlier tls-server-name.
    let mut set = config
        .clone()
        .arg("set-cluster")
        .arg(name)
        .attached("--server", found.address.url());
    if let Some(server_name) = &found.server_name {
        set = set.attached("--tls-server-name", server_name);
    }
    // This user's own entry may lack a CA that is staged for a rotation. A teammate must not lose it.
    let cas = if known.origin.is_authoritative() && share_authority(&found.cas, &known.trusted) {
        &known.trusted
    } else {
        &found.cas
    };
    let unset = |key: &str| {
        config
            .clone()
            .arg("unset")
            .arg(format!("clusters.{name}.{key}"))
    };
    let trust = match (cas.as_slice(), cluster.endpoint.acm_port()) {
        ([], None) => return format!("{guard} && {set}"),
        ([], Some(_)) => unset("certificate-authority-data"),
        (cas, _) => config
            .clone()
            .arg("set")
            .arg(format!("clusters.{name}.certificate-authority-data"))
            .arg(BASE64_STANDARD.encode(pem_of(cas))),
    };
    // kubectl refuses an entry that has this flag or a CA file beside the CA's data.
    let set = set.attached("--insecure-skip-tls-verify", false);
    format!(
        "{guard} && {set} && {} && {trust}",
        unset("certificate-authority")
    )
}
