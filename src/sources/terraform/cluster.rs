//! Sorts resources by cluster, and reads what they say about its API.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::attachments::{self, Attachments};
use super::cloud::{self, CloudAddress};
use super::contents::{Backend, Contents, Module};
use super::layout::overwritten_by;
use super::listeners::Listeners;
use super::membership::{
    PROVIDER_CLUSTER, by_cluster, cluster_of, is_made_by_kops, named_cluster, other_cloud,
};
use super::output::KopsOutput;
use super::plan::{self, TerraformPlan};
use super::render::render;
use super::resource::{Resource, class};
use crate::kops::{self, Render};
use crate::model::{
    Class, Cloud, ClusterName, Host, Listener, LoadBalancer, LoadBalancerId, Program,
};
use crate::support::error::Error;

/// What a Terraform input says about one kops cluster.
#[derive(Clone, Debug)]
pub(crate) struct TerraformCluster {
    pub(crate) name: ClusterName,
    /// The files that describe it.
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
    /// The folder of kops's output is a download, which Terragrunt or `terraform init` overwrites.
    pub(crate) is_copy: bool,
    /// The folder in which the user runs `apply`. `None` for a state or a plan.
    pub(crate) workdir: Option<PathBuf>,
    /// What the user runs there.
    pub(crate) program: Program,
    /// The cluster is a `kops_cluster` resource of terraform-provider-kops, so kops renders nothing.
    pub(crate) is_kops_provider: bool,
    /// The files and modules that could not be read.
    pub(crate) skipped: Vec<Error>,
    /// The API load balancer in the configuration, which never holds its DNS name.
    pub(crate) declared: Option<Declared>,
    /// On Hetzner, the resources that give the load balancer its addresses without making a server.
    pub(crate) address_resources: Vec<String>,
    /// What the files under `data/` would hand to nodes.
    pub(crate) rendered: Render,
    /// `None` unless a folder of kops's output was read.
    pub(crate) output: Option<Arc<KopsOutput>>,
    pub(crate) applied: Applied,
    pub(crate) attachments: Attachments,
    /// `None` unless the input is a plan.
    pub(crate) plan: Option<TerraformPlan>,
}

#[derive(Clone, Debug)]
pub(crate) struct Declared {
    pub(crate) address: String,
    pub(crate) class: Class,
    pub(crate) listeners: Vec<Listener>,
    /// Another resource is as likely to be the API's.
    pub(crate) has_twin: bool,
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

pub(super) fn all_in(contents: &Contents) -> Result<Vec<TerraformCluster>, String> {
    let mut clusters = Clusters {
        contents,
        found: BTreeMap::new(),
        rendered: BTreeSet::new(),
    };
    for module in &contents.modules {
        clusters.add_module(module)?;
    }
    clusters.add_state(contents.state.as_deref().unwrap_or_default())?;
    if let Some(changes) = &contents.changes {
        for change in changes {
            let named = [&change.after, &change.before]
                .into_iter()
                .find_map(|attributes| named_cluster(&change.kind, attributes));
            if let Some(name) = named {
                let cluster = clusters.get(name);
                cluster.is_kops_provider |= change.kind == PROVIDER_CLUSTER;
                if cluster.region.is_none() {
                    cluster.other_cloud =
                        cluster.other_cloud.take().or(cloud::of_type(&change.kind));
                }
            }
        }
        let mut plans = plan::by_cluster(contents, changes)?;
        for cluster in clusters.found.values_mut() {
            cluster.plan = Some(plans.remove(&cluster.name).unwrap_or_default());
        }
    }
    for (name, own) in attachments::by_cluster(contents.state.as_deref().unwrap_or_default()) {
        if let Some(cluster) = clusters.found.get_mut(&name) {
            cluster.attachments = own;
        }
    }
    Ok(clusters.found.into_values().collect())
}

struct Clusters<'a> {
    contents: &'a Contents,
    found: BTreeMap<ClusterName, TerraformCluster>,
    /// The clusters whose kops output has been read. A module that only has their tags must not replace it.
    rendered: BTreeSet<ClusterName>,
}

impl Clusters<'_> {
    fn get(&mut self, name: ClusterName) -> &mut TerraformCluster {
        self.found
            .entry(name.clone())
            .or_insert_with(|| TerraformCluster::blank(name, self.contents))
    }

    fn add_module(&mut self, module: &Module) -> Result<(), String> {
        let mut groups = by_cluster(&module.resources);
        // Some clouds have no tag that holds the whole name.
        if let (Some((name, _)), Some(_)) = (&module.cluster_name, &module.other_cloud) {
            groups.entry(name.clone()).or_default();
        }
        // A module may leave its providers to the root.
        let root = self.contents.modules.first().unwrap_or(module);
        let listeners = Listeners::among(&module.resources);
        let of_no_cluster = |one: &&Resource| cluster_of(&one.kind, &one.attributes).is_none();
        let untagged: Vec<_> = module.resources.iter().filter(of_no_cluster).collect();
        let mut with_data = groups.clone();
        with_data.retain(|_, all| all.iter().any(|one| one.has_kops_data()));
        let contents = self.contents;
        for (name, resources) in groups {
            let other = with_data.keys().find(|other| **other != name);
            let output = module.cluster_name.as_ref().filter(|(own, _)| *own == name);
            let output = output.map(|(_, file)| file);
            let made_by_kops = resources.iter().find(|one| is_made_by_kops(one));
            let is_output = output.is_some() || made_by_kops.is_some();
            if self.rendered.contains(&name) && !is_output {
                continue;
            }
            if is_output {
                self.rendered.insert(name.clone());
            }
            let cluster = self.get(name);
            let bodies = resources.iter().flat_map(|one| one.bodies.iter());
            let files = bodies.map(|(file, _)| file).chain(output);
            let names: BTreeSet<_> = files.map(|file| file.name.clone()).collect();
            cluster.files.splice(..0, names);
            cluster.other_cloud = other_cloud(&resources, module.other_cloud.as_ref());
            if cluster.other_cloud.is_none() {
                cluster.region = module.region.clone().or(root.region.clone());
            }
            // kops's files are those that read its data, whatever they are named.
            let all = || resources.iter().chain(&untagged).copied();
            let file_of = |one: &Resource| one.file().map(Arc::as_ptr);
            let mut of_kops = Vec::from_iter(all().filter(|one| one.has_kops_data()).map(file_of));
            let mut members = untagged.clone();
            members.retain(|one| of_kops.contains(&file_of(one)));
            members.extend(&resources);
            cluster.rendered = render(&members, &mut cluster.store)?;
            cluster.learn_store(&resources, cluster.rendered.config_base.clone());
            if cluster.is_kops_provider {
                let of_provider = module.store.clone().or(root.store.clone());
                cluster.store = cluster.store.take().or(of_provider);
                continue;
            }
            if std::ptr::eq(module, root) {
                let kinds = ["hcloud_load_balancer_network", "hcloud_network_subnet"];
                let own = members
                    .iter()
                    .filter(|one| kinds.contains(&one.kind.as_str()));
                cluster.address_resources = own.map(|one| one.address.clone()).collect();
            }
            // Between load balancers, the spec's class decides, and then kops's own file.
            let in_spec = cluster.rendered.spec.as_ref().and_then(|spec| spec.class);
            let mut balancers: Vec<_> = (resources.iter().copied())
                .filter_map(|one| Some((one, class(&one.kind, &one.attributes)?)))
                .filter(|(one, _)| kops::api_cluster_of(&one.attributes.tags()).is_some())
                .collect();
            let rank = |(one, class): &(&Resource, Class)| {
                (Some(*class) != in_spec, !of_kops.contains(&file_of(one)))
            };
            balancers.sort_by_key(rank);
            cluster.declared = balancers.first().map(|first| Declared {
                address: first.0.address.clone(),
                class: first.1,
                listeners: listeners.of(first.0),
                has_twin: balancers.get(1).map(rank) == Some(rank(first)),
            });
            let balancer = balancers.first().map(|(one, _)| *one);
            of_kops.extend(balancer.map(file_of));
            let first = balancer.or(made_by_kops.or(resources.first()).copied());
            let Some(main) = output.or(first.and_then(Resource::file)) else {
                continue;
            };
            let folder = contents.source_of(&main.folder);
            (cluster.is_copy, cluster.folder) = (overwritten_by(&folder).is_some(), Some(folder));
            if is_output && !module.files.is_empty() {
                let own = all().filter(|one| of_kops.contains(&file_of(one)));
                let own = own.cloned().collect();
                let output = KopsOutput::read(module, main, own, &cluster.rendered, other);
                cluster.output = Some(Arc::new(output));
            }
        }
        Ok(())
    }

    fn add_state(&mut self, state: &[Resource]) -> Result<(), String> {
        let listeners = Listeners::among(state);
        let provider_store = self
            .contents
            .modules
            .iter()
            .find_map(|module| module.store.clone());
        for (name, resources) in by_cluster(state) {
            let cluster = self.get(name);
            if cluster.declared.is_none() {
                cluster.other_cloud = other_cloud(&resources, cluster.other_cloud.as_ref());
            }
            let render = render(&resources, &mut cluster.store)?;
            cluster.learn_store(
                &resources,
                cluster
                    .rendered
                    .config_base
                    .clone()
                    .or(render.config_base.clone()),
            );
            if cluster.is_kops_provider {
                cluster.store = cluster.store.take().or(provider_store.clone());
                cluster.folder = None;
            }
            let balancers = resources
                .iter()
                .filter_map(|resource| load_balancer(resource, &listeners));
            cluster.applied = Applied::State {
                load_balancers: balancers.collect(),
                render: render.into(),
            };
            for resource in resources {
                cluster.learn_location(resource);
            }
        }
        let known = self.found.keys().chain(&self.contents.cluster_name_output);
        for (name, cloud, address) in cloud::addresses(state, known) {
            let cluster = self.get(name);
            cluster.other_cloud = Some(cloud);
            cluster.cloud_addresses.push(address);
            if cluster.applied_render().is_none() {
                cluster.applied = Applied::State {
                    load_balancers: Vec::new(),
                    render: Box::default(),
                };
            }
        }
        Ok(())
    }
}

impl TerraformCluster {
    pub(super) fn blank(name: ClusterName, contents: &Contents) -> Self {
        Self {
            name,
            files: Vec::from_iter(contents.state_source.clone()),
            other_cloud: None,
            cloud_addresses: Vec::new(),
            region: None,
            account: None,
            vpc: None,
            store: None,
            folder: None,
            is_copy: false,
            workdir: contents.workdir.clone(),
            program: contents.program.clone(),
            is_kops_provider: false,
            skipped: contents.skipped.clone(),
            declared: None,
            address_resources: Vec::new(),
            rendered: Render::default(),
            output: None,
            applied: match (&contents.state, &contents.state_error, &contents.backend) {
                (Some(_), ..) => Applied::Nothing,
                (_, Some(error), _) => Applied::Unreadable(error.clone()),
                (.., Backend::Unknown) => Applied::Unknown,
                (.., Backend::Local(_)) => Applied::NoStateFile,
                (.., Backend::Remote(kind)) => Applied::Remote(kind.clone()),
            },
            attachments: Attachments::default(),
            plan: None,
        }
    }

    pub(crate) fn applied_load_balancers(&self) -> &[LoadBalancer] {
        match &self.applied {
            Applied::State { load_balancers, .. } => load_balancers,
            _ => &[],
        }
    }

    /// What the state says was handed to nodes.
    pub(crate) fn applied_render(&self) -> Option<&Render> {
        match &self.applied {
            Applied::State { render, .. } => Some(render),
            _ => None,
        }
    }

    /// Takes the state store from a `kops_cluster`. On another cloud it takes it from the user
    /// data, since `aws_s3_object` stands for several kinds of store there.
    fn learn_store(&mut self, resources: &[&Resource], in_user_data: Option<String>) {
        let base = if let Some(resource) = resources.iter().find(|one| one.kind == PROVIDER_CLUSTER)
        {
            self.is_kops_provider = true;
            resource.attributes.config_base().map(str::to_owned)
        } else if self.other_cloud.is_some() {
            in_user_data.or_else(|| cloud::config_base(resources))
        } else {
            None
        };
        if let Some(base) = base
            && !base.contains("${")
            && let Some((store, _)) = base.trim_end_matches('/').rsplit_once('/')
        {
            self.store = Some(store.to_owned());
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
            .and_then(|name| name.parse::<Host>().ok());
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

fn load_balancer(resource: &Resource, listeners: &Listeners<'_>) -> Option<LoadBalancer> {
    let attributes = &resource.attributes;
    Some(LoadBalancer {
        id: LoadBalancerId::Resource {
            address: resource.address.clone(),
            name: attributes.name(),
        },
        class: class(&resource.kind, attributes)?,
        host: attributes.text("dns_name")?.parse().ok()?,
        tags: attributes.tags(),
        listeners: listeners.of(resource),
        vpc: attributes.text("vpc_id").map(str::to_owned),
        is_internal: attributes.is_true("internal"),
        created: None,
        failed: false,
        instances: Vec::new(),
    })
}
