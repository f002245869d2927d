//! Parses the command line, and refuses it without repeating a secret or a control sequence.

use std::env;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Command, CommandFactory, FromArgMatches};

use crate::cli::args::Cli;
use crate::support::error::{Error, Result};
use crate::support::words::{NOT_SHOWN, has_password, inert, is_content};

/// An error is the code to exit with. Its message, or the help, has been printed.
pub(super) fn parse() -> Result<Cli, ExitCode> {
    let matches = hide_variables(Cli::command()).try_get_matches();
    let error = match matches.and_then(|mut matches| Cli::from_arg_matches_mut(&mut matches)) {
        Ok(cli) => return Ok(cli),
        Err(error) => error,
    };
    // clap's own 2 would read as "error findings".
    let code = ExitCode::from(u8::from(error.use_stderr()));
    let _ = match refuse_secrets() {
        Err(refusal) if error.use_stderr() => {
            writeln!(io::stderr(), "error: {}", inert(&refusal.to_string()))
        }
        _ => print(error),
    };
    Err(code)
}

/// Refuses a key, a kubeconfig or a URL with a password, whichever flag it was given to. A path or a
/// name cannot simply go unshown, since errors name their file and printed commands repeat the flags.
pub(super) fn refuse_secrets() -> Result<()> {
    for (subject, value) in values() {
        // Without a scheme, `system:admin@prod` is the name of a context.
        let error = if is_content(&value) {
            Error::content_given(subject)
        } else if value.contains("://") && has_password(&value) {
            let cause = "this value holds a user name, password or token, so it is not shown";
            Error::new(subject, cause, "Give the value without that part.")
        } else {
            continue;
        };
        if !Path::new(&value).exists() {
            return Err(error);
        }
    }
    Ok(())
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

/// Prints clap's message. Of a refused argument it repeats only a short word in lower case, such as a
/// mistyped flag.
fn print(mut error: clap::Error) -> io::Result<()> {
    let is_word = |text: &str| {
        let is_plain = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '-' | '_' | '.');
        text.len() <= 24 && text.chars().all(is_plain)
    };
    // In the other errors, `InvalidArg` is one of kopsan's own flags.
    let kind = match error.kind() {
        ErrorKind::UnknownArgument => ContextKind::InvalidArg,
        ErrorKind::InvalidSubcommand => ContextKind::InvalidSubcommand,
        _ => ContextKind::InvalidValue,
    };
    if matches!(error.get(kind), Some(ContextValue::String(text)) if !is_word(text)) {
        error.insert(kind, ContextValue::String(NOT_SHOWN.to_owned()));
        // The tip repeats the argument.
        error.remove(ContextKind::Suggested);
    }
    error.print()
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
