//! Chain verification that reaches the verdict of Go's `crypto/x509`, and so of kubectl.
//!
//! webpki differs in both directions: it ignores a root's dates and constraints, and it refuses
//! RSA-1024, a leaf that is a CA and a leaf that is itself the trusted certificate. Trust, dates
//! and names are judged apart here, so that one run can report each fault.

use std::net::IpAddr;

use time::OffsetDateTime;

use super::certificate::{Certificate, KeyPurpose, Subtree};
use crate::model::{Host, San};

/// Go gives up on a chain after this many signature checks.
const SIGNATURE_CHECKS: u32 = 100;

/// What a server presents, or a file holds: a leaf and whatever follows it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Chain {
    pub(crate) leaf: Certificate,
    pub(crate) rest: Vec<Certificate>,
}

/// Why a chain is not trusted, in Go's words where it has them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Distrust {
    #[error("x509: certificate signed by unknown authority")]
    UnknownAuthority,
    #[error("x509: cannot verify signature: insecure algorithm")]
    InsecureAlgorithm,
    #[error("x509: invalid signature: parent certificate cannot sign this kind of certificate")]
    NotACa,
    #[error("x509: certificate specifies an incompatible key usage")]
    IncompatibleUsage,
    #[error("x509: too many intermediates for path length constraint")]
    PathTooLong,
    #[error("x509: a root or intermediate certificate is not authorized to sign for this name")]
    NameNotPermitted,
    #[error("x509: unhandled critical extension")]
    UnhandledExtension,
    #[error("x509: negative serial number")]
    NegativeSerial,
}

impl Chain {
    pub(crate) fn new(certificates: Vec<Certificate>) -> Option<Self> {
        let mut certificates = certificates.into_iter();
        Some(Self {
            leaf: certificates.next()?,
            rest: certificates.collect(),
        })
    }

    pub(crate) fn certificates(&self) -> impl Iterator<Item = &Certificate> {
        std::iter::once(&self.leaf).chain(&self.rest)
    }

    /// The path from the leaf to one of `roots`, whatever its dates. Among several, it is one
    /// that is valid at `now`, if there is one.
    pub(crate) fn path_to(
        &self,
        roots: &[Certificate],
        now: OffsetDateTime,
    ) -> Result<Vec<Certificate>, Distrust> {
        if self.certificates().any(has_negative_serial) {
            return Err(Distrust::NegativeSerial);
        }
        let mut path = vec![self.leaf.clone()];
        if roots.contains(&self.leaf) {
            return usable(&self.leaf).map(|()| path);
        }
        let mut search = Search {
            roots,
            intermediates: &self.rest,
            checks_left: SIGNATURE_CHECKS,
            found: Vec::new(),
            nearest: Distrust::UnknownAuthority,
        };
        search.extend(&mut path);
        let quality = |path: &Vec<Certificate>| {
            (
                path.iter().all(|one| one.is_current(now)),
                path.iter().map(|one| one.not_after).min(),
            )
        };
        let best = search.found.into_iter().max_by_key(quality);
        let best = best.ok_or(search.nearest)?;
        usable(&self.leaf).map(|()| best)
    }

    /// Why clients refuse the chain although one of `roots` issued it.
    pub(crate) fn defect(&self, roots: &[Certificate], now: OffsetDateTime) -> Option<Distrust> {
        let why = self.path_to(roots, now).err()?;
        let is_issued = |root: &Certificate| self.leaf.is_signed_by(root);
        // The signature cannot be checked then, so the issuer's name is all there is to go by.
        let names_issuer = |root: &Certificate| {
            why == Distrust::InsecureAlgorithm && root.raw_subject == self.leaf.raw_issuer
        };
        roots
            .iter()
            .any(|root| is_issued(root) || names_issuer(root))
            .then_some(why)
    }

    /// Whether kubectl, trusting `roots`, accepts this chain for `name`.
    pub(crate) fn verifies(&self, roots: &[Certificate], name: &Host, now: OffsetDateTime) -> bool {
        self.leaf.covers(name)
            && self
                .path_to(roots, now)
                .is_ok_and(|path| path.iter().all(|c| c.is_current(now)))
    }
}

impl From<Certificate> for Chain {
    fn from(leaf: Certificate) -> Self {
        Self {
            leaf,
            rest: Vec::new(),
        }
    }
}

struct Search<'a> {
    roots: &'a [Certificate],
    intermediates: &'a [Certificate],
    checks_left: u32,
    found: Vec<Vec<Certificate>>,
    /// The most telling reason so far for which a candidate was turned down.
    nearest: Distrust,
}

impl Search<'_> {
    fn extend(&mut self, path: &mut Vec<Certificate>) {
        let Some(child) = path.last().cloned() else {
            return;
        };
        let roots = self.roots.iter().map(|root| (root, true));
        for (parent, is_root) in roots.chain(self.intermediates.iter().map(|one| (one, false))) {
            if parent.raw_subject != child.raw_issuer
                || path
                    .iter()
                    .any(|one| one.is_same_authority(parent) && one.names == parent.names)
                || self.checks_left == 0
            {
                continue;
            }
            self.checks_left -= 1;
            match link(path, &child, parent, is_root) {
                Ok(()) => {
                    path.push(parent.clone());
                    if is_root {
                        self.found.push(path.clone());
                    } else {
                        self.extend(path);
                    }
                    path.pop();
                }
                Err(Distrust::UnknownAuthority) => {}
                Err(reason) => self.nearest = reason,
            }
        }
    }
}

/// Whether `parent` may stand above `path`, which ends in `child`.
fn link(
    path: &[Certificate],
    child: &Certificate,
    parent: &Certificate,
    is_root: bool,
) -> Result<(), Distrust> {
    if child.signature.scheme.is_none() {
        return Err(Distrust::InsecureAlgorithm);
    }
    if !child.signature.is_by(&parent.key) {
        return Err(Distrust::UnknownAuthority);
    }
    if has_negative_serial(parent) {
        return Err(Distrust::NegativeSerial);
    }
    // A version 1 root predates basic constraints.
    if !parent.is_ca.unwrap_or(is_root && !parent.is_v3) || !parent.may_sign_certificates {
        return Err(Distrust::NotACa);
    }
    if parent
        .path_length
        .is_some_and(|most| path.len() - 1 > most as usize)
    {
        return Err(Distrust::PathTooLong);
    }
    if !path
        .iter()
        .flat_map(|one| &one.names)
        .all(|name| permits(parent, name))
    {
        return Err(Distrust::NameNotPermitted);
    }
    usable(parent)
}

fn usable(certificate: &Certificate) -> Result<(), Distrust> {
    if certificate.has_unknown_critical_extension {
        Err(Distrust::UnhandledExtension)
    } else if certificate.purpose == KeyPurpose::NotServer {
        Err(Distrust::IncompatibleUsage)
    } else {
        Ok(())
    }
}

/// Go refuses these from 1.23, which is kubectl 1.32.
fn has_negative_serial(certificate: &Certificate) -> bool {
    certificate
        .serial
        .first()
        .is_some_and(|byte| byte & 0x80 != 0)
}

fn permits(ca: &Certificate, name: &San) -> bool {
    let mut permitted = ca
        .permitted
        .iter()
        .filter_map(|tree| contains(tree, name))
        .peekable();
    (permitted.peek().is_none() || permitted.any(|inside| inside))
        && !ca
            .excluded
            .iter()
            .any(|tree| contains(tree, name) == Some(true))
}

/// `None` where the constraint is about another kind of name.
fn contains(tree: &Subtree, name: &San) -> Option<bool> {
    match (tree, name) {
        (Subtree::Dns(domain), San::Dns(name)) => Some(
            name.to_ascii_lowercase()
                .strip_suffix(domain)
                .is_some_and(|front| {
                    front.is_empty() || front.ends_with('.') || !domain.starts_with(|c| c != '.')
                }),
        ),
        (Subtree::Ip(bytes), San::Ip(ip)) => {
            let ip = match ip {
                IpAddr::V4(ip) => ip.octets().to_vec(),
                IpAddr::V6(ip) => ip.octets().to_vec(),
            };
            let (network, mask) = bytes.split_at(bytes.len() / 2);
            let inside = ip
                .iter()
                .zip(network)
                .zip(mask)
                .all(|((a, b), m)| a & m == b & m);
            Some(network.len() == ip.len() && inside)
        }
        _ => None,
    }
}
