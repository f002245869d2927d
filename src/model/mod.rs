//! The words that every other module shares.

mod api_access;
pub(crate) mod api_node;
mod api_reply;
mod autoscaling_group;
mod classic_stage;
mod cloud;
mod command;
mod entry_change;
mod finding;
mod host;
mod hosts_line;
mod load_balancer;
mod location;
mod node_target;
mod options;
mod origin;
mod phase;
mod plugin_defect;
pub(crate) mod prepared_files;
mod program;
mod progress;
mod san;
mod secret_name;
mod step;
mod target;
mod traffic;

pub(crate) use api_access::{Access, PodAccess, VerifiedAccess};
pub(crate) use api_reply::{ApiReply, Node, NodeKind, Readiness};
pub(crate) use autoscaling_group::{AutoScalingGroup, GroupInstance, Lifecycle, ScalingActivity};
pub(crate) use classic_stage::ClassicStage;
pub(crate) use cloud::Cloud;
pub(crate) use command::Command;
pub(crate) use entry_change::{EntryChange, Fields};
pub use finding::{FindingId, Severity};
pub(crate) use host::{Address, ClusterName, Endpoint, HTTPS_PORT, Host};
pub(crate) use hosts_line::HostsLine;
pub(crate) use load_balancer::{
    Class, Health, Listener, LoadBalancer, LoadBalancerId, Tags, TargetGroup, TargetHealth,
    TargetState,
};
pub(crate) use location::Location;
pub(crate) use node_target::NodeTarget;
pub(crate) use options::{Network, Options, RELOAD_TIMEOUT, Repair, Via};
pub(crate) use origin::{Origin, SecretForm, SecretOrigin};
pub use phase::{Pause, Phase};
pub(crate) use plugin_defect::PluginDefect;
pub(crate) use prepared_files::PreparedFiles;
pub(crate) use program::Program;
pub(crate) use progress::{Progress, Silent};
pub(crate) use san::San;
pub(crate) use secret_name::{SecretName, SecretSelector};
pub use step::{StepKind, StepStatus};
pub(crate) use target::{Proxy, ProxyScheme, Target};
pub(crate) use traffic::{ClassicMetrics, MetricsByName, Points, Span};
