//! Finds things by name without keeping a copy of each name.

use std::hash::{DefaultHasher, Hasher};

/// Values under the hashes of their names, in which letter case does not count.
pub(super) struct Lookup<T>(Vec<(u64, T)>);

impl<T: Copy + Ord> Lookup<T> {
    pub(super) fn new(named: impl Iterator<Item = (impl AsRef<str>, T)>) -> Self {
        let mut hashed: Vec<_> = named
            .map(|(name, value)| (hash(name.as_ref()), value))
            .collect();
        hashed.sort_unstable();
        hashed.dedup();
        Self(hashed)
    }

    /// In order, every value of that name, and perhaps others: the caller compares.
    pub(super) fn candidates(&self, name: &str) -> impl Iterator<Item = T> + use<'_, T> {
        let wanted = hash(name);
        let first = self.0.partition_point(|(hash, _)| *hash < wanted);
        let same = self.0[first..]
            .iter()
            .take_while(move |(hash, _)| *hash == wanted);
        same.map(|(_, value)| *value)
    }
}

fn hash(name: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(name.to_ascii_lowercase().as_bytes());
    hasher.finish()
}
