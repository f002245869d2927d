//! Host names and addresses, parsed once from whatever people and programs write.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use crate::support::words::{has_password, is_content};

pub(crate) const HTTPS_PORT: u16 = 443;
const PASSWORD_IN_HOST: &str = "a user name or password does not belong in a host name";

/// A lower-case DNS name without a trailing dot or a wildcard, or an IP address.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Host(Repr);

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Repr {
    Name(String),
    Ip(IpAddr),
}

impl Host {
    pub(crate) fn name(&self) -> Option<&str> {
        match &self.0 {
            Repr::Name(name) => Some(name),
            Repr::Ip(_) => None,
        }
    }

    pub(crate) fn ip(&self) -> Option<IpAddr> {
        match self.0 {
            Repr::Name(_) => None,
            Repr::Ip(ip) => Some(ip),
        }
    }

    pub(crate) fn is_loopback(&self) -> bool {
        self.name() == Some("localhost") || self.ip().is_some_and(|ip| ip.is_loopback())
    }

    /// A `.k8s.local` name, which only the cluster's own nodes can resolve.
    pub(crate) fn is_gossip(&self) -> bool {
        self.name().is_some_and(|name| name.ends_with(".k8s.local"))
    }

    /// The region, if AWS made this name for a load balancer.
    pub(crate) fn load_balancer_region(&self) -> Option<&str> {
        let (front, suffix) = self.name()?.rsplit_once(".amazonaws.")?;
        if !matches!(suffix, "com" | "com.cn" | "eu") {
            return None;
        }
        let mut labels = front.rsplit('.');
        match (labels.next()?, labels.next()?, labels.next()?) {
            ("elb", region, _) | (region, "elb", _) => Some(region),
            _ => None,
        }
    }

    /// Whether this is `load_balancer`, or the `dualstack.` alias that AWS keeps for it.
    pub(crate) fn leads_to(&self, load_balancer: &Self) -> bool {
        let plain = self.name().and_then(|name| name.strip_prefix("dualstack."));
        self == load_balancer || (plain.is_some() && plain == load_balancer.name())
    }
}

impl From<IpAddr> for Host {
    fn from(ip: IpAddr) -> Self {
        Self(Repr::Ip(ip.to_canonical()))
    }
}

impl FromStr for Host {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bare = text
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'));
        if let Ok(ip) = bare.unwrap_or(text).parse::<IpAddr>() {
            return Ok(ip.into());
        }
        let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
        let label = |label: &str| {
            (1..=63).contains(&label.len())
                && !label.starts_with('-')
                && label
                    .bytes()
                    .all(|b| b.is_ascii_alphanumeric() || matches!(b, b'-' | b'_'))
        };
        let broken_ip = name.bytes().all(|b| b.is_ascii_digit() || b == b'.');
        let is_token = text.starts_with("eyJ") && is_content(text);
        if name.len() > 253 || broken_ip || is_token || !name.split('.').all(label) {
            return Err("it is not a host name or an IP address".to_owned());
        }
        Ok(Self(Repr::Name(name)))
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Repr::Name(name) => f.write_str(name),
            Repr::Ip(ip) => ip.fmt(f),
        }
    }
}

/// A host and a TCP port.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    pub(crate) host: Host,
    pub(crate) port: u16,
}

impl Address {
    /// The `https://` URL, without the default port.
    pub(crate) fn url(&self) -> String {
        let authority = self.to_string();
        format!(
            "https://{}",
            authority.strip_suffix(":443").unwrap_or(&authority)
        )
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.ip() {
            Some(IpAddr::V6(ip)) => write!(f, "[{ip}]:{}", self.port),
            _ => write!(f, "{}:{}", self.host, self.port),
        }
    }
}

/// A host as people type one: bare, with a port, or pasted as a URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Endpoint {
    pub(crate) host: Host,
    pub(crate) port: Option<u16>,
}

impl Endpoint {
    pub(crate) fn address(&self) -> Address {
        Address {
            host: self.host.clone(),
            port: self.port.unwrap_or(HTTPS_PORT),
        }
    }
}

impl FromStr for Endpoint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if has_password(text) {
            return Err(PASSWORD_IN_HOST.into());
        }
        let authority = match text.split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("https") => {
                rest.split(['/', '?', '#']).next().unwrap_or(rest)
            }
            Some(_) => return Err("its scheme is not https".to_owned()),
            None => text.trim_end_matches('/'),
        };
        if authority.contains('@') {
            return Err(PASSWORD_IN_HOST.into());
        }
        match (authority.parse(), authority.rsplit_once(':')) {
            (Ok(host), _) => Ok(Self { host, port: None }),
            (Err(_), Some((host, port))) => match port.parse() {
                Ok(0) | Err(_) => Err("its port is not a number from 1 to 65535".to_owned()),
                Ok(port) => Ok(Self {
                    host: host.parse()?,
                    port: Some(port),
                }),
            },
            (Err(error), None) => Err(error),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.port.is_some() {
            self.address().fmt(f)
        } else {
            self.host.fmt(f)
        }
    }
}

/// A kops cluster's name. It is a DNS name, so it is safe in a path, a key or a command.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct ClusterName(String);

impl ClusterName {
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    /// `api.<cluster>`.
    pub(crate) fn public_name(&self) -> Host {
        Host(Repr::Name(format!("api.{self}")))
    }

    /// `api.internal.<cluster>`.
    pub(crate) fn internal_name(&self) -> Host {
        Host(Repr::Name(format!("api.internal.{self}")))
    }

    /// The cluster whose default internal name this is.
    pub(crate) fn of_internal_name(name: &str) -> Option<Self> {
        name.to_ascii_lowercase()
            .strip_prefix("api.internal.")?
            .parse()
            .ok()
    }

    pub(crate) fn is_gossip(&self) -> bool {
        self.0.ends_with(".k8s.local")
    }
}

impl FromStr for ClusterName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().parse() {
            // Leave room for "api.internal." in a 253-byte name.
            Ok(Host(Repr::Name(name))) if name.len() <= 240 => Ok(Self(name)),
            _ => Err("it is not a kops cluster name, such as demo.k8s.local".to_owned()),
        }
    }
}

impl fmt::Display for ClusterName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endpoints_are_read_as_people_type_them() {
        for (typed, url) in [
            ("API.Example.COM.", "https://api.example.com"),
            (
                " HTTPS://lb.example.com:8443/version?x ",
                "https://lb.example.com:8443",
            ),
            ("lb.example.com:443/", "https://lb.example.com"),
            ("2001:DB8::1", "https://[2001:db8::1]"),
            ("[2001:db8::1]", "https://[2001:db8::1]"),
            ("https://[::1]:6443", "https://[::1]:6443"),
        ] {
            assert_eq!(typed.parse::<Endpoint>().unwrap().address().url(), url);
        }
        for bad in [
            "",
            "a b",
            "*.a",
            "a..b",
            "-oX",
            "a:0",
            "a:70000",
            "10.0.0.256",
            "http://a",
        ] {
            assert!(bad.parse::<Endpoint>().is_err(), "{bad}");
        }
    }

    #[test]
    fn load_balancer_names_are_known_in_every_partition() {
        for (name, region) in [
            (
                "internal-api-1.us-east-1.elb.amazonaws.com",
                Some("us-east-1"),
            ),
            (
                "Api-0a1b.elb.us-gov-west-1.amazonaws.com",
                Some("us-gov-west-1"),
            ),
            (
                "api-0a1b.elb.cn-north-1.amazonaws.com.cn",
                Some("cn-north-1"),
            ),
            ("ec2-1-2-3-4.compute-1.amazonaws.com", None),
            ("a.us-east-1.elb.amazonaws.com.example.org", None),
        ] {
            assert_eq!(
                name.parse::<Host>().unwrap().load_balancer_region(),
                region,
                "{name}"
            );
        }
    }
}
