//! One outside thing each. They know nothing of the stages.

pub(crate) mod aws;
pub(crate) mod kube;
pub(crate) mod kubeconfig;
pub(crate) mod node;
pub(crate) mod probe;
pub(crate) mod store;
pub(crate) mod terraform;
