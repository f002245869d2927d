//! The Kubernetes API: Secrets that hold a cluster's address, the API nodes, and pods on them.

mod access;
mod kuberc;
mod nodes;
mod plugin;
mod pod_spec;
mod pod_status;
mod pods;
mod secret;

pub(crate) use access::{Access, Verified, VerifiedAccess, service_account};
pub(crate) use nodes::api_nodes;
pub(crate) use pod_spec::{CERTIFICATE_FOLDER, DEFAULT_IMAGE, NAMESPACE};
pub(crate) use pods::{PodAccess, Pods};
pub(crate) use secret::KubeconfigSecret;
