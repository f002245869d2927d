//! The files that `prepare` writes, in OpenTofu and Terraform.

mod apply;
pub mod aws;
mod classic;
mod constants;
mod guards;
#[path = "../cli/prepare/render.rs"]
pub mod render;
