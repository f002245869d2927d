//! What a client meets at an address: name resolution, a proxy, and the chain that is served.
//!
//! A probe judges nothing and sends nothing but a handshake, so it never needs credentials.

mod connector;
mod dns;
mod hosts;
mod limits;
mod proxy;
mod target;
mod tls;

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub(crate) use connector::Connector;
pub(crate) use dns::Resolver;
use dns::{Answer, NoAnswer};
use futures_util::future::join_all;
pub(crate) use hosts::HostsFile;
pub(crate) use limits::clusters_at_once;
pub(super) use limits::{reserve, within};
pub(crate) use tls::{Stream, served_chain, system_roots};

use crate::model::{Host, HostsLine, Target};
use crate::pki::{Certificate, Chain};
use crate::support::error::Error;
use crate::support::memo::Memo;

/// Enough to meet more than one node behind a load balancer's address.
pub(crate) const HANDSHAKES: usize = 4;
/// An NLB has one address for each zone and IP version; no sane answer has more than this.
const MAX_ADDRESSES: usize = 16;
/// What kops puts in a DNS record until dns-controller knows the address (`cloudup/dns.go`).
pub(crate) const PLACEHOLDERS: [IpAddr; 2] = [
    IpAddr::V4(Ipv4Addr::new(203, 0, 113, 123)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xdead, 0xadd, 0, 0, 0, 0, 0)),
];

#[derive(Debug)]
pub(crate) struct Probe {
    pub(crate) target: Target,
    /// What the name resolved to. Empty behind a proxy, which resolves the name itself.
    pub(crate) ips: Vec<IpAddr>,
    /// The line of the user's hosts file that answered for the name.
    pub(crate) hosts_line: Option<HostsLine>,
    pub(crate) outcome: ProbeOutcome,
}

#[derive(Debug)]
pub(crate) enum ProbeOutcome {
    Unresolvable(String),
    /// The name has only kops's placeholder address, which is never connected to.
    Placeholder,
    Unreachable(Unreachable, String),
    /// kopsan itself ran out of descriptors or threads. It says nothing about the cluster.
    NotProbed(Error),
    /// At least one handshake completed. Each different chain is listed once.
    Answered {
        chains: Vec<Chain>,
        /// The addresses that answered. Behind a proxy they are the proxy's.
        sockets: Vec<SocketAddr>,
        silent: Vec<SocketAddr>,
    },
}

/// Why no handshake completed. Where addresses fail in different ways, the first of these counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Unreachable {
    /// TCP connected, and was closed or reset before TLS completed.
    Closed,
    Refused,
    TimedOut,
    /// No route, a peer that does not speak TLS, or a proxy that fails.
    Other,
}

impl Probe {
    pub(crate) fn chains(&self) -> &[Chain] {
        match &self.outcome {
            ProbeOutcome::Answered { chains, .. } => chains,
            _ => &[],
        }
    }

    /// One connector for each address that answered. A connector accepts only a server that `cas` verify as `name`.
    pub(crate) fn connectors(&self, name: &Host, cas: &[Certificate]) -> Vec<Connector> {
        let ProbeOutcome::Answered { sockets, .. } = &self.outcome else {
            return Vec::new();
        };
        let target = Target {
            server_name: name.clone(),
            ..self.target.clone()
        };
        let connector = |socket: &SocketAddr| Connector::new(target.clone(), *socket, cas.to_vec());
        sockets.iter().map(connector).collect()
    }
}

/// Looks up each name and probes each target once, for every check that asks.
pub(crate) struct Prober {
    resolver: Resolver,
    timeout: Duration,
    lookups: Memo<Host, Result<Answer, NoAnswer>>,
    probes: Memo<Target, Arc<Probe>>,
}

impl Prober {
    pub(crate) fn new(resolver: Resolver, timeout: Duration) -> Self {
        Self {
            resolver,
            timeout,
            lookups: Memo::default(),
            probes: Memo::default(),
        }
    }

    /// A name's addresses, without connecting: none if DNS says that there is no such name, and
    /// `None` if the lookup failed for any other reason.
    pub(crate) async fn resolve(&self, host: &Host) -> Option<Vec<IpAddr>> {
        match self.lookup(host).await {
            Ok(answer) => Some(answer.ips),
            Err(NoAnswer::NoSuchName) => Some(Vec::new()),
            Err(NoAnswer::Unresolvable(_) | NoAnswer::NotAsked(_)) => None,
        }
    }

    /// `roots` are what an `https://` proxy must verify against before anything is sent to it.
    pub(crate) async fn probe(&self, target: Target, roots: &[Certificate]) -> Arc<Probe> {
        let key = target.clone();
        let probe = async {
            let lookup = self.lookup(&target.first_hop().host).await;
            Box::pin(self.connect(target, lookup, roots, HANDSHAKES)).await
        };
        self.probes.get(key, probe).await
    }

    /// Uses nothing that was seen earlier.
    pub(crate) async fn probe_afresh(
        &self,
        target: Target,
        roots: &[Certificate],
        handshakes: usize,
    ) -> Arc<Probe> {
        let host = &target.first_hop().host;
        let lookup = Box::pin(self.resolver.resolve(host, self.timeout)).await;
        Box::pin(self.connect(target, lookup, roots, handshakes)).await
    }

    async fn lookup(&self, host: &Host) -> Result<Answer, NoAnswer> {
        let lookup = async { Box::pin(self.resolver.resolve(host, self.timeout)).await };
        self.lookups.get(host.clone(), lookup).await
    }

    async fn connect(
        &self,
        target: Target,
        lookup: Result<Answer, NoAnswer>,
        roots: &[Certificate],
        handshakes: usize,
    ) -> Arc<Probe> {
        let outcome = match (&lookup, &target.proxy) {
            _ if PLACEHOLDERS.map(Some).contains(&target.address.host.ip()) => {
                ProbeOutcome::Placeholder
            }
            (Ok(answer), _) => self.sample(&target, &answer.ips, roots, handshakes).await,
            (Err(NoAnswer::NotAsked(error)), _) => ProbeOutcome::NotProbed(error.clone()),
            (Err(why), None) => ProbeOutcome::Unresolvable(why.reason().to_owned()),
            (Err(why), Some(proxy)) => ProbeOutcome::Unreachable(
                Unreachable::Other,
                format!("proxy {proxy} does not resolve: {}", why.reason()),
            ),
        };
        let (ips, hosts_line) = match (lookup, &target.proxy) {
            (Ok(answer), None) => (answer.ips, answer.hosts_line),
            _ => (Vec::new(), None),
        };
        Arc::new(Probe {
            target,
            ips,
            hosts_line,
            outcome,
        })
    }

    /// Makes that many `handshakes` with each of the `ips`, all at once.
    async fn sample(
        &self,
        target: &Target,
        ips: &[IpAddr],
        roots: &[Certificate],
        handshakes: usize,
    ) -> ProbeOutcome {
        let real = ips.iter().filter(|ip| !PLACEHOLDERS.contains(ip));
        let each = real.take(MAX_ADDRESSES).map(|ip| async {
            let socket = SocketAddr::new(*ip, target.first_hop().port);
            let attempts = (0..handshakes).map(|_| self.handshake(target, socket, roots));
            (socket, join_all(attempts).await)
        });
        let (mut chains, mut silent, mut failures) = (Vec::new(), Vec::new(), Vec::new());
        let mut sockets = Vec::new();
        for (socket, results) in join_all(each).await {
            match results.iter().all(Result::is_err) {
                true => silent.push(socket),
                false => sockets.push(socket),
            }
            for result in results {
                match result {
                    Ok(chain) => chains.push(chain),
                    // The node that was missed may be the one with the wrong certificate.
                    Err(error) if limits::is_exhaustion(&error) => {
                        return ProbeOutcome::NotProbed(limits::exhausted(&target.address, &error));
                    }
                    Err(error) => failures.push((Unreachable::of(&error), error.to_string())),
                }
            }
        }
        chains.sort_by(|a, b| a.leaf.der.cmp(&b.leaf.der));
        chains.dedup();
        match failures.into_iter().min() {
            _ if !chains.is_empty() => ProbeOutcome::Answered {
                chains,
                sockets,
                silent,
            },
            Some((how, why)) => ProbeOutcome::Unreachable(how, why),
            None => ProbeOutcome::Placeholder,
        }
    }

    async fn handshake(
        &self,
        target: &Target,
        socket: SocketAddr,
        roots: &[Certificate],
    ) -> io::Result<Chain> {
        let open = || target.open(socket, roots);
        let _descriptor = limits::reserve(1).await;
        let started = Instant::now();
        let chain = Box::pin(served_chain(open, &target.server_name));
        let result = limits::within(self.timeout, chain)
            .await
            .unwrap_or_else(|| {
                let limit = humantime::format_duration(self.timeout);
                let why = format!("timed out after {limit}");
                Err(io::Error::new(io::ErrorKind::TimedOut, why))
            });
        let (name, elapsed) = (&target.server_name, started.elapsed());
        match &result {
            Ok(chain) => tracing::info!(
                ?elapsed,
                "TLS to {socket} as {name}: certificate {}",
                chain.leaf.fingerprint()
            ),
            Err(error) => tracing::info!(?elapsed, "TLS to {socket} as {name}: {error}"),
        }
        result
    }
}

impl Unreachable {
    fn of(error: &io::Error) -> Self {
        use io::ErrorKind as Io;
        match error.kind() {
            Io::UnexpectedEof | Io::ConnectionReset | Io::ConnectionAborted | Io::BrokenPipe => {
                Self::Closed
            }
            Io::ConnectionRefused => Self::Refused,
            Io::TimedOut => Self::TimedOut,
            _ => Self::Other,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::TcpListener;

    use super::*;
    use crate::model::Address;

    fn prober(hosts: &str, timeout: Duration) -> Prober {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(hosts.as_bytes()).unwrap();
        let hosts = HostsFile::read(file.path()).unwrap();
        Prober::new(Resolver::new(None, Some(hosts)), timeout)
    }

    fn target(port: u16) -> Target {
        let host: Host = "api.test".parse().unwrap();
        Target {
            server_name: host.clone(),
            address: Address { host, port },
            proxy: None,
        }
    }

    /// The port of a server that treats each connection so.
    fn server(treat: fn(std::net::TcpStream)) -> u16 {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        std::thread::spawn(move || listener.incoming().flatten().for_each(treat));
        port
    }

    #[tokio::test]
    async fn each_way_to_be_unreachable_is_told_apart() {
        let unused = TcpListener::bind("127.0.0.1:0").unwrap().local_addr();
        let ends = server(|mut stream| drop(stream.read(&mut [0; 4096])));
        let resets = server(|mut stream| drop(stream.read(&mut [0; 1])));
        let speaks_http = server(|mut stream| {
            let _ = stream.read(&mut [0; 4096]);
            let _ = stream.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n");
        });
        for (port, seconds, expected) in [
            (unused.unwrap().port(), 60.0, Unreachable::Refused),
            (ends, 60.0, Unreachable::Closed),
            (resets, 60.0, Unreachable::Closed),
            (speaks_http, 60.0, Unreachable::Other),
            (server(std::mem::forget), 0.1, Unreachable::TimedOut),
        ] {
            let prober = prober("127.0.0.1 api.test", Duration::from_secs_f64(seconds));
            let probe = prober.probe(target(port), &[]).await;
            assert!(
                matches!(probe.outcome, ProbeOutcome::Unreachable(how, _) if how == expected),
                "{expected:?}: {probe:?}"
            );
            assert_eq!(probe.ips, [Ipv4Addr::LOCALHOST]);
            let resolved = prober.resolve(&probe.target.address.host).await;
            assert_eq!(resolved.as_ref(), Some(&probe.ips));
        }
    }
}
