//! Sorts resources by cluster, and reads what they say about its API.

use std::collections::BTreeMap;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::Program;
use super::resource::{Attributes, Backend, Change, Contents, Module, Resource};
use crate::error::Error;
use crate::kops::{self, Render, StoreFile};
use crate::model::{Class, Cloud, ClusterName, Host, Listener, LoadBalancer};

const OTHER_CLOUDS: [&str; 6] = [
    "google",
    "hcloud",
    "azurerm",
    "digitalocean",
    "scaleway",
    "alicloud",
];

/// What a Terraform input says about one kops cluster.
#[derive(Clone, Debug)]
pub(crate) struct Cluster {
    pub(crate) name: ClusterName,
    /// The files that were read.
    pub(crate) files: Vec<String>,
    /// Where it is not AWS.
    pub(crate) other_cloud: Option<Cloud>,
    /// On another cloud, the API's addresses in the state. A public one comes first.
    pub(crate) cloud_addresses: Vec<CloudAddress>,
    pub(crate) region: Option<String>,
    pub(crate) account: Option<String>,
    pub(crate) vpc: Option<String>,
    /// The state store that its files go to.
    pub(crate) store: Option<String>,
    /// The folder of kops's output, if that was read.
    pub(crate) folder: Option<PathBuf>,
    /// The folder in which the user runs `apply`. `None` for a state or a plan.
    pub(crate) workdir: Option<PathBuf>,
    /// What the user runs there.
    pub(crate) program: Program,
    /// It is a `kops_cluster` resource of terraform-provider-kops, so kops renders nothing.
    pub(crate) is_kops_provider: bool,
    /// The files and modules that could not be read.
    pub(crate) skipped: Vec<Error>,
    /// The API load balancer in the configuration, which never holds its DNS name.
    pub(crate) declared: Option<Declared>,
    /// What the files under `data/` would hand to nodes.
    pub(crate) rendered: Render,
    pub(crate) applied: Applied,
    /// `None` unless the input is a plan.
    pub(crate) planned: Option<PlannedChange>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct CloudAddress {
    /// The address of the Terraform resource that has it.
    pub(crate) resource: String,
    pub(crate) host: Host,
    pub(crate) is_internal: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Declared {
    pub(crate) address: String,
    pub(crate) class: Class,
    pub(crate) listeners: Vec<Listener>,
}

#[derive(Clone, Debug)]
pub(crate) enum Applied {
    /// Only configuration was given.
    Unknown,
    /// The state is in a backend of this type.
    Remote(String),
    Unreadable(Error),
    /// The folder has no state file.
    NoStateFile,
    /// The state has nothing of this cluster.
    Nothing,
    State {
        load_balancers: Vec<LoadBalancer>,
        render: Box<Render>,
    },
}

/// What a plan does to the API load balancer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum PlannedChange {
    Keeps,
    CreatesFirst(String),
    /// A clause that says how the name is lost.
    ChangesName(String),
}

pub(super) fn all_in(contents: &Contents) -> Result<Vec<Cluster>, String> {
    let mut clusters = Clusters {
        contents,
        found: BTreeMap::new(),
    };
    for module in &contents.modules {
        clusters.add_module(module)?;
    }
    let state = contents.state.as_deref().unwrap_or_default();
    for (name, resources) in by_cluster(state) {
        let cluster = clusters.get(name);
        let render = render(&resources, &mut cluster.store)?;
        let balancers = resources
            .iter()
            .filter_map(|resource| load_balancer(resource, state));
        cluster.applied = Applied::State {
            load_balancers: balancers.collect(),
            render: render.into(),
        };
        for resource in resources {
            cluster.learn_location(resource);
        }
    }
    if let Some(changes) = &contents.changes {
        for change in changes {
            if let Some(name) = change.after.cluster().or_else(|| change.before.cluster()) {
                clusters.get(name);
            }
        }
        for cluster in clusters.found.values_mut() {
            cluster.planned = Some(planned(changes, &cluster.name));
        }
    }
    Ok(clusters.found.into_values().collect())
}

struct Clusters<'a> {
    contents: &'a Contents,
    found: BTreeMap<ClusterName, Cluster>,
}

impl Clusters<'_> {
    fn get(&mut self, name: ClusterName) -> &mut Cluster {
        self.found
            .entry(name.clone())
            .or_insert_with(|| Cluster::blank(name, self.contents))
    }

    fn add_module(&mut self, module: &Module) -> Result<(), String> {
        let other_cloud = OTHER_CLOUDS
            .into_iter()
            .find(|cloud| module.providers.contains(*cloud));
        let mut groups = by_cluster(&module.resources);
        // Other clouds have no tag that holds the whole name.
        if let Some(name) = module
            .cluster_name
            .as_ref()
            .filter(|_| other_cloud.is_some())
        {
            groups.entry(name.parse()?).or_default();
        }
        // A module that kops wrote may leave its provider to the root.
        let root_region = self
            .contents
            .modules
            .first()
            .and_then(|root| root.region.clone());
        for (name, resources) in groups {
            let cluster = self.get(name);
            cluster.folder = Some(module.folder.clone());
            cluster.rendered = render(&resources, &mut cluster.store)?;
            cluster.declared = resources.iter().find_map(|resource| {
                kops::api_cluster_of(&resource.attributes.tags())?;
                Some(Declared {
                    address: resource.address.clone(),
                    class: class(&resource.kind, &resource.attributes)?,
                    listeners: listeners(resource, &module.resources),
                })
            });
            let is_on_aws = resources
                .iter()
                .any(|resource| resource.attributes.cluster().is_some());
            match other_cloud.filter(|_| !is_on_aws) {
                Some(cloud) => cluster.other_cloud = Some(Cloud::from_name(cloud)),
                None => cluster.region = module.region.clone().or(root_region.clone()),
            }
        }
        Ok(())
    }
}

impl Cluster {
    pub(super) fn blank(name: ClusterName, contents: &Contents) -> Self {
        Self {
            name,
            files: contents.files.clone(),
            other_cloud: None,
            cloud_addresses: Vec::new(),
            region: None,
            account: None,
            vpc: None,
            store: None,
            folder: None,
            workdir: contents.modules.first().map(|root| root.folder.clone()),
            program: Program::default(),
            is_kops_provider: false,
            skipped: Vec::new(),
            declared: None,
            rendered: Render::default(),
            applied: match (&contents.state, &contents.state_error, &contents.backend) {
                (Some(_), ..) => Applied::Nothing,
                (_, Some(error), _) => Applied::Unreadable(error.clone()),
                (.., Backend::Unknown) => Applied::Unknown,
                (.., Backend::Local(_)) => Applied::NoStateFile,
                (.., Backend::Remote(kind)) => Applied::Remote(kind.clone()),
            },
            planned: None,
        }
    }

    /// What the state says was handed to nodes.
    pub(crate) fn applied_render(&self) -> Option<&Render> {
        match &self.applied {
            Applied::State { render, .. } => Some(render),
            _ => None,
        }
    }

    /// `arn:<partition>:<service>:<region>:<account>:...` says where things really are.
    fn learn_location(&mut self, resource: &Resource) {
        let attributes = &resource.attributes;
        let arn: Vec<_> = attributes
            .text("arn")
            .unwrap_or_default()
            .split(':')
            .collect();
        if let [_, _, "ec2" | "elasticloadbalancing", region, account, ..] = arn[..] {
            self.region = Some(region.to_owned());
            self.account = Some(account.to_owned()).filter(|account| !account.is_empty());
        }
        let host = attributes
            .text("dns_name")
            .and_then(|name| name.parse::<crate::model::Host>().ok());
        let by_host = host
            .as_ref()
            .and_then(|host| host.load_balancer_region())
            .map(str::to_owned);
        self.region = self.region.take().or(by_host);
        let vpc = attributes.text(if resource.kind == "aws_vpc" {
            "id"
        } else {
            "vpc_id"
        });
        self.vpc = self.vpc.take().or(vpc.map(str::to_owned));
    }
}

fn by_cluster(resources: &[Resource]) -> BTreeMap<ClusterName, Vec<&Resource>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for resource in resources {
        let attributes = &resource.attributes;
        let by_key = || attributes.store_folder()?.rsplit('/').next()?.parse().ok();
        let by_user_data = || Render::cluster_of_user_data(&user_data(attributes)?);
        if let Some(name) = attributes.cluster().or_else(by_key).or_else(by_user_data) {
            groups.entry(name).or_default().push(resource);
        }
    }
    groups
}

fn render(resources: &[&Resource], store: &mut Option<String>) -> Result<Render, String> {
    let mut render = Render::default();
    let mut base = None;
    for Resource {
        attributes,
        address,
        ..
    } in resources.iter().copied()
    {
        if let Some((folder, file)) = attributes.text("key").and_then(StoreFile::of_key) {
            base = attributes
                .text("bucket")
                .map(|bucket| format!("s3://{bucket}/{folder}"));
            if let Some(content) = attributes
                .text("content")
                .filter(|text| !text.starts_with("${"))
            {
                render
                    .add(file, content)
                    .map_err(|cause| format!("the content of {address}: {cause}"))?;
            }
        } else if let Some(script) = user_data(attributes) {
            render.add_user_data(&script);
        }
    }
    let base = base
        .or(render.config_base.clone())
        .filter(|base| !base.contains("${"));
    let parent =
        base.and_then(|base| Some(base.trim_end_matches('/').rsplit_once('/')?.0.to_owned()));
    *store = store.take().or(parent);
    Ok(render)
}

/// State holds it in base64; `data/` holds it plain, or in base64 for the oldest launch templates.
fn user_data(attributes: &Attributes) -> Option<String> {
    let text = attributes.text("user_data")?;
    let decoded = BASE64_STANDARD
        .decode(text.trim())
        .ok()
        .and_then(|bytes| String::from_utf8(bytes).ok());
    Some(decoded.unwrap_or_else(|| text.to_owned()))
}

fn class(kind: &str, attributes: &Attributes) -> Option<Class> {
    match (kind, attributes.text("load_balancer_type")) {
        ("aws_elb", _) => Some(Class::Classic),
        ("aws_lb" | "aws_alb", None | Some("network")) => Some(Class::Network),
        _ => None,
    }
}

fn load_balancer(resource: &Resource, all: &[Resource]) -> Option<LoadBalancer> {
    let attributes = &resource.attributes;
    Some(LoadBalancer {
        id: resource.address.clone(),
        class: class(&resource.kind, attributes)?,
        host: attributes.text("dns_name")?.parse().ok()?,
        tags: attributes.tags(),
        listeners: listeners(resource, all),
        vpc: attributes.text("vpc_id").map(str::to_owned),
        is_internal: attributes.is_true("internal"),
        failed: false,
        instances: Vec::new(),
    })
}

fn listeners(balancer: &Resource, all: &[Resource]) -> Vec<Listener> {
    let reference = format!("{}.", balancer.address);
    let ids = [
        balancer.attributes.text("arn"),
        balancer.attributes.text("id"),
    ];
    let is_attached = |other: &&Resource| {
        let target = other.attributes.text("load_balancer_arn");
        target.is_some_and(|target| ids.contains(&Some(target)) || target.contains(&reference))
    };
    let attached = all
        .iter()
        .filter(is_attached)
        .filter_map(|other| other.attributes.listener());
    attached
        .chain(balancer.attributes.classic_listeners())
        .collect()
}

fn planned(changes: &[Change], cluster: &ClusterName) -> PlannedChange {
    let is_api = |change: &Change, attributes: &Attributes| {
        class(&change.kind, attributes).is_some()
            && kops::api_cluster_of(&attributes.tags()).as_ref() == Some(cluster)
    };
    let does = |change: &Change, action: &str| change.actions.iter().any(|one| one == action);
    let mut old = changes
        .iter()
        .filter(|change| is_api(change, &change.before));
    let kept = old.clone().find(|change| !does(change, "delete"));
    let deleted = old.find(|change| does(change, "delete"));
    let created = changes
        .iter()
        .find(|change| does(change, "create") && is_api(change, &change.after));
    PlannedChange::ChangesName(match (deleted, created, kept) {
        (None, None, _) => return PlannedChange::Keeps,
        (None, Some(new), None) => return PlannedChange::CreatesFirst(new.address.clone()),
        // The end of a migration: the NLB is already the API, and the Classic one goes.
        (Some(old), None, Some(_)) if old.kind == "aws_elb" => return PlannedChange::Keeps,
        (Some(old), Some(new), _) if old.address == new.address => {
            format!("replaces {}", old.address)
        }
        (Some(old), Some(new), _) => format!("swaps {} for {}", old.address, new.address),
        (None, Some(new), Some(old)) => format!("adds {} beside {}", new.address, old.address),
        (Some(old), None, _) => format!("destroys {}", old.address),
    })
}
