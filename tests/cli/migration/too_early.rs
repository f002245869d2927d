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
