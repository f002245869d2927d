//! Breaks a pretend cluster as one `terraform apply` does, and lets kopsan repair it. Then it
//! shows another one in the middle of its migration.
//!
//! A cluster is a temporary folder and three servers on loopback: the load balancer, DNS and
//! AWS. No credentials, network or root are needed, and your own files are not read.

#[path = "../tests/support/mod.rs"]
mod support;

use std::process::{ExitCode, Stdio};

use support::model::kops::{TO_NLB, TO_NO_DNS};
use support::{BROKEN, World, play};

/// The demo starts itself with this set, and then is the `kopsan` command.
const AS_KOPSAN: &str = "KOPSAN_DEMO_CHILD";

fn main() -> ExitCode {
    if std::env::var_os(AS_KOPSAN).is_some() {
        return kopsan::cli::main();
    }
    let world = pretend(&format!("{BROKEN}, s3: true"));
    println!("# `terraform apply` has just run, and kubectl says \"no such host\".");
    kopsan(&world, "check", 2);
    kopsan(&world, "fix --yes", 0);
    println!("\n# kubectl works now. At its next boot the master loads the stored certificate.");
    world.reboot();
    kopsan(&world, "check --strict", 0);

    let mut world = pretend("kops: 1.36.2, control_plane: 3, s3: true");
    world.record_a_week();
    let edit = format!("kops edit cluster {TO_NLB} {TO_NO_DNS}");
    for command in [
        &edit,
        "kops update cluster",
        "kopsan migrate --to keep",
        "terraform apply",
    ] {
        play(&mut world, command);
    }
    println!(
        "\n# Another cluster is leaving gossip and its Classic load balancer, and has its NLB."
    );
    kopsan(&world, "migrate", 0);
    ExitCode::SUCCESS
}

fn pretend(scenario: &str) -> World {
    let mut world = World::new(scenario);
    world.sandbox.binary = std::env::current_exe().expect("the demo can find itself");
    world.set(AS_KOPSAN, "1");
    for name in ["TERM", "NO_COLOR"] {
        std::env::var(name)
            .iter()
            .for_each(|value| world.set(name, value));
    }
    world
}

fn kopsan(world: &World, words: &str, expected: i32) {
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
}
