//! kopsan's advice is followed: its own commands run, and those of kops and Terraform are played.

use std::collections::VecDeque;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, TestRunner};
use serde_json::{Value, json};

use crate::support::{Case, Scenario, Step, World, play, write};

/// The steps without a command that the model can take.
const PLAYED: [&str; 6] = [
    "move-other-clients",
    "watch-for-clients",
    "upgrade-kops",
    "delete-api-server-groups",
    "discard-plan",
    "enter-folder",
];

/// Afterwards no error remains, every node works, and there is no step left to take. At any other
/// step without a command, it stops.
pub fn follow(case: Case) {
    let mut world = World::of(case.raises.clone().whole());
    let before = world.json(&format!("check {}", world.flags()));
    let mut steps = VecDeque::from(Step::next(&before.cluster()));
    assert_eq!(steps.is_empty(), case.with.is_empty(), "{before}");
    println!("{}", json!(case.raises));
    let mut rounds = 0..3;
    while let Some(step) = steps.pop_front() {
        println!("{step}");
        if step.is_check_again() {
            assert!(rounds.next().is_some(), "the steps go round in circles");
            steps = Step::next(&world.json("check").cluster()).into();
            continue;
        }
        if step.id == "read-source" {
            world.cluster.scenario.flags.clear();
            steps = Step::next(&world.json(&format!("check {}", world.flags())).cluster()).into();
            continue;
        }
        let Some(command) = &step.command else {
            match step.id.as_str() {
                "remove-hosts-line" => write(world.path("hosts"), "127.0.0.1 localhost\n"),
                "confirm-plan" if case.replaces_load_balancer => {}
                id if PLAYED.contains(&id) => play(&mut world, &step.line()),
                // What a person would find out or decide is not the model's to assume.
                _ => return,
            }
            continue;
        };
        if case.replaces_load_balancer && command.contains("terraform apply") {
            play(
                &mut world,
                &format!("{command} -replace=aws_elb.api-demo-k8s-local"),
            );
            world.cluster.scenario.flags.clear();
        } else {
            let line = world.line_of(&step);
            play(&mut world, &line);
        }
        let is_disruptive =
            command.contains("rolling-update") || command.contains("--allow-restart");
        assert_eq!(step.disruptive, is_disruptive, "{command}");
    }
    let after = world.json(&format!("check {}", world.flags())).exits(0);
    assert_eq!(after.next_steps(), [""; 0], "{after}");
    let cluster = world.cluster.clone();
    assert_eq!(world.model().faults(&cluster), [""; 0]);
}

/// Every `kopsan` command in any part of a report gets as far as the cluster.
pub fn parse_commands(case: Case) {
    let world = World::of(case.raises);
    let flags = world
        .flags()
        .replace("--offline", "")
        .replace("--no-aws", "");
    let mut commands = std::collections::BTreeSet::new();
    for run in [
        "check",
        "check --offline",
        "plan --no-aws --no-tls-server-name --timeout 2s",
    ] {
        let cluster = world.json(&format!("{run} {flags}")).cluster();
        let remedies = cluster["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|finding| &finding["remedy"]);
        let steps = cluster["next_steps"]
            .as_array()
            .unwrap()
            .iter()
            .map(|step| &step["command"]);
        let lines = remedies
            .chain(steps)
            .filter_map(Value::as_str)
            .flat_map(str::lines);
        commands
            .extend(lines.filter_map(|line| Some(line.trim().strip_prefix("kopsan ")?.to_owned())));
    }
    for command in commands {
        // With no terminal and no --yes, `fix` changes nothing.
        let ran = world.json(&command.replace("--wait 15m", "--wait 1ms"));
        // These steps of a migration follow a new render, or the stage before.
        let refusals = ["is HCL1", "has no NLB for the API", "comes too early"];
        if refusals.iter().any(|refusal| ran.stdout.contains(refusal)) {
            continue;
        }
        assert!(
            ran.stdout
                .contains(&format!(": \"{}\"", world.cluster.name())),
            "{command}\n{ran}"
        );
    }
}

/// A cluster that works, at some point of an upgrade: rendered, applied, or also rolled.
fn healthy() -> impl Strategy<Value = Scenario> {
    const VERSIONS: [&str; 10] = [
        "1.10.1", "1.18.3", "1.20.3", "1.22.6", "1.25.4", "1.26.5", "1.30.1", "1.33.1", "1.35.0",
        "1.36.2",
    ];
    let dns = select(vec!["gossip", "Private", "Public", "None"]);
    let class = select(vec!["Classic", "Network", "absent"]);
    let versions = (0..VERSIONS.len(), 0..3usize, 0..3u8);
    (versions, dns, class, any::<[bool; 2]>()).prop_filter_map(
        "kops has no such cluster",
        |choice| {
            let ((from, steps, progress), dns, class, [acm, is_prepared]) = choice;
            let (old, new) = (
                VERSIONS[from],
                VERSIONS[(from + steps).min(VERSIONS.len() - 1)],
            );
            let applied = if progress == 0 { old } else { new };
            let booted = if progress < 2 { old } else { new };
            let place = if dns == "gossip" {
                String::new()
            } else {
                format!("cluster: demo.example.com, dns: {dns},")
            };
            let mut scenario = Scenario::parse(&format!(
                "{place} kops: {new}, applied_kops: {applied}, class: {class}, acm: {acm}"
            ));
            let minor = |version: &str| version[2..4].parse::<u32>().unwrap();
            let is_possible = match (dns, class) {
                ("None", "Network") => minor(old) >= 26,
                ("None", _) | ("gossip", "absent") => false,
                (_, "Network") => minor(old) >= 19,
                _ => class == "Classic" || !acm,
            };
            let given = |version| {
                if scenario.gets_name(minor(version)) {
                    "lb"
                } else {
                    "absent"
                }
                .to_owned()
            };
            let (rendered, applied, booted) = (given(new), given(applied), given(booted));
            scenario.served[0].lb = booted == "lb";
            scenario.stored.lb = rendered == "lb";
            (scenario.rendered, scenario.applied) = (rendered, applied);
            if is_prepared && minor(new) >= 19 && class != "absent" {
                (scenario.rendered, scenario.prepared) = ("absent".into(), "yes".into());
            }
            let is_published = dns == "Public" || dns == "Private";
            let client = match (acm, is_published) {
                (true, _) if class == "Network" && !is_published => json!({"client_hours": 18}),
                (true, false) => {
                    json!({"server": "https://k8s.example.com:@ACM_PORT@", "ca": "absent"})
                }
                (true, true) => json!({"server": "public", "ca": "absent"}),
                (false, true) => json!({"server": "public"}),
                (false, false) => json!({}),
            };
            scenario.resolves = vec!["api.demo.example.com".into(), "k8s.example.com".into()];
            scenario.aws.retain(|_| class != "absent");
            is_possible.then(|| scenario.with(&client))
        },
    )
}

#[test]
fn a_healthy_cluster_never_gets_a_disruptive_step() {
    let config = Config {
        cases: 120,
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    };
    let rng = proptest::test_runner::TestRng::deterministic_rng(config.rng_algorithm);
    let result = TestRunner::new_with_rng(config, rng).run(&healthy(), |scenario| {
        let world = World::of(scenario);
        for command in ["check", "check --offline"] {
            let ran = world.json(command).exits(0);
            let cluster = ran.cluster();
            let mut steps = cluster["next_steps"].as_array().unwrap().iter();
            prop_assert!(
                steps.all(|step| step["disruptive"] == false),
                "{command}: {ran}"
            );
        }
        Ok(())
    });
    result.unwrap();
}
