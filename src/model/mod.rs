//! The words that every other module shares.

mod cloud;
mod command;
mod finding;
mod host;
mod load_balancer;
mod progress;
mod san;
mod step;

pub(crate) use cloud::Cloud;
pub(crate) use command::Command;
pub use finding::{Finding, FindingId, Severity};
pub(crate) use host::{Address, ClusterName, Endpoint, HTTPS_PORT, Host};
pub(crate) use load_balancer::{Class, Listener, LoadBalancer, Tags, TargetHealth, TargetState};
pub(crate) use progress::{Progress, Silent};
pub(crate) use san::San;
pub use step::{StepKind, StepStatus};
