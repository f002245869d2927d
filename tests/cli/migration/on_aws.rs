//! Where AWS and older kops differ from the lab.

use serde_json::json;

use super::points::*;
use crate::support::model::kops::{TO_NLB, TO_NO_DNS};
use crate::support::{Step, World, play, read, write};

fn cluster(scenario: &[&str]) -> World {
    World::new(&format!(
        "kops: 1.36.2, control_plane: 3, {}",
        scenario.join(", ")
    ))
}

fn replace_in(world: &World, path: &str, old: &str, new: &str) {
    let text = read(world.path(path));
    assert!(text.contains(old), "{old} is not in {path}");
    write(world.path(path), text.replace(old, new));
}

fn step(world: &World, id: &str) -> Step {
    let steps = Step::to_migrate(&world.json("check").cluster());
    steps.into_iter().find(|step| step.id == id).expect(id)
}

#[test]
fn before_kops_1_29_the_upgrade_comes_first_and_later_it_is_not_needed() {
    for (kops, first) in [
        ("kops: 1.28.7", "upgrade-kops"),
        ("kops: 1.29.0", "edit-spec"),
    ] {
        assert_eq!(ids(&cluster(&[HOSTED, kops]).json("check"))[0], first);
    }
}

#[test]
fn before_kops_1_29_keep_keeps_the_rules_and_the_gate_stops_a_plan_that_does_not() {
    let mut world = edited(&[HOSTED, "kops: 1.28.7"]);
    world.kopsan("prepare --classic keep").exits(0);
    gate(&mut world, "").exits(0);
    let whole = read(world.path("work/kopsan.tf"));
    for direction in ["ingress", "egress"] {
        let rule = format!(r#"(?s)resource "aws_security_group_rule" "[^"]*{direction}.*?\n\}}"#);
        write(
            world.path("work/kopsan.tf"),
            &*regex::Regex::new(&rule).unwrap().replace_all(&whole, ""),
        );
        gate(&mut world, "")
            .exits(2)
            .says("lb-will-detach")
            .says("will pass nothing on");
    }
    assert_eq!(follow(&mut world), []);
}

#[test]
fn kops_1_19_cannot_keep_the_rules() {
    let absent = "kops: 1.19.3, rendered: absent, applied: absent, served: [{lb: false}]";
    edited(&[HOSTED, absent])
        .kopsan("prepare --classic keep")
        .exits(1)
        .says("kops 1.20 or later");
}

#[test]
fn the_pauses_of_an_upgrade_are_named_before_it() {
    for (kops, pauses) in [
        ("kops: 1.28.7", &["nlb-replaced"][..]),
        ("kops: 1.29.0", &[]),
    ] {
        assert_eq!(
            step(&cluster(&[GOSSIP, "class: Network", kops]), "upgrade-kops").pauses,
            pauses
        );
    }
    let world = cluster(&[GOSSIP, "kops: 1.25.4"]);
    assert_eq!(step(&world, "upgrade-kops").pauses, [""; 0]);
    replace_in(
        &world,
        "store/demo.k8s.local/config",
        "\nspec:\n",
        "\nspec:\n  masterInternalName: own.example.com\n",
    );
    assert_eq!(step(&world, "upgrade-kops").pauses, ["token-issuer"]);
}

#[test]
fn an_apply_that_fails_at_the_nlb_leaves_what_old_workers_need() {
    let mut world = edited(&[GOSSIP]);
    world.kopsan("prepare --classic keep").exits(0);
    fail_at_nlb(&mut world);
    let model = world.model();
    assert_eq!(model.harms, []);
    assert!(
        model
            .cloud
            .store
            .values()
            .all(|text| !text.contains("addons: [coredns]"))
    );
    play(
        &mut world,
        "kops rolling-update cluster --instance-group-roles=node --force --yes",
    );
    assert_eq!(world.model().harms, []);
}

#[test]
fn the_apply_that_ends_gossip_says_not_to_stop() {
    edited(&[GOSSIP])
        .json("check")
        .says("do not stop before the workers");
    edited(&[HOSTED]).json("check").never_says("do not stop");
}

#[test]
fn the_control_planes_roll_outlasts_the_nlb_and_follows_cross_zone_balancing() {
    let world = cluster(&[HOSTED]);
    assert!(
        step(&world, "edit-spec")
            .line()
            .contains("crossZoneLoadBalancing=true")
    );
    let steps = kept(&[HOSTED]).json("check").next_steps();
    assert!(
        steps[0].starts_with("aws elb modify-load-balancer-attributes"),
        "{steps:?}"
    );
    assert!(
        steps[1].contains("control-plane --post-drain-delay 3m"),
        "{steps:?}"
    );
}

#[test]
fn the_edit_names_the_fields_of_gossip() {
    let world = cluster(&[GOSSIP]);
    let fields = "\nspec:\n  gossipConfig: {protocol: mesh}\n  dnsControllerGossipConfig: {}\n";
    replace_in(&world, "store/demo.k8s.local/config", "\nspec:\n", fields);
    let line = step(&world, "edit-spec").line();
    assert!(
        line.ends_with("--unset spec.gossipConfig --unset spec.dnsControllerGossipConfig"),
        "{line}"
    );
}

#[test]
fn prepare_names_access_logs() {
    let world = edited(&[GOSSIP]);
    world
        .kopsan("prepare --classic keep")
        .exits(0)
        .never_says("accessLog");
    let logs = "access_logs {\n bucket = \"own\"\n enabled = true\n}\nload_balancer_type";
    replace_in(&world, "work/kubernetes.tf", "load_balancer_type", logs);
    world
        .kopsan("prepare")
        .exits(0)
        .says("delivery.logs.amazonaws.com");
}

#[test]
fn a_machine_type_that_an_nlb_cannot_target_stops_keep() {
    // In the render, and on the nodes that run.
    for file in ["work/kubernetes.tf", "work/terraform.tfstate"] {
        let world = edited(&[GOSSIP]);
        replace_in(&world, file, "t3.medium", "m3.medium");
        world
            .kopsan("prepare --classic keep")
            .exits(1)
            .says("m3.medium");
        assert_eq!(
            world.json("check").cluster()["migration"]["next"],
            "change-machine-type"
        );
    }
}

#[test]
fn an_edit_that_came_too_early_goes_back_to_the_dns_type_that_is_applied() {
    for scenario in [HOSTED, GOSSIP] {
        for dns in ["Private", "Public"] {
            let mut world = cluster(&[scenario, &format!("dns: {dns}")]);
            play(
                &mut world,
                &format!("kops edit cluster {TO_NLB} {TO_NO_DNS}"),
            );
            play(&mut world, "kops update cluster");
            replace_in(&world, "work/kubernetes.tf", "t3.medium", "m3.medium");
            let line = step(&world, "edit-spec").line();
            let back = format!("class=Classic --set spec.topology.dns.type={dns}");
            assert!(line.ends_with(&back), "{line}");
            world.json("check").says(&format!("dns.type back to {dns}"));
        }
    }
}

#[test]
fn from_kops_1_36_3_a_second_render_gives_karpenter_the_addresses() {
    for (kops, is_advised) in [("1.36.2", false), ("1.36.3", true)] {
        let scenario = format!(
            "kops: {kops}, class: Network, dns: None, workers: karpenter, rendered: name-only, applied: name-only"
        );
        let steps = World::new(&scenario).json("check").next_steps();
        assert_eq!(
            steps.iter().any(|step| step.starts_with("kops update")),
            is_advised,
            "{steps:?}"
        );
    }
}

#[test]
fn a_warm_pools_instances_count_and_a_denial_of_them_blocks_nothing() {
    let mut world = kept(&[GOSSIP]);
    roll(&mut world, "node");
    world.aws.state().groups.last_mut().unwrap().warm_pool = Some(vec![("i-0warm".into(), 1)]);
    let ran = world.json("check").says("1 of 3 nodes are old");
    assert_eq!(status(&ran, "roll-workers"), "due");
    deny(&world, &["DescribeWarmPool"]);
    let ran = world
        .json("check --strict")
        .exits(0)
        .says("autoscaling:DescribeWarmPool");
    assert_eq!(status(&ran, "roll-workers"), "done");
}

#[test]
fn without_the_list_of_nodes_karpenters_are_a_step_by_hand_and_block_nothing() {
    let mut world = cluster(&[GOSSIP, "workers: karpenter, shared_vpc: true"]);
    play(
        &mut world,
        &format!("kops edit cluster {TO_NLB} {TO_NO_DNS}"),
    );
    for command in [
        "kops update cluster",
        "kopsan prepare --classic keep",
        "terraform apply",
    ]
    .repeat(2)
    {
        play(&mut world, command);
    }
    let ran = world.json("check --no-api");
    assert_eq!(
        ids(&ran)[..3],
        [
            "replace-karpenter-nodes",
            "balance-across-zones",
            "roll-control-plane"
        ]
    );
    assert_eq!(
        ran.cluster()["migration"]["next"],
        json!("roll-control-plane")
    );
}
