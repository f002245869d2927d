//! How far a migration has got, as `check` and `fix` tell it from what they can read.

use super::points::*;
use crate::support::aws::query_error;

const DETACHED: &str = "is detached from the control plane";

#[test]
fn detach_is_seen_with_neither_the_state_nor_the_groups() {
    for denied in [
        &["DescribeAutoScalingGroups"][..],
        &["DescribeAutoScalingGroups", "DescribeTargetHealthV2"],
    ] {
        let mut world = kept(&[HOSTED, REMOTE]);
        world.aws.script(move |action, _, _| {
            (denied.contains(&action)).then(|| query_error(403, "AccessDenied"))
        });
        apply(&mut world, "switch");
        world.json("check").never_says(DETACHED);
        apply(&mut world, "detach");
        let ran = world.json("check").says(DETACHED);
        assert_eq!(ran.cluster()["migration"]["stage"], "detach");
    }
}

#[test]
fn a_control_plane_that_is_down_is_not_taken_for_detached() {
    let mut world = kept(&[HOSTED, REMOTE]);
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
    let mut world = kept(&[HOSTED]);
    apply(&mut world, "switch");
    apply(&mut world, "detach");
    for name in ["api", "api-demo"] {
        for group in &mut world.aws.state().groups {
            group.load_balancers = vec![name.into()];
        }
        world.json("check").says(DETACHED);
    }
}
