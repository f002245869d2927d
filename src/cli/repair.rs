//! `plan` and `fix`: showing a plan, getting consent, and reporting the result.

use std::path::PathBuf;
use std::time::Duration;

use super::format::Format;
use super::terminal::Terminal;
use crate::model::Options;
use crate::pipeline::Run;
use crate::pipeline::saved_plan::SavedPlan;
use crate::report::Report;
use crate::report::text::ReportKind;
use crate::support::error::{Error, Result};
use crate::support::files::Input;
use crate::support::words::quoted;

pub(super) async fn plan(
    options: Options,
    out: Option<PathBuf>,
    terminal: &Terminal,
) -> Result<u8> {
    let is_fleet = options.all;
    let options = Options {
        skips_api: true,
        ..options
    };
    let planned = Run::new(options, None, terminal)?.plan().await?;
    let report = planned.report();
    if let Some(path) = &out
        && (report.exit_code() != 1 || is_fleet)
    {
        planned.saved().write(path)?;
    }
    let code = terminal.report(&report, ReportKind::Plan)?;
    if let Some(path) = out
        && planned.has_steps()
        && terminal.format == Format::Text
    {
        let path = quoted(path.display());
        terminal.print(&format!(
            "To apply just this plan, add `--plan {path}` to `kopsan fix`.\n"
        ))?;
    }
    Ok(code)
}

pub(super) async fn fix(
    options: Options,
    yes: bool,
    saved: Option<Input>,
    wait: Option<Duration>,
    terminal: &Terminal,
) -> Result<u8> {
    if Input::is_one_piped(options.inputs().chain(&saved))? && !yes {
        let cause = "it is used for an input, so kopsan cannot read your answer from it";
        return Err(Error::new("stdin", cause, "Add --yes."));
    }
    let saved = saved
        .map(|input| SavedPlan::read(&input).map(|plan| (plan, input)))
        .transpose()?;
    let mut run = Run::new(options, wait, terminal)?;
    let mut planned = run.plan().await?;
    let has_steps = planned.has_steps();
    let stale = saved.and_then(|(saved, input)| saved.require(&planned.saved(), &input).err());
    let stopped = match stale {
        Some(error) => Some((planned.report().stopped_by(&error), ReportKind::Plan)),
        None if has_steps => consent(planned.report(), yes, "Apply this plan?", terminal)?,
        None => None,
    };
    let (report, kind) = match stopped {
        Some(stopped) => stopped,
        None => (
            run.fix(&mut planned).await?,
            if has_steps {
                ReportKind::Result
            } else {
                ReportKind::Plan
            },
        ),
    };
    if let Some(document) = planned.piped()
        && let Err(error) = terminal.deliver(&document.bytes())
    {
        return terminal.report(&report.stopped_by(&error), kind);
    }
    terminal.report(&report, kind)
}

/// Shows the plan and asks. Without consent, it returns what is left to report.
pub(super) fn consent(
    mut plan: Report,
    yes: bool,
    question: &str,
    terminal: &Terminal,
) -> Result<Option<(Report, ReportKind)>> {
    let refusal = |cause, remedy| Error::new("nothing was changed", cause, remedy);
    if !yes && !terminal.can_ask() {
        let error = refusal(
            "there is no terminal to ask on",
            "Add --yes to apply this plan.",
        );
        return Ok(Some((plan.stopped_by(&error), ReportKind::Plan)));
    }
    terminal.preview(&plan, !yes)?;
    if yes || terminal.confirm(question) {
        return Ok(None);
    }
    if terminal.format == Format::Text {
        plan.clusters.clear();
    }
    Ok(Some((
        plan.stopped_by(&refusal(
            "the answer was not yes",
            "Run it again when you are ready.",
        )),
        ReportKind::Plan,
    )))
}
