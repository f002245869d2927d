//! Signing. The CA key lives only in [`CaKey`], and signs only for a [`VerifiedCertificate`]
//! or for a key that was made a moment ago.

use std::fmt;

use rcgen::{
    CertificateParams, DistinguishedName, DnType, DnValue, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyPair, KeyUsagePurpose, PublicKeyData, RsaKeySize, SanType, SubjectPublicKeyInfo,
};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use time::{Duration, OffsetDateTime};
use x509_parser::asn1_rs::Tag;
use x509_parser::extensions::GeneralName;
use zeroize::Zeroizing;

use super::certificate::{Certificate, KeyPurpose, Validity};
use super::extension;
use super::verify::Chain;
use crate::model::{Host, San};

/// kops backdates its certificates this much, against clock skew.
const BACKDATING: Duration = Duration::hours(48);
/// The lifetime that kops gives a stored certificate.
const NEW_LIFETIME: Duration = Duration::days(3650);

/// An API server's own certificate, verified against the cluster's CA, expiry aside.
#[derive(Clone, Debug)]
pub(crate) struct VerifiedCertificate {
    certificate: Certificate,
    signer: Certificate,
}

impl VerifiedCertificate {
    pub(crate) fn verify(
        certificate: &Certificate,
        cas: &[Certificate],
        internal_name: Option<&Host>,
        now: OffsetDateTime,
    ) -> Result<Self, String> {
        if certificate.is_ca == Some(true) {
            return Err("it is a CA certificate".into());
        }
        if certificate.purpose != KeyPurpose::ServerOnly {
            return Err("its extended key usage is not serverAuth alone".into());
        }
        if !certificate.names_an_api_server(internal_name) {
            return Err("it has neither kubernetes.default.svc nor the internal API name".into());
        }
        let path = Chain::from(certificate.clone())
            .path_to(cas, now)
            .map_err(|why| format!("no CA that the cluster trusts signed it ({why})"))?;
        match path.as_slice() {
            [_, signer] if signer.is_current(now) => Ok(Self {
                certificate: certificate.clone(),
                signer: signer.clone(),
            }),
            [_, _] => Err("its CA is outside its validity period and must be rotated".into()),
            _ => Err("no CA that the cluster trusts signed it".into()),
        }
    }

    pub(crate) fn certificate(&self) -> &Certificate {
        &self.certificate
    }

    /// The CA whose signature it bears.
    pub(crate) fn signer(&self) -> &Certificate {
        &self.signer
    }
}

/// How far an expired or expiring certificate is extended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Renewal {
    /// Up to kops 1.18.
    OriginalLifetime,
    /// From kops 1.19 the node's other certificates expire too: this buys time to replace it.
    ThirtyDays,
}

/// A certificate yet to be signed: the old one's key, subject and names, and some more names.
#[derive(Clone, Debug)]
pub(crate) struct Reissue {
    pub(crate) original: VerifiedCertificate,
    pub(crate) added: Vec<San>,
    /// `None` keeps the old notAfter.
    pub(crate) renewal: Option<Renewal>,
}

impl Reissue {
    pub(crate) fn new(
        original: VerifiedCertificate,
        wanted: &[San],
        renewal: Renewal,
        now: OffsetDateTime,
    ) -> Self {
        let old = &original.certificate;
        let ending = matches!(old.validity(now), Validity::Expiring | Validity::Expired);
        let has_room = old.not_after < original.signer.not_after;
        Self {
            added: old.lacks(wanted),
            renewal: (ending && has_room).then_some(renewal),
            original,
        }
    }

    pub(crate) fn changes_anything(&self) -> bool {
        !self.added.is_empty() || self.renewal.is_some()
    }

    /// Signs it, and verifies the result against the CA.
    pub(crate) fn sign(
        &self,
        key: &CaKey,
        serial: &[u8],
        now: OffsetDateTime,
    ) -> Result<Certificate, String> {
        let VerifiedCertificate {
            certificate: old,
            signer,
        } = &self.original;
        let not_after = match self.renewal {
            None => old.not_after,
            Some(renewal) => {
                let more = match renewal {
                    Renewal::OriginalLifetime => old.lifetime(),
                    Renewal::ThirtyDays => Duration::days(30),
                };
                now.max(old.not_after)
                    .saturating_add(more)
                    .min(signer.not_after)
            }
        };
        let mut params = server_params(&[old.names.as_slice(), &self.added].concat(), serial, now)?;
        params.not_after = not_after;
        // The start tells the node's age, and stays unless the certificate begins a whole new life.
        if self.renewal != Some(Renewal::OriginalLifetime) {
            params.not_before = params.not_before.min(old.not_before);
        }
        let is_extended = self.renewal == Some(Renewal::ThirtyDays);
        let first_end = old.extended_from.or(is_extended.then_some(old.not_after));
        params
            .custom_extensions
            .extend(first_end.map(extension::extended_from));
        carry_over(old, &mut params)?;
        let public_key = SubjectPublicKeyInfo::from_der(&old.key.der)
            .map_err(|error| format!("the old certificate's key cannot be used ({error})"))?;
        let new = key.sign(params, &public_key, signer, now)?;
        if new.key != old.key || new.raw_subject != old.raw_subject {
            return Err("the old certificate's subject cannot be reproduced exactly".into());
        }
        Ok(new)
    }
}

/// A CA's private key. It is wiped when dropped, and never printed.
pub(crate) struct CaKey(Zeroizing<KeyPair>);

impl CaKey {
    pub(crate) fn from_pem(pem: &[u8]) -> Result<Self, String> {
        if pem.windows(9).any(|word| word == b"ENCRYPTED") {
            return Err("the key is encrypted; decrypt it into a pipe and pass --ca-key -".into());
        }
        let der = PrivateKeyDer::from_pem_slice(pem).map_err(|_| "no PEM private key is in it")?;
        let pair = KeyPair::try_from(&*Zeroizing::new(der))
            .map_err(|_| "the key is damaged, or is RSA of fewer than 2048 bits")?;
        Ok(Self(Zeroizing::new(pair)))
    }

    pub(crate) fn belongs_to(&self, ca: &Certificate) -> bool {
        self.0.public_key_raw() == ca.key.raw
    }

    fn sign(
        &self,
        mut params: CertificateParams,
        public_key: &impl PublicKeyData,
        ca: &Certificate,
        now: OffsetDateTime,
    ) -> Result<Certificate, String> {
        // rcgen signs with any key, matching or not.
        if !self.belongs_to(ca) {
            return Err("the CA key does not match the CA certificate".into());
        }
        // rcgen panics on a name with an empty part.
        subject_of(ca)?;
        // Otherwise rcgen would invent an id that the CA does not have.
        params.use_authority_key_identifier_extension = ca.has_key_id;
        let signed = Issuer::from_ca_cert_der(&ca.der.as_slice().into(), &*self.0)
            .and_then(|issuer| params.signed_by(public_key, &issuer))
            .map_err(|error| format!("signing failed ({error})"))?;
        let new = Certificate::from_der(signed.der())?;
        match Chain::from(new.clone()).path_to(std::slice::from_ref(ca), now) {
            Ok(path) if path.iter().all(|one| one.is_current(now)) => Ok(new),
            Ok(_) => Err("the new certificate or its CA is outside its validity period".into()),
            Err(why) => Err(format!(
                "the new certificate does not verify against the CA ({why})"
            )),
        }
    }
}

impl fmt::Debug for CaKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("CaKey(..)")
    }
}

/// Makes an RSA-2048 key, as PEM, and an API server certificate for it.
pub(crate) fn issue_with_new_key(
    names: &[San],
    ca: &Certificate,
    key: &CaKey,
    now: OffsetDateTime,
) -> Result<(Certificate, Zeroizing<String>), String> {
    let pair = KeyPair::generate_rsa_for(&rcgen::PKCS_RSA_SHA256, RsaKeySize::_2048)
        .map(Zeroizing::new)
        .map_err(|error| format!("no key could be made ({error})"))?;
    let mut params = server_params(names, &random_serial()?, now)?;
    params.not_after = (now + NEW_LIFETIME).min(ca.not_after);
    params
        .distinguished_name
        .push(DnType::CommonName, "kubernetes-master");
    Ok((
        key.sign(params, &*pair, ca, now)?,
        Zeroizing::new(pair.serialize_pem()),
    ))
}

pub(crate) fn random_serial() -> Result<[u8; 16], String> {
    let mut serial = [0; 16];
    aws_lc_rs::rand::fill(&mut serial).map_err(|_| "the system gave no random bytes")?;
    Ok(serial)
}

fn server_params(
    names: &[San],
    serial: &[u8],
    now: OffsetDateTime,
) -> Result<CertificateParams, String> {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.serial_number = Some(rcgen::SerialNumber::from_slice(serial));
    params.not_before = now - BACKDATING;
    params.is_ca = IsCa::ExplicitNoCa;
    params.key_usages = vec![
        KeyUsagePurpose::DigitalSignature,
        KeyUsagePurpose::KeyEncipherment,
    ];
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    for name in names {
        params.subject_alt_names.push(match name {
            San::Dns(name) => SanType::DnsName(ascii(name)?),
            San::Ip(ip) => SanType::IpAddress(*ip),
        });
    }
    Ok(params)
}

/// Copies the subject, and the names that no TLS client matches but that must not be lost.
fn carry_over(old: &Certificate, params: &mut CertificateParams) -> Result<(), String> {
    params.distinguished_name = subject_of(old)?;
    let (_, x509) = x509_parser::parse_x509_certificate(&old.der).map_err(|e| e.to_string())?;
    let extension = x509
        .subject_alternative_name()
        .map_err(|error| error.to_string())?;
    for name in extension
        .iter()
        .flat_map(|extension| &extension.value.general_names)
    {
        params.subject_alt_names.push(match name {
            GeneralName::DNSName(_) | GeneralName::IPAddress(_) => continue,
            GeneralName::RFC822Name(address) => SanType::Rfc822Name(ascii(address)?),
            GeneralName::URI(uri) => SanType::URI(ascii(uri)?),
            other => {
                return Err(format!(
                    "the old certificate's name {other} cannot be copied"
                ));
            }
        });
    }
    Ok(())
}

fn subject_of(certificate: &Certificate) -> Result<DistinguishedName, String> {
    let unsupported = || {
        format!(
            "the name {:?} cannot be reproduced exactly",
            certificate.subject
        )
    };
    let (_, x509) =
        x509_parser::parse_x509_certificate(&certificate.der).map_err(|_| unsupported())?;
    let mut subject = DistinguishedName::new();
    for part in x509.subject().iter() {
        let attribute = part.iter().next().ok_or_else(unsupported)?;
        let oid: Vec<u64> = attribute
            .attr_type()
            .iter()
            .ok_or_else(unsupported)?
            .collect();
        let text = attribute.as_str().map_err(|_| unsupported())?;
        let value = match attribute.attr_value().header.tag() {
            Tag::PrintableString => {
                DnValue::PrintableString(text.try_into().map_err(|_| unsupported())?)
            }
            Tag::Ia5String => DnValue::Ia5String(ascii(text)?),
            _ => DnValue::Utf8String(text.to_owned()),
        };
        subject.push(DnType::from_oid(&oid), value);
    }
    Ok(subject)
}

fn ascii(text: &str) -> Result<rcgen::string::Ia5String, String> {
    text.try_into()
        .map_err(|_| format!("{text:?} is not ASCII"))
}
