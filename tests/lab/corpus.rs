//! Output of real kops and OpenTofu, from the folder that `KOPSAN_CORPUS` names.

use std::path::PathBuf;

use crate::support::{Ran, Sandbox, World};

const LB: &str = "api-demo-k8s-local-7ig276.us-east-1.elb.amazonaws.com";

fn corpus(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("KOPSAN_CORPUS").expect("KOPSAN_CORPUS is not set")).join(path)
}

fn offline(folder: &str, words: &str) -> Ran {
    Ran::of(
        Sandbox::new()
            .command(&format!("{words} --offline --output json"))
            .current_dir(corpus(folder))
            .output()
            .unwrap(),
    )
}

#[test]
#[ignore = "needs KOPSAN_CORPUS"]
fn broken_is_told_from_rendered_again() {
    let sources = "--state ../store --kubeconfig ../kubeconfig";
    for (kops, finding) in [
        ("1.6.2", "san-missing"),
        ("1.10.1", "san-missing"),
        ("1.25.4", "render-stale?"),
    ] {
        let broken = format!("kops-{kops}/broken/terraform");
        for input in [".", "terraform.tfstate", "show-state.json"] {
            let ran = offline(&broken, &format!("check {sources} --terraform {input}"))
                .finds(&[finding, "server-unresolvable"])
                .exits(2);
            assert_eq!(ran.cluster()["endpoint"], LB);
        }
        let steps = ["edit-kubeconfig planned", "store-certificate planned"];
        offline(&broken, &format!("plan {sources}"))
            .steps(&steps[..if kops == "1.25.4" { 1 } else { 2 }]);
        assert!(
            offline(&broken, "check --terraform show-plan.json")
                .exits(0)
                .findings()
                .contains(&"lb-will-change.".to_owned())
        );

        let again = format!("kops-{kops}/rendered-again/terraform");
        offline(&again, &format!("plan --strict {sources} --endpoint {LB}"))
            .finds(&[])
            .steps(&[])
            .exits(0);
    }
}

#[test]
#[ignore = "needs KOPSAN_CORPUS"]
fn the_newest_kops_leaves_workers_without_an_address() {
    for (folder, name, host) in [
        (
            "kops-1.36.2-gossip",
            "gossip.k8s.local",
            "api-gossip-k8s-local-t08tb7-1",
        ),
        (
            "kops-1.37-dev-dns-none",
            "minimal.example.com",
            "api-minimal-example-com-gecgf7-1",
        ),
    ] {
        for input in [".", "terraform.tfstate", "show-state.json"] {
            let cluster = offline(folder, &format!("check --terraform {input}"))
                .finds(&["render-stale?", "worker-bootstrap-missing"])
                .cluster();
            assert_eq!(
                [&cluster["name"], &cluster["endpoint"]],
                [name, &format!("{host}.us-east-1.elb.amazonaws.com")]
            );
        }
        let ran = offline(folder, "check --terraform show-plan.json")
            .exits(0)
            .says("the plan creates aws_lb.api-");
        assert_eq!(ran.cluster()["name"], name);
    }
}

#[test]
#[ignore = "needs KOPSAN_CORPUS"]
fn every_upstream_configuration_is_read() {
    let table = [
        (
            "1.7.0-privateweave",
            "privateweave.example.com",
            Some("us-test-1"),
            "declares aws_elb.api-privateweave-example-com",
        ),
        (
            "1.11.0-existing_iam_cloudformation",
            "k8s-iam.us-west-2.td.priv",
            Some("us-west-2"),
            "declares aws_elb.api-k8s-iam",
        ),
        (
            "1.17.0-minimal-json",
            "minimal-json.example.com",
            Some("us-test-1"),
            "declares no API load balancer",
        ),
        (
            "1.18.0-privateweave",
            "privateweave.example.com",
            Some("us-test-1"),
            "declares aws_elb.api-privateweave-example-com",
        ),
        (
            "1.26.0-privatecalico",
            "privatecalico.example.com",
            Some("us-test-1"),
            "declares aws_elb.api-privatecalico-example-com",
        ),
        (
            "1.36.0-complex",
            "complex.example.com",
            Some("us-test-1"),
            "declares aws_lb.api-complex-example-com",
        ),
        (
            "1.36.0-minimal_gossip",
            "minimal.k8s.local",
            Some("us-test-1"),
            "declares no API load balancer",
        ),
        ("1.36.0-gossip-gce", "gossip.k8s.local", None, "GCE"),
        ("1.36.0-gossip-hetzner", "gossip.k8s.local", None, "Hetzner"),
    ];
    assert_eq!(corpus("upstream").read_dir().unwrap().count(), table.len());
    for (folder, name, region, view) in table {
        let cluster = offline(&format!("upstream/{folder}"), "check")
            .says(view)
            .cluster();
        assert_eq!(
            (
                cluster["name"].as_str(),
                cluster["identity"]["region"].as_str(),
                cluster["endpoint"].as_str()
            ),
            (Some(name), region, None)
        );
    }
    let url = Sandbox::new()
        .command("endpoint --offline --endpoint lb.elb.us-test-1.amazonaws.com")
        .current_dir(corpus("upstream/1.36.0-complex"))
        .output();
    Ran::of(url.unwrap()).exits(0).says("amazonaws.com:8443");
}

/// Runs in a folder of `cases`, beside the corpus, with another cluster as the current context.
fn case(folder: &str, words: &str) -> Ran {
    let world = World::new("");
    world.unset("KOPS_STATE_STORE");
    let mut command = world.command(&format!("{words} --offline --output json"));
    Ran::of(
        command
            .current_dir(corpus("../cases").join(folder))
            .output()
            .unwrap(),
    )
}

#[test]
#[ignore = "needs KOPSAN_CORPUS"]
fn every_layout_case_gives_its_own_cluster() {
    let host = Some("api-shop-k8s-local-q1v7ka-418276530.us-east-1.elb.amazonaws.com");
    let table = [
        ("out-default", host, "out/terraform/kubernetes.tf"),
        (
            "terragrunt",
            host,
            ".terragrunt-cache/a/b/kops/terraform.tfstate",
        ),
        ("provider-kops", None, "s3://state"),
        ("broken-sibling", host, "extra.tf: line 3"),
        ("hcl1-quoted-keys", None, "aws_elb.api"),
        ("hcl2-split-conditional", host, "terraform.tfstate"),
        ("hcl1-backend", None, "--pull-state"),
    ];
    let folders = corpus("../cases")
        .read_dir()
        .unwrap()
        .flatten()
        .filter(|entry| entry.path().is_dir());
    assert_eq!(folders.count(), table.len() + ["clouds", "plans"].len());
    for (folder, endpoint, words) in table {
        let mut ran = case(folder, "check")
            .says(words)
            .never_says("demo.k8s.local");
        ran = ran.finds(&[]);
        if folder != "broken-sibling" {
            ran = ran.never_says("extra.tf");
        }
        if folder != "hcl1-quoted-keys" {
            ran = ran.never_says("nothing is applied");
        }
        let cluster = ran.cluster();
        assert_eq!(
            (cluster["name"].as_str(), cluster["endpoint"].as_str()),
            (Some("shop.k8s.local"), endpoint),
            "{ran}"
        );
    }
}

#[test]
#[ignore = "needs KOPSAN_CORPUS"]
fn the_cases_of_other_clouds_give_the_public_address() {
    for (folder, address) in [
        ("clouds/gce", "127.2.0.11"),
        ("clouds/hetzner", "127.2.0.21"),
    ] {
        let ran = case(folder, "check")
            .never_says("127.3.0.")
            .never_says("nothing is applied")
            .never_says("Classic");
        let cluster = ran.cluster();
        assert_eq!(
            [&cluster["name"], &cluster["endpoint"]],
            ["gossip.k8s.local", address],
            "{ran}"
        );
    }
}

#[test]
#[ignore = "needs KOPSAN_CORPUS"]
fn the_case_of_a_load_balancer_deleted_by_hand_is_an_error() {
    let ran = case("plans", "check --terraform deleted-outside.json").exits(2);
    assert!(
        ran.findings().contains(&"lb-will-change".to_owned()),
        "{ran}"
    );
}
