//! Drives `observe`. What to read next often depends on a conclusion, so it asks `resolve`.

use std::sync::Arc;

use futures_util::future::{OptionFuture, join_all};
use futures_util::{StreamExt, stream};
use time::OffsetDateTime;

use crate::error::Result;
use crate::kops::Profile;
use crate::kubeconfig::Entry;
use crate::model::ClusterName;
use crate::observe::{Client, NodeSearch, Observation, Purpose, Records, Round, Source, Survey};
use crate::options::Options;
use crate::pki::share_authority;
use crate::probe::{Probe, clusters_at_once};
use crate::progress::Progress;
use crate::resolve::{self, ApiEndpoint, KnownCas, resolve};
use crate::store::CaKeyset;
use crate::words::count;

pub(super) async fn gather(
    options: &Arc<Options>,
    purpose: Purpose,
    previous: Option<&Survey>,
    progress: &dyn Progress,
) -> Result<Survey> {
    progress.busy("Reading Terraform and the kubeconfig");
    let round = Round::open(options, purpose, previous.map(|survey| &survey.round)).await?;
    let names = match previous {
        Some(survey) if !options.all => survey
            .clusters
            .iter()
            .map(|seen| seen.name().clone())
            .collect(),
        _ => round.names(progress).await?,
    };
    progress.busy(&match names.as_slice() {
        [name] => format!("Looking at {name}"),
        _ => format!("Looking at {}", count(names.len(), "cluster")),
    });
    let each = stream::iter(names).map(|name| Box::pin(observe(&round, name)));
    let mut clusters: Vec<_> = each.buffer_unordered(clusters_at_once()).collect().await;
    clusters.sort_by(|a, b| a.name().cmp(b.name()));
    Ok(Survey { round, clusters })
}

/// Looks again after only kubeconfigs were written: one handshake for each changed entry.
pub(super) async fn confirm(survey: &mut Survey) {
    let round = &survey.round;
    let confirm = async |seen: &mut Observation| {
        for client in &mut seen.clients {
            match round.reread(&client.entry) {
                Some(entry) if entry.fields != client.entry.fields => {
                    round.reconnect(client, entry).await
                }
                _ => {}
            }
        }
    };
    stream::iter(&mut survey.clusters)
        .for_each_concurrent(clusters_at_once(), |seen| confirm(seen))
        .await;
}

async fn observe(round: &Round, name: ClusterName) -> Observation {
    // Entries that go by the cluster's name can be probed before the load balancer is known.
    let named = round.entries(&name, None).into_iter();
    let head_start = join_all(named.map(|entry| round.client(entry, Vec::new())));
    let (mut seen, _) = tokio::join!(
        async { probe(round, round.records(name).await).await },
        head_start
    );
    read_public_names(round, &mut seen).await;
    read_keyset(round, &mut seen).await;
    if let Some(via) = round.options.via
        && round.purpose == Purpose::Plan
        && seen.failure().is_none()
    {
        let cluster = resolve(&seen, OffsetDateTime::now_utc());
        let search = NodeSearch {
            via,
            load_balancer: cluster.endpoint.live().cloned(),
            servers: cluster
                .clients
                .iter()
                .map(|client| cluster.verified_server(client))
                .collect(),
        };
        seen.nodes = Some(round.nodes(&seen, search).await);
    }
    seen
}

async fn probe(round: &Round, records: Records) -> Observation {
    let profile = resolve::profile(&records);
    let endpoint = ApiEndpoint::of(&records, &profile, round.options.endpoint.as_ref());
    let cas = KnownCas::of(&records);
    let client = |entry: Entry| {
        let addresses = endpoint.addresses_for(&entry, &profile);
        round.client(entry, addresses)
    };
    let clients = join_all(
        entries(round, &profile, &endpoint, &cas)
            .into_iter()
            .map(client),
    );
    let live = records.region().zip(endpoint.live());
    let targets = OptionFuture::from(live.map(|(region, live)| round.target_health(region, live)));
    let (clients, targets, lookups) =
        tokio::join!(clients, targets, round.look_up(endpoint.superseded.clone()));

    let mut api_probes = probes_of_the_api(&clients);
    if let (Some(api), []) = (endpoint.address(), clients.as_slice()) {
        api_probes.extend(round.probe(&Entry::default(), api, &cas.trusted).await);
    }
    Observation {
        options: Arc::clone(&round.options),
        kubeconfig: round.kubeconfig_source(&records.name, &clients),
        why_not_probed: round.why_not_probed(),
        notes: round.inputs.notes.clone(),
        targets: targets.flatten(),
        system_roots: Vec::new(),
        nodes: None,
        records,
        clients,
        api_probes,
        lookups,
    }
}

/// The cluster's entries; without any, the one that kops would export.
fn entries(round: &Round, profile: &Profile, endpoint: &ApiEndpoint, cas: &KnownCas) -> Vec<Entry> {
    let mut entries = round.entries(&profile.cluster, endpoint.host());
    // A tunnel's entry may have any name and host, but it pins the cluster's CA.
    if entries.is_empty() && !round.options.all && round.options.context.is_none() {
        let current = round.current_entry();
        entries.extend(current.filter(|entry| share_authority(&entry.cas, &cas.trusted)));
    }
    if entries.is_empty() && round.inputs.failure().is_none() {
        entries.extend(resolve::exported_entry(profile, endpoint, cas));
    }
    entries
}

fn probes_of_the_api(clients: &[Client]) -> Vec<Arc<Probe>> {
    let mut probes: Vec<Arc<Probe>> = Vec::new();
    for probe in clients.iter().flat_map(|client| &client.at_api) {
        if !probes.iter().any(|known| Arc::ptr_eq(known, probe)) {
            probes.push(Arc::clone(probe));
        }
    }
    probes
}

/// Where a load balancer answers for itself: which names on its certificate lead to it.
async fn read_public_names(round: &Round, seen: &mut Observation) {
    let mut chains = seen.probes().flat_map(Probe::chains);
    if chains.all(|chain| {
        chain
            .leaf
            .names_an_api_server(Some(&seen.name().internal_name()))
    }) {
        return;
    }
    drop(chains);
    seen.system_roots = round.inputs.system_roots().to_vec();
    let names = resolve(seen, OffsetDateTime::now_utc()).served.acm_names;
    seen.lookups.extend(round.look_up(names).await);
}

/// The keyset holds the CA's key too, so it is read only to sign, or to explain a CA in doubt.
async fn read_keyset(round: &Round, seen: &mut Observation) {
    let Some(view) = seen.records.store.read() else {
        return;
    };
    let will_sign = round.purpose == Purpose::Plan && round.options.via.is_some();
    if view.keyset.is_some()
        || !view.render.has_node_configs
        || !(will_sign || view.cas.len() > 1 || resolve::is_ca_in_doubt(seen, &view.cas))
    {
        return;
    }
    if let Source::Read(view) = &mut seen.records.store {
        view.keyset = CaKeyset::read(&view.keys).await;
    }
}
