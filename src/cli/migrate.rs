//! `migrate`: its flags, and getting consent for a step that is kopsan's own.

use clap::Args;

use super::flags::{Flags, WaitFlag};
use super::format::{Format, Output};
use super::repair::consent;
use super::terminal::Terminal;
use crate::advise::OwnStep;
use crate::model::{ClassicStage, Options, Repair};
use crate::pipeline::Run;
use crate::report::text::ReportKind;
use crate::support::error::Result;
use crate::support::files::Input;

#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  kopsan migrate               Do the one thing that it prints, and run it again
  kopsan migrate --wait 15m
  kopsan migrate --to detach
  kopsan migrate --all --output markdown

Exit codes:
  0  It has shown where the migration stands, or has done its part.
  1  kopsan could not tell, an input could not be read, or the usage was wrong.
  2  It refused a stage, or a finding has the severity error.")]
pub(super) struct Migrate {
    /// Write the files of this stage, if every earlier phase is done: keep, switch, detach or delete. An earlier stage is the way back
    #[arg(long, value_name = "STAGE", conflicts_with = "all")]
    to: Option<ClassicStage>,
    /// If the next step is kopsan's own, take it without asking. That is never detach or delete
    #[arg(long, short, conflicts_with = "all")]
    yes: bool,
    #[command(flatten)]
    wait: WaitFlag,
    #[command(flatten)]
    pub(super) output: Output,
    #[command(flatten)]
    pub(super) options: Flags,
}

pub(super) async fn migrate(arguments: Migrate, terminal: &Terminal) -> Result<u8> {
    let Migrate {
        to,
        yes,
        wait,
        options,
        ..
    } = arguments;
    let options = Options {
        migrates: true,
        asked_stage: to,
        only: Some(Repair::Kubeconfig),
        via: None,
        pod_image: None,
        ..options.into()
    };
    let can_ask = terminal.format == Format::Text
        && terminal.can_ask()
        && !Input::is_one_piped(options.inputs())?;
    let mut run = Run::new(options, wait.wait, terminal)?;
    let look = run.look().await?;
    let report = match (to, look.own_step()) {
        (Some(_), _) => run.write_stage(look, to).await?,
        (None, Some(OwnStep::Prepare(stage))) if yes => run.write_stage(look, stage).await?,
        (None, Some(OwnStep::Prepare(stage))) if can_ask => {
            let code = terminal.report(&look.report, ReportKind::Migrate)?;
            if !terminal.confirm("\nWrite kopsan's files now?") {
                return Ok(code);
            }
            run.write_stage(look, stage).await?
        }
        (None, Some(OwnStep::MoveKubeconfig)) if yes || can_ask => {
            let shown = look.report.clone();
            let mut planned = look.planned();
            let asks = !yes && planned.has_steps();
            match asks
                && consent(
                    planned.report(),
                    false,
                    "Point the kubeconfig at the NLB?",
                    terminal,
                )?
                .is_some()
            {
                true => shown,
                false => run.fix(&mut planned).await?,
            }
        }
        (None, _) => look.report,
    };
    terminal.report(&report, ReportKind::Migrate)
}
