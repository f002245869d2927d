//! Where `prepare` writes, for each way that Terraform is laid out.

use crate::support::render::Seen;
use crate::support::{Sandbox, Scenario, snapshot, write};

const MODULE: &str = "module \"kops\" {\n  source = \"./modules/kops\"\n}\n";
const CACHE: &str = "work/.terragrunt-cache/a/b/kops";

fn sandbox(renders: &[&str], files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    for folder in renders {
        Scenario::row("1.36-none").write(sandbox.path(folder), Seen::Nothing);
    }
    for (name, text) in files {
        write(sandbox.path(name), text);
    }
    sandbox
}

/// The folders that have `kopsan.tf`.
fn prepared(sandbox: &Sandbox) -> Vec<String> {
    let root = sandbox.text("");
    let paths = snapshot(&root).into_keys();
    let folder = |path: &str| {
        Some(
            path.strip_prefix(&root)?
                .strip_suffix("/kopsan.tf")?
                .to_owned(),
        )
    };
    paths.filter_map(|path| folder(path.to_str()?)).collect()
}

#[test]
fn it_finds_the_folder_as_check_does() {
    for (folder, files, flags) in [
        ("work/out/terraform", &[][..], ""),
        ("work/modules/kops", &[("work/main.tf", MODULE)], ""),
        ("other place", &[], "--terraform '../other place'"),
        ("other", &[], "--terraform ../other/kubernetes.tf"),
    ] {
        let sandbox = sandbox(&[folder], files);
        let missing = sandbox.kopsan(&format!("prepare --check {flags}")).exits(2);
        let (_, next) = missing.stdout.split_once("Next: kopsan ").unwrap();
        sandbox.kopsan(next).exits(0);
        assert_eq!(prepared(&sandbox), [folder]);
        sandbox.kopsan(&format!("prepare --check {flags}")).exits(0);
        sandbox
            .kopsan(&format!("prepare --remove {flags}"))
            .exits(0);
        assert!(prepared(&sandbox).is_empty());
    }
}

#[test]
fn a_renamed_render_is_still_found() {
    let sandbox = sandbox(&["work"], &[]);
    std::fs::rename(
        sandbox.path("work/kubernetes.tf"),
        sandbox.path("work/main.tf"),
    )
    .unwrap();
    sandbox.kopsan("prepare").exits(0);
    assert_eq!(prepared(&sandbox), ["work"]);
}

#[test]
fn of_several_clusters_one_must_be_named() {
    let both = format!("{MODULE}module \"other\" {{\n  source = \"./other\"\n}}\n");
    let sandbox = sandbox(&["work/modules/kops"], &[("work/main.tf", &both)]);
    Scenario::row("1.30-none").write(sandbox.path("work/other"), Seen::Nothing);
    let ran = sandbox.kopsan("prepare").exits(1);
    ran.says("demo.example.com, demo.k8s.local");
    sandbox.kopsan("prepare third.k8s.local").exits(1);
    sandbox
        .kopsan("prepare third.k8s.local --remove --terraform other")
        .exits(1);
    assert!(prepared(&sandbox).is_empty());
    sandbox.kopsan("prepare demo.example.com").exits(0);
    assert_eq!(prepared(&sandbox), ["work/other"]);
    sandbox.set("KOPS_CLUSTER_NAME", "demo.k8s.local");
    sandbox.kopsan("prepare").exits(0);
    assert_eq!(prepared(&sandbox), ["work/modules/kops", "work/other"]);
}

#[test]
fn a_terragrunt_unit_is_prepared_at_its_local_source() {
    for source in [
        "../modules//kops",
        "${get_terragrunt_dir()}/../modules/kops",
    ] {
        let unit = format!("terraform {{\n  source = \"{source}\"\n}}\n");
        for renders in [&["modules/kops"][..], &["modules/kops", CACHE]] {
            let sandbox = sandbox(renders, &[("work/terragrunt.hcl", &unit)]);
            sandbox.kopsan("prepare").exits(0);
            assert_eq!(prepared(&sandbox), ["modules/kops"]);
        }
    }
}

#[test]
fn a_copy_that_will_be_overwritten_is_never_written_to() {
    let remote = "terraform {\n  source = \"git::https://git.example/modules.git//kops\"\n}\n";
    let computed = "terraform {\n  source = \"${local.base}/kops\"\n}\n";
    let included = "include {\n  path = find_in_parent_folders()\n}\n";
    for unit in [remote, computed, included] {
        let sandbox = sandbox(&[CACHE], &[("work/terragrunt.hcl", unit)]);
        for words in ["prepare", "prepare --terraform .terragrunt-cache/a/b/kops"] {
            sandbox
                .kopsan(words)
                .exits(1)
                .says("in the module's source");
        }
        let mut inside = sandbox.command("prepare");
        let status = inside
            .current_dir(sandbox.path(CACHE))
            .output()
            .unwrap()
            .status;
        assert_eq!(status.code(), Some(1));
        assert!(prepared(&sandbox).is_empty());
    }
    let installed = r#"{"Modules": [{"Key": "kops", "Source": "git::https://git.example/kops.git", "Dir": ".terraform/modules/kops"}]}"#;
    let sandbox = sandbox(
        &["work/.terraform/modules/kops"],
        &[
            (
                "work/main.tf",
                "module \"kops\" {\n  source = \"git::https://git.example/kops.git\"\n}\n",
            ),
            ("work/.terraform/modules/modules.json", installed),
        ],
    );
    sandbox
        .kopsan("prepare")
        .exits(1)
        .says("in the module's source");
    assert!(prepared(&sandbox).is_empty());
}

#[test]
fn a_state_or_stdin_is_no_folder() {
    let sandbox = sandbox(&["work"], &[("work/terraform.tfstate", "{}")]);
    for input in ["-", "terraform.tfstate"] {
        let ran = sandbox.kopsan(&format!("prepare --terraform {input}"));
        ran.exits(1).says("the folder of kops's output");
    }
    sandbox
        .kopsan("prepare --terraform nowhere")
        .exits(1)
        .says("nowhere");
    assert!(prepared(&sandbox).is_empty());
}

#[test]
fn check_sends_the_render_and_prepare_to_the_source_of_a_copy() {
    let remote = "terraform {\n  source = \"git::https://git.example/modules.git//kops\"\n}\n";
    let module = "module \"kops\" {\n  source = \"git::https://git.example/kops.git\"\n}\n";
    let installed = r#"{"Modules": [{"Key": "kops", "Source": "git::https://git.example/kops.git", "Dir": ".terraform/modules/kops"}]}"#;
    for (copy, files, apply) in [
        (
            CACHE,
            &[("work/terragrunt.hcl", remote)][..],
            "terragrunt apply",
        ),
        (
            "work/.terraform/modules/kops",
            &[
                ("work/main.tf", module),
                ("work/.terraform/modules/modules.json", installed),
            ],
            "terraform apply",
        ),
    ] {
        let sandbox = sandbox(&[copy, "source"], files);
        let ran = sandbox.json("check --offline").exits(2).advises(&[
            "enter-source",
            "kopsan prepare demo.",
            "publish-source",
            apply,
        ]);
        let prepare = ran.next_steps()[1].replace("kopsan ", "");
        let mut command = sandbox.command(&prepare);
        assert!(
            command
                .current_dir(sandbox.path("source"))
                .output()
                .unwrap()
                .status
                .success()
        );
        assert_eq!(prepared(&sandbox), ["source"]);
    }
}
