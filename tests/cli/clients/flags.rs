//! Which flags the help shows, which contradict each other, and how a next step repeats them.

use crate::support::{Sandbox, World};

#[test]
fn commands_that_repair_nothing_hide_the_repair_flags_and_accept_them() {
    let world = World::new("");
    let flags = [
        "--only",
        "--ca-key",
        "--via",
        "--node",
        "--ssh-config",
        "--pod-image",
        "--allow-restart",
        "--reload-timeout",
    ];
    for (command, is_shown) in [
        ("check", false),
        ("watch", false),
        ("endpoint", false),
        ("plan", true),
        ("fix", true),
    ] {
        let help = world.kopsan(&format!("{command} --help")).exits(0).stdout;
        for flag in flags {
            assert_eq!(
                help.contains(&format!("  {flag}")),
                is_shown,
                "{command} {flag}"
            );
        }
    }
    for command in ["check", "endpoint"] {
        let flags = "--only cert --via ssh --node a --allow-restart --reload-timeout 1s";
        world.kopsan(&format!("{command} {flags}")).exits(0);
    }
}

#[test]
fn flags_that_do_not_fit_a_pod_or_a_secret_are_refused() {
    let sandbox = Sandbox::new();
    for (flags, message) in [
        ("--via pod --allow-restart", "cannot restart an API server"),
        ("--via pod --ssh-config a", "does not use ssh"),
        (
            "--via ssh --pod-image busybox",
            "only --via pod runs an image",
        ),
        ("--pod-image busybox", "only --via pod runs an image"),
        ("--via pod --pod-image 'a b'", "expected an image"),
        ("--secret-key config", "--kubeconfig-secret"),
        (
            "--kubeconfig-secret a/b --secret-key a/b",
            "expected the name of a key",
        ),
    ] {
        sandbox
            .kopsan(&format!("fix --yes demo.k8s.local {flags}"))
            .exits(1)
            .says(message);
    }
}

#[test]
fn a_printed_duration_reads_as_it_is_typed_and_can_be_passed_again() {
    let world = World::broken("");
    for (typed, printed) in [
        ("20s", "20s"),
        ("90", "1m30s"),
        ("2500ms", "2s500ms"),
        ("1h", "1h"),
    ] {
        for duration in [typed, printed] {
            let steps = world
                .json(&format!("check --timeout {duration}"))
                .next_steps();
            let has_it =
                |step: &String| format!("{step} ").contains(&format!(" --timeout {printed} "));
            assert!(steps.iter().any(has_it), "{steps:?}");
        }
    }
}
