//! Finds the API nodes for `--via`, and reads each one's certificate.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::join_all;

use super::{NodeState, NodeView, Observation, Observer, ProbedEntry};
use crate::model::api_node::{Node, Transport};
use crate::model::{Access, LoadBalancer, NodeTarget, Origin, PodAccess, VerifiedAccess, Via};
use crate::pki::Certificate;
use crate::sources::aws::unmanaged_remedy;
use crate::sources::kube::{DEFAULT_IMAGE, Verified, api_nodes};
use crate::sources::node::Link;
use crate::sources::probe::HANDSHAKES;
use crate::support::error::{Error, ErrorKind, Result};
use crate::support::words::list;

const NAME_THEM: &str = "Name the nodes with --node.";
/// With this many batches of handshakes, a balancer that picks at random is all but sure to show each node.
const ROUNDS_PER_NODE: usize = 3;

/// Where to look for the nodes that `--node` does not name.
pub(crate) struct NodeSearch {
    pub(crate) via: Via,
    pub(crate) load_balancer: Option<LoadBalancer>,
    /// For each client, where its credentials can be sent safely.
    pub(crate) servers: Vec<Option<Verified>>,
}

impl Observer {
    pub(crate) fn link(&self) -> Link<'_> {
        Link {
            aws: &self.aws,
            timeout: self.options.network.timeout(),
            pods: None,
        }
    }

    pub(crate) async fn nodes(
        &self,
        seen: &Observation,
        search: NodeSearch,
    ) -> Result<Vec<NodeState>> {
        let transport = match search.via {
            Via::Ssh => {
                let absolute =
                    |path| std::fs::canonicalize(path).map_err(|error| Error::io(path, &error));
                Transport::Ssh {
                    config: self
                        .options
                        .ssh_config
                        .as_deref()
                        .map(absolute)
                        .transpose()?,
                }
            }
            Via::Pod => return Box::pin(self.nodes_for_pods(seen, search.servers)).await,
            Via::Ssm => {
                let known = self.options.region.as_deref().or(seen.records.region());
                Transport::Ssm {
                    region: self.region_or_default(known).await?,
                }
            }
        };
        let read = |node: Node| async move {
            let look = async {
                let file = node.inspect(self.link()).await?;
                let served = node.served(self.link(), file.port).await?;
                Ok(NodeView::Read(Box::new(file), served))
            };
            let seen = match (look.await, &node.transport) {
                (
                    Err(
                        error @ Error {
                            kind: ErrorKind::NotFound,
                            ..
                        },
                    ),
                    Transport::Ssm { region },
                ) => Err(Error {
                    remedy: unmanaged_remedy(region, Some(seen.name())),
                    ..error
                }),
                (result, _) => result,
            };
            NodeState { seen, node }
        };
        let nodes = Box::pin(self.find_nodes(seen, search, transport)).await?;
        Ok(join_all(nodes.into_iter().map(read)).await)
    }

    async fn find_nodes(
        &self,
        seen: &Observation,
        search: NodeSearch,
        transport: Transport,
    ) -> Result<Vec<Node>> {
        let mut targets = self.options.nodes.clone();
        if targets.is_empty() {
            let found = match &transport {
                Transport::Ssh { .. } | Transport::Pod(_) => {
                    let listed = self.node_addresses(seen, search.servers).await;
                    listed.map_err(|error| Error {
                        remedy: format!("{} {NAME_THEM}", error.remedy),
                        ..error
                    })?
                }
                Transport::Ssm { region } => {
                    let balancer = search.load_balancer.as_ref().ok_or_else(|| {
                        Error::new("--via ssm", "AWS shows no API load balancer", NAME_THEM)
                            .with_kind(ErrorKind::NotFound)
                    })?;
                    self.aws.targets(region, balancer).await?
                }
            };
            let parse = |name: &String| {
                name.parse::<NodeTarget>()
                    .map_err(|why| Error::new(format!("node {name:?}"), why, NAME_THEM))
            };
            targets = found.iter().map(parse).collect::<Result<_>>()?;
        }
        let mut nodes = Vec::new();
        for node in targets.into_iter().map(|target| Node {
            target,
            transport: transport.clone(),
        }) {
            if !nodes.contains(&node) {
                nodes.push(node);
            }
        }
        if nodes.is_empty() {
            return Err(Error::new("--via", "no API node was found", NAME_THEM)
                .with_kind(ErrorKind::NotFound));
        }
        Ok(nodes)
    }

    async fn node_addresses(
        &self,
        seen: &Observation,
        servers: Vec<Option<Verified>>,
    ) -> Result<Vec<String>> {
        let (access, _) = self.verified_access(seen, servers, "--via ssh")?;
        let nodes = api_nodes(&access, self.options.network.timeout()).await?;
        let hosts = BTreeSet::from_iter(nodes.into_iter().filter_map(|node| node.address));
        Ok(hosts.iter().map(ToString::to_string).collect())
    }

    /// Makes no pod. It goes by the node list, and by what the load balancer's servers present.
    async fn nodes_for_pods(
        &self,
        seen: &Observation,
        servers: Vec<Option<Verified>>,
    ) -> Result<Vec<NodeState>> {
        let (api, server) = self.verified_access(seen, servers, "--via pod")?;
        let listed = api_nodes(&api, self.options.network.timeout()).await?;
        let names = Vec::from_iter(listed.iter().map(|node| node.name.as_str()));
        if names.is_empty() {
            let cause = "no node in the node list has the label of an API node";
            let remedy =
                "Wait until the control plane has registered, or use --via ssh or --via ssm.";
            return Err(Error::new("--via pod", cause, remedy).with_kind(ErrorKind::NotFound));
        }
        let named = &self.options.nodes;
        if let Some(unknown) = named.iter().find(|node| !names.contains(&node.as_str())) {
            let cause = format!("no API node is called {unknown}");
            let remedy = format!(
                "With --via pod, it takes one of these names: {}.",
                list(&names)
            );
            return Err(Error::new("--node", cause, remedy));
        }
        let served: Arc<[_]> = self
            .certificates_behind(seen, &server, names.len())
            .await
            .into();
        let image = self
            .options
            .pod_image
            .as_deref()
            .unwrap_or(DEFAULT_IMAGE)
            .to_owned();
        let transport = Transport::Pod(Box::new(PodAccess { api, image }));
        let state = |name: &&str| {
            let target = name.parse().map_err(|why| {
                Error::new(format!("node {name:?}"), why, "Use --via ssh or --via ssm.")
            })?;
            Ok(NodeState {
                node: Node {
                    target,
                    transport: transport.clone(),
                },
                seen: Ok(NodeView::Listed {
                    served: Arc::clone(&served),
                    api_nodes: names.len(),
                }),
            })
        };
        let is_wanted =
            |name: &&&str| named.is_empty() || named.iter().any(|node| node.as_str() == **name);
        names.iter().filter(is_wanted).map(state).collect()
    }

    /// Each node has a certificate of its own, so this connects again until it has met `count` of them.
    async fn certificates_behind(
        &self,
        seen: &Observation,
        server: &Verified,
        count: usize,
    ) -> Vec<Certificate> {
        let Some(first) = seen
            .probes()
            .find(|probe| probe.target.address == server.address)
        else {
            return Vec::new();
        };
        let mut leaves = Vec::from_iter(first.chains().iter().map(|chain| chain.leaf.clone()));
        for _ in 0..ROUNDS_PER_NODE * count {
            if leaves.len() >= count {
                break;
            }
            let probe = self
                .prober
                .probe_afresh(first.target.clone(), &server.cas, HANDSHAKES)
                .await;
            for chain in probe.chains() {
                if !leaves.contains(&chain.leaf) {
                    leaves.push(chain.leaf.clone());
                }
            }
        }
        leaves
    }

    /// The first client whose credentials can be used, and where they can be sent safely.
    fn verified_access(
        &self,
        seen: &Observation,
        servers: Vec<Option<Verified>>,
        flag: &str,
    ) -> Result<(VerifiedAccess, Verified)> {
        let usable = |(client, server): (&ProbedEntry, Option<Verified>)| {
            let access = match (&client.entry.origin, self.inputs.kubeconfig.read()) {
                (Some(Origin::File(_)), Some(kubeconfig)) => Access::Kubeconfig {
                    files: kubeconfig.files(),
                    context: Some(client.entry.contexts.first()?.clone()),
                },
                // What is piped in or kept in a Secret never gets to run its exec plugin.
                _ => self.inputs.pod.as_ref().map(|_| Access::ServiceAccount)?,
            };
            server.map(|server| (VerifiedAccess::new(access, &server), server))
        };
        seen.clients.iter().zip(servers).find_map(usable).ok_or_else(|| {
            let cause = "the node list needs a kubeconfig file with credentials, and an API that verifies";
            let remedy = "A kubeconfig from stdin or from a Secret is not used for this, nor is an API whose certificate has expired.";
            Error::new(flag, cause, remedy)
        })
    }
}
