//! Finds the API nodes for `--via`, and reads each one's certificate.

use std::collections::BTreeSet;

use futures_util::future::join_all;

use super::{NodeState, Observation, Observer, ProbedEntry};
use crate::model::{LoadBalancer, NodeTarget, Via};
use crate::sources::aws::unmanaged_remedy;
use crate::sources::kube::{Access, Verified, VerifiedAccess, api_nodes};
use crate::sources::kubeconfig::Origin;
use crate::sources::node::{Link, Node, Transport};
use crate::support::error::{Error, ErrorKind, Result};

const NAME_THEM: &str = "Name the nodes with --node.";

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
        }
    }

    pub(crate) async fn nodes(
        &self,
        seen: &Observation,
        search: NodeSearch,
    ) -> Result<Vec<NodeState>> {
        let read = |node: Node| async move {
            let look = async {
                let file = node.inspect(self.link()).await?;
                let served = node.served(self.link(), file.port).await?;
                Ok((file, served))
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
        let nodes = Box::pin(self.find_nodes(seen, search)).await?;
        Ok(join_all(nodes.into_iter().map(read)).await)
    }

    async fn find_nodes(&self, seen: &Observation, search: NodeSearch) -> Result<Vec<Node>> {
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
            Via::Pod => {
                return Err(Error::new(
                    "--via pod",
                    "is not available",
                    "Use --via ssh.",
                ));
            }
            Via::Ssm => {
                let known = self.options.region.as_deref().or(seen.records.region());
                Transport::Ssm {
                    region: self.region_or_default(known).await?,
                }
            }
        };
        let mut targets = self.options.nodes.clone();
        if targets.is_empty() {
            let found = match &transport {
                Transport::Ssh { .. } => self.node_list(seen, search.servers).await?,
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
                    .map_err(|why| Error::new("--via", why, NAME_THEM))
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

    async fn node_list(
        &self,
        seen: &Observation,
        servers: Vec<Option<Verified>>,
    ) -> Result<Vec<String>> {
        let usable = |(client, server): (&ProbedEntry, Option<Verified>)| {
            let access = match (&client.entry.origin, self.inputs.kubeconfig.read()) {
                (Some(Origin::File(_)), Some(kubeconfig)) => Access::Kubeconfig {
                    files: kubeconfig.files(),
                    context: Some(client.entry.contexts.first()?.clone()),
                },
                _ if self.inputs.pod.is_some() => Access::ServiceAccount,
                // What is piped in or kept in a Secret never gets to run its exec plugin.
                _ => return None,
            };
            Some((access, server?))
        };
        let (access, server) = seen.clients.iter().zip(servers).find_map(usable).ok_or_else(|| {
            let cause =
                "the node list needs a kubeconfig file with credentials, and an API that verifies";
            Error::new("--via ssh", cause, NAME_THEM)
        })?;
        let hosts = api_nodes(
            &VerifiedAccess::new(access, &server),
            self.options.network.timeout(),
        )
        .await;
        let hosts = hosts.map_err(|error| Error {
            remedy: format!("{} {NAME_THEM}", error.remedy),
            ..error
        })?;
        let hosts = BTreeSet::from_iter(hosts.into_iter().filter_map(|node| node.address));
        Ok(hosts.iter().map(ToString::to_string).collect())
    }
}
