//! Reads the files of one module: HCL1, HCL2 or JSON. Only literals are understood.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::cloud;
use super::contents::{Backend, Module};
use super::membership::is_relevant;
use super::resource::{Attributes, Resource, SourceFile};
use super::syntax::{is_named_as_by_kops, is_override, labelled, literal, objects, parse};
use crate::support::error::{Error, Result};
use crate::support::files::{Encoding, Input, Limit};

const MODULE_PATH: &str = "${path.module}/";
/// The AWS resource types whose `data/` files are read.
const DATA_TYPES: [&str; 4] = [
    "aws_s3_object",
    "aws_s3_bucket_object",
    "aws_launch_template",
    "aws_launch_configuration",
];
/// What is read of providers, outputs and modules.
const SETTINGS: [&str; 4] = ["region", "state_store", "value", "source"];

/// The blocks of one module, with its override files merged in.
#[derive(Default)]
pub(super) struct Blocks {
    all: Vec<Block>,
    /// Positions in `all`.
    index: HashMap<(BlockType, String), usize>,
    pub(super) backend: Option<Backend>,
}

struct Block {
    of: BlockType,
    /// For a resource, `<type>.<name>`.
    label: String,
    body: Map<String, Value>,
    /// The file that declares it, then those that override it.
    files: Vec<Arc<SourceFile>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum BlockType {
    Resource,
    Provider,
    Output,
    Module,
}

pub(super) fn text(path: &Path) -> Result<String> {
    let input = Input::file(path);
    Ok(Encoding::decode(input.read(Limit::TERRAFORM_SOURCE)?, &input)?.0)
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

impl Blocks {
    /// Override files must come after the others.
    pub(super) fn add(&mut self, input: &Input, text: &str, folder: &Path) -> Result<()> {
        let started = Instant::now();
        let parsed = parse(text);
        let result = parsed.as_ref().map_or_else(String::as_str, |_| "ok");
        tracing::info!(elapsed = ?started.elapsed(), "parse {input}: {result}");
        let remedy = "Check it with `terraform validate`, or render it again with kops.";
        let top = parsed.map_err(|cause| Error::new(input, cause, remedy))?;

        let file = Arc::new(SourceFile {
            name: input.to_string(),
            folder: folder.to_owned(),
        });
        let overrides = matches!(input, Input::File(path) if is_override(path));
        for (kind, named) in labelled(&top, "resource") {
            for (name, bodies) in named {
                for body in objects(Some(bodies)) {
                    let mut kept = only(body, |key| Attributes::is_wanted(key) || key == "source");
                    // A dynamic block replaces the blocks of its name with ones that are computed.
                    for (name, _) in labelled(body, "dynamic") {
                        kept.entry(name).or_insert(Value::Null);
                    }
                    self.insert(
                        BlockType::Resource,
                        format!("{kind}.{name}"),
                        kept,
                        &file,
                        overrides,
                    );
                }
            }
        }
        for (of, word) in [
            (BlockType::Provider, "provider"),
            (BlockType::Output, "output"),
            (BlockType::Module, "module"),
        ] {
            for (label, body) in labelled(&top, word) {
                // The provider with an alias is for the state store, which may be in another region.
                if of != BlockType::Provider || !body.contains_key("alias") {
                    self.insert(
                        of,
                        label.to_owned(),
                        only(body, |key| SETTINGS.contains(&key)),
                        &file,
                        overrides,
                    );
                }
            }
        }
        self.backend = backend(&top).or(self.backend.take());
        Ok(())
    }

    fn insert(
        &mut self,
        of: BlockType,
        label: String,
        body: Map<String, Value>,
        file: &Arc<SourceFile>,
        overrides: bool,
    ) {
        let key = (of, label.clone());
        if overrides && let Some(&position) = self.index.get(&key) {
            // An attribute is replaced whole, and a nested block replaces all of its name.
            self.all[position].body.extend(body);
            self.all[position].files.push(Arc::clone(file));
        } else {
            self.index.insert(key, self.all.len());
            self.all.push(Block {
                of,
                label,
                body,
                files: vec![Arc::clone(file)],
            });
        }
    }

    /// A `data/` file that cannot be read is added to `skipped`.
    pub(super) fn into_module(self, skipped: &mut Vec<Error>) -> Module {
        let mut module = Module::default();
        let mut region_output = None;
        for block in self.all {
            let setting = |key| literal(&block.body, key);
            let file = Arc::clone(&block.files[0]);
            match (block.of, block.label.as_str()) {
                (BlockType::Resource, _) => module.resources.extend(resource(block, skipped)),
                (BlockType::Provider, "aws") => module.region = setting("region"),
                (BlockType::Provider, "kops") => module.store = setting("state_store"),
                (BlockType::Provider, name) => {
                    module.other_cloud = module.other_cloud.or(cloud::of_provider(name))
                }
                (BlockType::Output, "region") => region_output = setting("value"),
                // Many configurations have this output. Only kops's own file is believed.
                (BlockType::Output, "cluster_name")
                    if is_named_as_by_kops(&file.name) || file.name == "stdin" =>
                {
                    let name = setting("value").and_then(|name| cloud::dotted_name(&name));
                    module.cluster_name = name.map(|name| (name, file));
                }
                (BlockType::Module, _) => {
                    if let Some(source) = setting("source").filter(|source| source.starts_with('.'))
                    {
                        module
                            .local_modules
                            .push(file.folder.join(source).components().collect());
                    }
                }
                (BlockType::Output, _) => {}
            }
        }
        module.region = module.region.or(region_output);
        module
    }
}

fn only(body: &Map<String, Value>, is_wanted: impl Fn(&str) -> bool) -> Map<String, Value> {
    let wanted = body.iter().filter(|(key, _)| is_wanted(key));
    wanted
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

/// `None` if it cannot belong to a kops cluster.
fn resource(block: Block, skipped: &mut Vec<Error>) -> Option<Resource> {
    let kind = block.label.split('.').next()?.to_owned();
    let mut attributes = Attributes(block.body);
    cloud::rename_as_on_aws(&kind, &mut attributes);
    let has_data = DATA_TYPES.contains(&kind.as_str()) || cloud::of_type(&kind).is_some();
    let has_user_data = has_data && attributes.text("user_data").is_some();
    if !(is_relevant(&attributes) || has_user_data || kind == "kops_cluster") {
        return None;
    }
    for key in ["content", "user_data"] {
        if has_data
            && let Some(path) = attributes
                .text(key)
                .and_then(|text| data_file(text, &block.files[0].folder))
        {
            let data = read_data(&path).unwrap_or_else(|error| {
                skipped.push(error);
                Value::Null
            });
            attributes.0.insert(key.to_owned(), data);
        }
    }
    Some(Resource {
        kind,
        address: block.label,
        attributes,
        files: block.files,
    })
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
