//! Proxies as Go picks and uses them: `proxy-url`, else `HTTPS_PROXY` unless `NO_PROXY` matches.

use std::future::{Ready, ready};
use std::net::SocketAddr;
use std::task::{Context, Poll};
use std::{env, io};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Uri;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::rt::TokioIo;
use time::OffsetDateTime;
use tower::Service;

use super::limits;
use super::tls::{self, Stream};
use crate::model::{Address, Endpoint, Proxy, ProxyScheme};
use crate::pki::Certificate;
use crate::support::error::causes;

impl Proxy {
    /// The proxy that the environment names for an address.
    pub(crate) fn from_environment(address: &Address) -> Option<Self> {
        let variable = |name: &str| {
            [name.to_owned(), name.to_lowercase()]
                .iter()
                .filter_map(|name| env::var(name).ok())
                .find(|v| !v.is_empty())
        };
        let url = variable("HTTPS_PROXY")?;
        let exceptions = variable("NO_PROXY").unwrap_or_default();
        if address.host.is_loopback() || exceptions.split(',').any(|rule| excepts(rule, address)) {
            return None;
        }
        let url = url.replacen("socks5h://", "socks5://", 1);
        if url.contains("://") {
            url.parse().ok()
        } else {
            format!("http://{url}").parse().ok()
        }
    }

    /// Connects to `to` through the proxy, which is at `socket`.
    pub(super) async fn tunnel(
        &self,
        socket: SocketAddr,
        to: &Address,
        roots: &[Certificate],
    ) -> io::Result<Stream> {
        let tunnel = async { self.request(self.connect(socket, roots).await?, to).await };
        tunnel.await.map_err(|error| {
            if limits::is_exhaustion(&error) {
                return error;
            }
            io::Error::other(format!("proxy {self}: {error}"))
        })
    }

    async fn connect(&self, socket: SocketAddr, roots: &[Certificate]) -> io::Result<Stream> {
        let stream = tls::tcp(socket).await?;
        if self.scheme != ProxyScheme::Https {
            return Ok(stream);
        }
        let (stream, chain) = tls::connect(stream, &self.address.host, tls::config(false)?).await?;
        if !chain.verifies(roots, &self.address.host, OffsetDateTime::now_utc()) {
            return Err(io::Error::other("its own certificate does not verify"));
        }
        Ok(stream)
    }

    async fn request(&self, stream: Stream, to: &Address) -> io::Result<Stream> {
        let to = to.url().parse().map_err(io::Error::other)?;
        let (unused, connected) = (Uri::default(), Connected(Some(stream)));
        let tunnel = if self.scheme == ProxyScheme::Socks5 {
            let mut socks = SocksV5::new(unused, connected);
            if let Some((user, password)) = self.login.clone() {
                socks = socks.with_auth(user, password);
            }
            socks.call(to).await.map_err(|error| causes(&error))
        } else {
            let mut http = Tunnel::new(unused, connected);
            if let Some((user, password)) = &self.login {
                let login = BASE64_STANDARD.encode(format!("{user}:{password}"));
                http = http.with_auth(format!("Basic {login}").parse().map_err(io::Error::other)?);
            }
            http.call(to).await.map_err(|error| causes(&error))
        };
        tunnel.map(TokioIo::into_inner).map_err(io::Error::other)
    }
}

/// Hands hyper-util a connection that is already open, so that kopsan's resolver picks the address.
struct Connected(Option<Stream>);

impl Service<Uri> for Connected {
    type Response = TokioIo<Stream>;
    type Error = io::Error;
    type Future = Ready<io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Self::Future {
        let stream = self.0.take().map(TokioIo::new);
        ready(stream.ok_or(io::ErrorKind::NotConnected.into()))
    }
}

/// One rule of `NO_PROXY`. hyper-util's matcher follows curl, which differs on ports and leading dots.
fn excepts(rule: &str, address: &Address) -> bool {
    let rule = rule.trim();
    if let Ok(network) = rule.parse::<ipnet::IpNet>() {
        return address.host.ip().is_some_and(|ip| network.contains(&ip));
    }
    let below = rule.strip_prefix("*.").or(rule.strip_prefix('.'));
    let Ok(Endpoint { host, port }) = below.unwrap_or(rule).parse() else {
        return rule == "*";
    };
    let is_below = address
        .host
        .name()
        .is_some_and(|name| name.ends_with(&format!(".{host}")));
    (is_below || (below.is_none() && host == address.host))
        && port.is_none_or(|port| port == address.port)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_follows_go() {
        for (rule, address, expected) in [
            ("*", "a.example.com", true),
            ("example.com", "example.com", true),
            (" EXAMPLE.com", "a.example.com", true),
            (".example.com", "example.com", false),
            ("*.example.com", "a.example.com", true),
            ("example.com", "badexample.com", false),
            ("example.com:8443", "example.com", false),
            ("10.0.0.0/8", "10.1.2.3", true),
            ("10.0.0.1", "10.0.0.1", true),
            ("", "example.com", false),
        ] {
            let address = address.parse::<Endpoint>().unwrap().address();
            assert_eq!(excepts(rule, &address), expected, "{rule} for {address}");
        }
    }
}
