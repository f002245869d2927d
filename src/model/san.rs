//! Subject alternative names, matched by the rules of Go's `crypto/x509`.

use std::collections::BTreeSet;
use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use super::{Endpoint, Host};

/// A name on a certificate. A DNS name read from one is kept as written, valid or not.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum San {
    Dns(String),
    Ip(IpAddr),
}

impl San {
    /// Whether a client that verifies `host` accepts this name.
    pub(crate) fn matches(&self, host: &Host) -> bool {
        match (self, host.name()) {
            (Self::Ip(ip), _) => host.ip() == Some(ip.to_canonical()),
            (Self::Dns(pattern), Some(name)) => match pattern.strip_prefix("*.") {
                Some(parent) => name
                    .split_once('.')
                    .is_some_and(|(_, rest)| rest.eq_ignore_ascii_case(parent)),
                None => pattern.eq_ignore_ascii_case(name),
            },
            (Self::Dns(_), None) => false,
        }
    }

    /// The one host that this name stands for, unless it is a wildcard or malformed.
    pub(crate) fn host(&self) -> Option<Host> {
        let host = match self {
            Self::Dns(name) => name.parse().ok()?,
            Self::Ip(ip) => Host::from(*ip),
        };
        self.matches(&host).then_some(host)
    }

    /// In their order, without repeats.
    pub(crate) fn unique(names: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut seen = BTreeSet::new();
        names
            .into_iter()
            .filter(|name| seen.insert(name.clone()))
            .collect()
    }

    /// Whether a certificate with `names` makes this one unnecessary.
    pub(crate) fn is_among(&self, names: &[Self]) -> bool {
        let host = self.host();
        names
            .iter()
            .any(|name| name == self || host.as_ref().is_some_and(|h| name.matches(h)))
    }
}

impl From<&Host> for San {
    fn from(host: &Host) -> Self {
        host.ip()
            .map_or_else(|| Self::Dns(host.to_string()), Self::Ip)
    }
}

impl FromStr for San {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().strip_prefix("*.").map(str::parse::<Host>) {
            Some(Ok(parent)) if parent.name().is_some() => Ok(Self::Dns(format!("*.{parent}"))),
            _ => Ok(Self::from(&text.parse::<Endpoint>()?.host)),
        }
    }
}

impl fmt::Display for San {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dns(name) => f.write_str(name),
            Self::Ip(ip) => ip.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matching_follows_go() {
        for (san, host, expected) in [
            ("API.example.com", "api.EXAMPLE.com.", true),
            ("api.example.com.", "api.example.com", false),
            ("*.example.com", "a.example.com", true),
            ("*.example.com", "a.b.example.com", false),
            ("*.example.com", "example.com", false),
            ("a*.example.com", "ab.example.com", false),
            ("*.test", "a.test", true),
            ("127.0.0.1", "127.0.0.1", false),
        ] {
            let found = San::Dns(san.into()).matches(&host.parse().unwrap());
            assert_eq!(found, expected, "{san} for {host}");
        }
    }
}
