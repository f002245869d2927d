//! Drives `observe`. What to read next often depends on a conclusion, so it asks `resolve`.

use std::sync::Arc;

use futures_util::future::{OptionFuture, join_all};
use futures_util::{StreamExt, stream};
use time::OffsetDateTime;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use crate::model::{ClusterName, Options, Progress};
use crate::observe::{Observation, Observations, Observer, ProbedEntry, Purpose, Records, Source};
use crate::pki::share_authority;
use crate::resolve::{self, ApiEndpoint, KnownCas, Marks, resolve};
use crate::sources::kubeconfig::Entry;
use crate::sources::probe::{Probe, clusters_at_once};
use crate::sources::store::CaKeyset;
use crate::support::error::Result;
use crate::support::words::count;

pub(super) async fn gather(
    options: &Arc<Options>,
    purpose: Purpose,
    previous: Option<&Observations>,
    progress: &dyn Progress,
) -> Result<Observations> {
    progress.busy("Reading Terraform and the kubeconfig");
    let observer = Observer::open(
        options,
        purpose,
        previous.map(|observed| &observed.observer),
    )
    .await?;
    let observer = Arc::new(observer);
    let mut head_start = JoinSet::new();
    let (names, unlisted) = if options.all {
        // The cores would be idle while AWS and the state store list their clusters.
        for name in observer
            .clusters_in_files()
            .into_iter()
            .take(clusters_at_once())
        {
            let observer = Arc::clone(&observer);
            head_start.spawn(async move { probe_named_entries(&observer, &name).await });
        }
        let fleet = observer.fleet().await?;
        (fleet.names, fleet.unlisted)
    } else if let Some(observed) = previous {
        let names = observed.clusters.iter().map(|seen| seen.name().clone());
        (names.collect(), Vec::new())
    } else {
        (observer.names(progress).await?, Vec::new())
    };
    progress.busy(&match names.as_slice() {
        [name] => format!("Looking at {name}"),
        _ => format!("Looking at {}", count(names.len(), "cluster")),
    });
    let mut clusters = observe_all(&observer, names).await;
    head_start.join_all().await;
    clusters.sort_by(|a, b| a.name().cmp(b.name()));
    let mut observer = Arc::into_inner(observer).expect("every task has ended");
    let unclaimed = super::secrets::unclaimed(&observer, &clusters);
    observer.inputs.unread_secrets.extend(unclaimed);
    Ok(Observations {
        observer,
        clusters,
        unlisted,
    })
}

/// Each cluster is a task, so that a runtime with several threads spreads them over its cores.
async fn observe_all(observer: &Arc<Observer>, names: Vec<ClusterName>) -> Vec<Observation> {
    let turns = Arc::new(Semaphore::new(clusters_at_once()));
    let task = |name| {
        let (observer, turns) = (Arc::clone(observer), Arc::clone(&turns));
        async move {
            let _turn = turns.acquire().await;
            Box::pin(observe(&observer, name)).await
        }
    };
    JoinSet::from_iter(names.into_iter().map(task))
        .join_all()
        .await
}

/// Looks again after only kubeconfigs were written: one handshake for each changed entry.
pub(super) async fn confirm(observed: &mut Observations) {
    let observer = &observed.observer;
    let confirm = async |seen: &mut Observation| {
        for client in &mut seen.clients {
            match observer.reread(&client.entry) {
                Some(entry) if entry.fields != client.entry.fields => {
                    observer.reconnect(client, entry).await
                }
                _ => {}
            }
        }
    };
    stream::iter(&mut observed.clusters)
        .for_each_concurrent(clusters_at_once(), confirm)
        .await;
}

/// Entries that go by the cluster's name can be probed before the load balancer is known. The
/// prober keeps what it meets.
async fn probe_named_entries(observer: &Observer, name: &ClusterName) {
    let named = observer.entries(name, None).into_iter();
    join_all(named.map(|entry| observer.client(entry, Vec::new()))).await;
}

async fn observe(observer: &Observer, name: ClusterName) -> Observation {
    let (mut seen, ()) = tokio::join!(
        async { probe(observer, observer.records(name.clone()).await).await },
        probe_named_entries(observer, &name)
    );
    read_public_names(observer, &mut seen).await;
    read_keyset(observer, &mut seen).await;
    super::workers::read(observer, &mut seen).await;
    super::nodes::read(observer, &mut seen).await;
    seen
}

async fn probe(observer: &Observer, records: Records) -> Observation {
    let profile = resolve::profile(&records);
    let endpoint = ApiEndpoint::of(&records, &profile, observer.options.endpoint.as_ref());
    let cas = KnownCas::of(&records);
    let client = |entry: Entry| {
        let addresses = endpoint.addresses_for(&entry, &profile);
        observer.client(entry, addresses)
    };
    let marks = Marks {
        profile: &profile,
        endpoint: &endpoint,
        cas: &cas,
        now: OffsetDateTime::now_utc(),
    };
    let clients = async { join_all(entries(observer, &marks).await.into_iter().map(client)).await };
    let live = records.region().zip(endpoint.live());
    let targets =
        OptionFuture::from(live.map(|(region, live)| observer.target_health(region, live)));
    // Where the API's DNS record leads shows how far a migration has got.
    let record = endpoint.kept_classic().map(|_| profile.public_name());
    let mut names = endpoint.superseded.clone();
    names.extend(record.filter(|name| !profile.is_unpublished(name)));
    names.extend(resolve::names_to_look_up(&profile, &endpoint));
    // Traffic is for a person who is about to decide, and CloudWatch charges for each reading.
    let classic = match observer.options.migrates {
        true => endpoint.classic.as_ref(),
        false => records.plan().and(endpoint.kept_classic()),
    };
    let metrics = observer.classic_metrics(records.aws.read(), classic);
    let (clients, targets, lookups, metrics) =
        tokio::join!(clients, targets, observer.look_up(names), metrics);

    let mut api_probes = probes_of_the_api(&clients);
    if let (Some(api), []) = (endpoint.address(), clients.as_slice()) {
        api_probes.extend(observer.probe(&Entry::default(), api, &cas.trusted).await);
    }
    Observation {
        options: Arc::clone(&observer.options),
        kubeconfig: observer.kubeconfig_source(&records.name, &clients),
        why_not_probed: observer.why_not_probed(),
        notes: observer.inputs.notes.clone(),
        targets,
        metrics,
        activities: Default::default(),
        system_roots: Vec::new(),
        nodes: None,
        records,
        clients,
        api_probes,
        lookups,
    }
}

/// The cluster's entries; without any, the one that kops would export.
async fn entries(observer: &Observer, marks: &Marks<'_>) -> Vec<Entry> {
    let Marks {
        profile,
        endpoint,
        cas,
        ..
    } = *marks;
    let mut entries = match observer.options.sorts_secrets() {
        true => super::secrets::of_cluster(observer, marks).await,
        false => observer.entries(&profile.cluster, endpoint.host()),
    };
    // A tunnel's entry may have any name and host, but it pins the cluster's CA.
    if entries.is_empty() && !observer.options.all && observer.options.context.is_none() {
        let current = observer.current_entry();
        entries.extend(current.filter(|entry| share_authority(&entry.cas, &cas.trusted)));
    }
    if entries.is_empty() && observer.inputs.failure().is_none() {
        entries.extend(resolve::exported_entry(profile, endpoint, cas));
    }
    entries
}

fn probes_of_the_api(clients: &[ProbedEntry]) -> Vec<Arc<Probe>> {
    let mut probes: Vec<Arc<Probe>> = Vec::new();
    for probe in clients.iter().flat_map(|client| &client.at_api) {
        if !probes.iter().any(|known| Arc::ptr_eq(known, probe)) {
            probes.push(Arc::clone(probe));
        }
    }
    probes
}

/// Where a load balancer answers for itself: which names on its certificate lead to it.
async fn read_public_names(observer: &Observer, seen: &mut Observation) {
    let mut chains = seen.probes().flat_map(Probe::chains);
    if chains.all(|chain| {
        chain
            .leaf
            .names_an_api_server(Some(&seen.name().internal_name()))
    }) {
        return;
    }
    drop(chains);
    seen.system_roots = observer.inputs.system_roots().to_vec();
    let names = resolve(seen, OffsetDateTime::now_utc()).served.acm_names;
    seen.lookups.extend(observer.look_up(names).await);
}

/// The keyset holds the CA's key too, so it is read only to sign, or to explain a CA in doubt.
async fn read_keyset(observer: &Observer, seen: &mut Observation) {
    let Some(view) = seen.records.store.read() else {
        return;
    };
    let will_sign = observer.purpose == Purpose::Plan && observer.options.via.is_some();
    let has_node_configs = view.render.has_node_configs;
    let explains = || view.cas.len() > 1 || resolve::is_ca_in_doubt(seen, &view.cas);
    if view.keyset.is_some() || !(will_sign || (has_node_configs && explains())) {
        return;
    }
    if let Source::Read(view) = &mut seen.records.store {
        match CaKeyset::read(&view.keys).await {
            // Before kops 1.22 the certificates are under `pki/issued`.
            Ok(keyset) => view.keyset = keyset.filter(|_| has_node_configs),
            Err(denial) => view.key_denial = will_sign.then_some(denial),
        }
    }
}
