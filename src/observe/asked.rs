//! What the API answered to one user.

use crate::model::{Address, ApiReply};

/// Why the API of a cluster is not asked.
pub(crate) const NO_ENTRY: &str = "no kubeconfig has an entry for the cluster";

#[derive(Debug)]
pub(crate) struct Asked {
    pub(crate) server: Address,
    pub(crate) user: String,
    pub(crate) reply: ApiReply,
}
