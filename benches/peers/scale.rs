//! Each input against a tenth of itself. Cost in step with size gives a ratio of at most 10.

use serde_json::{Value, json};

use crate::lab::Lab;
use crate::support::{BROKEN, Cluster, Ran, Scenario, base64, read, write};
use crate::{in_turn, row, time};

const GOAL: Option<f64> = Some(12.0);

pub fn rows(lab: &Lab) {
    let demo = cluster("demo");
    let ca = base64(&demo.ca.pem);
    let entry = |name: &str, server: &str| {
        format!(
            "- name: {name}\n  cluster:\n    certificate-authority-data: {ca}\n    server: https://{server}\n"
        )
    };
    let users = |size| each(size, |n| format!("- name: u{n}\n  user: {{token: t}}\n"));
    let context = |n: usize, cluster: &str| {
        format!("- name: x{n}\n  context: {{cluster: {cluster}, user: u{n}}}\n")
    };
    let kubeconfig = |size, clusters: String, cluster_of: &dyn Fn(usize) -> String| {
        let contexts = each(size, |n| context(n, &cluster_of(n)));
        format!(
            "clusters:\n{clusters}contexts:\n{contexts}users:\n{}",
            users(size)
        )
    };

    let all_in = "check --all --offline --kubeconfig /dev/null --terraform";
    timed(
        lab,
        "clusters in a state",
        500,
        "tfstate",
        all_in,
        &|size| state(&demo, size),
    );
    let one = "check demo.k8s.local --offline --kubeconfig";
    timed(lab, "contexts of one cluster", 2000, "yaml", one, &|size| {
        kubeconfig(size, entry(demo.name(), &demo.lb), &|_| demo.name().into())
    });
    timed(lab, "entries of one cluster", 500, "yaml", one, &|size| {
        let verified = format!(
            "{}\n    tls-server-name: api.internal.demo.k8s.local",
            demo.lb
        );
        let entries = each(size, |n| entry(&format!("e{n}"), &verified));
        kubeconfig(size, entries, &|n| format!("e{n}"))
    });
    let all = "check --all --offline --kubeconfig";
    timed(lab, "clusters in a kubeconfig", 500, "yaml", all, &|size| {
        let entries = each(size, |n| {
            entry(&format!("c{n}.k8s.local"), &load_balancer(n))
        });
        kubeconfig(size, entries, &|n| format!("c{n}.k8s.local"))
    });
    demo.write_terraform(&lab.path("demo"));
    let source = read(lab.path("demo/kubernetes.tf"));
    write(
        lab.path("demo.yaml"),
        format!("clusters:\n{}", entry(demo.name(), &demo.lb)),
    );
    let one_in = "check --offline --kubeconfig ~/demo.yaml --terraform";
    timed(lab, "keys in one HCL map", 5000, "tf", one_in, &|size| {
        let keys = each(size, |n| format!("    \"key{n}\" = \"value\"\n"));
        let tags =
            format!("  tags = {{\n{keys}    \"KubernetesCluster\" = \"demo.k8s.local\"\n  }}");
        format!("{source}\nresource \"aws_vpc\" \"large\" {{\n{tags}\n}}\n")
    });

    let [large, small] = [300, 30].map(|size| written_by_fix(lab, size));
    row(
        "300 / 30: all that fix --all writes",
        large,
        small,
        "kB",
        GOAL,
    );
    let [large, small] = [1000, 100].map(|size| {
        for n in 0..size {
            write(lab.path(&format!("tf{size}/c{n}.tf")), renamed(&source, n));
        }
        let ran = lab.json(&format!("{all_in} ~/tf{size}"));
        assert_eq!(ran.report()["clusters"].as_array().unwrap().len(), size);
        ran.stdout.len() as f64 / 1e3
    });
    row(
        "1000 / 100: report, a .tf for each",
        large,
        small,
        "kB",
        GOAL,
    );
}

/// Times `words`, followed by a file that `make` fills for `size` and for ten times that.
fn timed(
    lab: &Lab,
    what: &str,
    size: usize,
    extension: &str,
    words: &str,
    make: &dyn Fn(usize) -> String,
) {
    let [large, small] = [size * 10, size].map(|size| {
        write(lab.path(&format!("demo/{size}.{extension}")), make(size));
        move || {
            time(
                lab.command(&format!("{words} ~/demo/{size}.{extension}")),
                0,
            )
        }
    });
    let [large, small] = in_turn(5, &|| {}, [&large, &small]);
    row(
        &format!("{} / {size}: {what}", size * 10),
        large,
        small,
        "ms",
        GOAL,
    );
}

/// Kilobytes by the kernel's count, so that rewriting the journal shows. Each cluster gets a
/// certificate, and so its own records.
fn written_by_fix(lab: &Lab, size: usize) -> f64 {
    let folder = lab.path(&format!("fix{size}"));
    for n in 0..size {
        cluster(&format!("c{n}")).write_store(&folder.join("store"));
    }
    write(
        folder.join("terraform.tfstate"),
        state(&cluster("demo"), size),
    );
    let script =
        r#""$0" fix --all --yes --offline --only cert --state store >/dev/null; cat /proc/$$/io"#;
    let mut shell = lab.program("sh", "-ec");
    shell.arg(script).arg(&lab.binary).current_dir(&folder);
    shell.env("HOME", &folder);
    let counters = Ran::of(shell.output().unwrap()).exits(0).stdout;
    let written = counters
        .lines()
        .find_map(|line| line.strip_prefix("wchar: "));
    written.unwrap().parse::<f64>().unwrap() / 1e3
}

fn cluster(label: &str) -> Cluster {
    Cluster::new(
        Scenario::parse(&format!("{BROKEN}, cluster: {label}.k8s.local")),
        443,
    )
}

fn state(demo: &Cluster, clusters: usize) -> String {
    let resources = (0..clusters).flat_map(|n| {
        let own = demo.state(&load_balancer(n))["resources"].to_string();
        serde_json::from_str::<Vec<Value>>(&renamed(&own, n)).unwrap()
    });
    json!({"version": 4, "resources": resources.collect::<Vec<_>>()}).to_string()
}

fn renamed(text: &str, n: usize) -> String {
    text.replace("demo", &format!("c{n}"))
}

fn load_balancer(n: usize) -> String {
    format!("api-c{n}-1.us-east-1.elb.amazonaws.com")
}

fn each(size: usize, item: impl Fn(usize) -> String) -> String {
    (0..size).map(item).collect()
}
