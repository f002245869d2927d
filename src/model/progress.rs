//! How the pipeline talks to whoever is waiting for it. The pipeline itself never prints.

use super::ClusterName;

pub(crate) trait Progress: Sync {
    /// Something that may be slow has begun.
    fn busy(&self, _what: &str) {}

    /// Something that belongs in a CI log too.
    fn say(&self, _line: &str) {}

    /// Asks which of several clusters is meant, if anyone is there to ask.
    fn choose(&self, _clusters: &[ClusterName]) -> Option<ClusterName> {
        None
    }
}

/// For callers of the library.
pub(crate) struct Silent;

impl Progress for Silent {}
