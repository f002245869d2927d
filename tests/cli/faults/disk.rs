//! Makes one of kopsan's calls on the sandbox's files go wrong, through `shim.c`.

use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::LazyLock;

use crate::support::{Ran, Sandbox, eventually, read, repository};

static SHIM: LazyLock<PathBuf> = LazyLock::new(|| {
    let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join("fault-shim.so");
    let building = library.with_extension(std::process::id().to_string());
    let compiled = Command::new("cc")
        .args(["-shared", "-fPIC", "-o"])
        .args([&building, &repository("tests/cli/faults/shim.c")])
        .arg("-ldl")
        .output();
    Ran::of(compiled.expect("cc is missing")).exits(0);
    std::fs::rename(building, &library).unwrap();
    library
});

/// Call number `at` goes wrong in the way that `shim.c` names `how`.
pub struct DiskFault<'a> {
    pub how: &'a str,
    pub at: usize,
    /// Count only calls of this name, and only below this part of the sandbox.
    pub only: Option<(&'a str, &'a str)>,
}

impl DiskFault<'_> {
    /// Also returns the call that went wrong, unless there were fewer than `at`.
    pub fn run(&self, sandbox: &Sandbox, words: &str) -> (Ran, Option<String>) {
        let ran = Ran::of(self.command(sandbox, words).output().unwrap());
        let log = sandbox.path("fault.log");
        (ran, log.exists().then(|| read(log)))
    }

    /// Returns once the call has been reached.
    pub fn spawn(&self, sandbox: &Sandbox, words: &str) -> Child {
        let mut child = self.command(sandbox, words).spawn().unwrap();
        eventually("the faulty call", || {
            assert!(child.try_wait().unwrap().is_none(), "it ended first");
            sandbox.path("fault.log").exists()
        });
        child
    }

    fn command(&self, sandbox: &Sandbox, words: &str) -> Command {
        let _ = std::fs::remove_file(sandbox.path("fault.log"));
        let mut command = sandbox.command(words);
        command
            .env("LD_PRELOAD", &*SHIM)
            .env("FAULT", self.how)
            .env("FAULT_AT", self.at.to_string())
            .env("FAULT_LOG", sandbox.path("fault.log"))
            .env("FAULT_ROOT", sandbox.path(""));
        if let Some((call, below)) = self.only {
            command
                .env("FAULT_CALL", call)
                .env("FAULT_ROOT", sandbox.path(below));
        }
        command
    }
}
