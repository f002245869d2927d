//! Which kops and which spec a cluster has, where its sources differ in age.

use super::preparation::dns_mode;
use crate::kops::{Profile, Render, Version};
use crate::model::Cloud;
use crate::observe::Records;

pub(crate) fn profile(records: &Records) -> Profile {
    // An upgraded cluster keeps its older files, so the newest marker decides.
    let version = records
        .renders()
        .filter_map(|render| render.version.clone())
        .max();
    let is_old = version.as_ref().is_none_or(Version::stores_certificate)
        && !records.renders().any(|render| render.has_node_configs);
    let store = records.store.read();
    let spec = store.and_then(|view| view.spec.clone());
    let spec = spec.or_else(|| records.renders().find_map(|render| render.spec.clone()));

    // kops writes the store itself when it renders, unless Terraform manages those files.
    let applied: Vec<&Render> = [records.in_state(), records.in_store()]
        .into_iter()
        .flatten()
        .collect();
    let applied_version = applied.iter().find_map(|render| render.version.clone());
    let applied_spec = applied.iter().find_map(|render| render.spec.clone());

    let in_spec = spec.as_ref().and_then(|spec| spec.other_cloud.as_deref());
    let in_terraform = records
        .terraform
        .read()
        .and_then(|one| one.other_cloud.clone());
    let declared = records.terraform.read().and_then(|terraform| {
        let (dns, guessed_zone) = dns_mode(terraform, terraform.output.as_ref()?);
        guessed_zone
            .is_none()
            .then_some((dns, terraform.declared.as_ref()?.class))
    });
    Profile {
        declared,
        cluster: records.name.clone(),
        stores_certificate: is_old && store.map_or(version.is_some(), |view| view.stored.is_some()),
        other_cloud: in_terraform.or(in_spec.map(Cloud::from_name)),
        applied_version: applied_version.or(version.clone()),
        applied_spec: applied_spec.or(spec.clone()),
        version,
        spec,
    }
}
