//! What a run of `prepare` does to its two files.

use serde::Serialize;

use crate::model::{ClassicStage, Phase, PreparedFiles};
use crate::resolve::{Allowed, Cluster, Preparation};
use crate::support::error::{Error, Result};
use crate::support::words::list;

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
    let stage = preparation.and_then(Preparation::stage);
    let allowed = Allowed::unless_forbidden(cluster.and_then(|one| one.migration.as_ref()), stage);
    let allowed = allowed.map_err(|phase| too_early(cluster, stage, phase))?;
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
    let written = cluster.filter(|_| status == PrepareStatus::Written);
    Ok(OverridesPlan {
        files,
        preparation,
        status,
        text: written.and_then(|one| one.prepared_text(allowed)),
    })
}

fn too_early(cluster: Option<&Cluster<'_>>, stage: Option<ClassicStage>, phase: Phase) -> Error {
    let earlier = ClassicStage::ALL
        .into_iter()
        .find(|one| one.phase() == phase);
    let remedy =
        earlier.map(|stage| format!("Run `kopsan prepare --classic {stage}` and apply first. "));
    let types = list(
        cluster
            .iter()
            .flat_map(|one| &one.groups.untargetable_machine_types),
    );
    let cause = match phase {
        Phase::ChangeMachineType => format!(
            "comes too early, since an NLB cannot have an API node of type {types} as its target"
        ),
        _ => format!("comes too early, since the phase `{phase}` is not done"),
    };
    let remedy = remedy.unwrap_or_default() + "`kopsan check` prints the steps.";
    Error::new(format!("--classic {}", list(stage)), cause, remedy)
}
