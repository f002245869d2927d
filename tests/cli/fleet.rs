//! `--all` and `watch`.

use std::io::{BufRead, BufReader};
use std::time::Duration;

use crate::support::aws::{Balancer, signature};
use crate::support::{World, eventually, fleet, read, snapshot, write};

#[cfg(unix)]
#[test]
fn two_hundred_clusters_are_judged_rightly_with_one_listing() {
    let world = fleet(200, Duration::from_millis(100));
    // With the soft limit on open files that macOS has.
    let script = format!(
        "ulimit -S -n 256; exec '{}' check --all --timeout 2m -o json",
        world.binary.display()
    );
    let report = world
        .run("sh", &format!("-c \"{script}\""))
        .exits(2)
        .report();
    let clusters = report["clusters"].as_array().unwrap();
    assert_eq!(clusters.len(), 200);
    for (number, cluster) in clusters.iter().enumerate() {
        let errors = cluster["findings"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|finding| finding["severity"] != "info");
        let expected = if number % 10 == 0 {
            vec!["server-unresolvable", "san-missing", "render-stale"]
        } else {
            vec![]
        };
        assert_eq!(
            errors.map(|finding| &finding["id"]).collect::<Vec<_>>(),
            expected,
            "{cluster}"
        );
        assert!(
            cluster["sources"].as_array().unwrap()[1..6]
                .iter()
                .all(|source| source["status"] == "read"),
            "{cluster}"
        );
    }
    let calls = [
        "DescribeLoadBalancers",
        "DescribeLoadBalancersV2",
        "DescribeTags",
        "GetBucketLocation",
    ];
    assert_eq!(
        calls.map(|action| world.aws.calls(action).len()),
        [1, 1, 10, 1]
    );
}

#[test]
fn a_fleet_is_repaired_with_one_write_and_one_failure_stops_no_other() {
    let world = fleet(31, Duration::ZERO);
    let original = world.kubeconfig();
    world.put("c010.k8s.local/config", "spec: [");
    let ran = world
        .kopsan("fix --all --yes --state s3://kops-state")
        .exits(1)
        .says("c010.k8s.local/config: this file is not as kops writes it");
    ran.says("31 clusters: 30 without errors, 0 to repair, 1 failed.");
    assert_eq!(world.kubeconfig().matches("tls-server-name").count(), 3);
    let [(_, journal)] = Vec::from_iter(snapshot(world.path("home/.local")))
        .try_into()
        .unwrap();
    assert_eq!(
        String::from_utf8(journal)
            .unwrap()
            .matches("edit-kubeconfig")
            .count(),
        1
    );

    world.kopsan("undo c020.k8s.local --yes").exits(0);
    assert_eq!(world.kubeconfig().matches("tls-server-name").count(), 2);
    world.kopsan("undo --yes").exits(0);
    assert_eq!(world.kubeconfig(), original);
}

#[test]
fn all_gathers_clusters_from_every_source_and_lists_each_region_once() {
    let world = World::new("s3: true");
    world.aws.state().balancers.push(Balancer::api(
        "tagged.example.com",
        "tagged.example",
        world.server.port,
    ));
    for name in ["far1.example.com", "far2.example.com"] {
        world.put(
            &format!("{name}/config"),
            "spec: {api: {loadBalancer: {}}, subnets: [{zone: eu-west-1a}]}",
        );
    }
    world.edit_kubeconfig(
        "   # not kops's",
        "\n    tls-server-name: api.internal.renamed.example.com",
    );
    let report = world.json("check --all").report();
    let names: Vec<_> = report["clusters"]
        .as_array()
        .unwrap()
        .iter()
        .map(|cluster| &cluster["name"])
        .collect();
    assert_eq!(
        names,
        [
            "demo.k8s.local",
            "far1.example.com",
            "far2.example.com",
            "renamed.example.com",
            "tagged.example.com"
        ]
    );
    let regions: Vec<_> = world
        .aws
        .calls("DescribeLoadBalancers")
        .iter()
        .map(|request| signature(request).1)
        .collect();
    assert_eq!(regions, ["us-east-1", "eu-west-1"]);
}

#[cfg(unix)]
#[test]
fn watch_uses_rotated_inputs_reports_only_changes_and_stops_on_a_signal() {
    use rustix::process::{Pid, Signal, kill_process};
    let world = World::new("");
    world.unset("AWS_ACCESS_KEY_ID");
    let replace = |path: std::path::PathBuf, content: String| {
        write(world.path("staged"), content);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::rename(world.path("staged"), path).unwrap();
    };
    let rotate = |id: &str| {
        replace(
            world.path("home/.aws/credentials"),
            format!("[default]\naws_access_key_id = {id}\naws_secret_access_key = s\n"),
        )
    };
    rotate("first");
    let mut child = world
        .command("watch --interval 50ms --output json")
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut next = || crate::support::Ran {
        code: 0,
        stdout: lines.next().unwrap().unwrap(),
        stderr: String::new(),
    };
    let keys = || {
        world
            .aws
            .calls("DescribeLoadBalancers")
            .iter()
            .map(|request| signature(request).0)
            .collect::<Vec<_>>()
    };

    next().finds(&[]);
    eventually("three quiet rounds", || keys().len() > 3);
    let healthy = read(world.kubeconfig_path());
    rotate("second");
    replace(world.kubeconfig_path(), healthy.replace("1234", "9999"));
    next().finds(&["server-stale", "server-unresolvable"]);
    assert_eq!(keys().last().unwrap(), "second");

    replace(world.kubeconfig_path(), "clusters: [".into());
    assert_eq!(next().source("kubeconfig"), "failed");
    replace(world.kubeconfig_path(), healthy);
    next().finds(&[]);
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(0));
    assert!(lines.next().is_none());
}
