//! An operator takes a step before its time.

use super::points::*;
use crate::support::{LB, play, read, snapshot, write};

#[test]
fn prepare_writes_no_later_stage_while_the_state_shows_that_keep_is_not_applied() {
    for stage in ["switch", "detach", "delete"] {
        let world = edited(&[GOSSIP]);
        world.kopsan("prepare --classic keep").exits(0);
        let before = snapshot(world.path("work"));
        let ran = world.kopsan(&format!("prepare --classic {stage}"));
        ran.exits(1).says("--classic keep");
        assert_eq!(snapshot(world.path("work")), before);
    }
}

#[test]
fn the_gate_stops_detach_and_delete_while_nodes_are_old() {
    let mut world = kept(&[GOSSIP]);
    world.kopsan("prepare --classic detach").exits(0);
    let ran = gate(&mut world, "").exits(2);
    assert!(ran.findings().contains(&"stage-too-early".into()), "{ran}");
    world.take("terraform apply").unwrap();
    world.kopsan("prepare --classic delete").exits(0);
    let ran = gate(&mut world, "").exits(2);
    assert!(ran.findings().contains(&"stage-too-early".into()), "{ran}");
}

#[test]
fn no_client_is_sent_to_an_nlb_that_nobody_has_seen_to_serve() {
    let world = kept(&[GOSSIP]);
    let before = world.kubeconfig();
    for flag in ["--offline", "--no-aws"] {
        world.json(&format!("fix --yes {flag}")).exits(2).steps(&[]);
        assert_eq!(world.kubeconfig(), before);
        let ran = world.kopsan(&format!("endpoint {flag}")).exits(0);
        ran.says(LB).never_says(".elb.us-east-1.");
    }
    world.json("fix --yes").exits(0);
    assert!(world.kubeconfig().contains(".elb.us-east-1."));
    world.kopsan("endpoint").exits(0).says(".elb.us-east-1.");
}

#[test]
fn files_that_are_made_anew_with_no_flag_never_delete_the_classic_load_balancer() {
    let mut world = rolled(&[GOSSIP, REMOTE]);
    apply(&mut world, "detach");
    prepare_afresh(&world, "").exits(0);
    assert!(world.plan().unwrap_err().contains("prevent_destroy"));
}

#[test]
fn with_a_remote_state_terraform_and_the_gate_stop_what_prepare_cannot_see() {
    let mut world = edited(&[GOSSIP, REMOTE]);
    world.kopsan("prepare --classic keep").exits(0);
    world.kopsan("prepare --classic detach").exits(0);
    assert_eq!(world.plan().unwrap_err(), "no matching NLB");
    let ran = world.json("check");
    assert!(ran.findings().contains(&"stage-too-early?".into()), "{ran}");
    assert_eq!(ran.next_steps()[0], "kopsan prepare --classic keep");

    // Files of format 2 had no such guard.
    let overrides = world.path("work/kopsan_override.tf");
    let unguarded = read(&overrides).replace("data.aws_lb_listener.kopsan_keep", "0");
    write(overrides, unguarded);
    let main = world.path("work/kopsan.tf");
    let lookups = regex::Regex::new(r#"(?s)data "aws_lb\w*" "kopsan_keep" .*?\n\}"#).unwrap();
    write(&main, &*lookups.replace_all(&read(&main), ""));
    gate(&mut world, "")
        .exits(2)
        .says("the phase keep is not done");
}

#[test]
fn the_gate_passes_each_stage_in_its_time_a_step_back_and_another_change() {
    for scenario in [GOSSIP, HOSTED, INTERNAL] {
        let mut world = edited(&[scenario, REMOTE]);
        let pass = |world: &mut _, stage| {
            play(world, &format!("kopsan prepare --classic {stage}"));
            gate(world, "--strict").exits(0);
            play(world, "terraform apply");
        };
        pass(&mut world, "keep");
        let source = world.path("work/kubernetes.tf");
        write(&source, read(&source).replace("t3.medium", "t3.large"));
        pass(&mut world, "keep");
        roll(&mut world, "node");
        roll(&mut world, "control-plane");
        pass(&mut world, "switch");
        pass(&mut world, "keep");
        pass(&mut world, "switch");
        world.kopsan("prepare --classic detach").exits(0);
        play(&mut world, "terraform apply");
        // The kubeconfig was forgotten, and must not stand in the way of its own cure.
        pass(&mut world, "switch");
        play(&mut world, "by-hand move-other-clients");
        play(&mut world, "kopsan fix");
        pass(&mut world, "detach");
        pass(&mut world, "delete");
    }
}

#[test]
fn allowing_what_is_unverified_does_not_allow_what_is_too_early() {
    let mut world = kept(&[GOSSIP]);
    world.kopsan("prepare --classic detach").exits(0);
    deny(&world, &["DescribeTargetHealthV2"]);
    let found = gate(&mut world, "--allow stage-unverified")
        .exits(2)
        .findings();
    assert!(
        found.contains(&"stage-unverified.".into()) && found.contains(&"stage-too-early".into()),
        "{found:?}"
    );
}

#[test]
fn a_runner_with_no_route_to_the_api_needs_no_offline() {
    let mut world = rolled(&[INTERNAL]);
    world.kopsan("prepare --classic detach").exits(0);
    world.set("KUBECONFIG", "none");
    let ran = gate(&mut world, "--strict").exits(0);
    assert!(
        ran.findings().contains(&"endpoint-unreachable.".into()),
        "{ran}"
    );
}

#[test]
fn after_an_early_detach_the_way_back_comes_first() {
    let mut world = kept(&[GOSSIP]);
    apply(&mut world, "detach");
    let steps = world.json("check").exits(2).next_steps();
    assert_eq!(
        steps[..2],
        ["kopsan prepare --classic switch", "terraform apply"]
    );
    follow(&mut world);
}
