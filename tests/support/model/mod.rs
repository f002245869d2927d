//! A model of a running kops cluster on AWS, which judges kopsan's advice.
//!
//! It shares no code with kopsan, and it knows no cure. It has load balancers, groups, instances
//! that keep what they booted with, DNS records and clients. An apply evaluates the files in the
//! folder, a new instance reads its user data, and after each change the model asks who can still
//! reach the API.
//!
//! Each rule names its source. "Observed" means with kops 1.36.2, its nodeup and OpenTofu 1.11
//! against moto. A path is one in kops at v1.36.2. None of this has been seen on AWS itself.

mod cloud;
mod commands;
mod hcl;
pub mod kops;
mod node;
mod plan;
mod provider;
mod publish;
mod reach;
mod roll;
mod running;

pub use cloud::{Cloud, Group, Health, Role};
pub use hcl::{Files, read_folder};
pub use node::{Node, Route};
pub use plan::Plan;
pub use provider::Selection;
pub use publish::{publish, publish_groups};
pub use reach::Client;
pub use roll::Roll;
pub use running::{BY_HOST, Harm, KUBECTL, Model};
