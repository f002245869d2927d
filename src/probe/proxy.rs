//! Proxies as Go picks and uses them: `proxy-url`, else `HTTPS_PROXY` unless `NO_PROXY` matches.

use std::str::FromStr;
use std::{env, fmt, io};

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use time::OffsetDateTime;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_socks::tcp::Socks5Stream;

use super::tls::{self, Stream};
use crate::model::{Address, Endpoint};
use crate::pki::Certificate;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Proxy {
    scheme: Scheme,
    pub(super) address: Address,
    login: Option<(String, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Scheme {
    Http,
    Https,
    Socks5,
}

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

    /// Turns a connection to the proxy into one to `to`.
    pub(super) async fn tunnel(
        &self,
        stream: TcpStream,
        to: &Address,
        roots: &[Certificate],
    ) -> io::Result<Stream> {
        let refused = |why: &dyn fmt::Display| io::Error::other(format!("proxy {self}: {why}"));
        let mut stream: Stream = match self.scheme {
            Scheme::Http => Box::new(stream),
            Scheme::Https => {
                let (stream, chain) =
                    tls::connect(Box::new(stream), &self.address.host, false).await?;
                if !chain.verifies(roots, &self.address.host, OffsetDateTime::now_utc()) {
                    return Err(refused(&"its own certificate does not verify"));
                }
                stream
            }
            Scheme::Socks5 => {
                let to = (to.host.to_string(), to.port);
                let tunnel = match &self.login {
                    Some((user, password)) => {
                        Socks5Stream::connect_with_password_and_socket(stream, to, user, password)
                            .await
                    }
                    None => Socks5Stream::connect_with_socket(stream, to).await,
                };
                return Ok(Box::new(tunnel.map_err(|error| refused(&error))?));
            }
        };
        let login = self.login.iter().map(|(user, password)| {
            format!(
                "Proxy-Authorization: Basic {}\r\n",
                BASE64_STANDARD.encode(format!("{user}:{password}"))
            )
        });
        let request = format!(
            "CONNECT {to} HTTP/1.1\r\nHost: {to}\r\n{}\r\n",
            login.collect::<String>()
        );
        stream.write_all(request.as_bytes()).await?;
        stream.flush().await?;
        // One byte at a time, so that nothing of the handshake is consumed.
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") && head.len() < 16 << 10 {
            head.push(stream.read_u8().await?);
        }
        let head = String::from_utf8_lossy(&head);
        match head.lines().next().and_then(|line| line.split_once(' ')) {
            Some((_, status)) if status.starts_with("200") => Ok(stream),
            other => Err(refused(
                &other.map_or("not an HTTP answer", |(_, status)| status),
            )),
        }
    }
}

/// One rule of `NO_PROXY`.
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

impl FromStr for Proxy {
    type Err = String;

    /// The error does not repeat the URL, which may hold a password.
    fn from_str(text: &str) -> Result<Self, String> {
        let url = url::Url::parse(text).map_err(|error| format!("is not a URL ({error})"))?;
        let (scheme, port) = match url.scheme() {
            "http" => (Scheme::Http, 80),
            "https" => (Scheme::Https, 443),
            "socks5" => (Scheme::Socks5, 1080),
            _ => return Err("must start with http://, https:// or socks5://".to_owned()),
        };
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let host = url
            .host_str()
            .unwrap_or_default()
            .parse()
            .map_err(|_| "has no valid host")?;
        Ok(Self {
            scheme,
            address: Address {
                host,
                port: url.port().unwrap_or(port),
            },
            login: (!url.username().is_empty())
                .then(|| (decode(url.username()), decode(url.password().unwrap_or("")))),
        })
    }
}

impl fmt::Display for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.fmt(f)
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Proxy({self})")
    }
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
