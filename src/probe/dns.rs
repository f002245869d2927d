//! Name resolution. The system resolver gives the verdict, as it does for kubectl; when that is
//! no, hickory asks the name servers why.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use hickory_resolver::TokioResolver;
use hickory_resolver::config::{ConnectionConfig, NameServerConfig, ResolveHosts, ResolverConfig};
use hickory_resolver::net::runtime::TokioRuntimeProvider;

use super::hosts::{self, HostsLine};
use crate::model::Host;
use crate::words::list;

/// An explanation is not worth a long wait.
const EXPLAINING: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default)]
pub(crate) struct Resolver {
    /// Ask only this server, in place of the system resolver.
    pub(crate) server: Option<SocketAddr>,
    pub(crate) hosts_file: Option<PathBuf>,
}

pub(super) struct Answer {
    pub(super) ips: Vec<IpAddr>,
    pub(super) hosts_line: Option<HostsLine>,
}

impl Resolver {
    pub(super) async fn resolve(&self, host: &Host, timeout: Duration) -> Result<Answer, String> {
        let Some(name) = host.name() else {
            return Ok(Answer {
                ips: host.ip().into_iter().collect(),
                hosts_line: None,
            });
        };
        let lines = hosts::lines_for(
            &self.hosts_file.clone().unwrap_or_else(hosts::system_file),
            name,
        );
        let is_own = self.server.is_some() || self.hosts_file.is_some();
        let mut ips: Vec<_> = if is_own && !lines.is_empty() {
            lines.iter().map(|line| line.ip).collect()
        } else if self.server.is_some() {
            self.ask_servers(name, timeout).await?
        } else {
            match tokio::time::timeout(timeout, tokio::net::lookup_host((name, 0))).await {
                Ok(Ok(found)) => found.map(|socket| socket.ip()).collect(),
                Ok(Err(_)) => return Err(self.explain(name, timeout.min(EXPLAINING)).await),
                Err(_) => return Err("the system resolver timed out".to_owned()),
            }
        };
        ips.sort();
        ips.dedup();
        if ips.is_empty() {
            return Err("it has no address".to_owned());
        }
        let is_override =
            |line: &HostsLine| !line.is_managed && !host.is_loopback() && ips.contains(&line.ip);
        Ok(Answer {
            hosts_line: lines.into_iter().find(is_override),
            ips,
        })
    }

    async fn explain(&self, name: &str, timeout: Duration) -> String {
        match self.ask_servers(name, timeout).await {
            Ok(ips) => format!(
                "the system resolver fails, although DNS answers {}",
                list(ips)
            ),
            Err(why) => why,
        }
    }

    async fn ask_servers(&self, name: &str, timeout: Duration) -> Result<Vec<IpAddr>, String> {
        let mut builder = match self.server {
            None => TokioResolver::builder_tokio().map_err(|_| "no name server is configured")?,
            Some(server) => {
                let mut connections = vec![ConnectionConfig::udp(), ConnectionConfig::tcp()];
                connections
                    .iter_mut()
                    .for_each(|connection| connection.port = server.port());
                let servers = vec![NameServerConfig::new(server.ip(), true, connections)];
                let config = ResolverConfig::from_parts(None, Vec::new(), servers);
                TokioResolver::builder_with_config(config, TokioRuntimeProvider::default())
            }
        };
        builder.options_mut().use_hosts_file = ResolveHosts::Never;
        let resolver = builder.build().map_err(|error| error.to_string())?;
        match tokio::time::timeout(timeout, resolver.lookup_ip(format!("{name}."))).await {
            Ok(Ok(found)) => Ok(found.iter().collect()),
            Ok(Err(error)) if error.is_nx_domain() => Err("DNS says NXDOMAIN".to_owned()),
            Ok(Err(error)) if error.is_no_records_found() => {
                Err("DNS has no address for it".to_owned())
            }
            Ok(Err(error)) => Err(format!("DNS failed: {error}")),
            Err(_) => Err("no name server answered".to_owned()),
        }
    }
}
