//! Applies kops's rules to a render: what its second render would change, group by group.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;

use super::configuration::{Address, Configuration};
use super::edit::{Edit, Editor, Lines, survives_terraform};
use super::folder::Folder;
use super::keys;
use super::load_balancer::Interfaces;
use super::render::{Form, Group, Groups, Launcher, Role};
use crate::kops::addresses::Delivery;
use crate::kops::user_data::{Boot, GUNZIP};
use crate::kops::{Rules, Spec};
use crate::support::error::Result;

pub(super) const ADDITIONAL_IPS: &str = "ApiserverAdditionalIPs";
pub(super) const API_SERVER_IPS: &str = "APIServerIPs";

/// The NLB's private addresses, where kops hands those out.
#[derive(Clone, Debug)]
pub(super) struct PrivateAddresses {
    /// One IPv4 address each.
    pub(super) interfaces: usize,
    /// And one IPv6 address each.
    pub(super) has_ipv6: bool,
    /// What `APIServerIPs` is filtered by. Empty where the render has no cluster spec.
    pub(super) cidrs: Vec<IpNet>,
    pub(super) nodes_skip_ipv4: bool,
}

/// An instance group whose configuration depends on the load balancer's addresses.
#[derive(Debug)]
pub(super) struct Affected {
    pub(super) name: String,
    pub(super) role: Role,
    /// kops's own render gives it as many addresses as the load balancer has.
    pub(super) has_addresses: bool,
    /// The addresses in kops's own render.
    pub(super) rendered: Vec<String>,
    pub(super) change: Result<Change, Uncovered>,
}

#[derive(Debug)]
pub(super) enum Change {
    /// New user data, and perhaps a new node configuration.
    Override {
        config: Option<ConfigChange>,
        user_data: UserDataChange,
    },
    /// This autoscaling group waits until the certificate is in the state store.
    Wait(Address),
}

#[derive(Debug)]
pub(super) struct ConfigChange {
    pub(super) resource: Address,
    pub(super) file: String,
    pub(super) edits: Vec<Edit>,
}

#[derive(Debug)]
pub(super) struct UserDataChange {
    pub(super) resource: Address,
    pub(super) is_launch_template: bool,
    pub(super) file: String,
    pub(super) form: Form,
    /// With `compressUserData`, the text that the edits apply to. Terraform cannot unzip.
    pub(super) unzipped: Option<String>,
    pub(super) edits: Vec<Edit>,
}

/// Why Terraform cannot give a group its addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Uncovered {
    Karpenter,
    Spotinst,
    ManagedFilesOff,
    NoLaunchTemplate,
    /// Reading its user data as a string might change it.
    Unicode,
    /// Its compressed boot configuration has a password, and would have to be copied.
    Password,
}

impl PrivateAddresses {
    pub(super) fn new(rules: Rules, interfaces: Interfaces, spec: Option<&Spec>) -> Self {
        let has_ipv6 = rules.includes_ipv6 && interfaces.is_dual_stack;
        Self {
            interfaces: interfaces.count,
            has_ipv6,
            cidrs: spec.map_or(Vec::new(), |spec| spec.network_cidrs.clone()),
            nodes_skip_ipv4: has_ipv6
                && rules.ipv6_only_drops_ipv4
                && spec.is_some_and(|spec| spec.is_ipv6_only),
        }
    }
}

/// What the rules say about the cluster as a whole.
#[derive(Clone, Debug)]
pub(super) struct Wanted {
    pub(super) rules: Rules,
    pub(super) private: Option<PrivateAddresses>,
}

impl Wanted {
    fn certificate_names(&self, role: Role) -> bool {
        match role {
            Role::ControlPlane => true,
            Role::ApiServer => self.rules.api_server_role_has_name,
            Role::Node => false,
        }
    }

    fn boot_addresses(&self, role: Role) -> bool {
        match role {
            Role::ControlPlane | Role::ApiServer => self.rules.control_plane_has_addresses,
            Role::Node => self.rules.workers_need_addresses,
        }
    }

    /// The list that tells whether a group has its addresses.
    pub(super) fn list_of<'a>(&self, role: Role, boot: &'a str, config: &'a str) -> Vec<&'a str> {
        match (role, self.rules.delivery) {
            (Role::Node, _) => keys::list(boot, API_SERVER_IPS),
            (_, Delivery::NodeConfig) => keys::list(config, ADDITIONAL_IPS),
            _ => keys::list(boot, ADDITIONAL_IPS),
        }
    }

    /// Whether that list has as many addresses as it should. They may still be old ones.
    pub(super) fn is_complete(&self, role: Role, list: &[&str]) -> bool {
        let (ips, names): (BTreeSet<&str>, BTreeSet<&str>) =
            list.iter().partition(|item| item.parse::<IpAddr>().is_ok());
        let wanted = self.private.as_ref().map_or(0, |private| {
            let has_ipv4 = role != Role::Node || !private.nodes_skip_ipv4;
            private.interfaces * (usize::from(has_ipv4) + usize::from(private.has_ipv6))
        });
        ips.len() == wanted && names.len() == usize::from(role != Role::Node)
    }

    /// From kops 1.19: the groups that a second render would change, the control plane first.
    pub(super) fn overrides(
        &self,
        folder: &Folder<'_>,
        configuration: &Configuration,
        groups: Groups,
    ) -> Result<Vec<Affected>> {
        if !groups
            .values()
            .any(|group| group.role == Role::ControlPlane)
        {
            let cause = "it has no control-plane instance group";
            return Err(folder.unknown_shape(configuration.main_file(), cause));
        }
        let mut all = Vec::new();
        for (name, group) in groups {
            let role = group.role;
            if !self.certificate_names(role) && !self.boot_addresses(role) {
                continue;
            }
            let boot = group.user_data.as_ref().map_or("", |one| one.boot_text());
            let config = group.config.as_ref().map_or("", |config| &config.text);
            let list = self.list_of(role, boot, config);
            all.push(Affected {
                name,
                role,
                has_addresses: self.is_complete(role, &list),
                rendered: list.into_iter().map(str::to_owned).collect(),
                change: self.change(folder, &group)?,
            });
        }
        all.sort_by_key(|group| group.role);
        Ok(all)
    }

    fn change(&self, folder: &Folder<'_>, group: &Group) -> Result<Result<Change, Uncovered>> {
        let Some(user_data) = &group.user_data else {
            return Ok(Err(Uncovered::NoLaunchTemplate));
        };
        let role = group.role;
        let has_names = self.certificate_names(role);
        let names_in_config = has_names && self.rules.delivery == Delivery::NodeConfig;
        let drops_protokube = role == Role::Node && self.rules.workers_drop_protokube;
        // kops lists an IPv6 address once for each network CIDR, and only the spec has those.
        let lacks_cidrs = self.boot_addresses(role)
            && (self.private.iter()).any(|private| private.has_ipv6 && private.cidrs.is_empty());
        let unzipped = match &user_data.boot {
            Boot::Plain(_) => None,
            Boot::Compressed(text) => Some(text.as_str()),
        };
        let uncovered = match user_data.launcher {
            Launcher::Karpenter => Some(Uncovered::Karpenter),
            Launcher::Spotinst => Some(Uncovered::Spotinst),
            _ if group.config.is_none() && (names_in_config || drops_protokube || lacks_cidrs) => {
                Some(Uncovered::ManagedFilesOff)
            }
            _ if !survives_terraform(&user_data.script) => Some(Uncovered::Unicode),
            _ if unzipped.is_some_and(|text| !survives_terraform(text)) => Some(Uncovered::Unicode),
            _ if unzipped.is_some_and(has_password) => Some(Uncovered::Password),
            _ => None,
        };
        if let Some(reason) = uncovered {
            return Ok(Err(reason));
        }

        let mut config_change = None;
        if let Some(config) = &group.config {
            let mut editor = Editor::of_document(&config.text);
            let edited = if names_in_config {
                editor.set_list(ADDITIONAL_IPS, "Assets", Lines::AdditionalIps)
            } else if drops_protokube {
                editor.drop_protokube()
            } else {
                Ok(())
            };
            edited.map_err(|cause| folder.unknown_shape(&config.file, cause))?;
            if !editor.edits.is_empty() {
                config_change = Some(ConfigChange {
                    resource: config.resource.clone(),
                    file: config.file.clone(),
                    edits: editor.edits,
                });
            }
        }

        let refuse = |cause: String| folder.unknown_shape(&user_data.file, cause);
        let mut editor = match &user_data.boot {
            Boot::Plain(body) => Editor::of_here_document(&user_data.script, body.clone()),
            Boot::Compressed(text) if user_data.script.matches(GUNZIP).count() == 1 => {
                Editor::of_document(text)
            }
            Boot::Compressed(_) => {
                return Err(refuse("it unzips kube_env.yaml more than once".into()));
            }
        };
        if has_names && !names_in_config {
            let edited = editor.set_list(ADDITIONAL_IPS, "Assets", Lines::AdditionalIps);
            edited.map_err(refuse)?;
        }
        if self.boot_addresses(role) {
            let edited = editor.set_list(API_SERVER_IPS, "CloudProvider", Lines::ApiServerIps);
            edited.map_err(refuse)?;
            if role == Role::Node {
                editor.set_config_servers().map_err(refuse)?;
            }
        }
        if let Some(config) = &config_change {
            editor.set_hash(&config.resource).map_err(refuse)?;
        }
        Ok(Ok(Change::Override {
            config: config_change,
            user_data: UserDataChange {
                resource: user_data.resource.clone(),
                is_launch_template: user_data.launcher == Launcher::Template,
                file: user_data.file.clone(),
                form: user_data.form,
                unzipped: unzipped.map(str::to_owned),
                edits: editor.edits,
            },
        }))
    }
}

/// Up to kops 1.18: the masters, which read their certificate from the state store at boot.
pub(super) fn masters(folder: &Folder<'_>, configuration: &Configuration) -> Result<Vec<Affected>> {
    let mut all = Vec::new();
    for block in configuration.blocks() {
        let is_spotinst = block.kind.starts_with("spotinst_") && block.label.contains("-masters-");
        let change = match block.kind {
            "aws_autoscaling_group" if block.tag("k8s.io/role/master").is_some() => {
                Ok(Change::Wait(block.address(folder)?))
            }
            _ if is_spotinst => Err(Uncovered::Spotinst),
            _ => continue,
        };
        let by_name = || Some(block.text("name")?.split_once(".masters.")?.0);
        let name = block.tag("kops.k8s.io/instancegroup").or_else(by_name);
        all.push(Affected {
            name: name.unwrap_or(block.label).to_owned(),
            role: Role::ControlPlane,
            has_addresses: false,
            rendered: Vec::new(),
            change,
        });
    }
    if all.is_empty() {
        let cause = "no autoscaling group is tagged k8s.io/role/master";
        return Err(folder.unknown_shape(configuration.main_file(), cause));
    }
    Ok(all)
}

/// Whether any URL in it has credentials, as that of a private asset repository may.
pub(super) fn has_password(text: &str) -> bool {
    text.split("://").skip(1).any(|rest| {
        let mut authority = rest.split(['/', ',', ' ', '\n']);
        authority.next().is_some_and(|host| host.contains('@'))
    })
}
