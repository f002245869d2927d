//! `migrate` on one cluster: what it shows, what it writes, and what it refuses.

use super::points::{
    GOSSIP, HOSTED, INTERNAL, REMOTE, apply, deny, detached, edited, kept, roll, rolled,
    stage_in_files,
};
use crate::support::{Ran, Step, World, play, snapshot};

fn now(ran: &Ran) -> Vec<String> {
    Vec::from_iter(Step::now(&ran.cluster()).iter().map(Step::line))
}

fn now_ids(ran: &Ran) -> Vec<String> {
    Vec::from_iter(Step::now(&ran.cluster()).into_iter().map(|step| step.id))
}

/// The cluster after its `keep` apply, before any target is healthy.
fn starting(scenario: &[&str]) -> World {
    let mut world = edited(scenario);
    world.take("kopsan migrate --to keep").unwrap();
    world.take("terraform apply").unwrap();
    world
}

#[test]
fn the_screen_has_each_phase_with_its_evidence_and_no_later_command() {
    let world = kept(&[GOSSIP, "s3: true"]);
    insta::assert_snapshot!("screen", world.kopsan("migrate").exits(0).stdout);
}

#[test]
fn its_json_is_that_of_check_with_the_whole_list() {
    for world in [kept(&[GOSSIP]), rolled(&[HOSTED]), World::broken("")] {
        let [check, migrate] = ["check", "migrate"].map(|verb| world.json(verb).cluster());
        for key in ["findings", "next_steps", "views"] {
            assert_eq!(check[key], migrate[key]);
        }
        assert_eq!(check["migration"]["phases"], migrate["migration"]["phases"]);
    }
    let check = kept(&[GOSSIP]).json("check");
    assert!(
        check
            .next_steps()
            .contains(&"kopsan prepare --classic delete".to_owned())
    );
}

#[test]
fn the_text_of_check_points_to_migrate() {
    for world in [
        World::new("kops: 1.36.2, control_plane: 3"),
        kept(&[GOSSIP]),
        detached(&[HOSTED]),
    ] {
        let check = world.kopsan("check").exits(0).says("kopsan migrate\n");
        check.never_says("--classic").never_says("rolling-update");
    }
}

#[test]
fn with_no_terminal_and_no_yes_it_only_shows() {
    for (world, next) in [
        (edited(&[GOSSIP]), "kopsan migrate --to keep"),
        (rolled(&[HOSTED]), "kopsan migrate --to switch"),
        (rolled(&[GOSSIP]), "kopsan migrate --yes"),
    ] {
        let before = snapshot(world.path(""));
        assert_eq!(now(&world.json("migrate")), [next]);
        assert!(snapshot(world.path("")) == before);
    }
}

#[test]
fn yes_takes_kopsans_own_steps_and_never_reaches_detach_or_delete() {
    let mut world = edited(&[HOSTED, "server: lb"]);
    let insist = |world: &World| {
        (0..3).for_each(|_| drop(world.kopsan("migrate --yes").exits(0)));
        stage_in_files(world).unwrap()
    };
    let original = world.kubeconfig();
    assert_eq!(insist(&world), "keep");
    play(&mut world, "terraform apply");
    assert_eq!(insist(&world), "keep");
    roll(&mut world, "control-plane");
    assert_eq!(insist(&world), "switch");
    assert_eq!(world.kubeconfig(), original);
    play(&mut world, "terraform apply");
    assert_eq!(insist(&world), "switch");
    let nlb = world.nlb_host();
    assert!(world.kubeconfig().contains(&nlb));

    world.kopsan("undo --yes").exits(0);
    assert_eq!(world.kubeconfig(), original);
    world.kopsan("migrate --to detach").exits(0);
    assert_eq!(insist(&world), "detach");
    play(&mut world, "terraform apply");
    assert_eq!(insist(&world), "detach");
    assert!(world.model().is_working(crate::support::model::KUBECTL));
}

#[test]
fn yes_repairs_no_certificate() {
    let world = World::broken("");
    let files = world.files();
    world.kopsan("migrate --yes").exits(2).says("kopsan fix");
    assert_eq!(world.files(), files);
}

#[test]
fn a_stage_that_is_too_early_is_refused_and_nothing_is_written() {
    let unedited = World::new("kops: 1.36.2, control_plane: 3");
    for (world, stage, phase) in [
        (unedited, "keep", "edit-spec"),
        (edited(&[GOSSIP]), "detach", "keep"),
        (edited(&[HOSTED, REMOTE]), "switch", "keep"),
        (starting(&[HOSTED]), "switch", "nlb-serves"),
        (kept(&[GOSSIP, REMOTE]), "detach", "roll-workers"),
        (kept(&[HOSTED]), "switch", "roll-control-plane"),
        (rolled(&[HOSTED]), "detach", "switch"),
        (rolled(&[GOSSIP, REMOTE]), "delete", "detach"),
    ] {
        let before = snapshot(world.path(""));
        let flags = "--yes --allow stage-too-early,stage-unverified";
        let ran = world
            .json(&format!("migrate --to {stage} {flags}"))
            .exits(2);
        let refusal = ran.cluster()["refusals"][0].take();
        assert!(
            refusal
                .as_str()
                .unwrap()
                .contains(&format!("phase {phase} ")),
            "{ran}"
        );
        assert!(snapshot(world.path("")) == before, "{stage}");
    }
}

#[test]
fn a_phase_that_is_unknown_is_exit_1_and_names_what_to_grant() {
    for (denied, flags, remedy) in [
        (
            &["DescribeAutoScalingGroups"][..],
            "",
            "autoscaling:DescribeAutoScalingGroups",
        ),
        (&["DescribeTargetHealthV2"], "", "DescribeTargetHealth"),
        (&[], "--no-aws", "AWS"),
        (&[], "--offline", "AWS"),
    ] {
        let world = rolled(&[GOSSIP]);
        deny(&world, denied);
        let before = snapshot(world.path(""));
        for asked in ["", "--yes", "--to detach"] {
            let ran = world.kopsan(&format!("migrate {flags} {asked}"));
            ran.exits(1).says(remedy).never_says("--to detach");
        }
        assert!(snapshot(world.path("")) == before);
    }
}

#[test]
fn an_earlier_stage_is_the_way_back_even_where_nothing_can_be_seen() {
    let mut world = detached(&[GOSSIP]);
    deny(
        &world,
        &["DescribeAutoScalingGroups", "DescribeTargetHealthV2"],
    );
    let back = world.json("migrate --to switch").exits(0);
    assert_eq!(now(&back), ["terraform apply"]);
    play(&mut world, "terraform apply");
    let mut groups = world.model().cloud.groups.iter();
    assert!(groups.any(|group| !group.load_balancers.is_empty()));
}

#[test]
fn without_a_folder_it_shows_and_writes_nothing() {
    let world = rolled(&[GOSSIP]);
    std::fs::remove_dir_all(world.path("work")).unwrap();
    std::fs::create_dir(world.path("work")).unwrap();
    let ran = world.json("migrate demo.k8s.local").exits(0);
    assert_eq!(ran.cluster()["migration"]["next"], "move-clients");
    world
        .kopsan("migrate demo.k8s.local --to detach")
        .exits(2)
        .says("--terraform");
    assert!(snapshot(world.path("work")).is_empty());
}

#[test]
fn an_internal_nlb_needs_no_route_from_a_runner() {
    let world = rolled(&[INTERNAL]);
    world.set("KUBECONFIG", "none");
    world.json("migrate --to detach").exits(0).finds(&[]);
    assert_eq!(stage_in_files(&world).unwrap(), "detach");
}

#[test]
fn a_cluster_with_nothing_to_migrate_says_so_and_takes_no_stage() {
    let world = World::new("kops: 1.36.2, cluster: demo.example.com, class: Network, dns: None");
    world
        .kopsan("migrate --yes")
        .exits(0)
        .says("nothing to migrate");
    world.kopsan("migrate --to delete").exits(2);
    assert!(world.aws.calls("GetMetricData").is_empty());
    assert!(!world.path("work/kopsan.tf").exists());
}

#[test]
fn wait_shows_the_targets_and_ends_when_they_are_healthy() {
    let mut world = starting(&[GOSSIP]);
    let waited = world.kopsan("migrate --wait 1500ms").exits(2);
    assert!(
        waited
            .stderr
            .contains("nlb-serves, healthy targets: 0 of 3 on port 443"),
        "{waited}"
    );

    let starting = world.aws.state().balancers.clone();
    world.take("wait").unwrap();
    let healthy = std::mem::replace(&mut world.aws.state().balancers, starting);
    world.aws.script(move |action, _, state| {
        let looks = state.calls.iter().filter(|call| call.0 == action).count();
        if action == "DescribeAutoScalingGroups" && looks == 2 {
            state.balancers = healthy.clone();
        }
        None
    });
    world.aws.state().calls.clear();
    // The workers' roll has not begun, so no hour is spent on it.
    let ran = world.json("migrate --wait 1h").exits(0);
    assert_eq!(now_ids(&ran), ["roll-workers"]);
}

#[test]
fn wait_follows_a_roll_that_is_under_way() {
    let world = kept(&[GOSSIP]);
    world.aws.script(|action, _, state| {
        let workers = state
            .groups
            .iter_mut()
            .find(|one| one.name.starts_with("nodes"))?;
        let old = workers
            .instances
            .iter_mut()
            .find(|one| one.1 != workers.version)?;
        if action == "DescribeAutoScalingGroups" {
            old.1 = workers.version;
        }
        None
    });
    let ran = world
        .json("migrate --wait 1h")
        .exits(0)
        .says("roll-workers, 1 of 2 nodes are old");
    assert_eq!(ran.cluster()["migration"]["next"], "roll-control-plane");
}

#[test]
fn once_the_kubeconfig_has_moved_no_command_connects_to_the_classic_load_balancer() {
    for scenario in [GOSSIP, HOSTED] {
        let mut world = rolled(&[scenario]);
        world.kopsan("check");
        assert!(world.connections_to("Classic") > 0);
        apply(&mut world, "switch");
        play(&mut world, "kopsan migrate --yes");
        for stage in ["switch", "detach", "delete"] {
            let before = world.connections_to("Classic");
            world.kopsan(&format!("migrate --to {stage}")).exits(0);
            world.plan().unwrap();
            for kubeconfig in ["", "none"] {
                world.set("KUBECONFIG", kubeconfig);
                let commands = "migrate; migrate --all; check; check --all; check --terraform ~/plan.json; plan; fix --yes; endpoint";
                commands
                    .split("; ")
                    .for_each(|words| drop(world.kopsan(words).never_says("error: ")));
            }
            world.unset("KUBECONFIG");
            assert_eq!(
                world.connections_to("Classic"),
                before,
                "{scenario} {stage}"
            );
            play(&mut world, "terraform apply");
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn after_a_kill_at_any_write_the_next_run_leads_to_the_same_files() {
    let world = rolled(&[HOSTED]);
    let files = || {
        ["kopsan.tf", "kopsan_override.tf"]
            .map(|name| crate::support::read(world.path("work").join(name)))
    };
    world.kopsan("migrate --to switch").exits(0);
    let whole = files();
    for at in 1.. {
        world.kopsan("migrate --to keep").exits(0);
        let fault = crate::faults::disk::DiskFault {
            how: "kill",
            at,
            only: None,
        };
        if fault.run(&world, "migrate --yes").1.is_none() {
            return assert!(at > 4);
        }
        // Half of each stage is none, so it first goes back to the applied one.
        (0..2).for_each(|_| drop(world.kopsan("migrate --yes").exits(0)));
        assert_eq!(files(), whole, "killed at {at}");
    }
}
