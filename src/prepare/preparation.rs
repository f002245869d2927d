//! Reads a render and decides what `prepare` would write for it. Nothing here writes.

use std::path::Path;

use super::changes::{self, Affected, Change, PrivateAddresses, Wanted, has_password};
use super::configuration::{Address, Configuration};
use super::folder::{Checksums, Folder};
use super::keys;
use super::load_balancer::{self, LoadBalancer};
use super::render::{self, UserData};
use super::version::Kops;
use crate::kops::addresses::Delivery;
use crate::kops::{DnsMode, DnsType, Spec, rules};
use crate::model::ClusterName;
use crate::sources::terraform::syntax::literal;
use crate::support::error::{Error, ErrorKind, Result};

/// What a render needs.
pub(super) struct Need {
    pub(super) cluster: ClusterName,
    /// `None` where it did not have to be worked out.
    pub(super) kops: Option<Kops>,
    pub(super) preparation: Result<Preparation, NotNeeded>,
}

/// Why kops would add nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum NotNeeded {
    NoLoadBalancer,
    PublicDns,
}

pub(super) struct Preparation {
    pub(super) load_balancer: Address,
    pub(super) wanted: Wanted,
    /// The hosted zone, where only AWS can say whether it is private and so whether kops adds the
    /// name at all.
    pub(super) zone: Option<String>,
    /// The state store, where the certificate is kept there.
    pub(super) store: Option<String>,
    pub(super) groups: Vec<Affected>,
    /// Overridden attributes that the user has told Terraform to ignore, each with that file.
    pub(super) ignored: Vec<(String, String)>,
    pub(super) checksums: Checksums,
}

impl Need {
    pub(super) fn read(path: &Path, cluster: Option<&ClusterName>) -> Result<Self> {
        let mut folder = Folder::new(path);
        let configuration = Configuration::read(&mut folder)?;
        let subject = folder.file(configuration.main_file());
        if let Some(cloud) = configuration.other_cloud() {
            return Err(Error::new(
                subject.display(),
                format!(
                    "is for {cloud}, and `prepare` knows only where kops puts addresses on AWS"
                ),
                "Apply it, then run `kopsan check` for the steps that remain.",
            ));
        }
        let cluster = match (configuration.cluster(), cluster) {
            (Some(found), Some(named)) if found != *named => {
                return Err(Error::new(
                    subject.display(),
                    format!("is for {found}, not {named}"),
                    "Name that cluster's folder with --terraform.",
                )
                .with_kind(ErrorKind::NotFound));
            }
            (Some(found), _) => found,
            (None, Some(named)) => named.clone(),
            (None, None) => {
                return Err(folder.unknown_shape(configuration.main_file(), "it names no cluster"));
            }
        };

        let spec = match render::spec(&mut folder, &configuration) {
            Err(_) if load_balancer::candidates(&configuration, &cluster).is_empty() => None,
            spec => spec?,
        };
        let spec = spec.as_ref();
        let Some(balancer) = LoadBalancer::find(&folder, &configuration, &cluster, spec)? else {
            return Ok(Self {
                cluster,
                kops: None,
                preparation: Err(NotNeeded::NoLoadBalancer),
            });
        };
        let user_data = render::user_data(&mut folder, &configuration)?;
        let kops = Kops::of(&mut folder, &configuration, &user_data, spec)?;
        let (dns, zone) = match spec {
            Some(Spec { dns, .. }) => (DnsMode::of(&cluster, *dns), None),
            None => dns_from_resources(&configuration, &cluster, &balancer, kops.minor),
        };
        let rules = rules(kops.minor, dns, Some(balancer.class));
        if !rules.certificate_has_name {
            return Ok(Self {
                cluster,
                kops: Some(kops),
                preparation: Err(NotNeeded::PublicDns),
            });
        }

        let mut wanted = Wanted {
            rules,
            private: None,
        };
        if rules.workers_need_addresses {
            let interfaces = balancer.interfaces(&folder, &configuration)?;
            wanted.private = Some(PrivateAddresses::new(rules, interfaces, spec));
        }
        let (store, groups) = if rules.delivery == Delivery::StateStore {
            let store = state_store(&folder, &configuration, &user_data)?;
            (Some(store), changes::masters(&folder, &configuration)?)
        } else {
            let groups = render::groups(&mut folder, &configuration, user_data)?;
            (None, wanted.overrides(&folder, &configuration, groups)?)
        };
        let ignored = compare_overrides(&folder, &configuration, &balancer.address, &groups)?;
        Ok(Self {
            cluster,
            kops: Some(kops),
            preparation: Ok(Preparation {
                load_balancer: balancer.address,
                wanted,
                zone,
                store,
                groups,
                ignored,
                checksums: folder.checksums,
            }),
        })
    }

    pub(super) fn groups(&self) -> &[Affected] {
        self.preparation.as_ref().map_or(&[], |one| &one.groups)
    }
}

impl Preparation {
    pub(super) fn changes(&self) -> impl Iterator<Item = &Change> {
        self.groups
            .iter()
            .filter_map(|group| group.change.as_ref().ok())
    }
}

/// For a render with no cluster spec. It also gives the hosted zone, if `Private` is only a guess.
fn dns_from_resources(
    configuration: &Configuration,
    cluster: &ClusterName,
    balancer: &LoadBalancer,
    minor: u16,
) -> (DnsMode, Option<String>) {
    // From 1.36 gossip has that listener too. Its rules ask more, so they cover nothing wrongly.
    if balancer.serves_kops_controller && !(cluster.is_gossip() && minor >= 36) {
        return (DnsMode::None, None);
    }
    let has = |kind| configuration.of_kind(kind).next().is_some();
    if cluster.is_gossip() || has("aws_route53_zone_association") {
        return (DnsMode::of(cluster, DnsType::Private), None);
    }
    // kops associates a private zone with the VPC, unless that VPC exists and is associated already.
    if has("aws_vpc") || minor >= 26 {
        return (DnsMode::Public, None);
    }
    let mut records = configuration.of_kind("aws_route53_record");
    match records.find_map(|record| literal(record.body, "zone_id")) {
        Some(zone) => {
            let id = zone.trim_start_matches("/hostedzone/");
            (DnsMode::Private, Some(id.to_owned()))
        }
        None => (DnsMode::Public, None),
    }
}

/// `ConfigBase` without the cluster's own folder.
fn state_store(
    folder: &Folder<'_>,
    configuration: &Configuration,
    user_data: &[UserData],
) -> Result<String> {
    let store = user_data.iter().find_map(|one| {
        let base = keys::scalar(one.boot_text(), "ConfigBase")?;
        Some(base.trim_end_matches('/').rsplit_once('/')?.0)
    });
    match store {
        Some(store) if !has_password(store) => Ok(store.to_owned()),
        _ => {
            let cause = "no user data names the state store in ConfigBase";
            Err(folder.unknown_shape(configuration.main_file(), cause))
        }
    }
}

/// Refuses an override of the user's that ours would fight with, and lists those that mute ours.
fn compare_overrides(
    folder: &Folder<'_>,
    configuration: &Configuration,
    load_balancer: &Address,
    groups: &[Affected],
) -> Result<Vec<(String, String)>> {
    let mut ours: Vec<(&Address, &[&str])> = vec![(load_balancer, &[])];
    for change in groups.iter().filter_map(|group| group.change.as_ref().ok()) {
        match change {
            Change::Wait(group) => ours.push((group, &["wait_for_capacity_timeout"])),
            Change::Override { config, user_data } => {
                ours.push((&user_data.resource, &["user_data", "user_data_base64"]));
                if let Some(config) = config {
                    ours.push((&config.resource, &["content", "content_base64", "source"]));
                }
            }
        }
    }
    let mut ignored = Vec::new();
    for (address, attributes) in ours {
        for block in configuration.overrides_of(address) {
            let lifecycle = |key| block.nested("lifecycle").find_map(|body| body.get(key));
            let mut same = (attributes.iter().copied())
                .find(|key| block.body.contains_key(*key))
                .or(block.repetition());
            if address.kind == "aws_launch_template"
                && lifecycle("create_before_destroy").is_some_and(|value| *value != false)
            {
                same = same.or(Some("create_before_destroy"));
            }
            if let Some(key) = same {
                return Err(Error::new(
                    folder.file(block.file).display(),
                    format!("sets `{key}` of {address}, which conflicts with what `prepare` writes"),
                    "Remove that from the override. To add to user data, use additionalUserData in the instance group.",
                )
                .with_kind(ErrorKind::Conflict));
            }
            if let (Some(key), Some(list)) = (attributes.first(), lifecycle("ignore_changes")) {
                let list = list.to_string();
                let mut words = list.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
                if words.any(|word| word == *key || word == "all") {
                    ignored.push((format!("{address}.{key}"), block.file.to_owned()));
                }
            }
        }
    }
    Ok(ignored)
}
