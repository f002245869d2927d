//! Many clusters in one kubeconfig, one state store and one region.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;

use super::aws::Balancer;
use super::pki::{Ca, rsa_key};
use super::{Cluster, Ran, Sandbox, Scenario, TlsServer, World, base64, write};

/// Every tenth cluster is broken, starting with the first. Each is `distance` away, as is AWS.
pub fn fleet(size: usize, distance: Duration) -> World {
    fleet_with(size, distance, Ca::other)
}

/// The same, where `new_ca` makes each cluster's CA.
pub fn fleet_with(size: usize, distance: Duration, new_ca: fn() -> Ca) -> World {
    let world = World::new("server: absent, state: absent, aws: [], s3: true");
    std::fs::remove_file(world.path("work/kubernetes.tf")).unwrap();
    world.aws.state().objects.clear();
    world.aws.state().delay = distance;
    let server_key = rsa_key();
    let mut kubeconfig = "clusters:\n".to_owned();
    for number in 0..size {
        let (name, server) = (format!("c{number:03}.k8s.local"), TlsServer::start(&[]));
        let situation = if number % 10 == 0 {
            super::BROKEN
        } else {
            "server: lb"
        };
        let scenario = Scenario::parse(&format!("cluster: {name}, kops: 1.30.1, {situation}"));
        let lb = format!("api-c{number}-1.us-east-1.elb.amazonaws.com");
        let cluster = Cluster {
            ca: new_ca(),
            server_key: server_key.clone(),
            lb: lb.clone(),
            ..Cluster::new(scenario, server.port)
        };
        server.serve(&[cluster.certificate(&cluster.scenario.served[0])]);
        server.delay(distance);
        world.dns.set(&lb, &["127.0.0.1"]);
        world
            .aws
            .state()
            .balancers
            .push(Balancer::api(&name, &lb, server.port));
        cluster
            .store()
            .iter()
            .for_each(|(path, text)| world.put(path, text));
        let url = if number % 10 == 0 {
            format!("https://api.{name}")
        } else {
            cluster.url(&lb)
        };
        kubeconfig += &format!(
            "- name: {name}\n  cluster:\n    certificate-authority-data: {}\n    server: {url}\n",
            base64(&cluster.ca.pem)
        );
    }
    write(world.kubeconfig_path(), kubeconfig);
    world
}

/// Puts that many clusters whose DNS never answers in front of `cluster`, in the kubeconfig and
/// in the order of names. Returns the words that check them all.
pub fn behind_silent_dns(sandbox: &Sandbox, cluster: &Cluster, silent: usize) -> &'static str {
    sandbox.dns.ignore(".silent.test");
    let ca = base64(&cluster.ca.pem);
    let entry = |n| {
        format!(
            "- name: a{n}.k8s.local\n  cluster: {{certificate-authority-data: {ca}, server: 'https://a{n}.silent.test'}}\n"
        )
    };
    let entries: String = (0..silent).map(entry).collect();
    write(
        sandbox.path("home/.kube/config"),
        cluster
            .kubeconfig()
            .replace("\nclusters:\n", &format!("\nclusters:\n{entries}")),
    );
    "check --all --no-aws"
}

/// For each cluster of a JSON report that has any: its errors, failed sources and own failure.
pub fn faults(ran: &Ran) -> BTreeMap<String, Vec<String>> {
    let of_cluster = |cluster: &Value| {
        let all = |key: &str| cluster[key].as_array().unwrap().iter();
        let errors = all("findings").filter(|finding| finding["severity"] == "error");
        let failed = all("sources").filter(|source| source["status"] == "failed");
        let faults = (errors.map(|finding| &finding["id"]))
            .chain(failed.map(|source| &source["detail"]))
            .chain([&cluster["error"]])
            .filter_map(|fault| Some(fault.as_str()?.to_owned()));
        (
            cluster["name"].as_str().unwrap().to_owned(),
            Vec::from_iter(faults),
        )
    };
    let report = ran.report();
    let clusters = report["clusters"].as_array().unwrap().iter();
    clusters
        .map(of_cluster)
        .filter(|(_, faults)| !faults.is_empty())
        .collect()
}
