//! One context's cluster and user as plain values, for the Kubernetes client.
//!
//! That client's own reader refuses files that kubectl loads, such as one with an empty context. So
//! it is given only what it will use, as `kubectl config view --minify` would print it.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};

use super::document::{Section, decode_base64};
use super::set::Kubeconfig;
use crate::support::yaml::{Node, Scalar};

/// The keys whose value is a path, which is relative to the file that has it.
const PATHS: [&str; 4] = [
    "certificate-authority",
    "client-certificate",
    "client-key",
    "tokenFile",
];

impl Kubeconfig {
    /// The `cluster` and `user` mappings that a context names. One that is missing is empty.
    pub(crate) fn minified(&self, context: &str) -> Option<[Value; 2]> {
        let context = self.context(context)?;
        let cluster = self.settings(Section::Clusters, context.cluster);
        let user = self.settings(Section::Users, context.user);
        Some([cluster, user].map(|settings| settings.unwrap_or_default().into()))
    }

    fn settings(&self, section: Section, name: &str) -> Option<Map<String, Value>> {
        let (document, item) = self.item(section, name)?;
        let Value::Object(mut settings) = to_json(section.body(item)?) else {
            return None;
        };
        let locate = |path: &mut String| {
            if let Some(located) = document.locate(path) {
                *path = located.to_string_lossy().into_owned();
            }
        };
        // kubectl takes an empty text for an absent key.
        settings.retain(|_, value| value != "");
        for (key, value) in &mut settings {
            match (key.as_str(), value) {
                ("extensions", Value::Array(extensions)) => {
                    extensions.retain(|one| one["name"].is_string() && !one["extension"].is_null())
                }
                ("exec", Value::Object(plugin)) => {
                    plugin.retain(|_, value| value != "");
                    if let Some(Value::String(command)) = plugin.get_mut("command")
                        && command.contains(std::path::is_separator)
                    {
                        locate(command);
                    }
                }
                (key, Value::String(text)) => {
                    if PATHS.contains(&key) {
                        locate(text);
                    } else if key.ends_with("-data") {
                        // Go's decoder skips line breaks, and the client's does not.
                        *text = BASE64_STANDARD.encode(decode_base64(text).unwrap_or_default());
                    }
                }
                _ => {}
            }
        }
        Some(settings)
    }
}

/// A key whose value is null is left out.
fn to_json(node: Node<'_>) -> Value {
    match node.scalar() {
        Some(Scalar::Null) => Value::Null,
        Some(Scalar::Bool(value)) => value.into(),
        Some(Scalar::Number(number)) => number.parse().unwrap_or_else(|_| number.into()),
        Some(Scalar::Text(text)) => text.into(),
        None if node.is_sequence() => node.items().map(to_json).collect(),
        None => {
            let entries = node
                .entries()
                .into_iter()
                .filter(|(_, value)| !value.is_null());
            entries.map(|(key, value)| (key, to_json(value))).collect()
        }
    }
}
