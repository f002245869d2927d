//! The undo journal, which every write of a `fix` goes through.
//!
//! It holds changed values, public certificates and how they were reached; never a credential.

mod file;
mod format;
mod record;

use std::cell::{Cell, RefCell};
use std::collections::HashSet;

pub(super) use file::{JournalFile, folder};
pub(super) use record::{
    ClusterChange, KubeconfigLocation, KubeconfigRecord, NodeRecord, PodsRecord, Record,
    StoreRecord,
};

use crate::sources::kube::PodRun;
use crate::support::error::{Result, WriteError};

/// The journal of the running fix. It touches no disk until there is something to record.
pub(super) struct Journal {
    clusters: HashSet<String>,
    file: RefCell<Option<JournalFile>>,
    /// How many of the file's records were taken over from an unfinished fix.
    inherited: Cell<usize>,
    /// The file's records that have nothing to take back, by position.
    void: RefCell<HashSet<usize>>,
}

impl Journal {
    pub(super) fn begin(clusters: HashSet<String>) -> Self {
        Self {
            clusters,
            file: RefCell::default(),
            inherited: Cell::default(),
            void: RefCell::default(),
        }
    }

    /// Records the way back, and only then starts `write`.
    ///
    /// | The write is | Its record |
    /// |---|---|
    /// | Done | Stays |
    /// | Not done | Goes |
    /// | Unknown, cancelled or killed | Stays, and `undo` looks before it acts |
    pub(super) async fn write(
        &self,
        record: Record,
        write: impl Future<Output = Result<(), WriteError>>,
    ) -> Result<()> {
        let position = self.append(record)?;
        let result = write.await;
        if let Err(WriteError::NotDone(_)) = result {
            self.void(position);
        }
        Ok(result?)
    }

    /// The records of the unfinished fix that this one continues, with their positions.
    pub(super) fn inherited(&self) -> Vec<(usize, Record)> {
        let file = self.file.borrow();
        let records = file.iter().flat_map(|file| &file.records);
        records
            .take(self.inherited.get())
            .cloned()
            .enumerate()
            .collect()
    }

    /// `None` until there is a record.
    pub(super) fn pod_run(&self) -> Option<PodRun> {
        self.file.borrow().as_ref().map(JournalFile::pod_run)
    }

    /// For a record whose change has been seen not to be there.
    pub(super) fn void(&self, position: usize) {
        self.void.borrow_mut().insert(position);
    }

    /// Unless the fix `is_finished`, the next one continues its file, so that one `undo` takes
    /// back the whole repair.
    pub(super) fn close(self, is_finished: bool) {
        let (Some(mut file), void) = (self.file.into_inner(), self.void.into_inner()) else {
            return;
        };
        if is_finished {
            file.mark_finished();
        }
        if !void.is_empty() {
            let records = std::mem::take(&mut file.records).into_iter().enumerate();
            file.records = records
                .filter(|(position, _)| !void.contains(position))
                .map(|(_, record)| record)
                .collect();
            // If they stay, `undo` finds nothing to take back for them.
            let _ = file.save();
        }
    }

    /// Returns the record's position. A write goes through [`Self::write`] instead.
    pub(super) fn append(&self, record: Record) -> Result<usize> {
        let mut slot = self.file.borrow_mut();
        if let Some(file) = &mut *slot {
            file.append(record)?;
            return Ok(file.records.len() - 1);
        }
        file::create_folder()?;
        let mut unfinished = self.unfinished()?;
        let mut records = match &mut unfinished {
            Some(file) => std::mem::take(&mut file.records),
            None => Vec::new(),
        };
        let position = records.len();
        records.push(record);
        *slot = Some(JournalFile::create(records)?);
        self.inherited.set(position);
        if let Some(emptied) = unfinished {
            // If it stays, a second `undo` finds its changes gone.
            let _ = emptied.save();
        }
        Ok(position)
    }

    /// The last fix, if it did not finish, is not running, and concerns only this fix's clusters.
    fn unfinished(&self) -> Result<Option<JournalFile>> {
        let last = match JournalFile::list()?.first() {
            Some(last) if JournalFile::is_unfinished(last) => JournalFile::open(last).ok(),
            _ => None,
        };
        Ok(last.filter(|file| {
            let mut clusters = file.records.iter().flat_map(Record::clusters);
            file.has_room() && clusters.all(|name| self.clusters.contains(name))
        }))
    }
}
