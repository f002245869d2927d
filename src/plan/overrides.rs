//! What a run of `prepare` does to its two files.

use serde::Serialize;

use crate::resolve::{Cluster, Preparation};
use crate::sources::terraform::PreparedFiles;
use crate::support::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PrepareMode {
    Write,
    Check,
    Remove,
}

pub(crate) struct OverridesPlan<'a> {
    pub(crate) files: &'a PreparedFiles,
    /// `None` for `--remove`.
    pub(crate) preparation: Option<&'a Preparation>,
    /// What is true once the plan is applied.
    pub(crate) status: PrepareStatus,
    /// The text of the two files, if they are to be written.
    pub(crate) text: Option<[String; 2]>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum PrepareStatus {
    Written,
    Current,
    Missing,
    Stale,
    NotNeeded,
    NothingCovered,
    Removed,
    NothingToRemove,
    #[default]
    Refused,
}

/// Only a removal needs no `cluster`.
pub(crate) fn plan<'a>(
    files: &'a PreparedFiles,
    cluster: Option<&'a Cluster<'_>>,
    mode: PrepareMode,
) -> Result<OverridesPlan<'a>> {
    let preparation = cluster.and_then(|cluster| cluster.groups.preparation.as_ref());
    let preparation = preparation.filter(|_| mode != PrepareMode::Remove);
    let preparation = preparation.map(Result::as_ref).transpose();
    let preparation = preparation.map_err(Clone::clone)?;
    let wanted = preparation.and_then(|one| one.wanted.as_ref());
    let status = match (mode, files.are_absent(), preparation, wanted) {
        (_, true, None, _) => PrepareStatus::NothingToRemove,
        (.., Some(one), _) if one.is_current => PrepareStatus::Current,
        (_, true, Some(one), None) if one.not_needed.is_some() => PrepareStatus::NotNeeded,
        (_, true, _, None) => PrepareStatus::NothingCovered,
        (PrepareMode::Check, true, ..) => PrepareStatus::Missing,
        (PrepareMode::Check, false, ..) => PrepareStatus::Stale,
        // Left in place, their guard would ask for `prepare` for ever.
        (_, false, _, None) => PrepareStatus::Removed,
        (.., Some(_)) => PrepareStatus::Written,
    };
    if let (PrepareStatus::Written | PrepareStatus::Removed, Some(error)) = (status, &files.lost) {
        return Err(error.clone());
    }
    let written = wanted.filter(|_| status == PrepareStatus::Written);
    Ok(OverridesPlan {
        files,
        preparation,
        status,
        text: written.map(|one| one.text()),
    })
}
