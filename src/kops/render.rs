//! What one run of `kops update cluster` hands to each instance group.
//!
//! The same files turn up in three places, each of which can be older than the one before:
//! Terraform's `data/` folder, Terraform's state, and the state store.

use std::collections::{BTreeMap, BTreeSet};

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use super::addresses::NEWEST_MINOR;
use super::spec::{ApiSpec, Spec, from_yaml, sans};
use super::user_data::Boot;
use super::version::Version;
use crate::model::{ClusterName, San};
use crate::pki::Certificate;

#[derive(Clone, Debug, Default)]
pub(crate) struct Render {
    pub(crate) version: Option<Version>,
    /// The version as it is written.
    pub(crate) stated: Option<String>,
    /// The oldest minor version that writes everything that is here.
    pub(crate) oldest_minor: u16,
    /// The completed spec.
    pub(crate) spec: Option<Spec>,
    pub(crate) groups: Vec<Group>,
    /// The roles of groups that run one part of the control plane and no API server, as kops's flags name them.
    pub(crate) component_roles: BTreeSet<&'static str>,
    /// Written as kops does from 1.22.
    pub(crate) has_node_configs: bool,
    /// The CAs that API nodes trust.
    pub(crate) cas: Vec<Certificate>,
    /// The keyset id of the one that they sign their certificate with.
    signing_id: Option<String>,
    /// `<state store>/<cluster>`.
    pub(crate) config_base: Option<String>,
    pub(crate) not_understood: Vec<NotUnderstood>,
    /// By the address of each launch template.
    pub(crate) machine_types: BTreeMap<String, String>,
}

/// A file that kops would not have written this way.
#[derive(Clone, Debug)]
pub(crate) struct NotUnderstood {
    pub(crate) resource: String,
    pub(crate) cause: String,
}

/// What a render's minor version was inferred from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Basis {
    Stated,
    /// The render names no version, or one too old for what it holds, as a development build does.
    Shape,
    NewerThanTable,
}

#[derive(Clone, Debug)]
pub(crate) struct Group {
    pub(crate) name: Option<String>,
    pub(crate) role: Role,
    pub(crate) config: Option<NodeConfig>,
    pub(crate) boot: Option<BootConfig>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Role {
    ControlPlane,
    #[serde(rename = "apiserver")]
    ApiServer,
    /// Any role that runs no API server.
    Node,
}

/// `nodeupconfig.yaml`.
#[derive(Clone, Debug)]
pub(crate) struct NodeConfig {
    /// What an API node adds to kops's default names.
    names: Vec<San>,
    /// The names and addresses that kops found at the load balancer.
    pub(super) additional: Vec<San>,
    pub(crate) text: String,
    /// As user data holds it.
    pub(crate) hash: String,
    /// The address of the Terraform resource that holds it. Empty in the state store.
    pub(crate) resource: String,
}

/// `kube_env.yaml`, in user data.
#[derive(Clone, Debug)]
pub(crate) struct BootConfig {
    /// As in [`NodeConfig`], for kops 1.19 to 1.21.
    pub(super) names: Vec<San>,
    pub(crate) api_addresses: Vec<San>,
    /// A node refuses a configuration with any other hash.
    pub(crate) config_hash: Option<String>,
    /// The configuration is in `nodeupscript.sh`, and Karpenter starts the nodes.
    pub(crate) is_karpenter: bool,
    pub(crate) resource: String,
    /// Bytes that are not UTF-8 are U+FFFD here.
    pub(super) script: String,
    pub(super) form: Boot,
}

/// A file under a cluster's folder in the state store that says something about the render.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StoreFile<'a> {
    Version,
    CompletedSpec,
    NodeConfig { role: Role, group: &'a str },
    NodeupScript,
}

const COMPONENT_ROLES: [&str; 3] = ["etcd", "scheduler", "kubecontrollermanager"];

impl Role {
    /// `None` for a bastion.
    fn parse(role: &str) -> Option<Self> {
        match role.to_ascii_lowercase().as_str() {
            "master" | "control-plane" | "controlplane" => Some(Self::ControlPlane),
            "apiserver" => Some(Self::ApiServer),
            "bastion" => None,
            _ => Some(Self::Node),
        }
    }

    pub(crate) fn serves_api(self) -> bool {
        self != Self::Node
    }
}

impl NotUnderstood {
    pub(super) fn new(resource: &str, cause: impl Into<String>) -> Self {
        Self {
            resource: resource.to_owned(),
            cause: cause.into(),
        }
    }
}

impl BootConfig {
    /// The user's own parts of a MIME archive may have any.
    pub(crate) fn has_windows_line_ends(&self) -> bool {
        (self.script.contains("#!/bin/bash\r\n") && !self.script.contains("#!/bin/bash\n"))
            || self.form.text(&self.script).contains('\r')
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
        let resource = resource.unwrap_or_default();
        match file {
            StoreFile::Version => {
                let stated = text.trim().trim_start_matches('v');
                if minor_of(stated).is_none() {
                    self.not_understood
                        .push(NotUnderstood::new(resource, "it does not hold a version"));
                }
                (self.version, self.stated) = (Version::parse(stated), Some(stated.to_owned()));
            }
            StoreFile::CompletedSpec => {
                self.spec = Some(Spec::parse(text)?);
                self.has_node_configs = true;
            }
            StoreFile::NodeConfig { role, group } => {
                let (additional, names) = match role {
                    Role::Node => Default::default(),
                    Role::ControlPlane | Role::ApiServer => self.add_api_config(from_yaml(text)?),
                };

                self.group(Some(group), role).config = Some(NodeConfig {
                    names,
                    additional,
                    text: text.to_owned(),
                    hash: BASE64_STANDARD.encode(digest(&SHA256, text.as_bytes())),
                    resource: resource.to_owned(),
                });
                self.has_node_configs = true;
            }
            StoreFile::NodeupScript => self.add_user_data(text, resource, true),
        }
        Ok(())
    }

    /// The minor version of kops whose rules apply: by what the render says, and what its shape proves.
    pub(crate) fn minor(&self) -> (u16, Basis) {
        let groups = self
            .groups
            .iter()
            .filter(|one| one.role == Role::ControlPlane);
        let mut configs = groups.flat_map(|group| &group.config);
        let oldest = match self.oldest_minor {
            36 if configs.any(|config| !config.text.contains("/protokube")) => 37,
            other => other,
        };
        // No release of kops supports a Kubernetes newer than itself.
        let kubernetes = self.spec.as_ref().and_then(|spec| spec.kubernetes.as_ref());
        let least = oldest.max(kubernetes.map_or(0, |version| version.minor));
        let is_prerelease = self.version.as_ref().is_some_and(Version::is_prerelease);
        match self.stated.as_deref().and_then(minor_of) {
            Some(minor) if minor > NEWEST_MINOR => (NEWEST_MINOR, Basis::NewerThanTable),
            Some(minor) if oldest < 22 || minor >= least || (minor >= oldest && !is_prerelease) => {
                (minor, Basis::Stated)
            }
            _ => (least.clamp(18, NEWEST_MINOR), Basis::Shape),
        }
    }

    /// The cluster that a launch template's user data was rendered for.
    pub(crate) fn cluster_of_user_data(script: &str) -> Option<ClusterName> {
        let (boot, _) = RawBootConfig::within(script)?;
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

    fn add_api_config(&mut self, config: RawNodeConfig) -> (Vec<San>, Vec<San>) {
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
        let lists = [config.additional, api.additional_sans, public].map(sans);
        (lists[0].clone(), lists.concat())
    }

    /// Takes in a launch template's user data, or the script from which Karpenter starts nodes.
    pub(crate) fn add_user_data(&mut self, script: &str, resource: &str, is_karpenter: bool) {
        let causes = &mut self.not_understood;
        let mut refuse = |cause| causes.push(NotUnderstood::new(resource, cause));
        let Some((boot, form)) = RawBootConfig::within(script) else {
            // Older kops leaves a bastion's launch configuration untagged.
            if !script.starts_with("Content-Type: multipart/") || script.contains("\"nodeup.sh\"") {
                refuse("it writes no kube_env.yaml that can be read");
            }
            return;
        };
        let is_same = |group: &Group| group.name == boot.group && group.boot.is_some();
        // An Ocean and its default launch specification share one group.
        let is_second = self.groups.iter().any(is_same) && !resource.starts_with("spotinst_");
        match (&boot.role, &boot.group, &boot.hash) {
            (None, _, Some(_)) => refuse("kube_env.yaml has no InstanceGroupRole"),
            (Some(_), None, _) => refuse("kube_env.yaml has no InstanceGroupName"),
            (Some(_), Some(_), _) if is_second => refuse("its instance group has other user data"),
            _ => {}
        }
        let oldest = match (boot.role.as_deref(), &boot.hash) {
            (Some("ControlPlane"), _) => 26,
            (_, Some(_)) => 22,
            (Some(_), None) => 19,
            (None, None) => 0,
        };
        self.oldest_minor = self.oldest_minor.max(oldest);
        let is_master = (boot.tags.iter().flatten()).any(|tag| tag == "_kubernetes_master");
        let role = boot.role.as_deref().or(is_master.then_some("master"));
        let is_role = |name: &&str| role.is_some_and(|role| role.eq_ignore_ascii_case(name));
        self.component_roles
            .extend(COMPONENT_ROLES.into_iter().find(is_role));
        self.has_node_configs |= boot.hash.is_some();
        self.config_base = self.config_base.take().or(boot.config_base);
        if let Some(role) = role.and_then(Role::parse) {
            self.group(boot.group.as_deref(), role).boot = Some(BootConfig {
                names: sans(boot.additional),
                api_addresses: sans(boot.api_addresses),
                config_hash: boot.hash,
                is_karpenter,
                resource: resource.to_owned(),
                script: script.to_owned(),
                form,
            });
        }
        if self.stated.is_none() {
            // Download addresses carry the version: .../kops/1.20.3/..., .../download/v1.20.3/...
            let nodeup = script.lines().filter(|line| line.starts_with("NODEUP_URL"));
            let others = script.split("/kops/").skip(1);
            let others = others.map(|rest| rest.trim_start_matches("releases/download/"));
            let mut parts = nodeup.flat_map(|line| line.split('/')).chain(others);
            self.version = parts.find_map(Version::parse);
            self.stated = self.version.as_ref().map(Version::to_string);
        }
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

fn minor_of(stated: &str) -> Option<u16> {
    match stated.split_once('.')?.0.parse::<u16>().ok()? {
        2.. => Some(u16::MAX),
        // kops 1.37.0-alpha.1 was cut before the changes of 1.37. Later builds that bear its name have their shape.
        _ if stated == "1.37.0-alpha.1" => Some(36),
        _ => Version::parse(stated).map(|version| version.minor),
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
    fn within(script: &str) -> Option<(Self, Boot)> {
        let form = Boot::find(script)?;
        Some((from_yaml(form.text(script)).ok()?, form))
    }
}
