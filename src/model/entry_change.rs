//! What a repair changes in a kubeconfig's cluster entry.

use serde::{Deserialize, Serialize};

use crate::support::yaml::Value;

/// The fields of a cluster entry that a repair may change. An empty text is an absent key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Fields {
    pub(crate) server: String,
    pub(crate) tls_server_name: String,
    pub(crate) insecure_skip_tls_verify: bool,
    pub(crate) certificate_authority_data: String,
    /// The CA's file name is only ever removed, and a journal has it only then.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) certificate_authority: String,
}

/// New values for one cluster entry.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct EntryChange {
    pub(crate) entry: String,
    pub(crate) before: Fields,
    pub(crate) after: Fields,
}

impl EntryChange {
    pub(crate) fn reversed(&self) -> Self {
        Self {
            entry: self.entry.clone(),
            before: self.after.clone(),
            after: self.before.clone(),
        }
    }

    /// Each key that changes, with its old and its new value.
    pub(crate) fn values(&self) -> impl Iterator<Item = (&'static str, Value<'_>, Value<'_>)> {
        fn values(fields: &Fields) -> [(&'static str, Value<'_>); 5] {
            [
                (
                    "certificate-authority",
                    Value::Text(&fields.certificate_authority),
                ),
                (
                    "certificate-authority-data",
                    Value::Text(&fields.certificate_authority_data),
                ),
                (
                    "insecure-skip-tls-verify",
                    Value::Bool(fields.insecure_skip_tls_verify),
                ),
                ("server", Value::Text(&fields.server)),
                ("tls-server-name", Value::Text(&fields.tls_server_name)),
            ]
        }
        let both = values(&self.before).into_iter().zip(values(&self.after));
        both.filter(|(old, new)| old != new)
            .map(|((key, old), (_, new))| (key, old, new))
    }
}
