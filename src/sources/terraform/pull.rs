//! `--pull-state`: runs `PROGRAM state pull`, and nothing else. The state, which holds secrets,
//! is streamed from the pipe and never stored or quoted.

use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{env, fmt, thread};

use super::contents::{Contents, StateFrom};
use super::input::TerraformInput;
use super::{folder, json, layout};
use crate::model::Program;
use crate::support::error::{Error, ErrorKind, Result};
use crate::support::files::{Input, Limit};
use crate::support::interrupt::Cleanup;
use crate::support::words::{count, quoted};

/// Prefixes of variables that would add arguments, log the state, or let Terragrunt create the
/// backend's bucket.
const DROPPED: [&str; 5] = [
    "TF_CLI_ARGS",
    "TF_LOG",
    "TG_BACKEND_BOOTSTRAP",
    "TG_NON_INTERACTIVE",
    "TERRAGRUNT_NON_INTERACTIVE",
];
/// No questions, and no `init` by any version of Terragrunt.
const SET: [(&str, &str); 4] = [
    ("TF_INPUT", "0"),
    ("TG_NO_AUTO_INIT", "true"),
    ("TERRAGRUNT_NO_AUTO_INIT", "true"),
    ("TERRAGRUNT_AUTO_INIT", "false"),
];
const MAX_STDERR: u64 = 64 << 10;
/// How long the program has to end after SIGTERM.
const GRACE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(10);

/// A folder whose configuration has been read, and the program that will print its state.
pub(crate) struct Pull {
    program: Program,
    workdir: PathBuf,
    contents: Contents,
}

impl Pull {
    /// Runs nothing yet. Without `named`, the program is the one that the folder uses. `tofu`
    /// stands in where `terraform` is not installed.
    pub(crate) fn new(path: &Path, named: Option<&Program>) -> Result<Self> {
        let refusal = |cause, remedy| Err(Error::new(path.display(), cause, remedy));
        if !path.is_dir() || !layout::looks_like_terraform(path) {
            return refusal(
                "this is not a Terraform folder, which --pull-state needs",
                "Run in the folder where you run `terraform apply`, or name it with --terraform.",
            );
        }
        let mut contents = layout::read(path, StateFrom::Program)?;
        let workdir = contents.workdir.clone().unwrap_or(path.to_owned());
        let program = match named {
            Some(program) => program.with_absolute_path(),
            // Terragrunt runs a repository's own hooks, so it is run only by name.
            None if contents.program == Program::Terragrunt
                && !folder::data_folder(&workdir).is_dir() =>
            {
                return refusal(
                    "this folder is a Terragrunt unit, whose state only Terragrunt can find",
                    "Pass --pull-state=terragrunt.",
                );
            }
            None => installed_program(&workdir)?,
        };
        if named.is_some() || contents.program == Program::Terraform {
            contents.program = program.clone();
        }
        Ok(Self {
            program,
            workdir,
            contents,
        })
    }

    pub(crate) fn run(mut self, limit: Duration) -> Result<TerraformInput> {
        let started = Instant::now();
        let pulled = self.pull(limit);
        let result = match &pulled {
            Ok(state) => count(state.state.as_ref().map_or(0, Vec::len), "kops resource"),
            Err(_) => "failed".to_owned(),
        };
        tracing::info!(elapsed = ?started.elapsed(), "run {self}: {result}");
        let pulled = pulled?;
        self.contents.state = pulled.state;
        self.contents.state_source = pulled.state_source;
        self.contents.cluster_name_output = pulled.cluster_name_output;
        TerraformInput::of(&Input::File(self.workdir), self.contents)
    }

    fn pull(&self, limit: Duration) -> Result<Contents> {
        let deadline = Instant::now() + limit;
        let left = || deadline.saturating_duration_since(Instant::now());
        let (child, stop_on_signal) = self.start()?;
        let stdout = lock(&child).stdout.take();
        let stderr = lock(&child).stderr.take();
        let subject = self.to_string();
        let state = in_thread(move || read_state(&subject, stdout?));
        let message = in_thread(move || {
            let (mut stderr, mut start) = (stderr?, Vec::new());
            let _ = stderr.by_ref().take(MAX_STDERR).read_to_end(&mut start);
            let _ = io::copy(&mut stderr, &mut io::sink());
            title_and_place(&String::from_utf8_lossy(&start))
        });
        let state = state.recv_timeout(left());
        let status = wait(&child, left());
        stop(&child);
        stop_on_signal.cancel();
        let message = message.recv_timeout(GRACE).ok().flatten();
        let said = |what: String| match &message {
            Some(message) => format!("{what}: {message}"),
            None => what,
        };
        match (state, status) {
            (Ok(Some(Err(error))), _) if error.kind == ErrorKind::TooLarge => Err(error),
            (Ok(_), Some(status)) if !status.success() => {
                let remedy = format!(
                    "Its whole message may quote a secret, so it is not shown. To see it, run \
                     `{0} state pull >/dev/null` in that folder. kopsan never runs `{0} init`.",
                    quoted(&self.program)
                );
                Err(Error::new(self, said(format!("failed ({status})")), remedy))
            }
            (Ok(Some(state)), Some(_)) => state,
            (Ok(None), Some(_)) => {
                let remedy = "Check the workspace and the backend. If nothing is applied yet, drop --pull-state.";
                Err(Error::new(
                    self,
                    said("the program printed no state".to_owned()),
                    remedy,
                )
                .with_kind(ErrorKind::NotFound))
            }
            _ => {
                let cause = said(format!(
                    "timed out after {}",
                    humantime::format_duration(limit)
                ));
                Err(Error::new(self, cause, "Allow more time with --timeout.")
                    .with_kind(ErrorKind::TimedOut))
            }
        }
    }

    fn start(&self) -> Result<(Arc<Mutex<Child>>, Cleanup)> {
        let mut command = Command::new(self.program.to_string());
        for (name, _) in env::vars_os() {
            if DROPPED
                .iter()
                .any(|prefix| name.to_string_lossy().starts_with(prefix))
            {
                command.env_remove(name);
            }
        }
        command
            .args(["state", "pull"])
            .envs(SET)
            .current_dir(&self.workdir);
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        // In a group of its own, the program can be ended together with its children.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let started = Cleanup::with(|| {
            let child = Arc::new(Mutex::new(command.spawn()?));
            Ok((Arc::clone(&child), move || stop(&child)))
        });
        started.map_err(|error| Error {
            remedy: "--pull-state= takes the name or path of one program, without arguments."
                .to_owned(),
            ..Error::io(Path::new(&self.program.to_string()), &error)
        })
    }
}

impl fmt::Display for Pull {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let workspace = self.contents.workspace.as_deref().unwrap_or("default");
        write!(
            f,
            "`{} state pull` in {} (workspace {workspace})",
            quoted(&self.program),
            self.workdir.display()
        )
    }
}

/// `None` if nothing was printed.
fn read_state(subject: &str, stdout: ChildStdout) -> Option<Result<Contents>> {
    let mut output = BufReader::new(stdout).take(Limit::TERRAFORM.bytes() + 1);
    loop {
        let start = output.fill_buf().ok()?;
        match start.len() - start.trim_ascii_start().len() {
            _ if start.is_empty() => return None,
            0 => break,
            blank => output.consume(blank),
        }
    }
    let mut contents = Contents::default();
    let limit = output.limit();
    let result = json::stream(&subject, &[], output.by_ref().take(limit), &mut contents);
    // A closed pipe would make the program fail, and hide what was wrong with its output.
    let _ = io::copy(&mut output, &mut io::sink());
    if output.limit() == 0 {
        return Some(Err(Limit::TERRAFORM
            .exceeded_by(subject)
            .with_kind(ErrorKind::TooLarge)));
    }
    Some(result.map(|()| contents))
}

fn in_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Receiver<T> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || drop(sender.send(work())));
    receiver
}

/// `None` if it is still running after `limit`.
fn wait(child: &Mutex<Child>, limit: Duration) -> Option<std::process::ExitStatus> {
    let deadline = Instant::now() + limit;
    loop {
        let status = lock(child).try_wait();
        match status {
            Ok(None) if Instant::now() < deadline => thread::sleep(POLL),
            status => return status.ok().flatten(),
        }
    }
}

/// Ends the program and its children. SIGTERM comes first, which Terragrunt passes on to Terraform.
fn stop(child: &Mutex<Child>) {
    #[cfg(unix)]
    {
        use rustix::process::{Pid, Signal, kill_process_group};
        // The id is not given to another process while the group has a member.
        let group = Pid::from_child(&lock(child));
        if kill_process_group(group, Signal::TERM).is_ok() {
            wait(child, GRACE);
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
    let mut child = lock(child);
    let _ = child.kill();
    let _ = child.wait();
}

fn lock(child: &Mutex<Child>) -> MutexGuard<'_, Child> {
    child.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The title of the first error in `stderr`, and the file and line that it names.
///
/// The rest quotes source lines, values and a backend's replies, any of which can hold a secret.
fn title_and_place(stderr: &str) -> Option<String> {
    let plain = console::strip_ansi_codes(stderr);
    let is_title = |text: &str| text.starts_with("Error") || text.starts_with("Failed to ");
    let mut lines = plain
        .lines()
        .map(unframed)
        .skip_while(|(text, _)| !is_title(text))
        .peekable();
    let (first, _) = lines.next()?;
    let mut title = first.trim_start_matches("Error: ").to_owned();
    let continues =
        |(text, is_framed): &(&str, bool)| *is_framed && !text.is_empty() && place(text).is_none();
    while let Some((more, _)) = lines.next_if(continues) {
        title = format!("{title} {more}");
    }
    // A cause follows a colon, and a value is in quotes.
    let parts = title.split([':', '=']).next()?.split('"').enumerate();
    let parts = parts.map(|(index, part)| match part {
        "terraform init" | "tofu init" => part,
        _ => [part, "..."][index % 2],
    });
    let title = format!("Error: {}", parts.collect::<Vec<_>>().join("\""));
    Some(match lines.take(3).find_map(|(text, _)| place(text)) {
        Some(place) => format!("{title}, {place}"),
        None => title,
    })
}

/// A line without Terragrunt's time and level, and whether Terraform drew its frame before it.
fn unframed(line: &str) -> (&str, bool) {
    let after_level = line.split_once(" ERROR ");
    let after_level = after_level.filter(|(time, _)| !time.contains(char::is_whitespace));
    let line = after_level.map_or(line, |(_, rest)| rest).trim();
    match line.strip_prefix('│') {
        Some(inside) => (inside.trim(), true),
        None => (line.trim_start_matches(['╷', '╵']), false),
    }
}

/// `on FILE line N`, if the line starts so.
fn place(line: &str) -> Option<String> {
    let (file, rest) = line.strip_prefix("on ")?.split_once(" line ")?;
    let number: u32 = rest.split([',', ':']).next()?.parse().ok()?;
    Some(format!("on {file} line {number}"))
}

fn installed_program(workdir: &Path) -> Result<Program> {
    let (candidates, cause) = match Program::of_folder(workdir) {
        Program::Tofu => (
            vec![Program::Tofu],
            "the folder is OpenTofu's, and tofu is not on the PATH",
        ),
        other => (
            vec![other, Program::Tofu],
            "neither terraform nor tofu is on the PATH",
        ),
    };
    candidates.into_iter().find(is_installed).ok_or_else(|| {
        let remedy = "Install the program, or name it: --pull-state=PROGRAM.";
        Error::new("--pull-state", cause, remedy).with_kind(ErrorKind::NotFound)
    })
}

fn is_installed(program: &Program) -> bool {
    let file = format!("{program}{}", env::consts::EXE_SUFFIX);
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .any(|folder| folder.join(&file).is_file())
}
