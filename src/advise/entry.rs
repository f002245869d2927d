//! What it takes to make a kubeconfig entry work: `fix`, an export, or a step by hand.

use super::certificate::serve_names;
use super::export::export;
use super::needs::{Need, Needs};
use crate::diagnose::Task;
use crate::model::Address;
use crate::plan::{Unmovable, edits};
use crate::resolve::{Client, Pin};

/// This function asks the planner, so that `fix` is advised only where it would change something. Returns
/// whether there is a way.
pub(super) fn repair(needs: &mut Needs<'_>, client: &Client<'_>) -> bool {
    let cluster = needs.cluster;
    let (endpoint, served) = (&cluster.endpoint, &cluster.served);
    let is_exported = client.entry.origin.is_none() && !cluster.options.in_cluster;
    if is_exported && endpoint.address().is_some() && endpoint.passthrough_port().is_some() {
        export(needs);
        return true;
    }
    let has_acm = endpoint.acm_port().is_some();
    match edits(cluster, client, false) {
        Ok(edits) if edits.first.is_some() => needs.add(Need::FixKubeconfig(None)),
        Err(Unmovable::AcmCertificate) if client.needs_client_certificate => {
            needs.add(Task::UseToken);
        }
        Err(Unmovable::NoClusterCa) if client.needs_client_certificate && has_acm => export(needs),
        Err(Unmovable::AcmCertificate | Unmovable::NoClusterCa) if has_acm => {
            let by_acm_name = served.acm_name.clone().zip(endpoint.acm_port());
            let by_acm_name = by_acm_name.map(|(host, port)| Address { host, port });
            let tried = [endpoint.address(), client.entry.address()];
            match by_acm_name {
                Some(new) if !tried.contains(&Some(&new)) => {
                    needs.add(Need::FixKubeconfig(Some(new)));
                }
                Some(_) if client.route_is_broken() => return false,
                _ => needs.add(Task::CreateAcmName),
            }
        }
        Err(Unmovable::NoClusterCa)
            if !client.is_shown_own && cluster.ca.known.origin.is_authoritative() =>
        {
            needs.add(Task::IdentifyEntry(client.entry.name.clone()));
        }
        Err(Unmovable::NoClusterCa) if client.pin == Pin::Nothing => {
            match (
                cluster.ca.known.origin.is_authoritative(),
                endpoint.address(),
            ) {
                (false, _) => export(needs),
                (true, Some(api)) if !served.chains.is_empty() => {
                    needs.add(Need::FixKubeconfig(Some(api.clone())));
                }
                (true, _) => return false,
            }
        }
        Err(Unmovable::MayBeAnothers) => needs.add(Task::IdentifyEntry(client.entry.name.clone())),
        Err(Unmovable::Unanswered(_)) => needs.add(Need::AwaitNlb),
        Err(Unmovable::NeedsServerName) => serve_names(needs, &[]),
        Err(Unmovable::HoldsSecret(_)) => {
            needs.add(Task::RemoveSecretFromEntry(client.entry.name.clone()));
            needs.add(Need::FixKubeconfig(None));
        }
        Ok(_) | Err(_) => return false,
    }
    true
}
