//! The conclusions that need no probe, which the others build on.

use time::OffsetDateTime;

use super::{ApiEndpoint, KnownCas};
use crate::kops::Profile;
use crate::observe::Observation;

pub(super) struct Context<'a, 'b> {
    pub(super) seen: &'a Observation,
    pub(super) now: OffsetDateTime,
    pub(super) profile: &'b Profile,
    pub(super) endpoint: &'b ApiEndpoint,
    pub(super) cas: &'b KnownCas,
}
