//! Everything that depends on how kops works, and on its version. Nothing here does I/O.

pub(crate) mod addresses;
mod certificate_file;
mod commands;
mod load_balancer_name;
mod migration;
mod profile;
mod render;
mod replacement;
mod second_render;
mod selection;
mod since;
mod spec;
mod spec_edit;
pub(crate) mod user_data;
mod version;

pub(crate) use addresses::{DnsMode, Rules, rules};
pub(crate) use certificate_file::{CERTIFICATE_FOLDER, Inspection, NAMESPACE};
pub(crate) use commands::{Groups, Kops, RollFlags};
pub(crate) use load_balancer_name::is_api_load_balancer_of;
pub(crate) use migration::{ClassicRules, classic_rules};
pub(crate) use profile::{
    CONTROLLER_PORT, NODE_CERTIFICATE_LIFE, PASSTHROUGH_PORT, Profile, default_names,
};
pub(crate) use render::{Basis, Group, Render, Role, StoreFile};
pub(crate) use replacement::{Computed, Replacement};
pub(crate) use second_render::{
    ADDITIONAL_IPS, API_SERVER_IPS, Attribute, GroupOverrides, PrivateAddresses, ResourceOverride,
    SecondRender, Uncovered, has_secret_url,
};
pub(crate) use selection::{
    CLUSTER_TAG, NearMiss, Selection, api_cluster_of, cluster_of, mentions, select,
};
pub(crate) use spec::{DnsType, Spec};
pub(crate) use spec_edit::SpecEdit;
pub(crate) use version::Version;
