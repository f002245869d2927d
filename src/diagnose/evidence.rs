//! The questions that checks and plans both ask of an observation.

use std::ops::Deref;

use time::OffsetDateTime;

use crate::kops::Selection;
use crate::model::{Address, Host, San};
use crate::observe::{Client, Observation, Trust};
use crate::pki::{Certificate, Chain};
use crate::probe::Probe;

/// An observation, at one moment.
#[derive(Clone, Copy)]
pub(crate) struct Evidence<'a> {
    pub(crate) seen: &'a Observation,
    pub(crate) now: OffsetDateTime,
}

impl Deref for Evidence<'_> {
    type Target = Observation;

    fn deref(&self) -> &Observation {
        self.seen
    }
}

impl<'a> Evidence<'a> {
    pub(crate) fn is_api_server(&self, leaf: &Certificate) -> bool {
        leaf.names_an_api_server(Some(&self.records.profile.internal_name()))
    }

    /// Whether a load balancer answers at this address with a certificate of its own.
    pub(crate) fn is_terminated(&self, address: &Address, chains: &[Chain]) -> bool {
        let records = &self.records;
        let is_listener = records.terminates_tls_on(address.port);
        match chains.first() {
            Some(chain) => {
                !self.is_api_server(&chain.leaf)
                    && (is_listener || chain.leaf.issuer.contains("O=Amazon"))
            }
            None => {
                let is_balancer = address.host.load_balancer_region().is_some();
                is_listener && (is_balancer || address.host == records.profile.public_name())
            }
        }
    }

    pub(crate) fn meets_terminated(&self, client: &Client) -> bool {
        client
            .entry
            .address()
            .is_some_and(|address| self.is_terminated(address, client.chains()))
    }

    /// The chains that API servers present at the API's address.
    pub(crate) fn served_at(&self, probes: impl IntoIterator<Item = &'a Probe>) -> Vec<&'a Chain> {
        let direct = probes
            .into_iter()
            .filter(|probe| !self.is_terminated(&probe.target.address, probe.chains()));
        direct.flat_map(Probe::chains).collect()
    }

    /// The same, or else what they present where the kubeconfig points.
    pub(crate) fn served(&self) -> Vec<&'a Chain> {
        let mut chains = self.served_at(self.seen.api_probes.iter().map(AsRef::as_ref));
        if chains.is_empty() {
            chains = self.served_at(self.seen.probes());
            chains.retain(|chain| self.is_api_server(&chain.leaf));
        }
        chains
    }

    /// Those of `names` that any served certificate lacks.
    pub(crate) fn unserved(&self, names: &[San]) -> Vec<San> {
        let served = self.served();
        let is_lacking = |name: &&San| served.iter().any(|chain| !name.is_among(&chain.leaf.names));
        names.iter().filter(is_lacking).cloned().collect()
    }

    /// Whether a client accepts a chain. It is kubectl's verdict.
    pub(crate) fn accepts(&self, client: &Client, chain: &Chain) -> bool {
        client
            .entry
            .verified_name()
            .is_some_and(|name| match &client.trust {
                Trust::Roots(roots) => chain.verifies(roots, &name, self.now),
                Trust::Unknown => chain.leaf.covers(&name) && chain.leaf.is_current(self.now),
                Trust::Off => true,
            })
    }

    /// Whether its requests get through, verified or not. Offline: whether nothing says otherwise.
    pub(crate) fn connects(&self, client: &Client) -> bool {
        let entry = &client.entry;
        let is_terminated = self.meets_terminated(client);
        if !entry.problems.is_empty() || (is_terminated && entry.needs_client_certificate) {
            return false;
        }
        if client.probe.is_some() {
            return !client.chains().is_empty()
                && client
                    .chains()
                    .iter()
                    .all(|chain| self.accepts(client, chain));
        }
        let stored = self
            .records
            .stored()
            .filter(|_| !is_terminated && entry.pins);
        let is_misdirected = self.is_unresolvable_offline(client)
            || self.is_stale(client)
            || (is_terminated && self.pins_the_cluster(client));
        !is_misdirected && stored.is_none_or(|stored| self.accepts(client, &stored.clone().into()))
    }

    /// Whether every entry connects with verification on.
    pub(crate) fn kubeconfig_works(&self) -> bool {
        let works = |client: &Client| self.connects(client) && !matches!(client.trust, Trust::Off);
        !self.clients.is_empty() && self.clients.iter().all(works)
    }

    pub(crate) fn is_unresolvable_offline(&self, client: &Client) -> bool {
        client.probe.is_none()
            && client.entry.proxy.is_none()
            && host(client).is_some_and(Host::is_gossip)
    }

    /// Whether it names an AWS load balancer that is not the API's.
    pub(crate) fn is_stale(&self, client: &Client) -> bool {
        let Some(own) = host(client).filter(|host| host.load_balancer_region().is_some()) else {
            return false;
        };
        match (self.records.api_host(), self.records.selection()) {
            (Some(api), _) => {
                !own.leads_to(api)
                    && (self.options.endpoint.is_none() || api.load_balancer_region().is_some())
            }
            (None, Some(Selection::Several(all))) => !all.iter().any(|one| own.leads_to(&one.host)),
            (None, _) => false,
        }
    }

    /// Whether it pins the cluster's CA, as far as that can be told.
    pub(crate) fn pins_the_cluster(&self, client: &Client) -> bool {
        let authority = self.records.authority();
        let is_a_gateways = |chain: &Chain| {
            !self.is_api_server(&chain.leaf) && chain.path_to(&client.entry.cas, self.now).is_ok()
        };
        !client.entry.cas.is_empty()
            && (crate::pki::share_authority(&client.entry.cas, authority)
                || !client.chains().iter().any(is_a_gateways))
    }

    /// The cluster's CAs by the state store or `--ca-cert`, else by the kubeconfig, if any has them.
    pub(crate) fn trusted_cas(&self) -> Option<&'a [Certificate]> {
        let pinned = self
            .seen
            .clients
            .iter()
            .find(|client| self.pins_the_cluster(client));
        match (self.seen.records.authority(), pinned) {
            ([], pinned) => pinned.map(|client| &client.entry.cas[..]),
            (authority, _) => Some(authority),
        }
    }

    /// The load balancer's name, where the certificate has to carry it.
    pub(crate) fn required_api_name(&self) -> Option<San> {
        let api = self.records.api.as_ref()?;
        let host = &api.address.host;
        let verifies_it = |client: &Client| {
            client.entry.verified_name().as_ref() == Some(host)
                && client.entry.pins
                && !self.meets_terminated(client)
        };
        let is_required = self.records.profile.wants_load_balancer_name()
            || self.options.no_tls_server_name
            || self.clients.iter().any(verifies_it);
        // No client ever sees the API server's certificate through an ACM listener.
        let is_hidden = match self.api_probes.as_slice() {
            [] => self.is_terminated(&api.address, &[]),
            probes => probes
                .iter()
                .all(|probe| self.is_terminated(&probe.target.address, probe.chains())),
        };
        (is_required && !is_hidden).then(|| San::from(host))
    }

    /// Whether a node that boots now would have this name, where that can be told.
    pub(crate) fn expects(&self, name: &Host) -> Option<bool> {
        match self.records.stored() {
            Some(stored) => Some(stored.covers(name)),
            None if self.records.api_host() == Some(name) => {
                super::render::is_applied(self, &[San::from(name)])
            }
            None => None,
        }
    }

    /// The names that a successor must add if they are missing.
    pub(crate) fn wanted_names(&self) -> Vec<San> {
        San::unique(
            self.required_api_name()
                .into_iter()
                .chain(self.options.sans.clone()),
        )
    }

    /// An indented command line that takes this run's flags along.
    pub(crate) fn command(&self, verb: &str, more: &str) -> String {
        format!("  {} {more}", self.options.command(verb, self.name()))
            .trim_end()
            .to_owned()
    }

    /// How to get a fresh entry from kops.
    pub(crate) fn export_command(&self) -> String {
        let admin = if self.records.profile.stores_certificate {
            ""
        } else {
            " --admin"
        };
        format!("  kops export kubecfg --name {}{admin}", self.name())
    }

    /// The remedy for an entry that points at the wrong place.
    pub(crate) fn repoint(&self, client: &Client) -> String {
        let can_move = client.entry.pins
            || (client.entry.fields.insecure_skip_tls_verify && !self.records.cas().is_empty());
        let needs_acm_name = self.records.has_acm()
            && !client.entry.needs_client_certificate
            && self.options.endpoint.is_none();
        match (&client.entry.origin, &self.records.api) {
            (None, _) => {
                "The cluster needs an API load balancer or a DNS record that resolves.".to_owned()
            }
            (_, Some(_)) if needs_acm_name => {
                let name = format!("--endpoint {}", self.records.profile.public_name());
                format!(
                    "Point it at a name on the load balancer's ACM certificate:\n{}",
                    self.command("fix", &name)
                )
            }
            (_, Some(_)) if can_move || self.options.endpoint.is_some() => {
                format!(
                    "Point it at the load balancer:\n{}",
                    self.command("fix", "")
                )
            }
            (_, Some(_)) => format!(
                "It pins no CA, so say where it should point:\n{}",
                self.command("fix", "--endpoint HOST")
            ),
            (_, None) => format!(
                "No load balancer is known, so name the API's address:\n{}",
                self.command("fix", "--endpoint HOST")
            ),
        }
    }
}

fn host(client: &Client) -> Option<&Host> {
    client.entry.address().map(|address| &address.host)
}

/// How a message refers to an entry.
pub(super) fn subject(client: &Client) -> String {
    match (&client.entry.origin, client.entry.name.as_str()) {
        (Some(_), name) => format!("kubeconfig entry {name:?}"),
        (None, "in-cluster") => "the pod's service account".to_owned(),
        (None, _) => "the kubeconfig that kops would export".to_owned(),
    }
}
