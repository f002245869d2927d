//! Runs kopsan and its peer in turn, on loopback, and prints ratios of medians. Start it with `lab/bench`.

#[allow(dead_code)]
#[path = "../tests/lab/control_plane.rs"]
mod control_plane;
#[allow(dead_code)]
#[path = "../tests/lab/kubelet.rs"]
mod kubelet;
#[allow(dead_code)]
#[path = "../tests/lab/lab.rs"]
mod lab;
#[path = "peers/nodes.rs"]
mod nodes;
#[path = "peers/pod.rs"]
mod pod;
#[path = "peers/prepare.rs"]
mod prepare;
#[path = "peers/scale.rs"]
mod scale;
#[path = "../tests/support/mod.rs"]
mod support;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::process::Command;
use std::time::{Duration, Instant};

use lab::{Lab, MOTO_LB};
use support::aws::Point;
use support::model::kops::{TO_NLB, TO_NO_DNS};
use support::pki::{Ca, rsa_key};
use support::{BROKEN, Cluster, Ran, World, base64, eventually, fleet_with, read, write};

const FIX: &str = "fix --yes --no-aws";

/// Rows that share their setup, by the name that picks them.
type Group = (&'static str, fn(&Lab));

const GROUPS: [Group; 10] = [
    ("prepare", prepare_large),
    ("fix", fix_one),
    ("pod", pod::rows),
    ("kubeconfig", fix_among_many),
    ("state", large_state),
    ("discovery", discovery),
    ("nodes", nodes::rows),
    ("migrate", migrate),
    ("fleet", many_clusters),
    ("scale", scale::rows),
];

fn main() {
    // Cargo adds `--bench`.
    let picked: Vec<_> = std::env::args()
        .skip(1)
        .filter(|word| word != "--bench")
        .collect();
    let names = GROUPS.map(|(name, _)| name);
    if let Some(unknown) = picked.iter().find(|name| !names.contains(&name.as_str())) {
        eprintln!(
            "There is no group {unknown}. Pick from: {}",
            names.join(" ")
        );
        std::process::exit(1);
    }
    for (name, rows) in GROUPS {
        // Each runs in a lab of its own, where this program starts again with that one name.
        if (picked.is_empty() || picked.iter().any(|one| one == name))
            && let Some(lab) = Lab::enter_with(&[name])
        {
            println!(
                "{name:<44} {:>10} {:>10} {:>7}  goal",
                "kopsan", "peer", "ratio"
            );
            rows(&lab);
        }
    }
}

/// A cluster just after its first apply, with a real API server.
fn applied(lab: &Lab) -> Cluster {
    let cluster = lab.cluster(&format!("{BROKEN}, kops: 1.25.4"));
    lab.api_server(&cluster, &cluster.certificate(&cluster.scenario.stored));
    lab.set("KOPS_STATE_STORE", &lab.text("store"));
    cluster.write_terraform(&lab.path("work"));
    cluster.write_store(&lab.path("store"));
    cluster
}

fn reset(lab: &Lab, cluster: &Cluster, kubeconfig: &str) {
    let _ = std::fs::remove_dir_all(lab.path("store"));
    cluster.write_store(&lab.path("store"));
    write(lab.path("home/.kube/config"), kubeconfig);
    // So that neither is charged for flushing what was just written.
    lab.sh("sync");
}

fn set_cluster() -> String {
    format!("config set-cluster demo.k8s.local --server=https://{MOTO_LB}")
}

fn prepare_large(lab: &Lab) {
    let ours = || {
        let command = prepare::fifty_instance_groups(lab);
        // As in `reset`: kopsan's fsync would flush the render too.
        lab.sh("sync");
        time(command, 0)
    };
    let [kopsan, goal] = in_turn(11, &|| {}, [&ours, &|| 50.0]);
    row(
        "prepare, 50 instance groups / 50 ms",
        kopsan,
        goal,
        "ms",
        Some(1.0),
    );
    row(
        "  beside a state of 200 MB, memory / 100 MB",
        memory(lab, &lab.binary, prepare::beside_a_large_state(lab)),
        100.0,
        "MB",
        Some(1.0),
    );
}

fn many_clusters(_: &Lab) {
    let rsa_ca = || Ca::with(rsa_key(), |_| {});
    let world = fleet_with(200, Duration::from_millis(500), rsa_ca);
    for verb in ["check", "migrate"] {
        let all = || time(world.command(&format!("{verb} --all")), 2);
        let one = || time(world.command(&format!("{verb} c001.k8s.local")), 0);
        let [all, one] = in_turn(3, &|| {}, [&all, &one]);
        row(
            &format!("{verb}, 200 clusters / one, 500 ms away"),
            all,
            one,
            "ms",
            Some(5.0),
        );
    }
}

/// With `keep` applied, and a point for each period that is read.
fn migrate(_: &Lab) {
    let world = World::new(&format!(
        "kops: 1.36.2, control_plane: 3, s3: true, entry: ['tls-server-name: api.internal.demo.k8s.local'], after: [\
         kops edit cluster {TO_NLB} {TO_NO_DNS}, kops update cluster, kopsan prepare --classic keep, terraform apply, wait]"
    ));
    let point = |minutes_ago| Point {
        balancer: world.cluster.lb_name(),
        metric: "RequestCount",
        minutes_ago,
        value: 1.0,
    };
    world.aws.state().points = (0..7 * 24 * 60)
        .step_by(60)
        .chain(0..60)
        .map(point)
        .collect();
    for distance in [0, 100] {
        world.aws.state().delay = Duration::from_millis(distance);
        let [migrate, check] = in_turn(
            11,
            &|| {},
            [&|| time(world.command("migrate"), 0), &|| {
                time(world.command("check"), 0)
            }],
        );
        row(
            &format!("migrate / check, AWS {distance} ms away"),
            migrate,
            check,
            "ms",
            Some(1.5),
        );
    }
}

fn fix_one(lab: &Lab) {
    let (cluster, kubectl) = (applied(lab), lab.which("kubectl"));
    let old = lab.cluster(BROKEN);
    old.write_terraform(&lab.path("old"));
    let theirs = || time(lab.program(&kubectl, &set_cluster()), 0);
    for (label, cluster, flags, goal) in [
        ("fix, one cluster / set-cluster", &cluster, "", 0.5),
        (
            "  the same, also storing a certificate",
            &old,
            "--terraform ~/old",
            0.5,
        ),
    ] {
        let ours = || time(lab.command(&format!("{FIX} {flags}")), 0);
        let prepare = || reset(lab, cluster, &cluster.kubeconfig());
        let [kopsan, peer] = in_turn(31, &prepare, [&ours, &theirs]);
        row(label, kopsan, peer, "ms", Some(goal));
    }
}

fn fix_among_many(lab: &Lab) {
    let (cluster, kubectl) = (&applied(lab), lab.which("kubectl"));
    let set_cluster = set_cluster();
    let (ours, theirs) = (
        || time(lab.command(FIX), 0),
        || time(lab.program(&kubectl, &set_cluster), 0),
    );
    let admin = cluster.ca.sign(&rsa_key(), |_| {});
    let (certificate, key) = (base64(&admin.pem), base64(admin.key.serialize_pem()));
    for (users, credentials, goal) in [
        (
            "certificates",
            format!("client-certificate-data: {certificate}\n    client-key-data: {key}"),
            0.1,
        ),
        ("tokens", format!("token: {}", "t".repeat(32)), 0.1),
    ] {
        let large = with_more_clusters(cluster, 9_999, &credentials);
        let [kopsan, peer] = in_turn(11, &|| reset(lab, cluster, &large), [&ours, &theirs]);
        let label = format!("fix, 10,000 with {users} ({} MB)", large.len() / 1_000_000);
        row(&label, kopsan, peer, "ms", Some(goal));
        let (ours, theirs) = (
            || memory(lab, &lab.binary, FIX),
            || memory(lab, &kubectl, &set_cluster),
        );
        let [kopsan, peer] = in_turn(3, &|| reset(lab, cluster, &large), [&ours, &theirs]);
        row("  peak memory", kopsan, peer, "MB", Some(0.25));
    }
}

/// Each with a CA, a context, and a user with `credentials`.
fn with_more_clusters(cluster: &Cluster, more: usize, credentials: &str) -> String {
    let ca = base64(&cluster.ca.pem);
    let each = |item: &dyn Fn(usize) -> String| (0..more).map(item).collect::<String>();
    let clusters = each(&|n| {
        format!(
            "- cluster:\n    certificate-authority-data: {ca}\n    server: https://api.c{n}.example.com\n  name: c{n}.example.com\n"
        )
    });
    let contexts = each(&|n| {
        format!(
            "- context:\n    cluster: c{n}.example.com\n    user: c{n}.example.com\n  name: c{n}.example.com\n"
        )
    });
    let users = each(&|n| format!("- name: c{n}.example.com\n  user:\n    {credentials}\n"));
    (cluster
        .kubeconfig()
        .replace("\nclusters:\n", &format!("\nclusters:\n{clusters}")))
    .replace("\ncontexts:\n", &format!("\ncontexts:\n{contexts}"))
    .replace("\nusers:\n", &format!("\nusers:\n{users}"))
}

fn large_state(lab: &Lab) {
    let cluster = lab.cluster("kops: 1.25.4");
    let own = cluster.state(MOTO_LB)["resources"].to_string();
    for megabytes in [20, 200] {
        let mut file =
            BufWriter::new(File::create(lab.path(&format!("{megabytes}.tfstate"))).unwrap());
        write!(file, "{{\"version\": 4, \"resources\": [").unwrap();
        for n in 0..megabytes * 1000 {
            let rule = serde_json::json!({"from_port": 443, "cidr_blocks": ["10.0.0.0/8"], "description": "x".repeat(100)});
            let attributes = serde_json::json!({"id": format!("sg-{n:017}"), "ingress": vec![rule; 5], "tags": {"Name": format!("group-{n:07}")}});
            let resource = serde_json::json!({"mode": "managed", "type": "aws_security_group", "name": format!("g{n:07}"), "instances": [{"attributes": attributes}]});
            writeln!(file, "{resource},").unwrap();
        }
        write!(file, "{}}}", &own[1..]).unwrap();
    }
    let words = |megabytes: u32| format!("check --offline --terraform ~/{megabytes}.tfstate");
    let [large, small] = in_turn(
        5,
        &|| {},
        [&|| time(lab.command(&words(200)), 0), &|| {
            time(lab.command(&words(20)), 0)
        }],
    );
    let size = lab.path("200.tfstate").metadata().unwrap().len() / 1_000_000;
    row(
        &format!("state of {size} MB / a tenth of it"),
        large,
        small,
        "ms",
        Some(11.0),
    );
    row(
        "  peak memory / 100 MB",
        memory(lab, &lab.binary, &words(200)),
        100.0,
        "MB",
        Some(1.0),
    );
}

fn discovery(lab: &Lab) {
    let cluster = &applied(lab);
    lab.kopsan(FIX).exits(0);
    lab.moto();
    lab.create_load_balancer();
    lab.upload_store(cluster);
    std::fs::remove_file(lab.path("work/terraform.tfstate")).unwrap();
    eventually("kubectl to work", || {
        lab.kubectl("get --raw /version").code == 0
    });
    let by_hand = format!(
        "aws elb describe-load-balancers; aws elb describe-tags --load-balancer-names api-demo-k8s-local-7ig276
         openssl s_client -connect {MOTO_LB}:443 </dev/null; kubectl get --raw /version"
    );
    let theirs = || {
        let mut shell = lab.program("sh", "-ec");
        shell.arg(&by_hand);
        time(shell, 0)
    };
    for (label, store, goal) in [
        (
            "check, live discovery / four commands",
            "~/store",
            Some(0.05),
        ),
        (
            "  the same, with the store on S3 too",
            "s3://kops-state",
            None,
        ),
    ] {
        let ours = || {
            time(
                lab.command(&format!("check --region us-east-1 --state {store}")),
                0,
            )
        };
        let [kopsan, peer] = in_turn(11, &|| {}, [&ours, &theirs]);
        row(label, kopsan, peer, "ms", goal);
    }
}

/// The median of each measurement, taken alternately after one round that is thrown away.
fn in_turn(rounds: usize, prepare: &dyn Fn(), measurements: [&dyn Fn() -> f64; 2]) -> [f64; 2] {
    let mut results = [Vec::new(), Vec::new()];
    for _ in 0..=rounds {
        for (measure, results) in measurements.iter().zip(&mut results) {
            prepare();
            results.push(measure());
        }
    }
    results.map(|mut results| {
        results[1..].sort_by(f64::total_cmp);
        results[1 + rounds / 2]
    })
}

/// Milliseconds of wall time.
fn time(mut command: Command, expected: i32) -> f64 {
    let start = Instant::now();
    let output = command.output().unwrap();
    let elapsed = start.elapsed();
    Ran::of(output).exits(expected);
    elapsed.as_secs_f64() * 1000.0
}

/// Megabytes of peak resident memory.
fn memory(lab: &Lab, program: &std::path::Path, words: &str) -> f64 {
    lab.run(
        "/usr/bin/time",
        &format!("-f %M -o ~/peak {} {words}", program.display()),
    )
    .exits(0);
    read(lab.path("peak")).trim().parse::<f64>().unwrap() * 1024.0 / 1e6
}

fn row(label: &str, kopsan: f64, peer: f64, unit: &str, goal: Option<f64>) {
    let ratio = kopsan / peer;
    let verdict =
        goal.map(|goal| format!("{goal} {}", if ratio <= goal { "met" } else { "MISSED" }));
    println!(
        "{label:<44} {kopsan:>7.1} {unit} {peer:>7.1} {unit} {ratio:>7.3}  {}",
        verdict.unwrap_or_default()
    );
}
