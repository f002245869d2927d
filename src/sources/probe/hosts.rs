//! Finds the line of a hosts file that answers for a name. Resolvers do not tell.

use std::path::{Path, PathBuf};

use crate::model::HostsLine;
use crate::support::error::Result;
use crate::support::files::{Input, Limit};

#[derive(Clone, Debug, Default)]
pub(crate) struct HostsFile {
    path: PathBuf,
    text: String,
}

impl HostsFile {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let bytes = Input::file(path).read(Limit::SMALL)?;
        Ok(Self {
            path: path.to_owned(),
            text: encoding_rs::UTF_8.decode(&bytes).0.into_owned(),
        })
    }

    /// Empty where there is none, as in a minimal container.
    pub(super) fn of_system() -> Self {
        let path = match std::env::var_os("SystemRoot") {
            Some(root) if cfg!(windows) => Path::new(&root).join(r"System32\drivers\etc\hosts"),
            _ => "/etc/hosts".into(),
        };
        Self::read(&path).unwrap_or_default()
    }

    pub(super) fn lines_for(&self, name: &str) -> Vec<HostsLine> {
        let mut is_managed = false;
        let mut found = Vec::new();
        for (index, line) in self.text.lines().enumerate() {
            let (entry, comment) = line.split_once('#').unwrap_or((line, ""));
            if comment.contains("host entries managed by kops") {
                is_managed = comment.trim_start().starts_with("Begin");
            }
            let mut words = entry.split_whitespace();
            if let Some(Ok(ip)) = words.next().map(str::parse)
                && words.any(|word| word.trim_end_matches('.').eq_ignore_ascii_case(name))
            {
                found.push(HostsLine {
                    file: self.path.clone(),
                    number: index + 1,
                    ip,
                    is_managed,
                });
            }
        }
        found
    }
}
