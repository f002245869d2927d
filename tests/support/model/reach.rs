//! Who reaches the API, and why another does not.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::cloud::{Balancer, CONTROLLER_PORT, Cloud, Group, Instance, Listener, Role};
use super::node::{Node, Route, yaml};
use crate::support::Cluster;

/// A client outside the cluster. It does not retry, so every target must suit it.
#[derive(Clone, Debug, PartialEq)]
pub struct Client {
    pub host: String,
    pub port: u16,
    pub server_name: Option<String>,
    /// The cluster's CAs that it trusts. With none, it trusts the public ones, which sign for ACM.
    pub cas: Vec<String>,
}

impl Client {
    pub fn of_kubeconfig(cluster: &Cluster, kubeconfig: &str) -> Option<Self> {
        let all = yaml(kubeconfig);
        let is_own = |entry: &&Value| entry["name"] == cluster.name();
        let entry = &all["clusters"].as_array()?.iter().find(is_own)?["cluster"];
        let server = url::Url::parse(entry["server"].as_str()?).ok()?;
        let bundle = entry["certificate-authority-data"].as_str().unwrap_or("");
        let bundle = String::from_utf8(BASE64_STANDARD.decode(bundle).ok()?).ok()?;
        let mut cas = ["own", "next", "other"].map(String::from).to_vec();
        cas.retain(|ca| bundle.contains(cluster.ca_named(ca).pem.trim()));
        Some(Self {
            host: server.host_str()?.to_owned(),
            port: server.port_or_known_default()?,
            server_name: entry["tls-server-name"].as_str().map(str::to_owned),
            cas,
        })
    }

    pub fn reaches(&self, cluster: &Cluster, cloud: &Cloud) -> Result<(), String> {
        let host = match cloud.records.get(&self.host) {
            Some(None) => return self.verifies(cluster, cloud.api_nodes().collect()),
            Some(Some(alias)) => alias,
            None => &self.host,
        };
        let mut hosts = cloud
            .cached_records
            .get(&self.host)
            .into_iter()
            .chain([host]);
        hosts.try_for_each(|host| self.reaches_through(cluster, cloud, host))
    }

    fn reaches_through(&self, cluster: &Cluster, cloud: &Cloud, host: &str) -> Result<(), String> {
        let balancer = cloud
            .balancer(host)
            .ok_or(format!("{host} does not resolve"))?;
        let listener = balancer.listeners.iter().find(|one| one.port == self.port);
        let listener = listener.ok_or(format!("{host} does not listen on {}", self.port))?;
        let targets = targets(cloud, balancer, listener)?;
        let is_on_acm_certificate = self.server_name.is_none() && self.host != balancer.host;
        match (
            listener.ends_tls,
            self.cas.is_empty() && is_on_acm_certificate,
        ) {
            (false, _) => self.verifies(cluster, targets),
            (true, true) => serve(&targets),
            (true, false) => Err(format!("{host} answers with its ACM certificate")),
        }
    }

    fn verifies(&self, cluster: &Cluster, nodes: Vec<&Node>) -> Result<(), String> {
        serve(&nodes)?;
        let name = self.server_name.as_ref().unwrap_or(&self.host);
        for certificate in nodes.iter().map(|node| &node.certificate) {
            if !self.cas.contains(&certificate.ca) || certificate.days < 0 {
                return Err("an API server's certificate is not trusted".into());
            } else if !certificate.sans.contains(name) && !cluster.default_names().contains(name) {
                return Err(format!("an API server's certificate lacks {name}"));
            }
        }
        Ok(())
    }
}

impl Group {
    /// Whether it has all its nodes, and each is Ready.
    pub fn is_ready(&self, cluster: &Cluster, cloud: &Cloud) -> Result<(), String> {
        if self.instances.len() < self.size {
            return Err("it lacks an instance".into());
        }
        self.instances
            .iter()
            .try_for_each(|instance| match self.role {
                Role::Node => instance.reaches(cluster, cloud),
                Role::ControlPlane | Role::ApiServer => serve(&[instance.node.as_ref()?]),
            })
    }
}

impl Instance {
    /// Whether this worker's Node is Ready. A worker that never had a way to the API has no Node.
    pub fn is_node_ready(&self, cluster: &Cluster, cloud: &Cloud) -> Option<bool> {
        let has_node = self.node.as_ref().ok()?.route != Route::Addresses(Vec::new());
        has_node.then(|| self.reaches(cluster, cloud).is_ok())
    }

    /// Whether this worker is Ready.
    pub fn reaches(&self, cluster: &Cluster, cloud: &Cloud) -> Result<(), String> {
        let node = self.node.as_ref()?;
        if node.has_expired() {
            return Err("its kubelet's certificate has expired".into());
        }
        let mut api_nodes: Vec<_> = cloud.api_nodes().collect();
        let internal_name = format!("api.internal.{}", cluster.name());
        match (&node.route, cloud.records.get(&internal_name)) {
            // Gossip ends with the last control plane node that runs it (`docs/gossip.md`).
            (Route::Gossip, _) => api_nodes.retain(|node| node.runs_gossip),
            (Route::HostedDns, Some(Some(host))) => {
                let balancer = cloud.balancer(host).ok_or(format!("{host} is gone"))?;
                api_nodes = through_https(cloud, balancer)?;
            }
            // Without that record, only API pods that started without `useForInternalApi` get one
            // (`pkg/model/awsmodel/dns.go`).
            (Route::HostedDns, _) => api_nodes.retain(|node| node.publishes_internal_name),
            (Route::Addresses(addresses), _) => api_nodes = at_addresses(cloud, node, addresses)?,
        }
        serve(&api_nodes).map_err(|cause| format!("by {:?}, {cause}", node.route))
    }
}

/// A worker with no address loops on "no such host", and one whose NLB was replaced is NotReady
/// (both observed).
fn at_addresses<'a>(
    cloud: &'a Cloud,
    worker: &Node,
    addresses: &[String],
) -> Result<Vec<&'a Node>, String> {
    let is_known = |one: &&Balancer| one.is_network && addresses.contains(&one.address);
    let balancer = cloud.balancers.iter().find(is_known);
    let balancer = balancer.ok_or(format!("no NLB has its addresses {addresses:?}"))?;
    let controller = balancer
        .listeners
        .iter()
        .find(|one| one.port == CONTROLLER_PORT);
    let controllers = targets(
        cloud,
        balancer,
        controller.ok_or("the NLB lacks kops-controller")?,
    )?;
    if worker.kops >= 36 {
        // It goes to port 443, even where ACM answers there (`nodeup/pkg/model/etc_hosts.go`).
        return through_https(cloud, balancer);
    }
    // It has no `tlsServerName`, so it verifies the address (`pkg/nodemodel/nodeupconfigbuilder.go`).
    match controllers
        .iter()
        .all(|node| node.certificate.sans.contains(&balancer.address))
    {
        true => Ok(controllers),
        false => Err("kops-controller's certificate lacks the NLB's address".into()),
    }
}

fn through_https<'a>(cloud: &'a Cloud, balancer: &Balancer) -> Result<Vec<&'a Node>, String> {
    let listener = balancer.https().filter(|listener| !listener.ends_tls);
    targets(
        cloud,
        balancer,
        listener.ok_or("port 443 answers with the ACM certificate")?,
    )
}

fn targets<'a>(
    cloud: &'a Cloud,
    balancer: &Balancer,
    listener: &Listener,
) -> Result<Vec<&'a Node>, String> {
    let healthy = cloud.healthy_targets(balancer, listener);
    match healthy.is_empty() {
        true => Err(format!("{} has no healthy target", balancer.host)),
        false => Ok(healthy),
    }
}

fn serve(nodes: &[&Node]) -> Result<(), String> {
    if nodes.is_empty() {
        Err("there is no API server".into())
    } else if nodes.iter().any(|node| node.has_expired()) {
        Err("an API server's etcd client certificate has expired".into())
    } else {
        Ok(())
    }
}
