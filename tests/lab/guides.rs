//! The transcripts in the README and `docs/guides`, in a terminal of 80 columns. kopsan's commands
//! run, and those of kops and Terraform are played. `INSTA_UPDATE=always` rewrites the pages.

use regex::Regex;

use crate::lab::Lab;
use crate::support::{BROKEN, LB, Scenario, TlsServer, World, play, read, repository, write};
use crate::terminal::on_screen;

const NO_DNS: &str = "kops: 1.36.2, cluster: demo.example.com, class: Network, dns: None";
const UNAPPLIED: &str =
    "rendered: absent, applied: absent, state: absent, aws: [], served: [], server: absent";
/// As long as `/home/me`, so that lines wrap where they would there.
const HOME: &str = "/run/ops";

/// A cluster on port 443, with its state store on S3 and a name as long as AWS gives an NLB.
fn world(lab: &Lab, scenario: &str) -> World {
    let scenario = Scenario::parse(&format!("s3: true, control_plane: 3, {scenario}"));
    let mut world = World::with(scenario, TlsServer::on("127.0.0.1:443", &[]));
    if !world.cluster.name().ends_with(".k8s.local") {
        world.cluster.lb =
            "api-demo-example-com-7ig276-5c1e8f0a93b7d246.elb.us-east-1.amazonaws.com".into();
        world.write_network();
        world.write_terraform();
        world.write_store();
        if world.cluster.scenario.server == "lb" {
            world.edit_kubeconfig(LB, &world.cluster.lb);
        }
    }
    lab.sh(&format!(
        "mkdir {HOME}; mount --bind {} {HOME}",
        world.text("home")
    ));
    world.set("HOME", HOME);
    world
}

/// Runs each `$` line of the page's `console` blocks, and compares what kopsan prints.
fn follow(test: &str, page: &str, scenario: &str) {
    let Some(lab) = Lab::enter(test) else {
        return;
    };
    let mut world = world(&lab, scenario);
    let varying = [
        (r"CA [0-9a-f]{16}", "CA 05d07c5ddde68443"),
        (r#""ca"\} \d+"#, r#""ca"} 2113500000"#),
        (r#""server"\} \d+"#, r#""server"} 1833800000"#),
        (HOME, "/home/me"),
    ];
    let old = read(repository(page));
    let (mut new, mut is_transcript, mut commands) = (String::new(), false, 0);
    for line in old.lines() {
        let command = line.strip_prefix("$ ");
        if line.starts_with("```") {
            is_transcript = line == "```console";
        } else if is_transcript && command.is_none() {
            continue;
        }
        new += &format!("{line}\n");
        match command.map(|command| (command, command.strip_prefix("kopsan "))) {
            Some((_, Some(words))) if is_transcript => {
                let ran = on_screen(&world, words);
                assert_ne!(ran.code, 1, "{ran}");
                let mask = |text: String, (pattern, mask): &(&str, &str)| {
                    Regex::new(pattern)
                        .unwrap()
                        .replace_all(&text, *mask)
                        .into_owned()
                };
                new += &varying.iter().fold(ran.stdout, mask);
                commands += 1;
            }
            Some((command, None)) if is_transcript => {
                let edit = "class to Network, dns.type to None";
                play(&mut world, command, edit);
            }
            _ => {}
        }
    }
    if std::env::var_os("INSTA_UPDATE").is_some_and(|value| value == "always") {
        write(repository(page), &new);
    } else {
        assert!(old == new, "{page} should be:\n{new}");
    }
    assert!(commands > 0);
    if page != "README.md" {
        world.json("check --strict").advises(&[]).exits(0);
    }
}

#[test]
fn readme() {
    follow(
        "guides::readme",
        "README.md",
        &format!("{NO_DNS}, {BROKEN}"),
    );
}

#[test]
fn new_cluster() {
    follow(
        "guides::new_cluster",
        "docs/guides/new-cluster.md",
        &format!("{NO_DNS}, {UNAPPLIED}"),
    );
}

#[test]
fn kubectl_is_broken() {
    follow(
        "guides::kubectl_is_broken",
        "docs/guides/kubectl-is-broken.md",
        &format!("kops: 1.25.4, {BROKEN}"),
    );
}

#[test]
fn migrate() {
    let entry = "entry: ['tls-server-name: api.internal.demo.k8s.local']";
    follow(
        "guides::migrate",
        "docs/guides/migrate.md",
        &format!("kops: 1.36.2, {entry}"),
    );
}

#[test]
fn ci_and_monitoring() {
    let scenario = format!(r#"{NO_DNS}, rendered: absent, applied: lb, served: [{{days: 412}}]"#);
    follow(
        "guides::ci_and_monitoring",
        "docs/guides/ci-and-monitoring.md",
        &scenario,
    );
}

#[test]
fn day_one_fits_a_screen() {
    let Some(lab) = Lab::enter("guides::day_one_fits_a_screen") else {
        return;
    };
    let world = world(&lab, &format!("{NO_DNS}, {BROKEN}"));
    for (command, most) in [("check", 32), ("fix --yes", 50)] {
        let ran = on_screen(&world, command).exits(2);
        let rows: usize = ran
            .stdout
            .lines()
            .map(|line| line.len().div_ceil(80).max(1))
            .sum();
        println!("{command}: {rows} rows");
        assert!(rows <= most, "{rows} rows: {ran}");
    }
}
