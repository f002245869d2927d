//! The marked secret is in what each program that kopsan runs prints.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::{MARK, Secret, assert_none};
use crate::support::{World, write};

/// Errors as Terraform, OpenTofu and Terragrunt print them, and what may be kept of each.
const ERRORS: [(&str, &str); 7] = [
    (
        "╷\n│ \x1b[31mError: \x1b[0mInvalid block definition\n│ \n│   on backend.tf line 2, in terraform:\n│    2:   secret_key = \"@\"\n│ \n│ @ is wrong.\n╵\n",
        "Invalid block definition, on backend.tf line 2.",
    ),
    (
        "\nError: Unsupported argument\n\n  on main.tf line 7:\n   7: password = \"@\"\n",
        "Unsupported argument, on main.tf line 7.",
    ),
    (
        "14:52:59.747 ERROR  Error: Missing separator\n14:52:59.747 ERROR    on terragrunt.hcl line 1:\n14:52:59.747 ERROR     1: a = \"@\" b\n",
        "Missing separator, on terragrunt.hcl line 1.",
    ),
    ("│ Error: Unknown key \"@\" given\n", "Unknown key"),
    (
        "Failed to load state: GET https://state.test/@\n",
        "Failed to load state.",
    ),
    (
        "│ Warning: Deprecated\n│    3: a = \" ERROR Error: @\"\n",
        "terraform state pull",
    ),
    ("+ export TOKEN=@\n", "terraform state pull"),
];

/// Puts a program on the `PATH` that prints the file `printed` in the way that `script` says.
fn install(world: &World, name: &str, script: &str) {
    let path = world.path("bin").join(name);
    write(&path, format!("#!/bin/sh\ntouch ../ran\n{script}\n"));
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    world.set("PATH", &format!("{}:/usr/bin:/bin", world.text("bin")));
}

#[test]
fn in_an_error_of_terraform() {
    let world = World::new("state: remote");
    let (secret, mut leaks) = (Secret::marked(MARK.to_owned()), Vec::new());
    for (error, kept) in ERRORS {
        write(world.path("printed"), error.replace('@', MARK));
        for code in [0, 1] {
            install(
                &world,
                "terraform",
                &format!("cat ../printed >&2; exit {code}"),
            );
            for format in ["text", "json", "junit", "github", "prometheus"] {
                let run = world.command(&format!("check --pull-state -vv -o {format}"));
                secret.search(&world, error, run, &mut leaks);
            }
        }
        assert_none(&leaks);
        world.kopsan("check --pull-state").exits(1).says(kept);
    }
}

#[test]
fn in_the_output_of_any_program() {
    let world = World::broken("kops: 1.25.4, state: remote");
    write(
        world.path("home/.aws/config"),
        "[profile work]\ncredential_process = login-helper\n",
    );
    let mut secrets = Secret::all(&world);
    secrets.push(Secret::marked(MARK.to_owned()));
    secrets.push(Secret::marked(format!(r#"{{"Version": "{MARK}"}}"#)));
    let mut leaks = Vec::new();
    for (program, words, secrets) in [
        ("terraform", "check --pull-state", &secrets[..]),
        ("login-helper", "check --profile work", &secrets),
        // The reason that ssh gives is shown, less whatever has the form of a secret.
        (
            "ssh",
            "plan --via ssh --node 127.0.0.1",
            &Secret::contents()[..4],
        ),
    ] {
        for script in [
            "cat ../printed",
            "cat ../printed; cat ../printed >&2; exit 1",
        ] {
            install(&world, program, script);
            for secret in secrets {
                write(world.path("printed"), &secret.value);
                let run = world.command(&format!("{words} -vv"));
                secret.search(&world, program, run, &mut leaks);
                fs::remove_file(world.path("ran")).expect(program);
            }
        }
    }
    assert_none(&leaks);
}
