//! What must be out of the way before the NLB is made, and the pauses that this brings.

use super::facts::Sources;
use super::status::Status::{self, Due, NotNeeded, Unknown};
use super::status::{Evidence, Unread};
use crate::kops::{DnsMode, Spec};
use crate::model::{Pause, Phase};
use crate::resolve::Templates;

/// Once the spec `is_edited`, only what the next apply would get wrong is still due.
pub(super) fn prerequisites(
    sources: &Sources<'_>,
    is_edited: bool,
) -> (Vec<(Phase, Status)>, Vec<Pause>) {
    let (profile, endpoint) = (sources.context.profile, sources.context.endpoint);
    let (groups, instances) = (sources.groups, sources.instances);
    let in_spec = |test: fn(&Spec) -> bool| profile.spec.as_ref().is_some_and(test);
    let is_applied = |test: fn(&Spec) -> bool| profile.applied_spec.as_ref().is_some_and(test);
    let is_left = |test: fn(&Spec) -> bool| in_spec(test) || (is_applied(test) && !is_edited);
    let has_acm = is_left(|spec| spec.has_acm_certificate);
    let hairpins: fn(&Spec) -> bool = |spec| spec.is_internal && spec.balances_internal_api;
    let keeps_acm = has_acm && profile.can_keep_acm_certificate();
    let removes_acm = has_acm && !keeps_acm && (!is_edited || profile.gives_workers_addresses());
    let has_gossip = profile.applied_dns() == DnsMode::Gossip;
    let ends_gossip = has_gossip && (!is_edited || profile.dns() != DnsMode::Gossip);
    let is_too_old = match is_edited {
        true => {
            ends_gossip && profile.version.is_some() && profile.against_last_to_migrate().is_lt()
        }
        false => !keeps_acm && profile.is_too_old_to_migrate(),
    };
    let upgrades = is_too_old && !is_edited;
    let is_too_new = ends_gossip && profile.against_last_to_migrate().is_gt();
    // The workers go first in the migration, so the control plane must not be behind them by then.
    // Behind an NLB, old workers may still need gossip, and nothing shows that after the apply.
    let workers = Some(instances.workers)
        .filter(|_| profile.applied_rules().workers_need_addresses && endpoint.nlb.is_some());
    let roll = match (instances.control_plane, workers) {
        (Templates::Outdated(old), _) | (_, Some(Templates::Outdated(old))) => {
            Due(Evidence::OldNodes(old))
        }
        (Templates::Current(_), _) => NotNeeded,
        _ => Unknown(Unread::Groups),
    };
    let due_if = |is_due| match is_due {
        true => Due(Evidence::Seen),
        false if profile.spec.is_none() => Unknown(Unread::Spec),
        false => NotNeeded,
    };
    let phases = vec![
        (
            Phase::HoldKubernetes,
            due_if(groups.kubernetes_before.is_some() && !upgrades),
        ),
        (Phase::FinishRoll, roll),
        (Phase::RemoveAcmCertificate, due_if(removes_acm)),
        (Phase::UpgradeKops, due_if(is_too_old || is_too_new)),
        (Phase::RemoveInternalApi, due_if(is_left(hairpins))),
        (
            Phase::RemoveApiServerGroups,
            due_if(ends_gossip && !groups.api_server_groups.is_empty()),
        ),
        (
            Phase::ChangeMachineType,
            due_if(!groups.untargetable_machine_types.is_empty()),
        ),
    ];
    let pauses = [
        (Pause::AcmCertificate, removes_acm),
        (
            Pause::NlbReplaced,
            upgrades && profile.upgrade_replaces_nlb(),
        ),
        (
            Pause::TokenIssuer,
            upgrades && profile.upgrade_changes_token_issuer(),
        ),
        (
            Pause::InternalApiRecord,
            profile.applied_dns().is_hosted() && (in_spec(hairpins) || is_applied(hairpins)),
        ),
    ];
    (
        phases,
        pauses
            .into_iter()
            .filter(|one| one.1)
            .map(|one| one.0)
            .collect(),
    )
}
