//! Finds a cluster's kubeconfig entries, and probes as each of their clients would connect.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use futures_util::future::join_all;

use super::{Observer, ProbedEntry, Source, Trust};
use crate::model::{Address, ClusterName, Host, Proxy, Target};
use crate::pki::Certificate;
use crate::sources::kubeconfig::{Entry, Kubeconfig};
use crate::sources::probe::Probe;
use crate::support::words::list;

impl Observer {
    /// The entries that go by the cluster's name, or that lead to `api`. Secrets that may be of several
    /// clusters are in [`Self::entries_of_secrets`] instead.
    pub(crate) fn entries(&self, name: &ClusterName, api: Option<&Host>) -> Vec<Entry> {
        let Some(kubeconfig) = self.inputs.kubeconfig.read() else {
            return self.inputs.pod.iter().cloned().collect();
        };
        if let Some(context) = self.context() {
            return kubeconfig.entry_of_context(context).into_iter().collect();
        }
        if self.options.sorts_secrets() {
            return Vec::new();
        }
        let is_in_secrets = !self.inputs.secrets.is_empty();
        let entries_in = |kubeconfig: &Kubeconfig| {
            let mut entries = kubeconfig.entries_of(name, api);
            // The current context counts if it gave the cluster its name, or is all that a Secret is for.
            if entries.is_empty()
                && let Some(context) = kubeconfig.current_context()
                && (is_in_secrets || kubeconfig.cluster_of_context(context).as_ref() == Some(name))
            {
                entries.extend(kubeconfig.entry_of_context(context));
            }
            entries
        };
        if is_in_secrets {
            kubeconfig
                .apart()
                .flat_map(|one| entries_in(&one))
                .collect()
        } else {
            entries_in(kubeconfig)
        }
    }

    /// The one entry of each Secret that its controller uses.
    pub(crate) fn entries_of_secrets(&self) -> &[Entry] {
        self.secret_entries
            .get_or_init(|| self.read_entries_of_secrets())
    }

    fn read_entries_of_secrets(&self) -> Vec<Entry> {
        let each = self
            .inputs
            .kubeconfig
            .read()
            .into_iter()
            .flat_map(Kubeconfig::apart);
        let used = each.filter_map(|one| one.entry_of_context(one.current_context()?));
        // Argo CD reaches its own cluster by this name, and no load balancer matters to that.
        let is_local = |own: &Address| own.host.name() == Some("kubernetes.default.svc");
        used.filter(|entry| !entry.address().is_some_and(is_local))
            .collect()
    }

    pub(crate) fn current_entry(&self) -> Option<Entry> {
        let kubeconfig = self.inputs.kubeconfig.read()?;
        kubeconfig.entry_of_context(kubeconfig.current_context()?)
    }

    /// The same entry, as the kubeconfig has it now.
    pub(crate) fn reread(&self, entry: &Entry) -> Option<Entry> {
        self.kubeconfig_of(entry)?
            .entry_named(&entry.name, &entry.contexts)
    }

    /// Probes the entry's own server, and each of the API's `addresses` as its client would.
    pub(crate) async fn client(&self, entry: Entry, addresses: Vec<Address>) -> ProbedEntry {
        let trust = self.trust(&entry);
        let own = async {
            let probe = async { self.probe(&entry, entry.address()?, trust.roots()).await }.await;
            let asked = self.ask_own_server(&entry, probe.as_deref()).await;
            (probe, asked)
        };
        let at_api = addresses
            .iter()
            .map(|address| self.probe(&entry, address, trust.roots()));
        let ((probe, asked), at_api) = tokio::join!(own, join_all(at_api));
        ProbedEntry {
            probe,
            asked,
            at_api: at_api.into_iter().flatten().collect(),
            entry,
            trust,
        }
    }

    /// Brings a client up to date with its `entry`, which was just written. One handshake will do.
    pub(crate) async fn reconnect(&self, client: &mut ProbedEntry, entry: Entry) {
        client.trust = self.trust(&entry);
        client.probe = match (entry.address(), self.why_not_probed()) {
            (Some(own), None) => {
                let roots = client.trust.roots();
                Some(
                    self.prober
                        .probe_afresh(target(&entry, own), roots, 1)
                        .await,
                )
            }
            _ => None,
        };
        client.entry = entry;
    }

    pub(crate) async fn probe(
        &self,
        entry: &Entry,
        address: &Address,
        roots: &[Certificate],
    ) -> Option<Arc<Probe>> {
        if self.why_not_probed().is_some() {
            return None;
        }
        Some(self.prober.probe(target(entry, address), roots).await)
    }

    pub(crate) async fn look_up(&self, hosts: Vec<Host>) -> BTreeMap<Host, Vec<IpAddr>> {
        if self.why_not_probed().is_some() {
            return BTreeMap::new();
        }
        let look_up = |host: Host| async move {
            let ips = self.prober.resolve(&host).await?;
            Some((host, ips))
        };
        join_all(hosts.into_iter().map(look_up))
            .await
            .into_iter()
            .flatten()
            .collect()
    }

    pub(crate) fn kubeconfig_source(
        &self,
        name: &ClusterName,
        clients: &[ProbedEntry],
    ) -> Source<String> {
        if self.inputs.pod.is_some() {
            return Source::Read("the pod's service account".to_owned());
        }
        let origins = clients
            .iter()
            .filter_map(|client| client.entry.origin.as_ref());
        let origins: BTreeSet<_> = origins.map(ToString::to_string).collect();
        self.inputs.kubeconfig.and_then(|kubeconfig| {
            let all = list(
                kubeconfig
                    .documents()
                    .iter()
                    .map(|document| &document.origin),
            );
            let is_named = self.options.kubeconfig.is_some()
                || !self.options.secrets.is_empty()
                || self.context().is_some()
                || kubeconfig.has_context(name.as_str());
            let is_current = self.of_current_context().as_ref() == Some(name);
            if !origins.is_empty() {
                Source::Read(list(&origins))
            } else if self.options.sorts_secrets() {
                Source::Skipped("no Secret is this cluster's".to_owned())
            } else if is_current || (is_named && !self.options.all) {
                Source::Read(all)
            } else {
                Source::Skipped(format!("no entry for this cluster in {all}"))
            }
        })
    }

    fn trust(&self, entry: &Entry) -> Trust {
        if entry.fields.insecure_skip_tls_verify {
            Trust::Off
        } else if !entry.cas.is_empty() {
            Trust::Roots(entry.cas.clone())
        } else if entry.pins || self.why_not_probed().is_some() {
            Trust::Unknown
        } else {
            Trust::Roots(self.inputs.system_roots().to_vec())
        }
    }
}

fn target(entry: &Entry, address: &Address) -> Target {
    let server_name = match entry.verified_name() {
        Some(name) if entry.address() == Some(address) => name,
        _ => address.host.clone(),
    };
    Target {
        address: address.clone(),
        server_name,
        proxy: entry
            .proxy
            .clone()
            .or_else(|| Proxy::from_environment(address)),
    }
}
