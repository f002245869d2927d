//! Which steps are printed, and in which order, where a wrong one would harm a cluster that serves.

use crate::support::aws::{Group, query_error};
use crate::support::{LB, OLD_LB, Ran, Step, World, read, repository, write};

const NONE: &str = "kops: 1.36.2, cluster: demo.example.com, class: Network, dns: None, \
    control_plane: 3, entry: ['tls-server-name: api.internal.demo.example.com']";
const WORKERS: &str = "--instance-group-roles=node";
const CONTROL_PLANE: &str = "--instance-group-roles=control-plane";

/// Each of `words` is in `text`, after the one before it.
#[track_caller]
fn in_order(text: &str, words: &[&str]) {
    let mut rest = text;
    for word in words {
        let (_, after) = rest
            .split_once(word)
            .unwrap_or_else(|| panic!("{word:?} does not follow in:\n{text}"));
        rest = after;
    }
}

fn remedy(ran: &Ran, id: &str) -> String {
    let cluster = ran.cluster();
    let mut findings = cluster["findings"].as_array().unwrap().iter();
    let finding = findings.find(|finding| finding["id"] == id);
    finding.unwrap_or_else(|| panic!("no {id} in {ran}"))["remedy"]
        .as_str()
        .unwrap()
        .to_owned()
}

/// One line for each step of each phase: its id, its command with the edits, and its pauses.
/// The remedy of `upgrade-blocked` must have their commands in the same order.
fn migration(scenario: &str) -> String {
    let ran = World::new(&format!("control_plane: 3, {scenario}")).json("check");
    let steps = Step::of_phases(&ran.cluster());
    let commands = steps.iter().filter_map(|step| step.command.as_deref());
    in_order(&remedy(&ran, "upgrade-blocked"), &Vec::from_iter(commands));
    let line = |step: &Step| format!("{} {step} {:?}\n", step.id, step.pauses);
    steps.iter().map(line).collect()
}

fn steps(ran: &Ran) -> String {
    ran.next_steps().join("\n")
}

/// Gives the groups of that role a launch template version that their instances do not run.
fn outdate(world: &World, role: &str) {
    let tag = format!("k8s.io/role/{role}");
    let has_role = |group: &&mut Group| group.tags.iter().any(|(key, _)| *key == tag);
    let mut aws = world.aws.state();
    aws.groups
        .iter_mut()
        .filter(has_role)
        .for_each(|group| group.version += 1);
}

#[test]
fn the_upgrade_to_1_36_is_prepared_and_workers_leave_gossip_first() {
    let text = migration("kops: 1.35.0, class: Network");
    let render = ["kops update", "kopsan prepare", "terraform apply"];
    let words = [
        &["upgrade-kops"],
        &render[..],
        &["rolling-update", "dns.type=None"],
        &render,
        &[WORKERS, CONTROL_PLANE],
    ];
    in_order(&text, &words.concat());
    in_order(
        &migration("kops: 1.36.2, class: Network"),
        &["dns.type=None", WORKERS, CONTROL_PLANE],
    );
}

#[test]
fn the_classic_load_balancer_goes_last() {
    let stages = [
        "--classic keep",
        "check --wait",
        CONTROL_PLANE,
        "--classic switch",
        "move-other-clients",
        "--classic detach",
        "--classic delete",
    ];
    let hosted = migration("kops: 1.36.2, cluster: demo.example.com");
    in_order(&hosted, &stages);
    assert!(!hosted.contains(WORKERS), "{hosted}");
    let gossip = migration("kops: 1.36.2");
    in_order(
        &gossip,
        &[
            "--classic keep",
            WORKERS,
            CONTROL_PLANE,
            "--classic detach",
            "--classic delete",
        ],
    );
    assert!(!gossip.contains("single-control-plane"), "{gossip}");
    assert!(migration("kops: 1.36.2, control_plane: 1").contains("single-control-plane"));
}

#[test]
fn what_kops_would_refuse_is_changed_first() {
    for (scenario, change) in [
        (
            "kops: 1.36.2, internal: true, internal_api: true",
            "--unset spec.api.loadBalancer.useForInternalApi",
        ),
        (
            "kops: 1.36.2, api_server_group: true",
            "delete-api-server-groups",
        ),
        (
            "kops: 1.35.0, class: Network, acm: true, client_hours: 18",
            "--unset spec.api.loadBalancer.sslCertificate",
        ),
    ] {
        in_order(
            &migration(scenario),
            &[change, "terraform apply", "dns.type=None"],
        );
    }
    let hosted =
        migration("kops: 1.36.2, cluster: demo.example.com, internal: true, internal_api: true");
    in_order(
        &hosted,
        &[
            "useForInternalApi",
            "internal-api-record",
            CONTROL_PLANE,
            "class=Network",
        ],
    );
    let acm = migration(
        "kops: 1.25.4, acm: true, server: 'https://k8s.example.com:@ACM_PORT@', ca: absent, resolves: [k8s.example.com]",
    );
    in_order(
        &acm,
        &[
            "sslCertificate",
            "acm-certificate",
            "kops export",
            "class=Network",
        ],
    );
    let public = migration("kops: 1.36.2, internal_api: true");
    assert!(!public.contains("useForInternalApi"), "{public}");
}

#[test]
fn a_render_that_raises_kubernetes_keeps_the_order_of_kops() {
    let raised = "applied_kops: 1.35.0, rendered: absent, applied: absent, served: [{lb: false}]";
    let ran = World::new(&format!("{NONE}, {raised}")).json("check");
    let first = [
        "-target=aws_autoscaling_group.master-a",
        "-target=aws_s3_object.",
    ];
    in_order(
        &steps(&ran),
        &[
            first[0],
            first[1],
            CONTROL_PLANE,
            "terraform apply\n",
            WORKERS,
        ],
    );
    // A migration needs the other order, so the upgrade is kept apart from it.
    in_order(
        &migration("kops: 1.36.2, applied_kops: 1.35.0"),
        &["roll-all", "dns.type=None", WORKERS],
    );
}

#[test]
fn the_workers_roll_stays_until_aws_shows_it_done() {
    let world = World::new(NONE);
    world.json("check").advises(&[]);
    outdate(&world, "node");
    let ran = world
        .json("check")
        .finds(&[])
        .advises(&["kops rolling-update"]);
    in_order(&steps(&ran), &[WORKERS]);
    outdate(&world, "control-plane");
    assert!(steps(&world.json("check")).contains(CONTROL_PLANE));

    // The servers lack the name, and AWS shows that the workers have been replaced.
    let ran = World::new(&format!("{NONE}, served: [{{lb: false}}]"));
    ran.aws
        .state()
        .groups
        .iter_mut()
        .for_each(|group| group.instances = vec![("i-1".into(), group.version)]);
    outdate(&ran, "control-plane");
    assert!(!steps(&ran.json("check")).contains(WORKERS));
}

#[test]
fn a_control_plane_roll_that_has_left_a_node_cordoned_is_named() {
    let world =
        World::new("kops: 1.36.2, cluster: demo.example.com, class: Network, control_plane: 3");
    world.api.state().nodes[0].is_cordoned = true;
    world.json("check").advises(&[]);
    outdate(&world, "control-plane");
    let ran = world
        .json("check")
        .finds(&[])
        .advises(&["kops rolling-update"]);
    in_order(&steps(&ran), &[CONTROL_PLANE]);
    world.api.state().nodes[0].is_cordoned = false;
    world.json("check").advises(&[]);
}

#[test]
fn a_new_control_plane_node_that_someone_cordoned_starts_no_roll() {
    let world =
        World::new("kops: 1.36.2, cluster: demo.example.com, class: Network, control_plane: 3");
    outdate(&world, "control-plane");
    world.api.state().nodes[0].is_cordoned = true;
    let cordoned = world.api.state().nodes[0].instance.clone();
    for group in &mut world.aws.state().groups {
        for (_, version) in group.instances.iter_mut().filter(|one| one.0 == cordoned) {
            *version = group.version;
        }
    }
    world.json("check").finds(&[]).advises(&[]);
}

#[test]
fn without_the_permission_it_says_so_and_names_the_roll() {
    let world = World::new(NONE);
    world.aws.script(|action, _, _| {
        (action == "DescribeAutoScalingGroups").then(|| query_error(403, "AccessDenied"))
    });
    let ran = world
        .json("check")
        .exits(0)
        .says("autoscaling:DescribeAutoScalingGroups");
    in_order(&steps(&ran), &[WORKERS]);
}

#[test]
fn karpenter_s_nodes_are_named_before_gossip_ends() {
    let text = migration("kops: 1.36.2, class: Network, workers: karpenter");
    in_order(&text, &[WORKERS, "replace-karpenter-nodes", CONTROL_PLANE]);
}

#[test]
fn on_day_one_the_export_follows_the_apply() {
    let unapplied = "rendered: absent, applied: absent, state: absent, aws: [], served: []";
    for kubeconfig in [
        "server: public, user: absent",
        "server: public, client_hours: 18",
    ] {
        let scenario = format!("{NONE}, {unapplied}, {kubeconfig}");
        World::new(&scenario)
            .json("check --offline")
            .exits(2)
            .advises(&["kopsan prepare", "terraform apply", "kops export"]);
        let prepared = World::new(&format!("{scenario}, prepared: 'yes'"));
        for run in ["check --offline", "check"] {
            prepared
                .json(run)
                .finds(&[])
                .exits(0)
                .advises(&["terraform apply", "kops export"]);
        }
    }
}

#[test]
fn old_workers_are_replaced_with_the_control_plane() {
    let steps_at = |days: i32| {
        steps(&World::new(&format!("{NONE}, served: [{{days: {days}}}]")).json("check"))
    };
    let [control_plane, workers] = [CONTROL_PLANE, WORKERS].map(|role| format!("{role} --force"));
    in_order(
        &steps_at(10),
        &[
            &format!("{workers} --yes"),
            &format!("{control_plane} --yes"),
        ],
    );
    in_order(&steps_at(-1), &["--force --cloudonly"]);
    assert!(!steps_at(-1).contains("--instance-group"));
}

#[test]
fn a_kubeconfig_without_the_staged_ca_is_reported() {
    let staged =
        |ca: &str| World::new(&format!("kops: 1.30.1, rotation: staged, ca: {ca}")).json("check");
    staged("own")
        .finds(&["rotation-incomplete?"])
        .advises(&["kops export"]);
    staged("both").finds(&[]);
}

#[test]
fn kops_and_terraform_run_in_the_account_of_the_profile() {
    let world = World::new(&format!(
        "{NONE}, rendered: absent, applied: absent, user: absent"
    ));
    let keys = "aws_access_key_id = AKIAPROD\naws_secret_access_key = secret";
    write(
        world.path("home/.aws/credentials"),
        format!("[prod]\n{keys}\n"),
    );
    for program in ["kops", "terraform"] {
        let path = world.path("bin").join(program);
        write(
            &path,
            "#!/bin/sh\necho \"$AWS_PROFILE/$AWS_ACCESS_KEY_ID$AWS_ACCESS_KEY$AWS_WEB_IDENTITY_TOKEN_FILE$AWS_ROLE_ARN\"\n",
        );
        world
            .run("chmod", &format!("+x '{}'", path.display()))
            .exits(0);
    }
    for name in [
        "AWS_ACCESS_KEY",
        "AWS_WEB_IDENTITY_TOKEN_FILE",
        "AWS_ROLE_ARN",
    ] {
        world.set(name, "another-login");
    }
    let mut commands = world.json("check --profile prod").next_steps();
    commands.retain(|command| !command.starts_with("kopsan"));
    assert!(commands.len() > 2, "{commands:?}");
    for command in commands {
        let line = format!("PATH='{}'; {command}", world.text("bin"));
        let ran = world.run("sh", &format!("-c {}", shlex::try_quote(&line).unwrap()));
        assert_eq!(ran.stdout, "prod/\n", "{command}");
    }
}

#[test]
fn a_superseded_nlb_is_deleted_once_nothing_needs_it() {
    let world = World::new(&format!("{NONE}, aws: [lb, pruned]"));
    let ran = world.json("check").finds(&[]).exits(0);
    let arn = world.balancer("pruned").name;
    ran.advises(&[
        "move-other-clients",
        &format!("aws elbv2 delete-load-balancer --load-balancer-arn {arn}"),
    ]);
}

#[test]
fn an_entry_that_works_moves_only_to_a_load_balancer_that_has_answered() {
    let old = "server: old-lb, entry: ['tls-server-name: kubernetes']";
    let scenario =
        |address: &str| format!("{old}, addresses: {{old-lb: 127.0.0.2, lb: {address}}}");
    let world = World::new(&scenario("127.0.0.9"));
    let before = world.kubeconfig();
    assert!(before.contains(OLD_LB));
    world
        .json("fix --yes")
        .exits(2)
        .steps(&[])
        .says("has not been seen to serve");
    assert_eq!(world.kubeconfig(), before);

    let world = World::new(&scenario("127.0.0.1"));
    world.json("fix --yes").exits(0);
    assert!(world.kubeconfig().contains(LB));
}

#[test]
fn a_remedy_holds_no_roll_that_the_next_steps_have_dropped() {
    // On Hetzner an apply makes every server anew, so no roll follows it.
    let world = World::new(
        "kops: 1.36.2, class: Network, dns: None, rendered: absent, applied: absent, served: [{days: 10}]",
    );
    let state = read(repository("fixtures/terraform/clouds/hetzner.tfstate"));
    write(world.path("hetzner.tfstate"), state);
    let endpoint = format!("{LB}:{}", world.server.port);
    let ran = world.json(&format!(
        "check --terraform ~/hetzner.tfstate --endpoint {endpoint}"
    ));
    assert!(
        steps(&ran).contains("apply") && !steps(&ran).contains("rolling-update"),
        "{ran}"
    );
    let remedy = remedy(&ran, "cert-expiring");
    assert!(
        remedy.contains("apply") && !remedy.contains("rolling-update"),
        "{remedy}"
    );
}

#[test]
fn pods_are_offered_where_a_name_is_missing_and_the_api_can_be_reached() {
    let offer = |more: &str| {
        let world = World::new(&format!(
            "served: [{{lb: false}}], entry: ['tls-server-name: kubernetes'], {more}"
        ));
        world.json("check").cluster()["next_steps"].to_string()
    };
    for scenario in [
        "kops: 1.25.4",
        &format!("{NONE}, rendered: absent, applied: absent"),
    ] {
        assert!(
            offer(scenario).contains("kopsan fix --via pod"),
            "{scenario}"
        );
    }
    for scenario in ["kops: 1.21.0", "kops: 1.25.4, user: absent"] {
        assert!(
            offer(scenario).contains("kopsan fix --via ssh"),
            "{scenario}"
        );
    }
}

#[test]
fn on_hetzner_the_load_balancer_is_made_before_any_server() {
    let world = World::new(
        "kops: 1.36.2, class: Network, rendered: absent, applied: absent, state: absent, aws: [], served: [], server: absent",
    );
    let tf = r#"
        output "cluster_name" { value = "demo.k8s.local" }
        provider "hcloud" {}
        resource "hcloud_load_balancer" "api" {
          labels = { "kops.k8s.io/cluster" = "demo.k8s.local" }
          name   = "api.demo.k8s.local"
        }
        resource "hcloud_load_balancer_network" "api" { load_balancer_id = hcloud_load_balancer.api.id }
        resource "hcloud_network_subnet" "all" { ip_range = "10.0.0.0/16" }
        resource "hcloud_server" "nodes" {
          labels    = { "kops.k8s.io/cluster" = "demo.k8s.local" }
          user_data = filebase64("${path.module}/data/hcloud_server_nodes_user_data")
        }
    "#;
    write(world.path("work/kubernetes.tf"), tf);
    let script = read(world.path("work/data/aws_launch_template_nodes-demo-k8s-local_user_data"));
    write(
        world.path("work/data/hcloud_server_nodes_user_data"),
        script,
    );
    let targeted = "terraform apply -target=hcloud_load_balancer_network.api -target=hcloud_network_subnet.all";
    world
        .json("check --offline")
        .advises(&[targeted, "kops update", "terraform apply"]);
}

#[test]
fn gossip_is_not_left_before_kops_1_36() {
    let edited =
        r#"after: ["kops edit cluster --set spec.topology.dns.type=None", "kops update cluster"]"#;
    let ran = World::new(&format!(
        "kops: 1.35.0, class: Network, control_plane: 3, {edited}"
    ))
    .json("check");
    let edit = Step::next(&ran.cluster())[0].line();
    assert!(edit.ends_with("dns.type=Public"), "{edit}");
    ran.advises(&["kops edit", "kops update", "kopsan check"]);
}
