//! What was not seen is not done, what AWS shows is known, and nothing is guessed.

use super::points::*;
use crate::support::aws::query_error;
use crate::support::model::kops::TO_NO_DNS;
use crate::support::{World, play};

/// The apply of `keep` has just ended.
fn starting(scenario: &[&str]) -> World {
    let mut world = edited(scenario);
    world.kopsan("prepare --classic keep").exits(0);
    world.take("terraform apply").unwrap();
    world
}

#[test]
fn where_the_nlb_was_not_seen_the_steps_end_with_the_wait_for_it() {
    let world = kept(&[GOSSIP]);
    for flag in ["--offline", "--no-aws"] {
        let ran = world.json(&format!("check {flag}")).exits(0);
        assert_eq!(status(&ran, "nlb-serves"), "unknown");
        assert_eq!(ran.next_steps()[0], "kopsan check --wait 15m");
        assert_eq!(ids(&ran), ["wait-for-nlb", "check-again"]);
    }
    deny(&world, &["DescribeTargetHealthV2"]);
    assert_eq!(ids(&world.json("check")), ["read-source"]);
    world
        .json("check --wait 1ms")
        .exits(1)
        .says("DescribeTargetHealth");
}

#[test]
fn no_worker_is_replaced_until_every_target_group_has_a_healthy_target() {
    let mut world = starting(&[GOSSIP]);
    let before = world.kubeconfig();
    // First no target is healthy, and the NLB fails open. Then only kops-controller's are not.
    for _ in 0..2 {
        let ran = world.json("check").exits(0).says("0 of 3 on port 3988");
        assert_eq!(ids(&ran), ["wait-for-nlb", "check-again"]);
        for words in ["check --wait 1ms", "fix --yes --wait 1ms"] {
            world
                .json(words)
                .exits(2)
                .says("has not been seen to serve yet");
        }
        assert_eq!(world.kubeconfig(), before);
        let pass = world.change(|world, model| {
            model.let_a_minute_pass(&world.cluster);
            Ok(())
        });
        pass.unwrap();
    }
    assert_eq!(
        ids(&world.json("check --wait 1ms --strict").exits(0))[0],
        "roll-workers"
    );
}

#[test]
fn a_wait_does_not_end_well_because_aws_fails_in_the_middle_of_it() {
    for failing in [
        "DescribeLoadBalancersV2",
        "DescribeTagsV2",
        "DescribeTargetGroupsV2",
        "DescribeTargetHealthV2",
    ] {
        for (words, has_folder) in [
            ("check", true),
            ("check demo.k8s.local", false),
            ("fix --yes", true),
        ] {
            let world = starting(&[GOSSIP, REMOTE]);
            if !has_folder {
                std::fs::remove_dir_all(world.path("work")).unwrap();
                std::fs::create_dir(world.path("work")).unwrap();
            }
            let (before, mut looks) = (world.kubeconfig(), 0);
            world.aws.script(move |action, _, _| {
                looks += usize::from(action == "DescribeLoadBalancersV2");
                (action == failing && looks > 1).then(|| query_error(403, "ExpiredToken"))
            });
            world.json(&format!("{words} --wait 10m")).exits(1);
            assert_eq!(world.kubeconfig(), before);
        }
    }
}

#[test]
fn an_internal_nlb_that_aws_shows_healthy_is_not_waited_for() {
    let world = kept(&[INTERNAL]);
    let before = world.kubeconfig();
    for words in ["check --wait 1ms", "fix --yes --wait 1ms"] {
        let ran = world.json(words).exits(0);
        assert_eq!(ids(&ran)[0], "roll-workers", "{ran}");
    }
    assert_eq!(world.kubeconfig(), before);
}

#[test]
fn a_new_image_long_after_gossip_is_rolled_out_in_kopss_order() {
    let mut world =
        World::new("kops: 1.36.2, control_plane: 3, class: Network, dns: None, shared_vpc: true");
    play(&mut world, "new-image");
    let ran = world.json("check").exits(0).never_says("ossip");
    assert_eq!(ids(&ran), ["roll-control-plane", "roll-workers"]);
    assert!(ran.cluster()["migration"].is_null());
}

#[test]
fn a_new_image_in_the_middle_reopens_the_control_planes_roll_only_before_detach() {
    let mut world = rolled(&[GOSSIP]);
    play(&mut world, "new-image");
    let ran = world.json("check");
    assert_eq!(ids(&ran)[1..3], ["roll-control-plane", "roll-workers"]);
    assert_eq!(status(&ran, "roll-workers"), "not-needed");

    let mut world = rolled(&[GOSSIP]);
    play(&mut world, "kopsan fix");
    apply(&mut world, "detach");
    play(&mut world, "new-image");
    assert_eq!(
        world.json("check").cluster()["migration"]["next"],
        "wait-for-clients"
    );
    world.kopsan("prepare --classic delete").exits(0);
    gate(&mut world, "").exits(0);
}

#[test]
fn workers_that_are_replaced_are_not_asked_for_again() {
    let mut world = kept(&[GOSSIP]);
    roll(&mut world, "node");
    let ran = world.json("check");
    assert!(!ids(&ran).contains(&"roll-workers".into()), "{ran}");
    assert_eq!(status(&ran, "roll-workers"), "done");
}

#[test]
fn workers_that_a_new_control_plane_has_cut_off_are_the_next_step() {
    let mut world = kept(&[GOSSIP]);
    play(
        &mut world,
        "kops rolling-update cluster --instance-group-roles=control-plane --cloudonly --yes",
    );
    assert_eq!(ids(&world.json("check"))[0], "roll-workers");
    follow(&mut world);
}

#[test]
fn a_name_that_fix_has_added_does_not_pass_for_a_new_control_plane() {
    let mut world = kept(&[GOSSIP]);
    play(&mut world, "kopsan fix --via ssh");
    assert_eq!(status(&world.json("check"), "roll-workers"), "due");
}

#[test]
fn behind_an_nlb_gossip_is_left_only_once_every_worker_has_its_addresses() {
    let mut world = World::new(&format!(
        "kops: 1.36.2, control_plane: 3, class: Network, shared_vpc: true, {GOSSIP}"
    ));
    play(&mut world, "new-image");
    roll(&mut world, "control-plane");
    play(&mut world, &format!("kops edit cluster {TO_NO_DNS}"));
    assert_eq!(
        ids(&world.json("check"))[..3],
        ["roll-all", "render", "prepare"]
    );
}
