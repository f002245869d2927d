//! Prompts, colour and wrapping, in a pseudo-terminal of 80 columns.

use std::io::{Read, Write};
use std::process::Stdio;

use crate::support::model::kops::{TO_NLB, TO_NO_DNS};
use crate::support::{LB, Ran, World, play, read, repository, write};

/// Types `keys` once `prompt` has appeared.
fn in_terminal(world: &World, words: &str, prompt: &str, keys: &str) -> Ran {
    world.set("TERM", "xterm");
    typed(world, words, prompt, keys)
}

/// What stays on the screen, with no colour or spinner. It answers yes to `fix` and `undo`.
pub fn on_screen(world: &World, words: &str) -> Ran {
    world.set("TERM", "dumb");
    let asks = (words.starts_with("fix") || words.starts_with("undo")) && !words.contains("--yes");
    let (prompt, keys) = if asks {
        ("Type yes to go on: ", "yes\n")
    } else {
        ("", "")
    };
    let ran = typed(world, words, prompt, keys);
    Ran {
        stdout: ran.stdout.replace('\r', ""),
        ..ran
    }
}

fn typed(world: &World, words: &str, prompt: &str, keys: &str) -> Ran {
    let line = format!("stty cols 80 rows 50; {} {words}", world.binary.display());
    let mut child = world
        .program("script", "--quiet --return /dev/null --command")
        .arg(line)
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut keyboard, mut screen, mut seen) = (
        child.stdin.take().unwrap(),
        child.stdout.take().unwrap(),
        Vec::new(),
    );
    while !String::from_utf8_lossy(&seen).contains(prompt) {
        let mut byte = [0];
        screen
            .read_exact(&mut byte)
            .unwrap_or_else(|_| panic!("no prompt in {}", String::from_utf8_lossy(&seen)));
        seen.extend(byte);
    }
    keyboard.write_all(keys.as_bytes()).unwrap();
    screen.read_to_end(&mut seen).unwrap();
    Ran {
        code: child.wait().unwrap().code().unwrap(),
        stdout: String::from_utf8_lossy(&seen).into_owned(),
        stderr: String::new(),
    }
}

#[test]
fn fix_and_undo_ask_and_only_yes_is_consent() {
    let world = World::broken("");
    let files = world.files();
    in_terminal(&world, "fix", "Type yes", "\n")
        .exits(1)
        .says("nothing was changed");
    assert_eq!(world.files(), files);
    in_terminal(&world, "fix", "Type yes", "yes\n")
        .exits(0)
        .says(&format!("\u{1b}[32m+ {LB}"))
        .says("Looking at demo.k8s.local");
    assert!(world.kubeconfig().contains(LB));

    let repaired = world.files();
    in_terminal(&world, "undo", "Type yes", "no\n")
        .exits(1)
        .says("nothing was changed");
    assert_eq!(world.files(), repaired);
    in_terminal(&world, "undo", "Type yes", "yes\n").exits(0);
    assert_eq!(world.files(), files);
}

#[test]
fn no_color_is_honoured_and_prose_fits_the_width() {
    let world = World::broken("");
    world.set("NO_COLOR", "1");
    let ran = in_terminal(&world, "check 2>/dev/null", "", "")
        .exits(2)
        .never_says("\u{1b}");
    let is_command = |line: &&str| line.trim_start().starts_with("kops ");
    let mut prose = ran.stdout.lines().filter(|line| !is_command(line));
    assert!(prose.all(|line| line.trim_end().len() <= 80), "{ran}");
}

#[test]
fn several_clusters_are_offered_as_a_choice() {
    let world = World::new("");
    write(
        world.path("state.json"),
        read(repository("fixtures/terraform/state-for-each.json")),
    );
    in_terminal(
        &world,
        "check --offline --terraform ../state.json",
        "second.k8s.local",
        "j\r",
    )
    .says("api-second-1.us-east-1");
}

#[test]
fn migrate_offers_its_own_steps_and_only_yes_is_consent() {
    let mut world = World::new("kops: 1.36.2, control_plane: 3");
    play(
        &mut world,
        &format!("kops edit cluster {TO_NLB} {TO_NO_DNS}"),
    );
    play(&mut world, "kops update cluster");
    in_terminal(&world, "migrate", "Type yes", "\n");
    assert!(!world.path("work/kopsan.tf").exists());
    in_terminal(&world, "migrate", "Type yes", "yes\n")
        .exits(0)
        .says("terraform apply");

    play(&mut world, "terraform apply");
    for role in ["node", "control-plane"] {
        play(
            &mut world,
            &format!("kops rolling-update cluster --instance-group-roles={role} --yes"),
        );
    }
    in_terminal(&world, "migrate", "Type yes", "no\n").exits(0);
    assert!(world.kubeconfig().contains(LB));
    in_terminal(&world, "migrate", "Type yes", "yes\n").exits(0);
    assert!(!world.kubeconfig().contains(LB));
    in_terminal(&world, "migrate", "", "yes\n")
        .exits(0)
        .never_says("Type yes");
}
