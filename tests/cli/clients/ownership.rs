//! The entries and Secrets of three clusters, side by side.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::support::aws::Balancer;
use crate::support::http::Response;
use crate::support::model::kops::{TO_NLB, TO_NO_DNS};
use crate::support::pki::Ca;
use crate::support::{Cluster, Scenario, TOKEN, TlsServer, World, base64, write};

/// With the names that kops gives their load balancers.
const CLUSTERS: [(&str, &str); 3] = [
    ("gossip.k8s.local", "api-gossip-k8s-local-t08tb7"),
    ("minimal.example.com", "api-minimal-example-com-gecgf7"),
    ("complex.example.com", "api-complex-example-com-vd3t5n"),
];
const IN_SECRETS: &str = "--kubeconfig ~/management --kubeconfig-secret";

type Secrets = Arc<Mutex<BTreeMap<String, Value>>>;

/// Starts a management cluster, whose list of Secrets has one on each page.
fn management(world: &World) -> Secrets {
    let (secrets, cluster) = (Secrets::default(), &world.cluster);
    let leaf = (cluster.ca).server(&cluster.default_names(), 400, &cluster.server_key);
    let (server, shared) = (TlsServer::start(&[leaf]), Arc::clone(&secrets));
    server.api.script(move |request| {
        let mut all = shared.lock().unwrap();
        let name = request.path.strip_prefix("/api/v1/namespaces/ci/secrets")?;
        let body = match name.strip_prefix('/') {
            Some(name) if request.method == "PUT" => {
                all.insert(name.to_owned(), serde_json::from_slice(&request.body).unwrap());
                all[name].clone()
            }
            Some(name) => all[name].clone(),
            None => {
                let at = request.form.get("continue").map_or(0, |at| at.parse().unwrap());
                let next = (at + 1 < all.len()).then(|| (at + 1).to_string());
                json!({"metadata": {"continue": next}, "items": Vec::from_iter(all.values().nth(at))})
            }
        };
        Some(Response::new(200, body.to_string()))
    });
    let ca = base64(&cluster.ca.pem);
    let entry = json!({"server": format!("https://127.0.0.1:{}", server.port), "certificate-authority-data": ca});
    write(world.path("management"), kubeconfig("management", &entry));
    secrets
}

fn kubeconfig(name: &str, entry: &Value) -> String {
    let all = json!({
        "clusters": [{"name": name, "cluster": entry}],
        "users": [{"name": name, "user": {"token": TOKEN}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "current-context": name,
    });
    serde_json::to_string_pretty(&all).unwrap()
}

/// `trust` is `ca`, `insecure` or `roots`.
fn entry(cluster: &Cluster, server: &str, trust: &str) -> Value {
    match trust {
        "ca" => json!({"server": server, "certificate-authority-data": base64(&cluster.ca.pem)}),
        _ => json!({"server": server, "insecure-skip-tls-verify": trust == "insecure"}),
    }
}

fn add(secrets: &Secrets, name: &str, is_argo_cd: bool, entry: &Value) {
    let tls = json!({
        "insecure": entry["insecure-skip-tls-verify"] == true,
        "caData": entry["certificate-authority-data"].as_str().unwrap_or_default(),
    });
    let config = json!({"bearerToken": TOKEN, "tlsClientConfig": tls}).to_string();
    let (labels, data) = match is_argo_cd {
        true => (
            json!({"argocd.argoproj.io/secret-type": "cluster"}),
            json!({"server": base64(entry["server"].as_str().unwrap()), "config": base64(config)}),
        ),
        false => (
            json!({}),
            json!({"value": base64(kubeconfig("default", entry))}),
        ),
    };
    let metadata = json!({"namespace": "ci", "name": name, "labels": labels});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data});
    secrets.lock().unwrap().insert(name.to_owned(), secret);
}

/// The decoded values of each Secret.
fn texts(secrets: &Secrets) -> Vec<String> {
    let decoded = |value: &Value| {
        String::from_utf8(BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap()).unwrap()
    };
    let text = |secret: &Value| {
        secret["data"]
            .as_object()
            .unwrap()
            .values()
            .map(decoded)
            .collect()
    };
    secrets.lock().unwrap().values().map(text).collect()
}

fn three_clusters() -> (World, Vec<Cluster>) {
    let world = World::new("server: absent, state: absent, aws: []");
    std::fs::remove_file(world.path("work/kubernetes.tf")).unwrap();
    std::fs::remove_dir_all(world.path("store")).unwrap();
    let start = |(number, (name, lb)): (usize, &(&str, &str))| {
        let address = format!("127.0.0.1{number}");
        let server = TlsServer::on(&format!("{address}:0"), &[]);
        let scenario = Scenario::parse(&format!("cluster: {name}, kops: 1.30.1"));
        let cluster = Cluster {
            ca: Ca::other(),
            lb: format!("{lb}-1.us-east-1.elb.amazonaws.com"),
            ..Cluster::new(scenario, server.port)
        };
        server.serve(&[cluster.certificate(&cluster.scenario.served[0])]);
        world.dns.set(&cluster.lb, &[&address]);
        world
            .dns
            .set(&format!("live{number}.example.org"), &[&address]);
        (world.aws.state().balancers).push(Balancer::api(name, &cluster.lb, server.port));
        cluster.write_store(&world.path("store"));
        cluster
    };
    let clusters = CLUSTERS.iter().enumerate().map(start).collect();
    (world, clusters)
}

fn server(clusters: &[Cluster], number: usize, kind: &str) -> String {
    let cluster = &clusters[number];
    match kind {
        "public" => format!("https://api.{}", cluster.name()),
        "lb" => cluster.url(&cluster.lb),
        "old-lb" => cluster.url(&cluster.lb.replace("-1.us", "-9.us")),
        _ => cluster.url(&format!("{kind}{number}.example.org")),
    }
}

#[test]
fn a_secret_with_no_ca_is_moved_only_if_its_server_is_this_clusters() {
    let (world, clusters) = three_clusters();
    let secrets = management(&world);
    let fix = format!(
        "fix {} --yes --only kubeconfig {IN_SECRETS} ci/prod",
        CLUSTERS[0].0
    );
    for kind in ["public", "old-lb", "dead"] {
        for owner in 0..2 {
            let entry = entry(
                &clusters[owner],
                &server(&clusters, owner, kind),
                "insecure",
            );
            add(&secrets, "prod", true, &entry);
            let (before, ran) = (texts(&secrets), world.json(&fix));
            if owner == 0 && kind != "dead" {
                ran.steps(&["edit-kubeconfig done"]).exits(0);
                assert!(texts(&secrets)[0].contains(&clusters[0].lb));
            } else {
                ran.steps(&[]).exits(2).says("identify-entry");
                assert_eq!(texts(&secrets), before);
            }
        }
    }
}

#[test]
fn each_secret_of_a_namespace_goes_to_its_own_cluster() {
    let (world, clusters) = three_clusters();
    let secrets = management(&world);
    for (number, trust) in ["ca", "insecure", "ca"].into_iter().enumerate() {
        let entry = entry(
            &clusters[number],
            &server(&clusters, number, "old-lb"),
            trust,
        );
        add(&secrets, &format!("c{number}"), number > 0, &entry);
    }
    add(
        &secrets,
        "eks",
        true,
        &json!({"server": "https://eks.example.org"}),
    );
    let password = json!({"metadata": {"name": "password"}, "data": {"value": base64(TOKEN)}});
    secrets.lock().unwrap().insert("password".into(), password);
    let before = texts(&secrets);

    let one = format!(
        "fix {} --yes --only kubeconfig {IN_SECRETS} 'ci/*'",
        CLUSTERS[1].0
    );
    world
        .json(&one)
        .steps(&["edit-kubeconfig done"])
        .never_says(TOKEN);
    assert!(texts(&secrets)[1].contains(&clusters[1].lb));
    let named = world.kopsan(&format!(
        "check --all -o json {IN_SECRETS} ci/c0,ci/c2,ci/eks"
    ));
    let named = named.exits(1).says("Secret ci/eks");
    let step = &named.report()["clusters"][0]["next_steps"][0]["command"];
    assert!(
        step.as_str()
            .unwrap()
            .ends_with("management --kubeconfig-secret ci/c2"),
        "{step}"
    );

    world.kopsan(&format!(
        "fix --all --yes --only kubeconfig {IN_SECRETS} 'ci/*'"
    ));
    let after = texts(&secrets);
    assert!((0..3).all(|number| after[number].contains(&clusters[number].lb)));
    assert_eq!(after[3..], before[3..]);
}

#[test]
fn migrate_lists_the_secrets_that_name_the_classic_load_balancer() {
    let world = World::new(&format!(
        "kops: 1.36.2, control_plane: 3, after: [kops edit cluster {TO_NLB} {TO_NO_DNS}, kops update cluster, \
         kopsan prepare --classic keep, terraform apply, wait, kops rolling-update cluster --instance-group-roles=node --yes, \
         kops rolling-update cluster --instance-group-roles=control-plane --yes]"
    ));
    let (secrets, cluster) = (management(&world), &world.cluster);
    add(
        &secrets,
        "flux",
        false,
        &entry(cluster, &cluster.url(&cluster.lb), "ca"),
    );
    add(
        &secrets,
        "eks",
        true,
        &json!({"server": "https://eks.example.org"}),
    );
    let migrate = format!("migrate {IN_SECRETS} 'ci/*'");
    world.json(&migrate).says("at the NLB: ci/flux\"");
    world.kopsan(&format!("{migrate} --yes")).exits(0);
    world.json(&migrate).never_says("at the NLB: ci/flux");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 120,
        max_shrink_iters: 20,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_client_is_pointed_at_another_cluster_and_undo_restores_every_byte(
        clients in prop::collection::vec((
            0..3_usize,
            select(&["public", "lb", "old-lb", "live", "dead"][..]),
            select(&["ca", "insecure", "roots"][..]),
            any::<bool>(),
        ), 1..4),
        place in select(&["file", "named", "named", "namespace"][..]),
        aim in select(&["one", "one", "endpoint", "all"][..]),
        missing in prop::sample::subsequence(&["store", "aws", "server"][..], 0..=3),
    ) {
        let (world, clusters) = three_clusters();
        let (secrets, target) = (management(&world), &clusters[0]);
        let mut words = match aim {
            "all" => "fix --yes --all".to_owned(),
            "one" => format!("fix --yes {}", target.name()),
            _ => format!("fix --yes {} --endpoint {}:{}", target.name(), target.lb, target.port),
        };
        let mut names = Vec::new();
        for (number, (owner, kind, trust, is_argo_cd)) in clients.iter().enumerate() {
            let entry = entry(&clusters[*owner], &server(&clusters, *owner, kind), trust);
            add(&secrets, &format!("s{number}"), *is_argo_cd, &entry);
            names.push(format!("ci/s{number}"));
            if number == 0 {
                // Whoever it is for, it has the first cluster's name.
                write(world.kubeconfig_path(), kubeconfig(target.name(), &entry));
            }
        }
        match place {
            "named" => words += &format!(" {IN_SECRETS} {}", names.join(",")),
            "namespace" => words += &format!(" {IN_SECRETS} 'ci/*'"),
            _ => {}
        }
        for source in missing {
            match source {
                "store" => world.unset("KOPS_STATE_STORE"),
                "aws" => words += " --no-aws",
                _ => world.dns.set(&target.lb, &[]),
            }
        }

        let all = || [vec![world.kubeconfig()], texts(&secrets)].concat();
        let (before, ran) = (all(), world.kopsan(&words));
        let owners = clients[..1].iter().chain(&clients).map(|client| client.0);
        for (text, owner) in all().iter().zip(owners) {
            for other in clusters.iter().filter(|one| one.name() != clusters[owner].name()) {
                let marks = [other.lb.clone(), base64(&other.ca.pem)];
                prop_assert!(!marks.iter().any(|mark| text.contains(mark)), "{words}: {ran}");
            }
        }
        world.kopsan("undo --yes").exits(0);
        prop_assert_eq!(all(), before);
    }
}
