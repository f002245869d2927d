//! The Kubernetes API: a kubeconfig kept in a Secret, the list of API nodes, and a pod's own view.

mod access;
mod nodes;
mod plugin;
mod secret;

pub(crate) use access::{Access, service_account};
pub(crate) use nodes::{Verified, api_nodes};
pub(crate) use secret::KubeconfigSecret;
