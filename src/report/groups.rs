//! Each fault of the instance groups in one sentence, and what keeps `prepare` from ending it.

use crate::diagnose::{GroupFault, StaleIn};
use crate::kops::Uncovered;
use crate::model::PreparedFiles;
use crate::resolve::{Addresses, Api, Cluster, ConfigHash, Coverage, NodeGroup};
use crate::support::error::Error;
use crate::support::words::list;

pub(super) fn message(cluster: &Cluster<'_>, fault: &GroupFault<'_>) -> String {
    match fault {
        GroupFault::StaleControlPlane(place, group) => stale_control_plane(cluster, *place, group),
        GroupFault::StaleWorkers(place, groups) => stale_workers(cluster, *place, groups),
        GroupFault::Ipv4First => "the cluster is IPv6-only, and its workers are given the NLB's IPv4 address first; \
            before kops 1.37 nodeup keeps trying that one, so a worker in a subnet without IPv4 cannot join".to_owned(),
        GroupFault::PlannedHash(groups) => format!(
            "after this plan the stored node configuration of {} would not match the hash in the user data, so a \
             new node could not boot: it changes only one of the two, as -target can",
            names(groups)
        ),
        GroupFault::StalePrepare => stale_files(cluster),
        GroupFault::ConfigHash(groups) => config_hash(groups),
    }
}

/// The step that ends `prepare`'s refusal.
pub(super) fn refusal(cluster: &Cluster<'_>) -> String {
    let reason = match &cluster.groups.preparation {
        Some(Err(error)) => format!("kopsan prepare refuses this folder. {error}"),
        _ => "kopsan prepare cannot work on this input. Run it to see why.".to_owned(),
    };
    format!("{reason} Until then do not apply; afterwards, run kopsan check again")
}

pub(super) fn refusal_note(cluster: &Cluster<'_>) -> Option<String> {
    let Error { subject, cause, .. } = cluster.groups.preparation.as_ref()?.as_ref().err()?;
    let note = format!("kopsan prepare would refuse this folder: {subject}: {cause}.");
    (cluster.groups.coverage == Coverage::Refused).then_some(note)
}

/// The step that gets addresses to the groups that `prepare` cannot cover.
pub(super) fn workarounds(cluster: &Cluster<'_>, names: &[String]) -> String {
    let lead = "kopsan prepare cannot cover instance group";
    let one = |name: &String| Some(format!("{lead} {name}. {} ", workaround(cluster, name)?));
    names.iter().filter_map(one).collect::<String>() + "Then run kopsan check again"
}

/// Why `prepare` cannot cover a group, then the workaround.
pub(super) fn workaround(cluster: &Cluster<'_>, name: &str) -> Option<String> {
    let group = cluster.groups.prepared().and_then(|one| one.group(name));
    let mut all = cluster.groups.all.iter();
    let elsewhere = || all.find(|one| one.name.as_deref() == Some(name))?.uncovered;
    let reason = group.map_or_else(elsewhere, |group| group.uncovered)?;
    let again = "run kops update cluster and kopsan prepare again.";
    let mut other = format!("Once the load balancer exists, {again} ");
    if !cluster.profile.finds_addresses_in_any_vpc() {
        other += "This kops finds an NLB's private addresses only in a VPC that it did not create (spec.networkID). ";
    }
    other += "Or run these nodes in an instance group that has an autoscaling group.";
    let (cause, way) = match reason {
        Uncovered::Karpenter => (
            "Karpenter takes its user data from an addon, not from a launch template",
            other,
        ),
        Uncovered::Spotinst => ("Spotinst starts its nodes, not a launch template", other),
        Uncovered::NoLaunchTemplate => ("It has no launch template here", other),
        Uncovered::ManagedFilesOff => (
            "kops wrote its node configuration straight to the state store, where Terraform cannot change it",
            format!("Take -TerraformManagedFiles out of KOPS_FEATURE_FLAGS, then {again}"),
        ),
        Uncovered::Unicode => (
            "Its user data has characters that Terraform could change, such as combining accents or bytes that are not UTF-8",
            format!("Keep additionalUserData to ASCII, in base64 if need be, then {again}"),
        ),
        Uncovered::Password => (
            "Its compressed user data would have to be copied, and has a URL with credentials",
            format!("Turn off compressUserData for it, then {again}"),
        ),
        Uncovered::IgnoreChanges => {
            let file = group?.ignored_in.as_ref()?;
            return Some(format!(
                "{file} ignores changes to its user data or its node configuration. Take that out of ignore_changes, then run kopsan prepare again."
            ));
        }
    };
    let kept = "kops has given it addresses, which it keeps even if the load balancer is replaced.";
    let has_addresses = group.is_some_and(|group| group.has_addresses);
    let way = if has_addresses { kept } else { &way };
    Some(format!("{cause}. {way}"))
}

pub(super) fn git_ignore_warning(files: &PreparedFiles) -> Option<String> {
    let line = files.ignored_by.as_ref()?;
    Some(format!(
        "git ignores kopsan_override.tf because of {line}, so a clone has only one file of the two. \
         Add the line `!kopsan_override.tf` below that one, run kopsan prepare, and commit both."
    ))
}

fn stale_files(cluster: &Cluster<'_>) -> String {
    let Some(files) = cluster.groups.prepared().map(|one| &one.files) else {
        return "kopsan.tf and kopsan_override.tf do not fit this folder, which kopsan prepare now refuses".to_owned();
    };
    match (&files.files[1].found, &files.ignored_by) {
        (None, Some(line)) => format!("kopsan_override.tf is missing, so terraform plan will stop: git ignores it because of {line}"),
        _ => "kopsan.tf and kopsan_override.tf were not made for this render, so terraform plan will stop".to_owned(),
    }
}

fn stale_control_plane(cluster: &Cluster<'_>, place: StaleIn, group: &NodeGroup) -> String {
    let name = match &cluster.served.api_name {
        Some(name) if cluster.served.unlisted.contains(name) => name.to_string(),
        _ => "the load balancer's name".to_owned(),
    };
    match (place, &group.rendered) {
        (StaleIn::Apply, Addresses::Present) => format!(
            "the control plane is rendered but not applied: the applied node configuration lacks {name}"
        ),
        (StaleIn::Apply, _) => {
            format!(
                "the applied node configuration lacks {name}, so a new control plane node will too"
            )
        }
        (StaleIn::Render, Addresses::Earlier(host)) => {
            format!("the control plane was rendered for an earlier load balancer, {host}")
        }
        (StaleIn::Render, _) if cluster.endpoint.api == Api::NotApplied => format!(
            "the control plane was rendered before the load balancer exists, so its certificate will lack {name}"
        ),
        (StaleIn::Render, _) => {
            format!("the control plane was rendered without {name}, so a new node will lack it too")
        }
    }
}

fn stale_workers(cluster: &Cluster<'_>, place: StaleIn, groups: &[&NodeGroup]) -> String {
    let (done, addresses) = match place {
        StaleIn::Render => (
            "rendered",
            groups
                .iter()
                .map(|group| &group.rendered)
                .collect::<Vec<_>>(),
        ),
        StaleIn::Apply => (
            "applied",
            groups.iter().map(|group| &group.applied).collect(),
        ),
    };
    let earlier = addresses.into_iter().find_map(|addresses| match addresses {
        Addresses::Earlier(host) => Some(format!("for an earlier load balancer, {host}")),
        _ => None,
    });
    let how = earlier.unwrap_or_else(|| "with no address for the API".to_owned());
    let which = if groups.len() < cluster.groups.workers().count() {
        format!("the workers of {}", names(groups))
    } else {
        "workers".to_owned()
    };
    let is_applied_right =
        |group: &&NodeGroup| matches!(group.applied, Addresses::Present | Addresses::NotNeeded);
    if cluster.endpoint.api == Api::NotApplied {
        format!("{which} were {done} {how}, so they will not join")
    } else if groups.iter().all(is_applied_right) {
        format!("{which} were {done} {how}: after an apply, new ones will not join")
    } else {
        format!(
            "{which} were {done} {how}, so they cannot join; a new certificate will not fix this"
        )
    }
}

fn config_hash(groups: &[&NodeGroup]) -> String {
    let why = match groups.first().map(|group| &group.config) {
        Some(ConfigHash::Edited(_)) => "it was changed outside Terraform",
        Some(ConfigHash::RenderDamaged) => "a file that kops rendered was changed",
        _ => "only one of the two was applied",
    };
    format!(
        "the stored node configuration of {} does not match the hash in the applied user data, so \
         a new node cannot boot: {why}",
        names(groups)
    )
}

fn names(groups: &[&NodeGroup]) -> String {
    list(groups.iter().filter_map(|group| group.name.as_ref()))
}
