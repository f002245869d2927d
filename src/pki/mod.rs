//! Certificates: reading them, judging them as Go does, and signing their successors.

mod certificate;
mod issue;
mod signature;
mod verify;

pub(crate) use certificate::{Certificate, Validity, pem_of, share_authority};
pub(crate) use issue::{CaKey, Predecessor, Renewal, Successor, issue_with_new_key, random_serial};
pub(crate) use signature::{Hash, Scheme};
pub(crate) use verify::{Chain, Distrust};
