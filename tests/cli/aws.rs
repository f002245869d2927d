//! Finding the load balancer through the real SDK, against AWS's awkward answers.

use serde_json::json;

use crate::support::aws::{Balancer, query_error, signature};
use crate::support::http::Response;
use crate::support::{LB, World};

fn endpoint(world: &World) -> serde_json::Value {
    world.json("check").cluster()["endpoint"].clone()
}

#[test]
fn every_page_is_read_and_tags_are_asked_for_twenty_at_a_time() {
    for (class, suffix) in [("Classic", ""), ("Network", "V2")] {
        let world = World::new(&format!("class: {class}, state: absent"));
        let filler = |n| Balancer {
            is_network: class == "Network",
            ..Balancer::api(&format!("c{n}.k8s.local"), &format!("lb{n}.example"), 443)
        };
        world.aws.state().balancers.splice(..0, (0..64).map(filler));
        world.aws.state().page_size = 30;
        assert_eq!(endpoint(&world), LB);
        let calls = |action| world.aws.calls(&format!("{action}{suffix}")).len();
        assert_eq!(
            (calls("DescribeLoadBalancers"), calls("DescribeTags")),
            (3, 4)
        );
    }
}

#[test]
fn throttling_is_waited_out() {
    for code in ["Throttling", "DependencyThrottle"] {
        let world = World::new("state: absent");
        let mut refusals = 0..4;
        world.aws.script(move |action, _, _| {
            (action == "DescribeLoadBalancers" && refusals.next().is_some())
                .then(|| query_error(400, code))
        });
        assert_eq!(endpoint(&world), LB);
    }
}

#[test]
fn a_load_balancer_that_is_deleted_between_calls_is_left_out() {
    let world = World::new("state: absent, aws: [old-lb, lb]");
    world.aws.script(|action, _, state| {
        state
            .balancers
            .retain(|one| action != "DescribeTags" || one.host == LB);
        None
    });
    assert_eq!(endpoint(&world), LB);
}

#[test]
fn the_highest_nlb_revision_wins() {
    let world = World::new("class: Network, state: absent");
    let revision = |which, number| world.balancer(which).tagged("kops.k8s.io/revision", number);
    world.aws.state().balancers = vec![
        world.balancer("first"),
        revision("old-lb", "9"),
        revision("lb", "10"),
        revision("odd", "x"),
    ];
    assert_eq!(endpoint(&world), LB);
}

#[test]
fn between_classic_and_network_the_spec_decides() {
    for class in ["Classic", "Network"] {
        let world = World::new(&format!("class: {class}, state: absent"));
        world.aws.state().balancers.push(Balancer {
            is_network: class != "Network",
            ..world.balancer("old-lb")
        });
        assert_eq!(endpoint(&world), LB);
    }
}

#[test]
fn internal_mixed_case_china_and_govcloud_names_are_taken_as_aws_gives_them() {
    for (region, host) in [
        (
            "us-east-1",
            "internal-Api-Demo-1.us-east-1.elb.amazonaws.com",
        ),
        (
            "cn-north-1",
            "api-demo-0a1b.elb.cn-north-1.amazonaws.com.cn",
        ),
        (
            "us-gov-west-1",
            "api-demo-0a1b.elb.us-gov-west-1.amazonaws.com",
        ),
    ] {
        let world = World::new("state: absent");
        std::fs::remove_file(world.path("work/kubernetes.tf")).unwrap();
        world.aws.state().balancers[0].host = host.into();
        assert_eq!(
            world
                .json(&format!("check --region {region}"))
                .says("server-stale")
                .cluster()["endpoint"],
            host.to_lowercase()
        );
        assert_eq!(signature(&world.aws.calls("DescribeTags")[0]).1, region);
    }
}

#[test]
fn expired_and_denied_credentials_are_explained() {
    for (code, remedy) in [
        ("ExpiredToken", "renew them"),
        (
            "AccessDenied",
            "need elasticloadbalancing:DescribeLoadBalancers",
        ),
        ("InvalidClientTokenId", "does not accept"),
    ] {
        let world = World::new("");
        world
            .aws
            .script(move |_, _, _| Some(query_error(403, code)));
        assert_eq!(
            world.json("check").exits(0).says(remedy).source("aws"),
            "skipped"
        );
        assert_eq!(
            world
                .json("check --region us-east-1")
                .exits(1)
                .says(remedy)
                .source("aws"),
            "failed"
        );
    }
    let world = World::new("");
    world.unset("AWS_ACCESS_KEY_ID");
    world
        .kopsan("check")
        .exits(0)
        .says("Provide AWS credentials");
}

#[test]
fn each_request_is_logged_with_its_result_and_no_credential() {
    let world = World::new("class: Network");
    world.set("AWS_SESSION_TOKEN", "session-token-to-hide");
    let mut refusals = 0..1;
    world.aws.script(move |action, _, _| {
        (action == "DescribeTagsV2" && refusals.next().is_some())
            .then(|| query_error(400, "Throttling"))
    });
    let ran = world
        .kopsan("check -vv")
        .says(&format!("AWS DescribeTags {}/: HTTP 400", world.aws.url))
        .never_says("session-token-to-hide");
    let logged = ran
        .stderr
        .lines()
        .filter(|line| line.contains(": HTTP ") && line.contains("elapsed="));
    assert_eq!(logged.count(), world.aws.state().calls.len(), "{ran}");
}

#[test]
fn ssm_goes_to_the_apis_targets_that_are_not_leaving() {
    let classic = [
        (
            "OutOfService",
            "Instance has failed at least the UnhealthyThreshold number of health checks consecutively.",
        ),
        (
            "InService",
            "Instance deregistration currently in progress.",
        ),
        ("OutOfService", "Instance is in stopped state."),
    ];
    let network = [
        ("unhealthy", "Target.FailedHealthChecks"),
        ("draining", "Target.DeregistrationInProgress"),
        ("unused", "Target.InvalidState"),
    ];
    for (class, states) in [("Classic", classic), ("Network", network)] {
        let world = World::broken(&format!("kops: 1.30.1, class: {class}"));
        let health = ["i-2", "i-3", "i-4"].into_iter().zip(states);
        world.aws.state().balancers[0].health = health
            .map(|(id, (state, reason))| (id.into(), state, reason))
            .collect();
        world.aws.state().balancers[0].instances =
            ["i-1", "i-2", "i-3", "i-4"].map(String::from).into();
        world.aws.script(|action, _, _| {
            (action == "SendCommand").then(|| ssm_error("InvalidInstanceId"))
        });
        world
            .kopsan("plan --via ssm")
            .exits(1)
            .says("masters.demo.k8s.local")
            .says(r#"externalPolicies: {master: ["arn:aws:iam::aws:policy/AmazonSSMManagedInstanceCore"]}"#);
        let instance = |call: &crate::support::http::Request| {
            serde_json::from_slice::<serde_json::Value>(&call.body).unwrap()["InstanceIds"][0]
                .to_string()
        };
        let mut asked: Vec<_> = world
            .aws
            .calls("SendCommand")
            .iter()
            .map(instance)
            .collect();
        asked.sort();
        assert_eq!(asked, [r#""i-1""#, r#""i-2""#]);
    }
}

#[test]
fn an_ssm_command_is_followed_to_its_end_or_cancelled() {
    for (last, message, cancelled) in [
        (
            Ok("Undeliverable"),
            "ended as Undeliverable. The command never ran",
            0,
        ),
        (Ok("Delivery Timed Out"), "SSM agent is online", 0),
        (
            Err("AccessDeniedException"),
            "need ssm:GetCommandInvocation",
            1,
        ),
    ] {
        let world = World::broken("kops: 1.30.1");
        let mut early = ["InvocationDoesNotExist", "InvalidPluginName"].into_iter();
        world.aws.script(move |action, _, _| {
            let answer = match action {
                "SendCommand" => json!({"Command": {"CommandId": "0".repeat(36)}}),
                "GetCommandInvocation" => match early.next().map_or(last, Err) {
                    Ok(details) => json!({"Status": "Failed", "StatusDetails": details}),
                    Err(code) => return Some(ssm_error(code)),
                },
                _ => return None,
            };
            Some(Response::new(200, answer.to_string()))
        });
        world
            .kopsan("plan --via ssm --node i-1")
            .exits(1)
            .says(message);
        assert_eq!(world.aws.calls("CancelCommand").len(), cancelled);
    }
}

#[test]
fn an_ssm_command_whose_answer_is_lost_is_not_sent_again() {
    let world = World::broken("kops: 1.30.1");
    (world.aws).script(|action, _, _| (action == "SendCommand").then(|| Response::new(504, "{}")));
    world.kopsan("plan --via ssm --node i-1").exits(1);
    assert_eq!(world.aws.calls("SendCommand").len(), 1);
}

fn ssm_error(code: &str) -> Response {
    Response::new(400, json!({"__type": code}).to_string())
}

#[test]
fn sources_that_hang_are_given_up_on() {
    let world = World::new("s3: true");
    world.aws.state().delay = std::time::Duration::from_secs(600);
    world.server.delay(std::time::Duration::from_secs(600));
    let ran = world
        .json("check --timeout 300ms")
        .finds(&["endpoint-unreachable"])
        .says("timed out");
    assert_eq!([ran.source("aws"), ran.source("store")], ["skipped"; 2]);
}
