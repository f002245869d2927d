//! Reads one file of configuration: HCL1, HCL2 or JSON. Only literals are understood.

use std::path::{Path, PathBuf};

use hcl_edit::expr::{Expression, ObjectKey};
use hcl_edit::structure::{Body, Structure};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::resource::{Attributes, Backend, Contents, Module, Resource, objects};
use crate::error::{Error, Result};
use crate::files::{Encoding, Input, Limit};

/// Makes a repeated HCL1 attribute unique for the parser, and is stripped again.
const REPEAT: &str = "__kopsan_repeat_";
const MODULE_PATH: &str = "${path.module}/";
/// The resource types whose attributes are read. Others only show whose cluster this is.
const READ_TYPES: [&str; 8] = [
    "aws_elb",
    "aws_lb",
    "aws_lb_listener",
    "aws_vpc",
    "aws_s3_object",
    "aws_s3_bucket_object",
    "aws_launch_template",
    "aws_launch_configuration",
];

/// Adds the file to the module in `folder`.
pub(super) fn read(path: &Path, folder: &Path, contents: &mut Contents) -> Result<()> {
    let input = Input::file(path);
    let (text, _) = Encoding::decode(input.read(Limit::TERRAFORM_SOURCE)?, &input)?;
    add(&input, &text, folder, contents)
}

/// Whether text is configuration rather than a state or a plan.
pub(super) fn recognises(text: &str) -> bool {
    #[derive(Deserialize)]
    struct Top {
        resource: Option<IgnoredAny>,
    }
    match text.trim_start().chars().next() {
        Some('{') => serde_json::from_str::<Top>(text).is_ok_and(|top| top.resource.is_some()),
        Some(first) => first.is_ascii_lowercase() || "#/".contains(first),
        None => false,
    }
}

pub(super) fn add(input: &Input, text: &str, folder: &Path, contents: &mut Contents) -> Result<()> {
    let parsed = if text.trim_start().starts_with('{') {
        parse_json(text)
    } else {
        parse_hcl(text)
    };
    let top = parsed.map_err(|cause| {
        Error::new(
            input,
            cause,
            "Check it with `terraform validate`, or render it again with kops.",
        )
    })?;
    if contents
        .modules
        .last()
        .is_none_or(|module| module.folder != folder)
    {
        contents.modules.push(Module {
            folder: folder.to_owned(),
            ..Module::default()
        });
    }
    if contents.modules.len() == 1 {
        contents.backend = backend(&top).unwrap_or(contents.backend.clone());
    }
    let Some(module) = contents.modules.last_mut() else {
        return Ok(());
    };
    let known = module.resources.len();
    take_resources(&top, module)?;
    take_settings(&top, module);
    let is_kops_file = *input == Input::Stdin || input.to_string().contains("kubernetes.tf");
    if is_kops_file || module.resources.len() > known {
        let output = labelled(&top, "output").find(|(name, _)| *name == "cluster_name");
        let name = output.and_then(|(_, output)| literal(output, "value"));
        module.cluster_name = module.cluster_name.take().or(name);
        contents.files.push(input.to_string());
    }
    Ok(())
}

fn take_resources(top: &Map<String, Value>, module: &mut Module) -> Result<()> {
    for (kind, named) in labelled(top, "resource") {
        for (name, body) in named
            .iter()
            .flat_map(|(name, body)| objects(Some(body)).map(move |b| (name, b)))
        {
            let wanted = body.iter().filter(|(key, _)| Attributes::is_wanted(key));
            let mut attributes = Attributes(wanted.map(|(k, v)| (k.clone(), v.clone())).collect());
            let is_read = READ_TYPES.contains(&kind);
            if !(attributes.is_relevant() || is_read && attributes.text("user_data").is_some()) {
                continue;
            }
            for key in ["content", "user_data"].into_iter().filter(|_| is_read) {
                if let Some(path) = attributes
                    .text(key)
                    .and_then(|text| data_file(text, &module.folder))
                {
                    attributes.0.insert(key.to_owned(), read_data(&path)?);
                }
            }
            module.resources.push(Resource {
                kind: kind.to_owned(),
                address: format!("{kind}.{name}"),
                attributes,
            });
        }
    }
    Ok(())
}

fn take_settings(top: &Map<String, Value>, module: &mut Module) {
    // The provider with an alias is for the state store, which may be in another region.
    for (name, provider) in
        labelled(top, "provider").filter(|(_, body)| !body.contains_key("alias"))
    {
        module.providers.insert(name.to_owned());
        if name == "aws" {
            module.region = literal(provider, "region").or(module.region.take());
        }
    }
    let output = labelled(top, "output").find(|(name, _)| *name == "region");
    module.region = module.region.take().or_else(|| literal(output?.1, "value"));
    let sources = labelled(top, "module").filter_map(|(_, body)| literal(body, "source"));
    module
        .local_modules
        .extend(sources.filter(|source| source.starts_with('.')));
}

fn backend(top: &Map<String, Value>) -> Option<Backend> {
    objects(top.get("terraform")).find_map(|settings| match labelled(settings, "backend").next() {
        Some(("local", body)) => Some(Backend::Local(literal(body, "path").map(PathBuf::from))),
        Some((kind, _)) => Some(Backend::Remote(kind.to_owned())),
        None => settings
            .contains_key("cloud")
            .then(|| Backend::Remote("cloud".to_owned())),
    })
}

/// The file in `file("${path.module}/data/...")`, however that call is wrapped.
fn data_file(expression: &str, folder: &Path) -> Option<PathBuf> {
    let call = expression.find("file")?;
    let (_, rest) = expression[call..].split_once(MODULE_PATH)?;
    Some(folder.join(rest.split(['"', '\\']).next()?))
}

/// Null where `data/` was not kept, as when only `kubernetes.tf` is checked in.
fn read_data(path: &Path) -> Result<Value> {
    if !path.is_file() {
        return Ok(Value::Null);
    }
    let bytes = Input::file(path).read(Limit::SMALL)?;
    Ok(Encoding::decode(bytes, path.display()).map_or(Value::Null, |(text, _)| text.into()))
}

/// The bodies of the blocks of one type, each with its first label.
fn labelled<'a>(
    body: &'a Map<String, Value>,
    kind: &str,
) -> impl Iterator<Item = (&'a str, &'a Map<String, Value>)> + use<'a> {
    let labels = objects(body.get(kind)).flatten();
    labels.flat_map(|(label, body)| objects(Some(body)).map(move |body| (label.as_str(), body)))
}

fn literal(body: &Map<String, Value>, key: &str) -> Option<String> {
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
