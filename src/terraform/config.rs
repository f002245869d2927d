//! Reads one file of configuration: HCL1, HCL2 or JSON. Only literals are understood.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::resource::{Attributes, Backend, Contents, Module, Resource};
use super::syntax::{labelled, literal, objects, parse};
use crate::error::{Error, Result};
use crate::files::{Encoding, Input, Limit};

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
    let top = parse(text).map_err(|cause| {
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
