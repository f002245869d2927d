//! With a local state, `prepare` can say which instance groups the apply marks these for a roll.

use serde_json::{Value, json};

use super::{outcome, rendered};
use crate::support::render::{NAME, Seen};
use crate::support::{Ran, Sandbox, Scenario, World, base64, read, write};

/// The state after applying what kops renders when it has `seen` that much.
pub(super) fn apply(
    sandbox: &Sandbox,
    render: &Scenario,
    seen: Seen,
    balancer: &str,
    dns_name: &str,
) {
    let resource = |kind: &str, name: &str, attributes: Value| json!({"mode": "managed", "type": kind, "name": name, "instances": [{"attributes": attributes}]});
    let tags =
        json!({"KubernetesCluster": render.cluster, "Name": format!("api.{}", render.cluster)});
    let name = format!("api-{}", render.cluster.replace('.', "-"));
    let mut resources = vec![resource(
        balancer,
        &name,
        json!({"dns_name": dns_name, "tags": tags}),
    )];
    let source = &render.files(seen)["kubernetes.tf"];
    for (file, text) in render.files(seen) {
        let label = |kind: &str, attribute: &str| {
            file.strip_prefix(&format!("data/{kind}_"))?
                .strip_suffix(attribute)
        };
        if let Some(name) = label("aws_launch_template", "_user_data") {
            resources.push(resource(
                "aws_launch_template",
                name,
                json!({"user_data": base64(text), "tags": {"KubernetesCluster": render.cluster}}),
            ));
        } else if let Some(name) = label("aws_s3_object", "_content") {
            let block = source.split_once(&format!("/{file}\")")).unwrap().1;
            let key = block.split('"').nth(1).unwrap();
            resources.push(resource(
                "aws_s3_object",
                name,
                json!({"key": key, "content": text}),
            ));
        }
    }
    let state = json!({"version": 4, "resources": resources});
    write(sandbox.path("work/terraform.tfstate"), state.to_string());
}

#[test]
fn only_groups_whose_addresses_change_are_marked() {
    for (row, seen, balancer, dns_name, expected) in [
        (
            "1.36-none",
            Seen::Nothing,
            "aws_lb",
            NAME,
            json!([true, true]),
        ),
        (
            "1.36-none",
            Seen::NameOnly,
            "aws_lb",
            NAME,
            json!([true, true]),
        ),
        ("1.36-none", Seen::Old, "aws_lb", NAME, json!([true, true])),
        (
            "1.36-none",
            Seen::All,
            "aws_lb",
            NAME,
            json!([false, false]),
        ),
        (
            "1.36-none",
            Seen::All,
            "aws_lb",
            "new.elb.example",
            json!([true, true]),
        ),
        ("1.36-none", Seen::All, "aws_elb", NAME, json!([true, true])),
        ("1.35-gossip", Seen::Nothing, "aws_lb", NAME, json!([true])),
        ("1.19-gossip", Seen::Old, "aws_elb", NAME, json!([true])),
        ("1.19-gossip", Seen::All, "aws_elb", NAME, json!([false])),
    ] {
        let render = Scenario::row(row);
        let sandbox = rendered(&render);
        apply(&sandbox, &render, seen, balancer, dns_name);
        let found = outcome(&sandbox, "prepare", 0);
        let groups = found["groups"].as_array().unwrap().iter();
        let marked: Value = groups
            .map(|group| group["needs_rolling_update"].clone())
            .collect();
        assert_eq!(marked, expected, "{row} {seen:?} {balancer} {dns_name}");
    }
}

#[test]
fn the_text_names_them_and_a_leftover_state_is_not_believed() {
    let render = Scenario::row("1.36-none");
    let sandbox = rendered(&render);
    apply(&sandbox, &render, Seen::Nothing, "aws_lb", NAME);
    let ran = sandbox.kopsan("prepare").exits(0);
    ran.says("The apply marks these for a rolling update: control-plane-a, nodes\n");

    write(
        sandbox.path("work/backend.tf"),
        "terraform {\n  backend \"s3\" {}\n}\n",
    );
    let found = outcome(&sandbox, "prepare", 0);
    assert_eq!(found["groups"][0]["needs_rolling_update"], Value::Null);
}

#[test]
fn removal_warns_if_the_render_has_an_earlier_load_balancer() {
    let render = Scenario::row("1.35-gossip");
    let sandbox = Sandbox::new();
    render.write(sandbox.path("work"), Seen::Old);
    sandbox.kopsan("prepare").exits(0);
    apply(&sandbox, &render, Seen::All, "aws_lb", NAME);
    let ran = sandbox.kopsan("prepare --remove").exits(0);
    ran.says("takes them away from control-plane-a");
}

/// The apply fails unless it exits 0, and must not go on without the certificate.
#[test]
fn the_command_that_kops_1_18_runs_succeeds_before_and_after_the_masters_exist() {
    for served in ["[]", "[{lb: false}]"] {
        let world = World::new(&format!(
            "kops: 1.18.3, s3: true, server: public, stored: {{lb: false}}, served: {served}"
        ));
        Scenario::row("1.18-gossip").write(world.path("render"), Seen::Nothing);
        world.kopsan("prepare --terraform ~/render").exits(0);
        let text = read(world.path("render/kopsan.tf"));
        let (_, list) = text.split_once("interpreter = [\n").unwrap();
        let lines = list.lines().take_while(|line| line.trim() != "]");
        let words: String = lines.filter(|line| !line.contains('#')).collect();
        let endpoint = format!("{}:{}", world.cluster.lb, world.cluster.port);
        let words = words
            .replace("aws_elb.api-demo-k8s-local.dns_name", &endpoint)
            .replace("\"kopsan\",", "")
            .replace("\",", "\" ")
            .replace(&format!("{endpoint},"), &endpoint);
        world.unset("KOPS_STATE_STORE");
        world.set("KUBECONFIG", "none");
        let mut command = world.command(&format!("{words} demo.k8s.local --output json"));
        let output = command.current_dir(world.path("render/data")).output();
        Ran::of(output.unwrap())
            .exits(0)
            .steps(&["store-certificate done"]);
    }
}
