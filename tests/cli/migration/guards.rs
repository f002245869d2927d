//! What the files of `prepare` stop, and what `prepare` refuses. The lab asks OpenTofu the same.

use super::points::*;
use crate::support::model::kops::{TO_NLB, TO_NO_DNS};
use crate::support::{Step, World, play, read, write};

const CLASSIC: &str = "resource \"aws_elb\" \"api-demo-k8s-local\"";
const GROUP: &str = "resource \"aws_autoscaling_group\" \"master-a-demo-k8s-local\" {\n";

fn give_up(world: &mut World) {
    play(
        world,
        "kops edit cluster --set spec.api.loadBalancer.class=Classic --set spec.topology.dns.type=Public",
    );
    play(world, "kops update cluster");
}

#[test]
fn public_dns_on_kops_1_25_gets_the_guard_too() {
    let absent = "kops: 1.25.4, rendered: absent, applied: absent, served: [{lb: false}]";
    let mut world = edited(&[HOSTED, REMOTE, absent]);
    world.kopsan("prepare").exits(0);
    assert!(world.plan().unwrap_err().contains("prevent_destroy"));
}

#[test]
fn an_override_of_the_old_load_balancer_does_not_lift_the_guard() {
    let mut world = edited(&[GOSSIP, REMOTE]);
    let own = world.path("work/own_override.tf");
    write(&own, format!("{CLASSIC} {{\n  idle_timeout = 600\n}}\n"));
    world.kopsan("prepare").exits(0);
    assert!(world.plan().unwrap_err().contains("prevent_destroy"));
    for line in ["lifecycle { prevent_destroy = false }", "count = 0"] {
        write(&own, format!("{CLASSIC} {{\n  {line}\n}}\n"));
        for words in ["prepare", "prepare --check", "prepare --classic keep"] {
            world.kopsan(words).exits(1).says("own_override.tf");
        }
    }
}

#[test]
fn what_prepare_does_not_understand_at_a_stage_is_a_refusal() {
    let external = "load_balancers = [\"api-demo-k8s-local-7ig276\"]\n";
    for (file, text, says) in [
        (
            "kubernetes.tf",
            format!("{GROUP}{external}"),
            "externalLoadBalancers",
        ),
        (
            "kubernetes.tf",
            format!("{GROUP}load_balancers = var.own\n"),
            "is computed",
        ),
        (
            "own_override.tf",
            format!("{GROUP}lifecycle {{ ignore_changes = [load_balancers] }}\n}}\n"),
            "ignore_changes",
        ),
        ("own.tf", format!("{CLASSIC} {{}}\n"), "a file of your own"),
    ] {
        let world = kept(&[GOSSIP]);
        let (path, before) = (
            world.path("work").join(file),
            read(world.path("work/kopsan.tf")),
        );
        let source = std::fs::read_to_string(&path).unwrap_or(GROUP.into());
        write(path, source.replace(GROUP, &text));
        world.kopsan("prepare").exits(1).says(says);
        assert_eq!(read(world.path("work/kopsan.tf")), before);
    }
}

#[test]
fn files_that_are_made_anew_take_the_applied_stage_or_are_reported() {
    for (state, code) in [("state: lb", 0), (REMOTE, 2)] {
        let mut world = rolled(&[GOSSIP, state]);
        play(&mut world, "kopsan fix");
        apply(&mut world, "detach");
        prepare_afresh(&world, "").exits(0);
        let first = world.json("check").exits(code).next_steps().remove(0);
        assert_eq!(
            first,
            if code == 0 {
                "watch-for-clients"
            } else {
                "kopsan prepare --classic detach"
            }
        );
    }
}

#[test]
fn after_delete_the_files_stay_current_and_the_next_ones_have_no_stage() {
    let mut world = rolled(&[HOSTED]);
    ["switch", "detach", "delete"]
        .into_iter()
        .for_each(|stage| apply(&mut world, stage));
    assert_eq!(
        world
            .json("prepare --check")
            .exits(0)
            .stdout
            .matches("\"delete\"")
            .count(),
        1
    );
    play(&mut world, "kops update cluster");
    world.json("prepare").exits(0).never_says("\"classic\"");
}

#[test]
fn giving_up_leaves_no_deleted_target_group_on_the_groups() {
    for state in ["state: lb", REMOTE] {
        let mut world = kept(&[GOSSIP, state]);
        give_up(&mut world);
        world.kopsan("prepare").exits(0).says("destroys the NLB");
        let ran = gate(&mut world, "").finds(&["lb-will-change"]);
        assert_eq!(ids(&ran)[0], "confirm-plan");
        play(&mut world, "terraform apply");
        let cluster = world.cluster.clone();
        assert_eq!(world.model().faults(&cluster), [""; 0]);
    }
}

#[test]
fn after_a_render_that_gives_up_the_way_on_still_replaces_the_workers_first() {
    let mut world = kept(&[GOSSIP]);
    give_up(&mut world);
    assert_eq!(follow(&mut world), []);
}

#[test]
fn after_a_render_that_gives_up_workers_that_are_cut_off_are_replaced_undrained() {
    let mut world = kept(&[GOSSIP]);
    give_up(&mut world);
    play(
        &mut world,
        "kops rolling-update cluster --instance-group-roles=control-plane --cloudonly --yes",
    );
    follow(&mut world);
}

#[test]
fn after_an_early_detach_and_a_render_that_gives_up_the_steps_lead_on() {
    for scenario in [GOSSIP, INTERNAL] {
        let mut world = kept(&[scenario]);
        apply(&mut world, "detach");
        give_up(&mut world);
        let now = Step::now(&world.json("migrate").exits(2).cluster());
        assert_eq!(now.last().unwrap().id, "edit-spec");
        follow(&mut world);
    }
}

#[test]
fn a_second_attempt_that_fails_and_is_given_up_replaces_the_control_plane_first() {
    let mut world = kept(&[GOSSIP]);
    play(
        &mut world,
        "kops rolling-update cluster --instance-group-roles=control-plane --cloudonly --yes",
    );
    give_up(&mut world);
    for command in [
        "kopsan prepare",
        "terraform apply",
        &format!("kops edit cluster {TO_NLB} {TO_NO_DNS}"),
        "kops update cluster",
        "kopsan prepare",
    ] {
        play(&mut world, command);
    }
    fail_at_nlb(&mut world);
    give_up(&mut world);
    follow(&mut world);
}

#[test]
fn once_it_is_given_up_migrate_names_the_roll_that_brings_gossip_back() {
    for (role, step) in [
        ("control-plane", "roll-control-plane"),
        ("node", "roll-workers"),
    ] {
        let mut world = kept(&[GOSSIP]);
        let roll =
            format!("kops rolling-update cluster --instance-group-roles={role} --cloudonly --yes");
        play(&mut world, &roll);
        give_up(&mut world);
        play(&mut world, "kopsan prepare");
        play(&mut world, "terraform apply");
        let now = Step::now(&world.json("migrate").exits(2).cluster());
        assert!(now.iter().any(|one| one.id == step), "{now:?}");
        follow(&mut world);
    }
}

#[test]
fn giving_up_is_not_advised_once_a_node_is_replaced() {
    let mut world = kept(&[GOSSIP]);
    roll(&mut world, "node");
    give_up(&mut world);
    world.kopsan("prepare").exits(0);
    assert_eq!(ids(&gate(&mut world, "").exits(2))[0], "keep-nlb");
}

#[test]
fn target_groups_that_a_fresh_folder_would_leave_are_found_before_and_after_the_apply() {
    let mut world = kept(&[GOSSIP, REMOTE]);
    give_up(&mut world);
    prepare_afresh(&world, "").exits(0);
    gate(&mut world, "--allow lb-will-change").finds(&["lb-still-attached"]);
    play(&mut world, "terraform apply");
    let ran = world.json("check").finds(&["lb-still-attached"]);
    assert!(
        ran.next_steps()[0].contains("detach-load-balancer-target-groups"),
        "{ran}"
    );
    follow(&mut world);
}

#[test]
fn a_classic_load_balancer_that_was_deleted_by_hand_is_found_and_got_over() {
    for (stages, state) in [
        (&[][..], "state: lb"),
        (&["switch", "detach"], "state: lb"),
        (&["switch", "detach"], REMOTE),
    ] {
        let mut world = rolled(&[HOSTED, state]);
        stages.iter().for_each(|stage| apply(&mut world, stage));
        let delete = world.change(|_, model| {
            model.cloud.balancers.retain(|one| one.is_network);
            Ok(())
        });
        delete.unwrap();
        world.plan().unwrap_err();
        assert!(
            world
                .json("check")
                .exits(2)
                .findings()
                .contains(&"prepare-stale".into())
        );
        follow(&mut world);
        world.plan().unwrap();
    }
}

#[test]
fn a_classic_load_balancer_of_your_own_has_no_stages() {
    let mut world = World::new(&format!("kops: 1.36.2, control_plane: 3, {HOSTED}"));
    play(&mut world, &format!("kops edit cluster {TO_NLB}"));
    play(&mut world, "kops update cluster");
    write(
        world.path("work/own.tf"),
        format!("{} {{}}\n", CLASSIC.replace("k8s-local", "example-com")),
    );
    let ran = world.json("check").never_says("--classic");
    assert_eq!(
        ["detach", "delete"].map(|phase| status(&ran, phase)),
        ["not-needed"; 2]
    );
}
