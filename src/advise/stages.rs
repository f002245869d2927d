//! The runs of `prepare` that get its files to a stage.

use super::commands::Commands;
use super::step::{Action, NextStep};
use crate::model::ClassicStage;

impl Commands<'_> {
    /// What gets the files to `stage`. `prepare` sees no remote state, so it skips no stage after theirs.
    pub(super) fn prepare_steps(&self, stage: Option<ClassicStage>) -> Vec<NextStep> {
        let (cluster, groups) = (self.cluster, &self.cluster.groups);
        let step = |stage| {
            NextStep::of(
                Action::Prepare(stage),
                self.prepare().flag("--classic", stage),
            )
        };
        let is_direct = cluster
            .workspace
            .read()
            .is_some_and(|read| read.is_kops_provider);
        let preparation = groups.prepared();
        if cluster.profile.other_cloud.is_some() || is_direct {
            return Vec::new();
        }
        if preparation.is_some_and(|one| one.has_lost_classic) {
            // `prepare` goes by the state, which files that stop every plan keep from being refreshed.
            let remove = NextStep::of(Action::RemoveFiles, self.prepare().arg("--remove"));
            return vec![
                remove,
                NextStep::of(Action::RefreshState, self.refresh()),
                step(None),
            ];
        }
        let is_before_nlb = preparation.is_some_and(|one| one.files.are_from_before_nlb());
        let has_records = cluster.profile.dns().is_hosted();
        let is_skipped = |one: &ClassicStage| {
            let is_ahead = groups.classic_stage.map_or(is_before_nlb, |own| own < *one);
            is_ahead && Some(*one) < stage && (has_records || *one != ClassicStage::Switch)
        };
        let skipped = ClassicStage::ALL.into_iter().filter(is_skipped);
        skipped.map(Some).chain([stage]).map(step).collect()
    }
}
