//! Terraform's view of kops clusters: configuration, state and plans, in every form users keep.
//!
//! Each form is reduced to a list of [`resource::Resource`]s, and `cluster` reads them all alike.

mod attachments;
mod classic;
mod cloud;
mod cluster;
mod config;
mod contents;
mod data_file;
mod dropped;
mod filtered;
mod folder;
mod git_ignore;
mod guard;
mod hcl;
mod hcl_text;
mod input;
mod json;
mod layout;
mod listeners;
mod membership;
mod output;
mod overrides;
mod plan;
mod prepared_files;
mod program;
mod pull;
mod render;
mod resource;
mod scanner;
mod schema;
mod syntax;
mod terragrunt;

pub(crate) use classic::{ClassicOverrides, Nlb, classic_resource};
pub(crate) use cloud::CloudAddress;
pub(crate) use cluster::{Applied, TerraformCluster};
pub(crate) use input::{TerraformInput, read, read_without_state};
pub(crate) use layout::looks_like_terraform;
pub(crate) use output::KopsOutput;
pub(crate) use overrides::{ApiOutputs, Overrides};
pub(crate) use plan::{Balancer, Change, Group, TerraformPlan};
pub(crate) use pull::Pull;
pub(crate) use syntax::is_configuration;
