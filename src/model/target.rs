//! Where a client connects, by which name, and through which proxy.

use std::fmt;
use std::str::FromStr;

use percent_encoding::percent_decode_str;

use super::host::{Address, Host};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Target {
    pub(crate) address: Address,
    pub(crate) server_name: Host,
    pub(crate) proxy: Option<Proxy>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Proxy {
    pub(crate) scheme: ProxyScheme,
    pub(crate) address: Address,
    pub(crate) login: Option<(String, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum ProxyScheme {
    Http,
    Https,
    Socks5,
}

impl FromStr for Proxy {
    type Err = String;

    /// The error does not repeat the URL, which may hold a password.
    fn from_str(text: &str) -> Result<Self, String> {
        let url = url::Url::parse(text).map_err(|error| format!("is not a URL ({error})"))?;
        let (scheme, port) = match url.scheme() {
            "http" => (ProxyScheme::Http, 80),
            "https" => (ProxyScheme::Https, 443),
            "socks5" => (ProxyScheme::Socks5, 1080),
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
