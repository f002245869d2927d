//! What one run of `kops update cluster` hands to each instance group.
//!
//! The same files turn up in three places, each of which can be older than the one before:
//! Terraform's `data/` folder, Terraform's state, and the state store.

use std::collections::BTreeMap;

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use super::spec::{ApiSpec, from_yaml, sans};
use super::{Spec, Version, boot_text};
use crate::model::{ClusterName, San};
use crate::pki::Certificate;

#[derive(Clone, Debug, Default)]
pub(crate) struct Render {
    pub(crate) version: Option<Version>,
    /// The completed spec.
    pub(crate) spec: Option<Spec>,
    pub(crate) groups: Vec<Group>,
    /// Written as kops does from 1.22.
    pub(crate) has_node_configs: bool,
    /// The CAs that API nodes trust.
    pub(crate) cas: Vec<Certificate>,
    /// The keyset id of the one that they sign their certificate with.
    signing_id: Option<String>,
    /// `<state store>/<cluster>`.
    pub(crate) config_base: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct Group {
    pub(crate) name: Option<String>,
    pub(crate) role: Role,
    pub(crate) config: Option<NodeConfig>,
    pub(crate) boot: Option<BootConfig>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    ControlPlane,
    ApiServer,
    Node,
}

/// `nodeupconfig.yaml`.
#[derive(Clone, Debug)]
pub(crate) struct NodeConfig {
    /// What an API node adds to kops's default names.
    names: Vec<San>,
    pub(crate) hash: [u8; 32],
    /// The address of the Terraform resource that holds it.
    pub(crate) resource: Option<String>,
}

/// `kube_env.yaml`, in user data.
#[derive(Clone, Debug)]
pub(crate) struct BootConfig {
    /// As in [`NodeConfig`], for kops 1.19 to 1.21.
    names: Vec<San>,
    pub(crate) has_api_addresses: bool,
    /// A node refuses a configuration with any other hash.
    pub(crate) config_hash: Option<[u8; 32]>,
    /// It is in `nodeupscript.sh`, and Karpenter starts the nodes.
    pub(crate) is_karpenter: bool,
}

/// A file under a cluster's folder in the state store that says something about the render.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StoreFile<'a> {
    Version,
    CompletedSpec,
    NodeConfig { role: Role, group: &'a str },
    NodeupScript,
}

impl Role {
    /// `None` for a bastion.
    fn parse(role: &str) -> Option<Self> {
        match role.to_ascii_lowercase().as_str() {
            "master" | "control-plane" | "controlplane" => Some(Self::ControlPlane),
            "apiserver" => Some(Self::ApiServer),
            "node" => Some(Self::Node),
            _ => None,
        }
    }

    pub(crate) fn serves_api(self) -> bool {
        self != Self::Node
    }
}

impl<'a> StoreFile<'a> {
    /// Splits an object key into `<prefix>/<cluster>` and the file.
    pub(crate) fn of_key(key: &'a str) -> Option<(&'a str, Self)> {
        let (folder, name) = key.rsplit_once('/')?;
        match name {
            "kops-version.txt" => Some((folder, Self::Version)),
            "cluster-completed.spec" => Some((folder, Self::CompletedSpec)),
            "nodeupscript.sh" => Some((folder.rsplit_once("/igconfig/")?.0, Self::NodeupScript)),
            "nodeupconfig.yaml" => {
                let (base, path) = folder.rsplit_once("/igconfig/")?;
                let (role, group) = path.split_once('/')?;
                let role = Role::parse(role)?;
                Some((base, Self::NodeConfig { role, group }))
            }
            _ => None,
        }
    }
}

impl Render {
    /// `resource` is the Terraform resource that holds the file, if it was read from one.
    pub(crate) fn add(
        &mut self,
        file: StoreFile<'_>,
        text: &str,
        resource: Option<&str>,
    ) -> Result<(), String> {
        match file {
            StoreFile::Version => self.version = Version::parse(text),
            StoreFile::CompletedSpec => {
                self.spec = Some(Spec::parse(text)?);
                self.has_node_configs = true;
            }
            StoreFile::NodeConfig { role, group } => {
                let names = match role {
                    Role::Node => Vec::new(),
                    Role::ControlPlane | Role::ApiServer => self.add_api_config(from_yaml(text)?),
                };
                let mut hash = [0; 32];
                hash.copy_from_slice(digest(&SHA256, text.as_bytes()).as_ref());
                self.group(Some(group), role).config = Some(NodeConfig {
                    names,
                    hash,
                    resource: resource.map(str::to_owned),
                });
                self.has_node_configs = true;
            }
            StoreFile::NodeupScript => self.add_script(text, true),
        }
        Ok(())
    }

    /// Takes in a launch template's user data, unless it is not kops's.
    pub(crate) fn add_user_data(&mut self, script: &str) {
        self.add_script(script, false);
    }

    /// The cluster that a launch template's user data was rendered for.
    pub(crate) fn cluster_of_user_data(script: &str) -> Option<ClusterName> {
        let boot = RawBootConfig::within(script)?;
        let base = boot.config_base.unwrap_or_default();
        let name = boot.cluster.as_deref();
        name.or_else(|| base.trim_end_matches('/').rsplit('/').next())?
            .parse()
            .ok()
    }

    /// The names, beyond kops's defaults and the spec's, that an API node of `group` gets at its
    /// next boot. `None` if the file that holds them is not here.
    pub(crate) fn names_of<'a>(&self, group: &'a Group) -> Option<&'a [San]> {
        if !group.role.serves_api() {
            None
        } else if self.has_node_configs {
            Some(&group.config.as_ref()?.names)
        } else {
            Some(&group.boot.as_ref()?.names)
        }
    }

    /// The CA that a booting API node signs its certificate with. From kops 1.22 a CA's serial
    /// number is its id, so an older CA is not recognised.
    pub(crate) fn signing_ca(&self) -> Option<&Certificate> {
        let id = self.signing_id.as_deref()?;
        self.cas.iter().find(|ca| {
            x509_parser::num_bigint::BigUint::from_bytes_be(&ca.serial).to_string() == id
        })
    }

    fn add_api_config(&mut self, config: RawNodeConfig) -> Vec<San> {
        let of_the_cluster_ca = |by_keyset: Option<BTreeMap<String, String>>| {
            let mut by_keyset = by_keyset?;
            by_keyset.remove("kubernetes-ca").or(by_keyset.remove("ca"))
        };
        let bundle = of_the_cluster_ca(config.cas).unwrap_or_default();
        for ca in Certificate::all_in(bundle.as_bytes()) {
            if !self.cas.contains(&ca) {
                self.cas.push(ca);
            }
        }
        self.signing_id = of_the_cluster_ca(config.keypair_ids).or(self.signing_id.take());
        let api = config.api_server.and_then(|server| server.api);
        let api = api.unwrap_or_default();
        let public = api.public_name.map(|name| vec![name]);
        [config.additional, api.additional_sans, public]
            .map(sans)
            .concat()
    }

    fn add_script(&mut self, script: &str, is_karpenter: bool) {
        let Some(boot) = RawBootConfig::within(script) else {
            return;
        };
        let is_master = boot
            .tags
            .iter()
            .flatten()
            .any(|tag| tag == "_kubernetes_master");
        let role = match &boot.role {
            Some(role) => Role::parse(role),
            None if is_master => Some(Role::ControlPlane),
            None => None,
        };
        self.has_node_configs |= boot.hash.is_some();
        self.config_base = self.config_base.take().or(boot.config_base);
        if let Some(role) = role {
            let hash = boot.hash.and_then(|hash| BASE64_STANDARD.decode(hash).ok());
            self.group(boot.group.as_deref(), role).boot = Some(BootConfig {
                names: sans(boot.additional),
                has_api_addresses: boot.api_addresses.is_some_and(|ips| !ips.is_empty()),
                config_hash: hash.and_then(|hash| hash.try_into().ok()),
                is_karpenter,
            });
        }
        // Download addresses carry the version: .../kops/1.20.3/..., .../kops/releases/download/v1.20.3/...
        let mut versions = script
            .split("/kops/")
            .skip(1)
            .filter_map(|rest| Version::parse(rest.trim_start_matches("releases/download/")));
        self.version = self.version.take().or_else(|| versions.next());
    }

    /// Files that do not name their group each get one of their own.
    fn group(&mut self, name: Option<&str>, role: Role) -> &mut Group {
        let is_it = |group: &Group| name.is_some() && group.name.as_deref() == name;
        let index = self.groups.iter().position(is_it).unwrap_or_else(|| {
            self.groups.push(Group {
                name: name.map(str::to_owned),
                role,
                config: None,
                boot: None,
            });
            self.groups.len() - 1
        });
        &mut self.groups[index]
    }
}

#[derive(Deserialize)]
struct RawNodeConfig {
    #[serde(rename = "APIServerConfig")]
    api_server: Option<ApiServerConfig>,
    /// Despite its name it holds host names too.
    #[serde(rename = "ApiserverAdditionalIPs")]
    additional: Option<Vec<String>>,
    #[serde(rename = "CAs")]
    cas: Option<BTreeMap<String, String>>,
    #[serde(rename = "KeypairIDs")]
    keypair_ids: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
struct ApiServerConfig {
    #[serde(rename = "API")]
    api: Option<ApiSpec>,
}

#[derive(Deserialize)]
struct RawBootConfig {
    #[serde(rename = "ClusterName")]
    cluster: Option<String>,
    #[serde(rename = "ConfigBase")]
    config_base: Option<String>,
    #[serde(rename = "InstanceGroupName")]
    group: Option<String>,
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

impl RawBootConfig {
    fn within(script: &str) -> Option<Self> {
        from_yaml(&boot_text(script)?).ok()
    }
}
