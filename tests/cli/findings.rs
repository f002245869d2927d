//! Each finding is raised by its fixture, and healthy clusters raise nothing above info.

use crate::support::{LB, OLD_LB, Ran, Scenario, World, cases, read, repository, write};

fn check(scenario: Scenario) -> Ran {
    let world = World::of(scenario);
    world.json(&format!("check {}", world.flags()))
}

fn has(ran: &Ran, id: &str) -> bool {
    ran.findings()
        .iter()
        .any(|found| found.trim_end_matches(['?', '.']) == id)
}

fn raises(id: &str) {
    for case in cases(id) {
        let code = if case.with.iter().all(|id| id.ends_with('?')) {
            0
        } else {
            2
        };
        let with: Vec<_> = case.with.iter().map(String::as_str).collect();
        let mut ran = check(case.raises).finds(&with).exits(code);
        assert!(has(&ran, id), "{ran}");
        let advice = ran.cluster()["next_steps"].to_string();
        for words in &case.says {
            ran = ran.says(words);
        }
        for words in &case.never_advises {
            assert!(!advice.contains(words), "{words:?} is advised in {ran}");
        }
    }
}

/// A twin that reads less than its fixture might pass only because the check never ran.
fn spares_the_twin(id: &str) {
    for case in cases(id) {
        let twin = check(case.raises.with(&case.clean)).finds(&[]).exits(0);
        assert!(!has(&twin, id) || case.twin_is_told, "{twin}");
        let faulty = check(case.raises);
        for source in ["terraform", "aws", "store", "server", "kubeconfig"] {
            assert!(
                faulty.source(source) != "read" || twin.source(source) == "read",
                "{source} in {twin}"
            );
        }
        assert_eq!(!twin.next_steps().is_empty(), case.twin_has_steps, "{twin}");
    }
}

fn snapshot(id: &str) {
    let world = World::of(cases(id).remove(0).raises);
    for format in ["text", "json"] {
        let ran = world.kopsan(&format!("check {} --output {format}", world.flags()));
        crate::snapshots::assert_run(&format!("{id}-{format}"), &world, &ran);
    }
}

macro_rules! findings {
    ($($name:ident)*) => {
        const IDS: &[&str] = &[$(stringify!($name)),*];
        $(mod $name {
            use super::*;

            fn id() -> String {
                stringify!($name).replace('_', "-")
            }

            #[test]
            fn is_raised() {
                raises(&id());
            }

            #[test]
            fn is_not_raised() {
                spares_the_twin(&id());
            }

            #[test]
            fn snapshots() {
                snapshot(&id());
            }

            #[test]
            fn ends_with_its_next_steps() {
                cases(&id()).into_iter().for_each(crate::advice::follow);
            }

            #[test]
            fn prints_commands_that_parse() {
                cases(&id()).into_iter().for_each(crate::advice::parse_commands);
            }
        })*
    };
}

findings! {
    source_conflict kubeconfig_invalid server_unresolvable server_stale hosts_override insecure_skip_verify
    endpoint_unreachable ca_mismatch san_missing cert_expired cert_expiring cert_not_served nodes_disagree render_stale
    worker_bootstrap_missing tls_terminated lb_not_found lb_ambiguous lb_drift lb_will_change upgrade_blocked
    prepare_stale credentials_missing client_cert_untrusted dns_placeholder rotation_incomplete node_config_mismatch
    lb_will_detach lb_unhealthy lb_still_attached migration_unfinished stage_too_early stage_unverified
    credentials_refused api_not_ready workers_not_joined group_cannot_launch version_skew etcd_will_be_lost
}

#[test]
fn every_id_in_the_schema_is_tested_documented_and_allowable() {
    let schema: serde_json::Value =
        serde_json::from_str(&read(repository("docs/report.schema.json"))).unwrap();
    let ids: Vec<_> = schema["$defs"]["FindingId"]["oneOf"]
        .as_array()
        .unwrap()
        .iter()
        .map(|id| id["const"].as_str().unwrap())
        .collect();
    assert_eq!(
        ids,
        IDS.iter()
            .map(|id| id.replace('_', "-"))
            .collect::<Vec<_>>()
    );
    let docs = read(repository("docs/findings.md"));
    ids.iter().for_each(|id| {
        assert!(
            docs.contains(&format!("## {id}\n")),
            "{id} is not in the docs"
        )
    });
    World::broken("")
        .json(&format!("check --allow {}", ids.join(",")))
        .finds(&[])
        .exits(0);
}

#[test]
fn healthy_clusters_of_every_era_pass_strict() {
    let public = "cluster: demo.example.com, server: public, resolves: [api.demo.example.com]";
    let without_name =
        "served: [{lb: false}], stored: {lb: false}, rendered: absent, applied: absent";
    for kops in [
        "1.6.2", "1.10.1", "1.18.3", "1.20.3", "1.25.4", "1.27.1", "1.30.1", "1.36.2",
    ] {
        let minor: u32 = kops.split('.').nth(1).unwrap().parse().unwrap();
        let public = if minor < 26 {
            format!("{public}, {without_name}")
        } else {
            public.to_owned()
        };
        let mut cases = vec![
            String::new(),
            "client_hours: 18, s3: true".to_owned(),
            public.clone(),
            format!("{public}, class: absent, aws: [], {without_name}"),
            format!("{public}, acm: true, ca: absent"),
        ];
        if minor >= 19 {
            cases.push("class: Network, acm: true, client_hours: 18".to_owned());
        }
        if minor >= 26 {
            cases.push("cluster: demo.example.com, class: Network, dns: None, entry: ['tls-server-name: api.internal.demo.example.com']".to_owned());
        }
        for case in cases {
            let world = World::new(&format!("kops: {kops}, {case}"));
            println!("kops {kops}: {case}");
            world.json("check --strict").finds(&[]).exits(0);
            world.json("check --strict --offline").finds(&[]).exits(0);
            world.json("plan --strict").steps(&[]).exits(0);
        }
    }
}

#[test]
fn without_a_kubeconfig_the_one_that_kops_would_export_is_judged() {
    let ran = World::broken("server: absent")
        .json("check")
        .finds(&["san-missing"])
        .exits(2);
    assert_eq!(ran.source("kubeconfig"), "skipped");
    // From 1.26.4 it sets tls-server-name.
    World::broken("server: absent, kops: 1.27.1")
        .json("check")
        .finds(&["render-stale?", "san-missing?"])
        .exits(0);
    World::new("server: absent")
        .json("check --strict")
        .finds(&[])
        .exits(0);
}

#[test]
fn rendered_applied_and_served_are_told_apart() {
    let works = "served: [{lb: false}], entry: ['tls-server-name: kubernetes']";
    for (kops, role) in [
        ("1.20.3", "master"),
        ("1.25.4", "master"),
        ("1.30.1", "control-plane"),
    ] {
        let stage = |more: &str| {
            World::new(&format!("kops: {kops}, {works}, {more}"))
                .json("check")
                .says(&format!("--instance-group-roles={role} --yes"))
        };
        stage("rendered: absent, applied: absent")
            .finds(&["render-stale?", "san-missing?"])
            .advises(&["kopsan prepare", "terraform apply", "kops rolling-update"]);
        stage("applied: absent")
            .finds(&["render-stale?", "san-missing?"])
            .advises(&["terraform apply", "kops rolling-update"]);
        stage("")
            .finds(&["cert-not-served?", "san-missing?"])
            .advises(&["kops rolling-update"]);
    }
}

#[test]
fn own_names_come_with_the_edit_that_keeps_them() {
    let ran = World::new("kops: 1.25.4")
        .kopsan("check --san API.Example.com.,10.0.0.1 --san 'https://[2001:DB8::1]:443/'")
        .exits(2);
    ran.says("add api.example.com, 10.0.0.1, 2001:db8::1 to spec.additionalSans")
        .says("--force --yes");
}

#[test]
fn workers_without_an_address_are_found_only_where_they_need_one() {
    let stale = "class: Network, rendered: absent, applied: absent";
    let check = |more: &str| World::new(&format!("{stale}, {more}")).json("check");
    check("kops: 1.36.2")
        .finds(&["render-stale?", "worker-bootstrap-missing"])
        .says("--instance-group-roles=node");
    check("kops: 1.29.0, dns: None, rendered: lb")
        .finds(&["render-stale?", "worker-bootstrap-missing"])
        .says("workers were applied");
    check("kops: 1.35.0").finds(&["render-stale?"]);
}

#[test]
fn expiry_says_whose_certificate_it_is() {
    World::new("client_hours: -1")
        .json("check")
        .finds(&["cert-expired"])
        .says("client certificate of user");
    World::new("stored: {days: -1}")
        .json("check --offline")
        .finds(&["cert-expired"])
        .says("stored server certificate");
    let world = World::new("");
    let ended = crate::support::pki::Ca::with(world.cluster.ca.key.clone(), |ca| {
        ca.not_after = time::OffsetDateTime::now_utc() - time::Duration::DAY
    });
    let own = crate::support::base64(&world.cluster.ca.pem);
    world.edit_kubeconfig(
        &own,
        &crate::support::base64(format!("{}{}", ended.pem, world.cluster.ca.pem)),
    );
    world.json("check").finds(&[]);
    write(
        world.kubeconfig_path(),
        world
            .cluster
            .kubeconfig()
            .replace(&own, &crate::support::base64(&ended.pem)),
    );
    world
        .json("check")
        .finds(&["cert-expired"])
        .says("the CA certificate");
}

#[test]
fn every_address_of_the_load_balancer_is_probed_four_times() {
    let world = World::new("");
    let second = crate::support::TlsServer::on(
        &format!("127.0.0.2:{}", world.server.port),
        &[world
            .cluster
            .certificate(&Scenario::parse("stored: {lb: false}").stored)],
    );
    world.dns.set(LB, &["127.0.0.1", "127.0.0.2"]);
    world
        .json("check --no-api")
        .finds(&["cert-not-served?", "nodes-disagree", "san-missing"]);
    assert_eq!((world.server.connections(), second.connections()), (4, 4));
    second.serve(&[]);
    world
        .json("check --strict")
        .exits(0)
        .says("no answer from 127.0.0.2");
}

#[test]
fn a_stale_host_that_is_gone_is_an_error() {
    World::new("server: old-lb")
        .json("check")
        .finds(&["server-stale", "server-unresolvable"])
        .says(OLD_LB);
}

#[test]
fn the_hosts_line_is_named_unless_kops_manages_it() {
    let world = World::new("server: public, hosts: [api.demo.k8s.local]");
    world.kopsan("check").says("line 2 of");
    write(
        world.path("hosts"),
        "# Begin host entries managed by kops - do not edit\n127.0.0.1 api.demo.k8s.local\n# End host entries managed by kops\n",
    );
    world.json("check --strict").finds(&[]);
}

#[test]
fn strict_and_allow_change_what_counts() {
    let world = World::new("state: old-lb");
    world.json("check --strict").finds(&["lb-drift"]).exits(2);
    world
        .json("check --strict --allow LB-DRIFT")
        .finds(&[])
        .exits(0);
    world
        .kopsan("check --allow nonsense")
        .exits(1)
        .says("expected one of");
}

#[test]
fn the_migration_lists_only_the_steps_still_needed() {
    let steps = |scenario: &str| World::new(scenario).json("check");
    steps("kops: 1.25.4")
        .says("1. [disruptive] Upgrade to kops 1.36")
        .says("6. In the cluster spec, set spec.api.loadBalancer.class to Network, and set")
        .says("and set spec.topology.dns.type to None")
        .says("[disruptive] Replace the workers")
        .never_says("reconcile");
    // By then kops is 1.36, which honours tls-server-name.
    steps("kops: 1.10.1")
        .says("1. [disruptive] Upgrade to kops 1.36")
        .never_says("--allow-restart")
        .never_says("--cloudonly");
    steps("kops: 1.36.2, class: Network")
        .says("1. In the cluster spec, set spec.api.loadBalancer.crossZoneLoadBalancing")
        .never_says("loadBalancer.class");
}
