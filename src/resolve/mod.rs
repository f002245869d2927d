//! An [`Observation`] and a time become a [`Cluster`]. No I/O, and no wording.
//!
//! Each question that checks and plans share is answered here, once:
//!
//! | Value | Answers |
//! |---|---|
//! | [`ApiEndpoint`] | Where the API is, who says so, and which listeners end TLS |
//! | [`ClusterCa`] | Which CAs are the cluster's, whether the sources agree, and whether to write |
//! | [`Client`] | Whether one kubeconfig entry works, and if not, why |
//! | [`Workers`] | Which workers have joined, by the Nodes and the Auto Scaling groups |
//! | [`Migration`] | Which phase of leaving gossip and a Classic load balancer is next, and what that allows |
//! | [`PlanEffect`] | What a Terraform plan does to the API, and which stage it applies |
//! | [`NodeGroups`] | What each instance group was rendered and applied with, and what is served |

mod answers;
mod ca;
mod certificates;
mod chains;
mod client;
mod context;
mod credentials;
mod endpoint;
mod giving_up;
mod groups;
mod instances;
mod known_cas;
mod launches;
mod migration;
mod node_ages;
mod obstacle;
mod ownership;
mod plan;
mod planned_change;
mod preparation;
mod profile;
mod readings;
mod route;
mod served;
mod sign_in;
#[cfg(test)]
mod testing;
mod traffic;
mod unconfirmed;
mod worker_names;
mod workers;
mod workspace;

pub(crate) use answers::Answers;
pub(crate) use ca::{CaHolder, ClusterCa, Conflict, Denial, Permission, Servers};
pub(crate) use certificates::{CertificateDates, Owner};
pub(crate) use client::{Client, Destination, Failure, Handshake, Pin, Verdict, exported_entry};
use context::Context;
pub(crate) use endpoint::{Api, ApiEndpoint};
use giving_up::GivingUp;
pub(crate) use groups::{Addresses, ConfigHash, Coverage, NodeGroup, NodeGroups};
pub(crate) use instances::{Count, Dangling, Instances, Listed, Templates, Witness};
pub(crate) use known_cas::{CaOrigin, KnownCas};
pub(crate) use launches::{FailedLaunch, Launches, STARTUP, groups_in_doubt};
use migration::Wiring;
pub(crate) use migration::{Allowed, Evidence, Migration, Status, Unread};
pub(crate) use node_ages::NodeAges;
pub(crate) use obstacle::Obstacle;
pub(crate) use ownership::Marks;
pub(crate) use plan::PlanEffect;
pub(crate) use planned_change::PlannedChange;
use preparation::Stages;
pub(crate) use preparation::{NotNeeded, Preparation};
pub(crate) use profile::profile;
pub(crate) use readings::{Place, Readings};
pub(crate) use route::{Attempt, Route};
pub(crate) use served::Served;
pub(crate) use sign_in::SignIn;
use time::OffsetDateTime;
pub(crate) use traffic::{Connections, Traffic};
pub(crate) use unconfirmed::Unconfirmed;
pub(crate) use worker_names::{Record, names_to_look_up};
pub(crate) use workers::{Skew, Worker, WorkerState, Workers};
pub(crate) use workspace::{State, Workspace};

use crate::kops::{Profile, Rules, Uncovered};
use crate::model::{
    Address, ClassicStage, ClusterName, Location, NodeKind, Options, Origin, Phase, San,
    SecretName, TargetHealth, TargetState,
};
use crate::observe::{NodeState, Observation, Source};
use crate::pki::Certificate;
use crate::sources::kube::Verified;
use crate::sources::probe::Probe;
use crate::support::error::Error;
use std::sync::Arc;

/// What was concluded about one cluster, at one moment.
pub(crate) struct Cluster<'a> {
    pub(crate) options: &'a Options,
    pub(crate) readings: Readings<'a>,
    pub(crate) place: Place<'a>,
    pub(crate) workspace: Source<Workspace<'a>>,
    /// The rules of the kops and the spec that the next apply brings.
    pub(crate) next_rules: Rules,
    /// Empty without `--via`.
    pub(crate) nodes: &'a [NodeState],
    /// Where the state store keeps its keys, if it was read.
    pub(crate) key_store: Option<KeyStore<'a>>,
    pub(crate) now: OffsetDateTime,
    pub(crate) profile: Profile,
    pub(crate) endpoint: ApiEndpoint,
    pub(crate) ca: ClusterCa,
    pub(crate) clients: Vec<Client<'a>>,
    pub(crate) served: Served<'a>,
    pub(crate) groups: NodeGroups,
    pub(crate) instances: Instances<'a>,
    pub(crate) launches: Launches<'a>,
    pub(crate) answers: Answers<'a>,
    /// `None` where the Nodes were not listed.
    pub(crate) workers: Option<Workers<'a>>,
    pub(crate) ages: NodeAges,
    /// `None` unless the input is a Terraform plan.
    pub(crate) plan: Option<PlanEffect<'a>>,
    /// `None` where there is nothing to migrate.
    pub(crate) migration: Option<Migration>,
    pub(crate) giving_up: GivingUp,
    /// On the Classic load balancer. `None` where CloudWatch was not asked.
    pub(crate) traffic: Option<Traffic<'a>>,
    /// Each certificate that a connection depends on.
    pub(crate) certificates: Vec<CertificateDates>,
}

pub(crate) struct KeyStore<'a> {
    pub(crate) location: &'a Location,
    /// Why the stored certificate may not be reissued, if it has no matching key.
    pub(crate) unpaired: Option<&'a str>,
    pub(crate) key_denial: Option<&'a Error>,
    /// The CAs whose key is not in the store.
    pub(crate) keyless: &'a [Certificate],
}

pub(crate) fn resolve(seen: &Observation, now: OffsetDateTime) -> Cluster<'_> {
    resolve_at_stage(seen, now, None)
}

/// `stage` is the one that `prepare --classic` asks for, in place of the one that the files record.
pub(crate) fn resolve_at_stage(
    seen: &Observation,
    now: OffsetDateTime,
    stage: Option<ClassicStage>,
) -> Cluster<'_> {
    let profile = profile(&seen.records);
    let endpoint = ApiEndpoint::of(&seen.records, &profile, seen.options.endpoint.as_ref());
    let cas = KnownCas::of(&seen.records);
    let context = Context {
        seen,
        now,
        profile: &profile,
        endpoint: &endpoint,
        cas: &cas,
    };
    let clients: Vec<_> = seen
        .clients
        .iter()
        .map(|client| Client::of(client, &context))
        .collect();
    let chains = chains::chains(&context);
    let ca = ClusterCa::of(&context, &clients, &chains);
    let answers = Answers::of(seen, &clients, &ca);
    let workers = answers.nodes.map(|nodes| Workers::of(&context, nodes));
    let served = Served::of(&context, &clients, &ca, chains, &answers);
    let ages = NodeAges::of(&context, &served, answers.nodes);
    let wiring = Wiring::of(&context);
    let stages = Stages {
        asked: stage,
        applied: wiring.applied(&context),
        endpoint: &endpoint,
    };
    let groups = NodeGroups::of(&context, &clients, &served, stages);
    let instances = Instances::of(&context);
    let records = &seen.records;
    let next_rules = records
        .rendered()
        .map_or(profile.applied_rules(), |render| profile.rules_of(render));
    let plan = records
        .plan()
        .map(|plan| PlanEffect::of(plan, &context, next_rules));
    let sources = migration::Sources {
        context: &context,
        served: &served,
        servers: ca.servers,
        groups: &groups,
        instances: &instances,
        workers: workers.as_ref(),
        plan: plan.as_ref(),
    };
    let migration = Migration::of(&sources, wiring);
    let giving_up = GivingUp::of(&sources, migration.as_ref(), next_rules);
    let certificates = certificates::of(&context, &clients, &ca, &served);
    Cluster {
        options: &seen.options,
        readings: Readings::of(seen),
        place: Place::of(seen),
        workspace: Workspace::of(records),
        next_rules,
        nodes: seen
            .nodes
            .iter()
            .flatten()
            .next()
            .map_or(&[], Vec::as_slice),
        key_store: records.store.read().map(|view| KeyStore {
            location: &view.keys.location,
            unpaired: view.unpaired.as_deref(),
            key_denial: view.key_denial.as_ref(),
            keyless: view.keyset.as_ref().map_or(&[], |keyset| &keyset.keyless),
        }),
        now,
        profile,
        endpoint,
        ca,
        clients,
        served,
        groups,
        instances,
        launches: Launches::of(seen, now),
        answers,
        workers,
        ages,
        plan,
        migration,
        giving_up,
        traffic: seen.metrics.as_ref().map(Traffic::of),
        certificates,
    }
}

impl<'a> Cluster<'a> {
    pub(crate) fn name(&self) -> &ClusterName {
        &self.profile.cluster
    }

    /// The migration, if the user has begun it.
    pub(crate) fn migration_underway(&self) -> Option<&Migration> {
        self.migration.as_ref().filter(|one| one.is_underway)
    }

    /// The stage for an apply that changes something else. The files may be ahead of what is applied, or behind.
    pub(crate) fn stage_for_other_changes(&self) -> Option<ClassicStage> {
        let migration = self
            .migration_underway()
            .filter(|one| one.leaves_classic && one.status(Phase::EditSpec).is_done())?;
        let (applied, in_files) = (migration.applied, self.groups.classic_stage);
        let stage = match (applied, in_files) {
            (Some(applied), files) => files.map_or(applied, |files| files.min(applied)),
            (None, files) => files
                .filter(|stage| migration.forbids(*stage).is_none())
                .unwrap_or(ClassicStage::Keep),
        };
        self.groups.has_classic_stages.then_some(stage)
    }

    /// The stage of the folder's files, if their apply would take the migration back.
    pub(crate) fn files_go_back_to(&self) -> Option<ClassicStage> {
        let applied = self.migration.as_ref()?.applied?;
        self.groups.classic_stage.filter(|stage| *stage < applied)
    }

    /// Whether its DNS mode was seen. A cluster that has left gossip keeps its name, from kops 1.26 on.
    pub(crate) fn is_dns_known(&self) -> bool {
        let profile = &self.profile;
        profile.applied_spec.is_some()
            || (profile.cluster.is_gossip() && profile.is_before_no_dns())
    }

    /// Whether nothing is left that kops 1.37 refuses. `None` if too little was read to tell.
    pub(crate) fn is_migrated(&self) -> Option<bool> {
        let has_none = self.endpoint.api == Api::NoneDeclared || self.profile.other_cloud.is_some();
        match &self.migration {
            _ if self.readings.lacks_input => None,
            Some(migration) => (migration.leaves_classic || self.is_dns_known()).then_some(false),
            None => (has_none || self.endpoint.class.is_some()).then_some(true),
        }
    }

    /// The text of `prepare`'s two files, if the render calls for any.
    pub(crate) fn prepared_text(&self, _: Allowed) -> Option<[String; 2]> {
        Some(self.groups.prepared()?.wanted.as_ref()?.text())
    }

    /// Why kopsan could not tell, if it could not.
    pub(crate) fn why_cannot_tell(&self) -> Option<Error> {
        self.readings
            .why_cannot_tell()
            .cloned()
            .or_else(|| self.why_nlb_is_unseen())
    }

    /// `--strict` and `--wait` ask whether the cluster works, and no server was looked at.
    pub(crate) fn owes_a_look_at_a_server(&self) -> bool {
        let options = self.options;
        (options.strict || options.waits)
            && !options.offline
            && self.plan.is_none()
            && self.readings.attempts.is_empty()
    }

    /// Why a wait for a migration's NLB cannot tell whether that serves.
    pub(crate) fn why_nlb_is_unseen(&self) -> Option<Error> {
        let (options, readings) = (self.options, &self.readings);
        let is_unknown =
            |one: &Migration| one.awaits_nlb() && !one.status(Phase::NlbServes).is_due();
        let is_awaited =
            options.waits && !options.offline && self.migration.as_ref().is_some_and(is_unknown);
        let skipped = Error::new(
            self.name(),
            "kopsan could not tell whether the NLB serves, because AWS was not read",
            "Log in to AWS, and pass neither --no-aws nor --endpoint.",
        );
        let failure = readings.aws_failure().cloned();
        failure
            .filter(|_| is_awaited || options.awaits_nlb)
            .or(is_awaited.then_some(skipped))
    }

    /// The groups that `prepare` cannot cover, and that the next apply may leave worse off.
    pub(crate) fn groups_at_risk(&self) -> impl Iterator<Item = &String> {
        let is_at_risk = |group: &&NodeGroup| match (group.uncovered, &group.applied) {
            (None, _) => false,
            (Some(Uncovered::IgnoreChanges), _) | (_, Addresses::Present) => true,
            (_, applied) => *applied == Addresses::Unknown && self.endpoint.api != Api::NotApplied,
        };
        let stale = self
            .groups
            .all
            .iter()
            .filter(|group| group.rendered.is_stale());
        stale.filter(is_at_risk).flat_map(|group| &group.name)
    }

    /// Whether a control plane node is being replaced, as far as AWS shows.
    pub(crate) fn is_control_plane_changing(&self) -> bool {
        let is_changing = |target: &TargetHealth| {
            matches!(target.state, TargetState::Starting | TargetState::Leaving)
                || self.launches.is_starting(&target.instance) == Some(true)
        };
        let old = self.instances.control_plane.old();
        old.is_some_and(|old| (1..old.of).contains(&old.some))
            || self.served.targets.into_iter().flatten().any(is_changing)
    }

    /// Whether a rolling update has cordoned a control plane node, and has not replaced it.
    pub(crate) fn is_control_plane_roll_unfinished(&self) -> bool {
        let nodes = self.answers.nodes.into_iter().flatten();
        nodes
            .filter(|node| node.kind == NodeKind::ControlPlane && node.is_cordoned)
            .filter_map(|node| node.instance.as_deref())
            .any(|id| self.instances.is_outdated(id))
    }

    /// What a healthy cluster shows, and this one was not seen to.
    pub(crate) fn unconfirmed(&self) -> Option<Unconfirmed> {
        Unconfirmed::of(&self.readings, &self.answers, self.workers.as_ref())
    }

    /// Whether every entry connects with verification on.
    pub(crate) fn kubeconfig_works(&self) -> bool {
        client::all_verify(&self.clients)
    }

    pub(crate) fn has_spec(&self) -> bool {
        self.profile.spec.is_some()
    }

    /// Whether the clients are real, and not what kops would export.
    pub(crate) fn has_entry(&self) -> bool {
        let is_real = |client: &Client<'_>| client.entry.origin.is_some();
        self.clients.iter().any(is_real) || self.options.in_cluster
    }

    /// The Secrets that hold its entries, each with its server.
    pub(crate) fn secrets(&self) -> impl Iterator<Item = (&'a SecretName, Option<&'a Address>)> {
        self.clients
            .iter()
            .filter_map(|client| match &client.entry.origin {
                Some(Origin::Secret(secret)) => Some((&secret.name, client.entry.address())),
                _ => None,
            })
    }

    pub(crate) fn secrets_on_classic(&self) -> Vec<&'a SecretName> {
        let classic = self.endpoint.classic.as_ref();
        let on_classic =
            |(name, own): (_, Option<&Address>)| own?.host.leads_to(&classic?.host).then_some(name);
        self.secrets().filter_map(on_classic).collect()
    }

    /// An address and a name by which this client's credentials can be sent safely.
    pub(crate) fn verified_server(&self, client: &Client<'_>) -> Option<Verified> {
        let cas = match client.entry.cas.as_slice() {
            [] if self.ca.known.origin.is_authoritative() => &self.ca.known.trusted,
            _ => &client.entry.cas,
        };
        client
            .at_api
            .iter()
            .map(Arc::as_ref)
            .chain(client.probe)
            .find_map(|probe| {
                let chains = probe.chains();
                let on_certificate = chains.first()?.leaf.names.iter().filter_map(San::host);
                let mut names = [self.profile.internal_name()]
                    .into_iter()
                    .chain(on_certificate);
                let name = names.find(|name| {
                    chains
                        .iter()
                        .all(|chain| chain.verifies(cas, name, self.now))
                })?;
                Some(Verified {
                    address: probe.target.address.clone(),
                    name,
                    cas: cas.clone(),
                })
            })
    }
}

/// Whether a kubeconfig, a server or a client certificate does not fit the stored `cas`. The
/// keyset may explain that, since it has CAs that are not applied yet and ones that were retired.
pub(crate) fn is_ca_in_doubt(seen: &Observation, cas: &[Certificate]) -> bool {
    let internal_name = seen.name().internal_name();
    let leaves = seen
        .probes()
        .flat_map(Probe::chains)
        .map(|chain| &chain.leaf);
    let leaves = leaves.filter(|leaf| leaf.names_an_api_server(Some(&internal_name)));
    let entries = || seen.clients.iter().map(|client| &client.entry);
    let users = entries().flat_map(|entry| &entry.users);
    let mut issued = leaves.chain(users.filter_map(|user| user.certificate.as_ref()));
    entries()
        .flat_map(|entry| &entry.cas)
        .any(|ca| !cas.iter().any(|known| known.is_same_authority(ca)))
        || issued.any(|one| !cas.iter().any(|ca| one.is_signed_by(ca)))
}
