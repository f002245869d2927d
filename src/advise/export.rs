//! What it takes to get a new kubeconfig entry from kops.

use super::needs::{Need, Needs};
use crate::diagnose::Task;
use crate::model::{Origin, San};
use crate::resolve::{Client, Cluster};

/// An export writes kops's own server, which `fix` may have to correct afterwards.
pub(super) fn export(needs: &mut Needs<'_>) {
    let Cluster {
        endpoint,
        profile,
        served,
        clients,
        ..
    } = needs.cluster;
    let is_in_no_file = |client: &Client<'_>| {
        matches!(client.entry.origin, Some(Origin::Secret(_) | Origin::Stdin))
    };
    if clients.iter().any(is_in_no_file) {
        return needs.add(Task::ReplaceSecret);
    }
    needs.add(Need::Export);
    if endpoint.passthrough_port().is_none() {
        return needs.add(Task::UseToken);
    }
    if let Some(api) = endpoint.address()
        && let Some((server, None)) = profile.export(Some(api.clone()))
    {
        let name = San::from(&server.host);
        let is_served = !served.unserved.contains(&name) && !served.unstored.contains(&name);
        if !is_served || (server.host != api.host && profile.is_unpublished(&server.host)) {
            needs.add(Need::FixKubeconfig(None));
        }
    }
}
