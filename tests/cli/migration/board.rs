//! `migrate --all`, and the columns of `check --all` in the middle of a migration.

use std::time::Duration;

use super::points::{GOSSIP, HOSTED, deny, detached, follow, kept, rolled};
use super::traffic::record;
use crate::support::aws::ACCOUNT;
use crate::support::{World, fleet, snapshot};

/// The cells of the cluster's row, from the third on.
fn row(world: &World, command: &str) -> String {
    let ran = world.kopsan(&format!("{command} --all"));
    let line = ran
        .stdout
        .lines()
        .find(|line| line.starts_with("demo.") && line.contains("  "));
    let cells = line
        .unwrap_or_else(|| panic!("{ran}"))
        .split("  ")
        .map(str::trim)
        .filter(|cell| !cell.is_empty());
    Vec::from_iter(cells.skip(2)).join(" | ")
}

fn without_folder(world: World) -> World {
    std::fs::remove_dir_all(world.path("work")).unwrap();
    std::fs::create_dir(world.path("work")).unwrap();
    world
}

#[test]
fn each_point_of_a_migration_has_a_row_of_its_own_with_no_folder() {
    let start = |more| World::new(&format!("kops: 1.36.2, control_plane: 3, {GOSSIP}, {more}"));
    let mut finished = start("");
    follow(&mut finished);
    let blind = kept(&[GOSSIP]);
    deny(&blind, &["DescribeAutoScalingGroups"]);
    let worlds = [
        start(""),
        start("control_plane: 1"),
        kept(&[GOSSIP]),
        blind,
        rolled(&[HOSTED]),
        detached(&[GOSSIP]),
        finished,
    ];
    let rows = worlds.map(without_folder).map(|world| {
        record(
            &world,
            &[
                ("HealthyHostCount", 200, 3.0),
                ("RequestCount", 200, 1204.0),
            ],
        );
        let before = snapshot(world.path(""));
        let rows = [row(&world, "migrate"), row(&world, "check")];
        assert!(snapshot(world.path("")) == before);
        rows
    });
    let [board, check] =
        [0, 1].map(|which| rows.each_ref().map(|both| both[which].as_str()).join("\n"));
    insta::assert_snapshot!("board", board);
    insta::assert_snapshot!("check", check);
}

#[test]
fn the_board_is_in_json_markdown_and_metrics_too() {
    let world = without_folder(kept(&[GOSSIP]));
    world
        .kopsan("migrate --all")
        .exits(0)
        .says("Not safe to stop before the workers are replaced: demo.k8s.local.");
    let migration = world.json("migrate --all").cluster()["migration"].take();
    let fields = ["leaves", "next", "pauses", "workers", "control_plane"]
        .map(|key| migration[key].to_string());
    assert_eq!(
        fields,
        [
            r#"["gossip","classic"]"#,
            r#""roll-workers""#,
            "[]",
            r#"{"old":2,"total":2}"#,
            r#"{"old":3,"total":3}"#
        ]
    );
    let markdown = format!(
        "| demo.k8s.local | {ACCOUNT} | gossip+classic | roll-workers | 5 of 5 | no | no data |"
    );
    world
        .kopsan("migrate --all --output markdown")
        .says(&markdown);
    let metric = format!(
        "kopsan_migration_phase{{cluster=\"demo.k8s.local\",account=\"{ACCOUNT}\",phase=\"roll-workers\"}} 1\n"
    );
    for command in ["migrate", "check"] {
        world
            .kopsan(&format!("{command} --all --output prometheus"))
            .says(&metric);
    }
    for flag in ["--yes", "--to keep"] {
        world.kopsan(&format!("migrate --all {flag}")).exits(1);
    }
}

#[test]
fn a_cluster_that_is_only_in_the_kubeconfig_gets_no_account() {
    let world = World::new("s3: true");
    world.edit_kubeconfig(
        "   # not kops's",
        "\n    tls-server-name: api.internal.far.example.com",
    );
    let report = world.json("check --all").report();
    let accounts = report["clusters"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| one["identity"]["account"].as_str());
    assert_eq!(Vec::from_iter(accounts), [Some(ACCOUNT), None]);
}

#[test]
fn two_hundred_clusters_take_at_most_five_calls_to_cloudwatch() {
    let world = fleet(200, Duration::ZERO);
    record(&world, &[("HealthyHostCount", 5, 3.0)]);
    let mut busy = world.aws.state().points[150].clone();
    (busy.metric, busy.value) = ("RequestCount", 7.0);
    world.aws.state().points.push(busy);
    let report = world.json("migrate --all --timeout 2m").report();
    let clusters = report["clusters"].as_array().unwrap();
    let days = clusters
        .iter()
        .map(|one| one["migration"]["traffic"]["connections"]["last_day"].as_u64());
    assert_eq!(
        Vec::from_iter(days),
        Vec::from_iter((0..200).map(|n| Some(if n == 150 { 7 } else { 0 })))
    );
    assert!(world.aws.calls("GetMetricData").len() <= 5);
}
