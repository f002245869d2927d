//! Causes from public reports, each beside a healthy twin.

use serde_json::{Value, json};

use super::{NO_DNS, healthy};
use crate::faults::node::{Node, VIA_SSH};
use crate::support::aws::Group;
use crate::support::pki::{Ca, ec_key, facts};
use crate::support::{Scenario, TlsServer, World, read, repository, snapshot, write};

const HOSTED: &str = "kops: 1.36.2, class: Network, cluster: demo.example.com, control_plane: 3";
const INTERNAL: &str = "api.internal.demo.example.com";

/// In the store, the render and the state.
fn edit_specs(world: &World, more: &str) {
    let old = "  cloudProvider: aws\n";
    let in_json = |text: &str| text.replace('\n', "\\n");
    for (path, bytes) in snapshot(world.path("store"))
        .into_iter()
        .chain(snapshot(world.path("work")))
    {
        let new = format!("{old}  {more}\n");
        write(
            path,
            String::from_utf8(bytes)
                .unwrap()
                .replace(&in_json(old), &in_json(&new))
                .replace(old, &new),
        );
    }
}

#[test]
fn ipv6_only_workers_that_get_an_ipv4_address_first_are_named() {
    let with = |kops: &str, more: &str| {
        let world = World::new(&format!("{NO_DNS}, kops: {kops}"));
        edit_specs(&world, more);
        world
    };
    let ipv6 = "nonMasqueradeCIDR: ::/0";
    let world = with("1.36.2", ipv6);
    world.json("check").finds(&[]);
    world
        .json("check --offline")
        .finds(&["worker-bootstrap-missing?"]);
    world.api.state().nodes.retain(|node| node.role != "node");
    let ran = world
        .json("check")
        .finds(&["worker-bootstrap-missing", "workers-not-joined"]);
    ran.says("IPv4 address first").advises(&["reach-ipv4"]);
    with("1.37.0", ipv6).json("check --offline").finds(&[]);
    with("1.36.2", "nonMasqueradeCIDR: 100.64.0.0/10")
        .json("check --offline")
        .finds(&[]);
}

#[test]
fn a_record_inside_the_vpc_must_be_a_control_plane_nodes() {
    for name in [INTERNAL, "kops-controller.internal.demo.example.com"] {
        let world = World::new(HOSTED);
        world.dns.set(name, &["172.20.1.10"]);
        world.json("check").finds(&[]);
        for addresses in [&["172.20.9.9"][..], &["172.20.1.10", "172.20.9.9"]] {
            world.dns.set(name, addresses);
            let ran = world.json("check").finds(&["worker-bootstrap-missing?"]);
            ran.says(&format!("DNS has 172.20.9.9 for {name}"))
                .advises(&["check-dns-controller"]);
        }
        // The record has yet to follow a new node.
        world.api.state().nodes[0].minutes_old = 2;
        world.json("check").finds(&[]);
    }
}

#[test]
fn an_alias_that_is_gone_is_terraforms_to_bring_back() {
    let world = World::new(&format!("{HOSTED}, internal_api: true"));
    world.json("check").finds(&[]);
    world.dns.set(INTERNAL, &[]);
    let ran = world
        .json("check --wait 1h")
        .finds(&["worker-bootstrap-missing"]);
    ran.advises(&["terraform apply"])
        .never_says("check-dns-controller");
}

#[test]
fn a_cluster_that_is_named_outside_its_zone_is_told_so() {
    for (zone, is_outside) in [
        ("example.org", true),
        ("ample.com", true),
        ("Example.com.", false),
        ("demo.example.com", false),
        ("Z1ABC", false),
    ] {
        let world = World::new(&format!("{HOSTED}, control_plane: null"));
        edit_specs(&world, &format!("dnsZone: {zone}"));
        for service in ["api", "kops-controller"] {
            world
                .dns
                .set(&format!("{service}.internal.demo.example.com"), &[]);
        }
        world.api.state().nodes.clear();
        match is_outside {
            true => world
                .json("check")
                .finds(&["worker-bootstrap-missing"])
                .advises(&["change-dns-zone"]),
            false => world.json("check").finds(&[]),
        };
    }
}

#[test]
fn the_certificate_of_another_cluster_says_nothing_about_this_one() {
    for flags in ["", "--no-aws"] {
        for more in ["", "addresses: {lb: 127.0.0.9}", "state: remote"] {
            let names = [
                "kubernetes.default.svc".to_owned(),
                "api.internal.other.k8s.local".to_owned(),
            ];
            let other = TlsServer::start(&[Ca::other().server(&names, 5, &ec_key())]);
            let server = format!(
                "server: 'https://other.example.com:{}', resolves: [other.example.com]",
                other.port
            );
            let world = World::new(&format!("kops: 1.36.2, {server}, {more}"));
            let ran = world
                .json(&format!("check {flags}"))
                .exits(2)
                .says("ca-mismatch");
            let ran = ran
                .never_says("san-missing")
                .never_says("cert-expiring")
                .never_says("kops export");
            assert!(
                ran.next_steps()
                    .iter()
                    .all(|step| !step.contains("--instance-group-roles")),
                "{ran}"
            );
        }
    }
}

#[test]
fn no_export_is_advised_to_a_kubeconfig_that_has_the_right_ca() {
    for has_store in [true, false] {
        let check = |scenario: &str| {
            let world = World::new(&format!("kops: 1.36.2, {scenario}"));
            if !has_store {
                world.unset("KOPS_STATE_STORE");
            }
            world.json("check --no-aws").exits(2)
        };
        check("served: [{ca: other}]").advises(&["find-server"]);
        check("ca: other").advises(&["kops export"]);
    }
}

#[test]
fn an_edit_of_the_spec_alone_raises_nothing() {
    for kops in ["1.30.1", "1.35.0", "1.36.2"] {
        for class in ["Classic", "Network"] {
            let edit = "kops edit cluster --set spec.topology.dns.type=None --set spec.api.loadBalancer.class=Network";
            let world = World::new(&format!(
                "kops: {kops}, class: {class}, control_plane: 3, after: [{edit}]"
            ));
            world.json("check").finds(&[]);
            // Without Terraform's managed files, neither the render nor the state has a spec of its own.
            for file in
                ["kubernetes.tf", "terraform.tfstate"].map(|name| world.path("work").join(name))
            {
                write(
                    &file,
                    read(&file).replace("cluster-completed.spec", "other"),
                );
            }
            world.json("check").finds(&[]);
        }
    }
}

#[test]
fn kops_own_kubeconfig_is_no_error_before_the_first_apply() {
    let new = "kops: 1.36.2, state: absent, aws: [], served: [], rendered: absent, applied: absent, server: public";
    let check = |user: &str| World::new(&format!("{new}, user: {user}")).json("check --offline");
    check("absent").finds(&["render-stale?"]).exits(0);
    // Someone has used this one, so the state may only be elsewhere.
    check("default").finds(&["render-stale?", "server-unresolvable"]);
}

fn gate(world: &World, plan: &Value) -> crate::support::Ran {
    world.piped("check --terraform - --output json", plan.to_string())
}

#[test]
fn the_gate_stops_a_plan_that_loses_a_volume_of_etcd() {
    let world = World::new("");
    let plan: Value =
        serde_json::from_str(&read(repository("fixtures/terraform/plan-etcd.json"))).unwrap();
    let with = |actions: Value| {
        let mut plan = plan.clone();
        plan["resource_changes"][0]["change"]["actions"] = actions;
        plan
    };
    for lost in [json!(["delete"]), json!(["create", "delete"])] {
        gate(&world, &with(lost)).finds(&["etcd-will-be-lost"]);
    }
    for kept in [json!(["update"]), json!(["create"]), json!(["forget"])] {
        gate(&world, &with(kept)).finds(&[]);
    }
    let mut destroy = with(json!(["delete"]));
    let balancer = plan["prior_state"]["values"]["root_module"]["resources"][0].clone();
    let change = json!({"actions": ["delete"], "before": balancer["values"]});
    let deleted = json!({"address": balancer["address"], "type": "aws_elb", "change": change});
    destroy["resource_changes"]
        .as_array_mut()
        .unwrap()
        .push(deleted);
    gate(&world, &destroy).finds(&["lb-will-change"]);
}

#[test]
fn the_gate_stops_a_plan_that_changes_a_hash_or_its_file_alone() {
    let world = World::new("kops: 1.36.2, applied_kops: 1.35.0");
    let plan = world.cluster.plan();
    gate(&world, &plan).finds(&[]);
    for target in ["aws_launch_template", "aws_s3_object"] {
        let mut plan = plan.clone();
        plan["resource_changes"]
            .as_array_mut()
            .unwrap()
            .retain(|change| change["type"] == target);
        gate(&world, &plan)
            .finds(&["node-config-mismatch"])
            .advises(&["plan-without-target"]);
    }
}

#[test]
fn a_user_of_the_kops_provider_is_never_sent_to_render_or_edit() {
    let world = World::new("cluster: shop.k8s.local, kops: 1.36.2, state: absent");
    std::fs::remove_dir_all(world.path("work")).unwrap();
    write(
        world.path("work/main.tf"),
        read(repository("fixtures/terraform/kops-provider.tf")),
    );
    for command in ["prepare", "prepare shop.k8s.local", "prepare --check"] {
        world
            .kopsan(command)
            .exits(1)
            .says("terraform-provider-kops")
            .never_says("kops update");
    }
    let ran = world
        .json("check --san api.example.com")
        .says("In the kops_cluster resource");
    ran.never_says("kops update").never_says("kops edit");
}

#[test]
fn an_extended_certificate_does_not_hide_the_age_of_its_node() {
    let world = World::new("kops: 1.36.2");
    let node = Node::start(&world, "1.36.0");
    let old = world
        .cluster
        .certificate(&Scenario::parse("stored: {days: 10}").stored);
    write(node.file(), &old.pem);
    let fixed = world
        .json(&format!("fix --yes {VIA_SSH}"))
        .steps(&["install-certificate done"]);
    fixed.finds(&["cert-expiring?"]);
    assert_eq!(
        facts(&node.certificate()).not_before,
        facts(&old.pem).not_before
    );
    let ran = world
        .json("check --no-api")
        .finds(&["cert-expiring?"])
        .says("extended only the server certificate");
    ran.advises(&["kops rolling-update", "kops rolling-update"]);
    world.kopsan("check --strict").exits(2);
}

#[test]
fn the_groups_of_another_accounts_cluster_are_not_compared() {
    let world = healthy();
    world.unset("KOPS_STATE_STORE");
    std::fs::remove_dir_all(world.path("work")).unwrap();
    std::fs::create_dir(world.path("work")).unwrap();
    let rename = |group: &mut Group| group.instances.iter_mut().for_each(|one| one.0.push('f'));
    world.aws.state().groups.iter_mut().for_each(rename);
    world.json("check").finds(&[]);
}
