//! Edits cluster entries, then parses the result to prove that nothing else changed.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::document::{Document, Fields, Section, text};
use crate::support::error::{Error, Result};
use crate::support::yaml::{self, Node, Reversal, Value};

/// New values for one cluster entry.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct EntryChange {
    pub(crate) entry: String,
    pub(crate) before: Fields,
    pub(crate) after: Fields,
}

impl EntryChange {
    pub(crate) fn reversed(&self) -> Self {
        Self {
            entry: self.entry.clone(),
            before: self.after.clone(),
            after: self.before.clone(),
        }
    }

    /// Each key that changes, with its old and its new value.
    pub(crate) fn values(&self) -> impl Iterator<Item = (&'static str, Value<'_>, Value<'_>)> {
        fn values(fields: &Fields) -> [(&'static str, Value<'_>); 5] {
            [
                (
                    "certificate-authority",
                    Value::Text(&fields.certificate_authority),
                ),
                (
                    "certificate-authority-data",
                    Value::Text(&fields.certificate_authority_data),
                ),
                (
                    "insecure-skip-tls-verify",
                    Value::Bool(fields.insecure_skip_tls_verify),
                ),
                ("server", Value::Text(&fields.server)),
                ("tls-server-name", Value::Text(&fields.tls_server_name)),
            ]
        }
        let both = values(&self.before).into_iter().zip(values(&self.after));
        both.filter(|(old, new)| old != new)
            .map(|((key, old), (_, new))| (key, old, new))
    }
}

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
