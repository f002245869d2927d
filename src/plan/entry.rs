//! Decides where a kubeconfig entry should point, whom it should trust, and which name it verifies.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::model::{Address, ClassicStage, Fields, Host, San};
use crate::pki::{Certificate, Chain, pem_of};
use crate::resolve::{Attempt, Client, Cluster, Destination, Migration, Route};

/// One entry under repair.
pub(super) struct EntryRepair<'a> {
    cluster: &'a Cluster<'a>,
    client: &'a Client<'a>,
    trust: TrustAfterRepair<'a>,
}

/// Whom the entry trusts afterwards.
#[derive(Clone, Copy)]
enum TrustAfterRepair<'a> {
    /// The cluster's CAs. Only then is anything decided by what a peer presents.
    Cluster(&'a [Certificate]),
    /// The system's roots, in place of the cluster's CAs, since ACM answers there.
    System,
    /// A gateway's CA or the system's roots, as before.
    Unchanged,
}

/// An address that the entry might get, and what was met there.
pub(super) struct CandidateServer<'a> {
    pub(super) address: Address,
    pub(super) attempt: Option<Attempt<'a>>,
}

/// Why an entry that does not work is left as it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Unmovable {
    /// Nothing shows that it is this cluster's.
    MayBeAnothers,
    NoClusterCa,
    NoLoadBalancer,
    /// The user chose its server, and the load balancer has not verified.
    CustomServer,
    AnotherCa(Address),
    /// The entry works where it is, and this address has not been seen to.
    Unanswered(Address),
    /// The load balancer answers with an ACM certificate, which is for other names.
    AcmCertificate,
    /// `--no-tls-server-name` forbids what it would need.
    NeedsServerName,
    HoldsSecret(SecretField),
}

/// A field that holds a secret, and whose old value the undo journal would have to keep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SecretField {
    Server,
    TlsServerName,
}

impl CandidateServer<'_> {
    pub(super) fn chains(&self) -> &[Chain] {
        self.attempt.map_or(&[], |attempt| attempt.chains)
    }
}

impl<'a> EntryRepair<'a> {
    pub(super) fn new(cluster: &'a Cluster<'a>, client: &'a Client<'a>) -> Self {
        let (entry, known) = (client.entry, &cluster.ca.known);
        let mut repair = Self {
            cluster,
            client,
            trust: TrustAfterRepair::Cluster(&known.trusted),
        };
        let meets_cluster = |repair: &Self| {
            let named = if cluster.endpoint.is_from_flag() {
                repair.api_servers()
            } else {
                Vec::new()
            };
            repair
                .own_server()
                .iter()
                .chain(&named)
                .any(|server| repair.is_signed(server))
        };
        repair.trust = if (client.pins_a_cluster() || client.skips_verification())
            && repair.public_server().is_some()
        {
            TrustAfterRepair::System
        } else if client.pins_a_cluster() {
            TrustAfterRepair::Cluster(&entry.cas)
        } else if entry.pins || known.trusted.is_empty() {
            TrustAfterRepair::Unchanged
        } else if client.skips_verification()
            || (known.origin.is_authoritative() && meets_cluster(&repair))
        {
            TrustAfterRepair::Cluster(&known.trusted)
        } else {
            TrustAfterRepair::Unchanged
        };
        repair
    }

    pub(super) fn pins_cluster(&self) -> bool {
        matches!(self.trust, TrustAfterRepair::Cluster(_))
    }

    /// The CAs that it will pin.
    pub(super) fn cas(&self) -> &'a [Certificate] {
        match self.trust {
            TrustAfterRepair::Cluster(cas) => cas,
            TrustAfterRepair::System => &[],
            TrustAfterRepair::Unchanged => &self.client.entry.cas,
        }
    }

    /// Where the entry should point. `None` if it works, and is not kopsan's to judge.
    pub(super) fn server(&self) -> Result<Option<CandidateServer<'a>>, Unmovable> {
        let client = self.client;
        let is_named = self.cluster.endpoint.is_from_flag();
        match self.trust {
            TrustAfterRepair::System => return Ok(self.public_server()),
            TrustAfterRepair::Unchanged if is_named => {
                let verifies =
                    |server: &CandidateServer<'_>| self.verifies(server, &Fields::default());
                return Ok(self.api_servers().into_iter().rev().max_by_key(verifies));
            }
            TrustAfterRepair::Unchanged if client.connects() && !client.skips_verification() => {
                return Ok(None);
            }
            TrustAfterRepair::Unchanged => return Err(Unmovable::NoClusterCa),
            TrustAfterRepair::Cluster(_) => {}
        }
        let reaching = self.own_server().filter(|own| match own.attempt {
            Some(_) => self.is_signed(own),
            None => client.route != Route::Unpublished && !client.ends_at_load_balancer,
        });
        let will_break = client.is_stale() || client.hosts_line().is_some();
        if reaching.is_some() && !will_break && !is_named {
            return Ok(reaching);
        }
        let is_custom = client
            .entry
            .address()
            .is_some_and(|own| !self.cluster.profile.is_kops_name(&own.host));
        let why = match self.api_server() {
            Ok(api) if reaching.is_some() && self.works_today() && !self.serves(&api) => {
                return Err(Unmovable::Unanswered(api.address));
            }
            Ok(api) if is_named || !is_custom || self.is_signed(&api) => return Ok(Some(api)),
            Ok(_) => Unmovable::CustomServer,
            Err(why) if is_named => return Err(why),
            Err(why) => why,
        };
        reaching.map(Some).ok_or(why)
    }

    /// Offline, a load balancer that still exists is taken to work.
    fn works_today(&self) -> bool {
        let client = self.client;
        let superseded = &self.cluster.endpoint.superseded;
        let exists = client
            .entry
            .address()
            .is_some_and(|own| superseded.contains(&own.host));
        let is_detached =
            (self.cluster.migration.iter()).any(|one| one.applied == Some(ClassicStage::Detach));
        client.connects() && (client.route == Route::Answered || (exists && !is_detached))
    }

    fn serves(&self, api: &CandidateServer<'_>) -> bool {
        let is_own = self.client.entry.address() == Some(&api.address);
        // Whoever names the NLB with `--endpoint` has decided, and AWS is not asked then.
        let is_held = self.cluster.migration.iter().any(Migration::awaits_nlb)
            && !self.cluster.endpoint.is_from_flag();
        is_own || (self.is_signed(api) && !is_held)
    }

    /// The API's address, on the port that suits this entry.
    pub(super) fn api_server(&self) -> Result<CandidateServer<'a>, Unmovable> {
        let (endpoint, entry) = (&self.cluster.endpoint, self.client.entry);
        let own = entry.address();
        let mut servers = self.api_servers();
        if servers.is_empty() {
            return Err(Unmovable::NoLoadBalancer);
        }
        servers.retain(|server| !self.ends_tls(server));
        // Port 8443 is there for client certificates. Others use the ACM certificate's own name.
        if endpoint.acm_port().is_some()
            && !self.client.needs_client_certificate
            && entry.origin.is_some()
            && !endpoint.is_from_flag()
        {
            servers.retain(|server| own.is_some_and(|own| own.port == server.address.port));
        }
        let is_plausible = |server: &CandidateServer<'_>| {
            own == Some(&server.address)
                || endpoint
                    .listeners
                    .iter()
                    .any(|listener| listener.port == server.address.port)
        };
        let best = servers.iter().position(|server| self.is_signed(server));
        let best = best.or_else(|| servers.iter().position(is_plausible));
        match best
            .or(servers.len().checked_sub(1))
            .map(|best| servers.swap_remove(best))
        {
            Some(server) if server.chains().is_empty() || self.is_signed(&server) => Ok(server),
            Some(server) => Err(Unmovable::AnotherCa(server.address)),
            None => Err(Unmovable::AcmCertificate),
        }
    }

    /// A server whose certificate the system's roots verify: `--endpoint` if ACM answers there, or
    /// else the entry's own if it has verification off.
    pub(super) fn public_server(&self) -> Option<CandidateServer<'a>> {
        let client = self.client;
        if client.needs_client_certificate {
            return None;
        }
        let (roots, now) = (self.cluster.served.system_roots, self.cluster.now);
        let verifies_as = |server: &CandidateServer<'_>, name: &Host| {
            let verifies = |chain: &Chain| chain.verifies(roots, name, now);
            !server.chains().is_empty() && server.chains().iter().all(verifies)
        };
        if self.cluster.endpoint.is_from_flag() {
            let mut servers = self.api_servers().into_iter();
            return servers
                .find(|server| self.ends_tls(server) && verifies_as(server, &server.address.host));
        }
        let is_meant = client.skips_verification()
            && !client.is_stale()
            && client.destination != Destination::Elsewhere;
        self.own_server().filter(|own| {
            let mut names = client
                .entry
                .verified_name()
                .into_iter()
                .chain([own.address.host.clone()]);
            is_meant && names.any(|name| verifies_as(own, &name))
        })
    }

    pub(super) fn own_server(&self) -> Option<CandidateServer<'a>> {
        Some(CandidateServer {
            address: self.client.entry.address()?.clone(),
            attempt: self.client.attempt(),
        })
    }

    fn api_servers(&self) -> Vec<CandidateServer<'a>> {
        let server = |address| CandidateServer {
            attempt: self.client.attempt_at(&address),
            address,
        };
        let Cluster {
            endpoint, profile, ..
        } = self.cluster;
        endpoint
            .addresses_for(self.client.entry, profile)
            .into_iter()
            .map(server)
            .collect()
    }

    pub(super) fn fields(&self, server: &CandidateServer<'_>) -> Fields {
        let entry = self.client.entry;
        let mut fields = entry.fields.clone();
        let is_moved = entry.address() != Some(&server.address);
        if is_moved {
            // A gateway's path prefix means nothing to the API server itself.
            let path = match &entry.server {
                Some(old)
                    if self.cluster.endpoint.is_from_flag()
                        || self.cluster.profile.is_kops_name(&old.address.host) =>
                {
                    old.path.as_str()
                }
                _ => "",
            };
            fields.server = server.address.url() + path;
        }
        let current: Option<Host> = fields.tls_server_name.parse().ok();
        match self.trust {
            TrustAfterRepair::System => {
                let host = &server.address.host;
                let needs_name = server.chains().iter().any(|chain| !chain.leaf.covers(host));
                Fields {
                    server: fields.server,
                    tls_server_name: if needs_name {
                        fields.tls_server_name
                    } else {
                        String::new()
                    },
                    ..Fields::default()
                }
            }
            TrustAfterRepair::Unchanged => {
                let is_wrong = |name: &Host| match server.chains() {
                    [] => name.is_gossip(),
                    chains => chains.iter().any(|chain| !chain.leaf.covers(name)),
                };
                if (is_moved || self.ends_tls(server)) && current.as_ref().is_none_or(is_wrong) {
                    fields.tls_server_name.clear();
                }
                fields
            }
            TrustAfterRepair::Cluster(cas) => {
                let is_switched_on = std::mem::take(&mut fields.insecure_skip_tls_verify);
                if !entry.pins {
                    fields.certificate_authority_data = BASE64_STANDARD.encode(pem_of(cas));
                }
                let name = self.server_name(server, current.clone(), is_moved || is_switched_on);
                if name != current || current.is_none() {
                    fields.tls_server_name = name.map(|name| name.to_string()).unwrap_or_default();
                }
                fields
            }
        }
    }

    /// The `tls-server-name` that makes `server` verify. One that works stays.
    pub(super) fn server_name(
        &self,
        server: &CandidateServer<'_>,
        current: Option<Host>,
        is_new: bool,
    ) -> Option<Host> {
        let cluster = self.cluster;
        let (host, internal) = (&server.address.host, cluster.profile.internal_name());
        let Some(first) = server.chains().first() else {
            // Nothing answers, so go by what the certificate is known to have, or always has.
            let is_lacking = |name: &Host| {
                (cluster.served.stored.is_some() || cluster.endpoint.host() == Some(name))
                    && cluster.groups.boots_with(&San::from(name), &cluster.served) == Some(false)
            };
            return match current {
                Some(name) if !is_lacking(&name) => Some(name),
                None if !is_new && !is_lacking(host) => None,
                _ => Some(internal),
            };
        };
        let is_carried = |name: &Host| server.chains().iter().all(|chain| chain.leaf.covers(name));
        let working = current.clone().filter(is_carried);
        if is_carried(host) {
            return if cluster.options.no_tls_server_name {
                None
            } else {
                working
            };
        }
        // These chains are signed by the cluster's CA, so their names are the cluster's word.
        let on_certificate = first.leaf.names.iter().filter_map(San::host);
        let on_certificate = on_certificate.filter(|name| name.name().is_some());
        working
            .or_else(|| {
                [internal]
                    .into_iter()
                    .chain(on_certificate)
                    .find(is_carried)
            })
            .or(current)
    }

    pub(super) fn verifies(&self, server: &CandidateServer<'_>, fields: &Fields) -> bool {
        let name = fields
            .tls_server_name
            .parse()
            .unwrap_or_else(|_| server.address.host.clone());
        let roots = match self.trust {
            TrustAfterRepair::Cluster(cas) => cas,
            TrustAfterRepair::System => self.cluster.served.system_roots,
            TrustAfterRepair::Unchanged => self.client.roots(),
        };
        let verifies = |chain: &Chain| chain.verifies(roots, &name, self.cluster.now);
        !server.chains().is_empty() && server.chains().iter().all(verifies)
    }

    fn is_signed(&self, server: &CandidateServer<'_>) -> bool {
        let is_signed = |chain: &Chain| chain.path_to(self.cas(), self.cluster.now).is_ok();
        !server.chains().is_empty() && server.chains().iter().all(is_signed)
    }

    fn ends_tls(&self, server: &CandidateServer<'_>) -> bool {
        self.cluster
            .endpoint
            .ends_tls_at(&server.address, server.chains(), &self.cluster.profile)
    }
}
