//! What a client meets at an address: name resolution, a proxy, and the chain that is served.
//!
//! A probe judges nothing and sends nothing but a handshake, so it never needs credentials.

mod dns;
mod hosts;
mod key_share;
mod proxy;
mod tls;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use dns::Resolver;
use futures_util::future::join_all;
pub(crate) use hosts::HostsLine;
pub(crate) use proxy::Proxy;
pub(crate) use tls::{Stream, served_chain, system_roots};
use tokio::net::TcpStream;

use crate::memo::Memo;
use crate::model::{Address, Host};
use crate::pki::{Certificate, Chain};

/// Enough to meet more than one node behind a load balancer's address.
pub(crate) const HANDSHAKES: usize = 4;
/// An NLB has one address for each zone and IP version; no sane answer has more than this.
const MAX_ADDRESSES: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Target {
    pub(crate) address: Address,
    pub(crate) server_name: Host,
    pub(crate) proxy: Option<Proxy>,
}

#[derive(Debug)]
pub(crate) struct Probe {
    pub(crate) target: Target,
    /// The line of the user's hosts file that answered for the name.
    pub(crate) hosts_line: Option<HostsLine>,
    pub(crate) outcome: Outcome,
}

#[derive(Debug)]
pub(crate) enum Outcome {
    Unresolvable(String),
    Unreachable(String),
    /// At least one handshake completed. Each different chain is listed once.
    Answered {
        chains: Vec<Chain>,
        silent: Vec<SocketAddr>,
    },
}

impl Probe {
    pub(crate) fn chains(&self) -> &[Chain] {
        match &self.outcome {
            Outcome::Answered { chains, .. } => chains,
            _ => &[],
        }
    }
}

/// Probes each target once, for every check that asks.
pub(crate) struct Prober {
    resolver: Resolver,
    timeout: Duration,
    done: Memo<Target, Arc<Probe>>,
}

impl Prober {
    pub(crate) fn new(resolver: Resolver, timeout: Duration) -> Self {
        Self {
            resolver,
            timeout,
            done: Memo::default(),
        }
    }

    /// `roots` are what an `https://` proxy must verify against before it is told anything.
    pub(crate) async fn probe(&self, target: Target, roots: &[Certificate]) -> Arc<Probe> {
        self.done
            .get(target.clone(), self.probe_afresh(target, roots, HANDSHAKES))
            .await
    }

    pub(crate) async fn probe_afresh(
        &self,
        target: Target,
        roots: &[Certificate],
        handshakes: usize,
    ) -> Arc<Probe> {
        // Behind a proxy it is the proxy that resolves the name.
        let first_hop = target
            .proxy
            .as_ref()
            .map_or(&target.address, |proxy| &proxy.address);
        let (hosts_line, outcome) = match (
            self.resolver.resolve(&first_hop.host, self.timeout).await,
            &target.proxy,
        ) {
            (Err(why), None) => (None, Outcome::Unresolvable(why)),
            (Err(why), Some(proxy)) => (
                None,
                Outcome::Unreachable(format!("proxy {proxy} does not resolve: {why}")),
            ),
            (Ok(answer), _) => {
                let ips = answer.ips.iter().take(MAX_ADDRESSES);
                let sockets =
                    ips.flat_map(|ip| vec![SocketAddr::new(*ip, first_hop.port); handshakes]);
                let outcome = self.shake_hands(&target, roots, sockets.collect()).await;
                (
                    answer.hosts_line.filter(|_| target.proxy.is_none()),
                    outcome,
                )
            }
        };
        Arc::new(Probe {
            target,
            hosts_line,
            outcome,
        })
    }

    async fn shake_hands(
        &self,
        target: &Target,
        roots: &[Certificate],
        sockets: Vec<SocketAddr>,
    ) -> Outcome {
        let attempt = |socket: SocketAddr| async move {
            let connect = || async move {
                let stream = TcpStream::connect(socket).await?;
                stream.set_nodelay(true)?;
                match &target.proxy {
                    Some(proxy) => proxy.tunnel(stream, &target.address, roots).await,
                    None => Ok(Box::new(stream) as tls::Stream),
                }
            };
            match tokio::time::timeout(self.timeout, served_chain(connect, &target.server_name))
                .await
            {
                Ok(result) => result.map_err(|error| error.to_string()),
                Err(_) => Err(format!(
                    "timed out after {}",
                    humantime::format_duration(self.timeout)
                )),
            }
        };
        let results = join_all(sockets.iter().copied().map(attempt)).await;
        let mut chains: Vec<Chain> = results.iter().flatten().cloned().collect();
        chains.sort_by(|a, b| a.leaf.der.cmp(&b.leaf.der));
        chains.dedup();
        let answered = |socket: &SocketAddr| {
            sockets
                .iter()
                .zip(&results)
                .any(|(s, r)| s == socket && r.is_ok())
        };
        let mut silent: Vec<_> = sockets
            .iter()
            .copied()
            .filter(|socket| !answered(socket))
            .collect();
        silent.dedup();
        match results.into_iter().find_map(Result::err) {
            Some(why) if chains.is_empty() => Outcome::Unreachable(why),
            _ => Outcome::Answered { chains, silent },
        }
    }
}
