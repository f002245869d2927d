//! The common form of a resource, whether it came from HCL, state or a plan.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::{Map, Value};

use super::syntax::objects;
use crate::error::Error;
use crate::kops::{self, StoreFile};
use crate::model::{ClusterName, Listener, Tags};

/// All that was read from one Terraform input.
#[derive(Debug, Default)]
pub(super) struct Contents {
    pub(super) modules: Vec<Module>,
    /// `None` where no state was read.
    pub(super) state: Option<Vec<Resource>>,
    /// Why a folder's state file could not be read.
    pub(super) state_error: Option<Error>,
    /// The files of configuration and state that were read, for the report.
    pub(super) files: Vec<String>,
    /// `None` where the input is not a plan.
    pub(super) changes: Option<Vec<Change>>,
    /// What a plan found to have changed outside Terraform.
    pub(super) drift: Vec<Change>,
    pub(super) backend: Backend,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) enum Backend {
    /// One file was named, so nothing is known of the state.
    #[default]
    Unknown,
    Local(Option<PathBuf>),
    Remote(String),
}

/// One folder of configuration.
#[derive(Debug, Default)]
pub(super) struct Module {
    pub(super) folder: PathBuf,
    pub(super) resources: Vec<Resource>,
    /// The `cluster_name` output or local, if kops wrote it.
    pub(super) cluster_name: Option<String>,
    pub(super) region: Option<String>,
    pub(super) providers: BTreeSet<String>,
    pub(super) local_modules: Vec<String>,
}

#[derive(Debug)]
pub(super) struct Resource {
    /// `aws_elb`, for one.
    pub(super) kind: String,
    pub(super) address: String,
    pub(super) attributes: Attributes,
}

/// What a plan does to one resource.
#[derive(Debug)]
pub(super) struct Change {
    pub(super) kind: String,
    pub(super) address: String,
    pub(super) actions: Vec<String>,
    pub(super) before: Attributes,
    pub(super) after: Attributes,
    /// The attributes that are known only after the apply, wholly or in part.
    pub(super) unknown: BTreeSet<String>,
}

/// The attributes that kopsan reads. The rest, secrets among them, are skipped while parsing.
#[derive(Debug, Default)]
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
        )
    }

    /// Whether these could belong to a kops cluster. The others are dropped as they are read,
    /// which keeps memory flat however large the state is.
    pub(super) fn is_relevant(&self) -> bool {
        self.cluster().is_some()
            || self.text("load_balancer_arn").is_some()
            || self.text("autoscaling_group_name").is_some()
            || self.store_folder().is_some()
    }

    /// `<prefix>/<cluster>`, if this is one of the state store's files that kopsan reads.
    pub(super) fn store_folder(&self) -> Option<&str> {
        let key = self.text("key")?;
        match key.strip_suffix("/nodeupscript.sh") {
            Some(group) => Some(group.rsplit_once("/igconfig/")?.0),
            None => Some(StoreFile::of_key(key)?.0),
        }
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

    pub(super) fn cluster(&self) -> Option<ClusterName> {
        kops::cluster_of(&self.tags())
    }

    pub(super) fn tags(&self) -> Tags {
        let nested = objects(self.0.get("tags"))
            .flatten()
            .map(|(key, value)| (key.as_str(), value));
        let flat = self
            .0
            .iter()
            .filter_map(|(key, value)| Some((key.strip_prefix("tags.")?, value)));
        let text =
            |(key, value): (&str, &Value)| Some((key.to_owned(), value.as_str()?.to_owned()));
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
            .filter_map(text)
            .collect()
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

    /// An `aws_lb_listener`.
    pub(super) fn listener(&self) -> Option<Listener> {
        listener(self.0.get("port"), self.0.get("protocol"))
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
