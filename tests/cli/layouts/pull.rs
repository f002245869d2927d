//! `--pull-state`, with scripts in the programs' place. The lab runs the real ones.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::{BACKEND, HOST, SHOP, configuration, finds_shop, put, sandbox, state};
use crate::support::{World, read, write};

/// A folder with a remote backend, and a `PATH` with only the sandbox's `bin/`.
fn remote() -> World {
    let world = sandbox();
    put(&world, "kubernetes.tf", configuration(SHOP) + BACKEND);
    world.set("REAL_PATH", &std::env::var("PATH").unwrap());
    world.set("PATH", &world.text("bin"));
    world
}

fn install(world: &World, name: &str, script: &str) {
    let path = world.path("bin").join(name);
    write(&path, format!("#!/bin/sh\nPATH=$REAL_PATH\n{script}\n"));
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

fn printing(host: &str) -> String {
    format!("echo '{}'", state(host))
}

#[test]
fn the_program_is_the_named_one_else_terraform_else_tofu() {
    let world = remote();
    let pull = "check --no-aws --pull-state";
    world
        .kopsan(pull)
        .exits(1)
        .says("neither terraform nor tofu");
    install(&world, "tofu", &printing("tofu.example"));
    finds_shop(&world, pull, "tofu.example");
    install(&world, "terraform", &printing("terraform.example"));
    finds_shop(&world, pull, "terraform.example");
    finds_shop(&world, &format!("{pull} {SHOP}"), "terraform.example");
    finds_shop(&world, &format!("{pull}=tofu"), "tofu.example");
    world
        .kopsan(&format!("{pull}=absent"))
        .exits(1)
        .says("absent: No such file");

    // A path is from the current folder, not from the one that the program runs in.
    put(&world, "a/b/kubernetes.tf", configuration(SHOP));
    finds_shop(
        &world,
        &format!("{pull}=../bin/tofu --terraform a/b"),
        "tofu.example",
    );
}

#[test]
fn nothing_runs_without_the_flag_and_terragrunt_runs_only_by_name() {
    let world = remote();
    for name in ["terraform", "tofu", "terragrunt"] {
        install(
            &world,
            name,
            &format!("echo {name} >>../ran; {}", printing(HOST)),
        );
    }
    world.kopsan("check --no-aws").says("--pull-state");
    world
        .kopsan("check --offline --pull-state")
        .exits(1)
        .says("--offline");
    world
        .kopsan("check --no-aws --pull-state --terraform kubernetes.tf")
        .exits(1)
        .says("not a Terraform folder");
    world
        .kopsan("check --no-aws --pull-state --terraform -")
        .exits(1)
        .says("needs a folder");
    put(&world, "terragrunt.hcl", "");
    world
        .kopsan("check --no-aws --pull-state")
        .exits(1)
        .says("--pull-state=terragrunt")
        .never_says("demo.k8s.local");
    assert!(!world.path("ran").exists());
    finds_shop(&world, "check --no-aws --pull-state=terragrunt", HOST);
    assert_eq!(read(world.path("ran")), "terragrunt\n");
}

#[test]
fn the_program_gets_fixed_arguments_no_input_and_no_logging() {
    let world = remote();
    fs::remove_file(world.path("work/kubernetes.tf")).unwrap();
    put(
        &world,
        "out/terraform/kubernetes.tf",
        configuration(SHOP) + BACKEND,
    );
    let record = format!(
        "{{ echo \"$*\"; pwd; cat; env | grep '^T[FG]_' | sort; }} >\"$HOME/seen\"; {}",
        printing(HOST)
    );
    install(&world, "terraform", &record);
    for name in [
        "TF_CLI_ARGS",
        "TF_CLI_ARGS_state",
        "TF_LOG",
        "TF_LOG_PATH",
        "TF_INPUT",
        "TG_BACKEND_BOOTSTRAP",
        "TF_WORKSPACE",
    ] {
        world.set(name, "prod");
    }
    world
        .piped("check --no-aws --pull-state -o json", "typed\n")
        .says(HOST)
        .says("(workspace prod)");
    let folder = world.path("work/out/terraform").canonicalize().unwrap();
    assert_eq!(
        read(world.path("home/seen")),
        format!(
            "state pull\n{}\nTF_INPUT=0\nTF_WORKSPACE=prod\nTG_NO_AUTO_INIT=true\n",
            folder.display()
        )
    );
}

#[test]
fn each_failure_has_its_own_message_and_quotes_no_state() {
    let world = remote();
    for (script, words) in [
        (
            r"printf '\033[31m│\033[0m Error: Backend\n│ initialization required' >&2; echo s3cret; exit 1",
            "Error: Backend initialization required",
        ),
        ("echo", "printed no state"),
        (
            r#"echo '{"encrypted_data": "s3cret", "encryption_version": "v0"}'"#,
            "an encrypted state",
        ),
        (r#"echo '{"version": "s3cret"}'"#, "is not Terraform's JSON"),
        (
            "echo s3cret; head -c 1000000 /dev/zero | tr '\\0' x",
            "is not a JSON object",
        ),
    ] {
        install(&world, "terraform", script);
        world
            .kopsan("check --no-aws --pull-state -vv")
            .exits(1)
            .says(words)
            .never_says("s3cret")
            .never_says("demo.k8s.local");
    }
    install(
        &world,
        "terraform",
        r#"echo '{"version": 4, "resources": []}'"#,
    );
    finds_shop(
        &world,
        "check --no-aws --pull-state",
        serde_json::Value::Null,
    )
    .says("nothing is applied");
}

#[test]
fn a_program_that_hangs_is_ended() {
    let world = remote();
    install(&world, "terraform", "echo $$ >../pid; exec sleep 600");
    world
        .kopsan("check --no-aws --pull-state --timeout 100ms")
        .exits(1)
        .says("timed out after 2s 400ms");
    let is_alive = format!("-c 'kill -0 {}'", read(world.path("pid")).trim());
    world.run("/bin/sh", &is_alive).exits(1);
}

#[test]
fn the_children_of_a_program_that_hangs_are_ended_too() {
    let world = remote();
    // The child ignores SIGTERM, and holds the lock for as long as it lives.
    let child = "(trap '' TERM; exec flock ../lock sh -c 'touch ../locked; sleep 20') & wait";
    install(&world, "terraform", child);
    world
        .kopsan("check --no-aws --pull-state --timeout 100ms")
        .exits(1)
        .says("timed out");
    assert!(world.path("locked").exists());
    world
        .run(
            "/bin/sh",
            "-c 'PATH=$REAL_PATH; flock --wait 5 ../lock true'",
        )
        .exits(0);
}

#[test]
fn a_folder_that_opentofu_uses_is_never_given_to_terraform() {
    let lock = "provider \"registry.opentofu.org/hashicorp/aws\" {}\n";
    for (file, content) in [(".terraform.lock.hcl", lock), ("extra.tofu", "")] {
        let world = remote();
        put(&world, file, content);
        install(&world, "terraform", &printing("terraform.example"));
        let pull = "check --no-aws --pull-state";
        world.kopsan(pull).exits(1).says("tofu is not on the PATH");
        install(&world, "tofu", &printing("tofu.example"));
        finds_shop(&world, pull, "tofu.example");
    }
}
