//! Decides where each kubeconfig entry should point, and which name it should verify.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Gate, KubeconfigEdit};
use crate::diagnose::Evidence;
use crate::kubeconfig::{Change, Fields};
use crate::model::{Address, Digest, Host, San};
use crate::observe::Client;
use crate::pki::{Certificate, Chain, pem_of};
use crate::probe::{Probe, Target};

/// The edits to make first, and those to make once the nodes serve the name.
pub(super) fn edits(
    evidence: &Evidence<'_>,
    installs: bool,
    notes: &mut Vec<String>,
) -> (Vec<KubeconfigEdit>, Vec<KubeconfigEdit>) {
    let (mut first, mut last) = (Vec::new(), Vec::new());
    for client in &evidence.clients {
        let entry = &client.entry;
        let Some(origin) = &entry.origin else {
            continue;
        };
        let repair = Repair::new(evidence, client);
        let mut leave =
            |why: &str| notes.push(format!("Entry {:?} is left as it is: {why}.", entry.name));
        let place = match repair.place() {
            Ok(Some(place)) => place,
            Ok(None) => continue,
            Err(why) => {
                leave(&why);
                continue;
            }
        };
        let mut fields = repair.fields(&place);
        let mut bare = None;
        if evidence.options.no_tls_server_name
            && !fields.tls_server_name.is_empty()
            && repair.is_ours
        {
            let will_be_served =
                installs && San::from(&place.address.host).is_among(&evidence.wanted_names());
            if let Some(probe) = place.probe.filter(|_| will_be_served) {
                let target = Target {
                    server_name: place.address.host.clone(),
                    ..probe.target.clone()
                };
                let gate = Gate {
                    target,
                    cas: repair.cas.to_vec(),
                };
                bare = Some((
                    Fields {
                        tls_server_name: String::new(),
                        ..fields.clone()
                    },
                    gate,
                ));
            } else if entry.fields.tls_server_name.is_empty() && evidence.connects(client) {
                leave("it would need tls-server-name until the load balancer's name is served");
                continue;
            } else if entry.fields.tls_server_name.is_empty() {
                fields.tls_server_name.clear();
            }
        }
        let edit = |before: &Fields, after: Fields, gate: Option<Gate>| KubeconfigEdit {
            origin: origin.clone(),
            is_verified: gate.is_some() || repair.verifies(&place, &after),
            change: Change {
                entry: entry.name.clone(),
                before: before.clone(),
                after,
            },
            trust: Digest::of(pem_of(repair.cas)),
            gate: gate.map(Box::new),
        };
        last.extend(bare.map(|(bare, gate)| edit(&fields, bare, Some(gate))));
        first.extend((fields != entry.fields).then(|| edit(&entry.fields, fields, None)));
    }
    (first, last)
}

/// One entry under repair.
pub(super) struct Repair<'a> {
    evidence: &'a Evidence<'a>,
    client: &'a Client,
    /// The CAs that it will pin afterwards.
    pub(super) cas: &'a [Certificate],
    /// Whether those are the cluster's. Only then is anything decided by what a peer presents.
    pub(super) is_ours: bool,
}

/// An address, and what was met there.
pub(super) struct Place<'a> {
    pub(super) address: Address,
    pub(super) probe: Option<&'a Probe>,
}

impl Place<'_> {
    pub(super) fn chains(&self) -> &[Chain] {
        self.probe.map_or(&[], Probe::chains)
    }
}

impl<'a> Repair<'a> {
    pub(super) fn new(evidence: &'a Evidence<'a>, client: &'a Client) -> Self {
        let entry = &client.entry;
        if entry.fields.insecure_skip_tls_verify && !entry.pins {
            let cas = evidence.records.cas();
            return Self {
                evidence,
                client,
                cas,
                is_ours: !cas.is_empty(),
            };
        }
        Self {
            evidence,
            client,
            cas: &entry.cas,
            is_ours: evidence.pins_the_cluster(client),
        }
    }

    /// Where it should point: nowhere new, or an error that says why it cannot be moved.
    fn place(&self) -> Result<Option<Place<'a>>, String> {
        let (evidence, client) = (self.evidence, self.client);
        let is_told = evidence.options.endpoint.is_some();
        if !self.is_ours {
            return match (
                is_told,
                evidence.connects(client) && !client.entry.fields.insecure_skip_tls_verify,
            ) {
                (true, _) => Ok(self
                    .places()
                    .into_iter()
                    .rev()
                    .max_by_key(|place| self.verifies_as_is(place))),
                (false, true) => Ok(None),
                (false, false) => {
                    Err("it does not pin the cluster's CA, so only --endpoint moves it".into())
                }
            };
        }
        let own = client.entry.address().map(|own| Place {
            address: own.clone(),
            probe: client.probe.as_deref(),
        });
        let reaching = own.filter(|own| match own.probe {
            Some(_) => self.is_signed(own),
            None => !evidence.is_unresolvable_offline(client) && !evidence.meets_terminated(client),
        });
        let leans = evidence.is_stale(client)
            || client
                .probe
                .as_ref()
                .is_some_and(|probe| probe.hosts_line.is_some());
        if reaching.is_some() && !leans && !is_told {
            return Ok(reaching);
        }
        match self.at_api() {
            Ok(place) => {
                let is_custom = client
                    .entry
                    .address()
                    .is_some_and(|own| !evidence.records.profile.is_kops_name(&own.host));
                if is_custom && !is_told && !self.is_signed(&place) {
                    let why = "its server is your own choice, and the load balancer has not verified; --endpoint moves it";
                    return reaching.map(Some).ok_or(why.into());
                }
                Ok(Some(place))
            }
            Err(why) if is_told => Err(why),
            Err(why) => reaching.map(Some).ok_or(why),
        }
    }

    /// The API's address, on the port that suits this entry.
    pub(super) fn at_api(&self) -> Result<Place<'a>, String> {
        let (records, entry) = (&self.evidence.records, &self.client.entry);
        let own = entry.address();
        let mut places = self.places();
        if places.is_empty() {
            return Err("no load balancer is known; --endpoint names the API's address".into());
        }
        places.retain(|place| !self.evidence.is_terminated(&place.address, place.chains()));
        // Port 8443 is there for client certificates. Others use the ACM certificate's own name.
        if records.has_acm()
            && !entry.needs_client_certificate
            && entry.origin.is_some()
            && self.evidence.options.endpoint.is_none()
        {
            places.retain(|place| own.is_some_and(|own| own.port == place.address.port));
        }
        let is_plausible = |place: &Place<'_>| {
            own == Some(&place.address)
                || records
                    .listeners()
                    .iter()
                    .any(|listener| listener.port == place.address.port)
        };
        let best = places
            .iter()
            .position(|place| self.is_signed(place))
            .or_else(|| places.iter().position(is_plausible));
        match best
            .or(places.len().checked_sub(1))
            .map(|best| places.swap_remove(best))
        {
            Some(place) if place.chains().is_empty() || self.is_signed(&place) => Ok(place),
            Some(place) => Err(format!(
                "{} serves a certificate of another CA",
                place.address
            )),
            None => Err(format!(
                "the load balancer answers with an ACM certificate, so use a name on it (--endpoint {}) from an entry that pins no CA",
                records.profile.public_name()
            )),
        }
    }

    fn places(&self) -> Vec<Place<'a>> {
        let place = |address| {
            let probe = self
                .client
                .at_api
                .iter()
                .find(|probe| probe.target.address == address);
            Place {
                address,
                probe: probe.map(AsRef::as_ref),
            }
        };
        self.evidence
            .records
            .addresses_for(&self.client.entry)
            .into_iter()
            .map(place)
            .collect()
    }

    fn fields(&self, place: &Place<'_>) -> Fields {
        let entry = &self.client.entry;
        let mut fields = entry.fields.clone();
        let is_moved = entry.address() != Some(&place.address);
        if is_moved {
            // A gateway's path prefix means nothing to the API server itself.
            let keeps_path = |own: &Address| {
                self.evidence.options.endpoint.is_some()
                    || self.evidence.records.profile.is_kops_name(&own.host)
            };
            let path = entry
                .server
                .as_ref()
                .filter(|server| keeps_path(&server.address))
                .map_or("", |server| &server.path);
            fields.server = place.address.url() + path;
        }
        let current: Option<Host> = fields.tls_server_name.parse().ok();
        if !self.is_ours {
            let is_wrong =
                |name: &Host| place.chains().iter().any(|chain| !chain.leaf.covers(name));
            if is_moved
                && current.as_ref().is_none_or(|name| {
                    is_wrong(name) || (place.chains().is_empty() && name.is_gossip())
                })
            {
                fields.tls_server_name.clear();
            }
            return fields;
        }
        let is_switched_on = std::mem::take(&mut fields.insecure_skip_tls_verify);
        if !entry.pins {
            fields.certificate_authority_data = BASE64_STANDARD.encode(pem_of(self.cas));
        }
        let name = self.server_name(place, current.clone(), is_moved || is_switched_on);
        if name != current || current.is_none() {
            fields.tls_server_name = name.map(|name| name.to_string()).unwrap_or_default();
        }
        fields
    }

    /// The `tls-server-name` that makes `place` verify. One that works stays.
    pub(super) fn server_name(
        &self,
        place: &Place<'_>,
        current: Option<Host>,
        is_new: bool,
    ) -> Option<Host> {
        let records = &self.evidence.records;
        let (host, internal) = (&place.address.host, records.profile.internal_name());
        let Some(first) = place.chains().first() else {
            // Nothing answers, so go by what the certificate is known to have, or always has.
            return match current {
                Some(name) if self.evidence.expects(&name) != Some(false) => Some(name),
                None if !is_new && self.evidence.expects(host) != Some(false) => None,
                _ => Some(internal),
            };
        };
        let is_carried = |name: &Host| place.chains().iter().all(|chain| chain.leaf.covers(name));
        let working = current.clone().filter(is_carried);
        if is_carried(host) {
            return working.filter(|_| !self.evidence.options.no_tls_server_name);
        }
        // These chains are signed by the cluster's CA, so their names are the cluster's word.
        let on_certificate = first
            .leaf
            .names
            .iter()
            .filter_map(San::host)
            .filter(|name| name.name().is_some());
        working
            .or_else(|| {
                [internal]
                    .into_iter()
                    .chain(on_certificate)
                    .find(is_carried)
            })
            .or(current)
    }

    fn is_signed(&self, place: &Place<'_>) -> bool {
        !place.chains().is_empty()
            && place
                .chains()
                .iter()
                .all(|chain| chain.path_to(self.cas, self.evidence.now).is_ok())
    }

    fn verifies_as_is(&self, place: &Place<'_>) -> bool {
        self.verifies(place, &Fields::default())
    }

    pub(super) fn verifies(&self, place: &Place<'_>, fields: &Fields) -> bool {
        let name = fields
            .tls_server_name
            .parse()
            .unwrap_or_else(|_| place.address.host.clone());
        let roots = if self.is_ours {
            self.cas
        } else {
            self.client.trust.roots()
        };
        !place.chains().is_empty()
            && place
                .chains()
                .iter()
                .all(|chain| chain.verifies(roots, &name, self.evidence.now))
    }
}
