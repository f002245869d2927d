//! Inputs that can be read only once, and reports that must not hide a write.

use super::node::VIA_SSH;
use crate::support::{LB, Ran, World, base64, write};

const REPAIRED: [&str; 2] = ["edit-kubeconfig done", "store-certificate done"];

fn in_bash(world: &World, words: &str) -> Ran {
    let mut bash = world.program("bash", "-c");
    bash.arg(format!("timeout 3m \"$0\" {words}"))
        .arg(&world.binary);
    Ran::of(bash.output().unwrap())
}

#[test]
fn each_input_may_be_a_pipe() {
    for (flags, steps) in [
        (
            "--ca-cert <(cat ca.crt) --ca-key <(cat ca.key)",
            &REPAIRED[..],
        ),
        ("--ca-cert /dev/stdin < <(cat ca.crt)", &REPAIRED),
        ("--terraform <(cat terraform.tfstate) --no-aws", &REPAIRED),
        ("--hosts-file <(cat ../hosts)", &REPAIRED),
        ("--kubeconfig <(cat lb.yaml) --only cert", &REPAIRED[1..]),
        ("--kubeconfig fd.yaml 9< <(cat ca.crt)", &REPAIRED),
    ] {
        let world = World::broken("");
        let (ca, kubeconfig) = (&world.cluster.ca, world.kubeconfig());
        let working = world.cluster.url(LB) + "\n    tls-server-name: kubernetes";
        for (name, text) in [
            ("ca.crt", ca.pem.clone()),
            ("ca.key", ca.key_pem()),
            (
                "lb.yaml",
                kubeconfig.replace("https://api.demo.k8s.local", &working),
            ),
            (
                "fd.yaml",
                kubeconfig.replace(&format!("-data: {}", base64(&ca.pem)), ": /dev/fd/9"),
            ),
        ] {
            write(world.path("work").join(name), text);
        }
        println!("{flags}");
        in_bash(
            &world,
            &format!("fix --yes --wait 1m --output json {flags}"),
        )
        .steps(steps)
        .exits(0);
    }
}

#[test]
fn a_pipe_that_would_have_to_be_read_again_is_refused() {
    let world = World::broken("");
    in_bash(&world, "watch --terraform <(cat terraform.tfstate)")
        .exits(1)
        .says("cannot be read again");
    in_bash(&world, &format!("plan {VIA_SSH} --ssh-config <(true)"))
        .exits(1)
        .says("is a pipe");
}

#[test]
fn the_steps_are_reported_when_the_check_after_them_fails() {
    let world = World::broken("s3: true");
    let ca = world.path("ca.crt");
    write(&ca, &world.cluster.ca.pem);
    world.aws.script(move |action, _, _| {
        if action == "PutObject" {
            let _ = std::fs::remove_file(&ca);
        }
        None
    });
    let fix = "fix --yes --ca-cert ~/ca.crt --wait 1m --san unserved.example";
    world.json(fix).steps(&REPAIRED).exits(1).says("ca.crt");
}
