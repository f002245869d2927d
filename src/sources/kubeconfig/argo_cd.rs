//! Argo CD's cluster Secret, which is judged as the kubeconfig that would connect in the same way.
//!
//! The keys are those that `SecretToCluster` reads in Argo CD's `util/db/cluster.go`, and the JSON is
//! its `ClusterConfig`.

use serde_json::{Value as Json, json};

use super::document::Document;
use crate::model::{EntryChange, Origin};
use crate::support::error::{Error, Result};
use crate::support::yaml::{self, Reversal, Tree, Value};

const TLS: &str = "tlsClientConfig";
/// A kubeconfig's key, and the same setting in `tlsClientConfig`.
const TLS_KEYS: [(&str, &str); 3] = [
    ("certificate-authority-data", "caData"),
    ("insecure-skip-tls-verify", "insecure"),
    ("tls-server-name", "serverName"),
];
/// Stands in for a credential, since only its kind is judged. It is also valid base64.
const PRESENT: &str = "AAAA";

/// The values of three keys of the Secret. `config` holds credentials, so this has no `Debug`.
#[derive(Clone)]
pub(crate) struct ArgoCluster {
    pub(crate) name: String,
    pub(crate) server: String,
    pub(crate) config: String,
}

impl ArgoCluster {
    pub(crate) fn document(&self, origin: Origin) -> Result<Document> {
        let config = parse(&self.config).map_err(|error| {
            // The parser's own message may quote a credential.
            let (line, column) = (error.line(), error.column());
            let cause =
                format!("its key \"config\" is not a JSON object (line {line}, column {column})");
            Error::new(
                &origin,
                cause,
                "Correct it, since Argo CD cannot read it either.",
            )
        })?;
        let tls = &config[TLS];
        let mut cluster = json!({"server": self.server, "proxy-url": config["proxyUrl"]});
        for (key, in_argo) in TLS_KEYS {
            cluster[key] = tls[in_argo].clone();
        }
        let has = |value: &Json| !value.is_null() && value != "";
        let has_token = ["bearerToken", "awsAuthConfig", "execProviderConfig"]
            .iter()
            .any(|key| has(&config[key]));
        let user = json!({
            "client-certificate-data": tls["certData"],
            "client-key-data": has(&tls["keyData"]).then_some(PRESENT),
            "token": has_token.then_some(PRESENT),
            "username": (!has_token && has(&config["username"])).then_some(PRESENT),
        });
        let name = &self.name;
        let kubeconfig = json!({
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "current-context": name,
        });
        Document::from_bytes(origin, kubeconfig.to_string().into_bytes())
    }

    /// The cluster after a change to its entry, and the way back to the old `config`.
    pub(crate) fn edit(&self, origin: &Origin, change: &EntryChange) -> Result<(Self, Reversal)> {
        let mut values: Vec<_> = change
            .values()
            .filter_map(|(key, _, new)| {
                Some((TLS_KEYS.iter().find(|(own, _)| *own == key)?.1, new))
            })
            .collect();
        // A key is added beside one that stays, so the removals come last.
        values.sort_by_key(|(_, value)| to_json(*value).is_none());
        let (mut config, mut reversal) = (self.config.clone(), Reversal::default());
        for (key, value) in values {
            let (edited, step) = set(&config, key, value).ok_or_else(|| {
                let cause = format!("kopsan cannot edit {TLS}.{key} in its key \"config\"");
                let remedy = format!("Give that JSON a \"{TLS}\" that has \"insecure\": false, as Argo CD writes it, and run again.");
                Error::new(origin, cause, remedy)
            })?;
            (config, reversal) = (edited, step.then(reversal));
        }
        let edited = Self {
            name: self.name.clone(),
            server: change.after.server.clone(),
            config,
        };
        Ok((edited, reversal))
    }
}

/// Splices one key of `tlsClientConfig`, and parses the result to prove that nothing else changed.
fn set(config: &str, key: &str, value: Value<'_>) -> Option<(String, Reversal)> {
    let tree = Tree::parse(config).ok()?;
    let splices = yaml::set_keys(tree.root(config)?.get(TLS)?, &[(key, value)])?;
    let (edited, reversal) = yaml::apply(config, splices)?;
    let mut intended = parse(config).ok()?;
    let tls = intended.get_mut(TLS)?.as_object_mut()?;
    match to_json(value) {
        Some(value) => tls.insert(key.to_owned(), value),
        None => tls.remove(key),
    };
    (parse(&edited).ok()? == intended).then_some((edited, reversal))
}

/// `None` for a value that is written as no key at all.
fn to_json(value: Value<'_>) -> Option<Json> {
    match value {
        Value::Text("") | Value::Bool(false) => None,
        Value::Text(text) => Some(text.into()),
        Value::Bool(true) => Some(true.into()),
    }
}

/// Argo CD takes a Secret with no `config`.
fn parse(config: &str) -> serde_json::Result<Json> {
    serde_json::from_str(if config.is_empty() { "{}" } else { config }).map(Json::Object)
}
