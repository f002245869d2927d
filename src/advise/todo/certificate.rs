//! What it takes to have the API servers present the right certificate: its names, dates and CA.

use super::{Scope, Todo};
use crate::advise::SpecEdit;
use crate::diagnose::Task;
use crate::kops::DnsMode;
use crate::model::San;
use crate::pki::share_authority;
use crate::plan::{Refusal, store_write};
use crate::resolve::{Client, Cluster, Pin};

impl Todo<'_> {
    pub(super) fn serve_names(&mut self, more: &[San]) {
        let Cluster {
            served,
            groups,
            profile,
            options,
            ..
        } = self.cluster;
        let mut more = more.to_vec();
        more.retain(|name| !served.wanted.contains(name));
        let is_lacking =
            |name: &&San| served.unserved.contains(name) || served.unstored.contains(name);
        let mut unlisted: Vec<_> = served.unlisted.iter().filter(is_lacking).cloned().collect();
        unlisted.extend(more.clone());
        if !unlisted.is_empty() {
            self.edit_spec(SpecEdit::AddNames(unlisted.clone()));
        }
        let mut is_delivered = true;
        if profile.stores_certificate {
            self.store_certificate();
            self.force = true;
            is_delivered = false;
        } else {
            let has = |names: &Option<Vec<San>>, name: &San| {
                names.as_ref().map(|names| name.is_among(names))
            };
            for name in served.unserved.iter().chain(&more) {
                if has(&groups.applied_names, name) == Some(true) {
                    continue;
                }
                is_delivered = false;
                self.apply = true;
                let is_kops_own =
                    Some(name) == served.api_name.as_ref() && !unlisted.contains(name);
                match has(&groups.rendered_names, name) {
                    Some(true) => {}
                    _ if is_kops_own => self.supply_addresses(None),
                    _ => self.render(),
                }
            }
            // Before kops 1.28 additionalSans leaves user data as it is.
            let is_own =
                |name: &San| unlisted.contains(name) || profile.additional_sans().contains(name);
            self.force |= profile.minor() < 28 && served.unserved.iter().chain(&more).any(is_own);
        }
        if served.unserved.is_empty() && more.is_empty() && !served.chains.is_empty() {
            // Only the store is out of date, or only some servers' dates differ.
            return;
        }
        // With public DNS nobody needs the load balancer's name, so it is not worth a new node.
        let is_unused = is_delivered
            && profile.applied_dns() == DnsMode::Public
            && self.cluster.kubeconfig_works()
            && served
                .unserved
                .iter()
                .all(|name| Some(name) == served.api_name.as_ref());
        let is_refused = self
            .refusals
            .iter()
            .any(|refusal| matches!(refusal, Refusal::Node(..)));
        let prefers_install = options.via.is_some() || options.no_tls_server_name || is_unused;
        if prefers_install && !is_refused && !options.in_cluster {
            self.install.get_or_insert_default().extend(more);
        } else {
            self.rolls_for_names = self.control_plane.is_none() || self.rolls_for_names;
            self.control_plane = Some(Scope::All);
            // Workers as old as these servers lack the addresses. kops passes over newer ones.
            let lacks_name = served
                .api_name
                .as_ref()
                .is_some_and(|name| served.unserved.contains(name));
            if lacks_name && is_delivered && profile.applied_rules().workers_need_addresses {
                self.workers = Some(Scope::All);
            }
        }
    }

    /// Up to kops 1.18. Returns whether the store will change.
    fn store_certificate(&mut self) -> bool {
        let is_refused = self
            .refusals
            .iter()
            .any(|refusal| matches!(refusal, Refusal::Store(_)));
        match store_write(self.cluster) {
            _ if self.cluster.served.stored.is_none() => self.by_hand(Task::PassState),
            // kops reissues a certificate that differs from what it wants.
            _ if is_refused => self.render = true,
            Err(_) => self.render = true,
            Ok(Some(_)) => self.fix.get_or_insert_default().store = true,
            Ok(None) => return false,
        }
        true
    }

    pub(super) fn renew_servers(&mut self, is_expired: bool) {
        let Cluster {
            profile,
            served,
            options,
            now,
            ..
        } = self.cluster;
        if profile.stores_certificate && !self.store_certificate() {
            let left = served.stored.map(|stored| stored.not_after - *now);
            if left
                .zip(options.expiry_warning)
                .is_some_and(|(left, warning)| left < warning)
            {
                return self.by_hand(Task::RenewLater);
            }
        }
        // kops cannot drain through an expired certificate, so that is replaced in place first.
        if is_expired {
            self.install.get_or_insert_default();
        }
        // From kops 1.19 the node's other certificates expire with it.
        if !(is_expired && profile.stores_certificate) {
            (self.control_plane, self.force, self.rolls_for_names) =
                (Some(Scope::All), true, false);
        }
    }

    pub(super) fn finish_rotation(&mut self) {
        let known = &self.cluster.ca.known;
        let signing = Vec::from_iter(known.signing.clone());
        let lacks_it = |client: &Client<'_>| {
            client.entry.origin.is_some()
                && client.pin == Pin::Cluster
                && !share_authority(&client.entry.cas, &signing)
        };
        if self.cluster.clients.iter().any(lacks_it) {
            self.export();
        }
        let applied = known.signing_on_servers.as_ref();
        if applied.is_none()
            || applied != known.signing.as_ref()
            || known.on_servers.len() < known.trusted.len()
        {
            self.render();
        }
        (self.rotates, self.roll_everything) = (true, true);
    }
}
