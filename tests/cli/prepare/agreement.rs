//! `check` and `prepare` read one model of kops's output, so they agree about every folder.

mod generated;

use std::fs;

use serde_json::json;

use super::running::apply;
use super::{FILES, edit, outcome, rendered};
use crate::support::render::{NAME, Seen};
use crate::support::{Ran, Sandbox, Scenario, read, snapshot, write};

const TEMPLATE: &str = r#"resource "aws_launch_template" "nodes-demo-k8s-local""#;
const CACHE: &str = "work/.terragrunt-cache/a/b";
const TOFU_LOCK: &str = "provider \"registry.opentofu.org/hashicorp/aws\" {}\n";

fn render() -> Scenario {
    Scenario::row("1.36-none")
}

fn check(sandbox: &Sandbox) -> Ran {
    sandbox.json("check --offline")
}

fn rename(sandbox: &Sandbox, from: &str, to: &str) {
    fs::rename(sandbox.path(from), sandbox.path(to)).unwrap();
}

fn override_workers(sandbox: &Sandbox, path: &str, body: &str) {
    write(sandbox.path(path), format!("{TEMPLATE} {{\n  {body}\n}}\n"));
}

fn to_windows_line_ends(sandbox: &Sandbox, folder: &str) {
    for (path, bytes) in snapshot(sandbox.path(folder)) {
        write(
            path,
            String::from_utf8(bytes).unwrap().replace('\n', "\r\n"),
        );
    }
}

#[track_caller]
fn assert_no_apply(ran: &Ran) {
    let steps = ran.next_steps();
    let applies = |step: &String| step.ends_with(" apply") || step.contains("rolling-update");
    assert!(!steps.iter().any(applies), "{steps:#?}");
}

/// `check` advises `prepare`, which runs, and then `check` finds no error.
#[track_caller]
fn assert_prepare_ends_it(sandbox: &Sandbox) {
    let steps = check(sandbox).exits(2).next_steps();
    sandbox
        .kopsan(steps[0].strip_prefix("kopsan ").unwrap())
        .exits(0);
    let left = check(sandbox).findings();
    assert!(left.iter().all(|id| id.ends_with('.')), "{left:?}");
}

#[test]
fn a_renamed_render_is_cured_by_prepare() {
    let sandbox = rendered(&render());
    rename(&sandbox, "work/kubernetes.tf", "work/main.tf");
    assert_prepare_ends_it(&sandbox);
}

#[test]
fn a_terragrunt_source_from_the_repository_root_is_prepared() {
    let sandbox = Sandbox::new();
    render().write(sandbox.path("modules/kops"), Seen::Nothing);
    write(sandbox.path(".git/HEAD"), "");
    let unit = "terraform {\n  source = \"${get_repo_root()}/modules//kops\"\n}\n";
    write(sandbox.path("work/terragrunt.hcl"), unit);
    assert_prepare_ends_it(&sandbox);
    assert!(sandbox.path("modules/kops/kopsan.tf").exists());
}

#[test]
fn both_print_the_same_apply() {
    let sandbox = Sandbox::new();
    render().write(sandbox.path("work/out/terraform"), Seen::Nothing);
    write(
        sandbox.path("work/out/terraform/.terraform.lock.hcl"),
        TOFU_LOCK,
    );
    let apply = "tofu -chdir=out/terraform apply";
    check(&sandbox).advises(&["kopsan prepare", apply]);
    sandbox.kopsan("prepare").says(&format!("Next: {apply}\n"));
}

#[test]
fn both_see_a_group_without_addresses() {
    let mut unmanaged = render().changed(|render| render.managed_files_off = true);
    unmanaged.cluster = "demo.example.com".into();
    let sandbox = rendered(&unmanaged);
    check(&sandbox).exits(2).says("worker-bootstrap-missing");
    assert_eq!(
        outcome(&sandbox, "prepare", 2)["groups"][1]["covered"],
        true
    );

    // Only the group of the Etcd role lacks them.
    let sandbox = Sandbox::new();
    let with_etcd = render().changed(|render| {
        let mut etcd = render.group("nodes").clone();
        (etcd.name, etcd.role) = ("etcd-a".into(), "etcd".into());
        let first = etcd.boot.lines().filter(|line| !line.starts_with('>'));
        etcd.boot = first
            .map(|line| format!("{}\n", line.trim_start_matches('<')))
            .collect();
        etcd.boot = etcd.boot.replace("Role: Node", "Role: Etcd");
        render.groups.push(etcd);
    });
    with_etcd.write(sandbox.path("work"), Seen::All);
    write(
        sandbox.path("work/backend.tf"),
        "terraform {\n  backend \"s3\" {}\n}\n",
    );
    check(&sandbox).exits(2).says("the workers of etcd-a");
    let endpoint = format!("check --offline --endpoint {NAME}");
    sandbox
        .json(&endpoint)
        .says("--instance-group-roles='node,etcd'");
    sandbox.kopsan("prepare").exits(0).says("etcd-a");
}

#[test]
fn both_find_a_state_at_the_backends_path() {
    let sandbox = rendered(&render());
    apply(&sandbox, &render(), Seen::Nothing, "aws_lb", NAME);
    rename(&sandbox, "work/terraform.tfstate", "prod.tfstate");
    let backend = "terraform {\n  backend \"local\" {\n    path = \"../prod.tfstate\"\n  }\n}\n";
    write(sandbox.path("work/backend.tf"), backend);
    check(&sandbox).says("prod.tfstate");
    assert_eq!(
        outcome(&sandbox, "prepare", 0)["groups"][1]["needs_rolling_update"],
        true
    );
}

#[test]
fn check_gives_the_reason_for_a_refusal_first_and_no_apply() {
    type Damage = fn(&Sandbox);
    let damages: [(Damage, &str); 2] = [
        (
            |sandbox| to_windows_line_ends(sandbox, "work"),
            ".gitattributes",
        ),
        (
            |sandbox| override_workers(sandbox, "work/override.tf", "user_data = null"),
            "override.tf: sets `user_data`",
        ),
    ];
    for (damage, reason) in damages {
        for (is_prepared, is_running) in
            [(true, true), (true, false), (false, true), (false, false)]
        {
            let sandbox = rendered(&render());
            if is_prepared {
                sandbox.kopsan("prepare").exits(0);
            }
            damage(&sandbox);
            if is_running {
                apply(&sandbox, &render(), Seen::NameOnly, "aws_lb", NAME);
            }
            sandbox.kopsan("prepare").exits(1).says(reason);
            let ran = check(&sandbox);
            assert!(ran.summaries()[0].contains(reason), "{}", ran.stdout);
            assert_no_apply(&ran);
        }
    }
}

#[test]
fn check_says_what_it_did_not_understand_even_where_nothing_depends_on_it() {
    let sandbox = Sandbox::new();
    render().write(sandbox.path("work"), Seen::All);
    apply(&sandbox, &render(), Seen::All, "aws_lb", NAME);
    edit(&sandbox, "kubernetes.tf", "filebase64(", "templatefile(");
    check(&sandbox).exits(0).says("is not a file under data/");
}

#[test]
fn a_licence_above_the_header_is_kept() {
    for licence in [
        "# SPDX-License-Identifier: MIT\n",
        "/*\n * Ours.\n */\n\n",
        "// Ours.\n",
    ] {
        let sandbox = rendered(&render());
        sandbox.kopsan("prepare").exits(0);
        for name in FILES {
            write(
                sandbox.path(name),
                format!("{licence}{}", read(sandbox.path(name))),
            );
        }
        check(&sandbox).exits(0);
        assert_eq!(outcome(&sandbox, "prepare --check", 0)["status"], "current");
        edit(&sandbox, "kubernetes.tf", "t3.medium", "t3.large");
        assert_eq!(outcome(&sandbox, "prepare", 0)["status"], "written");
        assert!(read(sandbox.path(FILES[1])).starts_with(licence));
    }
}

#[test]
fn an_override_in_a_terragrunt_unit_is_refused_as_in_the_source() {
    let sandbox = Sandbox::new();
    render().write(sandbox.path("kops"), Seen::Nothing);
    write(
        sandbox.path("work/terragrunt.hcl"),
        "terraform {\n  source = \"../kops\"\n}\n",
    );
    override_workers(&sandbox, "work/override.tf", "user_data = null");
    sandbox
        .kopsan("prepare")
        .exits(1)
        .says("override.tf: sets `user_data`");
    assert!(!sandbox.path("kops/kopsan.tf").exists());
}

#[test]
fn a_terragrunt_hook_prepares_the_cache() {
    for source_has_render in [false, true] {
        let sandbox = Sandbox::new();
        write(sandbox.path("kops/main.tf"), "");
        if source_has_render {
            render().write(sandbox.path("kops"), Seen::Old);
        }
        render().write(sandbox.path(CACHE), Seen::Nothing);
        for folder in ["work", CACHE] {
            let unit = "terraform {\n  source = \"../kops\"\n}\n";
            write(sandbox.path(folder).join("terragrunt.hcl"), unit);
        }
        sandbox.set("TG_CTX_HOOK_NAME", "prepare");
        for words in ["prepare", "prepare --check"] {
            let output = sandbox
                .command(words)
                .current_dir(sandbox.path(CACHE))
                .output();
            Ran::of(output.unwrap()).exits(0);
        }
        assert!(sandbox.path(CACHE).join("kopsan.tf").exists());
        assert!(!sandbox.path("kops/kopsan.tf").exists());
    }
}

#[test]
fn two_clusters_in_one_folder_are_refused() {
    let other = render().changed(|render| {
        render.cluster = "other.k8s.local".into();
        render
            .groups
            .iter_mut()
            .for_each(|group| group.name += "-other");
    });
    let sandbox = rendered(&other);
    rename(&sandbox, "work/kubernetes.tf", "work/other.tf");
    // Only one of them may have the files that kops names alike in every cluster.
    let text = read(sandbox.path("work/other.tf"));
    let (own, _) = text
        .split_once("resource \"aws_s3_object\" \"cluster-completed")
        .unwrap();
    write(
        sandbox.path("work/other.tf"),
        own.replace("output \"cluster_name", "output \"other"),
    );
    render().write(sandbox.path("work"), Seen::Nothing);
    for (name, second) in [("demo", "other"), ("other", "demo")] {
        let reason = format!("output for {second}.k8s.local too");
        sandbox
            .kopsan(&format!("prepare {name}.k8s.local"))
            .exits(1)
            .says(&reason);
        assert_no_apply(
            &sandbox
                .json(&format!("check --offline {name}.k8s.local"))
                .says(&reason),
        );
    }
    sandbox.kopsan("prepare").exits(1);
}

#[test]
fn only_kopss_files_are_guarded() {
    let sandbox = rendered(&render());
    let own = "resource \"aws_lb\" \"api-gateway\" {\n  tags = { KubernetesCluster = \"demo.k8s.local\" }\n}\n";
    write(sandbox.path("work/gateway.tf"), own);
    sandbox.kopsan("prepare").exits(0);
    assert!(!read(sandbox.path(FILES[1])).contains("gateway.tf"));
    rename(&sandbox, "work/gateway.tf", "work/moved.tf");
    sandbox.kopsan("prepare --check").exits(0);
}

#[test]
fn a_call_over_several_lines_is_prepared() {
    let sandbox = rendered(&render());
    edit(
        &sandbox,
        "kubernetes.tf",
        "filebase64(",
        "filebase64( # kops's\n    ",
    );
    edit(
        &sandbox,
        "kubernetes.tf",
        "_user_data\")",
        "_user_data\",\n  )",
    );
    assert_prepare_ends_it(&sandbox);
}

#[test]
fn an_override_that_git_ignores_is_named_at_the_desk_and_in_the_clone() {
    for (list, lines, is_ignored) in [
        ("work/.gitignore", "override.tf\r\n*_override.tf\r\n", true),
        (".gitignore", "**/*override.tf*\n", true),
        (".git/info/exclude", "/work/*_override.tf\n", true),
        (".gitignore", "*_override.tf\n!kopsan_override.tf\n", false),
        (
            ".gitignore",
            "# *_override.tf\n/*_override.tf.json\n",
            false,
        ),
        (".gitignore", "kopsan*.tf\n", false),
    ] {
        let sandbox = rendered(&render());
        write(sandbox.path(".git/HEAD"), "");
        write(sandbox.path(list), lines);
        let desk = sandbox.kopsan("prepare").exits(0);
        fs::remove_file(sandbox.path(FILES[1])).unwrap();
        let clone = sandbox.kopsan("prepare --check").exits(2);
        for ran in [desk, clone, check(&sandbox)] {
            assert_eq!(
                ran.stdout.contains("git ignores"),
                is_ignored,
                "{lines}{}",
                ran.stdout
            );
        }
    }
}

#[test]
fn a_token_in_compressed_user_data_is_not_copied() {
    let sandbox = rendered(&render().changed(|render| {
        let nodes = render.group("nodes");
        nodes.compress = true;
        nodes.boot += "Zone: https://downloads.example/a?token=secret-in-url\n";
    }));
    assert_eq!(
        outcome(&sandbox, "prepare", 2)["groups"][1]["reason"],
        "password"
    );
    assert!(
        FILES
            .iter()
            .all(|name| !read(sandbox.path(name)).contains("secret-in"))
    );
}

#[test]
fn no_apply_is_advised_while_running_workers_are_not_covered() {
    for shares_vpc in [false, true] {
        let sandbox = rendered(&render());
        sandbox.kopsan("prepare").exits(0);
        apply(&sandbox, &render(), Seen::All, "aws_lb", NAME);
        let changed =
            render().changed(|render| render.group("nodes").additional = "cafe\u{301}".into());
        changed.write(sandbox.path("work"), Seen::NameOnly);
        if shares_vpc {
            let spec = "data/aws_s3_object_cluster-completed-spec_content";
            edit(
                &sandbox,
                spec,
                "  subnets:",
                "  networkID: vpc-1\n  subnets:",
            );
        }
        assert_no_apply(&check(&sandbox).exits(2).says("ASCII"));
        sandbox
            .kopsan("prepare")
            .exits(2)
            .says("Do not apply")
            .never_says("Next:");
        assert_no_apply(&check(&sandbox).exits(2).says("ASCII"));
    }
}

#[test]
fn a_template_whose_user_data_is_ignored_is_not_covered() {
    for (list, code) in [
        ("[image_id, user_data]", 2),
        ("all", 2),
        ("[tags[\"all\"]]", 0),
    ] {
        let sandbox = rendered(&render());
        override_workers(
            &sandbox,
            "work/override.tf",
            &format!("lifecycle {{ ignore_changes = {list} }}"),
        );
        let workers = &outcome(&sandbox, "prepare", code)["groups"][1];
        assert_eq!(
            workers["reason"],
            json!((code == 2).then_some("ignore-changes"))
        );
        if code == 2 {
            assert_no_apply(&check(&sandbox).exits(2).says("override.tf ignores changes"));
        }
    }
}

#[test]
fn from_kops_1_37_the_way_round_for_karpenter_needs_no_shared_vpc() {
    for (kops, needs_vpc) in [("1.36.2", true), ("1.37.0", false)] {
        let render = render().changed(|render| {
            render.kops = kops.into();
            render.group("nodes").launcher = "karpenter".into();
        });
        let sandbox = rendered(&render);
        apply(&sandbox, &render, Seen::NameOnly, "aws_lb", NAME);
        assert_eq!(
            sandbox
                .kopsan("prepare")
                .exits(2)
                .stdout
                .contains("networkID"),
            needs_vpc
        );
        let steps = check(&sandbox).next_steps();
        assert_eq!(
            steps.iter().any(|step| step.starts_with("kops update")),
            !needs_vpc,
            "{steps:#?}"
        );
    }
}
