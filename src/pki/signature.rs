//! Public keys and the signature algorithms that Go accepts, which include RSA-1024.

use std::fmt;
use std::sync::OnceLock;

use aws_lc_rs::signature::{self as lc, UnparsedPublicKey, VerificationAlgorithm};
use x509_parser::prelude::{SubjectPublicKeyInfo, X509Certificate};
use x509_parser::signature_algorithm::SignatureAlgorithm;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hash {
    Sha256,
    Sha384,
    Sha512,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scheme {
    RsaPkcs1(Hash),
    RsaPss(Hash),
    Ecdsa(Hash),
    Ed25519,
}

#[derive(Clone, Debug)]
pub(crate) struct PublicKey {
    /// The whole SubjectPublicKeyInfo.
    pub(super) der: Vec<u8>,
    pub(super) raw: Vec<u8>,
    kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Rsa { bits: usize },
    P256,
    P384,
    P521,
    Ed25519,
    Other,
}

impl PublicKey {
    pub(super) fn new(info: &SubjectPublicKeyInfo<'_>) -> Self {
        let curve = info
            .algorithm
            .parameters
            .as_ref()
            .and_then(|any| any.as_oid().ok());
        let oid = curve.as_ref().unwrap_or(&info.algorithm.algorithm);
        let kind = match (oid.to_id_string().as_str(), info.parsed()) {
            (_, Ok(x509_parser::public_key::PublicKey::RSA(key))) => Kind::Rsa {
                bits: key.modulus.iter().skip_while(|byte| **byte == 0).count() * 8,
            },
            ("1.2.840.10045.3.1.7", _) => Kind::P256,
            ("1.3.132.0.34", _) => Kind::P384,
            ("1.3.132.0.35", _) => Kind::P521,
            ("1.3.101.112", _) => Kind::Ed25519,
            _ => Kind::Other,
        };
        Self {
            der: info.raw.to_vec(),
            raw: info.subject_public_key.data.to_vec(),
            kind,
        }
    }

    /// An RSA key too short for aws-lc to check PSS signatures with.
    pub(crate) fn is_short_rsa(&self) -> bool {
        matches!(self.kind, Kind::Rsa { bits } if bits < 2048)
    }

    pub(crate) fn verifies(&self, scheme: Scheme, message: &[u8], signature: &[u8]) -> bool {
        use Hash::{Sha256, Sha384, Sha512};
        let algorithm: &dyn VerificationAlgorithm = match (self.kind, scheme) {
            (Kind::Rsa { .. }, Scheme::RsaPkcs1(Sha256)) => {
                &lc::RSA_PKCS1_1024_8192_SHA256_FOR_LEGACY_USE_ONLY
            }
            (Kind::Rsa { .. }, Scheme::RsaPkcs1(Sha384)) => &lc::RSA_PKCS1_2048_8192_SHA384,
            (Kind::Rsa { .. }, Scheme::RsaPkcs1(Sha512)) => {
                &lc::RSA_PKCS1_1024_8192_SHA512_FOR_LEGACY_USE_ONLY
            }
            (Kind::Rsa { .. }, Scheme::RsaPss(Sha256)) => &lc::RSA_PSS_2048_8192_SHA256,
            (Kind::Rsa { .. }, Scheme::RsaPss(Sha384)) => &lc::RSA_PSS_2048_8192_SHA384,
            (Kind::Rsa { .. }, Scheme::RsaPss(Sha512)) => &lc::RSA_PSS_2048_8192_SHA512,
            (Kind::P256, Scheme::Ecdsa(Sha256)) => &lc::ECDSA_P256_SHA256_ASN1,
            (Kind::P256, Scheme::Ecdsa(Sha384)) => &lc::ECDSA_P256_SHA384_ASN1,
            (Kind::P256, Scheme::Ecdsa(Sha512)) => &lc::ECDSA_P256_SHA512_ASN1,
            (Kind::P384, Scheme::Ecdsa(Sha256)) => &lc::ECDSA_P384_SHA256_ASN1,
            (Kind::P384, Scheme::Ecdsa(Sha384)) => &lc::ECDSA_P384_SHA384_ASN1,
            (Kind::P384, Scheme::Ecdsa(Sha512)) => &lc::ECDSA_P384_SHA512_ASN1,
            (Kind::P521, Scheme::Ecdsa(Sha256)) => &lc::ECDSA_P521_SHA256_ASN1,
            (Kind::P521, Scheme::Ecdsa(Sha384)) => &lc::ECDSA_P521_SHA384_ASN1,
            (Kind::P521, Scheme::Ecdsa(Sha512)) => &lc::ECDSA_P521_SHA512_ASN1,
            (Kind::Ed25519, Scheme::Ed25519) => &lc::ED25519,
            _ => return false,
        };
        UnparsedPublicKey::new(algorithm, &self.raw)
            .verify(message, signature)
            .is_ok()
    }
}

impl PartialEq for PublicKey {
    fn eq(&self, other: &Self) -> bool {
        self.raw == other.raw
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Kind::Rsa { bits } => write!(f, "RSA {bits}"),
            Kind::P256 => f.write_str("ECDSA P-256"),
            Kind::P384 => f.write_str("ECDSA P-384"),
            Kind::P521 => f.write_str("ECDSA P-521"),
            Kind::Ed25519 => f.write_str("Ed25519"),
            Kind::Other => f.write_str("unknown"),
        }
    }
}

/// An issuer's signature on a certificate.
#[derive(Debug)]
pub(super) struct Signature {
    /// `None` for what Go refuses, such as SHA-1 and MD5.
    pub(super) scheme: Option<Scheme>,
    signed: Vec<u8>,
    value: Vec<u8>,
    /// The key that it was found to be by, since many checks ask about one certificate.
    signer: OnceLock<Vec<u8>>,
}

impl Signature {
    pub(super) fn on(x509: &X509Certificate<'_>) -> Self {
        let algorithm = &x509.signature_algorithm;
        let scheme = match algorithm.algorithm.to_id_string().as_str() {
            "1.2.840.113549.1.1.11" => Some(Scheme::RsaPkcs1(Hash::Sha256)),
            "1.2.840.113549.1.1.12" => Some(Scheme::RsaPkcs1(Hash::Sha384)),
            "1.2.840.113549.1.1.13" => Some(Scheme::RsaPkcs1(Hash::Sha512)),
            "1.2.840.10045.4.3.2" => Some(Scheme::Ecdsa(Hash::Sha256)),
            "1.2.840.10045.4.3.3" => Some(Scheme::Ecdsa(Hash::Sha384)),
            "1.2.840.10045.4.3.4" => Some(Scheme::Ecdsa(Hash::Sha512)),
            "1.3.101.112" => Some(Scheme::Ed25519),
            _ => match SignatureAlgorithm::try_from(algorithm) {
                Ok(SignatureAlgorithm::RSASSA_PSS(pss)) => {
                    match pss.hash_algorithm_oid().to_id_string().as_str() {
                        "2.16.840.1.101.3.4.2.1" => Some(Scheme::RsaPss(Hash::Sha256)),
                        "2.16.840.1.101.3.4.2.2" => Some(Scheme::RsaPss(Hash::Sha384)),
                        "2.16.840.1.101.3.4.2.3" => Some(Scheme::RsaPss(Hash::Sha512)),
                        _ => None,
                    }
                }
                _ => None,
            },
        };
        Self {
            scheme,
            signed: x509.tbs_certificate.as_ref().to_vec(),
            value: x509.signature_value.data.to_vec(),
            signer: OnceLock::new(),
        }
    }

    pub(super) fn is_by(&self, key: &PublicKey) -> bool {
        if self.signer.get() == Some(&key.der) {
            return true;
        }
        let verifies = |scheme| key.verifies(scheme, &self.signed, &self.value);
        let is_valid = self.scheme.is_some_and(verifies);
        if is_valid {
            self.signer.get_or_init(|| key.der.clone());
        }
        is_valid
    }
}
