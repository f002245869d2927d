//! Each request that a healthy run makes fails in turn. The list is taken from such a run, so a new call is in it.

use std::collections::BTreeSet;

use super::{NO_DNS, ends_with, last_line};
use crate::support::aws::{query_error, s3_error};
use crate::support::http::{self, Request, Response};
use crate::support::{Ran, World};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Denied,
    Throttled,
    TimedOut,
}

/// The action or the path, and what tells this request from others of its kind, such as its page.
type Call = (String, String);

fn call(request: &Request) -> Call {
    let query: BTreeSet<_> = request.form.iter().collect();
    let action = match (request.form.get("Action"), &*request.method) {
        (Some(action), _) => action.clone(),
        (None, "HEAD") => "HeadBucket".into(),
        _ if request.form.contains_key("location") => "GetBucketLocation".into(),
        _ if request.form.contains_key("list-type") => "s3:ListBucket".into(),
        _ if request.form.contains_key("x-id") => "s3:GetObject".into(),
        _ => request.path.clone(),
    };
    (action, format!("{} {query:?}", request.path))
}

/// Every list has several pages.
fn paged(scenario: &str) -> World {
    let world = World::new(&format!(
        "{scenario}, s3: true, aws: [bastion, service, lb]"
    ));
    (world.aws.state().page_size, world.api.state().page_size) = (2, 3);
    world
}

fn failure(request: &Request, way: Way) -> Response {
    match (way, request.form.contains_key("Action")) {
        (Way::Denied, true) => query_error(403, "AccessDenied"),
        (Way::Denied, false) => s3_error(403, "AccessDenied"),
        (Way::Throttled, true) => query_error(400, "Throttling"),
        (Way::Throttled, false) if request.headers.contains_key("x-amz-date") => {
            s3_error(503, "SlowDown")
        }
        (Way::Throttled, false) => Response::new(429, ""),
        (Way::TimedOut, _) => loop {
            std::thread::park();
        },
    }
}

/// Returns the run of `check`, and of `check --strict` as metrics.
fn with_failure(world: &World, failing: &Call, way: Way) -> [Ran; 2] {
    let (own, aws) = (failing.clone(), world.aws.clone());
    let port = http::serve(move |request| match call(request) == own {
        true => failure(request, way),
        false => aws.answer(request),
    });
    world.set("AWS_ENDPOINT_URL", &format!("http://127.0.0.1:{port}"));
    let own = failing.clone();
    world
        .api
        .script(move |request| (call(request) == own).then(|| failure(request, way)));
    let start = |flags: &str| {
        world
            .command(&format!("check --timeout 3s {flags}"))
            .spawn()
            .unwrap()
    };
    [start(""), start("--strict -o prometheus")]
        .map(|child| Ran::of(child.wait_with_output().unwrap()))
}

fn each_call_fails(scenario: &str, pages: &[&str]) {
    let world = paged(scenario);
    assert_eq!(
        last_line(&world.kopsan("check --strict").exits(0)).trim(),
        "No errors."
    );
    let mut calls = BTreeSet::from_iter(world.aws.state().calls.iter().map(|one| call(&one.1)));
    calls.extend(world.api.state().calls.iter().map(call));
    for page in pages {
        assert!(
            calls.iter().any(|one| one.1.contains(page)),
            "no call has {page}"
        );
    }
    // The bucket's region has two other sources, and no verdict rests on which one tells.
    calls.retain(|one| !["HeadBucket", "GetBucketLocation"].contains(&&*one.0));
    let try_one = |index: usize, way: Way| {
        // The requests name the cluster's own load balancer and files, which are the same in each world.
        let (world, failing) = (paged(scenario), calls.iter().nth(index).unwrap());
        let [plain, strict] = with_failure(&world, failing, way);
        println!("{way:?} {failing:?}");
        let is_first_page = !failing.1.contains("continue\"");
        if way == Way::Denied && failing.0.starts_with('/') && is_first_page {
            ends_with(plain.exits(0), "was not checked: this user may not");
            strict.exits(0);
            return;
        }
        ends_with(plain.never_says("No errors."), &failing.0);
        let source = match &failing.0 {
            path if path.starts_with('/') => "api",
            action if action.starts_with("s3:") => "store",
            _ => "aws",
        };
        strict.exits(1).says(&format!("source=\"{source}\"}} 0"));
    };
    let all =
        Vec::from_iter((0..calls.len()).flat_map(|index| {
            [Way::Denied, Way::Throttled, Way::TimedOut].map(|way| (index, way))
        }));
    // Most of the time goes into waiting.
    for some in all.chunks(12) {
        std::thread::scope(|scope| {
            some.iter()
                .for_each(|(index, way)| drop(scope.spawn(|| try_one(*index, *way))))
        });
    }
}

#[test]
fn no_failed_call_leaves_a_cluster_with_an_nlb_green() {
    each_call_fails(
        NO_DNS,
        &["Marker", "NextToken", "continuation-token", "continue"],
    );
}

#[test]
fn no_failed_call_leaves_a_cluster_with_a_classic_load_balancer_green() {
    each_call_fails(
        "kops: 1.18.3, cluster: demo.example.com, control_plane: 1, targets: [healthy]",
        &["Marker"],
    );
}

#[test]
fn a_store_that_is_set_and_has_no_credentials_has_failed() {
    let world = World::new("s3: true");
    world.unset("AWS_ACCESS_KEY_ID");
    ends_with(
        world.kopsan("check").exits(0),
        "could not read the state store",
    );
    for flags in ["--all", "--strict"] {
        world
            .kopsan(&format!("check {flags}"))
            .exits(1)
            .says("no credentials were found");
    }
}

#[test]
fn strict_and_wait_cannot_tell_without_a_server() {
    let world = World::new(&format!(
        "{NO_DNS}, control_plane: null, state: remote, server: absent, rendered: absent, prepared: 'yes', s3: true"
    ));
    world.unset("AWS_ACCESS_KEY_ID");
    world.unset("KOPS_STATE_STORE");
    for flags in ["--strict", "--wait 1ms", "--wait 1ms --strict"] {
        world
            .kopsan(&format!("check {flags}"))
            .exits(1)
            .says("no address to connect to");
    }
    world.kopsan("check --strict --offline").exits(0);
    world.kopsan("check").exits(0);
}

#[test]
fn the_metrics_of_a_login_that_fails_name_the_profile() {
    let world = World::new("s3: true");
    for flags in ["", "--all"] {
        let ran = world
            .kopsan(&format!("check {flags} --profile prod -o prometheus"))
            .exits(1);
        let mut samples = ran
            .stdout
            .lines()
            .filter(|line| !line.starts_with('#'))
            .peekable();
        assert!(
            samples.peek().is_some() && samples.all(|line| line.contains("profile=\"prod\"")),
            "{ran}"
        );
    }
}
