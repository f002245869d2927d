//! Terraform's view of kops clusters: configuration, state and plans, in every form users keep.
//!
//! Each form is reduced to a list of [`resource::Resource`]s, and `cluster` reads them all alike.

mod attachments;
mod cloud;
mod cluster;
mod config;
mod contents;
mod filtered;
mod folder;
mod guard;
mod hcl;
mod input;
mod json;
mod layout;
mod listeners;
mod membership;
mod plan;
mod program;
mod pull;
mod render;
mod resource;
mod scanner;
mod schema;
pub(crate) mod syntax;
mod terragrunt;

pub(crate) use cloud::CloudAddress;
pub(crate) use cluster::{Applied, TerraformCluster};
pub(crate) use input::{TerraformInput, read};
pub(crate) use layout::{looks_like_terraform, overwritten_by};
pub(crate) use plan::{PlannedChange, TerraformPlan};
pub(crate) use pull::Pull;
