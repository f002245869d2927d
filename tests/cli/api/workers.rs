//! The groups' instances against the Nodes.

use super::{NO_DNS, ends_with, forbid, healthy};
use crate::support::api::{DAY, Node};
use crate::support::aws::{Activity, Group, query_error};
use crate::support::model::kops::{TO_NLB, TO_NO_DNS};
use crate::support::{Step, World, play};

const NEW: &str = "i-0new";

/// Adds a group with one instance, which has no Node.
fn add_group(world: &World, role: &str, adjust: impl FnOnce(&mut Group)) {
    let mut group = Group::new(world.cluster.name(), "more", role);
    group.instances = vec![(NEW.into(), 1)];
    adjust(&mut group);
    world.aws.state().groups.push(group);
}

fn workers(world: &World, adjust: impl Fn(usize, &mut Node)) {
    let mut api = world.api.state();
    let workers = api.nodes.iter_mut().filter(|node| node.role == "node");
    workers
        .enumerate()
        .for_each(|(number, node)| adjust(number, node));
}

#[test]
fn an_instance_that_has_run_for_a_while_with_no_node_has_not_joined() {
    for activities in [
        vec![],
        vec![
            Activity::launched("i-0newer", 1),
            Activity::launched(NEW, 20),
        ],
    ] {
        let world = healthy();
        (world.aws.state().page_size, world.api.state().page_size) = (1, 1);
        add_group(&world, "node", |group| group.activities = activities);
        let ran = world.json("check").finds(&["workers-not-joined"]).exits(2);
        ran.says("i-0new of more.demo.k8s.local")
            .advises(&["check-workers"]);
    }
}

#[test]
fn what_is_on_its_way_in_or_out_is_no_fault() {
    type Change = fn(&World);
    let cases: [(&str, Change); 13] = [
        ("scaling up", |world| {
            add_group(world, "node", |group| {
                group.desired = Some(3);
                group.activities = vec![
                    Activity::launched("i-0other", 1),
                    Activity::launched(NEW, 14),
                    Activity::failed("no capacity"),
                ];
            })
        }),
        ("pending", |world| {
            add_group(world, "node", |group| {
                group.states = vec![(NEW.into(), "Pending:Wait")]
            })
        }),
        ("stopping", |world| {
            add_group(world, "node", |group| {
                group.states = vec![(NEW.into(), "Terminating:Wait")]
            })
        }),
        ("standby", |world| {
            add_group(world, "node", |group| {
                group.states = vec![(NEW.into(), "Standby")]
            })
        }),
        ("a warm pool", |world| {
            add_group(world, "node", |group| {
                group.warm_pool = Some(std::mem::take(&mut group.instances))
            })
        }),
        ("size zero", |world| {
            add_group(world, "node", |group| {
                (group.instances, group.activities) =
                    (Vec::new(), vec![Activity::failed("no capacity")])
            })
        }),
        ("a bastion", |world| add_group(world, "bastion", |_| {})),
        ("drained in a roll", |world| {
            add_group(world, "node", |group| group.version = 2)
        }),
        ("one NotReady", |world| {
            workers(world, |number, node| node.is_ready = number > 0)
        }),
        ("all just registered", |world| {
            workers(world, |_, node| {
                (node.is_ready, node.minutes_old) = (false, 1)
            })
        }),
        ("the Nodes of ended instances", |world| {
            let ended = (0..9).map(|number| Node {
                is_ready: false,
                ..Node::new(&format!("i-0e{number}"), "node")
            });
            world.api.state().nodes.extend(ended);
        }),
        ("a control plane node that boots", |world| {
            add_group(world, "control-plane", |group| {
                group.activities = vec![Activity::launched(NEW, 3)]
            });
            world.aws.state().balancers[0].health.push((
                NEW.into(),
                "unhealthy",
                "Target.FailedHealthChecks",
            ));
        }),
        ("a user who may not list Nodes", |world| {
            add_group(world, "node", |_| {});
            forbid(world, "/api/v1/nodes");
        }),
    ];
    for (name, change) in cases {
        let world = healthy();
        change(&world);
        println!("{name}");
        world.json("check --strict").finds(&[]).exits(0);
    }
}

#[test]
fn a_cluster_in_mid_roll_raises_nothing() {
    let upgrade = [
        "kops edit cluster --set spec.kubernetesVersion=1.36.0",
        "kops update cluster",
        "kopsan prepare",
        "terraform apply",
    ];
    let mut world = World::new(&format!("{NO_DNS}, kubernetes: 1.35.0, after: {upgrade:?}"));
    let mut roll = crate::support::model::Roll::parse(&["--yes".to_owned()]);
    roll.limit = 1;
    for _ in 0..5 {
        world.roll(&roll).unwrap();
        world.json("check --strict").finds(&[]).exits(0);
    }
}

#[test]
fn without_the_activities_an_instance_with_no_node_is_unknown() {
    let world = healthy();
    add_group(&world, "node", |_| {});
    (world.aws).script(|action, _, _| {
        (action == "DescribeScalingActivities").then(|| query_error(403, "AccessDenied"))
    });
    ends_with(
        world.kopsan("check --strict").exits(0),
        "autoscaling:DescribeScalingActivities",
    );
}

#[test]
fn a_settled_cluster_costs_no_call_for_activities() {
    let world = healthy();
    world.kopsan("check").exits(0);
    assert!(world.aws.calls("DescribeScalingActivities").is_empty());
}

#[test]
fn workers_that_are_all_not_ready_are_an_error_even_without_aws() {
    let world = healthy();
    workers(&world, |_, node| node.is_ready = false);
    for flags in ["", "--no-aws"] {
        world
            .json(&format!("check {flags}"))
            .finds(&["workers-not-joined"])
            .says("are NotReady");
    }
}

#[test]
fn a_wait_does_not_end_while_the_first_workers_start() {
    let world = healthy();
    workers(&world, |_, node| {
        (node.is_ready, node.minutes_old) = (false, 1)
    });
    ends_with(world.kopsan("check").exits(0), "still starting");
    world
        .json("check --wait 1ms")
        .finds(&["workers-not-joined"]);
}

#[test]
fn a_role_with_no_instance_at_all_that_cannot_launch_is_an_error() {
    let world = World::new(&format!("{NO_DNS}, served: [], targets: []"));
    for group in world
        .aws
        .state()
        .groups
        .iter_mut()
        .filter(|group| group.name.contains("masters"))
    {
        (group.instances, group.activities) =
            (Vec::new(), vec![Activity::failed("VcpuLimitExceeded")]);
    }
    let ran = world
        .json("check")
        .finds(&["endpoint-unreachable", "group-cannot-launch"]);
    ran.says("VcpuLimitExceeded");
}

#[test]
fn a_new_worker_that_has_not_joined_an_older_control_plane_shows_the_skew() {
    let world = healthy();
    world
        .api
        .state()
        .nodes
        .iter_mut()
        .for_each(|node| node.kubernetes = 35);
    world.json("check").finds(&[]);
    add_group(&world, "node", |_| {});
    let ran = world
        .json("check")
        .finds(&["version-skew", "workers-not-joined"]);
    ran.advises(&["kops rolling-update"]).says("=control-plane");
}

#[test]
fn the_oldest_node_of_each_role_is_a_metric_and_then_a_warning() {
    let world = healthy();
    let days_old = |flags: &str, role: &str| {
        let metrics = world.kopsan(&format!("check -o prometheus {flags}")).stdout;
        let is_it = |line: &&str| {
            line.starts_with("kopsan_oldest_node") && line.contains(&format!("role=\"{role}\""))
        };
        let made: i64 = metrics
            .lines()
            .find(is_it)?
            .rsplit(' ')
            .next()?
            .parse()
            .unwrap();
        Some((time::OffsetDateTime::now_utc().unix_timestamp() - made) / 86_400)
    };
    workers(&world, |number, node| {
        node.minutes_old = [420, 7][number.min(1)] * DAY
    });
    assert_eq!(
        [days_old("", "node"), days_old("", "control-plane")],
        [Some(420), Some(1)]
    );
    assert_eq!(
        [
            days_old("--no-api", "node"),
            days_old("--no-api", "control-plane")
        ],
        [None, Some(400)]
    );
    world.json("check").finds(&[]);
    workers(&world, |_, node| node.minutes_old = 430 * DAY);
    world
        .json("check")
        .finds(&["cert-expiring?"])
        .says("=node --force");
    // It is Ready past the last day, so it has rebooted.
    workers(&world, |_, node| node.minutes_old = 500 * DAY);
    world.json("check").finds(&[]);
}

fn at_keep() -> World {
    World::new(&format!(
        "kops: 1.36.2, control_plane: 3, entry: ['tls-server-name: api.internal.demo.k8s.local'], after: [\
         kops edit cluster {TO_NLB} {TO_NO_DNS}, kops update cluster, kopsan prepare --classic keep, terraform apply, wait]"
    ))
}

#[test]
fn a_migration_counts_karpenters_and_detached_workers() {
    let mut world = at_keep();
    play(
        &mut world,
        "kops rolling-update cluster --instance-group-roles=node --yes",
    );
    let (nodes, roll) = (
        world.api.state().nodes.clone(),
        ["balance-across-zones", "roll-control-plane"],
    );
    // The NLB is an hour old.
    for (is_karpenters, minutes_old, next, ids) in [
        (true, 61, "roll-workers", &["replace-karpenter-nodes"][..]),
        (false, 61, "roll-workers", &["roll-workers"]),
        (true, 59, "roll-control-plane", &roll),
    ] {
        let other = Node {
            is_karpenters,
            minutes_old,
            ..Node::new(NEW, "node")
        };
        world.api.state().nodes = [nodes.clone(), vec![other]].concat();
        let cluster = world.json("migrate").exits(0).cluster();
        assert_eq!(cluster["migration"]["next"], next);
        assert_eq!(
            Vec::from_iter(Step::now(&cluster).iter().map(|step| &*step.id)),
            ids
        );
    }
}

#[test]
fn gossip_workers_that_a_new_control_plane_has_cut_off_are_a_warning() {
    let mut world = at_keep();
    world.json("check").never_says("workers-not-joined");
    play(
        &mut world,
        "kops rolling-update cluster --instance-group-roles=control-plane --cloudonly --yes",
    );
    let ran = world.json("migrate").says("found by gossip");
    assert!(
        ran.findings().contains(&"workers-not-joined?".to_owned()),
        "{ran}"
    );
    assert_eq!(Step::now(&ran.cluster())[0].id, "roll-workers");
}
