//! Terraform's configuration, state and plans, in every form.

use std::fs;

use crate::support::{LB, OLD_LB, Ran, Sandbox, World, read, repository, write};

fn fixture(name: &str) -> String {
    read(repository("fixtures/terraform").join(name))
}

fn check(name: &str, flags: &str) -> Ran {
    let sandbox = Sandbox::new();
    write(sandbox.path("work").join(name), fixture(name));
    sandbox.json(&format!("check --offline --terraform {name} {flags}"))
}

#[test]
fn configuration_gives_the_cluster_region_and_resource_but_no_host() {
    for (name, region) in [
        ("hcl1.tf", "ap-northeast-1"),
        ("kubernetes.tf.json", "eu-west-1"),
    ] {
        let cluster = check(name, "")
            .says("declares aws_elb.api-demo-k8s-local")
            .cluster();
        assert_eq!(
            [&cluster["name"], &cluster["identity"]["region"]],
            ["demo.k8s.local", region]
        );
        assert!(cluster["endpoint"].is_null());
        let piped = Sandbox::new().piped("check --offline --terraform - -o json", fixture(name));
        assert_eq!(piped.cluster()["identity"], cluster["identity"]);
    }
}

#[test]
fn every_form_of_state_gives_the_host() {
    for name in [
        "state-v3.json",
        "show-module.json",
        "state-for-each.json",
        "plan-update.json",
    ] {
        assert_eq!(
            check(name, "demo.k8s.local").cluster()["endpoint"],
            LB,
            "{name}"
        );
    }
}

#[test]
fn several_clusters_need_a_name_or_all() {
    check("state-for-each.json", "")
        .exits(1)
        .says("it could be demo.k8s.local, second.k8s.local");
    assert_eq!(
        check("state-for-each.json", "--all").report()["clusters"][1]["endpoint"],
        "api-second-1.us-east-1.elb.amazonaws.com"
    );
}

#[test]
fn a_plan_that_changes_the_name_stops_the_pipeline() {
    check("plan-replace.json", "")
        .finds(&["lb-will-change"])
        .exits(2)
        .says("replaces aws_elb.api-demo-k8s-local")
        .says("kopsan fix demo.k8s.local --wait");
    check("plan-swap.json", "")
        .finds(&["lb-will-change", "stage-too-early"])
        .says("swaps aws_elb.api-demo-k8s-local for aws_lb.api-demo-k8s-local");
    // A swap deletes the Classic load balancer before any client or worker has moved.
    check("plan-swap.json", "--allow lb-will-change").exits(2);
    check("plan-swap.json", "--allow lb-will-change,stage-too-early").exits(0);
    assert!(
        check("plan-create.json", "")
            .exits(0)
            .findings()
            .contains(&"lb-will-change.".to_owned())
    );
}

#[test]
fn state_from_stdin_or_windows_reads_the_same() {
    let (sandbox, state) = (
        Sandbox::new(),
        fixture("state-v3.json").replace('\n', "\r\n"),
    );
    let marked = format!("\u{feff}{state}");
    let utf16 = |text: &str| {
        text.encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>()
    };
    for bytes in [
        state.clone().into_bytes(),
        marked.clone().into_bytes(),
        utf16(&marked),
    ] {
        assert_eq!(
            sandbox
                .piped("check --offline --terraform - -o json", bytes)
                .cluster()["endpoint"],
            LB
        );
    }
    for (bytes, cause) in [
        (utf16(&state), "without a byte order mark"),
        (b"PK\x03\x04....".to_vec(), "terraform show -json"),
        (br#"{"encrypted_data": "x"}"#.to_vec(), "encrypted"),
        (br#"{"version": 2}"#.to_vec(), "state version 2"),
        (br#"{"version": 4}"#.to_vec(), "holds no kops cluster"),
    ] {
        sandbox
            .piped("check --offline --terraform -", bytes)
            .exits(1)
            .says("stdin")
            .says(cause);
    }
}

#[test]
fn kops_output_is_followed_into_a_module() {
    let world = World::broken("kops: 1.25.4");
    fs::create_dir(world.path("work/cluster")).unwrap();
    for name in ["kubernetes.tf", "data"] {
        fs::rename(
            world.path("work").join(name),
            world.path("work/cluster").join(name),
        )
        .unwrap();
    }
    write(
        world.path("work/main.tf"),
        "module \"kops\" {\n  count = 1\n  source = \"./cluster\"\n}\nmodule \"loop\" {\n  source = \"./\"\n}\n",
    );
    world
        .json("check --offline")
        .finds(&["render-stale?", "server-unresolvable"])
        .says("--out=./cluster");
    fs::remove_dir_all(world.path("work/cluster/data")).unwrap();
    world
        .json("check --offline")
        .finds(&["render-stale?", "server-unresolvable"]);
}

#[test]
fn the_selected_workspace_has_the_state() {
    let world = World::new("state: old-lb");
    write(
        world.path("work/terraform.tfstate.d/prod/terraform.tfstate"),
        world.cluster.state(LB).to_string(),
    );
    write(world.path("work/.terraform/environment"), "prod");
    assert_eq!(world.json("check --offline").cluster()["endpoint"], LB);
    world.set("TF_WORKSPACE", "default");
    assert_eq!(world.json("check --offline").cluster()["endpoint"], OLD_LB);
}

#[test]
fn a_remote_backend_works_through_aws_or_says_how_to_pull_the_state() {
    let world = World::broken("state: old-lb");
    write(
        world.path("work/backend.tf"),
        "terraform {\n  backend \"s3\" {}\n}\n",
    );
    assert_eq!(
        world
            .json("check")
            .finds(&["san-missing", "server-unresolvable"])
            .cluster()["endpoint"],
        LB
    );
    world
        .kopsan("check --no-aws")
        .says("\n  kopsan check --pull-state --no-aws\n");
}

#[test]
fn an_unreadable_state_fails_if_named_and_is_skipped_if_not() {
    let world = World::new("");
    write(
        world.path("work/terraform.tfstate"),
        "{\"version\": 4, \"resou",
    );
    assert_eq!(
        world
            .json("check --terraform .")
            .exits(1)
            .says("terraform.tfstate: is cut short")
            .never_says("upgrade-blocked")
            .source("terraform"),
        "failed"
    );
    assert_eq!(
        world
            .json("check")
            .exits(1)
            .says("is cut short")
            .source("terraform"),
        "failed"
    );
}

#[test]
fn another_cloud_is_recognised_and_repaired_with_endpoint() {
    let world = World::broken("state: absent");
    write(world.path("work/kubernetes.tf"), fixture("google.tf"));
    world
        .json("check")
        .finds(&["server-unresolvable"])
        .says("the cluster runs on GCE");
    assert!(world.aws.state().calls.is_empty());
    world
        .json(&format!(
            "fix --yes --endpoint 127.0.0.1:{}",
            world.server.port
        ))
        .steps(&["edit-kubeconfig done"])
        .exits(0);
}

#[test]
fn without_terraform_the_environment_or_the_context_names_the_cluster() {
    let world = World::new("");
    fs::remove_dir_all(world.path("work")).unwrap();
    fs::create_dir(world.path("work")).unwrap();
    assert_eq!(
        world.json("check").exits(0).cluster()["name"],
        "demo.k8s.local"
    );
    world.set("KOPS_CLUSTER_NAME", "Other.k8s.local.");
    assert_eq!(world.json("check").cluster()["name"], "other.k8s.local");
    Sandbox::new().kopsan("check").exits(1).says("no cluster");
}

#[test]
fn another_clouds_state_gives_the_address_for_the_kubeconfig() {
    for cloud in ["gce", "gce-without-labels", "hetzner", "scaleway", "azure"] {
        let world = World::broken("kops: 1.34.1, server: 'https://api.demo.k8s.local:@PORT@'");
        fs::remove_dir_all(world.path("work")).unwrap();
        world.unset("KOPS_STATE_STORE");
        let state = fixture(&format!("clouds/{cloud}.tfstate"));
        // Every address stays on loopback, and only the API's has a server.
        let state = state
            .replace("198.51.100.10", "127.0.0.1")
            .replace("10.0.16.", "127.0.1.")
            .replace("192.0.2.", "127.0.2.");
        write(world.path("work/terraform.tfstate"), state);
        let ran = world
            .json("check")
            .exits(2)
            .never_says("Classic")
            .never_says("nothing is applied");
        assert_eq!(ran.cluster()["endpoint"], "127.0.0.1", "{ran}");
        world.json("fix --yes").steps(&["edit-kubeconfig done"]);
        assert!(world.kubeconfig().contains(&world.cluster.url("127.0.0.1")));
        assert!(world.aws.state().calls.is_empty(), "{cloud}");
    }
}
