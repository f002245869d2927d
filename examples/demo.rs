//! Breaks a pretend cluster as one `terraform apply` does, and lets kopsan repair it.
//!
//! The cluster is a temporary folder and three servers on loopback: the load balancer, DNS and
//! AWS. No credentials, network or root are needed, and your own files are not read.

#[path = "../tests/support/mod.rs"]
mod support;

use std::process::{ExitCode, Stdio};

use support::World;

/// The demo starts itself with this set, and then is the `kopsan` command.
const AS_KOPSAN: &str = "KOPSAN_DEMO_CHILD";

fn main() -> ExitCode {
    if std::env::var_os(AS_KOPSAN).is_some() {
        return kopsan::cli::main();
    }
    let mut world = World::broken("s3: true");
    world.sandbox.binary = std::env::current_exe().expect("the demo can find itself");
    world.set(AS_KOPSAN, "1");
    for name in ["TERM", "NO_COLOR"] {
        std::env::var(name)
            .iter()
            .for_each(|value| world.set(name, value));
    }
    let kopsan = |words: &str, expected: i32| {
        println!("\n$ kopsan {words}");
        let status = world
            .command(words)
            .stdout(Stdio::inherit())
            .stderr(Stdio::inherit())
            .status();
        assert_eq!(
            status.expect("kopsan starts").code(),
            Some(expected),
            "the exit code of `kopsan {words}`"
        );
    };

    println!("# `terraform apply` has just run, and kubectl says \"no such host\".");
    kopsan("check", 2);
    kopsan("fix --yes", 0);
    println!("\n# kubectl works now. At its next boot the master loads the stored certificate.");
    world.reboot();
    kopsan("check --strict", 0);
    ExitCode::SUCCESS
}
