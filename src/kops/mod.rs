//! Everything that depends on how kops works, and on its version. Nothing here does I/O.

mod commands;
mod profile;
mod render;
mod selection;
mod spec;
mod version;

pub(crate) use commands::{Owed, Stage, upgrade_steps};
pub(crate) use profile::{Profile, default_names};
pub(crate) use render::{Render, StoreFile};
pub(crate) use selection::{Selection, api_cluster_of, cluster_of, select};
pub(crate) use spec::{DnsType, Spec};
pub(crate) use version::Version;
