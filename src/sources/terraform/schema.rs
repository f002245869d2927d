//! The shapes of Terraform's state and plan JSON, as far as kopsan reads them.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::cloud;
use super::contents::Contents;
use super::filtered::{FilteredList, FilteredMap, Keep};
use super::membership::is_relevant;
use super::resource::{Attributes, Resource, ResourceChange};

/// The top level of all the forms at once, since a stream can be read only once.
#[derive(Deserialize)]
pub(super) struct File {
    pub(super) version: Option<u64>,
    pub(super) format_version: Option<String>,
    pub(super) encrypted_data: Option<IgnoredAny>,
    /// Set on a plan that Terraform could not finish.
    pub(super) errored: Option<bool>,
    // Version 4.
    #[serde(default)]
    resources: FilteredList<StateResource>,
    outputs: Option<Outputs>,
    // Version 3.
    #[serde(default)]
    modules: FilteredList<OldModule>,
    // `terraform show -json` of a state, and of a plan.
    values: Option<Shown>,
    prior_state: Option<PriorState>,
    planned_values: Option<IgnoredAny>,
    resource_changes: Option<FilteredList<ShownChange>>,
    #[serde(default)]
    resource_drift: FilteredList<ShownChange>,
}

impl File {
    pub(super) fn add_to(self, contents: &mut Contents) {
        let mut state = Vec::new();
        let mut outputs = self.outputs;
        for resource in self.resources.0 {
            let module = resource
                .module
                .map(|module| module + ".")
                .unwrap_or_default();
            for instance in resource.instances.0 {
                let index = instance
                    .index_key
                    .map(|key| format!("[{key}]"))
                    .unwrap_or_default();
                state.push(in_state(
                    resource.kind.clone(),
                    format!("{module}{}.{}{index}", resource.kind, resource.name),
                    instance.attributes_flat.unwrap_or(instance.attributes),
                ));
            }
        }
        for module in self.modules.0 {
            let prefix: String = module
                .path
                .iter()
                .skip(1)
                .map(|name| format!("module.{name}."))
                .collect();
            for (name, resource) in module
                .resources
                .0
                .into_iter()
                .filter(|(name, _)| !name.starts_with("data."))
            {
                let attributes = resource
                    .primary
                    .map(|one| one.attributes)
                    .unwrap_or_default();
                state.push(in_state(
                    resource.kind,
                    format!("{prefix}{name}"),
                    attributes,
                ));
            }
        }
        if let Some(shown) = self
            .values
            .or(self.prior_state.and_then(|prior| prior.values))
        {
            outputs = shown.outputs;
            let mut modules = vec![shown.root_module];
            while let Some(module) = modules.pop() {
                modules.extend(module.child_modules.0);
                let resource = |one: ShownResource| in_state(one.kind, one.address, one.values);
                state.extend(module.resources.0.into_iter().map(resource));
            }
        }
        if self.resource_changes.is_some() || self.planned_values.is_some() {
            let changes = self.resource_changes.unwrap_or_default().0;
            contents.changes = Some(changes.into_iter().map(ResourceChange::from).collect());
            contents.drift = self
                .resource_drift
                .0
                .into_iter()
                .map(ResourceChange::from)
                .collect();
        }
        let output = outputs.and_then(|outputs| outputs.cluster_name);
        contents.cluster_name_output =
            output.and_then(|output| output.value.as_str()?.parse().ok());
        contents.state = Some(state);
    }
}

#[derive(Deserialize)]
struct Outputs {
    cluster_name: Option<Output>,
}

#[derive(Deserialize)]
struct Output {
    #[serde(default)]
    value: Value,
}

#[derive(Deserialize)]
struct StateResource {
    module: Option<String>,
    mode: Option<String>,
    #[serde(rename = "type")]
    kind: String,
    name: String,
    #[serde(default)]
    instances: FilteredList<Instance>,
}

#[derive(Deserialize)]
struct Instance {
    index_key: Option<Value>,
    /// Set on an object that `create_before_destroy` has replaced and not yet destroyed.
    deposed: Option<IgnoredAny>,
    #[serde(default)]
    attributes: Attributes,
    /// Where a version 3 state was upgraded and not yet refreshed.
    attributes_flat: Option<Attributes>,
}

#[derive(Deserialize)]
struct OldModule {
    #[serde(default)]
    path: Vec<String>,
    #[serde(default)]
    resources: FilteredMap<OldResource>,
}

#[derive(Deserialize)]
struct OldResource {
    #[serde(rename = "type")]
    kind: String,
    primary: Option<Instance>,
}

#[derive(Deserialize)]
struct PriorState {
    values: Option<Shown>,
}

#[derive(Deserialize)]
struct Shown {
    outputs: Option<Outputs>,
    #[serde(default)]
    root_module: ShownModule,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ShownModule {
    resources: FilteredList<ShownResource>,
    child_modules: FilteredList<ShownModule>,
}

#[derive(Deserialize)]
struct ShownResource {
    address: String,
    mode: Option<String>,
    #[serde(rename = "type")]
    kind: String,
    deposed_key: Option<IgnoredAny>,
    #[serde(default)]
    values: Attributes,
}

#[derive(Deserialize)]
struct ShownChange {
    address: String,
    mode: Option<String>,
    #[serde(rename = "type")]
    kind: String,
    deposed: Option<IgnoredAny>,
    change: ChangeBody,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ChangeBody {
    actions: Vec<String>,
    before: Attributes,
    after: Attributes,
    after_unknown: Value,
}

impl From<ShownChange> for ResourceChange {
    fn from(shown: ShownChange) -> Self {
        let marks = shown.change.after_unknown.as_object().into_iter().flatten();
        Self {
            unknown: marks
                .filter(|(_, mark)| is_marked(mark))
                .map(|(key, _)| key.clone())
                .collect(),
            kind: shown.kind,
            address: shown.address,
            actions: shown.change.actions,
            before: shown.change.before,
            after: shown.change.after,
        }
    }
}

/// `after_unknown` has the shape of the value, with `true` at each unknown part.
fn is_marked(mark: &Value) -> bool {
    match mark {
        Value::Array(items) => items.iter().any(is_marked),
        Value::Object(fields) => fields.values().any(is_marked),
        other => *other == true,
    }
}

fn in_state(kind: String, address: String, mut attributes: Attributes) -> Resource {
    cloud::rename_as_on_aws(&kind, &mut attributes);
    Resource {
        kind,
        address,
        attributes,
        ..Resource::default()
    }
}

fn is_managed(mode: &Option<String>) -> bool {
    mode.as_deref() != Some("data")
}

impl Keep for StateResource {
    fn keep(&self) -> bool {
        is_managed(&self.mode) && !self.instances.0.is_empty()
    }
}

impl Keep for Instance {
    fn keep(&self) -> bool {
        self.deposed.is_none()
            && is_relevant(self.attributes_flat.as_ref().unwrap_or(&self.attributes))
    }
}

impl Keep for OldModule {
    fn keep(&self) -> bool {
        !self.resources.0.is_empty()
    }
}

impl Keep for OldResource {
    fn keep(&self) -> bool {
        self.primary.as_ref().is_some_and(Keep::keep)
    }
}

impl Keep for ShownModule {
    fn keep(&self) -> bool {
        !self.resources.0.is_empty() || !self.child_modules.0.is_empty()
    }
}

impl Keep for ShownResource {
    fn keep(&self) -> bool {
        is_managed(&self.mode) && self.deposed_key.is_none() && is_relevant(&self.values)
    }
}

impl Keep for ShownChange {
    fn keep(&self) -> bool {
        let ChangeBody { before, after, .. } = &self.change;
        is_managed(&self.mode)
            && self.deposed.is_none()
            && (is_relevant(before)
                || is_relevant(after)
                || ["aws_autoscaling_attachment", "aws_security_group_rule"].contains(&&*self.kind))
    }
}
