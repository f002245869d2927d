//! Whether the API servers' certificates carry the names that they need.

use super::{Diagnosis, Fault, Goal, error_unless};
use crate::model::FindingId::{CertNotServed, NodesDisagree, SanMissing};
use crate::model::{San, Severity};
use crate::resolve::{Cluster, Handshake, Servers};

pub(super) fn missing<'a>(cluster: &'a Cluster<'a>, diagnosis: &mut Diagnosis<'a>) {
    let (served, options) = (&cluster.served, cluster.options);
    let lacking = if served.chains.is_empty() {
        &served.unstored
    } else {
        &served.unserved
    };
    let mut goals = Vec::new();
    let mut names = lacking.clone();
    for (index, client) in cluster.clients.iter().enumerate() {
        let serve = Goal::ServeNames(client.missing_names.clone());
        let repair = Goal::RepairEntry(index, Box::new(serve));
        if !client.missing_names.is_empty() {
            names.extend(client.missing_names.clone());
            goals.push(repair.clone());
        }
        if client.handshake == Handshake::Mixed
            && matches!(cluster.ca.servers, Servers::Trusted | Servers::Unknown)
        {
            let finding = diagnosis.error(NodesDisagree, Fault::ServersDisagree(client));
            if !client.missing_names.is_empty() {
                finding.ends_with(repair);
            }
            finding
                .ends_with(Goal::ServeNames(Vec::new()))
                .ends_by_waiting(true);
        }
    }
    let names = San::unique(names);
    if names.is_empty() {
        if !served.unstored.is_empty() {
            diagnosis
                .warning(SanMissing, Fault::NamesNotStored)
                .ends_with(Goal::ServeNames(Vec::new()));
        }
        return;
    }

    // Only the load balancer's name can be done without, and only by clients with tls-server-name.
    let is_optional = |name: &San| {
        Some(name) == served.api_name.as_ref()
            && !options.sans.contains(name)
            && !options.no_tls_server_name
    };
    let kubectl_works =
        goals.is_empty() && cluster.kubeconfig_works() && names.iter().all(is_optional);
    let rendered = cluster.groups.rendered_names.as_deref().unwrap_or_default();
    let is_planned = cluster.groups.is_planned && names.iter().all(|name| name.is_among(rendered));
    let is_on_its_way = names
        .iter()
        .all(|name| cluster.groups.boots_with(name, served) == Some(true));
    let severity = error_unless(kubectl_works || is_planned, Severity::Warning);
    let finding = diagnosis.raise(
        SanMissing,
        severity,
        Fault::NamesMissing {
            names,
            kubectl_works,
        },
    );
    if !lacking.is_empty() {
        goals.push(Goal::ServeNames(Vec::new()));
    }
    finding.ends_by_waiting(is_on_its_way).goals = goals;
}

pub(super) fn not_served<'a>(cluster: &'a Cluster<'a>, diagnosis: &mut Diagnosis<'a>) {
    let served = &cluster.served;
    let mut names = served.unserved.clone();
    names.retain(|name| cluster.groups.boots_with(name, served) == Some(true));
    if !names.is_empty() {
        diagnosis
            .warning(CertNotServed, Fault::NamesNotServed(names))
            .ends_with(Goal::ServeNames(Vec::new()))
            .ends_by_waiting(true);
    }
}
