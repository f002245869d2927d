//! Streams a state file (version 3 or 4) or the output of `terraform show -json`.

use std::io::{BufRead, BufReader, Read, Take};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::guard::Guard;
use super::resource::{Attributes, Change, Contents, Resource};
use super::sieve::{Keep, Kept, KeptByName};
use crate::error::{Error, Result};
use crate::files::{Input, Limit};

const FORMS: &str =
    "Pass a folder, a .tf file, a state file, or the output of `terraform show -json`.";

pub(super) fn read(input: &Input, contents: &mut Contents) -> Result<()> {
    stream(input, &[], input.open(Limit::TERRAFORM)?.0, contents)
}

/// `head` has already been read from `rest`.
pub(super) fn stream(
    input: &Input,
    head: &[u8],
    mut rest: Take<impl Read>,
    contents: &mut Contents,
) -> Result<()> {
    // Windows PowerShell redirects output as UTF-16.
    let text = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(head.chain(&mut rest));
    let parsed = parse(BufReader::with_capacity(64 << 10, Guard::new(text)));
    if rest.limit() == 0 {
        return Err(Limit::TERRAFORM.exceeded_by(input));
    }
    let file = parsed.map_err(|(cause, remedy)| Error::new(input, cause, remedy))?;
    file.pour_into(contents);
    contents.files.push(input.to_string());
    Ok(())
}

fn parse(mut reader: BufReader<impl Read>) -> Result<File, (String, &'static str)> {
    let start = reader
        .fill_buf()
        .map_err(|error| (error.to_string(), FORMS))?;
    if start.starts_with(b"PK\x03\x04") {
        let remedy = "Pipe it in as JSON: terraform show -json FILE | kopsan check --terraform -";
        return Err(("a binary Terraform plan".into(), remedy));
    }
    if start.contains(&0) {
        let cause = "has NUL bytes: it is binary, UTF-32, or UTF-16 without a byte order mark";
        return Err((cause.into(), FORMS));
    }
    if start.is_empty() {
        return Err(("is empty".into(), FORMS));
    }
    if start
        .trim_ascii_start()
        .first()
        .is_some_and(|first| *first != b'{')
    {
        return Err(("is not a JSON object".into(), FORMS));
    }
    let file: File = serde_json::from_reader(reader).map_err(|error| {
        let place = format!("line {}, column {}", error.line(), error.column());
        match error.classify() {
            serde_json::error::Category::Eof => (
                format!("is cut short at {place}"),
                "Save it again with `terraform state pull`.",
            ),
            // The message would quote the value, which may be a secret.
            serde_json::error::Category::Data => {
                (format!("is not Terraform's JSON at {place}"), FORMS)
            }
            _ => (format!("is not usable JSON: {error}"), FORMS),
        }
    })?;
    match (file.version, &file.format_version) {
        _ if file.encrypted_data.is_some() => Err((
            "an encrypted state".into(),
            "Pipe it in: tofu show -json | kopsan check --terraform -",
        )),
        (Some(3 | 4), _) | (_, Some(_)) => Ok(file),
        (Some(other), _) => Err((format!("state version {other} is not 3 or 4"), FORMS)),
        (None, None) => Err(("is neither a Terraform state nor a plan".into(), FORMS)),
    }
}

/// The top level of all the forms at once, since a stream can be read only once.
#[derive(Deserialize)]
struct File {
    version: Option<u64>,
    format_version: Option<String>,
    encrypted_data: Option<IgnoredAny>,
    // Version 4.
    #[serde(default)]
    resources: Kept<StateResource>,
    // Version 3.
    #[serde(default)]
    modules: Kept<OldModule>,
    // `terraform show -json` of a state, and of a plan.
    values: Option<Shown>,
    prior_state: Option<PriorState>,
    planned_values: Option<IgnoredAny>,
    resource_changes: Option<Kept<ShownChange>>,
    #[serde(default)]
    resource_drift: Kept<ShownChange>,
}

impl File {
    fn pour_into(self, contents: &mut Contents) {
        let mut state = Vec::new();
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
                state.push(Resource {
                    address: format!("{module}{}.{}{index}", resource.kind, resource.name),
                    kind: resource.kind.clone(),
                    attributes: instance.attributes_flat.unwrap_or(instance.attributes),
                });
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
                state.push(Resource {
                    kind: resource.kind,
                    address: format!("{prefix}{name}"),
                    attributes,
                });
            }
        }
        if let Some(shown) = self
            .values
            .or(self.prior_state.and_then(|prior| prior.values))
        {
            let mut modules = vec![shown.root_module];
            while let Some(module) = modules.pop() {
                modules.extend(module.child_modules.0);
                let resource = |one: ShownResource| Resource {
                    kind: one.kind,
                    address: one.address,
                    attributes: one.values,
                };
                state.extend(module.resources.0.into_iter().map(resource));
            }
        }
        if self.resource_changes.is_some() || self.planned_values.is_some() {
            let changes = self.resource_changes.unwrap_or_default().0;
            contents.changes = Some(changes.into_iter().map(Change::from).collect());
            contents.drift = self
                .resource_drift
                .0
                .into_iter()
                .map(Change::from)
                .collect();
        }
        contents.state = Some(state);
    }
}

#[derive(Deserialize)]
struct StateResource {
    module: Option<String>,
    mode: Option<String>,
    #[serde(rename = "type")]
    kind: String,
    name: String,
    #[serde(default)]
    instances: Kept<Instance>,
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
    resources: KeptByName<OldResource>,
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
    #[serde(default)]
    root_module: ShownModule,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ShownModule {
    resources: Kept<ShownResource>,
    child_modules: Kept<ShownModule>,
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

impl From<ShownChange> for Change {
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
            && self
                .attributes_flat
                .as_ref()
                .unwrap_or(&self.attributes)
                .is_relevant()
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
        is_managed(&self.mode) && self.deposed_key.is_none() && self.values.is_relevant()
    }
}

impl Keep for ShownChange {
    fn keep(&self) -> bool {
        let ChangeBody { before, after, .. } = &self.change;
        is_managed(&self.mode)
            && self.deposed.is_none()
            && (before.is_relevant()
                || after.is_relevant()
                || self.kind == "aws_autoscaling_attachment")
    }
}
