//! Causes and advice that take more than one run, or more than a fixture can describe.

mod reports;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::support::aws::VPC;
use crate::support::pki::Ca;
use crate::support::{ACM_NAME, World, base64, read, write};

const NO_DNS: &str = "kops: 1.36.2, cluster: demo.example.com, class: Network, dns: None";

#[test]
fn wait_stops_at_once_for_what_time_cannot_change() {
    let stale = World::broken(NO_DNS);
    stale
        .kopsan("check --wait 1h")
        .exits(2)
        .never_says("Waiting");
    stale
        .kopsan("fix --yes --wait 1h")
        .exits(2)
        .never_says("Waiting");
    for command in ["check", "fix --yes", "endpoint"] {
        let ran = stale.kopsan(&format!("{command} --wait 1h --state ~/mistyped"));
        ran.exits(1).never_says("Waiting");
    }
    for fault in [
        "ca: other",
        "served: [{days: -1}]",
        "state: old-lb, flags: --strict",
    ] {
        let world = World::new(fault);
        world
            .kopsan(&format!("check --wait 1h {}", world.flags()))
            .exits(2)
            .never_says("Waiting");
    }
    World::new("served: []")
        .kopsan("check --wait 1s")
        .exits(2)
        .says("Waiting");
}

#[test]
fn a_pinned_entry_sent_to_a_name_of_acm_is_verified_by_the_system_and_can_go_back() {
    for is_in_a_file in [false, true] {
        let world = World::new(&format!(
            "kops: 1.25.4, acm: true, server: public, resolves: [{ACM_NAME}]"
        ));
        if is_in_a_file {
            write(world.path("home/.kube/ca.crt"), &world.cluster.ca.pem);
            let data = format!(
                "certificate-authority-data: {}",
                base64(&world.cluster.ca.pem)
            );
            world.edit_kubeconfig(&data, "certificate-authority: ca.crt");
        }
        let before = world.kubeconfig();
        let endpoint = format!("{ACM_NAME}:{}", world.cluster.acm_port);
        world
            .json(&format!("fix --yes --endpoint {endpoint}"))
            .steps(&["edit-kubeconfig done"])
            .finds(&[])
            .exits(0);
        let after = world.kubeconfig();
        assert!(
            after.contains(&endpoint) && !after.contains("certificate-authority"),
            "{after}"
        );
        world.json("check --strict").exits(0);
        world.kopsan("undo --yes").exits(0);
        assert_eq!(world.kubeconfig(), before);
    }
}

#[test]
fn a_pin_stays_where_the_system_does_not_verify_the_endpoint() {
    let world = World::new(&format!(
        "kops: 1.25.4, acm: true, server: public, resolves: [{ACM_NAME}]"
    ));
    write(world.path("roots.pem"), Ca::other().pem);
    let before = world.kubeconfig();
    world
        .json(&format!(
            "fix --yes --endpoint {ACM_NAME}:{}",
            world.cluster.acm_port
        ))
        .steps(&[])
        .exits(2);
    assert_eq!(world.kubeconfig(), before);
}

#[test]
fn a_name_of_acm_is_advised_only_if_it_verifies_and_leads_to_the_load_balancer() {
    let acm = |more: &str| World::new(&format!("kops: 1.25.4, acm: true, server: public, {more}"));
    let advice = |world: World| world.json("check").exits(2).next_steps().join("\n");
    let resolves = format!("resolves: [{ACM_NAME}]");
    assert!(advice(acm(&resolves)).contains(&format!("--endpoint {ACM_NAME}")));

    let elsewhere = acm(&format!("addresses: {{{ACM_NAME}: 127.0.0.9}}"));
    assert!(!advice(elsewhere).contains(ACM_NAME));
    let unverified = acm(&resolves);
    write(unverified.path("roots.pem"), Ca::other().pem);
    assert!(!advice(unverified).contains(ACM_NAME));
}

#[test]
fn a_ca_that_only_terraform_has_is_not_pinned() {
    let world = World::new("kops: 1.30.1, ca: absent");
    world.json("plan").steps(&["edit-kubeconfig planned"]);
    world.unset("KOPS_STATE_STORE");
    world.json("plan").steps(&[]).advises(&["kops export"]);
}

#[test]
fn an_internal_load_balancer_is_no_fault_beside_a_tunnel_that_works() {
    let world = World::new("internal: true, addresses: {lb: 127.0.0.9}");
    world.json("check").finds(&["endpoint-unreachable"]);
    let (ca, port) = (base64(&world.cluster.ca.pem), world.server.port);
    let tunnel = format!(
        "- name: tunnel\n  cluster: {{certificate-authority-data: {ca}, \
         server: 'https://localhost:{port}', tls-server-name: api.internal.demo.k8s.local}}\n"
    );
    world.edit_kubeconfig("\nclusters:\n", &format!("\nclusters:\n{tunnel}"));
    world.json("check").finds(&[]).says("internal");
}

#[test]
fn only_the_workers_that_lack_addresses_are_rolled() {
    let world = World::new(&format!("{NO_DNS}, rendered: lb, applied: name-only"));
    let right = World::new(NO_DNS).cluster.state(&world.cluster.lb);
    let mut resources = right["resources"].as_array().unwrap().iter();
    let is_workers = |one: &&serde_json::Value| one["name"] == "nodes-demo-example-com";
    let mut healthy = resources.find(is_workers).unwrap().clone();
    healthy["name"] = "healthy".into();
    let user_data = &mut healthy["instances"][0]["attributes"]["user_data"];
    let script = BASE64_STANDARD.decode(user_data.as_str().unwrap()).unwrap();
    let script = String::from_utf8(script).unwrap();
    *user_data = base64(script.replace("Name: nodes", "Name: healthy")).into();
    let mut state = world.cluster.state(&world.cluster.lb);
    state["resources"].as_array_mut().unwrap().push(healthy);
    write(world.path("work/terraform.tfstate"), state.to_string());
    world
        .json("check")
        .advises(&["terraform apply", "kops rolling-update"])
        .says("--instance-group nodes --yes");
}

#[test]
fn a_prepared_folder_does_not_hide_workers_that_it_cannot_cover() {
    let world = World::new(&format!(
        "{NO_DNS}, workers: karpenter, rendered: name-only"
    ));
    world.kopsan("prepare").exits(2);
    world.json("check").finds(&["worker-bootstrap-missing"]);
}

#[test]
fn a_render_is_followed_by_prepare_where_the_folder_is_prepared() {
    World::new(r#"kops: 1.30.1, rendered: absent, prepared: "yes""#)
        .json("check --san k8s.example.org")
        .advises(&[
            "kops edit",
            "kops update",
            "kopsan prepare",
            "terraform apply",
            "kops rolling-update",
        ]);
}

#[test]
fn a_roll_gets_a_kubeconfig_first_where_kops_needs_one() {
    let unserved = |kops| {
        World::new(&format!(
            "kops: {kops}, served: [{{lb: false}}], server: absent"
        ))
    };
    unserved("1.30.1")
        .json("check")
        .advises(&["kops export", "kops rolling-update"]);
    unserved("1.31.0")
        .json("check")
        .advises(&["kops rolling-update"]);
}

#[test]
fn a_node_configuration_that_was_edited_in_the_render_too_is_rendered_again() {
    let world = World::new("kops: 1.30.1, edited_config: true");
    let path = world.path("work/data/aws_s3_object_nodeupconfig-master-a_content");
    write(&path, read(&path) + "# edited\n");
    world
        .json("check")
        .finds(&["node-config-mismatch?"])
        .advises(&["kops update", "terraform apply"]);
}

#[test]
fn another_vpc_is_a_conflict_unless_terraform_made_that_very_load_balancer() {
    for (state, findings) in [
        ("lb", &[][..]),
        ("old-lb", &["lb-drift?", "source-conflict"]),
    ] {
        let world = World::new(&format!("state: {state}"));
        let path = world.path("work/terraform.tfstate");
        write(&path, read(&path).replace(VPC, "vpc-0ther"));
        world.json("check").finds(findings);
    }
}

#[test]
fn with_no_kubeconfig_check_passes_and_fix_advises_the_export() {
    let world = World::new(&format!("{NO_DNS}, server: absent"));
    world
        .json("check --strict")
        .finds(&[])
        .advises(&[])
        .exits(0);
    world
        .json("fix --yes")
        .advises(&["kops export kubecfg --name demo.example.com --state "])
        .says("--admin");
}

#[test]
fn a_stored_name_that_the_spec_lacks_is_not_said_to_last() {
    let lasts = |scenario| {
        World::new(scenario)
            .json("plan --san k8s.example.org")
            .cluster()["steps"][0]["lasts"]
            .to_string()
    };
    assert!(lasts("").contains("The next `kops update cluster` replaces"));
    assert!(lasts("sans: [k8s.example.org]").contains("permanent"));
}

#[test]
fn workers_that_could_not_be_checked_are_mentioned() {
    let world = World::new(&format!("{NO_DNS}, state: remote"));
    world.json("check").finds(&[]).never_says("was not checked");
    world.unset("KOPS_STATE_STORE");
    world
        .json("check")
        .finds(&[])
        .says("workers have the API's address was not checked")
        .says("--pull-state");
}

#[test]
fn a_plan_that_empties_target_groups_or_deletes_an_attachment_is_stopped() {
    let world = World::new("");
    let plan = read(crate::support::repository(
        "fixtures/terraform/plan-detach.json",
    ));
    let check = |plan: &str| world.piped("check --offline --terraform - --output json", plan);
    check(&plan.replace("load_balancers", "target_group_arns")).finds(&["lb-will-detach"]);
    check(&plan.replace("master-a.masters", "nodes")).finds(&[]);
    let mut plan: serde_json::Value = serde_json::from_str(&plan).unwrap();
    plan["resource_changes"][1] = serde_json::json!({
        "address": "aws_autoscaling_attachment.api", "mode": "managed", "type": "aws_autoscaling_attachment",
        "change": {"actions": ["delete"], "before": {"autoscaling_group_name": "a.masters.demo.k8s.local", "elb": "api-demo"}},
    });
    check(&plan.to_string()).finds(&["lb-will-detach"]);
}

#[test]
fn verbose_output_goes_to_stderr_and_no_setting_adds_to_it() {
    let world = World::new("s3: true");
    let quiet = world.json("check");
    world.set("RUST_LOG", "trace");
    assert_eq!(world.json("check").stderr, "");
    for flag in ["-v", "-vv"] {
        let ran = world
            .json(&format!("check {flag}"))
            .says("kubernetes.tf")
            .says("TLS");
        assert_eq!(ran.stdout, quiet.stdout);
        ran.never_says(crate::support::TOKEN)
            .never_says("AWS4-HMAC");
    }
}
