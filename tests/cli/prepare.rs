//! `prepare`: what it writes and says. What the files do in Terraform is tested in the lab.

mod agreement;
mod classic;
mod folders;
mod refusals;
mod running;

use serde_json::{Value, json};

use crate::support::render::Seen;
use crate::support::{Sandbox, Scenario, read, repository, snapshot, write};

const FILES: [&str; 2] = ["work/kopsan.tf", "work/kopsan_override.tf"];

/// A sandbox whose working folder holds the first render.
fn rendered(render: &Scenario) -> Sandbox {
    let sandbox = Sandbox::new();
    render.write(sandbox.path("work"), Seen::Nothing);
    sandbox
}

/// A sandbox whose working folder holds one of `fixtures/formats`.
fn copy_of(fixture: &str) -> Sandbox {
    let (sandbox, fixture) = (Sandbox::new(), repository("fixtures/formats").join(fixture));
    for (path, bytes) in snapshot(&fixture) {
        write(
            sandbox
                .path("work")
                .join(path.strip_prefix(&fixture).unwrap()),
            bytes,
        );
    }
    sandbox
}

#[track_caller]
fn outcome(sandbox: &Sandbox, words: &str, code: i32) -> Value {
    serde_json::from_str(&sandbox.json(words).exits(code).stdout).unwrap()
}

/// Replaces text in one file of the working folder.
#[track_caller]
fn edit(sandbox: &Sandbox, name: &str, from: &str, to: &str) {
    let path = sandbox.path("work").join(name);
    let text = read(&path);
    assert!(text.contains(from), "{from:?} is not in {name}");
    write(path, text.replace(from, to));
}

#[test]
fn it_writes_checks_and_removes() {
    let render = Scenario::row("1.36-none");
    let sandbox = rendered(&render);
    let before = snapshot(sandbox.path("work"));
    let mut transcript = String::new();
    let mut run = |words: &str| {
        let ran = sandbox.kopsan(words);
        transcript += &format!(
            "$ kopsan {words}\n{}{}[{}]\n",
            ran.stdout, ran.stderr, ran.code
        );
    };
    run("prepare --check");
    assert_eq!(snapshot(sandbox.path("work")), before);
    run("prepare");
    run("prepare --check");
    render.write(sandbox.path("work"), Seen::NameOnly);
    run("prepare --check");
    render.write(sandbox.path("work"), Seen::Nothing);
    run("prepare --remove");
    run("prepare --remove");
    assert_eq!(snapshot(sandbox.path("work")), before);
    insta::assert_snapshot!(transcript, @r"
    $ kopsan prepare --check
    demo.k8s.local (kops 1.36.2)
    kopsan.tf and kopsan_override.tf are missing.
    Next: kopsan prepare
    [2]
    $ kopsan prepare
    demo.k8s.local (kops 1.36.2)
    Wrote kopsan.tf and kopsan_override.tf.
    Instance groups covered: control-plane-a, nodes
    On a running cluster, the apply marks these for a rolling update unless they have the addresses already.
    Next: terraform apply
    [0]
    $ kopsan prepare --check
    demo.k8s.local (kops 1.36.2)
    kopsan.tf and kopsan_override.tf are up to date.
    Instance groups covered: control-plane-a, nodes
    On a running cluster, the apply marks these for a rolling update unless they have the addresses already.
    [0]
    $ kopsan prepare --check
    demo.k8s.local (kops 1.36.2)
    Out of date: kopsan.tf and kopsan_override.tf.
    Next: kopsan prepare
    [2]
    $ kopsan prepare --remove
    demo.k8s.local (kops 1.36.2)
    Removed kopsan.tf and kopsan_override.tf.
    Warning: kops's own output lacks the load balancer's addresses, so the next apply takes them away from control-plane-a, nodes. To keep them, run `kopsan prepare` again before it.
    [0]
    $ kopsan prepare --remove
    demo.k8s.local (kops 1.36.2)
    Nothing to remove.
    [0]
    ");
}

#[test]
fn json_has_the_whole_outcome() {
    let sandbox = rendered(&Scenario::row("1.35-gossip"));
    assert_eq!(
        outcome(&sandbox, "prepare", 0),
        json!({
            "version": 1, "status": "written", "cluster": "demo.k8s.local", "folder": ".",
            "kops_version": "1.35.1", "files": ["kopsan.tf", "kopsan_override.tf"],
            "groups": [{"name": "control-plane-a", "role": "control-plane", "covered": true,
                "has_addresses": false, "needs_rolling_update": null, "reason": null, "remedy": null}],
            "notes": [], "warnings": [],
        })
    );
    let refused = outcome(&sandbox, "prepare other.k8s.local", 1);
    assert_eq!(refused["status"], "refused");
    assert!(
        refused["error"]
            .as_str()
            .unwrap()
            .contains("other.k8s.local")
    );
}

#[test]
fn every_row_is_short_repeatable_and_free_of_secrets() {
    for row in Scenario::rows().iter().filter(|row| *row != "1.25-public") {
        for compress in [false, true] {
            let mut render = Scenario::row(row);
            let kept = ["master-a", "control-plane-a", "nodes"];
            render
                .groups
                .retain(|group| kept.contains(&group.name.as_str()));
            for group in &mut render.groups {
                group.compress = compress;
                group.additional = "password=secret-in-own-script\nCloudProvider: aws\n".into();
            }
            let [first, second] = [(); 2].map(|()| {
                let sandbox = rendered(&render);
                sandbox
                    .kopsan("prepare -vv")
                    .exits(0)
                    .never_says("secret-in");
                FILES.map(|name| read(sandbox.path(name))).concat()
            });
            assert_eq!(first, second, "{row}");
            assert!(first.lines().count() <= 200, "{row}\n{first}");
            assert!(!first.contains("secret-in"), "{row}\n{first}");
        }
    }
}

#[test]
fn where_kops_adds_nothing_nothing_is_written() {
    for (render, why) in [
        (
            Scenario::row("1.25-public").changed(|render| render.class = "Classic".into()),
            "public DNS",
        ),
        (
            Scenario::row("1.21-private")
                .changed(|render| (render.dns, render.class) = ("Public".into(), "Classic".into())),
            "public DNS",
        ),
        (
            Scenario::row("1.36-gossip").changed(|render| render.class = "absent".into()),
            "no API load balancer",
        ),
    ] {
        let sandbox = rendered(&render);
        let before = snapshot(sandbox.path("work"));
        for words in ["prepare", "prepare --check"] {
            sandbox
                .kopsan(words)
                .exits(0)
                .says("Nothing to prepare")
                .says(why);
        }
        assert_eq!(snapshot(sandbox.path("work")), before);
    }
}

#[test]
fn files_that_are_no_longer_needed_are_stale_and_go() {
    let render = Scenario::row("1.35-gossip");
    let sandbox = rendered(&render);
    sandbox.kopsan("prepare").exits(0);
    let without = render.changed(|render| render.class = "absent".into());
    without.write(sandbox.path("work"), Seen::Nothing);
    assert_eq!(outcome(&sandbox, "prepare --check", 2)["status"], "stale");
    assert_eq!(outcome(&sandbox, "prepare", 0)["status"], "removed");
    assert!(FILES.iter().all(|name| !sandbox.path(name).exists()));
}

#[test]
fn what_cannot_be_covered_is_named_with_the_way_round() {
    type Change = fn(&mut Scenario);
    let cases: [(Change, &str, &str, &str); 5] = [
        (
            |r| r.group("nodes").launcher = "karpenter".into(),
            "nodes",
            "karpenter",
            "spec.networkID",
        ),
        (
            |r| r.group("nodes").launcher = "spotinst".into(),
            "nodes",
            "spotinst",
            "spec.networkID",
        ),
        (
            |r| r.managed_files_off = true,
            "control-plane-a",
            "managed-files-off",
            "KOPS_FEATURE_FLAGS",
        ),
        (
            |r| r.group("nodes").additional = "cafe\u{301}".into(),
            "nodes",
            "unicode",
            "ASCII",
        ),
        (
            |r| {
                let nodes = r.group("nodes");
                nodes.compress = true;
                nodes.boot += "Zone: https://me:secret-in-url@downloads.example/\n";
            },
            "nodes",
            "password",
            "compressUserData",
        ),
    ];
    for (change, name, reason, way_round) in cases {
        let sandbox = rendered(&Scenario::row("1.30-none").changed(change));
        let ran = sandbox.kopsan("prepare").exits(2);
        ran.says(&format!("Not covered: {name}.")).says(way_round);
        let found = outcome(&sandbox, "prepare --check", 2);
        assert_eq!(found["status"], "current");
        for group in found["groups"].as_array().unwrap() {
            let expected = if group["name"] == name {
                json!(reason)
            } else {
                Value::Null
            };
            assert_eq!(group["reason"], expected);
        }
        // Half a group would not boot: its configuration would not match its hash.
        let overrides = read(sandbox.path(FILES[1]));
        let mut resources = overrides
            .lines()
            .filter(|line| line.starts_with("resource"));
        assert!(!resources.any(|line| line.contains(name)), "{overrides}");
        assert!(!overrides.contains("secret-in"));
    }
}

#[test]
fn a_group_that_needs_nothing_or_has_it_from_kops_is_no_failure() {
    let karpenter = |render: &mut Scenario| render.group("nodes").launcher = "karpenter".into();
    let sandbox = rendered(&Scenario::row("1.35-gossip").changed(karpenter));
    sandbox.kopsan("prepare").exits(0).never_says("nodes");

    let sandbox = Sandbox::new();
    let render = Scenario::row("1.36-none").changed(karpenter);
    render.write(sandbox.path("work"), Seen::All);
    sandbox
        .kopsan("prepare")
        .exits(0)
        .says("Not covered: nodes");
}

#[test]
fn with_no_group_to_cover_nothing_is_written() {
    let sandbox =
        rendered(&Scenario::row("1.36-gossip-classic").changed(|r| r.managed_files_off = true));
    let before = snapshot(sandbox.path("work"));
    assert_eq!(outcome(&sandbox, "prepare", 2)["status"], "nothing-covered");
    assert_eq!(snapshot(sandbox.path("work")), before);
}

#[test]
fn a_version_that_the_table_or_the_shape_contradicts_is_said() {
    let version = "data/aws_s3_object_kops-version-txt_content";
    for (stated, note) in [
        (
            "1.99.0",
            "newer than this kopsan knows, so the rules of kops 1.37",
        ),
        (
            "2.0.0",
            "newer than this kopsan knows, so the rules of kops 1.37",
        ),
        (
            "1.21.0-alpha.1",
            "shape of a later one, so the rules of kops 1.36",
        ),
    ] {
        let sandbox = rendered(&Scenario::row("1.36-none"));
        edit(&sandbox, version, "1.36.2", stated);
        sandbox.kopsan("prepare").exits(0).says(note);
        assert!(read(sandbox.path(FILES[0])).contains("tlsServerName"));
    }
}

#[test]
fn files_as_git_and_editors_save_them_are_still_ours_and_current() {
    let saves: [fn(&str) -> String; 4] = [
        |text| text.replace('\n', "\r\n"),
        |text| format!("\u{feff}{text}"),
        |text| format!("\u{feff}\n{}", text.replace('\n', " \r\n")),
        |text| text.trim_end().to_owned(),
    ];
    for save in saves {
        let sandbox = rendered(&Scenario::row("1.36-gossip"));
        sandbox.kopsan("prepare").exits(0);
        for name in FILES {
            write(sandbox.path(name), save(&read(sandbox.path(name))));
        }
        edit(&sandbox, "kubernetes.tf", "\n", "\r\n");
        let before = snapshot(sandbox.path("work"));
        assert_eq!(outcome(&sandbox, "prepare", 0)["status"], "current");
        assert_eq!(snapshot(sandbox.path("work")), before);
        assert_eq!(
            outcome(&sandbox, "prepare --remove", 0)["status"],
            "removed"
        );
    }
}

#[test]
fn an_edited_or_missing_file_is_stale() {
    let damages: [fn(&Sandbox); 3] = [
        |sandbox| edit(sandbox, "kopsan.tf", "== 3", "== 2"),
        |sandbox| std::fs::remove_file(sandbox.path(FILES[0])).unwrap(),
        |sandbox| std::fs::remove_file(sandbox.path(FILES[1])).unwrap(),
    ];
    for damage in damages {
        let sandbox = rendered(&Scenario::row("1.36-none"));
        sandbox.kopsan("prepare").exits(0);
        let before = snapshot(sandbox.path("work"));
        damage(&sandbox);
        assert_eq!(outcome(&sandbox, "prepare --check", 2)["status"], "stale");
        sandbox.kopsan("prepare").exits(0);
        assert_eq!(snapshot(sandbox.path("work")), before);
    }
}

#[test]
fn files_of_format_1_are_recognised_checked_replaced_and_removed() {
    let fixture = repository("fixtures/formats/prepare-v1");
    let copy = || copy_of("prepare-v1");
    let sandbox = copy();
    let before = snapshot(sandbox.path("work"));
    for words in ["prepare --check", "prepare"] {
        assert_eq!(outcome(&sandbox, words, 0)["status"], "current");
    }
    assert_eq!(snapshot(sandbox.path("work")), before);
    sandbox
        .json("check --offline")
        .exits(0)
        .never_says("prepare-stale");

    // That format guarded any file with such a label. It is right for as long as the file stays.
    let own = "resource \"aws_lb\" \"api-gateway\" {}\n";
    write(sandbox.path("work/gateway.tf"), own);
    let sums = [own.to_owned(), own.replace('\n', "\r\n")].map(|text| {
        let sum = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, text.as_bytes());
        sum.as_ref()
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect::<String>()
    });
    let line = format!("contains({sums:?}, filesha256(\"${{path.module}}/gateway.tf\")),\n");
    edit(
        &sandbox,
        "kopsan_override.tf",
        "contains(",
        &(line + "contains("),
    );
    assert_eq!(outcome(&sandbox, "prepare --check", 0)["status"], "current");
    edit(&sandbox, "gateway.tf", "{}", "{ }");
    assert_eq!(outcome(&sandbox, "prepare --check", 2)["status"], "stale");

    let sandbox = copy();
    edit(&sandbox, "kubernetes.tf", "t3.medium", "t3.large");
    assert_eq!(outcome(&sandbox, "prepare --check", 2)["status"], "stale");
    assert_eq!(outcome(&sandbox, "prepare", 0)["status"], "written");
    assert_ne!(
        read(sandbox.path(FILES[1])),
        read(fixture.join("kopsan_override.tf"))
    );

    let sandbox = copy();
    assert_eq!(
        outcome(&sandbox, "prepare --remove", 0)["status"],
        "removed"
    );
    assert!(FILES.iter().all(|name| !sandbox.path(name).exists()));
}

#[test]
fn removal_works_on_a_broken_render_and_warns_only_of_a_loss() {
    let render = Scenario::row("1.36-none");
    for (seen, is_broken, warnings) in [
        (Seen::All, false, 0),
        (Seen::NameOnly, false, 1),
        (Seen::Old, false, 1),
        (Seen::All, true, 1),
    ] {
        let sandbox = Sandbox::new();
        render.write(sandbox.path("work"), seen);
        sandbox.kopsan("prepare").exits(0);
        if is_broken {
            std::fs::remove_dir_all(sandbox.path("work/data")).unwrap();
        }
        let found = outcome(&sandbox, "prepare demo.k8s.local --remove", 0);
        assert_eq!(
            found["warnings"].as_array().unwrap().len(),
            warnings,
            "{found}"
        );
        assert!(FILES.iter().all(|name| !sandbox.path(name).exists()));
    }
}

#[test]
fn removal_works_where_the_render_is_gone() {
    let sandbox = rendered(&Scenario::row("1.36-none"));
    sandbox.kopsan("prepare").exits(0);
    std::fs::remove_file(sandbox.path("work/kubernetes.tf")).unwrap();
    sandbox.kopsan("prepare --remove").exits(0);
    assert!(FILES.iter().all(|name| !sandbox.path(name).exists()));
}

#[test]
fn the_users_other_overrides_are_taken_into_account() {
    let sandbox = rendered(&Scenario::row("1.36-none"));
    write(
        sandbox.path("work/override.tf"),
        r#"resource "aws_lb" "api-demo-k8s-local" {
          subnet_mapping { subnet_id = "one" }
          subnet_mapping { subnet_id = "two" }
        }
        resource "aws_launch_template" "nodes-demo-k8s-local" {
          instance_type = "t3.large"
          lifecycle { ignore_changes = [image_id] }
        }"#,
    );
    write(sandbox.path("work/unrelated.tf"), "this does not { parse");
    sandbox.kopsan("prepare").exits(0);
    assert!(read(sandbox.path(FILES[0])).contains("count = 2"));
    assert!(read(sandbox.path(FILES[1])).contains("/override.tf"));
}
