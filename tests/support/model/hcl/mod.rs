//! A small evaluator of Terraform's language, for what kops and `kopsan prepare` write.
//!
//! It panics on anything that it does not know, so that nothing passes by being skipped. The lab
//! applies the same files with OpenTofu and compares the results.

mod evaluate;
mod functions;
mod syntax;

pub use evaluate::{Files, Instances, Provider, evaluate, read_folder};
