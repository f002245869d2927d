//! Whether `migrate` may write the files of a stage. Unlike `prepare` it sees AWS, so a phase that is
//! unknown stops it too.

use std::path::Path;

use crate::model::{ClassicStage, Phase};
use crate::resolve::{Cluster, Denial, Permission};
use crate::support::error::Error;

pub(crate) enum StageRefusal {
    Unread,
    Denied(Denial),
    NoClassic,
    TooEarly(Phase),
    NoFolder,
    /// `prepare` refuses this render.
    Unprepared(Error),
}

/// The folder to write to.
pub(crate) fn folder_for<'a>(
    cluster: &'a Cluster<'_>,
    stage: Option<ClassicStage>,
) -> Result<&'a Path, StageRefusal> {
    if cluster.readings.why_cannot_tell().is_some() {
        return Err(StageRefusal::Unread);
    }
    if let Permission::Denied(denial) = &cluster.ca.permission {
        return Err(StageRefusal::Denied(denial.clone()));
    }
    if let Some(stage) = stage {
        let migration = cluster.migration.as_ref().filter(|one| one.leaves_classic);
        let migration = migration.ok_or(StageRefusal::NoClassic)?;
        if let Some(phase) = migration.blocker(stage) {
            return Err(StageRefusal::TooEarly(phase));
        }
    }
    let workspace = cluster.workspace.read().filter(|read| !read.is_copy);
    let output = workspace
        .and_then(|read| read.output)
        .ok_or(StageRefusal::NoFolder)?;
    Ok(&output.folder)
}
