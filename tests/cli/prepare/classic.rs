//! `prepare --classic`: which stage the files get. What each does in AWS is tested in the lab.

use serde_json::{Value, json};

use super::running::apply;
use super::{FILES, copy_of, edit, outcome, rendered};
use crate::support::render::{NAME, Seen};
use crate::support::{Sandbox, Scenario, read, snapshot, write};

const LISTED: &str = "load_balancers = [data.aws_elb.kopsan_classic.name";
const GUARD: &str = "prevent_destroy = true";

fn both_files(sandbox: &Sandbox) -> String {
    FILES.map(|name| read(sandbox.path(name))).concat()
}

/// Prepared for a Classic load balancer, and then rendered for an NLB.
fn after_the_edit(nlb: &Scenario) -> Sandbox {
    let sandbox = rendered(
        &nlb.clone()
            .changed(|render| render.class = "Classic".into()),
    );
    sandbox.kopsan("prepare").exits(0);
    nlb.write(sandbox.path("work"), Seen::Nothing);
    sandbox
}

#[test]
fn earlier_files_or_a_state_with_a_classic_load_balancer_mean_keep() {
    let nlb = Scenario::row("1.36-gossip");
    let by_state = copy_of("prepare-v1");
    apply(
        &by_state,
        &Scenario::row("1.36-gossip-classic"),
        Seen::All,
        "aws_elb",
        NAME,
    );
    for sandbox in [after_the_edit(&nlb), by_state] {
        let stale = sandbox.kopsan("prepare --check").exits(2);
        stale.says("Next: kopsan prepare --classic keep\n");
        sandbox.json("check --offline").says("prepare-stale");
        sandbox
            .kopsan("prepare")
            .exits(0)
            .says("so kopsan keeps it");
        assert!(both_files(&sandbox).contains(LISTED));
        sandbox.json("check --offline").never_says("prepare-stale");
    }
    let fresh = rendered(&nlb);
    assert_eq!(outcome(&fresh, "prepare", 0)["classic"], Value::Null);
    assert!(both_files(&fresh).contains(GUARD));
}

#[test]
fn a_stage_is_recorded_and_is_the_same_in_a_fresh_folder() {
    let nlb = Scenario::row("1.26-public");
    let sandbox = after_the_edit(&nlb);
    for stage in [
        "keep", "switch", "detach", "keep", "switch", "detach", "delete",
    ] {
        let words = format!("prepare --classic {stage}");
        let stale = sandbox.kopsan(&format!("{words} --check")).exits(2);
        stale.says(&format!("Next: kopsan {words}\n"));
        assert_eq!(outcome(&sandbox, &words, 0)["status"], "written");
        let fresh = rendered(&nlb);
        fresh.kopsan(&words).exits(0);
        assert_eq!(both_files(&fresh), both_files(&sandbox));

        edit(&sandbox, "kopsan.tf", "\n", "\r\n");
        let again = outcome(&sandbox, "prepare", 0);
        assert_eq!(
            (&again["status"], &again["classic"]),
            (&json!("current"), &json!(stage))
        );
        sandbox.json("check --offline").never_says("prepare-stale");
        edit(&fresh, "kubernetes.tf", "t3.medium", "t3.large");
        assert_eq!(outcome(&fresh, "prepare", 0)["classic"], stage);
    }
}

#[test]
fn no_stage_is_skipped_but_switch_where_the_api_has_no_record() {
    for (row, done, asked, skipped) in [
        ("1.26-public", "", "switch", "keep"),
        ("1.26-public", "", "delete", "keep"),
        ("1.26-public", "keep", "detach", "switch"),
        ("1.26-public", "keep switch", "delete", "detach"),
        ("1.36-gossip", "keep", "delete", "detach"),
        ("1.36-gossip", "keep", "detach", ""),
        ("1.36-gossip", "keep", "switch", ""),
    ] {
        let sandbox = after_the_edit(&Scenario::row(row));
        for stage in done.split_whitespace() {
            sandbox
                .kopsan(&format!("prepare --classic {stage}"))
                .exits(0);
        }
        let before = snapshot(sandbox.path("work"));
        let ran = sandbox.kopsan(&format!("prepare --classic {asked}"));
        if ran
            .exits(i32::from(!skipped.is_empty()))
            .stderr
            .contains(&format!("--classic {skipped}`"))
        {
            assert_eq!(snapshot(sandbox.path("work")), before);
        } else {
            assert_eq!(skipped, "", "{row} {done} {asked}");
        }
    }
}

#[test]
fn a_stage_needs_an_nlb_and_no_override_of_the_same_thing() {
    let sandbox = rendered(&Scenario::row("1.36-gossip-classic"));
    sandbox
        .kopsan("prepare --classic detach")
        .exits(1)
        .says("has no NLB");
    assert_eq!(
        outcome(&sandbox, "prepare --classic keep", 0)["classic"],
        Value::Null
    );
    sandbox
        .kopsan("prepare --classic soon")
        .exits(1)
        .says("keep, switch, detach and delete");

    let sandbox = rendered(&Scenario::row("1.36-gossip"));
    let own = "resource \"aws_autoscaling_group\" \"control-plane-a-demo-k8s-local\" {\n  load_balancers = []\n}\n";
    write(sandbox.path("work/override.tf"), own);
    sandbox
        .kopsan("prepare --classic keep")
        .exits(1)
        .says("`load_balancers`");

    // Whoever keeps it in a file of their own gets no second resource of that address.
    write(
        sandbox.path("work/own.tf"),
        "resource \"aws_elb\" \"api-demo-k8s-local\" {}\n",
    );
    sandbox.kopsan("prepare").exits(0);
    assert!(!both_files(&sandbox).contains("aws_elb"));
}

#[test]
fn the_guard_and_a_stage_are_written_even_where_kops_adds_no_address() {
    let nlb = Scenario::row("1.25-public").changed(|render| render.class = "Network".into());
    let sandbox = rendered(&nlb);
    sandbox.kopsan("prepare").exits(0).says("only stop a plan");
    assert!(both_files(&sandbox).contains(GUARD));
    assert_eq!(
        outcome(&sandbox, "prepare --classic keep", 0)["status"],
        "written"
    );
    let text = both_files(&sandbox);
    assert!(
        text.contains(LISTED) && !text.contains("user_data ="),
        "{text}"
    );
    sandbox.kopsan("prepare --check").exits(0);
    sandbox
        .kopsan("prepare --remove")
        .exits(0)
        .says("the next apply deletes it");
}

#[test]
fn the_name_of_an_old_load_balancer_comes_from_the_state_and_is_remembered() {
    let sandbox = rendered(&Scenario::row("1.36-gossip"));
    let tags = json!({"KubernetesCluster": "demo.k8s.local", "Name": "api.demo.k8s.local"});
    let attributes = json!({"name": "api-demo", "dns_name": "api-demo-1.us-east-1.elb.amazonaws.com", "tags": tags});
    let classic = json!({"mode": "managed", "type": "aws_elb", "name": "api-demo-k8s-local", "instances": [{"attributes": attributes}]});
    let state = sandbox.path("work/terraform.tfstate");
    write(
        &state,
        json!({"version": 4, "resources": [classic]}).to_string(),
    );
    sandbox
        .kopsan("prepare --classic detach")
        .exits(1)
        .says("--classic keep");
    sandbox.kopsan("prepare").exits(0);
    assert!(both_files(&sandbox).contains("name = \"api-demo\"\n"));
    std::fs::remove_file(state).unwrap();
    sandbox.kopsan("prepare --check").exits(0);
}

#[test]
fn files_of_format_2_keep_their_stage_and_are_stale_only_before_delete() {
    let sandbox = copy_of("prepare-v2");
    let stored = ["", "switch", "detach", "delete", "none"].map(|folder| {
        ["kopsan.tf", "kopsan_override.tf"]
            .map(|name| read(sandbox.path("work").join(folder).join(name)))
    });
    let stages = [
        json!("keep"),
        json!("switch"),
        json!("detach"),
        json!("delete"),
        Value::Null,
    ];
    for (texts, stage) in stored.iter().zip(stages) {
        (FILES.iter().zip(texts)).for_each(|(name, text)| write(sandbox.path(name), text));
        let is_current = stage == "delete" || stage.is_null();
        let found = outcome(&sandbox, "prepare --check", if is_current { 0 } else { 2 });
        assert_eq!(found["classic"], stage);
        let found = outcome(&sandbox, "prepare", 0);
        assert_eq!(
            found["status"],
            if is_current { "current" } else { "written" }
        );
        assert_eq!(found["classic"], stage);
    }
}

#[test]
fn older_files_are_stale_if_they_are_damaged_hold_a_secret_or_fit_another_render() {
    for (file, old, new) in [
        ("kopsan.tf", "terraform {", "<<<<<<< HEAD\nterraform {"),
        (
            "kopsan_override.tf",
            "locals {",
            "locals {\n  url = \"https://a.example/b?token=c\"",
        ),
        ("kubernetes.tf", "t3.medium", "t3.large"),
    ] {
        let sandbox = copy_of("prepare-v1");
        sandbox.kopsan("prepare --check").exits(0);
        edit(&sandbox, file, old, new);
        sandbox.kopsan("prepare --check").exits(2);
    }
}

#[test]
fn a_hand_edit_or_a_merge_of_two_stages_is_stale() {
    let at = |stage: &str| {
        let sandbox = rendered(&Scenario::row("1.36-gossip"));
        sandbox
            .kopsan(&format!("prepare --classic {stage}"))
            .exits(0);
        sandbox
    };
    let merged = at("keep");
    write(merged.path(FILES[1]), read(at("detach").path(FILES[1])));
    merged.kopsan("prepare --check").exits(2);
    for (file, old, new) in [
        ("kopsan.tf", "ignore_changes = all", "ignore_changes = []"),
        ("kopsan_override.tf", LISTED, "load_balancers = ["),
    ] {
        let edited = at("keep");
        edit(&edited, file, old, new);
        edited.kopsan("prepare --check").exits(2);
    }
}

#[test]
fn files_of_format_3_stay_current() {
    let sandbox = copy_of("prepare-v3");
    assert_eq!(outcome(&sandbox, "prepare --check", 0)["classic"], "keep");
    // Its other folders hold the files of the later stages, for the same render.
    for stage in ["switch", "detach", "delete", "none"] {
        for name in ["kopsan.tf", "kopsan_override.tf"] {
            let stored = sandbox.path("work").join(stage).join(name);
            write(sandbox.path("work").join(name), read(stored));
        }
        assert_eq!(outcome(&sandbox, "prepare --check", 0)["status"], "current");
    }
}
