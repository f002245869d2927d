//! What a run found and did. These types are the JSON output, and every other format is made
//! from them. Within version 1, fields and values are only ever added.
//!
//! All text in a report is inert: control characters from files, tags and certificates are escaped.

mod advice;
mod board;
pub(crate) mod build;
mod conflicts;
mod endpoint;
mod entry;
mod faults;
mod fleet;
mod gate;
mod github;
mod groups;
mod junit;
mod live;
mod markdown;
mod migration;
mod network;
mod phase_evidence;
pub(crate) mod prepare;
mod prometheus;
mod screen;
mod sources;
mod step_ids;
mod step_text;
mod steps;
mod table;
mod tally;
mod tasks;
pub(crate) mod text;
mod traffic;
mod types;
mod unread;
mod views;
pub(crate) mod writer;

pub(crate) use endpoint::{Endpoint, endpoint};
pub(crate) use github::github;
pub(crate) use junit::junit;
pub(crate) use markdown::markdown;
pub(crate) use migration::stage_refusal;
pub(crate) use prometheus::prometheus;

pub use crate::model::{FindingId, Pause, Phase, Severity, StepKind, StepStatus};

use entry::entry_name;
pub use types::{
    Certificate, CertificateRole, Cluster, Connections, Finding, Identity, Migration, NextStep,
    OldNodes, PhaseReport, PhaseStatus, PlanSummary, Report, Source, SourceStatus, SpecEdit,
    Standing, Step, Traffic, TrafficStatus, View,
};
use types::{Note, Overview};
