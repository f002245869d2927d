//! The resources that kops declared in one folder, and the user's overrides of them.

use serde_json::{Map, Value};

use super::folder::Folder;
use super::generated;
use crate::model::ClusterName;
use crate::sources::terraform::syntax::{labelled, literal, objects, parse};
use crate::support::error::{Error, Result};
use crate::support::files::{Encoding, Input, Limit};

/// Text that only kops's part of a folder has, should someone have renamed or split its file.
const KOPS_MARKS: [&str; 5] = [
    "/data/aws_launch_",
    "/data/aws_s3_",
    "/data/spotinst_",
    "resource \"aws_lb\" \"api-",
    "resource \"aws_elb\" \"api-",
];
/// An override file that has none of these cannot matter, so it need not parse.
const OVERRIDE_MARKS: [&str; 5] = [
    "aws_launch_",
    "aws_s3_",
    "aws_lb",
    "aws_elb",
    "aws_autoscaling_group",
];
/// Lines that kops writes only for Terraform 0.11.
const HCL1_LINES: [&str; 4] = ["terraform = {", "listener = {", "tag = {", "lifecycle = {"];
const OTHER_CLOUDS: [(&str, &str); 6] = [
    ("google_", "GCE"),
    ("hcloud_", "Hetzner"),
    ("azurerm_", "Azure"),
    ("scaleway_", "Scaleway"),
    ("digitalocean_", "DigitalOcean"),
    ("alicloud_", "Alibaba Cloud"),
];

pub(super) struct Configuration {
    /// Never empty.
    rendered: Vec<File>,
    /// In the order that Terraform merges them.
    overrides: Vec<File>,
}

struct File {
    name: String,
    top: Map<String, Value>,
}

/// One `resource` block.
#[derive(Clone, Copy)]
pub(super) struct Block<'a> {
    pub(super) file: &'a str,
    pub(super) kind: &'a str,
    pub(super) label: &'a str,
    pub(super) body: &'a Map<String, Value>,
}

/// A resource's type and label, both of which are HCL identifiers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Address {
    pub(super) kind: String,
    pub(super) label: String,
}

impl Configuration {
    pub(super) fn read(folder: &mut Folder<'_>) -> Result<Self> {
        let (mut rendered, mut overrides) = (Vec::new(), Vec::new());
        let names = folder.names()?;
        for name in &names {
            let Some(stem) = stem(name) else { continue };
            if generated::NAMES.contains(&name.as_str()) {
                continue;
            }
            let input = Input::File(folder.file(name));
            let bytes = input.read(Limit::TERRAFORM_SOURCE)?;
            let is_override = stem == "override" || stem.ends_with("_override");
            let marks = if is_override {
                OVERRIDE_MARKS
            } else {
                KOPS_MARKS
            };
            let text = match Encoding::decode(bytes.clone(), &input) {
                Ok((text, _)) if stem == "kubernetes" || marks.iter().any(|m| text.contains(m)) => {
                    text
                }
                Err(error) if stem == "kubernetes" || is_override => return Err(error),
                _ => continue,
            };
            if !is_override && text.lines().any(|line| HCL1_LINES.contains(&line.trim())) {
                return Err(Error::new(
                    input,
                    "is HCL1, for Terraform 0.11, which cannot express what `prepare` writes",
                    "Run `kopsan fix` after the apply, or render HCL2 with kops 1.18 or later.",
                ));
            }
            let top = parse(&text).map_err(|cause| {
                let remedy = "Check it with `terraform validate`, or render it again with kops.";
                Error::new(&input, cause, remedy)
            })?;
            let file = File {
                name: name.clone(),
                top,
            };
            if !is_override || file.blocks().any(Block::changes_interfaces) {
                folder.guard_configuration(name, &bytes, &text);
            }
            if is_override {
                overrides.push(file);
            } else {
                rendered.push(file);
            }
        }
        if rendered.is_empty() {
            return Err(no_render(folder.file("kubernetes.tf").display()));
        }
        for file in &rendered {
            let hiding = file.name.replace(".tf", ".tofu");
            if hiding != file.name && names.contains(&hiding) {
                return Err(Error::new(
                    folder.file(&hiding).display(),
                    format!("hides {} from OpenTofu, and not from Terraform", file.name),
                    "Keep only one of the two.",
                ));
            }
        }
        Ok(Self {
            rendered,
            overrides,
        })
    }

    /// The file to name where the render as a whole is at fault.
    pub(super) fn main_file(&self) -> &str {
        self.rendered.first().map_or("", |file| &file.name)
    }

    pub(super) fn blocks(&self) -> impl Iterator<Item = Block<'_>> {
        self.rendered.iter().flat_map(File::blocks)
    }

    pub(super) fn of_kind<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = Block<'a>> {
        self.blocks().filter(move |block| block.kind == kind)
    }

    /// The user's overrides of one resource. The last one wins.
    pub(super) fn overrides_of(&self, address: &Address) -> Vec<Block<'_>> {
        self.overrides
            .iter()
            .flat_map(File::blocks)
            .filter(|block| block.kind == address.kind && block.label == address.label)
            .collect()
    }

    /// The cluster that kops rendered this for.
    pub(super) fn cluster(&self) -> Option<ClusterName> {
        let mut outputs = self
            .rendered
            .iter()
            .flat_map(|file| labelled(&file.top, "output"));
        let output = outputs.find(|(name, _)| *name == "cluster_name");
        let by_output = output.and_then(|(_, body)| literal(body, "value")?.parse().ok());
        by_output.or_else(|| {
            self.blocks()
                .find_map(|block| block.tag("KubernetesCluster")?.parse().ok())
        })
    }

    /// The cloud, unless it is AWS. A state store on S3 brings AWS resources to any cloud.
    pub(super) fn other_cloud(&self) -> Option<&'static str> {
        if self.blocks().any(|b| b.kind.starts_with("aws_launch_")) {
            return None;
        }
        self.blocks().find_map(|block| {
            let (_, cloud) = OTHER_CLOUDS
                .iter()
                .find(|(prefix, _)| block.kind.starts_with(prefix))?;
            Some(*cloud)
        })
    }
}

impl File {
    fn blocks(&self) -> impl Iterator<Item = Block<'_>> {
        labelled(&self.top, "resource").flat_map(move |(kind, labels)| {
            labels.iter().flat_map(move |(label, bodies)| {
                objects(Some(bodies)).map(move |body| Block {
                    file: &self.name,
                    kind,
                    label,
                    body,
                })
            })
        })
    }
}

impl<'a> Block<'a> {
    pub(super) fn text(self, key: &str) -> Option<&'a str> {
        self.body.get(key)?.as_str()
    }

    pub(super) fn nested(self, key: &str) -> impl Iterator<Item = &'a Map<String, Value>> {
        objects(self.body.get(key))
    }

    /// From `tags`, or from the `tag` blocks of an autoscaling group.
    pub(super) fn tag(self, name: &str) -> Option<&'a str> {
        let in_map = self.nested("tags").find_map(|tags| tags.get(name));
        let in_block = || {
            self.nested("tag")
                .find(|tag| tag.get("key").is_some_and(|key| key == name))?
                .get("value")
        };
        in_map.or_else(in_block)?.as_str()
    }

    /// Whether it could give an NLB other network interfaces than kops did.
    fn changes_interfaces(self) -> bool {
        self.kind == "aws_lb"
            && ["subnet_mapping", "subnets", "dynamic", "ip_address_type"]
                .iter()
                .any(|key| self.body.contains_key(*key))
    }

    /// The address by which generated code refers to it.
    pub(super) fn address(self, folder: &Folder<'_>) -> Result<Address> {
        let is_identifier = |text: &str| {
            text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
                && text
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        let Self { kind, label, .. } = self;
        if !is_identifier(kind) || !is_identifier(label) {
            let cause = format!("{label:?} is not a resource name");
            return Err(folder.unknown_shape(self.file, cause));
        }
        if let Some(key) = self.repetition() {
            let cause = format!("{kind}.{label} has `{key}`");
            return Err(folder.unknown_shape(self.file, cause));
        }
        Ok(Address {
            kind: kind.to_owned(),
            label: label.to_owned(),
        })
    }

    /// `count` or `for_each`, with which a plain reference to it is an error.
    pub(super) fn repetition(self) -> Option<&'static str> {
        ["count", "for_each"]
            .into_iter()
            .find(|key| self.body.contains_key(*key))
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}", self.kind, self.label)
    }
}

pub(super) fn no_render(subject: impl std::fmt::Display) -> Error {
    Error::new(
        subject,
        "no kops output was found",
        "Run `kops update cluster --target=terraform --out=.` first, or name its folder with --terraform.",
    )
}

/// The name of a file of configuration without its ending.
pub(super) fn stem(name: &str) -> Option<&str> {
    let name = name.strip_suffix(".json").unwrap_or(name);
    name.strip_suffix(".tf")
        .or_else(|| name.strip_suffix(".tofu"))
}
