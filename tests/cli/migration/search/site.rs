//! A cluster with its clients at one point, and what makes two such points the same.

use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::support::Cluster;
use crate::support::model::{Cloud, KUBECTL, Model, Node, Role, Route};

#[derive(Clone)]
pub struct Site {
    pub model: Model,
    pub kubeconfig: String,
}

/// A site without its numbers: the template versions, the instances' ids, and which NLB it is. So a
/// search ends, however often the operator takes a new image or makes the NLB again.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Shape {
    /// What Terraform's state has.
    pub applied: String,
    /// What AWS and a handshake show too.
    pub running: String,
    pub kubectl: String,
    /// What the list of Nodes shows.
    pub nodes: String,
    /// What no source of kopsan's shows.
    hidden: String,
}

impl Site {
    /// Gives every launch template the same version, so that more plans are alike.
    pub fn tidy(&mut self) {
        let cloud = &mut self.model.cloud;
        for group in &mut cloud.groups {
            let current = std::mem::replace(&mut group.version, 2);
            (group.instances.iter_mut())
                .for_each(|one| one.version = 1 + u64::from(one.version == current));
        }
        for attributes in cloud.state.values_mut() {
            for pointer in ["/latest_version", "/launch_template/0/version"] {
                attributes
                    .pointer_mut(pointer)
                    .into_iter()
                    .for_each(|version| *version = 2.into());
            }
        }
        self.model.harms.clear();
    }

    /// A changed kubeconfig, with a placeholder for each host, so that it fits every site of this shape.
    pub fn without_hosts(&self, kubeconfig: String) -> Option<String> {
        let hide = |text: String, (placeholder, host): (_, &str)| text.replace(host, placeholder);
        (kubeconfig != self.kubeconfig).then(|| self.hosts().fold(kubeconfig, hide))
    }

    pub fn with_hosts(&self, kubeconfig: &str) -> String {
        let fill = |text: String, (placeholder, host): (_, &str)| text.replace(placeholder, host);
        self.hosts().fold(kubeconfig.to_owned(), fill)
    }

    /// The hosts that differ between sites of one shape. The entry's own may be of a deleted NLB.
    fn hosts(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let of_class = |class| self.model.cloud.of_class(class).map(|one| &one.host);
        let hosts = [
            ("@NLB@", of_class("Network")),
            ("@CLASSIC@", of_class("Classic")),
            (
                "@OWN@",
                self.model.clients.get(KUBECTL).map(|one| &one.host),
            ),
        ];
        hosts
            .into_iter()
            .filter_map(|(placeholder, host)| Some((placeholder, host?.as_str())))
    }

    /// Without `has_clients`, it leaves out the clients but kubectl.
    pub fn shape(&self, cluster: &Cluster, has_clients: bool) -> Shape {
        let cloud = &self.model.cloud;
        let [mut applied, mut running, mut kubectl, mut nodes, mut hidden] =
            [const { String::new() }; 5];
        let spec = &cloud.store[&format!("{}/cluster-completed.spec", cluster.name())];
        write!(
            applied,
            "{:x} ",
            hash(&(Vec::from_iter(cloud.state.keys()), spec))
        )
        .unwrap();
        for (name, host) in &cloud.records {
            let side = if name.starts_with("api.") {
                &mut applied
            } else {
                &mut kubectl
            };
            write!(
                side,
                "{name}={} ",
                kind(cloud, host.as_deref().unwrap_or(""))
            )
            .unwrap();
        }
        for balancer in &cloud.balancers {
            write!(
                running,
                "{}={:?} ",
                kind(cloud, &balancer.host),
                balancer.health
            )
            .unwrap();
        }
        for group in &cloud.groups {
            let next = Node::boot(cluster, &group.user_data, &cloud.store);
            let lists = [&group.load_balancers, &group.target_groups].map(Vec::len);
            let lists = (lists, cloud.deleted_balancer(group).is_some());
            write!(applied, "{lists:?}{} ", node(cloud, &next)).unwrap();
            for one in &group.instances {
                let booted = node(cloud, &one.node);
                let served = if group.role == Role::Node {
                    ""
                } else {
                    &booted
                };
                write!(running, "{served}v{} ", one.version).unwrap();
                write!(hidden, "{booted} ").unwrap();
                write!(nodes, "{} ", one.is_cordoned).unwrap();
                if group.role == Role::Node {
                    write!(nodes, "{:?} ", one.is_node_ready(cluster, cloud)).unwrap();
                }
            }
        }
        let clients = self.model.clients.iter();
        for (name, client) in clients.filter(|one| has_clients || *one.0 == KUBECTL) {
            let side = if *name == KUBECTL {
                &mut kubectl
            } else {
                &mut hidden
            };
            write!(
                side,
                "{}/{} ",
                kind(cloud, &client.host),
                client.server_name.is_some()
            )
            .unwrap();
        }
        hidden.extend(cloud.cached_records.values().map(|host| kind(cloud, host)));
        Shape {
            running: format!("{applied}| {running}"),
            applied,
            kubectl,
            nodes,
            hidden,
        }
    }
}

pub fn hash(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// What a name or an address leads to.
fn kind(cloud: &Cloud, name: &str) -> &'static str {
    match cloud
        .balancers
        .iter()
        .find(|one| one.host == name || one.address == name)
    {
        Some(one) if one.is_network => "nlb",
        Some(_) => "classic",
        None if name.ends_with(".amazonaws.com") || name.starts_with("172.") => "gone",
        None => "record",
    }
}

fn node(cloud: &Cloud, node: &Result<Node, String>) -> String {
    let Ok(node) = node else {
        return "(fails)".into();
    };
    let kinds = |names: &[String]| {
        let mut kinds = Vec::from_iter(names.iter().map(|name| kind(cloud, name)));
        kinds.sort_unstable();
        kinds.join("+")
    };
    let route = match &node.route {
        Route::Addresses(addresses) => kinds(addresses),
        other => format!("{other:?}"),
    };
    format!("({} by {route})", kinds(&node.certificate.sans))
}
