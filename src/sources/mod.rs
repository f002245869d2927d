//! Each module reads or writes one outside thing, and knows nothing of the layers above.

pub(crate) mod aws;
pub(crate) mod kube;
pub(crate) mod kubeconfig;
pub(crate) mod node;
pub(crate) mod probe;
pub(crate) mod store;
pub(crate) mod terraform;
