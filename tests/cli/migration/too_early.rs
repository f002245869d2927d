//! An operator takes a step before its time.

use super::points::*;
use crate::support::{LB, snapshot};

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
    world.take("terraform apply", "").unwrap();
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
