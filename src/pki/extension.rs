//! The mark of a certificate whose life kopsan has extended.
//!
//! The node's other certificates still end on the old date, so the new one records that date in
//! X.509's `privateKeyUsagePeriod`, which TLS clients ignore.

use rcgen::CustomExtension;
use time::OffsetDateTime;
use x509_parser::asn1_rs::FromDer;
use x509_parser::extensions::X509Extension;
use x509_parser::time::ASN1Time;

const OID: [u64; 4] = [2, 5, 29, 16];
/// The DER of a sequence that holds only `notAfter`, up to that time's 15 characters.
const START: [u8; 4] = [0x30, 17, 0x81, 15];
const GENERALIZED_TIME: [u8; 2] = [0x18, 15];

pub(super) fn extended_from(end: OffsetDateTime) -> CustomExtension {
    let ((year, month, day), (hour, minute, second)) = (end.to_calendar_date(), end.to_hms());
    let text = format!(
        "{year:04}{:02}{day:02}{hour:02}{minute:02}{second:02}Z",
        u8::from(month)
    );
    CustomExtension::from_oid_content(&OID, [&START, text.as_bytes()].concat())
}

/// `None` for any other extension.
pub(super) fn date_in(extension: &X509Extension<'_>) -> Option<OffsetDateTime> {
    let text = (extension.value.strip_prefix(&START))
        .filter(|_| extension.oid.iter().is_some_and(|oid| oid.eq(OID)))?;
    let der = [&GENERALIZED_TIME, text].concat();
    Some(ASN1Time::from_der(&der).ok()?.1.to_datetime())
}
