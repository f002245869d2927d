//! kops's output in one folder: its files, the user's overrides of it, and what `prepare` wrote.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;

use serde_json::{Map, Value};

use super::contents::Module;
use super::resource::{Body, DataFile, RENDER_AGAIN, Resource, SourceFile, unknown_shape};
use super::syntax::{is_override, literal, objects};
use crate::kops::{Attribute, Render, ResourceOverride};
use crate::model::{ClusterName, PreparedFiles};
use crate::support::digest::Digest;
use crate::support::error::{Error, Result};

const LINE_ENDS: &str = "If git converts line ends, add `data/** -text` to a .gitattributes in this folder. \
    Then render it again with `kops update cluster --target=terraform`.";
/// The attributes of an NLB that decide which network interfaces it has.
const INTERFACE_KEYS: [&str; 3] = ["subnets", "subnet_mapping", "ip_address_type"];

/// For each file, by its path from the folder, the checksums that count as unchanged.
pub(super) type Checksums = BTreeMap<String, Vec<Digest>>;

#[derive(Debug)]
pub(crate) struct KopsOutput {
    pub(crate) folder: PathBuf,
    /// The file to name where the output as a whole is at fault.
    pub(crate) main_file: String,
    /// The output is for Terraform 0.11.
    pub(crate) is_hcl1: bool,
    /// The first thing in it that kops would not have written, or that could not be read.
    pub(crate) not_understood: Option<Error>,
    pub(crate) prepared: Result<PreparedFiles>,
    /// The files that `prepare`'s own are made from.
    pub(super) guarded: Checksums,
    pub(super) unguarded: Checksums,
    /// Each `aws_elb` block in the folder, whether it declares the resource or overrides it.
    classic_resources: Vec<Resource>,
    /// The resources that kops's files declare.
    resources: Vec<Resource>,
}

impl KopsOutput {
    /// `other` is another cluster whose output is in the same folder.
    pub(super) fn read(
        module: &Module,
        main: &SourceFile,
        resources: Vec<Resource>,
        render: &Render,
        other: Option<&ClusterName>,
    ) -> Self {
        let mut guarded = Checksums::new();
        for resource in &resources {
            for (index, (file, body)) in resource.bodies.iter().enumerate() {
                let changes_interfaces = INTERFACE_KEYS.iter().any(|key| body.contains_key(*key));
                if index == 0 || (resource.kind == "aws_lb" && changes_interfaces) {
                    guarded.extend([file.checksums.clone()]);
                }
            }
            if let Some(data) = &resource.data {
                guarded.insert(data.name.clone(), Vec::from_iter(data.checksum.clone()));
            }
        }
        let all = module.files.iter().map(|file| file.checksums.clone());
        let classic = module.resources.iter().filter(|one| one.kind == "aws_elb");
        let mut output = Self {
            folder: main.folder.clone(),

            main_file: main.name.clone(),
            is_hcl1: main.is_hcl1,
            not_understood: None,
            prepared: PreparedFiles::read(&main.folder),
            guarded,
            unguarded: all.collect(),
            classic_resources: classic.cloned().collect(),
            resources,
        };
        let error = output.check(render, other).err();
        output.not_understood = module.unreadable.clone().or(error);
        output
    }

    /// The refusal for a resource's file that kops would not have written this way.
    pub(crate) fn unknown_shape(&self, resource: &str, cause: impl Display) -> Error {
        unknown_shape(&self.file_of(resource), cause)
    }

    pub(crate) fn has(&self, kind: &str) -> bool {
        self.of_kind(kind).next().is_some()
    }

    /// The addresses of the DNS records that lead to this load balancer.
    pub(crate) fn aliases_of(&self, balancer: &str) -> impl Iterator<Item = &str> {
        let reference = format!("{balancer}.");
        let leads_there = move |one: &&Resource| {
            (one.attributes.entry("alias", "name"))
                .is_some_and(|target| target.contains(&reference))
        };
        self.of_kind("aws_route53_record")
            .filter(leads_there)
            .map(|one| one.address.as_str())
    }

    /// The addresses of the Classic load balancers that are declared here. An override declares nothing.
    pub(crate) fn declared_classic(&self) -> impl Iterator<Item = &str> {
        let is_declared = |one: &&Resource| {
            one.file()
                .is_some_and(|file| !is_override(file.name.as_ref()))
        };
        self.classic_resources
            .iter()
            .filter(is_declared)
            .map(|one| one.address.as_str())
    }

    pub(crate) fn has_access_logs(&self, balancer: &str) -> bool {
        let logs = self
            .resource(balancer)
            .and_then(|one| one.attributes.0.get("access_logs"));
        objects(logs).any(|one| one.get("enabled").is_none_or(|enabled| *enabled != false))
    }

    /// Refuses an override that would lift what `prepare` declares at the Classic load balancer's address.
    pub(super) fn check_stub(&self, address: &str) -> Result<()> {
        let own = self
            .classic_resources
            .iter()
            .filter(|one| one.address == address);
        for (file, body) in own.flat_map(|one| one.bodies.iter()) {
            if let Some(key) = ["lifecycle", "count", "for_each", "name"]
                .iter()
                .find(|key| body.contains_key(**key))
            {
                let cause = format!(
                    "sets `{key}` of {address}, which kops no longer renders and `prepare` guards"
                );
                return Err(Error::new(
                    &file.name,
                    cause,
                    "Remove that block from the override.",
                ));
            }
        }
        Ok(())
    }

    /// As [`Self::check_overridable`], and also refuses a `key` whose change Terraform would ignore.
    pub(super) fn check_effective(&self, address: &str, key: &str) -> Result<()> {
        self.check_overridable(address, &[key])?;
        let ignoring = match key {
            "ignore_changes" => self.ignore_changes_in(address),
            _ => self.file_ignoring(address, key),
        };
        ignoring.map_or(Ok(()), |file| {
            let cause = format!("has `ignore_changes` for {address}, which would undo this stage");
            Err(Error::new(
                file,
                cause,
                "Remove it until the Classic load balancer is deleted.",
            ))
        })
    }

    /// The first file that gives the resource any `ignore_changes`.
    pub(super) fn ignore_changes_in(&self, address: &str) -> Option<&str> {
        let mut bodies = self.bodies(address).iter();
        let (file, _) = bodies.find(|(_, body)| lifecycle(body, "ignore_changes").is_some())?;
        Some(&file.name)
    }

    pub(crate) fn hosted_zone(&self) -> Option<String> {
        let mut records = self.of_kind("aws_route53_record");
        let zone = records.find_map(|record| literal(&record.attributes.0, "zone_id"))?;
        Some(zone.trim_start_matches("/hostedzone/").to_owned())
    }

    /// Up to kops 1.18, whose user data has no role: the masters' groups, by name and resource.
    pub(crate) fn masters(&self) -> impl Iterator<Item = (String, &str)> {
        self.resources.iter().filter_map(|one| {
            let ((kind, label), tags) = (one.address.split_once('.')?, one.attributes.tags());
            let is_master = match kind {
                "aws_autoscaling_group" => tags.contains_key("k8s.io/role/master"),
                _ => kind.starts_with("spotinst_") && label.contains("-masters-"),
            };
            let by_tag = tags.get("kops.k8s.io/instancegroup").map(String::as_str);
            let by_name = || Some(one.attributes.text("name")?.split_once(".masters.")?.0);
            let name = by_tag.or_else(by_name).unwrap_or(label).to_owned();
            is_master.then_some((name, one.address.as_str()))
        })
    }

    /// How many network interfaces an NLB has, and whether they have IPv6 addresses.
    pub(crate) fn interfaces(&self, address: &str) -> Result<(usize, bool)> {
        let (mut count, mut is_dual_stack) = (0, false);
        for (file, body) in self.bodies(address) {
            for (key, value) in INTERFACE_KEYS
                .iter()
                .flat_map(|key| body.get_key_value(*key))
            {
                match (key.as_str(), value) {
                    ("ip_address_type", Value::String(kind)) if !kind.contains("${") => {
                        is_dual_stack = kind == "dualstack"
                    }
                    (_, Value::Array(subnets)) => count = subnets.len(),
                    (_, Value::Object(_)) => count = 1,
                    _ => {
                        let cause = format!(
                            "computes `{key}` of {address}, so its network interfaces cannot be counted before the apply"
                        );
                        let remedy = "Write the value out, or set it in the cluster spec instead.";
                        return Err(Error::new(&file.name, cause, remedy));
                    }
                }
            }
        }
        match count {
            0 => Err(self.unknown_shape(address, format!("{address} has no subnet_mapping"))),
            _ => Ok((count, is_dual_stack)),
        }
    }

    /// Refuses a resource that generated code cannot refer to, or whose `keys` the user overrides.
    pub(crate) fn check_overridable(&self, address: &str, keys: &[&str]) -> Result<()> {
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
        let (kind, label) = address.split_once('.').unwrap_or_default();
        let is_name = label.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && label.chars().chain(kind.chars()).all(is_in_name);
        let ([(file, declaration), overrides @ ..], true) = (self.bodies(address), is_name) else {
            let cause = format!("{label:?} is not a resource name of kops's");
            return Err(unknown_shape(&self.main_file, cause));
        };
        let repeats = ["count", "for_each"];
        if let Some(key) = repeats.iter().find(|key| declaration.contains_key(**key)) {
            return Err(unknown_shape(&file.name, format!("{address} has `{key}`")));
        }
        for (file, body) in overrides {
            let mut conflict = keys
                .iter()
                .chain(&repeats)
                .find(|key| body.contains_key(**key));
            let creates_first = lifecycle(body, "create_before_destroy");
            if kind == "aws_launch_template" && creates_first.is_some_and(|value| *value != false) {
                conflict = conflict.or(Some(&"create_before_destroy"));
            }
            if let Some(key) = conflict {
                let cause = format!("sets `{key}` of {address}, which `prepare` depends on");
                let remedy = "Remove that from the override. To add to user data, use additionalUserData in the instance group.";
                return Err(Error::new(&file.name, cause, remedy));
            }
        }
        Ok(())
    }

    /// Whether the user's own script takes the place of what kops rendered for this resource.
    pub(crate) fn is_replaced(&self, address: &str) -> bool {
        let mut overrides = self.bodies(address).iter().skip(1);
        overrides.any(|(_, body)| body.keys().any(|key| key.starts_with("user_data")))
    }

    /// The file whose `ignore_changes` would keep this override from an existing resource.
    pub(crate) fn ignoring(&self, ours: &ResourceOverride) -> Option<&str> {
        let file = self.file_ignoring(&ours.resource, ours.attribute.keys()[0]);
        file.filter(|_| ours.attribute != Attribute::CapacityTimeout)
    }

    fn file_ignoring(&self, address: &str, key: &str) -> Option<&str> {
        let (file, _) = self.bodies(address).iter().find(|(_, body)| {
            let list = lifecycle(body, "ignore_changes").map_or(String::new(), Value::to_string);
            let mut words = list.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            let is_all = !list.starts_with('[') && list.contains("all");
            is_all || words.any(|word| word == key)
        })?;
        Some(&file.name)
    }

    fn bodies(&self, address: &str) -> &[Body] {
        self.resource(address).map_or(&[], |one| &one.bodies)
    }

    fn file_of(&self, address: &str) -> String {
        let path = self.data_of(address).map(|data| data.path.display());
        path.map_or(self.main_file.clone(), |path| path.to_string())
    }

    pub(super) fn data_of(&self, address: &str) -> Option<&DataFile> {
        self.resource(address)?.data.as_ref()
    }

    pub(super) fn resource(&self, address: &str) -> Option<&Resource> {
        self.resources.iter().find(|one| one.address == address)
    }

    pub(super) fn of_kind(&self, kind: &str) -> impl Iterator<Item = &Resource> {
        self.resources.iter().filter(move |one| one.kind == kind)
    }

    fn check(&self, render: &Render, other: Option<&ClusterName>) -> Result<()> {
        if let Some(other) = other {
            let cause = format!("holds kops's output for {other} too");
            let remedy =
                "Give each cluster a folder of its own, with --out of `kops update cluster`.";
            return Err(Error::new(self.folder.display(), cause, remedy));
        }
        for data in self.resources.iter().flat_map(|one| &one.data) {
            data.checksum.clone()?;
        }
        let mut causes = render.not_understood.iter();
        if let Some(one) = causes.find(|one| self.resource(&one.resource).is_some()) {
            return Err(self.unknown_shape(&one.resource, &one.cause));
        }
        for group in &render.groups {
            let Some(boot) = &group.boot else { continue };
            let script = self.file_of(&boot.resource);
            if boot.has_windows_line_ends() {
                let cause = "has Windows line ends, with which a node cannot run it";
                return Err(Error::new(script, cause, LINE_ENDS));
            }
            let mut configs = group.config.iter();
            if let Some(config) = configs.find(|one| Some(&one.hash) != boot.config_hash.as_ref()) {
                let cause = format!("does not match the NodeupConfigHash in {script}");
                let remedy = config.text.find('\r').map_or(RENDER_AGAIN, |_| LINE_ENDS);
                return Err(Error::new(self.file_of(&config.resource), cause, remedy));
            }
        }
        Ok(())
    }
}

fn lifecycle<'a>(body: &'a Map<String, Value>, key: &str) -> Option<&'a Value> {
    objects(body.get("lifecycle")).find_map(|one| one.get(key))
}
