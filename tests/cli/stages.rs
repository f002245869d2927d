//! How far a migration has got, as `check` and `fix` tell it from what they can read.

use crate::support::aws::query_error;
use crate::support::{World, play};

const HOSTED: &str = "cluster: demo.example.com, server: public";
const GOSSIP: &str = "entry: ['tls-server-name: api.internal.demo.k8s.local']";
const DETACHED: &str = "is detached from the control plane";

/// A cluster whose NLB serves beside its Classic load balancer.
fn kept(scenario: &str) -> World {
    let mut world = World::new(&format!("kops: 1.36.2, control_plane: 3, {scenario}"));
    play(&mut world, "kops edit cluster", "class to Network");
    play(&mut world, "kops update cluster", "");
    apply(&mut world, "keep");
    world
}

fn apply(world: &mut World, stage: &str) {
    play(world, &format!("kopsan prepare --classic {stage}"), "");
    play(world, "terraform apply", "");
}

#[test]
fn detach_is_seen_with_neither_the_state_nor_the_groups() {
    for denied in [
        &["DescribeAutoScalingGroups"][..],
        &["DescribeAutoScalingGroups", "DescribeTargetHealthV2"],
    ] {
        let mut world = kept(&format!("{HOSTED}, state: remote"));
        world.aws.script(move |action, _, _| {
            (denied.contains(&action)).then(|| query_error(403, "AccessDenied"))
        });
        apply(&mut world, "switch");
        world.json("check").never_says(DETACHED);
        apply(&mut world, "detach");
        let ran = world.json("check").says(DETACHED);
        ran.never_says("--classic detach");
    }
}

#[test]
fn a_control_plane_that_is_down_is_not_taken_for_detached() {
    let mut world = kept(&format!("{HOSTED}, state: remote"));
    world.aws.script(|action, _, _| {
        (action == "DescribeAutoScalingGroups").then(|| query_error(403, "AccessDenied"))
    });
    let stop_all = world.change(|_, model| {
        let groups = model.cloud.groups.iter_mut();
        groups.for_each(|group| group.instances.clear());
        Ok(())
    });
    stop_all.unwrap();
    let ran = world.json("check").says("migration-unfinished");
    ran.never_says(DETACHED);
}

#[test]
fn another_load_balancer_with_a_shorter_name_does_not_hide_detach() {
    let mut world = kept(HOSTED);
    apply(&mut world, "switch");
    apply(&mut world, "detach");
    for name in ["api", "api-demo"] {
        for group in &mut world.aws.state().groups {
            group.load_balancers = vec![name.into()];
        }
        world.json("check").says(DETACHED);
    }
}

#[test]
fn a_wait_for_the_nlb_fails_while_a_target_is_still_starting() {
    for scenario in [HOSTED, GOSSIP] {
        let world = kept(scenario);
        let set_target = |state| {
            let mut aws = world.aws.state();
            let nlb = aws.balancers.iter_mut().find(|one| one.is_network);
            nlb.unwrap().target_groups.as_mut().unwrap()[0].health[0].1 = state;
        };
        set_target("initial");
        let ran = world.json("fix --yes --wait 1ms").exits(2);
        ran.says("has not been seen to serve yet");
        set_target("healthy");
        world.json("fix --yes --wait 1ms").exits(0);
    }
}
