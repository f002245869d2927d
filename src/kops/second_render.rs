//! What kops's second render would change in each instance group, once it can see the load balancer.

use std::collections::BTreeSet;

use ipnet::IpNet;

use super::addresses::{Delivery, Rules};
use super::render::{BootConfig, Group, NotUnderstood, Role};
use super::replacement::{Computed, Replacement, Replacer, survives_terraform};
use super::spec::Spec;
use super::user_data::{Boot, GUNZIP};
use crate::model::San;
use crate::support::words::has_password;

pub(crate) const ADDITIONAL_IPS: &str = "ApiserverAdditionalIPs";
pub(crate) const API_SERVER_IPS: &str = "APIServerIPs";

#[derive(Clone, Debug)]
pub(crate) struct SecondRender {
    pub(crate) rules: Rules,
    pub(crate) private: Option<PrivateAddresses>,
}

/// The NLB's private addresses, where kops hands those out.
#[derive(Clone, Debug)]
pub(crate) struct PrivateAddresses {
    /// The NLB has one network interface in each of its subnets, and each has one IPv4 address.
    pub(crate) interfaces: usize,
    /// Each network interface has one IPv6 address too.
    pub(crate) has_ipv6: bool,
    /// What `APIServerIPs` is filtered by. Empty where the render has no cluster spec.
    pub(crate) cidrs: Vec<IpNet>,
    pub(crate) nodes_skip_ipv4: bool,
}

/// What `prepare` changes in one Terraform resource.
#[derive(Clone, Debug)]
pub(crate) struct ResourceOverride {
    pub(crate) resource: String,
    pub(crate) attribute: Attribute,
    pub(crate) replacements: Vec<Replacement>,
    /// With `compressUserData`, the text that the replacements apply to. Terraform cannot unzip.
    pub(crate) unzipped: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Attribute {
    Content,
    UserData,
    /// Through it an autoscaling group waits until the certificate is in the state store.
    CapacityTimeout,
}

/// Why Terraform cannot give a group its addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Uncovered {
    Karpenter,
    Spotinst,
    ManagedFilesOff,
    NoLaunchTemplate,
    /// Reading its user data as a string might change it.
    Unicode,
    /// The group's compressed user data has a password or a token, and would have to be copied.
    Password,
    /// The user's `ignore_changes` has Terraform ignore the attribute that must change.
    IgnoreChanges,
}

pub(crate) type GroupOverrides = Result<Vec<ResourceOverride>, Uncovered>;

impl PrivateAddresses {
    pub(crate) fn new(rules: Rules, count: usize, has_ipv6: bool, spec: Option<&Spec>) -> Self {
        let has_ipv6 = rules.includes_ipv6 && has_ipv6;
        let is_ipv6_only = spec.is_some_and(|spec| spec.is_ipv6_only);
        Self {
            interfaces: count,
            has_ipv6,
            cidrs: spec.map_or(Vec::new(), |spec| spec.network_cidrs.clone()),
            nodes_skip_ipv4: has_ipv6 && rules.ipv6_only_drops_ipv4 && is_ipv6_only,
        }
    }
}

impl Attribute {
    /// The attribute's name, then the other attributes that set the same thing.
    pub(crate) fn keys(self) -> &'static [&'static str] {
        match self {
            Self::Content => &["content", "content_base64", "source"],
            Self::UserData => &["user_data", "user_data_base64"],
            Self::CapacityTimeout => &["wait_for_capacity_timeout"],
        }
    }

    pub(crate) fn of(self, resource: &str, replacements: Vec<Replacement>) -> ResourceOverride {
        ResourceOverride {
            resource: resource.to_owned(),
            attribute: self,
            replacements,
            unzipped: None,
        }
    }
}

impl SecondRender {
    pub(crate) fn changes(&self, role: Role) -> bool {
        self.certificate_names(role) || self.api_server_ips(role)
    }

    /// The list that tells whether a group has its addresses.
    pub(crate) fn addresses_of<'a>(&self, group: &'a Group) -> &'a [San] {
        let boot = group.boot.as_ref();
        let list = match (group.role, self.rules.delivery) {
            (Role::Node, _) => boot.map(|boot| &boot.api_addresses),
            (_, Delivery::NodeConfig) => group.config.as_ref().map(|config| &config.additional),
            _ => boot.map(|boot| &boot.names),
        };
        list.map_or(&[], Vec::as_slice)
    }

    /// Whether that list has as many addresses as it should. They may still be old ones.
    pub(crate) fn is_complete(&self, group: &Group) -> bool {
        let is_worker = group.role == Role::Node;
        let (ips, names): (BTreeSet<_>, BTreeSet<_>) =
            (self.addresses_of(group).iter()).partition(|item| matches!(item, San::Ip(_)));
        let wanted = self.private.as_ref().map_or(0, |private| {
            let has_ipv4 = !is_worker || !private.nodes_skip_ipv4;
            private.interfaces * (usize::from(has_ipv4) + usize::from(private.has_ipv6))
        });
        ips.len() == wanted && names.is_empty() == is_worker
    }

    /// From kops 1.19. The node configuration comes before the user data that holds its hash.
    pub(crate) fn overrides(&self, group: &Group) -> Result<GroupOverrides, NotUnderstood> {
        let Some(boot) = &group.boot else {
            return Ok(Err(Uncovered::NoLaunchTemplate));
        };
        let role = group.role;
        let has_names = self.certificate_names(role);
        let names_in_config = has_names && self.rules.delivery == Delivery::NodeConfig;
        let drops_protokube = role == Role::Node && self.rules.workers_drop_protokube;
        // kops lists an IPv6 address once for each network CIDR, and only the spec has those.
        let lacks_cidrs = self.api_server_ips(role)
            && (self.private.iter()).any(|private| private.has_ipv6 && private.cidrs.is_empty());
        let lacks_config =
            group.config.is_none() && (names_in_config || drops_protokube || lacks_cidrs);
        if let Some(reason) = uncovered(boot, lacks_config) {
            return Ok(Err(reason));
        }

        let mut all = Vec::new();
        if let Some(config) = &group.config {
            let refuse = |cause| NotUnderstood::new(&config.resource, cause);
            let mut text = Replacer::of_document(&config.text);
            if names_in_config {
                text.set_list(ADDITIONAL_IPS, "Assets", Computed::AdditionalIps)
                    .map_err(refuse)?;
            } else if drops_protokube {
                text.drop_protokube().map_err(refuse)?;
            }
            if !text.made.is_empty() {
                all.push(Attribute::Content.of(&config.resource, text.made));
            }
        }

        let refuse = |cause| NotUnderstood::new(&boot.resource, cause);
        let mut text = match &boot.form {
            Boot::Plain(body) => Replacer::of_here_document(&boot.script, body.clone()),
            Boot::Compressed(text) if boot.script.matches(GUNZIP).count() == 1 => {
                Replacer::of_document(text)
            }
            Boot::Compressed(_) => {
                return Err(refuse("it unzips kube_env.yaml more than once".into()));
            }
        };
        if has_names && !names_in_config {
            text.set_list(ADDITIONAL_IPS, "Assets", Computed::AdditionalIps)
                .map_err(refuse)?;
        }
        if self.api_server_ips(role) {
            text.set_list(API_SERVER_IPS, "CloudProvider", Computed::ApiServerIps)
                .map_err(refuse)?;
            if role == Role::Node {
                text.set_config_servers().map_err(refuse)?;
            }
        }
        if let Some(config) = all.first() {
            text.set_hash(&config.resource).map_err(refuse)?;
        }
        let mut user_data = Attribute::UserData.of(&boot.resource, text.made);
        if let Boot::Compressed(text) = &boot.form {
            user_data.unzipped = Some(text.clone());
        }
        all.push(user_data);
        Ok(Ok(all))
    }

    fn certificate_names(&self, role: Role) -> bool {
        match role {
            Role::ControlPlane => true,
            Role::ApiServer => self.rules.api_server_role_has_name,
            Role::Node => false,
        }
    }

    fn api_server_ips(&self, role: Role) -> bool {
        match role {
            Role::ControlPlane | Role::ApiServer => self.rules.control_plane_has_addresses,
            Role::Node => self.rules.workers_need_addresses,
        }
    }
}

fn uncovered(boot: &BootConfig, lacks_config: bool) -> Option<Uncovered> {
    let unzipped = match &boot.form {
        Boot::Plain(_) => "",
        Boot::Compressed(text) => text,
    };
    let reasons = [
        (boot.is_karpenter, Uncovered::Karpenter),
        (boot.resource.starts_with("spotinst_"), Uncovered::Spotinst),
        (lacks_config, Uncovered::ManagedFilesOff),
        (!survives_terraform(&boot.script), Uncovered::Unicode),
        (!survives_terraform(unzipped), Uncovered::Unicode),
        (has_secret_url(unzipped), Uncovered::Password),
    ];
    Some(reasons.into_iter().find(|(applies, _)| *applies)?.1)
}

/// Whether any URL in it has credentials, as that of a private asset repository may.
pub(crate) fn has_secret_url(text: &str) -> bool {
    let urls = text.split("://").skip(1);
    let mut urls = urls.filter_map(|rest| rest.split([',', ' ', '\n']).next());
    urls.any(|url| has_password(&format!("https://{url}")))
}
