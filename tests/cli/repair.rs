//! What `fix` does to a broken cluster, and which entries it moves.

use crate::support::pki::facts;
use crate::support::{LB, OLD_LB, World, base64};

const EDIT: &str = "edit-kubeconfig done";

#[test]
fn a_bare_fix_repairs_the_kubeconfig_and_the_store() {
    for (kops, s3) in [
        ("1.6.2", false),
        ("1.6.2", true),
        ("1.10.1", false),
        ("1.18.3", true),
    ] {
        let world = World::broken(&format!("kops: {kops}, s3: {s3}"));
        let (before, old, files) = (world.kubeconfig(), facts(&world.stored()), world.files());
        let ran = world
            .json("check")
            .finds(&["san-missing", "server-unresolvable"])
            .exits(2);
        assert_eq!(ran.cluster()["endpoint"], LB);
        world
            .json("plan")
            .steps(&["edit-kubeconfig planned", "store-certificate planned"])
            .exits(2);
        assert_eq!(world.files(), files);

        world
            .json("fix --yes")
            .steps(&[EDIT, "store-certificate done"])
            .finds(&["cert-not-served?", "san-missing?"])
            .exits(0);
        let repaired = format!(
            "{}\n    tls-server-name: api.internal.demo.k8s.local",
            world.cluster.url(LB)
        );
        assert_eq!(
            world.kubeconfig(),
            before.replace("https://api.demo.k8s.local", &repaired)
        );
        let new = facts(&world.stored());
        assert_eq!(
            (&new.key, &new.subject, new.not_after),
            (&old.key, &old.subject, old.not_after)
        );
        assert_eq!(new.names, [old.names, vec![LB.to_owned()]].concat());
        assert_eq!(new.not_before, old.not_before);

        let repaired = world.files();
        world.json("fix --yes").steps(&[]).exits(0);
        assert_eq!(world.files(), repaired);
        world.reboot();
        world.json("check --strict").finds(&[]).exits(0);
        world
            .json("undo --yes")
            .steps(&["store-certificate done", EDIT])
            .exits(0);
        assert_eq!(world.files(), files);
        world.kopsan("undo --yes").exits(0).says("Nothing to undo");
    }
}

#[test]
fn later_kops_gets_the_kubeconfig_and_is_told_what_is_owed() {
    for kops in ["1.19.0", "1.20.3", "1.25.4"] {
        let world = World::broken(&format!("kops: {kops}"));
        let store = world.store();
        world
            .json("fix --yes")
            .steps(&[EDIT])
            .finds(&["render-stale?", "san-missing?"])
            .exits(0)
            .says("kops rolling-update")
            .says(if kops == "1.25.4" {
                "--via pod"
            } else {
                "--via ssh"
            });
        assert_eq!(world.store(), store);
    }
}

#[test]
fn one_handshake_confirms_a_repair_of_the_kubeconfig_alone() {
    let world = World::new("server: public");
    world.json("fix --yes --no-api").steps(&[EDIT]).finds(&[]);
    assert_eq!(world.server.connections(), 4 + 1);
    assert!(!world.kubeconfig().contains("tls-server-name"));
}

#[test]
fn only_plans_one_repair() {
    let world = World::broken("");
    world
        .json("plan --only cert")
        .steps(&["store-certificate planned"]);
    world
        .json("plan --only kubeconfig")
        .steps(&["edit-kubeconfig planned"]);
}

#[test]
fn without_consent_nothing_changes() {
    let world = World::broken("");
    let files = world.files();
    world
        .kopsan("fix")
        .exits(1)
        .says("+ tls-server-name: api.internal.demo.k8s.local")
        .says("--yes");
    assert_eq!(world.files(), files);
    assert!(!world.path("home/.local").exists());
}

#[test]
fn a_load_balancer_that_does_not_answer_yet_is_written_as_not_verified() {
    let world = World::broken("served: [], kops: 1.25.4");
    for (path, spec) in world
        .store()
        .iter()
        .filter(|(path, _)| path.ends_with("completed.spec"))
    {
        world.put(
            path,
            &format!("{spec}  masterInternalName: inside.demo.k8s.local\n"),
        );
    }
    world
        .json("fix --yes")
        .steps(&[EDIT])
        .finds(&["endpoint-unreachable", "render-stale?"])
        .exits(2)
        .says("not verified");
    assert!(
        world
            .kubeconfig()
            .contains("tls-server-name: inside.demo.k8s.local")
    );
}

#[test]
fn wait_outlasts_a_late_load_balancer_late_dns_and_booting_nodes() {
    for (command, scenario) in [("check", ""), ("fix --yes", "server: public")] {
        let world = World::new(&format!("served: [], aws: [], {scenario}"));
        world.dns.set(LB, &[]);
        let mut child = world
            .command(&format!("{command} --wait 3m"))
            .spawn()
            .unwrap();
        let mut progress =
            std::io::BufRead::lines(std::io::BufReader::new(child.stderr.take().unwrap()));
        let mut waited = || {
            assert!(
                progress
                    .next()
                    .unwrap()
                    .unwrap()
                    .starts_with("Waiting up to")
            )
        };
        waited();
        world.aws.state().balancers.push(world.balancer("lb"));
        waited();
        world.dns.set(LB, &["127.0.0.1"]);
        waited();
        world.reboot();
        crate::support::Ran::of(child.wait_with_output().unwrap())
            .exits(0)
            .says("errors.");
    }
    World::new("")
        .kopsan("check --wait 1h --terraform typo")
        .exits(1)
        .never_says("Waiting");
    World::new("served: []")
        .kopsan("check --wait 1s")
        .exits(2)
        .says("Waiting up to");
}

#[test]
fn an_entry_that_works_is_moved_only_by_endpoint() {
    let world =
        World::new("server: 'https://localhost:@PORT@', entry: ['tls-server-name: kubernetes']");
    world.json("fix --yes").steps(&[]).exits(0);
    world
        .json(&format!(
            "fix --yes --endpoint 'HTTPS://{}.:{}/'",
            LB.to_uppercase(),
            world.server.port
        ))
        .steps(&[EDIT])
        .exits(0);
    assert!(world.kubeconfig().contains(&format!(
        "server: {}\n    tls-server-name: kubernetes\n",
        world.cluster.url(LB)
    )));
}

#[test]
fn a_tunnel_that_lacks_only_a_name_keeps_its_address() {
    let world = World::new("server: 'https://localhost:@PORT@'");
    world.json("fix --yes").steps(&[EDIT]).exits(0);
    assert!(world.kubeconfig().contains(&format!(
        "localhost:{}\n    tls-server-name: api.internal",
        world.server.port
    )));
}

#[test]
fn an_entry_that_leans_on_the_hosts_file_or_an_outgoing_load_balancer_is_moved() {
    for scenario in [
        "server: public, hosts: [api.demo.k8s.local]".to_owned(),
        format!("server: old-lb, resolves: [{OLD_LB}], entry: ['tls-server-name: kubernetes']"),
    ] {
        let world = World::new(&scenario);
        world.json("fix --yes --strict").steps(&[EDIT]).exits(0);
        assert!(world.kubeconfig().contains(LB));
    }
}

#[test]
fn verification_is_switched_back_on_where_the_ca_is_known() {
    for ca in ["absent", "own"] {
        let world = World::broken(&format!(
            "ca: {ca}, server: lb, entry: ['insecure-skip-tls-verify: true']"
        ));
        let before = world.kubeconfig();
        world
            .json("fix --yes --only kubeconfig")
            .steps(&[EDIT])
            .finds(&["san-missing?"])
            .never_says(&base64(&world.cluster.ca.pem));
        assert!(
            !world.kubeconfig().contains("insecure")
                && world.kubeconfig().contains(&base64(&world.cluster.ca.pem))
        );
        world
            .kopsan("undo --yes")
            .exits(0)
            .says("switches TLS verification off");
        assert_eq!(world.kubeconfig(), before);
    }
    let world = World::new("ca: absent, entry: ['insecure-skip-tls-verify: true']");
    world.set("KOPS_STATE_STORE", "gs://elsewhere");
    world
        .json("fix --yes")
        .steps(&[])
        .finds(&["insecure-skip-verify"])
        .exits(2);
}

#[test]
fn no_tls_server_name_makes_the_name_an_error_and_removes_the_field_once_served() {
    let world = World::broken("server: lb, entry: ['tls-server-name: kubernetes']");
    world
        .json("fix --yes --no-tls-server-name")
        .steps(&["store-certificate done"])
        .finds(&["cert-not-served?", "san-missing"])
        .exits(2);
    world.reboot();
    world
        .json("fix --yes --no-tls-server-name")
        .steps(&[EDIT])
        .exits(0);
    assert!(!world.kubeconfig().contains("tls-server-name"));
}

#[test]
fn behind_acm_client_certificates_get_the_passthrough_port_and_others_a_name() {
    let acm = "kops: 1.30.1, class: Network, acm: true";
    let world = World::new(&format!("{acm}, server: acm, client_hours: 18"));
    world.json("fix --yes").steps(&[EDIT]).finds(&[]);
    assert!(world.kubeconfig().contains(&world.cluster.url(LB)));

    let world = World::new(&format!(
        "{acm}, cluster: demo.example.com, server: acm, ca: absent, resolves: [api.demo.example.com]"
    ));
    world
        .json("fix --yes")
        .steps(&[])
        .finds(&["tls-terminated"])
        .exits(2)
        .says("--endpoint api.demo.example.com");
    world
        .json(&format!(
            "fix --yes --endpoint api.demo.example.com:{}",
            world.cluster.acm_port
        ))
        .steps(&[EDIT])
        .finds(&[])
        .exits(0);
    assert!(!world.kubeconfig().contains("tls-server-name"));

    World::new("acm: true, server: acm, client_hours: 18")
        .json("fix --yes")
        .steps(&[])
        .exits(2)
        .says("only an NLB has");
}

#[test]
fn a_port_that_works_is_kept() {
    let world = World::new("server: old-lb, state: absent");
    let elsewhere = crate::support::TlsServer::start(&[]);
    world.aws.state().balancers[0].listeners = vec![(elsewhere.port, "TCP")];
    world.json("fix --yes").steps(&[EDIT]).exits(0);
    assert!(world.kubeconfig().contains(&world.cluster.url(LB)));
}

#[test]
fn an_expired_stored_certificate_is_extended_by_its_lifetime() {
    let world = World::new("stored: {days: -10}");
    world.json("fix --yes").steps(&["store-certificate done"]);
    assert_eq!(
        (facts(&world.stored()).not_after - time::OffsetDateTime::now_utc()).whole_days(),
        389
    );
    world
        .kopsan("undo --yes")
        .says("restores an expired certificate");
}

#[test]
fn endpoint_gives_terraform_flat_strings() {
    let world = World::broken("server: absent");
    assert_eq!(
        world.kopsan("endpoint").exits(0).stdout,
        world.cluster.url(LB) + "\n"
    );
    let answer = |world: &World| {
        serde_json::from_str::<std::collections::BTreeMap<String, String>>(
            &world.json("endpoint").exits(0).stdout,
        )
        .unwrap()
    };
    let broken = answer(&world);
    assert_eq!(
        [
            &*broken["tls_server_name"],
            &broken["cluster_ca_certificate"],
            &broken["verified"]
        ],
        ["api.internal.demo.k8s.local", &world.cluster.ca.pem, "true"]
    );
    assert_eq!(answer(&World::new(""))["tls_server_name"], LB);
    assert_eq!(
        World::new("served: [{ca: other}]")
            .json("endpoint")
            .exits(1)
            .stdout,
        ""
    );
}
