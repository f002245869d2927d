//! Reads the files of one module: HCL1, HCL2 or JSON. Only literals are understood.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::contents::{Backend, Module};
use super::resource::{Attributes, Body, Resource, SourceFile};
use super::syntax::{is_named_as_by_kops, is_override, labelled, literal, objects, parse};
use super::{cloud, data_file};
use crate::support::digest::Digest;
use crate::support::error::{Error, Result};
use crate::support::files::{Encoding, Input, Limit};

/// What is read in configuration, beyond what is read of a resource in a state.
const ARGUMENTS: [&str; 18] = [
    "access_logs",
    "cidr_blocks",
    "ipv6_cidr_blocks",
    "prefix_list_ids",
    "region",
    "state_store",
    "value",
    "source",
    "count",
    "for_each",
    "lifecycle",
    "subnet_mapping",
    "subnets",
    "ip_address_type",
    "zone_id",
    "user_data_base64",
    "content_base64",
    "wait_for_capacity_timeout",
];
/// Lines that kops writes only for Terraform 0.11.
const HCL1_LINES: [&str; 4] = ["terraform = {", "listener = {", "tag = {", "lifecycle = {"];

/// The blocks of one module.
#[derive(Default)]
pub(super) struct Blocks {
    all: Vec<Block>,
    /// Positions in `all`.
    index: HashMap<(&'static str, String), usize>,
    pub(super) backend: Option<Backend>,
    /// As in [`Module`].
    pub(super) files: Vec<Arc<SourceFile>>,
    pub(super) unreadable: Option<Error>,
}

struct Block {
    /// `resource`, `provider`, `output` or `module`.
    of: &'static str,
    /// For a resource, `<type>.<name>`.
    label: String,
    /// The block's declaration, then each override of it.
    bodies: Vec<Body>,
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
    pub(super) fn add(
        &mut self,
        input: &Input,
        bytes: Vec<u8>,
        folder: &Path,
    ) -> Result<Arc<SourceFile>> {
        let started = Instant::now();
        let (text, encoding) = Encoding::decode(bytes, input)?;
        let parsed = parse(&text);
        let result = parsed.as_ref().map_or_else(String::as_str, |_| "ok");
        tracing::info!(elapsed = ?started.elapsed(), "parse {input}: {result}");
        let remedy = "Check it with `terraform validate`, or render it again with kops.";
        let top = parsed.map_err(|cause| Error::new(input, cause, remedy))?;

        // The file's line ends mean nothing to Terraform, and git may change them on the way to a runner.
        let unix = text.replace("\r\n", "\n");
        let (windows, own) = (unix.replace('\n', "\r\n"), encoding.encode(&text));
        let mut forms = vec![unix.as_bytes(), windows.as_bytes()];
        forms.extend(Some(&*own).filter(|own| !forms.contains(own)));
        let checksums = forms.into_iter().map(Digest::of).collect();
        let path = match input {
            Input::File(path) => path,
            Input::Stdin => Path::new(""),
        };
        let name = path.file_name().unwrap_or_default().display().to_string();
        let file = Arc::new(SourceFile {
            name: input.to_string(),
            folder: folder.to_owned(),
            is_hcl1: text.lines().any(|line| HCL1_LINES.contains(&line.trim())),
            checksums: (name, checksums),
        });
        let mut blocks = Vec::new();
        for (kind, named) in labelled(&top, "resource") {
            for (name, bodies) in named {
                let bodies = objects(Some(bodies));
                blocks.extend(bodies.map(|body| ("resource", format!("{kind}.{name}"), body)));
            }
        }
        for of in ["provider", "output", "module"] {
            // The provider with an alias is for the state store, which may be in another region.
            let own = labelled(&top, of).filter(|(_, body)| !body.contains_key("alias"));
            blocks.extend(own.map(|(label, body)| (of, label.to_owned(), body)));
        }
        for (of, label, body) in blocks {
            let mut kept = only(body, |key| {
                Attributes::is_wanted(key) || ARGUMENTS.contains(&key)
            });
            // A dynamic block replaces the blocks of its name with ones that are computed.
            for (name, _) in labelled(body, "dynamic") {
                if name == "subnet_mapping" || !kept.contains_key(name) {
                    kept.insert(name.to_owned(), Value::Null);
                }
            }
            let (key, bodies) = ((of, label.clone()), vec![(Arc::clone(&file), kept)]);
            if let Some(&position) = self.index.get(&key).filter(|_| is_override(path)) {
                self.all[position].bodies.extend(bodies);
            } else {
                self.index.insert(key, self.all.len());
                self.all.push(Block { of, label, bodies });
            }
        }
        self.backend = backend(&top).or(self.backend.take());
        Ok(file)
    }

    /// A `data/` file that cannot be read is added to `skipped`.
    pub(super) fn into_module(self, skipped: &mut Vec<Error>) -> Module {
        let mut module = Module {
            files: self.files,
            unreadable: self.unreadable,
            ..Module::default()
        };
        let mut region_output = None;
        for block in self.all {
            let (file, mut body) = block.bodies[0].clone();
            // An attribute is replaced whole, and a nested block replaces all of its name. What
            // kops rendered for nodes stays, and `KopsOutput` tells that it is overridden.
            for (_, more) in &block.bodies[1..] {
                body.extend(only(more, |key| !["user_data", "content"].contains(&key)));
            }
            let setting = |key| literal(&body, key);
            match (block.of, block.label.as_str()) {
                ("resource", _) => module.resources.push(resource(block, body, skipped)),
                ("provider", "aws") => module.region = setting("region"),
                ("provider", "kops") => module.store = setting("state_store"),
                ("provider", name) => {
                    module.other_cloud = module.other_cloud.or(cloud::of_provider(name))
                }
                ("output", "region") => region_output = setting("value"),
                // Many configurations have this output. Only kops's own file is believed.
                ("output", "cluster_name")
                    if is_named_as_by_kops(&file.name) || file.name == "stdin" =>
                {
                    let name = setting("value").and_then(|name| cloud::dotted_name(&name));
                    module.cluster_name = name.map(|name| (name, file));
                }
                ("module", _) => {
                    let local = setting("source").filter(|source| source.starts_with('.'));
                    let folder =
                        local.map(|source| file.folder.join(source).components().collect());
                    module.local_modules.extend(folder);
                }
                _ => {}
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

fn resource(block: Block, body: Map<String, Value>, skipped: &mut Vec<Error>) -> Resource {
    let kind = block.label.split('.').next().unwrap_or_default().to_owned();
    let mut attributes = Attributes(body);
    cloud::rename_as_on_aws(&kind, &mut attributes);
    let mut resource = Resource {
        kind,
        address: block.label,
        attributes,
        bodies: block.bodies.into(),
        data: None,
    };
    data_file::read(&mut resource, skipped);
    resource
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
