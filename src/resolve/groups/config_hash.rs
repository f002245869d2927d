//! Whether a group's node configuration and the hash in its user data agree.

use crate::kops::{Group, Render};
use crate::resolve::Context;

/// Whether the stored node configuration has the hash that the applied user data demands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum ConfigHash {
    Unknown,
    Matches,
    /// The stored file was edited. Terraform does not see that, so it must replace this resource.
    Edited(String),
    /// Only one of the two has been applied.
    HalfApplied,
    /// The file and its hash differ in kops's output too.
    RenderDamaged,
    /// The file and its hash would differ after the plan, which changes one of them.
    Planned,
}

pub(super) fn config_hash(context: &Context<'_, '_>, like: &Group) -> ConfigHash {
    let records = &context.seen.records;
    let find = |render: Option<&'_ Render>| {
        let mut groups = render?.groups.iter();
        groups
            .find(|group| group.name.is_some() && group.name == like.name)
            .cloned()
    };
    let demanded = |group: &Option<Group>| group.as_ref()?.boot.as_ref()?.config_hash.clone();
    let hash = |group: &Option<Group>| Some(group.as_ref()?.config.as_ref()?.hash.clone());
    let (rendered, in_state) = (find(records.rendered()), find(records.in_state()));
    let stored = hash(&find(records.in_store())).or(hash(&in_state));
    let is_damaged = hash(&rendered)
        .zip(demanded(&rendered))
        .is_some_and(|(has, wants)| has != wants);
    let is_changed =
        (hash(&rendered), demanded(&rendered)) != (hash(&in_state), demanded(&in_state));
    if records.plan().is_some() && is_damaged && is_changed {
        return ConfigHash::Planned;
    }
    let (Some(stored), Some(wanted)) = (stored, demanded(&in_state)) else {
        return ConfigHash::Unknown;
    };
    match in_state.and_then(|group| group.config) {
        _ if stored == wanted => ConfigHash::Matches,
        _ if is_damaged => ConfigHash::RenderDamaged,
        Some(config) if config.hash == wanted => ConfigHash::Edited(config.resource),
        _ => ConfigHash::HalfApplied,
    }
}
