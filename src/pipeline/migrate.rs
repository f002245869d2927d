//! `migrate`: a look at the migration's table, and the steps that are kopsan's own.

use time::OffsetDateTime;

use super::{Planned, Run, checked};
use crate::advise::{Advice, OwnStep};
use crate::apply::overrides::apply;
use crate::diagnose::diagnose;
use crate::model::{ClassicStage, PreparedFiles};
use crate::observe::{Observation, Observations, Purpose};
use crate::plan::overrides::{self, PrepareMode};
use crate::plan::stage::{StageRefusal, folder_for};
use crate::report::prepare::PrepareReport;
use crate::report::{self, Report};
use crate::resolve::{resolve, resolve_at_stage};
use crate::support::error::Result;

/// Where the clusters stand.
pub(crate) struct Look {
    observed: Observations,
    pub(crate) report: Report,
}

impl Run<'_> {
    /// Under `--wait`, it looks again while the next phase can end by itself, or a roll is under way.
    pub(crate) async fn look(&mut self) -> Result<Look> {
        let mut observed = self.gather(Purpose::Plan, None).await?;
        loop {
            let checked = checked(&observed, |_| None);
            if !self.wait.sleep_for(checked.pending, self.progress).await {
                return Ok(Look {
                    observed,
                    report: checked.report,
                });
            }
            observed = self.gather(Purpose::Plan, Some(&observed)).await?;
        }
    }

    /// Writes the files with `prepare`'s writer, and looks again.
    pub(crate) async fn write_stage(
        &mut self,
        look: Look,
        stage: Option<ClassicStage>,
    ) -> Result<Report> {
        let Look {
            observed,
            mut report,
        } = look;
        let [seen] = &observed.clusters[..] else {
            return Ok(report);
        };
        match write(seen, stage)? {
            Ok(written) => {
                // The files are written, whatever becomes of the second look.
                match self.gather(Purpose::Judge, Some(&observed)).await {
                    Ok(later) => report = checked(&later, |_| None).report,
                    Err(error) => report = report.stopped_by(&error),
                }
                for cluster in &mut report.clusters {
                    written
                        .outcome()
                        .iter()
                        .for_each(|line| cluster.add_note(line));
                }
            }
            Err(refusal) => report
                .clusters
                .iter_mut()
                .for_each(|one| one.refusals.push(refusal.clone())),
        }
        Ok(report)
    }
}

impl Look {
    /// `None` for a fleet, to which nothing is written.
    pub(crate) fn own_step(&self) -> Option<OwnStep> {
        let seen = self
            .observed
            .clusters
            .first()
            .filter(|_| !self.report.is_fleet && self.report.exit_code() != 1)?;
        let cluster = resolve(seen, OffsetDateTime::now_utc());
        let diagnosis = diagnose(&cluster);
        Advice::of(&cluster, &diagnosis, &[], &[])
            .lead(&cluster, cluster.migration.as_ref()?, &diagnosis)
            .own
    }

    /// What `fix` would do.
    pub(crate) fn planned(self) -> Planned {
        Planned::of(self.observed)
    }
}

/// The inner error is a refusal.
fn write(seen: &Observation, stage: Option<ClassicStage>) -> Result<Result<PrepareReport, String>> {
    let now = OffsetDateTime::now_utc();
    let (cluster, at_stage) = (resolve(seen, now), resolve_at_stage(seen, now, stage));
    let refused = |refusal| Ok(Err(report::stage_refusal(&cluster, &refusal)));
    let files = match folder_for(&cluster, stage) {
        Ok(folder) => PreparedFiles::read(folder)?,
        Err(refusal) => return refused(refusal),
    };
    match overrides::plan(&files, Some(&at_stage), PrepareMode::Write) {
        Ok(plan) => apply(&plan).map(|()| Ok(PrepareReport::new(&plan, Some(&at_stage), stage))),
        Err(error) => refused(StageRefusal::Unprepared(error)),
    }
}
