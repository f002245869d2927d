//! kopsan's own limits never show as a fault of a cluster.

use std::time::Duration;

use crate::support::{LB, Ran, World, behind_silent_dns, faults, fleet, write};

/// Runs kopsan from a shell, after the commands in `setup`.
fn after(world: &World, setup: &str, words: &str) -> Ran {
    let mut shell = world.program("bash", "-ec");
    shell.arg(format!("{setup}; exec \"$0\" {words}"));
    Ran::of(shell.arg(&world.binary).output().unwrap())
}

#[test]
fn a_hosts_file_that_cannot_be_read_is_an_error() {
    let world = World::new("");
    let inspect = format!("cert inspect {LB}:{}", world.server.port);
    for words in ["check", "fix --yes", "endpoint", &inspect] {
        for (file, cause) in [("absent", "No such file"), ("home", "Is a directory")] {
            world
                .kopsan(&format!("{words} --hosts-file ~/{file}"))
                .exits(1)
                .says(file)
                .says(cause);
        }
    }
    world.set("KOPSAN_HOSTS_FILE", "absent");
    world.kopsan("check").exits(1).says("absent");
}

#[cfg(unix)]
#[test]
fn a_hosts_file_is_read_however_it_was_saved_and_from_a_pipe() {
    let world = World::new("server: public, hosts: [api.demo.k8s.local]");
    let text = "\u{feff}127.0.0.1\tAPI.demo.k8s.local.\r\n\r\n";
    let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf16] {
        write(world.path("hosts"), bytes);
        assert!(
            world
                .json("check")
                .findings()
                .iter()
                .any(|id| id.starts_with("hosts-override"))
        );
    }

    // Only the pipe leads to the load balancer, and `watch` or `fix` looks more than once.
    let world = World::broken("");
    world.dns.set(LB, &[]);
    let pipe = format!("exec 3< <(echo 127.0.0.1 {LB})");
    after(&world, &pipe, "fix --yes --hosts-file /dev/fd/3 -o json")
        .exits(0)
        .never_says("server-unresolvable");
}

#[cfg(unix)]
#[test]
fn a_low_hard_limit_on_open_files_changes_no_verdict() {
    let world = fleet(64, Duration::from_millis(20));
    let words = "check --all --timeout 2m -o json";
    let expected = faults(&world.kopsan(words).exits(2));
    assert_eq!(expected.len(), 7, "every tenth is broken");
    for limit in [256, 192] {
        let ran = after(&world, &format!("ulimit -n {limit}"), words).exits(2);
        assert_eq!(faults(&ran), expected, "with {limit}");
        ran.never_says("open files");
    }
}

#[cfg(unix)]
#[test]
fn with_too_few_descriptors_it_cannot_tell_and_blames_no_cluster() {
    let world = World::new("");
    let mut could_not_tell = 0;
    for limit in 10..20 {
        let ran = after(
            &world,
            &format!("ulimit -n {limit}"),
            "check --no-aws -o json",
        );
        assert!([0, 1].contains(&ran.code), "with {limit}: {ran}");
        if ran.stdout.contains("a limit of this machine") {
            ran.exits(1).finds(&[]);
            could_not_tell += 1;
        }
    }
    assert!(could_not_tell > 0);
}

#[test]
fn healthy_clusters_are_found_behind_600_whose_dns_is_silent() {
    let world = World::new("");
    let healthy = behind_silent_dns(&world, &world.cluster, 600);
    let ran = world.json(&format!("{healthy} --timeout 2s")).exits(2);
    let faults = faults(&ran);
    assert_eq!(faults.len(), 600);
    assert!(
        faults.keys().all(|name| name.starts_with("a")),
        "{faults:?}"
    );
}
