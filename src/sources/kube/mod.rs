//! The Kubernetes API: whether it is ready, its Nodes, pods on them, and Secrets that hold a cluster's address.

mod access;
mod ask;
mod credentials;
mod kuberc;
mod node_list;
mod nodes;
mod plugin;
mod pod_spec;
mod pod_status;
mod pods;
mod secret;

pub(crate) use access::{Verified, service_account};
pub(crate) use ask::ask;
pub(crate) use credentials::{Credentials, Unsent};
pub(crate) use nodes::api_nodes;
pub(crate) use pod_spec::DEFAULT_IMAGE;
pub(crate) use pods::{PodRun, Pods};
pub(crate) use secret::KubeconfigSecret;
