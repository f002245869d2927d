//! The flags that say how names are resolved and how long a network step may take.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use super::duration;
use crate::probe::Resolver;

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
}

impl Network {
    pub(crate) fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(Duration::from_secs(5))
    }

    pub(crate) fn resolver(&self) -> Resolver {
        Resolver {
            server: self.dns_server,
            hosts_file: self.hosts_file.clone(),
        }
    }
}

fn name_server(text: &str) -> Result<SocketAddr, String> {
    let with_default_port = |_| text.parse::<IpAddr>().map(|ip| SocketAddr::new(ip, 53));
    text.parse()
        .or_else(with_default_port)
        .map_err(|_| "expected IP or IP:PORT".to_owned())
}
