//! Runs programs with an environment that cannot reach a real home folder, DNS or AWS.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::{LazyLock, Mutex};

use serde_json::Value;

use super::{DnsServer, repository, write};

/// A temporary folder with `home/`, `tmp/` and the working folder `work/`.
pub struct Sandbox {
    root: tempfile::TempDir,
    pub dns: DnsServer,
    pub binary: PathBuf,
    environment: Mutex<BTreeMap<String, String>>,
}

impl Sandbox {
    pub fn new() -> Self {
        Self::with(DnsServer::on("127.0.0.1:0"))
    }

    pub fn with(dns: DnsServer) -> Self {
        let built = option_env!("CARGO_BIN_EXE_kopsan").unwrap_or_default();
        let binary = std::env::var_os("KOPSAN_BINARY")
            .unwrap_or(built.into())
            .into();
        let sandbox = Self {
            root: tempfile::tempdir().unwrap(),
            dns,
            binary,
            environment: Mutex::default(),
        };
        for folder in ["home", "tmp", "work"] {
            std::fs::create_dir(sandbox.path(folder)).unwrap();
        }
        write(sandbox.path("hosts"), "127.0.0.1 localhost\n");
        for (name, path) in [
            ("HOME", "home"),
            ("TMPDIR", "tmp"),
            ("KOPSAN_HOSTS_FILE", "hosts"),
            ("SSL_CERT_FILE", "roots.pem"),
        ] {
            sandbox.set(name, &sandbox.text(path));
        }
        write(sandbox.path("roots.pem"), super::pki::Ca::other().pem);
        sandbox.set("KOPSAN_DNS_SERVER", &sandbox.dns.address.to_string());
        sandbox.set("PATH", &std::env::var("PATH").unwrap_or_default());
        // Until a test names its own, AWS is a stand-in that refuses everything.
        static NO_AWS: LazyLock<u16> =
            LazyLock::new(|| super::http::serve(|_| super::aws::query_error(403, "AccessDenied")));
        sandbox.set("AWS_ENDPOINT_URL", &format!("http://127.0.0.1:{}", *NO_AWS));
        let dummies = [
            ("AWS_ACCESS_KEY_ID", "test"),
            ("AWS_SECRET_ACCESS_KEY", "test"),
            ("AWS_REGION", "us-east-1"),
        ];
        for (name, value) in dummies.into_iter().chain([
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("CHECKPOINT_DISABLE", "1"),
        ]) {
            sandbox.set(name, value);
        }
        sandbox
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.path().join(relative)
    }

    pub fn text(&self, relative: &str) -> String {
        self.path(relative).to_str().unwrap().to_owned()
    }

    pub fn set(&self, name: &str, value: &str) {
        self.environment
            .lock()
            .unwrap()
            .insert(name.to_owned(), value.to_owned());
    }

    pub fn unset(&self, name: &str) {
        self.environment.lock().unwrap().remove(name);
    }

    /// `words` are split as by a shell, and `~/` in one stands for the sandbox.
    pub fn program(&self, program: impl AsRef<OsStr>, words: &str) -> Command {
        let root = format!("{}/", self.root.path().display());
        let mut command = Command::new(program);
        command.args(
            shlex::split(words)
                .unwrap()
                .iter()
                .map(|word| word.replace("~/", &root)),
        );
        command
            .env_clear()
            .envs(&*self.environment.lock().unwrap())
            .current_dir(self.path("work"));
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn command(&self, words: &str) -> Command {
        self.program(&self.binary, words)
    }

    pub fn run(&self, program: &str, words: &str) -> Ran {
        Ran::of(
            self.program(program, words)
                .output()
                .unwrap_or_else(|error| panic!("{program} is missing: {error}")),
        )
    }

    pub fn kopsan(&self, words: &str) -> Ran {
        Ran::of(self.command(words).output().unwrap())
    }

    /// With `--output json`.
    pub fn json(&self, words: &str) -> Ran {
        self.kopsan(&format!("{words} --output json"))
    }

    pub fn piped(&self, words: &str, input: impl AsRef<[u8]>) -> Ran {
        let mut child = self.command(words).stdin(Stdio::piped()).spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(input.as_ref());
        Ran::of(child.wait_with_output().unwrap())
    }
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let ran = Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        };
        assert!(!ran.stderr.contains("panicked"), "{ran}");
        ran
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self}");
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(
            self.stdout.contains(words) || self.stderr.contains(words),
            "{words:?} is not in\n{self}"
        );
        self
    }

    #[track_caller]
    pub fn never_says(self, words: &str) -> Self {
        assert!(
            !self.stdout.contains(words) && !self.stderr.contains(words),
            "{words:?} is in\n{self}"
        );
        self
    }

    /// Asserts the findings above info: `id` for an error and `id?` for a warning, in any order.
    #[track_caller]
    pub fn finds(self, expected: &[&str]) -> Self {
        let mut found = self.findings();
        found.retain(|id| !id.ends_with('.'));
        let mut expected = expected.to_vec();
        expected.sort();
        assert_eq!(found, expected, "{self}");
        self
    }

    /// Asserts each step's `kind status`, in order.
    #[track_caller]
    pub fn steps(self, expected: &[&str]) -> Self {
        let step = |step: &Value| {
            format!(
                "{} {}",
                step["kind"].as_str().unwrap(),
                step["status"].as_str().unwrap()
            )
        };
        assert_eq!(
            self.cluster()["steps"]
                .as_array()
                .unwrap()
                .iter()
                .map(step)
                .collect::<Vec<_>>(),
            expected,
            "{self}"
        );
        self
    }

    /// Asserts how each next step starts: its command, or the id of one that has none.
    #[track_caller]
    pub fn advises(self, expected: &[&str]) -> Self {
        let steps = self.next_steps();
        let fits = |(step, start): (&String, &&str)| step.starts_with(start);
        assert!(
            steps.len() == expected.len() && steps.iter().zip(expected).all(fits),
            "{steps:#?}\n{self}"
        );
        self
    }

    pub fn next_steps(&self) -> Vec<String> {
        let text = |step: &Value| {
            step["command"]
                .as_str()
                .or(step["id"].as_str())
                .unwrap()
                .to_owned()
        };
        self.cluster()["next_steps"]
            .as_array()
            .unwrap()
            .iter()
            .map(text)
            .collect()
    }

    /// For a test of the words themselves.
    pub fn summaries(&self) -> Vec<String> {
        let steps = self.cluster()["next_steps"].take();
        let summary = |step: &Value| step["summary"].as_str().unwrap().to_owned();
        steps.as_array().unwrap().iter().map(summary).collect()
    }

    /// `id` for an error, `id?` for a warning and `id.` for info.
    pub fn findings(&self) -> Vec<String> {
        let marked = |finding: &Value| {
            let mark = [("warning", "?"), ("info", ".")]
                .iter()
                .find(|(name, _)| finding["severity"] == *name)
                .map_or("", |mark| mark.1);
            format!("{}{mark}", finding["id"].as_str().unwrap())
        };
        let mut found: Vec<_> = self.cluster()["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(marked)
            .collect();
        found.sort();
        found.dedup();
        found
    }

    pub fn source(&self, name: &str) -> String {
        let cluster = self.cluster();
        let source = cluster["sources"]
            .as_array()
            .unwrap()
            .iter()
            .find(|source| source["name"] == name);
        source.unwrap()["status"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn cluster(&self) -> Value {
        let report = self.report();
        assert!(report["clusters"][0].is_object(), "{self}");
        report["clusters"][0].clone()
    }

    /// Every report that any test reads is validated against the published schema.
    #[track_caller]
    pub fn report(&self) -> Value {
        static SCHEMA: LazyLock<(boon::Schemas, boon::SchemaIndex)> = LazyLock::new(|| {
            let mut schemas = boon::Schemas::new();
            let index = boon::Compiler::new()
                .compile(
                    repository("docs/report.schema.json").to_str().unwrap(),
                    &mut schemas,
                )
                .unwrap();
            (schemas, index)
        });
        let report =
            serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}\n{self}"));
        SCHEMA
            .0
            .validate(&report, SCHEMA.1)
            .unwrap_or_else(|error| panic!("{error:#}\n{self}"));
        report
    }
}

impl std::fmt::Display for Ran {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "exit {}\n--- stdout\n{}\n--- stderr\n{}",
            self.code, self.stdout, self.stderr
        )
    }
}

/// Every regular file below a folder, with its bytes.
pub fn snapshot(folder: impl AsRef<Path>) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_type().unwrap().is_dir() {
            files.extend(snapshot(entry.path()));
        } else if entry.path().is_file() {
            files.insert(
                entry.path(),
                std::fs::read(entry.path()).unwrap_or_default(),
            );
        }
    }
    files
}
