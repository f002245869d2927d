//! What a local state says was applied, to tell which groups the next apply marks for a roll.

use std::io::BufReader;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use super::changes::{Affected, Change};
use super::configuration::{Address, stem};
use super::preparation::Preparation;
use super::render::Role;
use crate::kops::boot_text;
use crate::model::ClusterName;
use crate::sources::terraform;
use crate::support::files::{Input, Limit};

/// Only the attributes that matter here are kept.
#[derive(Deserialize)]
pub(super) struct State {
    resources: Vec<Resource>,
}

#[derive(Deserialize)]
struct Resource {
    module: Option<String>,
    mode: String,
    r#type: String,
    name: String,
    instances: Vec<Instance>,
}

#[derive(Deserialize)]
struct Instance {
    attributes: Attributes,
}

/// Other resource types use these names for values that are not strings.
#[derive(Deserialize)]
struct Attributes {
    #[serde(default)]
    dns_name: serde_json::Value,
    #[serde(default)]
    user_data: serde_json::Value,
    #[serde(default)]
    content: serde_json::Value,
}

impl State {
    /// The state of the current workspace, if it is a readable local file that has the cluster.
    pub(super) fn read(root: &Path, cluster: &ClusterName) -> Option<Self> {
        if !["terraform.tfstate", "terraform.tfstate.d"]
            .iter()
            .any(|name| root.join(name).exists())
        {
            return None;
        }
        let found = terraform::read(&Input::file(root)).ok()?;
        let cluster = found.clusters.iter().find(|one| one.name == *cluster)?;
        let path = cluster.files.iter().rfind(|name| stem(name).is_none())?;
        let (reader, _) = Input::File(path.into()).open(Limit::TERRAFORM).ok()?;
        serde_json::from_reader(BufReader::new(reader)).ok()
    }

    /// The first such resource, or the one in the same module as `beside`.
    fn find(&self, address: &Address, beside: Option<&Resource>) -> Option<&Resource> {
        self.resources.iter().find(|one| {
            one.mode == "managed"
                && (&one.r#type, &one.name) == (&address.kind, &address.label)
                && beside.is_none_or(|other| other.module == one.module)
        })
    }

    pub(super) fn load_balancer_name(&self, preparation: &Preparation) -> Option<&str> {
        let balancer = self.find(&preparation.load_balancer, None)?;
        balancer.attributes()?.dns_name.as_str()
    }

    /// Whether the apply gives this group's running nodes other addresses than they have. `None`
    /// if the state cannot tell.
    pub(super) fn will_roll(&self, preparation: &Preparation, group: &Affected) -> Option<bool> {
        let Ok(Change::Override { user_data, .. }) = &group.change else {
            return Some(false);
        };
        if self.find(&user_data.resource, None).is_none() {
            return Some(false);
        }
        if preparation.zone.is_some() {
            return None;
        }
        let Some(name) = self.load_balancer_name(preparation) else {
            return Some(true);
        };
        let own = self.addresses(preparation, group)?;
        let items: Vec<_> = own.iter().map(String::as_str).collect();
        if !preparation.wanted.is_complete(group.role, &items) {
            return Some(true);
        }
        if group.role != Role::Node {
            return Some(!items.contains(&name));
        }
        // A worker's list has no name. It is current if the control plane's is, and contains it.
        let control_plane = self.addresses(preparation, preparation.groups.first()?)?;
        let is_listed = |item: &str| control_plane.iter().any(|other| other == item);
        Some(!is_listed(name) || !items.into_iter().all(is_listed))
    }

    fn addresses(&self, preparation: &Preparation, group: &Affected) -> Option<Vec<String>> {
        let Ok(Change::Override { user_data, config }) = &group.change else {
            return None;
        };
        let template = self.find(&user_data.resource, None)?;
        let encoded = template.attributes()?.user_data.as_str()?;
        let script = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
        let boot = boot_text(&script)?;
        let object = config
            .as_ref()
            .and_then(|config| self.find(&config.resource, Some(template)));
        let config = object.and_then(|object| object.attributes()?.content.as_str());
        let list = (preparation.wanted).list_of(group.role, &boot, config.unwrap_or_default());
        Some(list.into_iter().map(str::to_owned).collect())
    }
}

impl Resource {
    fn attributes(&self) -> Option<&Attributes> {
        Some(&self.instances.first()?.attributes)
    }
}
