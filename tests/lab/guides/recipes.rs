//! The files in `examples/recipes`, with real pre-commit and Terragrunt.

use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use super::{NO_DNS, UNAPPLIED};
use crate::lab::{Lab, path};
use crate::support::{Ran, World, read, repository, write};

fn recipe(name: &str) -> String {
    read(repository("examples/recipes").join(name))
}

/// Its `PATH` has kopsan, the lab's programs, and a `terraform` that is this script.
fn world(scenario: &str, terraform: &str) -> World {
    let world = World::new(&format!("{NO_DNS}, {scenario}"));
    let script = world.path("bin/terraform");
    write(&script, format!("#!/bin/sh\n{terraform}\n"));
    std::fs::set_permissions(script, PermissionsExt::from_mode(0o755)).unwrap();
    let kopsan = world.binary.parent().unwrap().display();
    let programs = format!("{}:{kopsan}:{}", world.text("bin"), path());
    world.set("PATH", &programs);
    world
}

fn sh(world: &World, script: &str) -> Ran {
    Ran::of(world.program("sh", "-ec").arg(script).output().unwrap())
}

#[test]
fn pre_commit_stops_a_commit_until_the_render_is_prepared() {
    let Some(_lab) =
        Lab::enter("guides::recipes::pre_commit_stops_a_commit_until_the_render_is_prepared")
    else {
        return;
    };
    let world = world(UNAPPLIED, "exit 1");
    write(
        world.path("work/.pre-commit-config.yaml"),
        recipe("pre-commit-config.yaml"),
    );
    let setup = "mkdir cluster; mv data *.tf cluster; git init --quiet; pre-commit install
        git config user.name test; git config user.email test@example.com";
    sh(&world, setup).exits(0);
    let commit = || sh(&world, "git add --all; git commit --message render");
    commit().exits(1).says("are missing");
    world.kopsan("prepare --terraform cluster").exits(0);
    commit().exits(0);

    // Only files that the recipe excludes from other hooks change.
    let render = "for file in cluster/data/*_user_data; do echo '# again' >>$file; done";
    sh(&world, render).exits(0);
    commit().exits(1).says("Out of date");
}

#[test]
fn terragrunt_prepares_the_copy_that_it_applies() {
    let Some(_lab) = Lab::enter("guides::recipes::terragrunt_prepares_the_copy_that_it_applies")
    else {
        return;
    };
    let terraform = r#"case $1 in
        *version) echo 'Terraform v1.9.0' ;;
        apply) cat kopsan.tf kopsan_override.tf >"$HOME/applied" ;;
        esac"#;
    let world = world("rendered: absent", terraform);
    sh(&world, "mkdir ../cluster; mv data *.tf ../cluster").exits(0);
    write(world.path("work/terragrunt.hcl"), recipe("terragrunt.hcl"));
    world.set("TG_TF_PATH", &world.text("bin/terraform"));
    world.run("terragrunt", "apply").exits(0);
    assert!(!world.path("cluster/kopsan.tf").exists());
    let at_the_desk = "cd ../cluster; kopsan prepare >&2; cat kopsan.tf kopsan_override.tf
        kopsan prepare --remove >&2";
    let expected = sh(&world, at_the_desk).exits(0).stdout;
    assert_eq!(read(world.path("home/applied")), expected);

    sh(&world, "rm ../home/applied").exits(0);
    write(world.path("work/override.tf"), "resource {");
    world
        .run("terragrunt", "apply")
        .exits(1)
        .says("override.tf");
    assert!(!world.path("home/applied").exists());
}

/// A shell runs the workflow's own steps here, and Atlantis does not.
#[test]
fn the_atlantis_steps_stop_a_plan_that_strands_the_workers() {
    let Some(_lab) =
        Lab::enter("guides::recipes::the_atlantis_steps_stop_a_plan_that_strands_the_workers")
    else {
        return;
    };
    let settings: Value = serde_saphyr::from_str(&recipe("atlantis.yaml")).unwrap();
    let workflow = &settings["workflows"][settings["repos"][0]["workflow"].as_str().unwrap()];
    let steps = ["plan", "apply"].map(|stage| workflow[stage]["steps"].as_array().unwrap());
    let scripts = steps.into_iter().flatten();
    let scripts = Vec::from_iter(
        scripts
            .take_while(|step| *step != "apply")
            .filter_map(|step| step["run"].as_str()),
    );
    for (scenario, code) in [("prepared: 'yes'", 0), ("rendered: absent", 2)] {
        let world = world(&format!("terraform: plan, {scenario}"), r#"cat "$3""#);
        world.set("PLANFILE", &world.text("plan.json"));
        let codes = Vec::from_iter(scripts.iter().map(|script| sh(&world, script).code));
        assert_eq!(codes, [code; 3], "{scenario}");
    }
}
