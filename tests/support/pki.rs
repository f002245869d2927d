//! CAs and certificates in the shape that kops gives them. Every key is made at run time.

use std::sync::{Arc, LazyLock};

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, DnValue,
    ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
};
use time::{Duration, OffsetDateTime};

#[derive(Clone)]
pub struct Ca {
    pub pem: String,
    pub key: Arc<KeyPair>,
    params: CertificateParams,
}

#[derive(Clone)]
pub struct Leaf {
    pub pem: String,
    pub key: Arc<KeyPair>,
}

impl Ca {
    /// RSA-2048 with no key id, like one from kops 1.10. Such keys are slow to make, so it is shared.
    pub fn kops() -> Self {
        static CA: LazyLock<Ca> = LazyLock::new(|| Ca::with(rsa_key(), |_| {}));
        CA.clone()
    }

    /// Another CA with the same name.
    pub fn other() -> Self {
        Self::with(ec_key(), |_| {})
    }

    pub fn with(key: Arc<KeyPair>, adjust: impl FnOnce(&mut CertificateParams)) -> Self {
        let mut params = params("kubernetes", &[], 3650);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        adjust(&mut params);
        Self {
            pem: params.self_signed(&*key).unwrap().pem(),
            key,
            params,
        }
    }

    /// The key as kops writes it: PKCS#1 for RSA.
    pub fn key_pem(&self) -> String {
        match self.key.algorithm() == &rcgen::PKCS_RSA_SHA256 {
            // PKCS#8 is a 26-byte header in front of PKCS#1.
            true => pem::encode(&pem::Pem::new(
                "RSA PRIVATE KEY",
                &self.key.serialized_der()[26..],
            ))
            .replace('\r', ""),
            false => self.key.serialize_pem(),
        }
    }

    /// A server certificate that ends `days` from now, or ended that long ago.
    pub fn server(&self, names: &[String], days: i64, key: &Arc<KeyPair>) -> Leaf {
        self.sign(key, |params| {
            *params = self::params("kubernetes-master", names, days);
            params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        })
    }

    /// kops's admin certificate: backdated 48 hours, and ending `hours` from now.
    pub fn admin(&self, hours: i64) -> Leaf {
        self.sign(&ec_key(), |params| {
            params
                .distinguished_name
                .push(DnType::OrganizationName, "system:masters");
            params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
            params.not_before = OffsetDateTime::now_utc() - Duration::hours(48);
            params.not_after = OffsetDateTime::now_utc() + Duration::hours(hours);
        })
    }

    pub fn sign(&self, key: &Arc<KeyPair>, adjust: impl FnOnce(&mut CertificateParams)) -> Leaf {
        let mut params = params("kubecfg", &[], 365);
        adjust(&mut params);
        let signed = params.signed_by(&**key, &Issuer::from_params(&self.params, &*self.key));
        Leaf {
            pem: signed.unwrap().pem(),
            key: Arc::clone(key),
        }
    }
}

pub fn rsa_key() -> Arc<KeyPair> {
    Arc::new(KeyPair::generate_rsa_for(&rcgen::PKCS_RSA_SHA256, rcgen::RsaKeySize::_2048).unwrap())
}

pub fn ec_key() -> Arc<KeyPair> {
    Arc::new(KeyPair::generate().unwrap())
}

fn params(common_name: &str, names: &[String], days: i64) -> CertificateParams {
    let mut params = CertificateParams::new(names).unwrap();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(
        DnType::CommonName,
        DnValue::PrintableString(common_name.try_into().unwrap()),
    );
    params.not_before = OffsetDateTime::now_utc() - Duration::days(400);
    params.not_after = OffsetDateTime::now_utc() + Duration::days(days);
    params
}

/// What a test wants to know of the first certificate in some PEM text.
#[derive(Debug, PartialEq)]
pub struct Facts {
    pub names: Vec<String>,
    pub subject: Vec<u8>,
    pub key: Vec<u8>,
    pub serial: String,
    pub not_before: OffsetDateTime,
    pub not_after: OffsetDateTime,
}

pub fn facts(pem: &str) -> Facts {
    use x509_parser::extensions::GeneralName;
    let der = pem::parse(pem).unwrap();
    let (_, x509) = x509_parser::parse_x509_certificate(der.contents()).unwrap();
    let name = |name: &GeneralName| match name {
        GeneralName::DNSName(name) => name.to_string(),
        GeneralName::IPAddress([a, b, c, d]) => format!("{a}.{b}.{c}.{d}"),
        other => other.to_string(),
    };
    let names = x509.subject_alternative_name().unwrap();
    Facts {
        names: names
            .iter()
            .flat_map(|names| &names.value.general_names)
            .map(name)
            .collect(),
        subject: x509.subject().as_raw().to_vec(),
        key: x509.public_key().raw.to_vec(),
        serial: x509.serial.to_string(),
        not_before: x509.validity().not_before.to_datetime(),
        not_after: x509.validity().not_after.to_datetime(),
    }
}

/// Whether `bytes` hold any part of a CA's private key: raw, in hex, or in base64 once or twice over.
pub fn leaks(ca: &Ca, bytes: &[u8]) -> bool {
    // The tail of the DER is private in every format, whereas its head is the public modulus.
    let der = ca.key.serialized_der();
    let secret = &der[der.len() - 200..der.len() - 140];
    let pem = ca.key_pem();
    let line = pem.lines().rev().nth(3).unwrap().as_bytes();
    let hex: String = secret.iter().map(|byte| format!("{byte:02x}")).collect();
    let mut needles = vec![
        secret.to_vec(),
        line.to_vec(),
        hex.to_uppercase().into(),
        hex.into(),
    ];
    for shift in 0..3 {
        needles.extend(
            [secret, line].map(|part| super::base64(&part[shift..shift + 48]).into_bytes()),
        );
    }
    let joined: Vec<u8> = bytes
        .iter()
        .copied()
        .filter(|byte| !b"\r\n".contains(byte))
        .collect();
    needles.iter().any(|needle| {
        [bytes, &joined]
            .iter()
            .any(|hay| hay.windows(needle.len()).any(|window| window == needle))
    })
}
