//! The common form of a resource, whether it came from HCL, state or a plan.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::{Map, Value};

use super::syntax::objects;
use crate::kops::{self, StoreFile};
use crate::model::{Class, ClusterName, Listener, Tags};
use crate::support::digest::Digest;
use crate::support::error::Error;

pub(super) const RENDER_AGAIN: &str = "Render it again with `kops update cluster --target=terraform`, and do not edit what kops writes.";

/// A file of configuration.
#[derive(Debug)]
pub(super) struct SourceFile {
    /// As the report shows it.
    pub(super) name: String,
    pub(super) folder: PathBuf,
    pub(super) is_hcl1: bool,
    /// The file's name in the folder, and the checksums that it may have there.
    pub(super) checksums: (String, Vec<Digest>),
}

/// What one block says, and the file that has it.
pub(super) type Body = (Arc<SourceFile>, Map<String, Value>);

#[derive(Clone, Debug, Default)]
pub(super) struct Resource {
    /// `aws_elb`, for one.
    pub(super) kind: String,
    pub(super) address: String,
    pub(super) attributes: Attributes,
    /// The resource's declaration, then each override of it. Empty in a state.
    pub(super) bodies: Arc<[Body]>,
    pub(super) data: Option<DataFile>,
}

/// The file that a resource's declaration takes its user data or its content from.
#[derive(Clone, Debug)]
pub(super) struct DataFile {
    /// From the module's folder.
    pub(super) name: String,
    pub(super) path: PathBuf,
    pub(super) form: Form,
    pub(super) checksum: Result<Digest, Error>,
}

/// How a file's bytes become the attribute's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    /// The file is plain, and the value is its base64.
    Encoded,
    Plain,
    /// The file and the attribute are both base64, as in kops's JSON output.
    Base64File,
}

impl Resource {
    /// The file that declares it.
    pub(super) fn file(&self) -> Option<&Arc<SourceFile>> {
        Some(&self.bodies.first()?.0)
    }

    /// Whether it reads a file that is named as kops names them.
    pub(super) fn has_kops_data(&self) -> bool {
        (self.data.iter()).any(|data| data.name.starts_with(&format!("data/{}_", self.kind)))
    }
}

pub(super) fn unknown_shape(file: &str, cause: impl fmt::Display) -> Error {
    Error::new(
        file,
        format!("is not of a shape that kopsan knows: {cause}"),
        RENDER_AGAIN,
    )
}

/// What a plan does to one resource.
#[derive(Debug)]
pub(super) struct ResourceChange {
    pub(super) kind: String,
    pub(super) address: String,
    pub(super) actions: Vec<String>,
    pub(super) before: Attributes,
    pub(super) after: Attributes,
    /// The attributes that are known only after the apply, wholly or in part.
    pub(super) unknown: BTreeSet<String>,
}

impl ResourceChange {
    /// For a resource that a plan does not list.
    pub(super) fn none(resource: &Resource) -> Self {
        Self {
            kind: resource.kind.clone(),
            address: resource.address.clone(),
            actions: Vec::new(),
            before: resource.attributes.clone(),
            after: resource.attributes.clone(),
            unknown: BTreeSet::new(),
        }
    }

    pub(super) fn does(&self, action: &str) -> bool {
        self.actions.iter().any(|one| one == action)
    }
}

/// The attributes that kopsan reads. The rest, secrets among them, are skipped while parsing.
#[derive(Clone, Debug, Default)]
pub(super) struct Attributes(pub(super) Map<String, Value>);

impl Attributes {
    pub(super) fn is_wanted(key: &str) -> bool {
        // Version 3 state flattens maps and lists: "tags.Name", "listener.1234.lb_port".
        matches!(
            key.split('.').next().unwrap_or(key),
            "arn"
                | "id"
                | "dns_name"
                | "load_balancer_type"
                | "vpc_id"
                | "tags"
                | "listener"
                | "load_balancer_arn"
                | "port"
                | "protocol"
                | "bucket"
                | "key"
                | "content"
                | "user_data"
                | "load_balancers"
                | "target_group_arns"
                | "autoscaling_group_name"
                | "elb"
                | "lb_target_group_arn"
                | "name"
                | "internal"
                | "tag"
                | "alias"
                | "instance_type"
                | "security_groups"
                | "security_group_id"
                | "type"
                | "from_port"
                | "to_port"
                // terraform-provider-kops
                | "config_base" | "config_store"
                // Other clouds
                | "labels" | "metadata" | "ip" | "ipv4" | "ip_address" | "ip_protocol" | "network_ip" | "private_ip_address" | "load_balancer_id" | "load_balancing_scheme" | "backend_service" | "ports"
        )
    }

    /// A `kops_cluster`'s `<state store>/<cluster>`.
    pub(super) fn config_base(&self) -> Option<&str> {
        self.text("config_base")
            .or_else(|| self.entry("config_store", "base"))
    }

    /// A number or a text, as text.
    pub(super) fn scalar(&self, key: &str) -> Option<String> {
        let number = self.0.get(key)?.as_number().map(ToString::to_string);
        number.or_else(|| self.text(key).map(str::to_owned))
    }

    /// One entry of a map or block.
    pub(super) fn entry(&self, map: &str, key: &str) -> Option<&str> {
        let nested = objects(self.0.get(map)).find_map(|entries| entries.get(key));
        nested
            .or_else(|| self.0.get(&format!("{map}.{key}")))?
            .as_str()
    }

    /// The items of a list of texts.
    pub(super) fn texts(&self, list: &str) -> impl Iterator<Item = &str> {
        let nested = self
            .0
            .get(list)
            .and_then(Value::as_array)
            .into_iter()
            .flatten();
        let flat = self.0.iter().filter(move |(key, _)| {
            key.split_once('.')
                .is_some_and(|(name, index)| name == list && index != "#")
        });
        nested
            .chain(flat.map(|(_, item)| item))
            .filter_map(Value::as_str)
    }

    /// `<prefix>/<cluster>`, if this is one of the state store's files that kopsan reads.
    pub(super) fn store_folder(&self) -> Option<&str> {
        Some(StoreFile::of_key(self.text("key")?)?.0)
    }

    /// Version 3 state and HCL1 spell it as text.
    pub(super) fn is_true(&self, key: &str) -> bool {
        self.0
            .get(key)
            .is_some_and(|value| *value == true || *value == "true")
    }

    pub(super) fn text(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.as_str().filter(|text| !text.is_empty())
    }

    /// What AWS calls a load balancer or a group.
    pub(super) fn name(&self) -> Option<String> {
        self.text("name").or(self.text("id")).map(str::to_owned)
    }

    pub(super) fn cluster(&self) -> Option<ClusterName> {
        self.tag(kops::CLUSTER_TAG)?.parse().ok()
    }

    pub(super) fn tag(&self, name: &str) -> Option<&str> {
        Some(self.each_tag().filter(|(key, _)| *key == name).last()?.1)
    }

    pub(super) fn tags(&self) -> Tags {
        let owned = |(key, value): (&str, &str)| (key.to_owned(), value.to_owned());
        self.each_tag().map(owned).collect()
    }

    /// Of two with one name, the later counts.
    fn each_tag(&self) -> impl Iterator<Item = (&str, &str)> {
        let nested = objects(self.0.get("tags"))
            .flatten()
            .map(|(key, value)| (key.as_str(), value));
        let flat = self
            .0
            .iter()
            .filter_map(|(key, value)| Some((key.strip_prefix("tags.")?, value)));
        // An autoscaling group has a block for each tag.
        let blocks = objects(self.0.get("tag"))
            .filter_map(|tag| Some((tag.get("key")?.as_str()?, tag.get("value")?)));
        let flat_blocks = self.0.iter().filter_map(|(name, key)| {
            let index = name.strip_prefix("tag.")?.strip_suffix(".key")?;
            Some((key.as_str()?, self.0.get(&format!("tag.{index}.value"))?))
        });
        nested
            .chain(flat)
            .chain(blocks)
            .chain(flat_blocks)
            .filter_map(|(key, value)| Some((key, value.as_str()?)))
    }

    /// The listeners inside an `aws_elb`.
    pub(super) fn classic_listeners(&self) -> Vec<Listener> {
        let nested =
            objects(self.0.get("listener")).map(|one| (one.get("lb_port"), one.get("lb_protocol")));
        let flat = self.0.iter().filter_map(|(key, port)| {
            let stem = key.strip_suffix(".lb_port")?;
            Some((Some(port), self.0.get(&format!("{stem}.lb_protocol"))))
        });
        nested
            .chain(flat)
            .filter_map(|(port, protocol)| listener(port, protocol))
            .collect()
    }

    /// The name and the target of an `aws_route53_record` that is an alias.
    pub(super) fn alias(&self) -> Option<(&str, &str)> {
        let target = self.entry("alias", "name")?;
        Some((self.text("name")?, target.trim_start_matches("dualstack.")))
    }

    /// An `aws_lb_listener`.
    pub(super) fn listener(&self) -> Option<Listener> {
        listener(self.0.get("port"), self.0.get("protocol"))
    }
}

pub(super) fn class(kind: &str, attributes: &Attributes) -> Option<Class> {
    match (kind, attributes.text("load_balancer_type")) {
        ("aws_elb", _) => Some(Class::Classic),
        ("aws_lb" | "aws_alb", None | Some("network")) => Some(Class::Network),
        _ => None,
    }
}

fn listener(port: Option<&Value>, protocol: Option<&Value>) -> Option<Listener> {
    let port = port?.as_i64().or_else(|| port?.as_str()?.parse().ok())?;
    Listener::new(port, protocol.and_then(Value::as_str).unwrap_or("TCP"))
}

impl<'de> Deserialize<'de> for Attributes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Wanted;

        impl<'de> Visitor<'de> for Wanted {
            type Value = Attributes;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a resource's attributes")
            }

            fn visit_unit<E>(self) -> Result<Attributes, E> {
                Ok(Attributes::default())
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Attributes, A::Error> {
                let mut kept = Map::new();
                while let Some(key) = map.next_key::<String>()? {
                    if Attributes::is_wanted(&key) {
                        kept.insert(key, map.next_value()?);
                    } else {
                        map.next_value::<IgnoredAny>()?;
                    }
                }
                Ok(Attributes(kept))
            }
        }

        deserializer.deserialize_any(Wanted)
    }
}
