//! Metrics, expiry dates, the table of a fleet, and the line for a teammate.

use crate::snapshots::assert_run;
use crate::support::pki::facts;
use crate::support::{LB, Sandbox, World, write};

#[test]
fn metrics_have_each_finding_and_the_earliest_date_of_each_role() {
    let world = World::new("served: [{days: 10}, {days: 200}], client_hours: 18");
    let ran = world.kopsan("check --output prometheus").exits(0);
    let value = |series: &str| -> i64 {
        let line = ran
            .stdout
            .lines()
            .find_map(|line| line.strip_prefix(series));
        line.unwrap_or_else(|| panic!("{series} is not in {ran}"))
            .trim()
            .parse()
            .unwrap()
    };
    assert_eq!(
        value(r#"kopsan_check_success{cluster="demo.k8s.local",account="111122223333"}"#),
        1
    );
    assert_eq!(
        value(
            r#"kopsan_finding{cluster="demo.k8s.local",account="111122223333",id="cert-expiring",severity="warning"}"#
        ),
        1
    );
    let end = |role| {
        value(&format!(
            r#"kopsan_certificate_expiry_timestamp_seconds{{cluster="demo.k8s.local",account="111122223333",role="{role}"}}"#
        ))
    };
    assert_eq!(
        end("ca"),
        facts(&world.cluster.ca.pem).not_after.unix_timestamp()
    );
    let hours_left =
        |role| (end(role) - time::OffsetDateTime::now_utc().unix_timestamp() + 1800) / 3600;
    assert_eq!((hours_left("server"), hours_left("client")), (240, 18));

    let cluster = world.json("check").cluster();
    let roles: Vec<_> = cluster["certificates"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| one["role"].as_str().unwrap())
        .collect();
    assert_eq!(roles, ["server", "server", "ca", "client"]);
}

#[test]
fn metrics_say_when_kopsan_could_not_tell() {
    let world = World::new("");
    world
        .kopsan("check --output prometheus --state ~/mistyped")
        .exits(1)
        .says("kopsan_check_success{cluster=\"demo.k8s.local\",account=\"111122223333\"} 0\n");
    write(world.kubeconfig_path(), "{");
    world
        .kopsan("check --output prometheus")
        .exits(1)
        .says("kopsan_check_success{cluster=\"demo.k8s.local\",account=\"111122223333\"} 0\n");
    Sandbox::new()
        .kopsan("check --output prometheus")
        .exits(1)
        .says("kopsan_check_success{cluster=\"\"} 0\n");
}

#[test]
fn the_expiry_warning_covers_the_ca_and_not_the_admin() {
    let world = World::new("served: [{days: 3649}], client_hours: 18");
    world.json("check --expiry-warning 1y").finds(&[]);
    world
        .json("check --expiry-warning 11y")
        .finds(&["cert-expiring?"])
        .says("the CA certificate")
        .never_says("client certificate");
    World::new("served: [{days: 10}]")
        .json("check --expiry-warning 5d")
        .finds(&[]);
}

#[test]
fn a_fleet_has_one_row_each_and_details_only_for_errors() {
    let world = World::new("kops: 1.25.4, served: [{days: 20}]");
    for (name, scenario) in [
        ("new", "kops: 1.36.2, dns: None, class: Network"),
        (
            "workers",
            "kops: 1.36.2, dns: None, class: Network, applied: absent",
        ),
    ] {
        let name = format!("{name}.example.com");
        let scenario = crate::support::Scenario::parse(&format!("cluster: {name}, {scenario}"));
        let mut cluster = crate::support::Cluster::new(scenario, 0);
        cluster.lb = LB.replace("demo-k8s-local", &name.replace('.', "-"));
        let server =
            crate::support::TlsServer::start(&[cluster.certificate(&cluster.scenario.served[0])]);
        cluster.write_store(&world.path("store"));
        world.dns.set(&cluster.lb, &["127.0.0.1"]);
        let balancer = crate::support::aws::Balancer::api(&name, &cluster.lb, server.port);
        world
            .aws
            .state()
            .balancers
            .push(crate::support::aws::Balancer {
                is_network: true,
                ..balancer
            });
    }
    assert_run("fleet-text", &world, &world.kopsan("check --all"));
    World::new("").kopsan("check --all").says("CLUSTER ");
}

#[test]
fn the_line_for_a_teammate_sets_the_server_and_the_name_to_verify() {
    let world = World::broken("");
    let line = world.kopsan("endpoint --kubectl").exits(0).stdout;
    let server = format!("--server={}", world.cluster.url(LB));
    assert_eq!(
        shlex::split(line.split(" && ").nth(1).unwrap()).unwrap()[..6],
        [
            "kubectl",
            "config",
            "set-cluster",
            "demo.k8s.local",
            &server,
            "--tls-server-name=api.internal.demo.k8s.local"
        ]
    );
    World::new("")
        .kopsan("endpoint --kubectl")
        .exits(0)
        .never_says("--tls-server-name");
}
