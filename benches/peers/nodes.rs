//! A whole `check` of a cluster with 5,000 Nodes, on a real API server.

use serde_json::{Value, json};

use crate::lab::{Lab, MOTO_LB};
use crate::support::api::{Node, ago};
use crate::support::aws::{Balancer, FakeAws, Group};
use crate::support::{Cert, write};
use crate::{in_turn, memory, row, time};

const NODES: usize = 5_000;
const CHECK: &str = "check --region us-east-1";

pub fn rows(lab: &Lab) {
    let cluster = lab.cluster("kops: 1.36.2");
    lab.api_server(&cluster, &cluster.certificate(&Cert::default()));
    let ids = Vec::from_iter((0..NODES).map(|number| format!("i-{number:017x}")));
    for (number, ids) in ids.chunks(NODES / 4).enumerate() {
        let items = Vec::from_iter(ids.iter().map(|id| of_real_size(id)));
        let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
        write(lab.path(&format!("nodes{number}.json")), list.to_string());
    }
    lab.sh("for file in ../nodes?.json; do kubectl create --validate=false -f $file >/dev/null & done; wait");
    let listed = lab.kubectl("get nodes -o name").exits(0).stdout;
    assert_eq!(listed.lines().count(), NODES);

    let aws = FakeAws::start();
    lab.set("AWS_ENDPOINT_URL", &aws.url);
    aws.state().balancers = vec![Balancer::api(cluster.name(), MOTO_LB, 443)];
    for (number, ids) in ids.chunks(100).enumerate() {
        let mut group = Group::new(cluster.name(), &format!("nodes-{number}"), "node");
        group.instances = ids.iter().map(|id| (id.clone(), 1)).collect();
        aws.state().groups.push(group);
    }
    // Only a run that has seen every worker ends with this line.
    assert!(lab.kopsan(CHECK).exits(0).stdout.ends_with("No errors.\n"));

    let theirs = || {
        time(
            lab.program("sh", "-c 'kubectl get nodes -o json >/dev/null'"),
            0,
        )
    };
    let [kopsan, peer] = in_turn(3, &|| {}, [&|| time(lab.command(CHECK), 0), &theirs]);
    let bytes = lab.kubectl("get --raw /api/v1/nodes?limit=1").stdout.len();
    let label = format!("check, 5,000 Nodes of {} kB / get nodes", bytes / 1000);
    row(&label, kopsan, peer, "ms", Some(1.0));
    let peak = memory(lab, &lab.binary, CHECK);
    row("  peak memory / 100 MB", peak, 100.0, "MB", Some(1.0));
}

/// With the labels and conditions of a worker on AWS, and the 50 images that a kubelet lists at most.
fn of_real_size(id: &str) -> Value {
    let mut node = Node::new(id, "node").json();
    for number in 0..14 {
        node["metadata"]["labels"][format!("topology.example.com/label-{number}")] =
            "us-east-1a".into();
    }
    let image = |number: u64| {
        let name = format!("registry.example.com/team/application-{number}");
        json!({"names": [format!("{name}@sha256:{number:064x}"), format!("{name}:v1.2.3")], "sizeBytes": 123_456_789})
    };
    let condition = |(kind, status): (&str, &str)| {
        json!({"type": kind, "status": status, "reason": "KubeletHasSufficientMemory", "message": "kubelet has sufficient memory available",
            "lastHeartbeatTime": ago(1), "lastTransitionTime": ago(60)})
    };
    let kinds = [
        ("MemoryPressure", "False"),
        ("DiskPressure", "False"),
        ("PIDPressure", "False"),
        ("Ready", "True"),
    ];
    let resources =
        json!({"cpu": "16", "memory": "64Gi", "ephemeral-storage": "128Gi", "pods": "110"});
    let status = &mut node["status"];
    status["images"] = (0..50).map(image).collect();
    status["conditions"] = kinds.into_iter().map(condition).collect();
    (status["capacity"], status["allocatable"]) = (resources.clone(), resources);
    node
}
