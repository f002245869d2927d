//! What the GitLab, Atlantis and Terragrunt recipes do after each stage's apply, on the model.

use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use super::EDIT;
use crate::lab::{Lab, path};
use crate::support::{Ran, World, play, read, repository, write};

fn yaml(file: &str) -> Value {
    serde_saphyr::from_str(&read(repository("examples").join(file))).unwrap()
}

/// The shell lines among `steps` that follow the apply.
fn after_apply(steps: &Value) -> String {
    let lines = steps
        .as_array()
        .unwrap()
        .iter()
        .map(|step| step.as_str().or(step["run"].as_str()).unwrap());
    let is_apply = |line: &&str| *line == "apply" || line.starts_with("terraform apply");
    Vec::from_iter(lines.skip_while(|line| !is_apply(line)).skip(1)).join("\n")
}

/// Each recipe's run, on a runner with no kubeconfig. The model has applied already.
fn recipes(world: &World, wait: &str) -> [Ran; 3] {
    let unit = read(repository("examples/recipes/terragrunt.hcl"));
    write(
        world.path("unit/terragrunt.hcl"),
        unit.replace("15m", wait).replace("../cluster", "../work"),
    );
    let scripts = [
        after_apply(&yaml("gitlab-ci.yml")["kopsan-apply"]["script"]),
        after_apply(&yaml("recipes/atlantis.yaml")["workflows"]["kopsan"]["apply"]["steps"]),
        "cd ../unit; terragrunt apply".to_owned(),
    ];
    scripts.map(|script| {
        let mut shell = world.program("sh", "-ec");
        Ran::of(
            shell
                .arg(script.replace("15m", wait))
                .env("KUBECONFIG", "none")
                .output()
                .unwrap(),
        )
    })
}

#[test]
fn each_recipe_ends_green_and_names_the_next_step_unless_the_api_is_broken() {
    let Some(_lab) = Lab::enter(
        "guides::after_apply::each_recipe_ends_green_and_names_the_next_step_unless_the_api_is_broken",
    ) else {
        return;
    };
    let mut world = World::new("kops: 1.36.2, control_plane: 3, state: remote");
    let terraform = world.path("bin/terraform");
    write(&terraform, "#!/bin/sh\necho 'Terraform v1.9.0'\n");
    std::fs::set_permissions(terraform, PermissionsExt::from_mode(0o755)).unwrap();
    world.set("TG_TF_PATH", &world.text("bin/terraform"));
    world.set(
        "PATH",
        &format!("{}:{}", world.binary.parent().unwrap().display(), path()),
    );
    let edit = format!("kops edit cluster {EDIT}");
    let rolls = ["node", "control-plane"]
        .map(|role| format!("kops rolling-update cluster --instance-group-roles={role} --yes"));
    for (before, stage, next) in [
        (
            &[&*edit, "kops update cluster"][..],
            "keep",
            "--instance-group-roles=node --yes",
        ),
        (
            &[&*rolls[0], &*rolls[1], "kopsan fix"],
            "detach",
            "--to delete",
        ),
        (&[], "delete", "nothing to migrate"),
    ] {
        before.iter().for_each(|command| play(&mut world, command));
        play(&mut world, &format!("kopsan migrate --to {stage}"));
        play(&mut world, "terraform apply");
        recipes(&world, "15m")
            .into_iter()
            .for_each(|ran| drop(ran.exits(0).says(next)));

        let nlb = world.nlb_host();
        world.dns.set(&nlb, &["127.0.0.9"]);
        recipes(&world, "1ms")
            .iter()
            .for_each(|ran| assert_ne!(ran.code, 0, "{ran}"));
    }
}
