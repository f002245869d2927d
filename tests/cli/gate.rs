//! Which Terraform plans the gate stops, around the API's load balancer.

use serde_json::{Value, json};

use crate::support::{LB, LB_NAME, Ran, Sandbox};

const ARN: &str = "arn:aws:elasticloadbalancing:us-east-1:111122223333:loadbalancer/net/api/1";

fn api_tags() -> Value {
    json!({"KubernetesCluster": "demo.k8s.local", "Name": "api.demo.k8s.local"})
}

fn classic(ports: &[u16]) -> Value {
    let listeners = Vec::from_iter(
        ports
            .iter()
            .map(|port| json!({"lb_port": port, "lb_protocol": "TCP"})),
    );
    json!({"name": LB_NAME, "dns_name": LB, "listener": listeners, "tags": api_tags()})
}

fn nlb() -> Value {
    let host = "api-demo-1.elb.us-east-1.amazonaws.com";
    json!({"arn": ARN, "load_balancer_type": "network", "dns_name": host, "tags": api_tags()})
}

fn listener(port: u16) -> Value {
    json!({"load_balancer_arn": ARN, "port": port, "protocol": "TCP"})
}

fn group(load_balancers: &[&str]) -> Value {
    let tag = |key, value| json!({"key": key, "value": value});
    json!({
        "name": "master-a.masters.demo.k8s.local",
        "load_balancers": load_balancers,
        "target_group_arns": ["arn:tcp"],
        "tag": [tag("KubernetesCluster", "demo.k8s.local"), tag("k8s.io/role/master", "1")],
    })
}

/// Each resource's type, and its values before and after. `null` is a resource that does not exist.
fn plan(resources: &[(&str, Value, Value)]) -> Value {
    let (mut changes, mut prior) = (Vec::new(), Vec::new());
    for (number, (kind, before, after)) in resources.iter().enumerate() {
        let action = match (before, after) {
            (Value::Null, _) => "create",
            (_, Value::Null) => "delete",
            _ if before == after => "no-op",
            _ => "update",
        };
        let address = format!("{kind}.r{number}");
        let change = json!({"actions": [action], "before": before, "after": after});
        changes.push(json!({"address": address, "type": kind, "change": change}));
        prior.extend(
            before
                .is_object()
                .then(|| json!({"address": address, "type": kind, "values": before})),
        );
    }
    json!({"format_version": "1.2", "resource_changes": changes, "prior_state": {"values": {"root_module": {"resources": prior}}}})
}

fn check(input: &Value, flags: &str) -> Ran {
    Sandbox::new().piped(
        &format!("check --offline --terraform - --output json {flags}"),
        input.to_string(),
    )
}

#[test]
fn offline_only_a_plan_that_takes_nothing_away_passes() {
    let (listed, detached) = (group(&[LB_NAME]), group(&[]));
    let (kept, unverified) = (classic(&[443]), &["stage-unverified"][..]);
    for (classic, nlb_before, before, after, found) in [
        (&kept, Value::Null, &listed, &listed, &[][..]),
        (&kept, nlb(), &listed, &listed, &[]),
        (&kept, nlb(), &detached, &listed, &[]),
        (&kept, nlb(), &listed, &detached, unverified),
        (&Value::Null, nlb(), &detached, &detached, unverified),
    ] {
        let plan = plan(&[
            ("aws_elb", kept.clone(), classic.clone()),
            ("aws_lb", nlb_before, nlb()),
            ("aws_autoscaling_group", before.clone(), after.clone()),
        ]);
        let ran = check(&plan, "").finds(found);
        assert!(
            ran.findings().contains(&"migration-unfinished.".to_owned()),
            "{ran}"
        );
    }
}

#[test]
fn a_plan_that_deletes_a_load_balancer_which_a_group_lists_is_stopped() {
    let (listed, detached) = (group(&[LB_NAME]), group(&[]));
    for (nlb_before, after) in [(Value::Null, &listed), (nlb(), &listed), (nlb(), &detached)] {
        let mut plan = plan(&[
            ("aws_elb", classic(&[443]), Value::Null),
            ("aws_lb", nlb_before, nlb()),
            ("aws_autoscaling_group", listed.clone(), after.clone()),
        ]);
        // Then again as `-target` makes it, with the group left out.
        for _ in 0..2 {
            let ran = check(&plan, "--allow lb-will-change,stage-unverified")
                .finds(&["lb-still-attached", "stage-too-early"])
                .exits(2);
            let steps = ran.next_steps().join("\n");
            assert!(steps.starts_with("discard-plan"), "{steps}");
            assert!(!steps.contains("rolling-update"), "{steps}");
            plan["resource_changes"].as_array_mut().unwrap().truncate(2);
        }
    }
}

#[test]
fn a_state_shows_a_deleted_load_balancer_of_kops_and_not_one_of_the_user() {
    let state = |listed: &[&str]| {
        let resource = |kind, attributes| json!({"mode": "managed", "type": kind, "name": "api", "instances": [{"attributes": attributes}]});
        json!({"version": 4, "resources": [resource("aws_lb", nlb()), resource("aws_autoscaling_group", group(listed))]})
    };
    let cure = format!(
        "aws autoscaling detach-load-balancers --auto-scaling-group-name master-a.masters.demo.k8s.local --load-balancer-names {LB_NAME} --region us-east-1"
    );
    let ran = check(&state(&[LB_NAME]), "")
        .finds(&["lb-still-attached"])
        .exits(2);
    ran.advises(&[
        &cure,
        "enter-folder",
        "terraform apply -refresh-only",
        "kops export",
        "kubectl --context demo.k8s.local uncordon",
        "kopsan check",
    ]);
    for listed in [&[][..], &["api-gateway"], &["api-demo-k8s-local-of-my-own"]] {
        check(&state(listed), "").finds(&[]).exits(0);
    }
}

#[test]
fn a_plan_that_deletes_a_listener_in_use_is_stopped() {
    let of_nlb = |changes: &[(Value, Value)]| {
        let listeners = changes
            .iter()
            .map(|(before, after)| ("aws_lb_listener", before.clone(), after.clone()));
        plan(&Vec::from_iter(
            [("aws_lb", nlb(), nlb())].into_iter().chain(listeners),
        ))
    };
    let of_classic = |after: &[u16]| plan(&[("aws_elb", classic(&[443]), classic(after))]);
    for (plan, port) in [
        (of_nlb(&[(listener(443), Value::Null)]), "443"),
        (
            of_nlb(&[
                (listener(443), listener(443)),
                (listener(3988), Value::Null),
            ]),
            "3988",
        ),
        (of_nlb(&[(listener(443), listener(6443))]), "443"),
        (of_classic(&[6443]), "443"),
    ] {
        check(&plan, "")
            .finds(&["lb-will-detach"])
            .exits(2)
            .says(&format!("on port {port}"));
    }
    let of_another = json!({"load_balancer_arn": "arn:other", "port": 443});
    for plan in [
        of_nlb(&[(listener(443), Value::Null), (Value::Null, listener(443))]),
        of_nlb(&[(listener(443), listener(443)), (of_another, Value::Null)]),
        of_classic(&[443, 6443]),
    ] {
        check(&plan, "").finds(&[]).exits(0);
    }
}

#[test]
fn a_plan_that_terraform_could_not_finish_does_not_pass() {
    let mut plan = plan(&[("aws_lb", nlb(), nlb())]);
    plan["errored"] = false.into();
    check(&plan, "").exits(0);
    plan["errored"] = true.into();
    check(&plan, "").exits(1).says("could not finish");
}
