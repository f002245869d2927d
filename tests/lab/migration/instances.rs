//! moto's instances, played from their user data and the node configuration in S3. An API node is a
//! real kube-apiserver. A worker is a request along the way that its configuration gives it.

use std::collections::BTreeMap;
use std::process::{Child, Stdio};

use super::balancers::Balancers;
use super::moto;
use super::request::Requester;
use crate::support::model::{Node, Role, Roll, Route};
use crate::support::{Cluster, Sandbox, api, eventually, write};

pub struct Instances<'a> {
    sandbox: &'a Sandbox,
    balancers: Balancers,
    requester: Requester,
    /// Those that every API server has.
    flags: String,
    api_nodes: BTreeMap<String, ApiNode>,
    workers: BTreeMap<String, Node>,
    pub api_nodes_started: usize,
}

struct ApiNode {
    node: Node,
    address: String,
    server: Child,
}

impl<'a> Instances<'a> {
    pub fn new(
        sandbox: &'a Sandbox,
        balancers: Balancers,
        requester: Requester,
        flags: String,
    ) -> Self {
        Self {
            sandbox,
            balancers,
            requester,
            flags,
            api_nodes: BTreeMap::new(),
            workers: BTreeMap::new(),
            api_nodes_started: 0,
        }
    }

    /// Boots those that moto has started, and waits until the API servers answer.
    pub fn boot(&mut self, cluster: &Cluster) {
        let (store, mut joining) = (moto::store(), Vec::new());
        for group in moto::cloud().groups {
            for moto::Instance { id, user_data, .. } in &group.instances {
                if self.api_nodes.contains_key(id) || self.workers.contains_key(id) {
                    continue;
                }
                let node = Node::boot(cluster, user_data, &store).unwrap();
                match group.role() {
                    Role::Node => {
                        joining.push(api::Node::new(id, "node"));
                        self.workers.insert(id.clone(), node);
                    }
                    Role::ControlPlane | Role::ApiServer => self.start_api_node(cluster, id, node),
                }
            }
        }
        for ApiNode { address, .. } in self.api_nodes.values() {
            eventually("an API server", || {
                std::thread::sleep(std::time::Duration::from_millis(100));
                let ready = self
                    .requester
                    .send(address, "kubernetes", "GET /readyz", "");
                ready
                    .and_then(|()| self.requester.get(address, "kubernetes"))
                    .is_ok()
            });
        }
        for node in joining {
            self.ask("POST /api/v1/nodes", &node.json().to_string());
        }
    }

    fn ask(&self, line: &str, body: &str) {
        let server = &self.api_nodes.values().next().unwrap().address;
        (self.requester.send(server, "kubernetes", line, body)).unwrap();
    }

    /// `kops rolling-update cluster`. An error says why it stopped.
    pub fn roll(&mut self, cluster: &Cluster, roll: &Roll) -> Result<(), String> {
        let mut groups = moto::cloud().groups;
        groups.sort_by_key(moto::Group::role);
        for group in &groups {
            for instance in &group.instances {
                if !roll.takes(
                    group.role(),
                    group.instance_group(),
                    instance.version != group.version,
                ) {
                    continue;
                }
                group.deregister(&instance.id)?;
                self.balancers.drain(&instance.id);
                if self.workers.remove(&instance.id).is_some() {
                    self.ask(&format!("DELETE /api/v1/nodes/{}", instance.id), "");
                }
                if let Some(mut old) = self.api_nodes.remove(&instance.id) {
                    old.server.kill().and_then(|()| old.server.wait()).unwrap();
                }
                moto::terminate(&instance.id);
                self.boot(cluster);
                self.workers_reach_the_api(cluster)?;
            }
        }
        Ok(())
    }

    pub fn workers_reach_the_api(&self, cluster: &Cluster) -> Result<(), String> {
        let addresses_of = |is_found: fn(&Node) -> bool| {
            let found = self.api_nodes.values().filter(|one| is_found(&one.node));
            Vec::from_iter(found.map(|one| one.address.clone()))
        };
        for (id, worker) in &self.workers {
            let addresses = match &worker.route {
                Route::Gossip => addresses_of(|node| node.runs_gossip),
                Route::HostedDns => addresses_of(|node| node.publishes_internal_name),
                Route::Addresses(addresses) => addresses.clone(),
            };
            let address = addresses
                .first()
                .ok_or(format!("worker {id} finds no API server"))?;
            self.requester
                .get(address, &format!("api.internal.{}", cluster.name()))?;
        }
        Ok(())
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.api_nodes
            .values()
            .map(|one| &one.node)
            .chain(self.workers.values())
    }

    fn start_api_node(&mut self, cluster: &Cluster, id: &str, node: Node) {
        self.api_nodes_started += 1;
        let address = format!("127.0.1.{}", self.api_nodes_started);
        let leaf = cluster.certificate(&node.certificate);
        write(self.sandbox.path(&format!("{id}.crt")), &leaf.pem);
        write(
            self.sandbox.path(&format!("{id}.key")),
            leaf.key.serialize_pem(),
        );
        let words = format!(
            "{} --bind-address={address} --etcd-servers=http://127.0.0.1:2379 \
             --tls-cert-file=~/{id}.crt --tls-private-key-file=~/{id}.key",
            self.flags
        );
        let mut command = self.sandbox.program("kube-apiserver", &words);
        let server = command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        self.balancers.add_node(id, &address);
        self.api_nodes.insert(
            id.to_owned(),
            ApiNode {
                node,
                address,
                server,
            },
        );
    }
}
