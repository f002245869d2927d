//! Works out what each [`Goal`] takes on this cluster. Goals overlap, so each only marks what is
//! to be done, and `next_steps` lists every marked step once.

use std::collections::BTreeSet;

use super::certificate::store_write;
use super::{Goal, Refusal, Repairs, SpecEdit, Task, Unmovable, kubeconfig};
use crate::kops::DnsMode;
use crate::kubeconfig::Origin;
use crate::model::{Address, Class, San};
use crate::pki::share_authority;
use crate::resolve::{Addresses, Api, Cluster, ConfigHash, Coverage, NodeGroup, Pin};

pub(super) struct Todo<'a> {
    pub(super) cluster: &'a Cluster<'a>,
    /// What `fix` has just refused to do, so it is not advised again.
    refusals: &'a [Refusal],
    pub(super) by_hand: BTreeSet<Task>,
    pub(super) wait: bool,
    pub(super) export: bool,
    /// `None` unless `fix` is to be run.
    pub(super) fix: Option<Repairs>,
    /// The `--endpoint` that `fix` needs.
    pub(super) fix_endpoint: Option<Address>,
    /// With the names that it needs `--san` for.
    pub(super) install: Option<Vec<San>>,
    pub(super) spec_edits: Vec<SpecEdit>,
    pub(super) render: bool,
    pub(super) prepare: bool,
    pub(super) apply: bool,
    /// The resources that the apply must replace.
    pub(super) replace: BTreeSet<String>,
    pub(super) new_load_balancer: bool,
    pub(super) control_plane: Option<Scope>,
    pub(super) workers: Option<Scope>,
    pub(super) roll_everything: bool,
    /// The control plane's launch templates stay as they are, so kops sees nothing to roll.
    pub(super) force: bool,
    /// All that the control plane's roll is for is a name, which `fix --via` could add too.
    pub(super) rolls_for_names: bool,
    pub(super) rotates: bool,
    /// Workers find the API by gossip, which ends when the control plane is replaced.
    pub(super) leaves_gossip: bool,
}

/// Which groups of a role are to be rolled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Scope {
    All,
    Only(BTreeSet<String>),
}

impl<'a> Todo<'a> {
    pub(super) fn new(cluster: &'a Cluster<'a>, refusals: &'a [Refusal]) -> Self {
        Self {
            cluster,
            refusals,
            by_hand: BTreeSet::new(),
            wait: false,
            export: false,
            fix: None,
            fix_endpoint: None,
            install: None,
            spec_edits: Vec::new(),
            render: false,
            prepare: false,
            apply: false,
            replace: BTreeSet::new(),
            new_load_balancer: false,
            control_plane: None,
            workers: None,
            roll_everything: false,
            force: false,
            rolls_for_names: false,
            rotates: false,
            leaves_gossip: false,
        }
    }

    pub(super) fn add(&mut self, goal: &Goal) {
        let groups = &self.cluster.groups;
        match goal {
            Goal::RepairEntry(client, otherwise) => self.repair_entry(*client, otherwise),
            Goal::Export => self.export(),
            Goal::Fix => self.fix = Some(self.fix.unwrap_or_default()),
            Goal::ServeNames(more) => self.serve_names(more),
            Goal::RenewServers { is_expired } => self.renew_servers(*is_expired),
            Goal::FinishRotation => self.finish_rotation(),
            Goal::DeliverName => self.deliver_name(),
            Goal::DeliverAddresses => {
                let scope = self.deliver(groups.workers());
                // Up to kops 1.35 kops-controller's certificate needs those addresses too.
                if scope.is_some()
                    && self
                        .cluster
                        .profile
                        .applied_rules()
                        .control_plane_has_addresses
                {
                    self.control_plane = Some(Scope::All);
                }
                self.workers = wider(self.workers.take(), scope);
            }
            Goal::Prepare => self.prepare = true,
            Goal::RestoreNodeConfigs => self.restore_node_configs(),
            Goal::FirstApply => {
                self.prepare |= groups.coverage == Coverage::Unprepared;
                self.apply = true;
            }
            Goal::FollowNewLoadBalancer => self.follow_new_load_balancer(),
            Goal::AddLoadBalancer => {
                self.edit_spec(SpecEdit::AddLoadBalancer);
                self.render();
                self.follow_new_load_balancer();
            }
            Goal::Migrate => self.migrate(),
            Goal::Wait => self.wait = true,
            Goal::ByHand(Task::NameEndpoint) if self.cluster.endpoint.api == Api::Ambiguous => {
                self.by_hand(Task::ChooseLoadBalancer);
            }
            Goal::ByHand(Task::NameEndpoint) if self.cluster.endpoint.api == Api::NotApplied => {
                self.add(&Goal::FirstApply);
            }
            Goal::ByHand(task) => self.by_hand(task.clone()),
        }
    }

    fn by_hand(&mut self, task: Task) {
        self.by_hand.insert(task);
    }

    fn fix_kubeconfig(&mut self) {
        self.fix.get_or_insert_default().kubeconfig = true;
    }

    /// It asks the planner, so that `fix` is advised only where it would change something.
    fn repair_entry(&mut self, index: usize, otherwise: &Goal) {
        let cluster = self.cluster;
        let (client, endpoint) = (&cluster.clients[index], &cluster.endpoint);
        let is_exported = client.entry.origin.is_none() && !cluster.seen.options.in_cluster;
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
        let to = match kubeconfig::edits(cluster, client, false) {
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
    pub(super) fn export(&mut self) {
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

    fn serve_names(&mut self, more: &[San]) {
        let Cluster {
            served,
            groups,
            profile,
            seen,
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
        let prefers_install =
            seen.options.via.is_some() || seen.options.no_tls_server_name || is_unused;
        if prefers_install && !is_refused && !seen.options.in_cluster {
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

    fn renew_servers(&mut self, is_expired: bool) {
        let Cluster {
            profile,
            served,
            seen,
            now,
            ..
        } = self.cluster;
        if profile.stores_certificate && !self.store_certificate() {
            let left = served.stored.map(|stored| stored.not_after - *now);
            if left
                .zip(seen.options.expiry_warning)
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

    fn finish_rotation(&mut self) {
        let (known, records) = (&self.cluster.ca.known, &self.cluster.seen.records);
        let signing = Vec::from_iter(known.signing.clone());
        let lacks_it = |client: &crate::resolve::Client<'_>| {
            client.entry.origin.is_some()
                && client.pin == Pin::Cluster
                && !share_authority(&client.entry.cas, &signing)
        };
        if self.cluster.clients.iter().any(lacks_it) {
            self.export();
        }
        let applied = records.in_store().and_then(|render| render.signing_ca());
        if applied.is_none()
            || applied != known.signing.as_ref()
            || known.on_servers.len() < known.trusted.len()
        {
            self.render();
        }
        (self.rotates, self.roll_everything) = (true, true);
    }

    fn deliver_name(&mut self) {
        let Cluster { served, groups, .. } = self.cluster;
        match &served.api_name {
            Some(name) if served.unlisted.contains(name) => {
                self.edit_spec(SpecEdit::AddNames(vec![name.clone()]));
                self.render();
            }
            _ => {
                let scope = self.deliver(groups.api_nodes());
                self.rolls_for_names = (self.control_plane.is_none() || self.rolls_for_names)
                    && !served.unserved.is_empty();
                self.control_plane = wider(self.control_plane.take(), scope);
            }
        }
    }

    /// Gets what they lack to the `groups` of one role, and returns those to roll afterwards.
    fn deliver<'b>(
        &mut self,
        groups: impl Iterator<Item = &'b NodeGroup> + Clone,
    ) -> Option<Scope> {
        let is_behind = |group: &NodeGroup| {
            group.applied.is_stale()
                || (group.rendered.is_stale() && group.applied == Addresses::Unknown)
        };
        for group in groups.clone() {
            if group.rendered.is_stale()
                || (group.rendered == Addresses::Unknown && group.applied.is_stale())
            {
                self.supply_addresses(Some(group));
            }
            self.apply |= is_behind(group);
        }
        let behind: Vec<_> = groups.clone().filter(|group| is_behind(group)).collect();
        if behind.is_empty() || self.cluster.endpoint.address().is_none() {
            return None;
        }
        let has_healthy = groups
            .into_iter()
            .any(|group| group.applied == Addresses::Present);
        let names: Option<BTreeSet<_>> = behind.iter().map(|group| group.name.clone()).collect();
        Some(match names {
            Some(names) if has_healthy => Scope::Only(names),
            _ => Scope::All,
        })
    }

    /// By `prepare` where it can, and else by a second render where that works.
    fn supply_addresses(&mut self, group: Option<&NodeGroup>) {
        let Cluster {
            groups,
            profile,
            endpoint,
            ..
        } = self.cluster;
        let is_uncovered = group.is_some_and(|group| group.is_uncovered);
        if !is_uncovered && !matches!(groups.coverage, Coverage::Impossible | Coverage::NotNeeded) {
            return self.prepare = true;
        }
        // kops finds an NLB's addresses only in a VPC that it did not make.
        let render_works = group.is_none_or(|group| group.role.serves_api())
            || profile.other_cloud.is_some()
            || profile.spec.as_ref().is_some_and(|spec| spec.vpc.is_some());
        match group.and_then(|group| group.name.clone()) {
            _ if render_works && endpoint.api == Api::NotApplied => self.by_hand(Task::CheckAgain),
            _ if render_works => self.render(),
            Some(name) if is_uncovered => {
                let is_listed = |task: &&Task| matches!(task, Task::CoverGroups(_));
                let listed = self.by_hand.iter().find(is_listed).cloned();
                let mut names = match listed.and_then(|task| self.by_hand.take(&task)) {
                    Some(Task::CoverGroups(names)) => names,
                    _ => Vec::new(),
                };
                if !names.contains(&name) {
                    names.push(name);
                }
                self.by_hand(Task::CoverGroups(names));
            }
            _ => {
                self.by_hand(Task::UnblockPrepare);
                self.prepare = true;
            }
        }
    }

    /// A new render makes the prepared files stale, and without them it may drop the addresses.
    fn render(&mut self) {
        let Cluster {
            groups,
            profile,
            endpoint,
            ..
        } = self.cluster;
        (self.render, self.apply) = (true, true);
        self.prepare |= match groups.coverage {
            Coverage::Prepared | Coverage::Stale => true,
            Coverage::Unprepared | Coverage::Unknown => {
                !profile.stores_certificate && endpoint.class.is_some()
            }
            Coverage::NotNeeded | Coverage::Impossible => false,
        };
    }

    fn restore_node_configs(&mut self) {
        self.apply = true;
        for group in &self.cluster.groups.all {
            match &group.config {
                ConfigHash::Edited(resource) => drop(self.replace.insert(resource.clone())),
                ConfigHash::RenderDamaged => self.render(),
                ConfigHash::Unknown | ConfigHash::Matches | ConfigHash::HalfApplied => {}
            }
        }
    }

    fn follow_new_load_balancer(&mut self) {
        let Cluster {
            groups,
            profile,
            seen,
            ..
        } = self.cluster;
        (self.apply, self.new_load_balancer) = (true, true);
        let rules = seen
            .records
            .rendered()
            .map_or(profile.applied_rules(), |render| profile.rules_of(render));
        if !rules.certificate_has_name {
            return;
        }
        if profile.stores_certificate {
            self.force = true;
        } else if profile.other_cloud.is_some()
            || (groups.coverage == Coverage::Impossible && !self.render)
        {
            return self.by_hand(Task::CheckAgain);
        } else {
            self.prepare |= groups.coverage != Coverage::Prepared;
        }
        self.control_plane = Some(Scope::All);
        if rules.workers_need_addresses {
            self.workers = Some(Scope::All);
        }
    }

    fn migrate(&mut self) {
        let Cluster {
            profile, endpoint, ..
        } = self.cluster;
        if profile
            .version
            .as_ref()
            .is_none_or(|version| version.minor < 36)
        {
            self.by_hand(Task::UpgradeKops);
        }
        let is_on_aws = profile.other_cloud.is_none();
        let asked_for = profile
            .spec
            .as_ref()
            .and_then(|spec| spec.class)
            .or(endpoint.class);
        match asked_for {
            None if is_on_aws => self.edit_spec(SpecEdit::AddLoadBalancer),
            Some(Class::Classic) if is_on_aws => self.edit_spec(SpecEdit::UseNlb),
            _ => {}
        }
        if profile.dns() == DnsMode::Gossip {
            self.edit_spec(SpecEdit::UseNoDns);
        }
        (self.render, self.prepare, self.apply) = (true, is_on_aws, true);
        self.new_load_balancer = is_on_aws && endpoint.class != Some(Class::Network);
        self.roll_everything = true;
        if self.new_load_balancer && profile.applied_dns() == DnsMode::Gossip {
            (self.leaves_gossip, self.workers) = (true, Some(Scope::All));
        }
    }

    fn edit_spec(&mut self, edit: SpecEdit) {
        if self.spec_edits.contains(&edit) {
            return;
        }
        let listed = self.spec_edits.iter_mut().find_map(|known| match known {
            SpecEdit::AddNames(names) => Some(names),
            _ => None,
        });
        match (edit, listed) {
            (SpecEdit::AddNames(more), Some(names)) => {
                *names = San::unique(names.iter().cloned().chain(more));
            }
            (edit, _) => self.spec_edits.push(edit),
        }
    }
}

fn wider(one: Option<Scope>, other: Option<Scope>) -> Option<Scope> {
    match (one, other) {
        (Some(Scope::Only(these)), Some(Scope::Only(those))) => Some(Scope::Only(&these | &those)),
        (Some(_), Some(_)) => Some(Scope::All),
        (one, other) => one.or(other),
    }
}
