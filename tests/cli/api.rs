//! "No errors" means that the credentials work, the API is ready and the workers have joined.

mod causes;
mod credentials;
mod failed_calls;
mod workers;

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::http::Response;
use crate::support::{Ran, World};

const NO_DNS: &str =
    "kops: 1.36.2, class: Network, dns: None, control_plane: 3, targets: [healthy]";

fn healthy() -> World {
    World::new(NO_DNS)
}

fn last_line(ran: &Ran) -> &str {
    ran.stdout.lines().last().unwrap_or_default()
}

#[track_caller]
fn ends_with(ran: Ran, words: &str) -> Ran {
    assert!(
        last_line(&ran).contains(words),
        "{words:?} is not in the last line of\n{ran}"
    );
    ran
}

fn forbid(world: &World, path: &'static str) {
    (world.api).script(move |request| (request.path == path).then(|| Response::new(403, "")));
}

#[test]
fn a_bare_no_errors_needs_all_three_to_be_seen() {
    let world = healthy();
    assert_eq!(
        last_line(&world.kopsan("check --strict").exits(0)),
        "No errors."
    );
    let paths = Vec::from_iter(world.api.state().calls.iter().map(|call| call.path.clone()));
    assert_eq!(paths, ["/readyz", "/api/v1/nodes"]);
    assert_eq!(world.json("check").source("api"), "read");

    let partly = |flags: &str, words| {
        let ran = world.kopsan(&format!("check --strict {flags}")).exits(0);
        ends_with(ran.says("No errors in what was checked."), words);
    };
    partly("--no-api", "was not checked: --no-api");
    partly("--offline", "was not checked: --offline");
    partly("--no-aws", "AWS did not list their instances");
    forbid(&world, "/api/v1/nodes");
    partly("", "may not list Nodes");
    forbid(&world, "/readyz");
    partly("", "may not read /readyz");
    std::fs::remove_file(world.kubeconfig_path()).unwrap();
    partly("", "no kubeconfig has an entry");
}

#[test]
fn a_fleet_says_of_how_many_clusters_it_did_not_see_all() {
    let world = healthy();
    world.kopsan("check --all").exits(0).never_says("not seen");
    ends_with(
        world.kopsan("check --all --no-api").exits(0),
        "In 1 of them, the API was not seen",
    );
}

#[test]
fn four_commands_ask_and_the_others_do_not() {
    let world = healthy();
    for (command, asks) in [
        ("check", true),
        ("fix", true),
        ("migrate", true),
        ("plan", false),
        ("endpoint", false),
        ("fix --no-api", false),
        ("migrate --no-api", false),
    ] {
        world.api.state().calls.clear();
        world.kopsan(command).exits(0);
        assert_eq!(!world.api.state().calls.is_empty(), asks, "{command}");
    }
}

#[test]
fn a_printed_command_repeats_the_flag() {
    for flag in ["--no-api", "--login"] {
        let ran = World::broken("").json(&format!("check {flag}"));
        assert_eq!(ran.next_steps()[0], format!("kopsan fix {flag}"));
    }
}

#[test]
fn a_broken_entry_is_asked_for_where_fix_would_point_it() {
    let world = World::broken("kops: 1.30.1, api: no-etcd");
    world.json("check").says("api-not-ready");
    let fixed = world.json("fix --yes").steps(&["edit-kubeconfig done"]);
    fixed.exits(2).says("api-not-ready");
}

#[test]
fn one_server_that_is_not_ready_is_told_from_all() {
    for (check, found) in [
        ("etcd", &["api-not-ready?"][..]),
        ("shutdown", &[]),
        ("poststarthook/rbac/bootstrap-roles", &[]),
    ] {
        let (world, turn) = (healthy(), AtomicUsize::new(0));
        world.api.script(move |_| {
            let failure = Response::new(500, format!("[-]{check} failed: reason withheld\n"));
            (turn.fetch_add(1, Ordering::Relaxed) == 0).then_some(failure)
        });
        world
            .json("check")
            .finds(found)
            .says("one of the API servers is not ready");
    }
}

#[test]
fn a_server_from_before_readyz_is_asked_for_healthz() {
    let world = World::new("");
    world.api.script(|request| match &*request.path {
        "/readyz" => Some(Response::new(404, "")),
        "/healthz" => Some(Response::new(500, "[-]etcd failed: reason withheld\n")),
        _ => None,
    });
    world.json("check").finds(&["api-not-ready"]);
}

#[test]
fn a_wait_lasts_until_the_api_is_ready() {
    let (world, turn) = (healthy(), AtomicUsize::new(0));
    world.api.script(move |_| {
        (turn.fetch_add(1, Ordering::Relaxed) < 4).then(|| Response::new(500, "[-]etcd failed\n"))
    });
    world
        .kopsan("check --wait 3m")
        .exits(0)
        .says("api-not-ready");
}

#[test]
fn the_gate_passes_a_plan_for_a_cluster_that_is_unwell() {
    let world = World::new("kops: 1.36.2, api: no-etcd, terraform: plan");
    let ran = world
        .json(&format!("check --strict {}", world.flags()))
        .exits(0);
    assert!(
        ran.findings().contains(&"api-not-ready.".to_owned()),
        "{ran}"
    );
}
