//! The flags that say how names are resolved and how long a network step may take.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use clap::Args;

use super::duration;
use crate::error::Result;
use crate::probe::{HostsFile, Resolver};

#[derive(Args, Clone, Debug, Default)]
pub(crate) struct Network {
    /// Limit for one network step [default: 5s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
    /// Resolve the API's names with this server, not the system resolver
    #[arg(long, value_name = "IP[:PORT]", env = "KOPSAN_DNS_SERVER", value_parser = name_server)]
    dns_server: Option<SocketAddr>,
    /// Read this hosts file, not the system's
    #[arg(long, value_name = "FILE", env = "KOPSAN_HOSTS_FILE")]
    hosts_file: Option<PathBuf>,
    /// A pipe can be read only once.
    #[arg(skip)]
    piped_hosts: OnceLock<Result<HostsFile>>,
}

impl Network {
    pub(crate) fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(Duration::from_secs(5))
    }

    pub(crate) fn resolver(&self) -> Result<Resolver> {
        let hosts = match &self.hosts_file {
            None => None,
            Some(path) if path.is_file() => Some(HostsFile::read(path)?),
            Some(path) => Some(
                self.piped_hosts
                    .get_or_init(|| HostsFile::read(path))
                    .clone()?,
            ),
        };
        Ok(Resolver::new(self.dns_server, hosts))
    }
}

fn name_server(text: &str) -> Result<SocketAddr, String> {
    let with_default_port = |_| text.parse::<IpAddr>().map(|ip| SocketAddr::new(ip, 53));
    text.parse()
        .or_else(with_default_port)
        .map_err(|_| "expected IP or IP:PORT".to_owned())
}
