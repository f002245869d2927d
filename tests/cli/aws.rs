//! Finding the load balancer through the real SDK, against AWS's awkward answers.

use crate::support::aws::{Balancer, query_error, signature};
use crate::support::http::Response;
use crate::support::{LB, World, write};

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
fn an_sso_profile_is_used_and_its_expiry_is_explained() {
    let world = World::new("state: absent");
    let start = "https://example.invalid/start";
    let profile = format!(
        "[profile work]\nsso_start_url = {start}\nsso_region = us-east-1\nsso_account_id = 111122223333\nsso_role_name = Ops\n"
    );
    write(world.path("home/.aws/config"), profile);
    let digest = aws_lc_rs::digest::digest(
        &aws_lc_rs::digest::SHA1_FOR_LEGACY_USE_ONLY,
        start.as_bytes(),
    );
    let cache = world.path(&format!(
        "home/.aws/sso/cache/{}.json",
        digest
            .as_ref()
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect::<String>()
    ));
    write(
        &cache,
        r#"{"accessToken": "good", "expiresAt": "2999-01-01T00:00:00Z"}"#,
    );
    world.aws.script(|_, request, _| match request.headers.get("x-amz-sso_bearer_token")?.as_str() {
        "good" => Some(Response::new(200, r#"{"roleCredentials": {"accessKeyId": "from-sso", "secretAccessKey": "s", "sessionToken": "t", "expiration": 32503680000000}}"#)),
        _ => Some(Response::new(401, r#"{"message": "Session token not found or invalid"}"#).with("x-amzn-errortype", "UnauthorizedException")),
    });
    // The profile that a flag names wins over keys in the environment.
    world.kopsan("check --profile work").exits(0);
    assert_eq!(signature(&world.aws.calls("DescribeTags")[0]).0, "from-sso");
    write(
        &cache,
        r#"{"accessToken": "old", "expiresAt": "2001-01-01T00:00:00Z"}"#,
    );
    world
        .kopsan("check --profile work")
        .exits(1)
        .says("aws sso login");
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
