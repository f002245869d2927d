//! HCL1, HCL2 and Terraform's JSON, all read into the shape of the JSON syntax.
//!
//! An expression that is not a literal becomes the text `${...}`.

use serde_json::{Map, Value};

/// A parsed file is many times its size, so these bound memory. kops writes under a hundredth.
const MAX_VALUES: usize = 1_000_000;
const MAX_OBJECTS: usize = 200_000;

/// Counts what one file is parsed into.
#[derive(Default)]
pub(super) struct Budget {
    values: usize,
    objects: usize,
}

impl Budget {
    pub(super) fn spend(&mut self, values: usize, objects: usize) -> Result<(), String> {
        self.values += values;
        self.objects += objects;
        if self.values > MAX_VALUES || self.objects > MAX_OBJECTS {
            return Err(
                "larger than the limit of 1,000,000 values or 200,000 blocks and objects".into(),
            );
        }
        Ok(())
    }
}

/// The top level of one file of configuration.
pub(crate) fn parse(text: &str) -> Result<Map<String, Value>, String> {
    if text.trim_start().starts_with('{') {
        parse_json(text)
    } else {
        super::hcl::parse(text)
    }
}

/// An object, or each object of a list: Terraform's JSON allows either for a block.
pub(crate) fn objects(value: Option<&Value>) -> impl Iterator<Item = &Map<String, Value>> {
    let items = match value {
        Some(Value::Array(items)) => items.as_slice(),
        Some(one) => std::slice::from_ref(one),
        None => &[],
    };
    items.iter().filter_map(Value::as_object)
}

/// The bodies of the blocks of one type, each with its first label.
pub(crate) fn labelled<'a>(
    body: &'a Map<String, Value>,
    kind: &str,
) -> impl Iterator<Item = (&'a str, &'a Map<String, Value>)> + use<'a> {
    let labels = objects(body.get(kind)).flatten();
    labels.flat_map(|(label, body)| objects(Some(body)).map(move |body| (label.as_str(), body)))
}

pub(crate) fn literal(body: &Map<String, Value>, key: &str) -> Option<String> {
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
