//! What it takes to make a kubeconfig entry work: `fix`, an export, or a step by hand.

use super::Todo;
use crate::diagnose::{Goal, Task};
use crate::model::{Address, San};
use crate::plan::{Unmovable, edits};
use crate::resolve::{Cluster, Pin};
use crate::sources::kubeconfig::Origin;

impl Todo<'_> {
    fn fix_kubeconfig(&mut self) {
        self.fix.get_or_insert_default().kubeconfig = true;
    }

    /// It asks the planner, so that `fix` is advised only where it would change something.
    pub(super) fn repair_entry(&mut self, index: usize, otherwise: &Goal) {
        let cluster = self.cluster;
        let (client, endpoint) = (&cluster.clients[index], &cluster.endpoint);
        let is_exported = client.entry.origin.is_none() && !cluster.options.in_cluster;
        if is_exported && endpoint.address().is_some() && endpoint.passthrough_port().is_some() {
            return self.export();
        }
        let by_acm_name = || {
            let address = Address {
                host: cluster.served.acm_name.clone()?,
                port: endpoint.acm_port()?,
            };
            (Some(&address) != endpoint.address() && Some(&address) != client.entry.address())
                .then_some(address)
        };
        let to = match edits(cluster, client, false) {
            Ok(edits) if edits.first.is_some() => return self.fix_kubeconfig(),
            Err(Unmovable::AcmCertificate) if client.needs_client_certificate => {
                return self.by_hand(Task::UseToken);
            }
            Err(Unmovable::NoClusterCa)
                if client.needs_client_certificate && endpoint.acm_port().is_some() =>
            {
                return self.export();
            }
            Err(Unmovable::AcmCertificate | Unmovable::NoClusterCa)
                if endpoint.acm_port().is_some() =>
            {
                match by_acm_name() {
                    None if client.route_is_broken() && cluster.served.acm_name.is_some() => None,
                    None => return self.by_hand(Task::CreateAcmName),
                    address => address,
                }
            }
            Err(Unmovable::NoClusterCa) if client.pin == Pin::Nothing => {
                if !cluster.ca.known.origin.is_authoritative() {
                    return self.export();
                }
                if cluster.served.chains.is_empty() {
                    None
                } else {
                    endpoint.address().cloned()
                }
            }
            Err(Unmovable::NeedsServerName) => return self.serve_names(&[]),
            Err(Unmovable::HoldsSecret(_)) => {
                self.by_hand(Task::RemoveSecretFromEntry(client.entry.name.clone()));
                return self.fix_kubeconfig();
            }
            Ok(_) | Err(_) => None,
        };
        match to {
            Some(address) => {
                self.fix_kubeconfig();
                self.fix_endpoint = Some(address);
            }
            None => self.add(otherwise),
        }
    }

    /// An export writes kops's own server, which `fix` may have to correct afterwards.
    pub(in crate::advise) fn export(&mut self) {
        let Cluster {
            endpoint,
            profile,
            served,
            ..
        } = self.cluster;
        let in_secret =
            |origin: &Option<Origin>| matches!(origin, Some(Origin::Secret(_) | Origin::Stdin));
        if self
            .cluster
            .clients
            .iter()
            .any(|client| in_secret(&client.entry.origin))
        {
            return self.by_hand(Task::ReplaceSecret);
        }
        self.export = true;
        if endpoint.passthrough_port().is_none() {
            return self.by_hand(Task::UseToken);
        }
        if let (Some(api), Some((server, None))) = (
            endpoint.address(),
            profile.export(endpoint.address().cloned()),
        ) {
            let name = San::from(&server.host);
            let is_served = !served.unserved.contains(&name) && !served.unstored.contains(&name);
            if !is_served || (server.host != api.host && profile.is_unpublished(&server.host)) {
                self.fix_kubeconfig();
            }
        }
    }
}
