//! The flags that say how names are resolved and how long a network step may take.

use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use clap::Args;

use super::duration;
use crate::model::Command;
use crate::sources::probe::{HostsFile, Resolver};
use crate::support::error::Result;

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

    /// Gives `command` the same flags, except those that it will find in the environment.
    pub(crate) fn added_to(&self, mut command: Command) -> Command {
        command = command.flag(
            "--timeout",
            self.timeout.map(|limit| format!("{}ms", limit.as_millis())),
        );
        let in_environment = std::env::var("KOPSAN_DNS_SERVER").ok();
        if in_environment.and_then(|text| name_server(&text).ok()) != self.dns_server {
            command = command.flag("--dns-server", self.dns_server);
        }
        if std::env::var_os("KOPSAN_HOSTS_FILE").map(PathBuf::from) != self.hosts_file {
            command = command.flag(
                "--hosts-file",
                self.hosts_file.as_deref().map(Path::display),
            );
        }
        command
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
