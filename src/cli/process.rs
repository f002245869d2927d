//! The process around a command: its arguments, limits, runtime and exit code.

mod usage;

use std::process::ExitCode;

use super::dispatch::run;
use super::terminal::Terminal;
use super::verbose;
use crate::report::Report;
use crate::report::text::ReportKind;
use crate::support::error::Error;
use crate::support::interrupt;
use crate::support::words::inert;

/// Runs the `kopsan` command with this process's arguments.
pub fn main() -> ExitCode {
    let cli = match usage::parse() {
        Ok(cli) => cli,
        Err(code) => return code,
    };
    verbose::start(cli.verbose);
    let command = cli.command;
    raise_open_file_limit();
    let mut terminal = Terminal::new(command.format(), command.filters_stdin());
    terminal.profile = command
        .flags()
        .and_then(|flags| flags.profile.as_deref())
        .map(inert);
    let answers_with_report = command.answers_with_report();
    // One cluster has too little work for the cores to repay the start of their threads.
    let mut runtime = if command.flags().is_some_and(|flags| flags.all) {
        tokio::runtime::Builder::new_multi_thread()
    } else {
        tokio::runtime::Builder::new_current_thread()
    };
    let result = match runtime.enable_all().build() {
        Ok(runtime) => {
            let result =
                usage::refuse_secrets().and_then(|()| runtime.block_on(run(command, &terminal)));
            // A lookup that timed out may still be stuck in the system resolver.
            runtime.shutdown_background();
            result
        }
        Err(error) => Err(Error::new("kopsan", error, "Check this process's limits.")),
    };
    let code = result.unwrap_or_else(|error| {
        let report = Report::new(Vec::new()).stopped_by(&error);
        if answers_with_report {
            let _ = terminal.report(&report, ReportKind::Check);
        } else {
            terminal.errors(&report);
        }
        1
    });
    interrupt::clean_up();
    ExitCode::from(interrupt::exit_code().unwrap_or(code))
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
