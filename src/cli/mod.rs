//! The command line: arguments, prompts, progress and exit codes.

mod args;
mod cert;
mod manual;
mod repair;
mod terminal;
mod watch;

use std::process::ExitCode;

use args::{CertCommand, Cli, Command, Format};
use clap::Parser;
use terminal::Terminal;
use time::OffsetDateTime;

use crate::diagnose::Evidence;
use crate::error::{Error, Result};
use crate::observe::Purpose;
use crate::pipeline::Run;
use crate::report::Report;
use crate::report::text::Occasion;

/// Runs the `kopsan` command with this process's arguments.
pub fn main() -> ExitCode {
    let command = match Cli::try_parse() {
        Ok(cli) => cli.command,
        Err(usage) => {
            let _ = usage.print();
            // clap's own 2 would read as "error findings".
            return ExitCode::from(u8::from(usage.use_stderr()));
        }
    };
    raise_open_file_limit();
    let terminal = Terminal::new(command.format(), command.filters_stdin());
    let answers_with_report = command.answers_with_report();
    let result = match tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
    {
        Ok(runtime) => {
            let result = runtime.block_on(run(command, &terminal));
            // A lookup that timed out may still be stuck in the system resolver.
            runtime.shutdown_background();
            result
        }
        Err(error) => Err(Error::new("kopsan", error, "Check this process's limits.")),
    };
    ExitCode::from(result.unwrap_or_else(|error| {
        let report = Report::new(Vec::new()).stopped_by(&error);
        if answers_with_report {
            let _ = terminal.report(&report, Occasion::Check);
        } else {
            terminal.errors(&report);
        }
        1
    }))
}

/// A fleet has four connections open to each address of 64 load balancers, which the usual soft
/// limit of 256 or 1,024 would turn into false alarms. macOS accepts no more than this.
fn raise_open_file_limit() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let limit = getrlimit(Resource::Nofile);
        let wanted = limit.maximum.unwrap_or(u64::MAX).min(10_240);
        if limit.current.is_some_and(|current| current < wanted) {
            let _ = setrlimit(
                Resource::Nofile,
                Rlimit {
                    current: Some(wanted),
                    ..limit
                },
            );
        }
    }
}

async fn run(command: Command, terminal: &Terminal) -> Result<u8> {
    match command {
        Command::Check { options, wait, .. } => {
            let report = Run::new(options, wait.wait, terminal)?.check().await?;
            terminal.report(&report, Occasion::Check)
        }
        Command::Plan { options, out, .. } => repair::plan(options, out, terminal).await,
        Command::Fix {
            options,
            yes,
            plan,
            wait,
            ..
        } => repair::fix(options, yes, plan, wait.wait, terminal).await,
        Command::Undo {
            cluster,
            yes,
            network,
            ..
        } => repair::undo(cluster, yes, network.timeout(), terminal).await,
        Command::Watch {
            options, interval, ..
        } => watch::watch(options, interval, terminal).await,
        Command::Endpoint { options, wait, .. } => {
            if options.all {
                return Err(Error::new(
                    "--all",
                    "endpoint answers for one cluster",
                    "Name it.",
                ));
            }
            let survey = Run::new(options, wait.wait, terminal)?
                .ready(Purpose::Judge)
                .await?;
            for seen in &survey.clusters {
                let connection = crate::plan::connection(&Evidence {
                    seen,
                    now: OffsetDateTime::now_utc(),
                })?;
                match terminal.format {
                    Format::Json => terminal.json(&connection)?,
                    _ => terminal.print(&format!("{}\n", connection.host))?,
                }
            }
            Ok(0)
        }
        Command::Cert(CertCommand::Inspect {
            source, network, ..
        }) => cert::inspect(&source, &network, terminal).await,
        Command::Cert(CertCommand::Issue { issue, .. }) => cert::issue(&issue, terminal),
        Command::Schema => terminal.json(&manual::schema()).map(|()| 0),
        Command::Completions { shell } => terminal.print(&manual::completions(shell)).map(|()| 0),
        Command::Man { out } => manual::man(out.as_deref(), terminal).map(|()| 0),
    }
}
