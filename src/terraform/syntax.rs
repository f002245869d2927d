//! HCL1, HCL2 and Terraform's JSON, all read into the shape of the JSON syntax.
//!
//! An expression that is not a literal becomes the text `${...}`.

use hcl_edit::expr::{Expression, ObjectKey};
use hcl_edit::structure::{Body, Structure};
use serde_json::{Map, Value};

/// Makes a repeated HCL1 attribute unique for the parser, and is stripped again.
const REPEAT: &str = "__kopsan_repeat_";

/// The top level of one file of configuration.
pub(crate) fn parse(text: &str) -> Result<Map<String, Value>, String> {
    if text.trim_start().starts_with('{') {
        parse_json(text)
    } else {
        parse_hcl(text)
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
    serde_json::from_str(text).map_err(|error| format!("not Terraform's JSON: {error}"))
}

/// Parses HCL into the shape of Terraform's JSON syntax.
fn parse_hcl(text: &str) -> Result<Map<String, Value>, String> {
    let parse = hcl_edit::parser::parse_body;
    // HCL1 repeats `name = {` where HCL2 has blocks, and hcl-edit refuses a repeated attribute.
    let numbered = |(number, line): (usize, &str)| match line.split_once('=') {
        Some((name, value))
            if value.trim_start().starts_with('{') && is_identifier(name.trim()) =>
        {
            format!("{}{REPEAT}{number} ={value}", name.trim_end())
        }
        _ => line.to_owned(),
    };
    let body = parse(
        &text
            .split_inclusive('\n')
            .enumerate()
            .map(numbered)
            .collect::<String>(),
    );
    let body =
        body.map_err(|error| format!("line {}: {}", error.location().line(), error.message()))?;
    Ok(convert(&body))
}

fn is_identifier(text: &str) -> bool {
    !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
}

fn convert(body: &Body) -> Map<String, Value> {
    let mut map = Map::new();
    for structure in body {
        match structure {
            Structure::Attribute(attribute) => {
                collect(&mut map, &attribute.key, value(&attribute.value))
            }
            Structure::Block(block) => {
                let nest = |inner: Value, label: &str| {
                    Value::Object(Map::from_iter([(label.to_owned(), inner)]))
                };
                let labels = block
                    .labels
                    .iter()
                    .rev()
                    .take(8)
                    .map(|label| label.as_str());
                collect(
                    &mut map,
                    &block.ident,
                    labels.fold(convert(&block.body).into(), nest),
                );
            }
        }
    }
    map
}

/// A repeated name collects its values in a list.
fn collect(map: &mut Map<String, Value>, name: &str, value: Value) {
    let name = name.split(REPEAT).next().unwrap_or(name);
    match map.get_mut(name) {
        None => drop(map.insert(name.to_owned(), value)),
        Some(Value::Array(values)) => values.push(value),
        Some(first) => *first = Value::Array(vec![first.take(), value]),
    }
}

fn value(expression: &Expression) -> Value {
    match expression {
        Expression::String(text) => text.as_str().into(),
        Expression::Number(number) => number.as_i64().into(),
        Expression::Bool(flag) => (**flag).into(),
        Expression::Array(items) => items.iter().map(value).collect(),
        Expression::Object(object) => {
            let mut map = Map::new();
            for (key, item) in object {
                match key {
                    ObjectKey::Ident(name) => collect(&mut map, name, value(item.expr())),
                    ObjectKey::Expression(name) => {
                        collect(
                            &mut map,
                            name.as_str().unwrap_or_default(),
                            value(item.expr()),
                        );
                    }
                }
            }
            map.into()
        }
        other => format!("${{{}}}", other.to_string().trim()).into(),
    }
}
