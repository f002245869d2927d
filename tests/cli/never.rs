//! The things that kopsan never does, and the mix-ups that must not lead to a write.

use crate::support::aws::s3_error;
use crate::support::pki::{Ca, Leaf, ec_key, leaks};
use crate::support::{LB, Ran, TOKEN, World, base64, read, snapshot, write};

#[track_caller]
fn writes_nothing(world: &World, flags: &str) -> Ran {
    let files = world.files();
    let ran = world.json(&format!("fix --yes {flags}"));
    assert_eq!(world.files(), files, "{ran}");
    ran
}

#[test]
fn switch_verification_off_or_touch_hosts_context_or_credentials() {
    let world = World::broken("hosts: [api.demo.k8s.local]");
    world.edit_kubeconfig(
        "current-context: demo.k8s.local",
        "current-context: elsewhere",
    );
    let outside_clusters = |text: String| text.split_once("contexts:").unwrap().1.to_owned();
    let before = (
        outside_clusters(world.kubeconfig()),
        read(world.path("hosts")),
    );
    world.kopsan("fix --yes").exits(0);
    assert!(world.kubeconfig().contains(LB) && !world.kubeconfig().contains("insecure"));
    assert_eq!(
        (
            outside_clusters(world.kubeconfig()),
            read(world.path("hosts"))
        ),
        before
    );
}

#[test]
fn take_a_name_from_an_unverified_peer() {
    // The entry pins no CA, so nothing that the peer presents can be believed.
    writes_nothing(&World::broken("ca: absent"), "--only kubeconfig")
        .exits(2)
        .says("only --endpoint moves it");

    // This peer has the real certificate, and not its key.
    let world = World::broken("");
    world.server.serve(&[Leaf {
        key: ec_key(),
        ..world
            .cluster
            .ca
            .server(&["stolen.example".into()], 9, &ec_key())
    }]);
    world
        .json("fix --yes")
        .finds(&["endpoint-unreachable"])
        .says("BadSignature");
    assert!(!world.kubeconfig().contains("stolen"));
}

#[test]
fn run_an_exec_plugin_unasked() {
    let world = World::broken("");
    let plugin = format!(
        "exec: {{apiVersion: client.authentication.k8s.io/v1beta1, command: touch, args: ['{}']}}",
        world.text("ran")
    );
    world.edit_kubeconfig(&format!("token: {TOKEN}"), &plugin);
    world.kopsan("check").exits(2);
    world.kopsan("fix --yes").exits(0);
    assert!(world.server.connections() > 0 && world.api.state().calls.is_empty());
    assert!(!world.path("ran").exists());
}

#[test]
fn go_by_name_alone() {
    let without_balancer = "cluster: demo.example.com, server: public, resolves: [api.demo.example.com], class: absent, aws: []";
    let world = World::new(&format!("{without_balancer}, served: [{{ca: other}}]"));
    writes_nothing(&world, "--san more.example")
        .exits(2)
        .says("share no CA");
    writes_nothing(&World::broken("served: [{ca: other, lb: false}]"), "")
        .exits(2)
        .says("ca-mismatch");
    writes_nothing(
        &World::broken("ca: other"),
        "--allow ca-mismatch,source-conflict",
    )
    .exits(2)
    .says("share no CA");
    writes_nothing(&World::broken("ca: other"), "--offline")
        .exits(2)
        .says("source-conflict");
    writes_nothing(&World::broken("server: absent, served: [{ca: other}]"), "")
        .exits(2)
        .says("ca-mismatch");
    writes_nothing(
        &World::broken(
            "ca: absent, entry: ['insecure-skip-tls-verify: true'], served: [{ca: other}]",
        ),
        "",
    )
    .exits(2)
    .says("source-conflict");
}

#[test]
fn repair_a_namesake_in_another_account_region_or_vpc() {
    let world = World::broken("");
    world.aws.state().account = "999999999999".into();
    writes_nothing(&world, "")
        .exits(2)
        .says("account 111122223333, but the AWS credentials are for 999999999999");
    writes_nothing(&World::broken(""), "--region eu-west-1")
        .exits(2)
        .says("Terraform's region is us-east-1");

    let world = World::broken("state: old-lb");
    world.aws.state().balancers[0].vpc = "vpc-0other".into();
    writes_nothing(&world, "").exits(2).says("vpc-0other");

    let world = World::broken("");
    writes_nothing(&world, "other.k8s.local --terraform .")
        .exits(2)
        .says("describes demo.k8s.local, not other.k8s.local");
    world.set("KOPS_CLUSTER_NAME", "other.k8s.local");
    writes_nothing(&world, "")
        .exits(2)
        .says("KOPS_CLUSTER_NAME is other.k8s.local");
}

#[test]
fn hide_which_cluster_the_plan_is_for() {
    let world = World::broken("s3: true");
    let ca = pem::parse(&world.cluster.ca.pem).unwrap();
    let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, ca.contents());
    let start: String = digest.as_ref()[..8]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    world.kopsan("plan").says(&format!(
        "account 111122223333, us-east-1, CA {start}, store s3://kops-state"
    ));
}

#[test]
fn guess_between_load_balancers_or_accept_a_bastions_a_services_or_a_wildcard() {
    writes_nothing(&World::broken("aws: [lb, old-lb]"), "")
        .exits(2)
        .says("does not guess");
    writes_nothing(&World::broken("aws: [bastion, service]"), "")
        .exits(2)
        .says("bastion.demo.k8s.local")
        .says("a Kubernetes Service or controller owns it");
    let world = World::broken("class: Network");
    world.aws.state().balancers = vec![world.balancer("lb").tagged("elbv2.k8s.aws/cluster", "x")];
    writes_nothing(&world, "").exits(2).says("lb-not-found");
    let world = World::broken("");
    world.aws.state().balancers[0].host = "*.elb.amazonaws.com".into();
    writes_nothing(&world, "").exits(2).says("lb-not-found");
}

#[test]
fn put_the_ca_key_or_a_token_on_disk_or_in_the_output() {
    for flags in ["", "--ca-key -"] {
        let world = World::broken("s3: true, entry: ['proxy-url: \"\"']");
        let ca = &world.cluster.ca;
        let mut output = String::new();
        for words in [
            "check",
            "plan --out saved.json",
            "fix --yes --output json",
            "undo --yes",
        ] {
            let ran = world.piped(
                &format!(
                    "{words} {}",
                    if words.starts_with("fix") { flags } else { "" }
                ),
                ca.key_pem(),
            );
            output += &ran.never_says(TOKEN).to_string();
            for (path, bytes) in snapshot(world.path(""))
                .into_iter()
                .filter(|(path, _)| *path != world.kubeconfig_path())
            {
                assert!(
                    !leaks(ca, &bytes) && !String::from_utf8_lossy(&bytes).contains(TOKEN),
                    "{}",
                    path.display()
                );
            }
        }
        assert!(output.contains("Remove certificate") && !leaks(ca, output.as_bytes()));
        assert!(
            leaks(ca, base64(ca.key_pem()).as_bytes()),
            "the search itself works"
        );
    }
}

#[test]
fn quote_a_broken_kubeconfig() {
    let world = World::new("");
    world.edit_kubeconfig(TOKEN, &format!("\"{TOKEN}"));
    world
        .kopsan("check")
        .exits(1)
        .says(".kube/config: this is not a usable kubeconfig: line")
        .never_says(TOKEN);
}

#[test]
fn write_in_the_store_outside_issued_master_or_read_a_server_key() {
    let world = World::broken("s3: true");
    world.kopsan("fix --yes --san extra.example").exits(2);
    let paths = |action| {
        world
            .aws
            .calls(action)
            .into_iter()
            .map(|request| request.path)
            .collect::<Vec<_>>()
    };
    assert_eq!(paths("PutObject").len(), 2);
    assert!(
        paths("PutObject")
            .iter()
            .all(|path| path.starts_with("/kops-state/demo.k8s.local/pki/issued/master/"))
    );
    assert!(
        paths("DeleteObject").is_empty()
            && !paths("GetObject")
                .iter()
                .any(|path| path.contains("private/master"))
    );
}

#[test]
fn report_a_check_that_did_not_run_as_passed() {
    let world = World::new("");
    let ran = world.json("check --offline").exits(0);
    assert_eq!(
        ["aws", "dns", "server"].map(|name| ran.source(name)),
        ["skipped"; 3]
    );
    assert!(
        world.aws.state().calls.is_empty()
            && world.dns.asked().is_empty()
            && world.server.connections() == 0
    );
    world
        .kopsan("check --offline")
        .says("The served certificate was not checked");
    World::new("server: absent, state: absent")
        .kopsan("check --no-aws")
        .exits(1)
        .says("could not tell");
}

#[test]
fn sign_with_a_key_that_is_not_the_cas() {
    let world = World::broken("");
    write(world.path("wrong.key"), Ca::other().key_pem());
    writes_nothing(&world, "--only cert --ca-key ~/wrong.key")
        .exits(1)
        .says("wrong.key: this key does not match the CA certificate");

    let world = World::broken("kops: 1.6.2");
    let (path, _) = world
        .store()
        .into_iter()
        .find(|(path, _)| path.contains("private/ca/"))
        .unwrap();
    world.put(&path, &Ca::other().key_pem());
    let store = world.store();
    world
        .json("fix --yes")
        .steps(&["edit-kubeconfig done", "store-certificate failed"])
        .exits(1)
        .says("does not match the CA certificate");
    assert_eq!(world.store(), store);
}

#[test]
fn go_on_without_a_store_that_was_named() {
    let world = World::broken("s3: true");
    let ran = writes_nothing(&world, "--state s3://no-such-bucket")
        .exits(1)
        .says("The bucket does not exist");
    assert_eq!(ran.source("store"), "failed");
    world
        .aws
        .script(|action, _, _| (action == "GetObject").then(|| s3_error(403, "AccessDenied")));
    writes_nothing(&world, "--state s3://kops-state/")
        .exits(1)
        .says("these credentials need s3:GetObject");
    assert_eq!(world.json("check").exits(2).source("store"), "skipped");
}
