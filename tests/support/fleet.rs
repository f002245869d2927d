//! Many clusters in one kubeconfig, one state store and one region.

use std::time::Duration;

use super::aws::Balancer;
use super::pki::Ca;
use super::{Cluster, Scenario, TlsServer, World, base64, write};

/// Every tenth cluster is broken, starting with the first. Each is `distance` away, as is AWS.
pub fn fleet(size: usize, distance: Duration) -> World {
    let world = World::new("server: absent, state: absent, aws: [], s3: true");
    std::fs::remove_file(world.path("work/kubernetes.tf")).unwrap();
    world.aws.state().objects.clear();
    world.aws.state().delay = distance;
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
            ca: Ca::other(),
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
