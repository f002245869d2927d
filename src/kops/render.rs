//! What one run of `kops update cluster` hands to nodes.
//!
//! The same files turn up in three places, each of which can be behind the one before: Terraform's
//! `data/` folder, Terraform's state, and the state store.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::spec::{Api, from_yaml, sans};
use super::{Spec, Version};
use crate::model::{ClusterName, San};
use crate::pki::Certificate;

#[derive(Clone, Debug, Default)]
pub(crate) struct Render {
    pub(crate) version: Option<Version>,
    /// The completed spec.
    pub(crate) spec: Option<Spec>,
    /// For each group of API nodes, the names that they add to kops's defaults at boot.
    api_groups: Vec<Vec<San>>,
    /// The same, from user data, which is where kops 1.19 to 1.21 keep them.
    api_user_data: Vec<Vec<San>>,
    /// For each group of workers, whether it was given any address for the API.
    pub(crate) workers_have_address: Vec<bool>,
    pub(crate) has_api_server_role: bool,
    /// Written as kops does from 1.22.
    pub(crate) has_node_configs: bool,
    pub(crate) cas: Vec<Certificate>,
    /// `<state store>/<cluster>`.
    pub(crate) config_base: Option<String>,
}

/// A file under a cluster's folder in the state store that says something about the render.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StoreFile<'a> {
    Version,
    CompletedSpec,
    ApiNodeConfig { role: &'a str, group: &'a str },
}

impl<'a> StoreFile<'a> {
    /// Splits an object key into `<prefix>/<cluster>` and the file.
    pub(crate) fn of_key(key: &'a str) -> Option<(&'a str, Self)> {
        let (folder, name) = key.rsplit_once('/')?;
        match name {
            "kops-version.txt" => Some((folder, Self::Version)),
            "cluster-completed.spec" => Some((folder, Self::CompletedSpec)),
            "nodeupconfig.yaml" => {
                let (base, path) = folder.rsplit_once("/igconfig/")?;
                let (role, group) = path.split_once('/')?;
                is_api_role(role).then_some((base, Self::ApiNodeConfig { role, group }))
            }
            _ => None,
        }
    }
}

impl Render {
    pub(crate) fn add(&mut self, file: StoreFile<'_>, text: &str) -> Result<(), String> {
        match file {
            StoreFile::Version => self.version = Version::parse(text),
            StoreFile::CompletedSpec => {
                self.spec = Some(Spec::parse(text)?);
                self.has_node_configs = true;
            }
            StoreFile::ApiNodeConfig { role, .. } => {
                let config: NodeConfig = from_yaml(text)?;
                let api = config
                    .api_server
                    .and_then(|server| server.api)
                    .unwrap_or_default();
                let public = api.public_name.map(|name| vec![name]);
                self.api_groups.push(
                    [config.additional, api.additional_sans, public]
                        .map(sans)
                        .concat(),
                );
                let bundle = config
                    .cas
                    .and_then(|mut cas| cas.remove("kubernetes-ca").or(cas.remove("ca")));
                for ca in Certificate::all_in(bundle.unwrap_or_default().as_bytes()) {
                    if !self.cas.contains(&ca) {
                        self.cas.push(ca);
                    }
                }
                self.has_api_server_role |= role == "apiserver";
                self.has_node_configs = true;
            }
        }
        Ok(())
    }

    /// Takes in a launch template's user data, unless it is not kops's or is compressed.
    pub(crate) fn add_user_data(&mut self, script: &str) {
        let Some(boot) = BootConfig::within(script) else {
            return;
        };
        let is_api = match &boot.role {
            Some(role) => is_api_role(role),
            None => boot
                .tags
                .iter()
                .flatten()
                .any(|tag| tag == "_kubernetes_master"),
        };
        if !is_api {
            if boot.role.as_deref() == Some("Node") {
                self.workers_have_address
                    .push(boot.api_addresses.is_some_and(|ips| !ips.is_empty()));
            }
        } else if boot.hash.is_none() {
            self.api_user_data.push(sans(boot.additional));
        }
        self.has_node_configs |= boot.hash.is_some();
        self.config_base = self.config_base.take().or(boot.config_base);
        // Download addresses carry the version: .../kops/1.20.3/..., .../kops/releases/download/v1.20.3/...
        let after_kops = script.split("/kops/").skip(1);
        let mut versions = after_kops
            .filter_map(|rest| Version::parse(rest.trim_start_matches("releases/download/")));
        self.version = self.version.take().or_else(|| versions.next());
    }

    /// The cluster that a launch template's user data was rendered for.
    pub(crate) fn cluster_of_user_data(script: &str) -> Option<ClusterName> {
        let boot = BootConfig::within(script)?;
        let base = boot.config_base.unwrap_or_default();
        boot.cluster
            .as_deref()
            .or_else(|| base.trim_end_matches('/').rsplit('/').next())?
            .parse()
            .ok()
    }

    /// The names, beyond kops's defaults, that every API node gets at its next boot. `None` if
    /// no API node's configuration is here.
    pub(crate) fn api_names(&self) -> Option<Vec<San>> {
        let groups = if self.has_node_configs {
            &self.api_groups
        } else {
            &self.api_user_data
        };
        let (first, others) = groups.split_first()?;
        let shared = first
            .iter()
            .filter(|name| others.iter().all(|group| group.contains(name)));
        let from_spec = self.spec.iter().flat_map(|spec| &spec.additional_sans);
        Some(shared.chain(from_spec).cloned().collect())
    }
}

fn is_api_role(role: &str) -> bool {
    ["master", "control-plane", "controlplane", "apiserver"].contains(&&*role.to_ascii_lowercase())
}

/// `nodeupconfig.yaml`.
#[derive(Deserialize)]
struct NodeConfig {
    #[serde(rename = "APIServerConfig")]
    api_server: Option<ApiServerConfig>,
    /// Despite its name it holds host names too.
    #[serde(rename = "ApiserverAdditionalIPs")]
    additional: Option<Vec<String>>,
    #[serde(rename = "CAs")]
    cas: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
struct ApiServerConfig {
    #[serde(rename = "API")]
    api: Option<Api>,
}

/// `kube_env.yaml`, a here-document in user data.
#[derive(Deserialize)]
struct BootConfig {
    #[serde(rename = "ClusterName")]
    cluster: Option<String>,
    #[serde(rename = "ConfigBase")]
    config_base: Option<String>,
    #[serde(rename = "InstanceGroupRole")]
    role: Option<String>,
    #[serde(rename = "Tags")]
    tags: Option<Vec<String>>,
    #[serde(rename = "NodeupConfigHash")]
    hash: Option<String>,
    #[serde(rename = "ApiserverAdditionalIPs")]
    additional: Option<Vec<String>>,
    #[serde(rename = "APIServerIPs")]
    api_addresses: Option<Vec<String>>,
}

impl BootConfig {
    fn within(script: &str) -> Option<Self> {
        let (_, body) = script.split("__EOF_KUBE_ENV").nth(1)?.split_once('\n')?;
        from_yaml(body).ok()
    }
}
