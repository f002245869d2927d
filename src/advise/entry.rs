//! What it takes to make a kubeconfig entry work: `fix`, an export, or a step by hand.

use super::certificate::serve_names;
use super::export::export;
use super::requests::{StepRequest, StepRequests};
use crate::diagnose::Task;
use crate::model::Address;
use crate::plan::{Unmovable, edits};
use crate::resolve::{Client, Pin};

/// Asks the planner, so that `fix` is advised only where it would change something. Returns
/// whether there is a way.
pub(super) fn repair(requests: &mut StepRequests<'_>, client: &Client<'_>) -> bool {
    let cluster = requests.cluster;
    let (endpoint, served) = (&cluster.endpoint, &cluster.served);
    let is_exported = client.entry.origin.is_none() && !cluster.options.in_cluster;
    if is_exported && endpoint.address().is_some() && endpoint.passthrough_port().is_some() {
        export(requests);
        return true;
    }
    let has_acm = endpoint.acm_port().is_some();
    match edits(cluster, client, false) {
        Ok(edits) if edits.first.is_some() => requests.add(StepRequest::FixKubeconfig(None)),
        Err(Unmovable::AcmCertificate) if client.needs_client_certificate => {
            requests.add(Task::UseToken);
        }
        Err(Unmovable::NoClusterCa) if client.needs_client_certificate && has_acm => {
            export(requests)
        }
        Err(Unmovable::AcmCertificate | Unmovable::NoClusterCa) if has_acm => {
            let by_acm_name = served.acm_name.clone().zip(endpoint.acm_port());
            let by_acm_name = by_acm_name.map(|(host, port)| Address { host, port });
            let tried = [endpoint.address(), client.entry.address()];
            match by_acm_name {
                Some(new) if !tried.contains(&Some(&new)) => {
                    requests.add(StepRequest::FixKubeconfig(Some(new)));
                }
                Some(_) if client.route_is_broken() => return false,
                _ => requests.add(Task::CreateAcmName),
            }
        }
        Err(Unmovable::NoClusterCa)
            if !client.is_shown_own && cluster.ca.known.origin.is_authoritative() =>
        {
            requests.add(Task::IdentifyEntry(client.entry.name.clone()));
        }
        Err(Unmovable::NoClusterCa) if client.pin == Pin::Nothing => {
            match (
                cluster.ca.known.origin.is_authoritative(),
                endpoint.address(),
            ) {
                (false, _) => export(requests),
                (true, Some(api)) if !served.chains.is_empty() => {
                    requests.add(StepRequest::FixKubeconfig(Some(api.clone())));
                }
                (true, _) => return false,
            }
        }
        Err(Unmovable::MayBeAnothers) => {
            requests.add(Task::IdentifyEntry(client.entry.name.clone()))
        }
        Err(Unmovable::Unanswered(_)) => requests.add(StepRequest::AwaitNlb),
        Err(Unmovable::NeedsServerName) => serve_names(requests, &[]),
        Err(Unmovable::HoldsSecret(_)) => {
            requests.add(Task::RemoveSecretFromEntry(client.entry.name.clone()));
            requests.add(StepRequest::FixKubeconfig(None));
        }
        Ok(_) | Err(_) => return false,
    }
    true
}
