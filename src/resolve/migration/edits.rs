//! What each phase changes in the cluster spec.

use super::facts::Sources;
use crate::kops::DnsMode;
use crate::kops::SpecEdit::{self, *};
use crate::model::Phase::{self, ChangeMachineType, EditSpec, HoldKubernetes, UpgradeKops};

/// A spec that `is_edited` while a prerequisite is due has to go back until that is done.
pub(super) fn edits(sources: &Sources<'_>, is_edited: bool) -> Vec<(Phase, SpecEdit)> {
    let (profile, endpoint) = (sources.context.profile, sources.context.endpoint);
    let (spec, is_aws) = (profile.spec.as_ref(), profile.other_cloud.is_none());
    let has_acm = spec.is_some_and(|spec| spec.has_acm_certificate);
    let has_internal_api = spec.is_some_and(|spec| spec.balances_internal_api);
    let has_cross_zone = spec.is_some_and(|spec| spec.balances_across_zones);
    let class = spec.and_then(|spec| spec.class).or(endpoint.class);
    let all = [
        (Phase::RemoveAcmCertificate, RemoveAcmCertificate, has_acm),
        (
            Phase::RemoveInternalApi,
            RemoveInternalApi,
            has_internal_api,
        ),
        (ChangeMachineType, KeepClassic, is_edited),
        (EditSpec, UseNlb, sources.leaves_classic()),
        (EditSpec, AddLoadBalancer, is_aws && class.is_none()),
        (EditSpec, BalanceAcrossZones, is_aws && !has_cross_zone),
        (EditSpec, UseNoDns, profile.dns() == DnsMode::Gossip),
    ];
    let needed = all.into_iter().filter(|one| one.2);
    let mut edits = Vec::from_iter(needed.map(|(phase, edit, _)| (phase, edit)));
    if let Some(applied) = &profile.applied_spec
        && is_edited
        && profile.dns() != profile.applied_dns()
    {
        edits.push((ChangeMachineType, KeepDns(applied.dns)));
        // A kops that is too new is changed, and the spec stays.
        let is_too_new = profile.against_last_to_migrate().is_gt();
        edits.extend((!is_too_new).then_some((UpgradeKops, KeepDns(applied.dns))));
    }
    let fields = spec.iter().flat_map(|spec| &spec.gossip_fields);
    edits.extend(fields.map(|field| (EditSpec, Remove(field))));
    let kubernetes = sources.groups.kubernetes_before.clone();
    edits.extend(kubernetes.map(|version| (HoldKubernetes, KeepKubernetes(version))));
    edits
}
