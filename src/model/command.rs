//! A command for the user to run, built from its arguments.

use std::fmt::{self, Display};
use std::path::Path;

use crate::support::words::quoted;

/// Each word is quoted as it is added, so that no value can become shell syntax.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Command {
    words: Vec<String>,
    folder: Option<String>,
}

impl Command {
    pub(crate) fn new(program: impl Display) -> Self {
        Self {
            words: vec![quoted(program)],
            folder: None,
        }
    }

    pub(crate) fn arg(mut self, word: impl Display) -> Self {
        self.words.push(quoted(word));
        self
    }

    pub(crate) fn arg_if(self, is_wanted: bool, word: &'static str) -> Self {
        if is_wanted { self.arg(word) } else { self }
    }

    /// `flag value`, for each of `values`. A value that looks like a flag is attached with `=`.
    pub(crate) fn flag<T: Display>(
        self,
        flag: &'static str,
        values: impl IntoIterator<Item = T>,
    ) -> Self {
        values.into_iter().fold(self, |command, value| {
            if value.to_string().starts_with('-') {
                command.attached(flag, value)
            } else {
                command.arg(flag).arg(value)
            }
        })
    }

    /// `flag=value`.
    pub(crate) fn attached(mut self, flag: &'static str, value: impl Display) -> Self {
        self.words.push(format!("{flag}={}", quoted(value)));
        self
    }

    /// Sets an environment variable for this command alone, before any that is set already.
    pub(crate) fn with_variable(mut self, name: &'static str, value: &str) -> Self {
        let value = if value.is_empty() {
            String::new()
        } else {
            quoted(value)
        };
        self.words.insert(0, format!("{name}={value}"));
        self
    }

    /// Runs it in a subshell there, so that the user's own folder stays.
    pub(crate) fn in_folder(self, folder: &Path) -> Self {
        Self {
            folder: Some(quoted(Path::new(".").join(folder).display())),
            ..self
        }
    }
}

impl Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.words.join(" ");
        match &self.folder {
            Some(folder) => write!(f, "(cd {folder} && {line})"),
            None => f.write_str(&line),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_splits_it_into_the_same_arguments() {
        let command = Command::new("kopsan")
            .flag("--context", ["a b", "-x", "$(y)'"])
            .attached("--out", "my folder");
        assert_eq!(
            shlex::split(&command.to_string()).unwrap(),
            [
                "kopsan",
                "--context",
                "a b",
                "--context=-x",
                "--context",
                "$(y)'",
                "--out=my folder"
            ]
        );
    }
}
