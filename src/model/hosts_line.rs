//! The line of a hosts file that answers for a name.

use std::net::IpAddr;
use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct HostsLine {
    pub(crate) file: PathBuf,
    pub(crate) number: usize,
    pub(crate) ip: IpAddr,
    /// Inside a block that kops's gossip keeps up to date on a node.
    pub(crate) is_managed: bool,
}
