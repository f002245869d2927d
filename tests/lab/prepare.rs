//! The files that `prepare` writes, in OpenTofu and Terraform.

mod apply;
pub mod aws;
mod classic;
mod constants;
mod guards;
mod old_provider;
