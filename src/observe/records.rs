//! What Terraform, AWS and the state store have on record, and what follows from them alone.

use super::Source;
use crate::kops::{self, Profile, Render, Selection};
use crate::kubeconfig::Entry;
use crate::model::{
    Address, Class, Cloud, ClusterName, Endpoint, HTTPS_PORT, Host, Listener, LoadBalancer,
};
use crate::pki::Certificate;
use crate::terraform::Applied;
use crate::{store, terraform};

/// Listeners that are not the API's: SSH, and kops-controller.
const OTHER_PORTS: [u16; 2] = [22, 3988];

#[derive(Debug)]
pub(crate) struct Records {
    pub(crate) terraform: Source<terraform::Cluster>,
    pub(crate) store: Source<store::View>,
    pub(crate) aws: Source<Listing>,
    /// `--ca-cert`.
    pub(crate) given_cas: Vec<Certificate>,
    /// How the flags, the environment and Terraform disagree on which cluster is meant.
    pub(crate) name_conflict: Option<String>,
    pub(crate) profile: Profile,
    pub(crate) api: Option<Api>,
}

#[derive(Debug)]
pub(crate) struct Listing {
    pub(crate) region: String,
    pub(crate) account: Option<String>,
    pub(crate) selection: Selection,
}

/// Where the API should be reached: its load balancer, or `--endpoint`.
#[derive(Clone, Debug)]
pub(crate) struct Api {
    /// On a port that passes TLS through, if there is one.
    pub(crate) address: Address,
    /// `--endpoint` gave the port too.
    is_port_fixed: bool,
}

impl Records {
    pub(super) fn new(
        cluster: ClusterName,
        terraform: Source<terraform::Cluster>,
        store: Source<store::View>,
        given_cas: Vec<Certificate>,
    ) -> Self {
        let mut records = Self {
            profile: Profile {
                cluster,
                version: None,
                spec: None,
                stores_certificate: false,
            },
            aws: Source::Skipped(String::new()),
            name_conflict: None,
            api: None,
            terraform,
            store,
            given_cas,
        };
        // An upgraded cluster keeps its older files, so the newest marker decides.
        let version = records
            .renders()
            .filter_map(|render| render.version.clone())
            .max();
        let is_old = version.as_ref().is_none_or(|version| version.minor < 19)
            && !records.renders().any(|render| render.has_node_configs);
        let view = records.store.read();
        records.profile = Profile {
            stores_certificate: is_old
                && view.map_or(version.is_some(), |view| view.stored.is_some()),
            spec: view
                .and_then(|view| view.spec.clone())
                .or_else(|| records.renders().find_map(|r| r.spec.clone())),
            version,
            cluster: records.profile.cluster.clone(),
        };
        records
    }

    /// Settles the API's address, once AWS has been read or skipped.
    pub(super) fn locate(&mut self, aws: Source<Listing>, endpoint: Option<&Endpoint>) {
        self.aws = aws;
        let discovered = self
            .selection()
            .and_then(|selection| selection.one().map(|one| one.host.clone()));
        let host = endpoint
            .map(|endpoint| endpoint.host.clone())
            .or(discovered.clone());
        self.api = host.map(|host| {
            let fixed = endpoint.and_then(|endpoint| endpoint.port);
            let is_load_balancer =
                discovered.as_ref() == Some(&host) || host.load_balancer_region().is_some();
            let usual = self
                .passthrough_port()
                .or(self.listeners().first().map(|listener| listener.port));
            let port = fixed
                .or(usual.filter(|_| is_load_balancer))
                .unwrap_or(HTTPS_PORT);
            Api {
                address: Address { host, port },
                is_port_fixed: fixed.is_some(),
            }
        });
    }

    /// Rendered, then applied, then in the store.
    pub(crate) fn renders(&self) -> impl Iterator<Item = &Render> {
        let terraform = self.terraform.read();
        let rendered = terraform.map(|terraform| &terraform.rendered);
        let applied = terraform.and_then(terraform::Cluster::applied_render);
        rendered
            .into_iter()
            .chain(applied)
            .chain(self.store.read().map(|view| &view.render))
    }

    /// The class that the cluster asks for.
    pub(crate) fn class(&self) -> Option<Class> {
        let declared = self
            .terraform
            .read()
            .and_then(|terraform| terraform.declared.as_ref());
        let in_state = || match &self.terraform.read()?.applied {
            Applied::State { load_balancers, .. } => {
                kops::select(load_balancers, &self.profile.cluster, None)
                    .one()
                    .map(|one| one.class)
            }
            _ => None,
        };
        let in_spec = self.profile.spec.as_ref().and_then(|spec| spec.class);
        in_spec
            .or(declared.map(|declared| declared.class))
            .or_else(in_state)
    }

    pub(crate) fn other_cloud(&self) -> Option<Cloud> {
        let in_spec = self
            .profile
            .spec
            .as_ref()
            .and_then(|spec| spec.other_cloud.as_deref())
            .map(Cloud::from_name);
        self.terraform
            .read()
            .and_then(|terraform| terraform.other_cloud.clone())
            .or(in_spec)
    }

    /// The API load balancer by Terraform's state, if that was read.
    pub(crate) fn in_state(&self) -> Option<Selection> {
        match &self.terraform.read()?.applied {
            _ if self.other_cloud().is_some() => None,
            Applied::State { load_balancers, .. } => Some(kops::select(
                load_balancers,
                &self.profile.cluster,
                self.class(),
            )),
            Applied::Nothing => Some(Selection::None(Vec::new())),
            _ => None,
        }
    }

    pub(crate) fn host_in_state(&self) -> Option<Host> {
        Some(self.in_state()?.one()?.host.clone())
    }

    /// The API load balancer. Where AWS was read, it is right.
    pub(crate) fn selection(&self) -> Option<Selection> {
        self.aws
            .read()
            .map(|listing| listing.selection.clone())
            .or_else(|| self.in_state())
    }

    pub(crate) fn load_balancer(&self) -> Option<LoadBalancer> {
        self.selection()?.one().cloned()
    }

    /// The API's listeners as found, else as declared, else as kops would make them.
    pub(crate) fn listeners(&self) -> Vec<Listener> {
        let declared = self
            .terraform
            .read()
            .and_then(|terraform| terraform.declared.as_ref());
        let found = self.load_balancer().map(|balancer| balancer.listeners);
        let known = [found, declared.map(|declared| declared.listeners.clone())]
            .into_iter()
            .flatten();
        let of_the_api = |mut all: Vec<Listener>| {
            all.retain(|listener| !OTHER_PORTS.contains(&listener.port));
            all.sort_by_key(|listener| {
                (
                    listener.port != HTTPS_PORT,
                    listener.port != 8443,
                    listener.port,
                )
            });
            all
        };
        known
            .map(of_the_api)
            .find(|all| !all.is_empty())
            .unwrap_or_else(|| self.profile.listeners())
    }

    pub(crate) fn passthrough_port(&self) -> Option<u16> {
        self.listeners()
            .iter()
            .find(|listener| !listener.terminates_tls)
            .map(|listener| listener.port)
    }

    pub(crate) fn has_acm(&self) -> bool {
        self.listeners()
            .iter()
            .any(|listener| listener.terminates_tls)
    }

    pub(crate) fn terminates_tls_on(&self, port: u16) -> bool {
        self.listeners().contains(&Listener {
            port,
            terminates_tls: true,
        })
    }

    /// Where an entry could reach the API, best first. A port that works is kept.
    pub(crate) fn addresses_for(&self, entry: &Entry) -> Vec<Address> {
        let Some(api) = &self.api else {
            return Vec::new();
        };
        let mut ports = Vec::new();
        if !api.is_port_fixed {
            let is_worth_keeping = |own: &&Address| {
                own.host == api.address.host
                    || (own.port != HTTPS_PORT && self.profile.is_kops_name(&own.host))
            };
            ports.extend(entry.address().filter(is_worth_keeping).map(|own| own.port));
            let must_pass_through =
                entry.needs_client_certificate && self.terminates_tls_on(api.address.port);
            ports.extend(self.passthrough_port().filter(|_| must_pass_through));
        }
        ports.push(api.address.port);
        ports.dedup();
        ports
            .into_iter()
            .map(|port| Address {
                host: api.address.host.clone(),
                port,
            })
            .collect()
    }

    pub(crate) fn api_host(&self) -> Option<&Host> {
        self.api.as_ref().map(|api| &api.address.host)
    }

    /// The cluster's CAs by the state store or `--ca-cert`. A cluster is its CA.
    pub(crate) fn authority(&self) -> &[Certificate] {
        let stored = self
            .store
            .read()
            .map(|view| &view.cas)
            .filter(|cas| !cas.is_empty());
        stored.unwrap_or(&self.given_cas)
    }

    /// The same, else those that kops rendered into Terraform.
    pub(crate) fn cas(&self) -> &[Certificate] {
        let rendered = self.renders().map(|render| render.cas.as_slice());
        std::iter::once(self.authority())
            .chain(rendered)
            .find(|cas| !cas.is_empty())
            .unwrap_or_default()
    }

    /// The certificate that masters load at boot, up to kops 1.18.
    pub(crate) fn stored(&self) -> Option<&Certificate> {
        self.store
            .read()?
            .stored
            .as_ref()
            .filter(|_| self.profile.stores_certificate)
    }

    pub(crate) fn region(&self) -> Option<&str> {
        let in_terraform = || self.terraform.read()?.region.as_deref();
        self.aws
            .read()
            .map(|listing| listing.region.as_str())
            .or_else(in_terraform)
    }

    /// Whether Terraform shows that the cluster has yet to be created.
    pub(crate) fn is_unapplied(&self) -> bool {
        self.terraform.read().is_some_and(|terraform| {
            matches!(terraform.applied, Applied::Nothing | Applied::NoStateFile)
                || matches!(
                    terraform.planned,
                    Some(terraform::PlannedChange::CreatesFirst(_))
                )
        })
    }

    /// Whether the spec or the configuration shows that there is to be no API load balancer.
    pub(crate) fn declares_none(&self) -> bool {
        let configured = self
            .terraform
            .read()
            .filter(|terraform| terraform.folder.is_some());
        self.class().is_none() && (self.profile.spec.is_some() || configured.is_some())
    }
}
