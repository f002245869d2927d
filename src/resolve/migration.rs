//! How far a cluster has got in leaving gossip and its Classic load balancer. Nothing is remembered
//! between runs, so each point is told from what was read.

use super::{Context, Instances, Served, Templates};
use crate::kops::{self, DnsMode, Role, Spec, Version};
use crate::model::{Class, ClassicStage, LoadBalancer, San, TargetState};
use crate::sources::terraform::Applied;

/// The last kops that can move a cluster off gossip and a Classic load balancer.
pub(crate) const LAST_TO_MIGRATE: u16 = 36;

#[derive(Debug)]
pub(crate) struct Migration<'a> {
    pub(crate) classic: Classic<'a>,
    pub(crate) gossip: Gossip,
    /// The render, or the plan, has what the spec now asks for.
    pub(crate) is_rendered: bool,
    /// Earlier load balancers of the API that Terraform does not manage, so no apply deletes them.
    pub(crate) leftovers: Vec<&'a LoadBalancer>,
    /// The NLB has not been seen to serve.
    pub(crate) is_nlb_pending: bool,
    /// The plan detaches or deletes the kept Classic load balancer while nodes may need it.
    pub(crate) is_plan_early: bool,
    /// The applied Kubernetes, if the spec or the render has a later minor version.
    pub(crate) kubernetes_before: Option<Version>,
    /// An API server lacks a name or an address that a new one would get.
    pub(crate) has_older_server: bool,
    pub(crate) api_server_groups: Vec<&'a str>,
    /// `Some` if Karpenter launches workers, with the names of those groups where they are known.
    pub(crate) karpenter_groups: Option<Vec<&'a str>>,
}

#[derive(Debug)]
pub(crate) enum Classic<'a> {
    Absent,
    /// The spec still asks for it.
    InUse,
    /// The spec asks for an NLB, which does not exist yet.
    Edited,
    /// Terraform keeps it beside the NLB, and this stage has been applied.
    Kept(&'a LoadBalancer, ClassicStage),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Gossip {
    Absent,
    /// The spec still asks for it.
    InUse,
    /// The spec has `dns=none`, which is not applied yet.
    Edited,
    /// That is applied, and the control plane may still be the one that gossips.
    Ending,
}

impl<'a> Migration<'a> {
    pub(super) fn of(
        context: &Context<'a, '_>,
        served: &Served<'_>,
        instances: &Instances<'_>,
    ) -> Self {
        let Context {
            seen,
            profile,
            endpoint,
            ..
        } = *context;
        let records = &seen.records;
        let terraform = records.terraform.read();
        let in_state = match terraform.map(|terraform| &terraform.applied) {
            Some(Applied::State { load_balancers, .. }) => Some(load_balancers),
            _ => None,
        };
        let all = records
            .aws
            .read()
            .map(|listing| &listing.load_balancers)
            .or(in_state);
        let is_earlier = |one: &&LoadBalancer| {
            endpoint.superseded.contains(&one.host) && endpoint.class == Some(Class::Network)
        };
        let is_managed = |one: &LoadBalancer| match in_state {
            Some(recorded) => recorded.iter().any(|known| known.host == one.host),
            // Terraform replaces an NLB, so only kops itself can have left one behind.
            None => one.class == Class::Classic,
        };
        let (managed, leftovers): (Vec<_>, _) = all
            .into_iter()
            .flatten()
            .filter(is_earlier)
            .partition(|one| is_managed(one));

        let asks_for_nlb = profile
            .spec
            .as_ref()
            .is_some_and(|spec| spec.class == Some(Class::Network))
            || terraform.is_some_and(|terraform| {
                terraform.attachments.creates_nlb
                    || terraform
                        .declared
                        .as_ref()
                        .is_some_and(|one| one.class == Class::Network)
            });
        let applied_class = match endpoint.address() {
            Some(_) => endpoint.class,
            None if profile.other_cloud.is_some() => None,
            None => profile
                .applied_spec
                .as_ref()
                .map_or(endpoint.class, |spec| spec.class),
        };
        let classic = match (
            managed.into_iter().find(|one| one.class == Class::Classic),
            applied_class,
        ) {
            (Some(kept), _) => Classic::Kept(kept, applied_stage(context, served, kept)),
            (None, Some(Class::Classic)) if asks_for_nlb => Classic::Edited,
            (None, Some(Class::Classic)) => Classic::InUse,
            (None, _) => Classic::Absent,
        };

        let leaves = || served.chains.iter().map(|chain| &chain.leaf);
        let applied = [records.in_state(), records.in_store()]
            .into_iter()
            .flatten();
        let given = applied.flat_map(|render| {
            render
                .groups
                .iter()
                .filter_map(|group| render.names_of(group))
        });
        let has_older_server = given
            .flatten()
            .any(|name| leaves().any(|leaf| !name.is_among(&leaf.names)));
        // A server that has the names of both load balancers was started after the edit.
        let balancers = |names: &[San]| {
            names
                .iter()
                .filter_map(San::host)
                .filter(|host| host.load_balancer_region().is_some())
                .count()
        };
        let is_replaced = leaves().count() > 0
            && leaves().all(|leaf| balancers(&leaf.names) > 1)
            && !has_older_server;
        let may_gossip = profile.cluster.is_gossip()
            && profile.applied_minor() == LAST_TO_MIGRATE
            && match (instances.control_plane, &classic) {
                (Templates::Current, _) => false,
                (_, Classic::Kept(..)) => true,
                (templates, _) => templates.may_be_outdated() && !is_replaced,
            };
        let gossip = match (profile.applied_dns(), profile.dns()) {
            (DnsMode::Gossip, DnsMode::Gossip) => Gossip::InUse,
            (DnsMode::Gossip, _) => Gossip::Edited,
            _ if may_gossip => Gossip::Ending,
            _ => Gossip::Absent,
        };

        let rendered = records.rendered().and_then(|render| render.spec.as_ref());
        let groups = || records.renders().flat_map(|render| &render.groups);
        let names = |test: fn(&kops::Group) -> bool| {
            let mut names: Vec<_> = groups()
                .filter(|group| test(group))
                .filter_map(|group| group.name.as_deref())
                .collect();
            names.sort_unstable();
            names.dedup();
            names
        };
        let karpenter = names(|group| group.boot.as_ref().is_some_and(|boot| boot.is_karpenter));
        let has_karpenter =
            !karpenter.is_empty() || profile.spec.as_ref().is_some_and(|spec| spec.has_karpenter);
        let before = profile.kubernetes();
        let next = profile
            .spec
            .iter()
            .chain(rendered)
            .filter_map(|spec| spec.next_kubernetes.as_ref());
        let choice = |spec: &Spec| (spec.class, spec.dns);
        Self {
            is_nlb_pending: matches!(classic, Classic::Kept(..)) && !serves(served),
            is_plan_early: terraform.is_some_and(|one| one.attachments.leaves_classic)
                && matches!(classic, Classic::Kept(..))
                && (has_older_server || gossip == Gossip::Ending || !serves(served)),
            classic,
            gossip,
            is_rendered: records.plan().is_some()
                || rendered.map(choice) == profile.spec.as_ref().map(choice),
            leftovers,
            kubernetes_before: before
                .filter(|before| next.clone().any(|next| next.minor > before.minor))
                .cloned(),
            has_older_server,
            api_server_groups: names(|group| group.role == Role::ApiServer),
            karpenter_groups: has_karpenter.then_some(karpenter),
        }
    }

    /// Whether the user has begun it, and it is not finished.
    pub(crate) fn is_underway(&self) -> bool {
        matches!(self.classic, Classic::Edited | Classic::Kept(..))
            || matches!(self.gossip, Gossip::Edited | Gossip::Ending)
    }
}

/// True if AWS shows a healthy target. A handshake alone proves little, since an NLB with no
/// healthy target forwards to all.
fn serves(served: &Served<'_>) -> bool {
    let states = || {
        served
            .targets
            .into_iter()
            .flatten()
            .map(|target| target.state)
    };
    let is_healthy = states().any(|state| state == TargetState::Healthy)
        && states().all(|state| state != TargetState::Starting);
    served.obstacle.is_none() && is_healthy
}

/// In doubt it is the earlier stage, since repeating a stage does no harm.
fn applied_stage(
    context: &Context<'_, '_>,
    served: &Served<'_>,
    classic: &LoadBalancer,
) -> ClassicStage {
    let Context {
        seen,
        profile,
        endpoint,
        ..
    } = *context;
    let attachments = seen
        .records
        .terraform
        .read()
        .map(|terraform| &terraform.attachments);
    let live = seen
        .records
        .aws
        .read()
        .and_then(|listing| listing.groups.as_ref().ok());
    let groups = live
        .filter(|groups| !groups.is_empty())
        .or(attachments.map(|known| &known.groups));
    let mut api_groups = groups
        .into_iter()
        .flatten()
        .filter(|group| group.serves_api())
        .peekable();
    let is_it = |name: &String| classic.classic_name() == Some(name);
    let is_detached = match api_groups.peek() {
        Some(_) => !api_groups.any(|group| group.load_balancers.iter().any(is_it)),
        // The instances behind the NLB would be behind this one too, if their groups listed it.
        None => {
            seen.records.aws.read().is_some()
                && classic.instances.is_empty()
                && served.obstacle.is_none()
                && served.targets.is_none_or(|all| !all.is_empty())
        }
    };
    if is_detached {
        return ClassicStage::Detach;
    }
    let aliases = attachments.map_or(&[][..], |known| &known.aliases);
    let is_switched = if aliases.is_empty() {
        let nlb = seen.api_probes.iter().flat_map(|probe| &probe.ips);
        let public = seen
            .lookups
            .get(&profile.public_name())
            .filter(|ips| !ips.is_empty());
        public.is_some_and(|ips| ips.iter().all(|ip| nlb.clone().any(|own| own == ip)))
    } else {
        aliases
            .iter()
            .all(|(_, target)| Some(target) == endpoint.load_balancer_host.as_ref())
    };
    if is_switched {
        ClassicStage::Switch
    } else {
        ClassicStage::Keep
    }
}
