//! Parses the command line, and refuses it without repeating a secret or a control sequence.

use std::env;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue};
use clap::{Command, CommandFactory, FromArgMatches};

use crate::cli::args::Cli;
use crate::support::error::{Error, Result};
use crate::support::words::{has_password, inert, is_content, shown};

/// An error is the code to exit with. Its message, or the help, has been printed.
pub(super) fn parse() -> Result<Cli, ExitCode> {
    let matches = hide_variables(Cli::command()).try_get_matches();
    let error = match matches.and_then(|mut matches| Cli::from_arg_matches_mut(&mut matches)) {
        Ok(cli) => return Ok(cli),
        Err(error) => error,
    };
    // clap's own 2 would read as "error findings".
    let code = ExitCode::from(u8::from(error.use_stderr()));
    let _ = match safe_message(error) {
        Ok(message) => writeln!(io::stderr(), "{message}"),
        Err(harmless) => harmless.print(),
    };
    Err(code)
}

/// Refuses a key, a kubeconfig or a URL with a password, whichever flag it was given to.
pub(super) fn refuse_secrets() -> Result<()> {
    for (subject, value) in values() {
        // Without a scheme, `system:admin@prod` is the name of a context.
        if is_content(&value) || (value.contains("://") && has_password(&value)) {
            refuse(&subject, &value)?;
        }
    }
    Ok(())
}

fn refuse(subject: &str, value: &str) -> Result<()> {
    if Path::new(value).exists() {
        Ok(())
    } else if is_content(value) {
        Err(Error::content_given(subject))
    } else if has_password(value) {
        let cause = "this value holds a user name, password or token, so it is not shown";
        Err(Error::new(
            subject,
            cause,
            "Give the value without that part.",
        ))
    } else {
        Ok(())
    }
}

/// Each argument's value, and how a message refers to it.
fn values() -> Vec<(String, String)> {
    let is_flag = |text: &str| {
        let name = text.strip_prefix("--").unwrap_or_default();
        name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.chars().all(|c| c.is_ascii_lowercase() || c == '-')
    };
    let mut values = Vec::new();
    let mut previous = String::new();
    for (position, argument) in env::args_os().enumerate().skip(1) {
        let argument = argument.to_string_lossy().into_owned();
        values.push(match argument.split_once('=') {
            Some((flag, value)) if is_flag(flag) => (flag.to_owned(), value.to_owned()),
            _ if is_flag(&previous) => (previous.clone(), argument.clone()),
            _ => (format!("argument {position}"), argument.clone()),
        });
        previous = argument;
    }
    values
}

/// The text to print, or the error itself if it quotes nothing that needs care.
fn safe_message(mut error: clap::Error) -> Result<String, clap::Error> {
    if !error.use_stderr() {
        return Err(error);
    }
    // clap quotes only a part of a list, or of an argument that the shell has split.
    let mut refusals = values()
        .into_iter()
        .map(|(subject, value)| refuse(&subject, &value));
    if let Some(refusal) = refusals.find_map(Result::err) {
        return Ok(format!("error: {}", inert(&refusal.to_string())));
    }
    let mut is_harmless = true;
    for kind in [
        ContextKind::InvalidArg,
        ContextKind::InvalidValue,
        ContextKind::InvalidSubcommand,
    ] {
        let Some(ContextValue::String(raw)) = error.get(kind) else {
            continue;
        };
        let safe = inert(&shown(raw));
        if safe != *raw {
            is_harmless = false;
            error.insert(kind, ContextValue::String(safe));
            // The tip repeats the argument.
            error.remove(ContextKind::Suggested);
        }
    }
    if is_harmless {
        return Err(error);
    }
    let lines: Vec<_> = error.render().to_string().lines().map(inert).collect();
    Ok(lines.join("\n"))
}

/// `--help` would show the value of each variable that stands in for a flag.
fn hide_variables(command: Command) -> Command {
    command
        .mut_args(|argument| {
            let has_variable = argument.get_env().is_some();
            argument.hide_env_values(has_variable)
        })
        .mut_subcommands(hide_variables)
}
