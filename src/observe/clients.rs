//! Finds a cluster's kubeconfig entries, and probes as each of their clients would connect.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::{OptionFuture, join_all};

use super::{Client, Observation, Records, Round, Source, Trust};
use crate::kubeconfig::Entry;
use crate::model::{Address, ClusterName, Host};
use crate::pki::Certificate;
use crate::probe::{Probe, Proxy, Target};
use crate::words::list;

impl Round {
    pub(super) fn entries(&self, name: &ClusterName, api: Option<&Host>) -> Vec<Entry> {
        let Some(kubeconfig) = self.inputs.kubeconfig.read() else {
            return self.inputs.pod.iter().cloned().collect();
        };
        if let Some(context) = self.context() {
            return kubeconfig.entry_of_context(context).into_iter().collect();
        }
        let mut entries = kubeconfig.entries_of(name, api);
        // The current context counts if it gave the cluster its name, or is all that a Secret is for.
        let current = kubeconfig.current_context().filter(|context| {
            self.inputs.secret.is_some()
                || kubeconfig.cluster_of_context(context).as_ref() == Some(name)
        });
        if entries.is_empty() {
            entries.extend(current.and_then(|context| kubeconfig.entry_of_context(context)));
        }
        entries
    }

    /// Starts the probes that [`Self::clients`] will ask for.
    pub(super) async fn warm_up(&self, entries: &[Entry]) {
        join_all(
            entries
                .iter()
                .map(|entry| async { self.own_probe(entry, &self.trust(entry)).await }),
        )
        .await;
    }

    /// The clients, and every probe of the API's address.
    pub(super) async fn clients(&self, records: &Records) -> (Vec<Client>, Vec<Arc<Probe>>) {
        let mut entries = self.entries(&records.profile.cluster, records.api_host());
        if entries.is_empty() && self.inputs.failure().is_none() {
            entries.extend(exported(records));
        }
        let client = |entry: Entry| async move {
            let trust = self.trust(&entry);
            let addresses = records.addresses_for(&entry);
            let at_api = join_all(
                addresses
                    .iter()
                    .map(|address| self.probe(&entry, address, trust.roots())),
            );
            let (probe, at_api) = tokio::join!(self.own_probe(&entry, &trust), at_api);
            Client {
                probe,
                at_api: at_api.into_iter().flatten().collect(),
                entry,
                trust,
            }
        };
        let clients = join_all(entries.into_iter().map(client)).await;
        let mut api_probes: Vec<Arc<Probe>> = Vec::new();
        for probe in clients.iter().flat_map(|client| &client.at_api) {
            if !api_probes.iter().any(|known| Arc::ptr_eq(known, probe)) {
                api_probes.push(Arc::clone(probe));
            }
        }
        if let Some(api) = records.api.as_ref().filter(|_| clients.is_empty()) {
            api_probes.extend(
                self.probe(&Entry::default(), &api.address, records.cas())
                    .await,
            );
        }
        (clients, api_probes)
    }

    /// Brings the clients up to date with a kubeconfig that was just written.
    pub(super) async fn confirm(&self, seen: &mut Observation) {
        for entry in self.entries(seen.name(), seen.records.api_host()) {
            let changed = |client: &&mut Client| {
                client.entry.name == entry.name && client.entry.fields != entry.fields
            };
            let Some(client) = seen.clients.iter_mut().find(changed) else {
                continue;
            };
            client.trust = self.trust(&entry);
            let target = entry
                .address()
                .filter(|_| self.silence().is_none())
                .map(|own| target(&entry, own));
            let probe =
                target.map(|target| self.prober.probe_afresh(target, client.trust.roots(), 1));
            client.probe = OptionFuture::from(probe).await;
            client.entry = entry;
        }
    }

    pub(super) fn kubeconfig_source(
        &self,
        name: &ClusterName,
        clients: &[Client],
    ) -> Source<String> {
        if self.inputs.pod.is_some() {
            return Source::Read("the pod's service account".to_owned());
        }
        let origins = clients
            .iter()
            .filter_map(|client| Some(client.entry.origin.as_ref()?.to_string()));
        let origins: BTreeSet<_> = origins.collect();
        self.inputs.kubeconfig.and_then(|kubeconfig| {
            let all = list(
                kubeconfig
                    .documents()
                    .iter()
                    .map(|document| &document.origin),
            );
            let is_named = self.options.kubeconfig.is_some()
                || self.options.secret.is_some()
                || self.context().is_some()
                || kubeconfig.has_context(name.as_str());
            match origins.is_empty() {
                false => Source::Read(list(&origins)),
                true if is_named && !self.options.all => Source::Read(all),
                true => Source::Skipped(format!("no entry for this cluster in {all}")),
            }
        })
    }

    fn trust(&self, entry: &Entry) -> Trust {
        if entry.fields.insecure_skip_tls_verify {
            Trust::Off
        } else if !entry.cas.is_empty() {
            Trust::Roots(entry.cas.clone())
        } else if entry.pins || self.silence().is_some() {
            Trust::Unknown
        } else {
            Trust::Roots(self.inputs.system_roots().to_vec())
        }
    }

    async fn own_probe(&self, entry: &Entry, trust: &Trust) -> Option<Arc<Probe>> {
        self.probe(entry, entry.address()?, trust.roots()).await
    }

    pub(super) async fn probe(
        &self,
        entry: &Entry,
        address: &Address,
        roots: &[Certificate],
    ) -> Option<Arc<Probe>> {
        if self.silence().is_some() {
            return None;
        }
        Some(self.prober.probe(target(entry, address), roots).await)
    }
}

fn target(entry: &Entry, address: &Address) -> Target {
    let own_name = entry
        .verified_name()
        .filter(|_| entry.address() == Some(address));
    Target {
        address: address.clone(),
        server_name: own_name.unwrap_or_else(|| address.host.clone()),
        proxy: entry
            .proxy
            .clone()
            .or_else(|| Proxy::from_environment(address)),
    }
}

/// The entry that `kops export kubecfg` would write, if there is a cluster to export.
fn exported(records: &Records) -> Option<Entry> {
    let api = records.api.as_ref().map(|api| api.address.clone());
    if api.is_none() && (records.is_unapplied() || records.other_cloud().is_some()) {
        return None;
    }
    let profile = &records.profile;
    if let Some(api) = api
        .as_ref()
        .filter(|api| records.terminates_tls_on(api.port))
    {
        // kops leaves the CA out where ACM answers.
        let address = Address {
            host: profile.public_name(),
            port: api.port,
        };
        return Some(Entry::assumed(
            profile.cluster.as_str(),
            address,
            Vec::new(),
        ));
    }
    let (address, server_name) = profile.export(api)?;
    let mut entry = Entry::assumed(profile.cluster.as_str(), address, records.cas().to_vec());
    entry.pins = true;
    entry.fields.tls_server_name = server_name.map(|name| name.to_string()).unwrap_or_default();
    Some(entry)
}
