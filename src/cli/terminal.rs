//! stdout, stderr and the keyboard: where reports go, whether they get colour, and the prompts.

use std::env;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use console::{Style, Term};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::format::Format;
use crate::model::{ClusterName, Progress};
use crate::report::text::{ReportKind, text};
use crate::report::writer::{Look, TextWriter};
use crate::report::{Report, github, junit, markdown, prometheus};
use crate::support::error::{Error, Result};
use crate::support::words::inert;

pub(super) struct Terminal {
    pub(super) format: Format,
    /// `--profile`, for the metrics.
    pub(super) profile: Option<String>,
    /// Where results go.
    results: Term,
    /// Not where a report for a program shares stderr: it must stay parsable.
    may_remark: bool,
    spinner: Mutex<Option<ProgressBar>>,
}

impl Terminal {
    pub(super) fn new(format: Format, is_stdout_taken: bool) -> Self {
        let results = if is_stdout_taken {
            Term::stderr()
        } else {
            Term::stdout()
        };
        Self {
            format,
            profile: None,
            results,
            may_remark: format == Format::Text || !is_stdout_taken,
            spinner: Mutex::new(None),
        }
    }

    pub(super) fn look(&self) -> Look {
        look(&self.results)
    }

    /// Prints a report and its errors, and returns its exit code.
    pub(super) fn report(&self, report: &Report, kind: ReportKind) -> Result<u8> {
        match self.format {
            Format::Text => self.print(&text(report, kind, self.look()))?,
            Format::Json => self.json(report)?,
            Format::Junit => self.print(&junit(report))?,
            Format::Prometheus => self.print(&prometheus(report, self.profile.as_deref()))?,
            Format::Markdown => self.print(&markdown(report, kind))?,
            Format::Github => {
                self.print(&github(report))?;
                self.add_to_step_summary(&markdown(report, kind));
            }
        }
        if self.may_remark {
            self.errors(report);
        }
        Ok(report.exit_code())
    }

    /// The annotations and the exit code hold the result, so a failure here is only a warning.
    fn add_to_step_summary(&self, text: &str) {
        let Some(path) = env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) else {
            return;
        };
        let file = File::options().append(true).create(true).open(&path);
        if let Err(error) = file.and_then(|mut file| file.write_all(text.as_bytes())) {
            let error = Error::io(Path::new(&path), &error);
            self.remark(
                "warning: ",
                Style::new().yellow().bold(),
                &format!("GITHUB_STEP_SUMMARY: {error}"),
            );
        }
    }

    /// Shows a plan that is about to be applied. Programs get only the final report.
    pub(super) fn preview(&self, report: &Report, will_ask: bool) -> Result<()> {
        match self.format {
            Format::Text => self.print(&(text(report, ReportKind::Preview, self.look()) + "\n")),
            _ if will_ask => {
                let plan = text(report, ReportKind::Preview, look(&Term::stderr())) + "\n";
                self.write(&Term::stderr(), plan.as_bytes())
                    .map_err(|error| unwritable(&error))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn errors(&self, report: &Report) {
        let of_clusters = report
            .clusters
            .iter()
            .filter_map(|cluster| cluster.error.as_ref());
        let mut errors: Vec<_> = of_clusters.chain(&report.error).collect();
        errors.dedup();
        errors
            .into_iter()
            .for_each(|error| self.remark("error: ", Style::new().red().bold(), error));
    }

    pub(super) fn remark(&self, lead: &str, style: Style, message: &str) {
        let mut out = TextWriter::new(look(&Term::stderr()));
        out.line(&out.paint(style, lead), &inert(message), Style::new());
        // There is nowhere left to complain about stderr.
        let _ = self.write(&Term::stderr(), out.finish().as_bytes());
    }

    pub(super) fn json(&self, value: &impl Serialize) -> Result<()> {
        let json = serde_json::to_string_pretty(value).map_err(|error| unwritable(&error))?;
        self.print(&(json + "\n"))
    }

    pub(super) fn print(&self, text: &str) -> Result<()> {
        match self.write(&self.results, text.as_bytes()) {
            // `kopsan check | head` has read all that it wants.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            result => result.map_err(|error| unwritable(&error)),
        }
    }

    /// Writes to stdout what must not be lost, so a closed pipe is an error.
    pub(super) fn deliver(&self, bytes: &[u8]) -> Result<()> {
        self.write(&Term::stdout(), bytes)
            .map_err(|error| unwritable(&error))
    }

    fn write(&self, mut to: &Term, bytes: &[u8]) -> io::Result<()> {
        self.stop_spinner();
        to.write_all(bytes)?;
        Term::flush(to)
    }

    pub(super) fn can_ask(&self) -> bool {
        io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    /// Only a typed `yes` or `y` is consent.
    pub(super) fn confirm(&self, question: &str) -> bool {
        let mut answer = String::new();
        let asked = self.write(
            &Term::stderr(),
            format!("{question} Type yes to go on: ").as_bytes(),
        );
        let agrees = asked.is_ok()
            && io::stdin().read_line(&mut answer).is_ok()
            && ["yes", "y"].contains(&&*answer.trim().to_lowercase());
        let _ = self.write(&Term::stderr(), b"\n");
        agrees
    }

    fn stop_spinner(&self) {
        if let Some(spinner) = self
            .spinner
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take()
        {
            spinner.finish_and_clear();
        }
    }
}

impl Progress for Terminal {
    fn busy(&self, what: &str) {
        if !io::stderr().is_terminal() {
            return;
        }
        let mut spinner = self.spinner.lock().unwrap_or_else(PoisonError::into_inner);
        let spinner = spinner.get_or_insert_with(|| {
            let spinner = ProgressBar::new_spinner()
                .with_style(ProgressStyle::default_spinner().tick_chars(r"-\|/ "));
            spinner.enable_steady_tick(Duration::from_millis(120));
            spinner
        });
        spinner.set_message(inert(what));
    }

    fn say(&self, line: &str) {
        if io::stderr().is_terminal() {
            self.busy(line);
        } else if self.may_remark {
            self.remark("", Style::new(), line);
        }
    }

    fn choose(&self, clusters: &[ClusterName]) -> Option<ClusterName> {
        if !self.can_ask() {
            return None;
        }
        self.stop_spinner();
        let menu = dialoguer::Select::new()
            .with_prompt("Which cluster?")
            .items(clusters)
            .default(0);
        clusters.get(menu.interact_opt().ok()??).cloned()
    }
}

fn look(term: &Term) -> Look {
    let is_refused = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    Look {
        colour: term.is_term() && !is_refused && term.features().colors_supported(),
        width: term.is_term().then(|| usize::from(term.size().1).min(120)),
    }
}

fn unwritable(error: &dyn std::error::Error) -> Error {
    Error::new(
        "the output",
        error,
        "Check where the output is redirected to.",
    )
}
