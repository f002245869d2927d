//! `fix --via pod` on three real API servers and kubelets, with the image already on each node.

use crate::control_plane::{load_balancer, with_no_failed_request};
use crate::kubelet::{IMAGE, cluster_with_kubelets, pods};
use crate::lab::{Lab, MOTO_LB};
use crate::{in_turn, row, time};

pub fn rows(lab: &Lab) {
    let (cluster, nodes) = cluster_with_kubelets(lab, 3);
    load_balancer(&nodes);
    let originals = Vec::from_iter(nodes.iter().map(|node| node.certificate()));
    let fix = format!("fix --yes --no-aws --via pod --pod-image {IMAGE}");
    let ours = || {
        let took = with_no_failed_request(&cluster.ca.pem, || time(lab.command(&fix), 0));
        assert_eq!(pods(lab, &nodes[0]), "");
        for node in &nodes {
            lab.admin(
                &node.address,
                &format!("--tls-server-name={MOTO_LB} get --raw /api"),
            )
            .exits(0);
        }
        lab.kopsan("undo --yes").exits(0);
        assert!(
            nodes
                .iter()
                .map(|node| node.certificate())
                .eq(originals.clone())
        );
        took
    };
    let [kopsan, goal] = in_turn(3, &|| {}, [&ours, &|| 15_000.0]);
    row(
        "fix --via pod, three nodes / 15 s",
        kopsan,
        goal,
        "ms",
        Some(1.0),
    );
}
