//! A parsed X.509 certificate that owns its bytes and is cheap to clone.

use std::net::IpAddr;
use std::ops::Deref;
use std::sync::Arc;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use time::{Duration, OffsetDateTime};
use x509_parser::extensions::{GeneralName, ParsedExtension};
use x509_parser::prelude::X509Certificate;

use super::extension;
use super::signature::{PublicKey, Signature};
use crate::model::{Host, San};
use crate::support::digest::Digest;
use crate::support::error::{Error, Result};
use crate::support::files::{Encoding, Input, Limit};

#[derive(Clone, Debug)]
pub(crate) struct Certificate(Arc<CertificateFields>);

#[derive(Debug)]
pub(crate) struct CertificateFields {
    pub(crate) der: Vec<u8>,
    pub(crate) subject: String,
    pub(crate) issuer: String,
    pub(crate) serial: Vec<u8>,
    pub(crate) not_before: OffsetDateTime,
    pub(crate) not_after: OffsetDateTime,
    /// The end that it had before kopsan extended it.
    pub(crate) extended_from: Option<OffsetDateTime>,
    pub(crate) names: Vec<San>,
    pub(crate) key: PublicKey,
    /// `None` without a basic constraints extension.
    pub(crate) is_ca: Option<bool>,
    pub(super) raw_subject: Vec<u8>,
    pub(super) raw_issuer: Vec<u8>,
    pub(super) signature: Signature,
    pub(super) is_v3: bool,
    pub(super) path_length: Option<u32>,
    pub(super) may_sign_certificates: bool,
    pub(super) purpose: KeyPurpose,
    pub(super) has_key_id: bool,
    pub(super) has_unknown_critical_extension: bool,
    pub(super) permitted: Vec<Subtree>,
    pub(super) excluded: Vec<Subtree>,
}

/// What the extended key usage allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum KeyPurpose {
    ServerOnly,
    ServerAndMore,
    NotServer,
}

/// One name constraint.
#[derive(Debug)]
pub(super) enum Subtree {
    Dns(String),
    /// An address followed by its mask.
    Ip(Vec<u8>),
}

/// Where a moment lies in a certificate's life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Validity {
    NotYet,
    Good,
    /// Under 30 days and under a tenth of its lifetime are left.
    Expiring,
    Expired,
}

impl Certificate {
    pub(crate) fn from_der(der: &[u8]) -> Result<Self, String> {
        let (_, x509) = x509_parser::parse_x509_certificate(der)
            .map_err(|error| format!("not an X.509 certificate ({error})"))?;
        Ok(Self(Arc::new(CertificateFields::new(der, &x509))))
    }

    /// Every certificate in PEM text. Like Go, it passes over blocks that it cannot parse.
    pub(crate) fn all_in(pem: &[u8]) -> Vec<Self> {
        let blocks = CertificateDer::pem_slice_iter(pem);
        // The iterator need not advance after an error, so bound it by the most blocks possible.
        blocks
            .take(pem.len() / 32)
            .flatten()
            .filter_map(|der| Self::from_der(&der).ok())
            .collect()
    }

    /// Reads a PEM or DER file that must hold at least one certificate.
    pub(crate) fn read(input: &Input) -> Result<Vec<Self>> {
        let bytes = input.read(Limit::SMALL)?;
        if let Ok(certificate) = Self::from_der(&bytes) {
            return Ok(vec![certificate]);
        }
        let certificates = Self::all_in(Encoding::decode(bytes, input)?.0.as_bytes());
        if certificates.is_empty() {
            let remedy = "Name a whole PEM file with a BEGIN CERTIFICATE line.";
            return Err(Error::new(input, "holds no certificate", remedy));
        }
        Ok(certificates)
    }

    pub(crate) fn fingerprint(&self) -> Digest {
        Digest::of(&self.der)
    }

    pub(crate) fn covers(&self, host: &Host) -> bool {
        self.names.iter().any(|name| name.matches(host))
    }

    /// The names in `wanted` that the certificate lacks.
    pub(crate) fn lacks(&self, wanted: &[San]) -> Vec<San> {
        wanted
            .iter()
            .filter(|name| !name.is_among(&self.names))
            .cloned()
            .collect()
    }

    /// Whether it bears the name that marks an API server's own certificate.
    pub(crate) fn names_an_api_server(&self, internal_name: Option<&Host>) -> bool {
        let marks = |host: Host| {
            host.name() == Some("kubernetes.default.svc") || Some(&host) == internal_name
        };
        self.names.iter().filter_map(San::host).any(marks)
    }

    pub(crate) fn validity(&self, now: OffsetDateTime) -> Validity {
        let left = self.not_after - now;
        if now < self.not_before {
            Validity::NotYet
        } else if left.is_negative() {
            Validity::Expired
        } else if left < Duration::days(30) && left < self.lifetime() / 10 {
            Validity::Expiring
        } else {
            Validity::Good
        }
    }

    pub(crate) fn is_current(&self, now: OffsetDateTime) -> bool {
        matches!(self.validity(now), Validity::Good | Validity::Expiring)
    }

    pub(crate) fn is_signed_by(&self, ca: &Self) -> bool {
        ca.raw_subject == self.raw_issuer && self.signature.is_by(&ca.key)
    }

    pub(super) fn lifetime(&self) -> Duration {
        self.not_after - self.not_before
    }

    /// Whether both stand for one CA. A renewed CA certificate keeps its subject and key.
    pub(crate) fn is_same_authority(&self, other: &Self) -> bool {
        self.key == other.key && self.raw_subject == other.raw_subject
    }
}

impl Deref for Certificate {
    type Target = CertificateFields;

    fn deref(&self) -> &CertificateFields {
        &self.0
    }
}

impl PartialEq for Certificate {
    fn eq(&self, other: &Self) -> bool {
        self.der == other.der
    }
}

/// Whether two bundles have a CA in common.
pub(crate) fn share_authority(these: &[Certificate], those: &[Certificate]) -> bool {
    these
        .iter()
        .any(|one| those.iter().any(|other| one.is_same_authority(other)))
}

pub(crate) fn pem_of<'a>(certificates: impl IntoIterator<Item = &'a Certificate>) -> String {
    let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    let encode =
        |one: &Certificate| pem::encode_config(&pem::Pem::new("CERTIFICATE", &*one.der), config);
    certificates.into_iter().map(encode).collect()
}

impl CertificateFields {
    fn new(der: &[u8], x509: &X509Certificate<'_>) -> Self {
        let mut fields = Self {
            der: der.to_vec(),
            subject: x509.subject().to_string(),
            issuer: x509.issuer().to_string(),
            serial: x509.raw_serial().to_vec(),
            not_before: x509.validity().not_before.to_datetime(),
            not_after: x509.validity().not_after.to_datetime(),
            extended_from: x509.extensions().iter().find_map(extension::date_in),
            names: Vec::new(),
            key: PublicKey::new(x509.public_key()),
            is_ca: None,
            raw_subject: x509.subject().as_raw().to_vec(),
            raw_issuer: x509.issuer().as_raw().to_vec(),
            signature: Signature::on(x509),
            is_v3: x509.version().0 == 2,
            path_length: None,
            may_sign_certificates: true,
            purpose: KeyPurpose::ServerAndMore,
            has_key_id: false,
            has_unknown_critical_extension: false,
            permitted: Vec::new(),
            excluded: Vec::new(),
        };
        for extension in x509.extensions() {
            fields.take(extension.parsed_extension(), extension.critical);
        }
        fields
    }

    fn take(&mut self, extension: &ParsedExtension<'_>, critical: bool) {
        match extension {
            ParsedExtension::SubjectAlternativeName(names) => {
                self.names = names.general_names.iter().filter_map(san).collect();
            }
            ParsedExtension::BasicConstraints(constraints) => {
                self.is_ca = Some(constraints.ca);
                self.path_length = constraints.path_len_constraint;
            }
            ParsedExtension::KeyUsage(usage) => {
                self.may_sign_certificates = usage.flags == 0 || usage.key_cert_sign();
            }
            ParsedExtension::ExtendedKeyUsage(usage) => {
                let more = usage.any
                    || usage.client_auth
                    || usage.code_signing
                    || usage.email_protection
                    || usage.time_stamping
                    || usage.ocsp_signing
                    || !usage.other.is_empty();
                self.purpose = match (usage.server_auth || usage.any, more) {
                    (true, false) => KeyPurpose::ServerOnly,
                    (true, true) => KeyPurpose::ServerAndMore,
                    (false, _) => KeyPurpose::NotServer,
                };
            }
            ParsedExtension::NameConstraints(constraints) => {
                let subtrees = |list: &Option<Vec<x509_parser::extensions::GeneralSubtree>>| {
                    let subtree = |name: &GeneralName| match name {
                        GeneralName::DNSName(name) => Some(Subtree::Dns(name.to_ascii_lowercase())),
                        GeneralName::IPAddress(bytes) => Some(Subtree::Ip(bytes.to_vec())),
                        _ => None,
                    };
                    list.iter()
                        .flatten()
                        .filter_map(|tree| subtree(&tree.base))
                        .collect()
                };
                self.permitted = subtrees(&constraints.permitted_subtrees);
                self.excluded = subtrees(&constraints.excluded_subtrees);
            }
            ParsedExtension::SubjectKeyIdentifier(_) => self.has_key_id = true,
            ParsedExtension::UnsupportedExtension { .. } | ParsedExtension::ParseError { .. } => {
                self.has_unknown_critical_extension |= critical;
            }
            _ => {}
        }
    }
}

fn san(name: &GeneralName<'_>) -> Option<San> {
    match name {
        GeneralName::DNSName(name) => Some(San::Dns((*name).to_owned())),
        GeneralName::IPAddress(bytes) => <[u8; 4]>::try_from(*bytes)
            .map(IpAddr::from)
            .or_else(|_| <[u8; 16]>::try_from(*bytes).map(IpAddr::from))
            .ok()
            .map(San::Ip),
        _ => None,
    }
}
