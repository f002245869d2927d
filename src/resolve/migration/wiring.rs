//! What leads to each of the two load balancers: the API's groups, its DNS records, and healthy targets.

use super::status::Status::{self, Done, Due, NotNeeded, Unknown};
use super::status::{Evidence, Unread};
use crate::kops::CONTROLLER_PORT;
use crate::model::{ClassicStage, HTTPS_PORT, Host, LoadBalancer, TargetGroup};
use crate::resolve::context::Context;
use crate::resolve::instances::Count;

/// The status of each phase, as far as the groups, the records and the targets show it.
pub(crate) struct Wiring {
    pub(super) keep: Status,
    pub(super) nlb: Status,
    pub(super) switch: Status,
    pub(super) detach: Status,
}

impl Wiring {
    pub(crate) fn of(context: &Context<'_, '_>) -> Self {
        let Context { seen, endpoint, .. } = *context;
        let classic = endpoint.classic.as_ref();
        let groups = seen
            .records
            .groups()
            .iter()
            .filter(|group| group.serves_api());
        let groups: Vec<_> = groups.collect();
        let target_groups = seen.health().map(|health| &health.target_groups[..]);
        let nlb = target_groups.map_or(Unknown(Unread::Targets), |all| health(all, context));
        let is_listed = |one: &TargetGroup| {
            groups
                .iter()
                .any(|group| group.target_groups.contains(&one.arn))
        };
        let keep = match (endpoint.nlb.is_some(), groups.as_slice()) {
            (false, _) if endpoint.selection().is_none() => Unknown(Unread::State),
            (false, _) => Due(Evidence::Seen),
            // Only its groups register instances with a target group.
            (true, [])
                if target_groups
                    .is_some_and(|all| all.iter().any(|one| !one.targets.is_empty())) =>
            {
                Done(Evidence::Seen)
            }
            (true, []) => Unknown(Unread::Groups),
            (true, _)
                if groups.iter().all(|group| !group.target_groups.is_empty())
                    && target_groups.into_iter().flatten().all(is_listed) =>
            {
                Done(Evidence::Seen)
            }
            (true, _) => Due(Evidence::PartlyApplied),
        };
        let has_answered = seen
            .api_probes
            .iter()
            .any(|probe| !probe.chains().is_empty());
        let detach = match (
            classic.and_then(LoadBalancer::classic_name),
            groups.as_slice(),
        ) {
            (Some(name), [_, ..]) => {
                let mut listed = groups.iter().flat_map(|group| &group.load_balancers);
                Status::done_if(listed.all(|one| one != name), Evidence::Seen)
            }
            _ if classic.is_some_and(|one| !one.instances.is_empty()) => Due(Evidence::Seen),
            // The instances behind the NLB would be behind this one too, if their groups listed it.
            (Some(_), [])
                if seen.records.aws.read().is_some() && (nlb.is_done() || has_answered) =>
            {
                Done(Evidence::Seen)
            }
            _ => Unknown(Unread::Groups),
        };
        let switch = records(classic.map(|one| &one.host), context);
        Self {
            keep,
            nlb,
            switch,
            detach,
        }
    }

    /// In doubt it is the earlier stage, since repeating a stage does no harm.
    pub(crate) fn applied(&self, context: &Context<'_, '_>) -> Option<ClassicStage> {
        let stages = [&self.keep, &self.switch, &self.detach]
            .into_iter()
            .zip(ClassicStage::ALL);
        let latest = stages
            .filter(|(status, _)| status.is_done())
            .map(|(_, stage)| stage)
            .max();
        latest.filter(|_| context.endpoint.kept_classic().is_some())
    }
}

/// A handshake proves little, since an NLB with no healthy target forwards to all.
fn health(all: &[TargetGroup], context: &Context<'_, '_>) -> Status {
    let count = |one: &TargetGroup| {
        (
            one.port,
            Count {
                some: one.healthy(),
                of: one.targets.len(),
            },
        )
    };
    let mut ports: Vec<_> = all.iter().map(count).collect();
    // A target group is listed only once it has a listener.
    let has_controller = context.profile.applied_rules().workers_need_addresses;
    for port in [HTTPS_PORT]
        .into_iter()
        .chain(has_controller.then_some(CONTROLLER_PORT))
    {
        if ports.iter().all(|one| one.0 != port) {
            ports.push((port, Count { some: 0, of: 0 }));
        }
    }
    ports.sort_by_key(|one| one.0);
    Status::done_if(
        ports.iter().all(|one| one.1.some > 0),
        Evidence::Targets(ports),
    )
}

fn records(classic: Option<&Host>, context: &Context<'_, '_>) -> Status {
    let Context { seen, profile, .. } = *context;
    let terraform = seen.records.terraform.read();
    let aliases = terraform.map_or(&[][..], |one| &one.attachments.aliases);
    let ips = |host: &Host| seen.lookups.get(host).filter(|ips| !ips.is_empty());
    let of_nlb = || seen.api_probes.iter().flat_map(|probe| &probe.ips);
    match (aliases, ips(&profile.public_name())) {
        _ if !profile.dns().is_hosted() => NotNeeded,
        ([_, ..], _) => Status::done_if(
            aliases.iter().all(|host| Some(host) != classic),
            Evidence::Seen,
        ),
        ([], Some(own)) if own.iter().all(|ip| of_nlb().any(|other| other == ip)) => {
            Done(Evidence::Seen)
        }
        ([], Some(own))
            if classic
                .and_then(ips)
                .is_some_and(|old| own.iter().any(|ip| old.contains(ip))) =>
        {
            Due(Evidence::Seen)
        }
        ([], _) if seen.records.in_state().is_some() => NotNeeded,
        ([], _) => Unknown(Unread::State),
    }
}
