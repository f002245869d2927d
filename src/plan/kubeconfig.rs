//! The edits of one kubeconfig entry, in the order that keeps it working throughout.

pub(crate) use super::entry::SecretField;
use super::entry::{EntryRepair, Unmovable};
use super::step::{Gate, KubeconfigEdit};
use crate::model::{EntryChange, Fields, Origin, San, Target};
use crate::pki::pem_of;
use crate::resolve::{Client, Cluster};
use crate::support::digest::Digest;
use crate::support::words::is_secret;

#[derive(Default)]
pub(crate) struct Edits {
    pub(crate) first: Option<KubeconfigEdit>,
    /// Removes `tls-server-name` again, once the nodes serve the name.
    pub(crate) once_served: Option<KubeconfigEdit>,
}

/// `installs` says whether the same plan puts a certificate on the nodes.
pub(crate) fn edits(
    cluster: &Cluster<'_>,
    client: &Client<'_>,
    installs: bool,
) -> Result<Edits, Unmovable> {
    let entry = client.entry;
    let Some(origin) = &entry.origin else {
        return Ok(Edits::default());
    };
    let repair = EntryRepair::new(cluster, client);
    let Some(server) = repair.server()? else {
        return Ok(Edits::default());
    };
    let edit = |before: &Fields, after: Fields, gate: Option<Gate>| KubeconfigEdit {
        origin: origin.clone(),
        is_verified: gate.is_some() || repair.verifies(&server, &after),
        change: EntryChange {
            entry: entry.name.clone(),
            before: before.clone(),
            after,
        },
        trust: Digest::of(pem_of(repair.cas())),
        gate: gate.map(Box::new),
    };
    let mut fields = repair.fields(&server);
    let is_redirected = entry.address() != Some(&server.address)
        || fields.certificate_authority_data != entry.fields.certificate_authority_data;
    if is_redirected && !client.is_shown_own {
        return Err(Unmovable::MayBeAnothers);
    }
    let mut edits = Edits::default();
    if cluster.options.no_tls_server_name
        && !fields.tls_server_name.is_empty()
        && repair.pins_cluster()
    {
        let host = &server.address.host;
        match server.attempt {
            Some(attempt) if installs && San::from(host).is_among(&cluster.served.wanted) => {
                let target = Target {
                    server_name: host.clone(),
                    ..attempt.target.clone()
                };
                let gate = Gate {
                    target,
                    cas: repair.cas().to_vec(),
                };
                let bare = Fields {
                    tls_server_name: String::new(),
                    ..fields.clone()
                };
                edits.once_served = Some(edit(&fields, bare, Some(gate)));
            }
            _ if !entry.fields.tls_server_name.is_empty() => {}
            _ if client.connects() => return Err(Unmovable::NeedsServerName),
            _ => fields.tls_server_name.clear(),
        }
    }
    if fields != entry.fields {
        edits.first = Some(edit(&entry.fields, fields, None));
    }
    // A kubeconfig that is filtered from stdin has no journal.
    if *origin != Origin::Stdin
        && let Some(field) = (edits.first.iter().chain(&edits.once_served))
            .find_map(|edit| secret_field(&edit.change))
    {
        return Err(Unmovable::HoldsSecret(field));
    }
    Ok(edits)
}

/// The journal leaves out the password of a server that stays.
fn secret_field(EntryChange { before, after, .. }: &EntryChange) -> Option<SecretField> {
    if before.server != after.server && is_secret(&before.server) {
        Some(SecretField::Server)
    } else if is_secret(&before.tls_server_name) {
        Some(SecretField::TlsServerName)
    } else {
        None
    }
}
