//! Runs the command that was parsed, and returns its exit code.

use super::args::{CertCommand, Command};
use super::format::Format;
use super::terminal::Terminal;
use super::{cert, manual, migrate, prepare, repair, undo, watch};
use crate::model::{Network, Options};
use crate::pipeline::Run;
use crate::report::text::ReportKind;
use crate::support::error::{Error, Result};

pub(super) async fn run(command: Command, terminal: &Terminal) -> Result<u8> {
    match command {
        Command::Prepare(arguments) => prepare::prepare(&arguments, terminal),
        Command::Check { options, wait, .. } => {
            let report = Run::new(options.into(), wait.wait, terminal)?
                .check()
                .await?;
            terminal.report(&report, ReportKind::Check)
        }
        Command::Plan { options, out, .. } => repair::plan(options.into(), out, terminal).await,
        Command::Fix {
            options,
            yes,
            plan,
            wait,
            ..
        } => repair::fix(options.into(), yes, plan, wait.wait, terminal).await,
        Command::Migrate(arguments) => migrate::migrate(arguments, terminal).await,
        Command::Undo {
            cluster,
            yes,
            network,
            ..
        } => undo::undo(cluster, yes, Network::from(network).timeout(), terminal).await,
        Command::Watch {
            options, interval, ..
        } => watch::watch(options.into(), interval, terminal).await,
        Command::Endpoint {
            options,
            kubectl,
            wait,
            ..
        } => {
            let options = Options {
                skips_api: true,
                ..options.into()
            };
            if options.all {
                return Err(Error::new(
                    "--all",
                    "`kopsan endpoint` answers for only one cluster",
                    "Drop --all, and name the cluster.",
                ));
            }
            for endpoint in Run::new(options, wait.wait, terminal)?.endpoints().await? {
                match terminal.format {
                    Format::Json => terminal.json(&endpoint)?,
                    _ if kubectl => terminal.print(&format!("{}\n", endpoint.kubectl))?,
                    _ => terminal.print(&format!("{}\n", endpoint.host))?,
                }
            }
            Ok(0)
        }
        Command::Cert(CertCommand::Inspect {
            source, network, ..
        }) => cert::inspect(&source, &network.into(), terminal).await,
        Command::Cert(CertCommand::Issue { issue, .. }) => cert::issue(&issue.into(), terminal),
        Command::Schema => terminal.json(&manual::schema()).map(|()| 0),
        Command::Completions { shell } => terminal.print(&manual::completions(shell)).map(|()| 0),
        Command::Man { out } => manual::man(out.as_deref(), terminal).map(|()| 0),
    }
}
