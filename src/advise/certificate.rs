//! What it takes to have the API servers present the right certificate: its names, dates and CA.

use super::addresses::supply_addresses;
use super::export::export;
use super::requests::{Nodes, RollReason, StepRequest, StepRequests};
use crate::diagnose::Task;
use crate::kops::{DnsMode, SpecEdit};
use crate::model::San;
use crate::pki::share_authority;
use crate::plan::{Refusal, store_write};
use crate::resolve::{Client, Cluster, Pin};

/// `more` are names beyond the wanted ones.
pub(super) fn serve_names(requests: &mut StepRequests<'_>, more: &[San]) {
    let cluster = requests.cluster;
    let Cluster {
        served,
        profile,
        options,
        ..
    } = cluster;
    let mut more = more.to_vec();
    more.retain(|name| !served.wanted.contains(name));
    let is_lacking = |name: &&San| served.unserved.contains(name) || served.unstored.contains(name);
    let mut unlisted: Vec<_> = served.unlisted.iter().filter(is_lacking).cloned().collect();
    unlisted.extend(more.clone());
    if !unlisted.is_empty() {
        requests.add(SpecEdit::AddNames(unlisted.clone()));
    }
    let names: Vec<_> = served.unserved.iter().chain(&more).collect();
    let is_delivered = if profile.stores_certificate {
        store_certificate(requests);
        false
    } else {
        deliver(requests, &names, &unlisted)
    };
    if names.is_empty() && !served.chains.is_empty() {
        // Only the store is out of date, or only some servers' dates differ.
        return;
    }
    let is_api_name = |name: &San| Some(name) == served.api_name.as_ref();
    // With public DNS nobody needs the load balancer's name, so it is not worth a new node.
    let is_unused = is_delivered
        && profile.applied_dns() == DnsMode::Public
        && cluster.migration_underway().is_none()
        && cluster.kubeconfig_works()
        && served.unserved.iter().all(is_api_name);
    let is_refused = (requests.refusals.iter()).any(|refusal| matches!(refusal, Refusal::Node(..)));
    let prefers_install = options.via.is_some() || options.no_tls_server_name || is_unused;
    if prefers_install && !is_refused && !options.in_cluster {
        return requests.add(StepRequest::Install(more));
    }
    let is_own = |name: &&San| unlisted.contains(name) || profile.additional_sans().contains(name);
    let reason = if profile.stores_certificate
        || (!profile.additional_sans_change_user_data() && names.iter().any(is_own))
    {
        RollReason::NameOutsideUserData
    } else {
        RollReason::Name
    };
    requests.add(StepRequest::Roll(Nodes::ControlPlane, reason));
    // Workers as old as these servers lack the addresses. kops passes over newer ones.
    if is_delivered
        && !cluster.instances.workers.are_current()
        && served.unserved.iter().any(is_api_name)
        && profile.applied_rules().workers_need_addresses
    {
        requests.add(StepRequest::Roll(
            Nodes::Workers,
            RollReason::NewConfiguration,
        ));
    }
}

/// Gets `names` into the applied node configuration. Returns whether they are there already.
fn deliver(requests: &mut StepRequests<'_>, names: &[&San], unlisted: &[San]) -> bool {
    let Cluster { served, groups, .. } = requests.cluster;
    let has = |names: &Option<Vec<San>>, name: &San| {
        names.as_ref().is_some_and(|names| name.is_among(names))
    };
    let mut lacking = names.to_vec();
    lacking.retain(|name| !has(&groups.applied_names, name));
    for name in &lacking {
        let is_kops_own = Some(*name) == served.api_name.as_ref() && !unlisted.contains(name);
        requests.add(StepRequest::Apply);
        match (has(&groups.rendered_names, name), is_kops_own) {
            (true, _) => {}
            (false, true) => supply_addresses(requests, None),
            (false, false) => requests.render_and_apply(),
        }
    }
    lacking.is_empty()
}

/// Up to kops 1.18. Returns whether the store will change.
fn store_certificate(requests: &mut StepRequests<'_>) -> bool {
    if requests.cluster.served.stored.is_none() {
        requests.add(Task::PassState);
        return true;
    }
    let is_refused = (requests.refusals.iter()).any(|refusal| matches!(refusal, Refusal::Store(_)));
    match (store_write(requests.cluster), is_refused) {
        // kops reissues a certificate that differs from what it wants.
        (Err(_), _) | (_, true) => requests.add(StepRequest::Render),
        (Ok(Some(_)), false) => requests.add(StepRequest::FixStore),
        (Ok(None), false) => return false,
    }
    true
}

pub(super) fn renew_servers(requests: &mut StepRequests<'_>, is_expired: bool) {
    let Cluster {
        profile,
        served,
        options,
        now,
        ..
    } = requests.cluster;
    if profile.stores_certificate
        && !store_certificate(requests)
        && let Some((stored, warning)) = served.stored.zip(options.expiry_warning)
        && stored.not_after - *now < warning
    {
        return requests.add(Task::RenewLater);
    }
    if profile.stores_certificate {
        // kops cannot drain through an expired certificate, so that is replaced in place.
        return requests.add(match is_expired {
            true => StepRequest::Install(Vec::new()),
            false => StepRequest::Roll(Nodes::ControlPlane, RollReason::Age),
        });
    }
    // From kops 1.19 all that a node gets at boot ends in the same month: etcd's client
    // certificate, without which the API server stops, and every kubelet's.
    if is_expired {
        // One command, since nothing shows the workers' age once the control plane is new.
        return requests.add(StepRequest::Roll(Nodes::All, RollReason::Expired));
    }
    requests.add(StepRequest::Roll(Nodes::ControlPlane, RollReason::Age));
    requests.add(StepRequest::Roll(Nodes::Workers, RollReason::Age));
}

pub(super) fn finish_rotation(requests: &mut StepRequests<'_>) {
    let cluster = requests.cluster;
    let known = &cluster.ca.known;
    let lacks_it = |client: &Client<'_>| {
        client.entry.origin.is_some()
            && client.pin == Pin::Cluster
            && !share_authority(&client.entry.cas, known.signing.as_slice())
    };
    if cluster.clients.iter().any(lacks_it) {
        export(requests);
    }
    if known.signing_on_servers.is_none()
        || known.signing_on_servers != known.signing
        || known.on_servers.len() < known.trusted.len()
    {
        requests.render_and_apply();
    }
    requests.add(StepRequest::Roll(Nodes::All, RollReason::Rotation));
}
