//! Certificates: reading them, judging them as Go does, and reissuing them.

mod certificate;
mod extension;
mod issue;
mod signature;
mod verify;

pub(crate) use certificate::{Certificate, Validity, pem_of, share_authority};
pub(crate) use issue::{
    CaKey, Reissue, Renewal, VerifiedCertificate, issue_with_new_key, random_serial,
};
pub(crate) use signature::{Hash, Scheme};
pub(crate) use verify::{Chain, Distrust};
