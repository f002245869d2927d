//! What exists in AWS.

use std::collections::BTreeMap;

use super::hcl::{Files, Instances};
use super::node::{Node, Route};
use super::provider::of_kind;
use crate::support::Cluster;

#[derive(Clone, Default)]
pub struct Cloud {
    pub balancers: Vec<Balancer>,
    pub groups: Vec<Group>,
    /// The load balancer's host that each DNS name leads to. `None` stands for the API nodes.
    pub records: BTreeMap<String, Option<String>>,
    /// Where a record led before it moved. Resolvers keep an alias's answer for a minute.
    pub cached_records: BTreeMap<String, String>,
    /// kops's state store.
    pub store: Files,
    /// Terraform's state.
    pub state: Instances,
    /// The host of the first load balancer that is made, unless one has been made already.
    pub first_host: Option<String>,
    pub balancers_made: u8,
    pub instances_made: usize,
}

#[derive(Clone, Debug)]
pub struct Balancer {
    pub name: String,
    pub host: String,
    pub is_network: bool,
    pub is_internal: bool,
    /// Its address in the VPC, and the one at which its stand-in listens.
    pub address: String,
    pub loopback: String,
    pub listeners: Vec<Listener>,
    pub health: Health,
    /// Its security group has no rule for one direction, so it passes nothing on.
    pub is_closed: bool,
}

/// A new load balancer has no healthy target for minutes (`permalinks/acm_nlb.md`), and each of its
/// target groups gets one in its own time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Health {
    Starting,
    /// kops-controller's target group has none yet.
    ApiOnly,
    Whole,
}

#[derive(Clone, Debug)]
pub struct Listener {
    pub port: u16,
    pub ends_tls: bool,
    /// `None` on a Classic load balancer, which groups list by its name.
    pub target_group: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    ControlPlane,
    ApiServer,
    Node,
}

#[derive(Clone, Debug)]
pub struct Group {
    pub name: String,
    pub instance_group: String,
    pub role: Role,
    pub tags: Vec<(String, String)>,
    pub size: usize,
    pub load_balancers: Vec<String>,
    pub target_groups: Vec<String>,
    /// The launch template's version, and its user data.
    pub version: u64,
    pub user_data: String,
    pub instances: Vec<Instance>,
}

#[derive(Clone, Debug)]
pub struct Instance {
    pub id: String,
    pub version: u64,
    /// What it booted with, or why nodeup failed.
    pub node: Result<Node, String>,
    pub is_cordoned: bool,
}

pub const CONTROLLER_PORT: u16 = 3988;

impl Cloud {
    pub fn balancer(&self, host: &str) -> Option<&Balancer> {
        self.balancers.iter().find(|one| one.host == host)
    }

    /// kops looks a load balancer up in the API of the spec's class (`upup/pkg/fi/cloudup/awsup`).
    pub fn of_class(&self, class: &str) -> Option<&Balancer> {
        self.balancers.iter().find(|one| match one.is_network {
            true => class == "Network",
            false => class == "Classic",
        })
    }

    pub fn instances(&self) -> impl Iterator<Item = (&Group, &Instance)> {
        let groups = self.groups.iter();
        groups.flat_map(|group| group.instances.iter().map(move |one| (group, one)))
    }

    pub fn instances_mut(&mut self) -> impl Iterator<Item = &mut Instance> {
        self.groups
            .iter_mut()
            .flat_map(|group| &mut group.instances)
    }

    pub fn workers(&self) -> impl Iterator<Item = &Instance> {
        let workers = self
            .instances()
            .filter(|(group, _)| group.role == Role::Node);
        workers.map(|(_, instance)| instance)
    }

    pub fn api_nodes(&self) -> impl Iterator<Item = &Node> {
        let all = self
            .instances()
            .filter(|(group, _)| group.role != Role::Node);
        all.filter_map(|(_, instance)| instance.node.as_ref().ok())
    }

    /// The instances that a listener forwards to, healthy or not.
    pub fn targets(&self, balancer: &Balancer, listener: &Listener) -> Vec<&Instance> {
        let is_attached = |group: &Group| match &listener.target_group {
            Some(arn) => group.target_groups.contains(arn),
            None => group.load_balancers.contains(&balancer.name),
        };
        let attached = self.instances().filter(|(group, _)| is_attached(group));
        attached.map(|(_, instance)| instance).collect()
    }

    pub fn healthy_targets(&self, balancer: &Balancer, listener: &Listener) -> Vec<&Node> {
        let targets = self.targets(balancer, listener).into_iter();
        let nodes = targets.filter_map(|instance| instance.node.as_ref().ok());
        nodes.filter(|_| balancer.checks_pass(listener)).collect()
    }

    /// A Classic load balancer or a target group that the group lists, and that no longer exists.
    pub fn deleted_balancer<'a>(&self, group: &'a Group) -> Option<&'a String> {
        let classic = self.of_class("Classic").map(|balancer| &balancer.name);
        let target_groups = self.target_groups();
        let mut names = group.load_balancers.iter();
        let mut arns = group.target_groups.iter();
        (names.find(|name| Some(*name) != classic))
            .or(arns.find(|arn| !target_groups.contains(&arn.as_str())))
    }

    pub fn target_groups(&self) -> Vec<&str> {
        let all = of_kind(&self.state, "aws_lb_target_group");
        all.filter_map(|one| one["arn"].as_str()).collect()
    }

    /// Why a worker that started now would never join. Gossip finds its peers through EC2, which
    /// the workers' IAM policy must allow (`pkg/model/iam/iam_builder.go`).
    pub fn why_no_worker_boots(&self, cluster: &Cluster) -> Option<String> {
        let workers = self.groups.iter().find(|group| group.role == Role::Node)?;
        let mut policies = of_kind(&self.state, "aws_iam_role_policy");
        let finds_peers =
            policies.any(|one| one["policy"].to_string().contains("ec2:DescribeInstances"));
        match Node::boot(cluster, &workers.user_data, &self.store) {
            Ok(node) if node.route == Route::Gossip && !finds_peers => {
                Some("it may not look for its peers".into())
            }
            booted => booted.err(),
        }
    }

    /// An apply that changes nothing but the image, and so gives each launch template a new version.
    pub fn take_new_image(&mut self) {
        self.groups.iter_mut().for_each(|group| group.version += 1);
        for attributes in self.state.values_mut() {
            for pointer in ["/latest_version", "/launch_template/0/version"] {
                if let Some(version) = attributes.pointer_mut(pointer) {
                    *version = (version.as_u64().unwrap() + 1).into();
                }
            }
        }
    }

    /// Each group starts the instances that it lacks. AWS starts none in a group that lists a deleted
    /// load balancer (kops issue 6332, terraform-provider-aws issue 39594).
    pub fn fill_groups(&mut self, cluster: &Cluster) {
        for index in 0..self.groups.len() {
            let is_blocked = self.deleted_balancer(&self.groups[index]).is_some();
            let group = &mut self.groups[index];
            while !is_blocked && group.instances.len() < group.size {
                self.instances_made += 1;
                group.instances.push(Instance {
                    id: format!("i-{:017x}", self.instances_made),
                    version: group.version,
                    node: Node::boot(cluster, &group.user_data, &self.store),
                    is_cordoned: false,
                });
            }
        }
    }
}

impl Balancer {
    pub fn checks_pass(&self, listener: &Listener) -> bool {
        let needed = match listener.port {
            CONTROLLER_PORT => Health::Whole,
            _ => Health::ApiOnly,
        };
        self.health >= needed && !self.is_closed
    }

    /// The listener that hands a client's TLS to the API servers.
    pub fn passthrough(&self) -> Option<&Listener> {
        (self.listeners.iter()).find(|one| !one.ends_tls && one.port != CONTROLLER_PORT)
    }

    /// The listener that is port 443 in AWS. With an ACM certificate it ends TLS, and an NLB passes
    /// through on 8443 (`pkg/model/awsmodel/api_loadbalancer.go`).
    pub fn https(&self) -> Option<&Listener> {
        let ends_tls = self.listeners.iter().find(|one| one.ends_tls);
        ends_tls.or(self.passthrough())
    }
}
