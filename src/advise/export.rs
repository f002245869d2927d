//! What it takes to get a new kubeconfig entry from kops.

use super::requests::{StepRequest, StepRequests};
use crate::diagnose::Task;
use crate::model::{Origin, San};
use crate::resolve::{Client, Cluster};

/// An export writes kops's own server, which `fix` may have to correct afterwards.
pub(super) fn export(requests: &mut StepRequests<'_>) {
    let Cluster {
        endpoint,
        profile,
        served,
        clients,
        ..
    } = requests.cluster;
    let is_in_no_file = |client: &Client<'_>| {
        matches!(client.entry.origin, Some(Origin::Secret(_) | Origin::Stdin))
    };
    if clients.iter().any(is_in_no_file) {
        return requests.add(Task::ReplaceSecret);
    }
    requests.add(StepRequest::Export);
    if endpoint.passthrough_port().is_none() {
        return requests.add(Task::UseToken);
    }
    if let Some(api) = endpoint.address()
        && let Some((server, None)) = profile.export(Some(api.clone()))
    {
        let name = San::from(&server.host);
        let is_served = !served.unserved.contains(&name) && !served.unstored.contains(&name);
        if !is_served || (server.host != api.host && profile.is_unpublished(&server.host)) {
            requests.add(StepRequest::FixKubeconfig(None));
        }
    }
}
