//! HCL1, HCL2 and Terraform's JSON, all read into the shape of the JSON syntax.
//!
//! An expression that is not a literal becomes the text `${...}`.

use std::path::Path;

use serde_json::{Map, Value};

use super::hcl::{self, Budget};

/// The files of `prepare`, in the order of writing. The guard is in the second, so a run that
/// stops between the two leaves a folder that refuses to plan.
pub(super) const PREPARED_NAMES: [&str; 2] = ["kopsan.tf", "kopsan_override.tf"];
const ENDINGS: [&str; 4] = [".tf", ".tf.json", ".tofu", ".tofu.json"];

pub(crate) fn is_configuration(path: &Path) -> bool {
    stem(path).is_some()
}

/// `main` of `main.tf.json`.
pub(super) fn stem(path: &Path) -> Option<&str> {
    let name = path.file_name()?.to_str()?;
    ENDINGS.iter().find_map(|ending| name.strip_suffix(ending))
}

pub(super) fn is_override(path: &Path) -> bool {
    stem(path).is_some_and(|stem| stem == "override" || stem.ends_with("_override"))
}

/// Without a leading `./`, for the report.
pub(super) fn tidy(path: &Path) -> &Path {
    path.strip_prefix(".").unwrap_or(path)
}

pub(super) fn is_named_as_by_kops(name: &str) -> bool {
    stem(Path::new(name)) == Some("kubernetes")
}

/// The top level of one file of configuration.
pub(super) fn parse(text: &str) -> Result<Map<String, Value>, String> {
    if text.trim_start().starts_with('{') {
        parse_json(text)
    } else {
        hcl::parse(text)
    }
}

/// An object, or each object of a list: Terraform's JSON allows either for a block.
pub(super) fn objects(value: Option<&Value>) -> impl Iterator<Item = &Map<String, Value>> {
    let items = match value {
        Some(Value::Array(items)) => items.as_slice(),
        Some(one) => std::slice::from_ref(one),
        None => &[],
    };
    items.iter().filter_map(Value::as_object)
}

/// The bodies of the blocks of one type, each with its first label.
pub(super) fn labelled<'a>(
    body: &'a Map<String, Value>,
    kind: &str,
) -> impl Iterator<Item = (&'a str, &'a Map<String, Value>)> + use<'a> {
    let labels = objects(body.get(kind)).flatten();
    labels.flat_map(|(label, body)| objects(Some(body)).map(move |body| (label.as_str(), body)))
}

pub(super) fn literal(body: &Map<String, Value>, key: &str) -> Option<String> {
    body.get(key)?
        .as_str()
        .filter(|text| !text.contains("${"))
        .map(str::to_owned)
}

fn parse_json(text: &str) -> Result<Map<String, Value>, String> {
    // At most this many, since some of these characters are inside strings.
    Budget::default().spend(text.matches([',', '[']).count(), text.matches('{').count())?;
    serde_json::from_str(text).map_err(|error| format!("not Terraform's JSON: {error}"))
}
