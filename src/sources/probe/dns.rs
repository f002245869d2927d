//! Name resolution. The system resolver gives the verdict, as it does for kubectl; when that is
//! no, hickory asks the name servers why.

use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::pin::pin;
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use std::{io, thread};

use hickory_resolver::TokioResolver;
use hickory_resolver::config::{ConnectionConfig, NameServerConfig, ResolveHosts, ResolverConfig};
use hickory_resolver::net::runtime::TokioRuntimeProvider;
use tokio::sync::{Semaphore, oneshot};

use super::hosts::HostsFile;
use super::limits::{exhausted, is_exhaustion, reserve, within};
use crate::model::{Host, HostsLine};
use crate::support::error::Error;
use crate::support::words::list;

/// An explanation is not worth a long wait.
const EXPLAINING: Duration = Duration::from_secs(1);
/// glibc keeps a socket for each of up to three name servers.
const SYSTEM_SOCKETS: u32 = 3;
/// hickory opens one for each record type and each repeat of a query.
const HICKORY_SOCKETS: u32 = 8;
/// A name server drops part of a larger burst, and a dropped query looks like a dead name.
static BURST: Semaphore = Semaphore::const_new(32);
/// A query that has had no answer for this long no longer counts toward the burst.
const BURST_TIME: Duration = Duration::from_millis(100);

#[derive(Debug)]
pub(crate) struct Resolver {
    /// Ask only this server, in place of the system resolver.
    server: Option<SocketAddr>,
    /// Whether the hosts file is kopsan's to apply, since the system resolver will not.
    applies_hosts: bool,
    hosts: OnceLock<HostsFile>,
}

#[derive(Clone)]
pub(super) struct Answer {
    /// Sorted, and never empty.
    pub(super) ips: Vec<IpAddr>,
    pub(super) hosts_line: Option<HostsLine>,
}

#[derive(Clone)]
pub(super) enum NoAnswer {
    /// DNS says NXDOMAIN.
    NoSuchName,
    Unresolvable(String),
    NotAsked(Error),
}

impl NoAnswer {
    pub(super) fn reason(&self) -> &str {
        match self {
            Self::NoSuchName => "DNS says NXDOMAIN",
            Self::Unresolvable(why) => why,
            Self::NotAsked(error) => &error.cause,
        }
    }
}

impl Resolver {
    /// Without a `server` or `hosts`, the system's are used.
    pub(crate) fn new(server: Option<SocketAddr>, hosts: Option<HostsFile>) -> Self {
        Self {
            server,
            applies_hosts: server.is_some() || hosts.is_some(),
            hosts: hosts.map(OnceLock::from).unwrap_or_default(),
        }
    }

    pub(super) async fn resolve(&self, host: &Host, timeout: Duration) -> Result<Answer, NoAnswer> {
        let Some(name) = host.name() else {
            return Ok(Answer {
                ips: host.ip().into_iter().collect(),
                hosts_line: None,
            });
        };
        let started = Instant::now();
        let lines = self.hosts.get_or_init(HostsFile::of_system).lines_for(name);
        let found = if self.applies_hosts && !lines.is_empty() {
            Ok(lines.iter().map(|line| line.ip).collect())
        } else if self.server.is_some() {
            self.ask_servers(name, timeout).await
        } else {
            self.ask_system(name, timeout).await
        };
        let result = match &found {
            Ok(ips) => list(ips),
            Err(no_answer) => no_answer.reason().to_owned(),
        };
        tracing::info!(elapsed = ?started.elapsed(), "lookup of {name}: {result}");
        let mut ips: Vec<IpAddr> = found?;
        ips.sort();
        ips.dedup();
        if ips.is_empty() {
            return Err(NoAnswer::Unresolvable("it has no address".to_owned()));
        }
        let is_override =
            |line: &HostsLine| !line.is_managed && !host.is_loopback() && ips.contains(&line.ip);
        Ok(Answer {
            hosts_line: lines.into_iter().find(is_override),
            ips,
        })
    }

    /// `getaddrinfo` cannot be cancelled. In tokio's pool of threads, calls that timed out would
    /// hold up the rest, and AWS's lookups too, so each gets a thread of its own.
    async fn ask_system(&self, name: &str, timeout: Duration) -> Result<Vec<IpAddr>, NoAnswer> {
        let sockets = reserve(SYSTEM_SOCKETS).await;
        let lookup = async {
            let (sender, receiver) = oneshot::channel();
            let query = (name.to_owned(), 0);
            thread::Builder::new().spawn(move || {
                let _ = sender.send(query.to_socket_addrs());
                drop(sockets);
            })?;
            receiver.await.map_err(io::Error::other)
        };
        let why = match paced(within(timeout, lookup)).await {
            Some(Ok(Ok(found))) => return Ok(found.map(|socket| socket.ip()).collect()),
            Some(Ok(Err(error))) if !is_exhaustion(&error) => {
                match self.ask_servers(name, timeout.min(EXPLAINING)).await {
                    Ok(ips) => format!(
                        "the system resolver fails, although DNS answers {}",
                        list(ips)
                    ),
                    Err(no_answer) => return Err(no_answer),
                }
            }
            Some(Ok(Err(error)) | Err(error)) => {
                return Err(NoAnswer::NotAsked(exhausted(name, &error)));
            }
            None => "the system resolver timed out".to_owned(),
        };
        Err(failure(name, why))
    }

    async fn ask_servers(&self, name: &str, timeout: Duration) -> Result<Vec<IpAddr>, NoAnswer> {
        let _sockets = reserve(HICKORY_SOCKETS).await;
        let Some(resolver) = self.hickory() else {
            return Err(failure(name, "no name server is configured".to_owned()));
        };
        let lookup = resolver.lookup_ip(format!("{name}."));
        Err(match paced(within(timeout, lookup)).await {
            Some(Ok(found)) => return Ok(found.iter().collect()),
            Some(Err(error)) if error.is_nx_domain() => NoAnswer::NoSuchName,
            Some(Err(error)) if error.is_no_records_found() => {
                failure(name, "DNS has no address for it".to_owned())
            }
            Some(Err(error)) => failure(name, format!("DNS failed: {error}")),
            None => failure(name, "no name server answered".to_owned()),
        })
    }

    fn hickory(&self) -> Option<TokioResolver> {
        let mut builder = match self.server {
            None => TokioResolver::builder_tokio().ok()?,
            Some(server) => {
                let mut connections = vec![ConnectionConfig::udp(), ConnectionConfig::tcp()];
                for connection in &mut connections {
                    connection.port = server.port();
                }
                let servers = vec![NameServerConfig::new(server.ip(), true, connections)];
                let config = ResolverConfig::from_parts(None, Vec::new(), servers);
                TokioResolver::builder_with_config(config, TokioRuntimeProvider::default())
            }
        };
        builder.options_mut().use_hosts_file = ResolveHosts::Never;
        builder.build().ok()
    }
}

/// Resolvers hide a lack of descriptors behind their own errors, so this tries to open some.
fn failure(name: &str, why: String) -> NoAnswer {
    match io::pipe().and_then(|first| Ok((first, io::pipe()?))) {
        Ok(_) => NoAnswer::Unresolvable(why),
        Err(error) => NoAnswer::NotAsked(exhausted(name, &error)),
    }
}

/// Starts a query once it would not make the burst too large.
async fn paced<T>(query: impl Future<Output = T>) -> T {
    let mut query = pin!(query);
    let turn = BURST.acquire().await;
    let early = tokio::time::timeout(BURST_TIME, &mut query).await;
    drop(turn);
    match early {
        Ok(answer) => answer,
        Err(_) => query.await,
    }
}
