//! What a run found and did. These types are the JSON output, and every other format is made
//! from them. Within version 1, fields and values are only ever added.
//!
//! All text in a report is inert: control characters from files, tags and certificates are escaped.

mod advice;
pub(crate) mod build;
mod conflicts;
mod endpoint;
mod entry;
mod faults;
mod fleet;
mod github;
mod groups;
mod junit;
mod migration;
mod network;
mod phase_evidence;
pub(crate) mod prepare;
mod prometheus;
mod sources;
mod step_ids;
mod step_text;
mod steps;
mod tally;
mod tasks;
pub(crate) mod text;
mod types;
mod unread;
mod views;
pub(crate) mod writer;

pub(crate) use endpoint::{Endpoint, endpoint};
pub(crate) use github::github;
pub(crate) use junit::junit;
pub(crate) use prometheus::prometheus;

pub use crate::model::{FindingId, Pause, Phase, Severity, StepKind, StepStatus};

use entry::entry_name;
pub use types::{
    Certificate, CertificateRole, Cluster, Finding, Identity, Migration, NextStep, PhaseReport,
    PhaseStatus, Report, Source, SourceStatus, SpecEdit, Standing, Step, View,
};
use types::{Note, Overview};
