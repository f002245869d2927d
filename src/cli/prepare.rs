//! `prepare`: running it, and printing its outcome.

use std::path::PathBuf;

use clap::Args;
use console::Style;

use super::format::{Format, PlainOutput};
use super::terminal::Terminal;
use crate::model::{ClassicStage, ClusterName};
use crate::pipeline::prepare;
use crate::plan::overrides::PrepareMode;
use crate::report::prepare::PrepareReport;
use crate::report::writer::TextWriter;
use crate::support::error::Result;

#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  kops update cluster --target=terraform --out=. && kopsan prepare && terraform apply
  kopsan prepare --check            In CI: are kopsan.tf and kopsan_override.tf up to date?
  kopsan prepare --classic keep     Make the NLB beside the Classic load balancer
  kopsan prepare --remove

Exit codes:
  0  Written, up to date, not needed or removed
  1  Refused, bad input or usage; nothing was written
  2  An instance group is not covered; with --check, also files missing or out of date")]
pub(super) struct Prepare {
    /// kops cluster name [default: from Terraform, or KOPS_CLUSTER_NAME if it has several]
    pub(super) cluster: Option<ClusterName>,
    /// The folder of kops's output, or of a module or Terragrunt unit that uses it [default: .]
    #[arg(long, value_name = "DIR")]
    pub(super) terraform: Option<PathBuf>,
    /// The stage of a move from a Classic load balancer to an NLB: keep, switch, detach or delete
    ///
    /// Apply after each one. keep: both serve, and DNS stays on the Classic one. switch: DNS moves
    /// to the NLB. detach: no group lists the Classic one. delete: it is gone.
    /// [default: the stage that the files record]
    #[arg(long, value_name = "STAGE", conflicts_with = "remove")]
    pub(super) classic: Option<ClassicStage>,
    /// Write nothing, and exit 2 if the files are missing or out of date
    #[arg(long)]
    pub(super) check: bool,
    /// Delete the files
    #[arg(long, conflicts_with = "check")]
    pub(super) remove: bool,
    #[command(flatten)]
    pub(super) output: PlainOutput,
}

pub(super) fn prepare(arguments: &Prepare, terminal: &Terminal) -> Result<u8> {
    let mode = if arguments.remove {
        PrepareMode::Remove
    } else if arguments.check {
        PrepareMode::Check
    } else {
        PrepareMode::Write
    };
    let result = prepare::run(
        mode,
        arguments.terraform.as_deref(),
        arguments.cluster.as_ref(),
        arguments.classic,
    );
    match (&result, terminal.format) {
        (Ok(outcome), Format::Json) => terminal.json(outcome)?,
        (Ok(outcome), _) => {
            let mut out = TextWriter::new(terminal.look());
            let (lines, next) = outcome.text();
            for line in lines {
                out.line("", &line, Style::new());
            }
            if let Some(next) = next {
                out.verbatim("", &format!("Next: {next}"), Style::new());
            }
            terminal.print(&out.finish())?;
        }
        (Err(error), Format::Json) => terminal.json(&PrepareReport::refused(error))?,
        (Err(_), _) => {}
    }
    Ok(result?.exit_code())
}
