//! The Classic load balancer's traffic, from CloudWatch.

use ciborium::cbor;
use serde_json::{Value, json};

use super::points::{GOSSIP, detached, gate, rolled};
use crate::support::aws::{Point, cbor_error, cbor_reply};
use crate::support::http::Response;
use crate::support::{World, play};

const HOUR: i64 = 60;
const DAY: i64 = 24 * HOUR;
const IS_ATTACHED: (&str, i64, f64) = ("HealthyHostCount", 5, 3.0);
const A_BUSY_WEEK: [(&str, i64, f64); 7] = [
    IS_ATTACHED,
    ("RequestCount", 2, 4.0),
    ("RequestCount", 30, 200.0),
    ("RequestCount", 5 * HOUR + 30, 1000.0),
    ("RequestCount", 3 * DAY + 30, 5000.0),
    ("RequestCount", 6 * DAY + 30, 1.0),
    ("RequestCount", 8 * DAY, 70_000.0),
];

/// Each is a metric, how many minutes ago it was, and its value.
pub fn record(world: &World, points: &[(&'static str, i64, f64)]) {
    let mut aws = world.aws.state();
    let classic = aws.balancers.iter().filter(|one| !one.is_network);
    let of_one = |balancer: String| {
        (points.iter()).map(move |&(metric, minutes_ago, value)| Point {
            balancer: balancer.clone(),
            metric,
            minutes_ago,
            value,
        })
    };
    aws.points = classic
        .map(|one| one.name.clone())
        .flat_map(of_one)
        .collect();
}

fn traffic(world: &World) -> Value {
    world.json("migrate").exits(0).cluster()["migration"]["traffic"].take()
}

fn counts(traffic: &Value) -> Value {
    Value::from_iter(
        ["last_hour", "last_day", "last_week"].map(|key| traffic["connections"][key].clone()),
    )
}

#[test]
fn the_hour_the_day_and_the_week_are_counted_over_any_number_of_pages() {
    let world = rolled(&[GOSSIP]);
    record(&world, &A_BUSY_WEEK);
    for (points_per_page, calls) in [(100_800, 2), (1, 5 + 2)] {
        world.aws.state().points_per_page = points_per_page;
        world.aws.state().calls.clear();
        let traffic = traffic(&world);
        assert_eq!(
            (&traffic["status"], counts(&traffic)),
            (&json!("active"), json!([204, 1204, 6205]))
        );
        assert_eq!(world.aws.calls("GetMetricData").len(), calls);
    }
    let chart = format!(
        "7 days ago {}▁{}█{}▂▁ now",
        "·".repeat(5),
        "·".repeat(17),
        "·".repeat(16)
    );
    let screen = world.kopsan("migrate").says(&chart).says("access logs");
    let last =
        regex::Regex::new("Classic: 1,204 connections in 24 h, the last [23] min ago").unwrap();
    assert!(last.is_match(&screen.stdout), "{screen}");
}

#[test]
fn idle_is_told_from_no_data_and_from_a_long_connection() {
    let world = rolled(&[GOSSIP]);
    let watch = ("EstimatedALBActiveConnectionCount", 5, 2.0);
    for (points, status, words) in [
        (&[][..], "no-data", "Classic: no data"),
        (&[IS_ATTACHED], "idle", "Classic: idle for 7 days"),
        (
            &[IS_ATTACHED, ("RequestCount", 5, 0.0)],
            "idle",
            "Classic: idle for 7 days",
        ),
        (
            &[IS_ATTACHED, watch],
            "active",
            "Classic: about 2 connections open",
        ),
    ] {
        record(&world, points);
        assert_eq!(traffic(&world)["status"], status);
        let screen = world.kopsan("migrate").says(words);
        assert_eq!(screen.stdout.contains("access logs"), status == "active");
    }
}

#[test]
fn after_detach_the_attempts_are_shown_and_never_block_delete() {
    let world = detached(&[GOSSIP]);
    let before = [
        ("HealthyHostCount", DAY, 3.0),
        ("RequestCount", DAY, 9.0),
        ("SpilloverCount", 3 * DAY, 50.0),
    ];
    record(&world, &before);
    world
        .kopsan("migrate")
        .says("Classic: no attempt since detach");
    record(
        &world,
        &[
            &before[..],
            &[
                ("SurgeQueueLength", 5 * HOUR, 2.0),
                ("SpilloverCount", 10, 5.0),
            ],
        ]
        .concat(),
    );
    assert_eq!(traffic(&world)["connections"]["attempts"], 7);
    world
        .kopsan("migrate --to delete")
        .exits(0)
        .says("at least 7 attempts since detach");
}

#[test]
fn where_cloudwatch_fails_the_traffic_is_unknown_and_nothing_else_changes() {
    let mut world = rolled(&[GOSSIP]);
    play(&mut world, "kopsan fix");
    record(&world, &A_BUSY_WEEK);
    world.aws.state().points_per_page = 3;
    let but_traffic = |words: &str| {
        let mut cluster = world.json(words).exits(0).cluster();
        let traffic = cluster["migration"]["traffic"].take();
        (cluster, traffic)
    };
    let commands = ["migrate --strict", "migrate --all"];
    let healthy = commands.map(|words| but_traffic(words).0);
    let forbidden = || {
        let result = cbor!({"MetricDataResults" => [{"Id" => "q0", "StatusCode" => "Forbidden"}]});
        cbor_reply(200, &result.unwrap())
    };
    let cut_short = || {
        Response::new(200, *b"\xa1\x71MetricDataResults\x84").with("smithy-protocol", "rpc-v2-cbor")
    };
    type Answer = fn() -> Response;
    let faults: [(Answer, bool, &str); 6] = [
        (
            || cbor_error(403, "AccessDeniedException"),
            false,
            "need cloudwatch:GetMetricData",
        ),
        (
            || cbor_error(400, "ThrottlingException"),
            false,
            "throttling",
        ),
        (
            || cbor_error(403, "AccessDeniedException"),
            true,
            "need cloudwatch:GetMetricData",
        ),
        (
            || cbor_reply(200, &ciborium::Value::Map(Vec::new())),
            true,
            "answered a query with",
        ),
        (forbidden, false, "Forbidden"),
        (cut_short, false, "cloudwatch:GetMetricData"),
    ];
    for (fault, spares_first_page, why) in faults {
        world.aws.script(move |action, request, _| {
            let is_later = memchr::memmem::find(&request.body, b"NextToken").is_some();
            (action == "GetMetricData" && (is_later || !spares_first_page)).then(fault)
        });
        for (words, healthy) in commands.iter().zip(&healthy) {
            let (cluster, traffic) = but_traffic(words);
            assert_eq!((&cluster, &traffic["status"]), (healthy, &json!("unknown")));
            assert!(
                traffic["detail"].as_str().unwrap().contains(why),
                "{traffic}"
            );
        }
    }
}

#[test]
fn a_call_that_is_throttled_once_is_made_again() {
    let world = rolled(&[GOSSIP]);
    record(&world, &A_BUSY_WEEK);
    let mut throttled = Some(cbor_error(400, "ThrottlingException"));
    world
        .aws
        .script(move |action, _, _| throttled.take_if(|_| action == "GetMetricData"));
    assert_eq!(counts(&traffic(&world)), json!([204, 1204, 6205]));
}

#[test]
fn only_migrate_and_the_gate_pay_for_metrics() {
    let mut world = rolled(&[GOSSIP]);
    record(&world, &A_BUSY_WEEK);
    for words in ["check", "check --all", "plan", "fix --yes", "endpoint"] {
        world.kopsan(words);
    }
    assert!(world.aws.calls("GetMetricData").is_empty());
    world.kopsan("migrate --to detach").exits(0);
    let gate = gate(&mut world, "").exits(0);
    assert_eq!(
        counts(&gate.cluster()["migration"]["traffic"]),
        json!([204, 1204, 6205])
    );
    world
        .kopsan("check --terraform ~/plan.json")
        .says("1,204 in 24 h");
}
