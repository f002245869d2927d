//! Which cluster a resource belongs to, and which cloud that cluster runs on.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::cloud;
use super::resource::{Attributes, Resource};
use crate::kops::{self, Render};
use crate::model::{Cloud, ClusterName};

/// terraform-provider-kops's resource type.
pub(super) const PROVIDER_CLUSTER: &str = "kops_cluster";

/// Whether a resource could belong to a kops cluster. The others are dropped as they are read,
/// which keeps memory flat however large the state is.
pub(super) fn is_relevant(attributes: &Attributes) -> bool {
    attributes.cluster().is_some()
            || attributes.text("load_balancer_arn").is_some()
            || attributes.text("autoscaling_group_name").is_some()
            || attributes.alias().is_some_and(|(name, _)| name.starts_with("api."))
            || attributes.store_folder().is_some()
            || attributes.config_base().is_some()
            // A `kops_cluster` has its name for an id.
            || attributes.text("name").is_some_and(|name| name.contains('.') && attributes.text("id") == Some(name))
            || cloud::is_relevant(attributes)
}

/// Whether kops or its provider made it, and not a user who only tagged it.
pub(super) fn is_made_by_kops(resource: &Resource) -> bool {
    let Resource {
        kind, attributes, ..
    } = resource;
    kind == PROVIDER_CLUSTER
        || kops::api_cluster_of(&attributes.tags()).is_some()
        || cloud::cluster_of(kind, attributes).is_some()
        || cluster_by_content(attributes).is_some()
}

pub(super) fn cluster_of(kind: &str, attributes: &Attributes) -> Option<ClusterName> {
    named_cluster(kind, attributes).or_else(|| cluster_by_content(attributes))
}

/// The cluster that a resource's tags or labels name.
pub(super) fn named_cluster(kind: &str, attributes: &Attributes) -> Option<ClusterName> {
    match kind {
        PROVIDER_CLUSTER => attributes.text("name")?.parse().ok(),
        _ if cloud::of_type(kind).is_some() => cloud::cluster_of(kind, attributes),
        _ => attributes.cluster(),
    }
}

/// The cluster of a file in the state store, or of user data.
fn cluster_by_content(attributes: &Attributes) -> Option<ClusterName> {
    let by_key = attributes
        .store_folder()
        .and_then(|folder| folder.rsplit('/').next()?.parse().ok());
    by_key.or_else(|| Render::cluster_of_user_data(&user_data(attributes)?))
}

pub(super) fn by_cluster(resources: &[Resource]) -> BTreeMap<ClusterName, Vec<&Resource>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for resource in resources {
        if let Some(name) = cluster_of(&resource.kind, &resource.attributes) {
            groups.entry(name).or_default().push(resource);
        }
    }
    groups
}

/// By a cluster's resources, else `by_provider`. A stored file proves nothing: a cluster on any
/// cloud can have its state store on another.
pub(super) fn other_cloud(resources: &[&Resource], by_provider: Option<&Cloud>) -> Option<Cloud> {
    let mut own = resources
        .iter()
        .filter(|one| one.attributes.store_folder().is_none());
    if own
        .clone()
        .any(|one| one.kind.starts_with("aws_") || one.kind == PROVIDER_CLUSTER)
    {
        return None;
    }
    own.find_map(|one| cloud::of_type(&one.kind))
        .or(by_provider.cloned())
}

/// State holds it in base64; `data/` holds it plain, or in base64 for the oldest launch templates.
pub(super) fn user_data(attributes: &Attributes) -> Option<String> {
    let text = attributes.text("user_data")?;
    let decoded = BASE64_STANDARD.decode(text.trim());
    Some(String::from_utf8_lossy(decoded.as_deref().unwrap_or(text.as_bytes())).into_owned())
}
