//! Finds the line of a hosts file that answers for a name. Resolvers do not tell.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct HostsLine {
    pub(crate) file: PathBuf,
    pub(crate) number: usize,
    pub(super) ip: IpAddr,
    /// Inside a block that kops's gossip keeps up to date on a node.
    pub(super) is_managed: bool,
}

pub(super) fn system_file() -> PathBuf {
    match std::env::var_os("SystemRoot").filter(|_| cfg!(windows)) {
        Some(root) => Path::new(&root).join(r"System32\drivers\etc\hosts"),
        None => "/etc/hosts".into(),
    }
}

pub(super) fn lines_for(file: &Path, name: &str) -> Vec<HostsLine> {
    let bytes = std::fs::read(file).unwrap_or_default();
    let mut is_managed = false;
    let mut found = Vec::new();
    for (index, line) in String::from_utf8_lossy(&bytes).lines().enumerate() {
        let (entry, comment) = line.split_once('#').unwrap_or((line, ""));
        if comment.contains("host entries managed by kops") {
            is_managed = comment.trim_start().starts_with("Begin");
        }
        let mut words = entry.split_whitespace();
        if let Some(Ok(ip)) = words.next().map(str::parse)
            && words.any(|word| word.trim_end_matches('.').eq_ignore_ascii_case(name))
        {
            found.push(HostsLine {
                file: file.to_owned(),
                number: index + 1,
                ip,
                is_managed,
            });
        }
    }
    found
}
