//! What each instance group was rendered and applied with. The render and the apply are each
//! judged by the kops version and the spec that made them, since in an upgrade those differ.

mod addresses;
mod config_hash;

use std::collections::BTreeSet;

pub(crate) use addresses::Addresses;
use addresses::{Judge, common, load_balancer_in};
pub(crate) use config_hash::ConfigHash;
use config_hash::config_hash;

use super::planned_change::PlannedChange;
use super::preparation::{Preparation, Stages};
use super::{Api, Client, Context, Served};
use crate::kops::{Group, Render, Role, Uncovered, Version};
use crate::model::{ClassicStage, San};
use crate::support::error::Result;

#[derive(Debug)]
pub(crate) struct NodeGroups {
    pub(crate) all: Vec<NodeGroup>,
    /// The names that every API node would get from the render, and from what is applied. `None` if unknown.
    pub(crate) rendered_names: Option<Vec<San>>,
    pub(crate) applied_names: Option<Vec<San>>,
    pub(crate) coverage: Coverage,
    /// The stage that the folder's files record.
    pub(crate) classic_stage: Option<ClassicStage>,
    /// `prepare`'s stages end the Classic load balancer, and neither kops nor the user's own files do.
    pub(crate) has_classic_stages: bool,
    /// The applied Kubernetes, if the next apply may bring a later minor version.
    pub(crate) kubernetes_before: Option<Version>,
    /// The machine types of API nodes, rendered or applied, that an NLB cannot have as targets.
    pub(crate) untargetable_machine_types: BTreeSet<String>,
    pub(crate) api_server_groups: Vec<String>,
    /// Roles such as `etcd`, whose groups find the API as workers do, and are replaced with them.
    pub(crate) component_roles: BTreeSet<&'static str>,
    /// `Some` if Karpenter launches workers, with the names of those groups where they are known.
    pub(crate) karpenter_groups: Option<Vec<String>>,
    /// An API server lacks a name or an address that a new one would get.
    pub(crate) has_older_server: bool,
    /// `None` where no folder of kops's output was read. An error is why `prepare` refuses it.
    pub(crate) preparation: Option<Result<Preparation>>,
    /// The folder of kops's output has a file that `prepare` wrote.
    pub(crate) has_prepared_files: bool,
    /// The input is a plan, so "rendered" is what that plan will apply.
    pub(crate) is_planned: bool,
    /// Workers need the API's addresses, and nothing that was read shows whether they got them.
    pub(crate) workers_are_unchecked: bool,
    /// Some subnet has no IPv4 range.
    pub(crate) has_ipv6_only_subnet: bool,
    /// The cluster is IPv6-only, and its workers try an IPv4 address of the NLB first.
    pub(crate) workers_start_with_ipv4: bool,
    /// Running workers may be from before the fault, and so may have pods to drain.
    pub(crate) workers_may_serve: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct NodeGroup {
    pub(crate) name: Option<String>,
    pub(crate) role: Role,
    /// What the next apply will give it, with what `prepare` supplies.
    pub(crate) rendered: Addresses,
    pub(crate) applied: Addresses,
    /// Why `prepare` cannot supply its addresses.
    pub(crate) uncovered: Option<Uncovered>,
    pub(crate) config: ConfigHash,
}

/// What `kopsan prepare` does, or would do, for this cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Coverage {
    Prepared,
    Stale,
    Unprepared,
    /// No folder was read, so it may work.
    Unknown,
    NotNeeded,
    /// `prepare` refuses this folder, for a reason that the user can end.
    Refused,
    /// `prepare` cannot work with this cloud, with HCL1, or with terraform-provider-kops.
    Impossible,
}

impl NodeGroups {
    pub(super) fn of(
        context: &Context<'_, '_>,
        clients: &[Client<'_>],
        served: &Served<'_>,
        stages: Stages<'_>,
    ) -> Self {
        let Context {
            seen,
            profile,
            endpoint,
            ..
        } = *context;
        let records = &seen.records;
        let terraform = records.terraform.read();
        let plan = terraform.and_then(|terraform| terraform.plan.as_ref());
        let output = terraform.and_then(|terraform| terraform.output.as_ref());
        let preparation = terraform.and_then(|one| Some(Preparation::of(one, output?, stages)));
        let is_impossible = profile.other_cloud.is_some()
            || terraform.is_some_and(|terraform| terraform.is_kops_provider)
            || output.is_some_and(|output| output.is_hcl1);
        let coverage = match &preparation {
            _ if is_impossible => Coverage::Impossible,
            None => Coverage::Unknown,
            Some(Err(_)) => Coverage::Refused,
            Some(Ok(one)) => match (
                one.is_current,
                one.files.are_absent(),
                one.not_needed.filter(|_| one.wanted.is_none()),
            ) {
                (true, ..) => Coverage::Prepared,
                (_, false, _) => Coverage::Stale,
                (.., None) => Coverage::Unprepared,
                (.., Some(_)) => Coverage::NotNeeded,
            },
        };
        let files = output.and_then(|output| output.prepared.as_ref().ok());
        let classic_stage = files.and_then(|files| Some(files.classic_stage()?.0));
        let is_supplied = matches!(coverage, Coverage::Prepared | Coverage::Stale);
        let judge = Judge { context, served };
        // What a plan renders for a load balancer that it replaces is `lb-will-change`'s matter.
        let keeps_name = plan.is_none_or(|plan| {
            matches!(
                PlannedChange::of(plan),
                PlannedChange::Keeps | PlannedChange::CreatesFirst(_)
            )
        });
        let rendered = if keeps_name { records.rendered() } else { None };
        // Up to kops 1.21 the store has no node configurations, and before an apply it has old ones.
        let applied: Vec<_> = match endpoint.api {
            Api::At { .. } => [records.in_store(), records.in_state()]
                .into_iter()
                .flatten()
                .collect(),
            _ => Vec::new(),
        };

        let mut all: Vec<NodeGroup> = Vec::new();
        let renders = rendered.iter().chain(&applied);
        for group in renders.flat_map(|render| &render.groups) {
            let is_same = |known: &NodeGroup| known.name == group.name && known.role == group.role;
            if all.iter().any(is_same) {
                continue;
            }
            let mut prepared = preparation.iter().flatten();
            let is_karpenter = group.boot.as_ref().is_some_and(|boot| boot.is_karpenter);
            let uncovered = prepared.find_map(|one| one.group(group.name.as_ref()?)?.uncovered);
            let uncovered = uncovered.or(is_karpenter.then_some(Uncovered::Karpenter));
            let mut resources = group.boot.iter().map(|boot| &boot.resource);
            let is_replaced =
                output.is_some_and(|one| resources.any(|resource| one.is_replaced(resource)));
            let as_rendered = match group.role {
                // The user's own script may give them the addresses.
                Role::Node if is_replaced => Addresses::Unknown,
                _ => judge.across(rendered.as_slice(), group),
            };
            let mut as_applied = judge.across(&applied, group);
            if as_applied == Addresses::Unknown && group.role == Role::Node {
                as_applied = judge.workers_by_control_plane(&applied, as_rendered.is_stale());
            }
            all.push(NodeGroup {
                name: group.name.clone(),
                role: group.role,
                rendered: match as_rendered {
                    stale if stale.is_stale() && is_supplied && uncovered.is_none() => {
                        Addresses::Present
                    }
                    Addresses::Unknown if plan.is_some() => Addresses::Present,
                    other => other,
                },
                applied: as_applied,
                uncovered,
                config: config_hash(context, group),
            });
        }
        let has_api = matches!(endpoint.api, Api::At { .. });
        let workers_need_addresses = has_api && profile.applied_rules().workers_need_addresses;
        let unnamed = |role, rendered, applied| NodeGroup {
            name: None,
            role,
            rendered,
            applied,
            uncovered: None,
            config: ConfigHash::Unknown,
        };
        if workers_need_addresses && all.iter().all(|group| group.role.serves_api()) {
            let applied = judge.workers_by_control_plane(&applied, false);
            all.push(unnamed(Role::Node, Addresses::Unknown, applied));
        }
        // kops 1.18 has no name in its render: `prepare` has the certificate reissued instead.
        if profile.stores_certificate
            && coverage == Coverage::Unprepared
            && endpoint.api == Api::NotApplied
        {
            all.push(unnamed(
                Role::ControlPlane,
                Addresses::Missing,
                Addresses::Unknown,
            ));
        }

        let mut rendered_names = rendered.and_then(|render| judge.shared_names(render));
        if is_supplied && let Some(names) = &mut rendered_names {
            names.extend(endpoint.load_balancer_host.as_ref().map(San::from));
            if classic_stage.is_some_and(|stage| stage < ClassicStage::Delete) {
                names.extend(endpoint.classic.iter().map(|one| San::from(&one.host)));
            }
        }
        let applied_names = applied
            .iter()
            .filter_map(|render| judge.shared_names(render));
        let is_unknown =
            |group: &NodeGroup| group.role == Role::Node && group.applied == Addresses::Unknown;
        let names = |test: fn(&Group) -> bool| {
            let groups = records.renders().flat_map(|render| &render.groups);
            let names = groups
                .filter(|group| test(group))
                .filter_map(|group| group.name.clone());
            Vec::from_iter(names.collect::<BTreeSet<_>>())
        };
        let karpenter = names(|group| group.boot.as_ref().is_some_and(|boot| boot.is_karpenter));
        let has_karpenter =
            !karpenter.is_empty() || profile.spec.as_ref().is_some_and(|spec| spec.has_karpenter);
        // A plan applies its own render, whatever the spec has become since.
        let specs = profile.spec.iter().filter(|_| plan.is_none());
        let specs = specs.chain(records.rendered().and_then(|render| render.spec.as_ref()));
        let next = specs
            .filter_map(|spec| Some(spec.next_kubernetes.as_ref()?.minor))
            .max();
        let given = applied.iter().flat_map(|render| {
            render
                .groups
                .iter()
                .filter_map(|group| render.names_of(group))
        });
        let is_unserved = |name: &San| {
            served
                .chains
                .iter()
                .any(|chain| !name.is_among(&chain.leaf.names))
        };
        Self {
            has_classic_stages: terraform
                .is_none_or(|one| !one.is_kops_provider && !stages.is_users(one)),
            kubernetes_before: profile
                .kubernetes()
                .filter(|before| next > Some(before.minor))
                .cloned(),
            untargetable_machine_types: records
                .renders()
                .flat_map(Render::untargetable_machine_types)
                .map(str::to_owned)
                .collect(),
            component_roles: records
                .renders()
                .flat_map(|render| render.component_roles.clone())
                .collect(),
            api_server_groups: names(|group| group.role == Role::ApiServer),
            karpenter_groups: has_karpenter.then_some(karpenter),
            has_older_server: given.flatten().any(is_unserved),
            rendered_names,
            applied_names: applied_names.reduce(common),
            coverage,
            classic_stage,
            preparation,
            has_prepared_files: files.is_some_and(|files| !files.are_absent()),
            is_planned: plan.is_some(),
            workers_are_unchecked: workers_need_addresses
                && all
                    .iter()
                    .filter(|group| group.role == Role::Node)
                    .all(is_unknown),
            has_ipv6_only_subnet: (profile.applied_spec.iter())
                .any(|spec| spec.has_ipv6_only_subnet),
            workers_start_with_ipv4: workers_start_with_ipv4(context),
            workers_may_serve: workers_may_serve(context, clients, served, &all),
            all,
        }
    }

    pub(crate) fn prepared(&self) -> Option<&Preparation> {
        self.preparation.as_ref()?.as_ref().ok()
    }

    pub(crate) fn api_nodes(&self) -> impl Iterator<Item = &NodeGroup> + Clone {
        self.all.iter().filter(|group| group.role.serves_api())
    }

    pub(crate) fn workers(&self) -> impl Iterator<Item = &NodeGroup> + Clone {
        self.all.iter().filter(|group| group.role == Role::Node)
    }

    /// Whether an API node that boots now gets this name. `None` if unknown.
    pub(crate) fn boots_with(&self, name: &San, served: &Served<'_>) -> Option<bool> {
        match served.stored {
            Some(stored) => Some(name.is_among(&stored.names)),
            None => Some(name.is_among(self.applied_names.as_ref()?)),
        }
    }
}

/// The newest render decides. Where that has no address yet, it will get them in kops's order.
fn workers_start_with_ipv4(context: &Context<'_, '_>) -> bool {
    let (profile, newest) = (context.profile, context.seen.records.renders().next());
    let rules = newest.map_or(profile.applied_rules(), |render| profile.rules_of(render));
    let workers = context
        .seen
        .records
        .renders()
        .flat_map(|render| &render.groups);
    let workers = workers.filter(|group| group.role == Role::Node);
    let mut firsts = workers.filter_map(|group| group.boot.as_ref()?.api_addresses.first());
    profile.other_cloud.is_none()
        && profile
            .applied_spec
            .as_ref()
            .is_some_and(|spec| spec.is_ipv6_only)
        && rules.workers_need_addresses
        && !rules.ipv6_only_drops_ipv4
        && firsts
            .next()
            .is_none_or(|first| matches!(first, San::Ip(ip) if ip.is_ipv4()))
}

/// On day one no worker has ever joined. Any trace of a load balancer that kops once saw means
/// that older workers may still run, unless they hold the addresses of one that is gone.
fn workers_may_serve(
    context: &Context<'_, '_>,
    clients: &[Client<'_>],
    served: &Served<'_>,
    groups: &[NodeGroup],
) -> bool {
    let superseded = &context.endpoint.superseded;
    let is_cut_off = |group: &NodeGroup| match &group.applied {
        Addresses::Earlier(host) => group.role == Role::Node && !superseded.contains(host),
        _ => false,
    };
    if groups.iter().any(is_cut_off) {
        return false;
    }
    let is_day_one = groups
        .iter()
        .any(|group| group.applied == Addresses::Missing && group.role.serves_api());
    !is_day_one
        || !superseded.is_empty()
        || clients.iter().any(Client::is_stale)
        || served.chains.iter().any(|chain| {
            load_balancer_in(&chain.leaf.names)
                .is_some_and(|host| Some(&host) != context.endpoint.load_balancer_host.as_ref())
        })
}

#[cfg(test)]
mod tests;
