//! Edits cluster entries, then parses the result to prove that nothing else changed.

use std::collections::HashMap;

use super::document::{Document, Section, text};
use crate::model::{EntryChange, Fields};
use crate::support::error::{Error, Result};
use crate::support::yaml::{self, Node, Reversal};

/// A kubeconfig after its changes, and the way back.
pub(crate) struct Edited {
    pub(crate) document: Document,
    pub(crate) reversal: Reversal,
}

impl Document {
    pub(crate) fn edit(&self, changes: &[EntryChange]) -> Result<Edited> {
        if changes
            .iter()
            .any(|change| self.fields(&change.entry).as_ref() != Some(&change.before))
        {
            return Err(Error::stale(&self.origin));
        }
        let proven = |edited: &Edited| self.differs_only_by(&edited.document, changes);
        self.splice(changes)
            .filter(proven)
            .or_else(|| self.splice_unshared(changes).filter(proven))
            .ok_or_else(|| {
                Error::new(
                    &self.origin,
                    "its YAML layout cannot be edited without changing other values",
                    "Make the planned change with `kubectl config set-cluster`, which rewrites it.",
                )
            })
    }

    fn splice(&self, changes: &[EntryChange]) -> Option<Edited> {
        let mut splices = Vec::new();
        for change in changes {
            let values: Vec<_> = change.values().map(|(key, _, new)| (key, new)).collect();
            splices.extend(yaml::set_keys(self.cluster(&change.entry)?, &values)?);
        }
        let (document, reversal) = self.spliced(splices)?;
        Some(Edited { document, reversal })
    }

    /// Where an anchor shares the edited values, first gives its other users their own copy.
    fn splice_unshared(&self, changes: &[EntryChange]) -> Option<Edited> {
        let mut touched = Vec::new();
        for change in changes {
            let cluster = self.cluster(&change.entry)?;
            touched.extend(yaml::touched(cluster, change.values().map(|(key, ..)| key)));
        }
        let (unshared, unsharing) = self.spliced(yaml::detach(self.root()?, &touched))?;
        let Edited { document, reversal } = unshared.splice(changes)?;
        Some(Edited {
            document,
            reversal: reversal.then(unsharing),
        })
    }

    fn cluster(&self, name: &str) -> Option<Node<'_>> {
        self.body(Section::Clusters, name)?
    }

    fn differs_only_by(&self, edited: &Self, changes: &[EntryChange]) -> bool {
        let changes: HashMap<_, _> = changes
            .iter()
            .map(|change| (&*change.entry, change))
            .collect();
        let as_intended = |(old, new): (Node<'_>, Node<'_>)| {
            let name = text(Some(old), "name");
            let Some(change) = changes.get(name) else {
                return old.same(new);
            };
            let keys: Vec<_> = change.values().map(|(key, ..)| key).collect();
            old.same_but_for(new, &["cluster"])
                && old
                    .get("cluster")
                    .zip(new.get("cluster"))
                    .is_some_and(|(old, new)| {
                        old.same_but_for(new, &keys) && Fields::of(Some(new)) == change.after
                    })
        };
        let (old, new) = (
            || self.items(Section::Clusters),
            || edited.items(Section::Clusters),
        );
        self.root()
            .zip(edited.root())
            .is_some_and(|(a, b)| a.same_but_for(b, &["clusters"]))
            && old().count() == new().count()
            && old().zip(new()).all(as_intended)
    }
}

#[cfg(test)]
#[path = "edit_tests.rs"]
mod tests;
