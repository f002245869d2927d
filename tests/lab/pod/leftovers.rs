//! The pods and the records that a fix leaves when it is killed, overtaken, or its node is replaced.

use std::process::Command;

use super::wiretap::Wiretap;
use super::{GET_POD, INSTALL, UNDO, stopped_at, via_pod};
use crate::kubelet::{cluster_with_kubelets, pods};
use crate::lab::{Lab, MOTO_LB};
use crate::support::{Ran, eventually};

#[test]
fn no_pod_of_a_killed_fix_is_forgotten() {
    let Some(lab) = Lab::enter("pod::leftovers::no_pod_of_a_killed_fix_is_forgotten") else {
        return;
    };
    let (cluster, nodes) = cluster_with_kubelets(&lab, 1);
    let (node, fix) = (&nodes[0], via_pod("fix --yes"));
    let wiretap = Wiretap::before(node, &cluster.ca.pem);
    let admin = |words: &str| lab.admin(&node.address, words).exits(0);

    stopped_at(&lab, &wiretap, &fix, ("kopsan-path=", 1), "-KILL").exits(-1);
    lab.dns.set(MOTO_LB, &[]);
    lab.json(UNDO).exits(1).says("could not delete the pods");
    lab.dns.set(MOTO_LB, &["127.0.0.1"]);
    assert_ne!(pods(&lab, node), "");
    lab.kopsan(UNDO).exits(0);
    assert_eq!(pods(&lab, node), "");

    // A CI runner has lost the journal. Once the pod has ended, a fix with nothing else to do deletes it.
    lab.json(&fix).exits(0);
    stopped_at(
        &lab,
        &wiretap,
        &format!("{fix} --san one.example.com"),
        ("/portforward", 2),
        "-KILL",
    )
    .exits(-1);
    std::fs::remove_dir_all(lab.path("home/.local")).unwrap();
    let left = format!("-n kube-system {}", pods(&lab, node));
    admin(&format!(
        r#"patch {left} -p '{{"spec": {{"activeDeadlineSeconds": 1}}}}'"#
    ));
    eventually("the pod to end", || {
        admin(&format!("get {left} -o jsonpath={{.status.phase}}")).stdout == "Failed"
    });
    lab.json(&fix).steps(&[]).exits(0);
    assert_eq!(pods(&lab, node), "");
}

#[test]
fn a_fix_from_another_machine_leaves_the_pods_of_a_running_one() {
    let Some(lab) =
        Lab::enter("pod::leftovers::a_fix_from_another_machine_leaves_the_pods_of_a_running_one")
    else {
        return;
    };
    let (cluster, nodes) = cluster_with_kubelets(&lab, 1);
    let (node, fix) = (&nodes[0], via_pod("fix --yes"));
    let wiretap = Wiretap::before(node, &cluster.ca.pem);
    // While one machine's fix is held, another machine makes the same repair.
    wiretap.take();
    let first = lab.command(&fix).spawn().unwrap();
    let (id, (held, is_held)) = (first.id(), std::sync::mpsc::channel());
    wiretap.when_sent(GET_POD, 2, move || {
        let status = Command::new("kill")
            .args(["-STOP", &id.to_string()])
            .status();
        held.send(status.unwrap().success()).unwrap();
    });
    assert!(is_held.recv().unwrap());
    let in_use = pods(&lab, node);
    let mut second = lab.command(&fix);
    Ran::of(
        second
            .env("XDG_STATE_HOME", lab.path("second"))
            .output()
            .unwrap(),
    )
    .exits(0);
    assert_eq!(
        (pods(&lab, node), in_use.lines().count()),
        (in_use.clone(), 1)
    );
    lab.sh(&format!("kill -CONT {id}"));
    Ran::of(first.wait_with_output().unwrap())
        .exits(0)
        .says("serves the right certificate already");
    assert_eq!(pods(&lab, node), "");
}

#[test]
fn undo_gets_past_a_node_that_is_replaced() {
    let Some(lab) = Lab::enter("pod::leftovers::undo_gets_past_a_node_that_is_replaced") else {
        return;
    };
    let (cluster, nodes) = cluster_with_kubelets(&lab, 1);
    let (node, fix) = (&nodes[0], via_pod("fix --yes"));
    let _load_balancer = Wiretap::before(node, &cluster.ca.pem);
    let with_name = |name: &str| format!("{fix} --san {name}.example.com");
    lab.json(&fix).exits(0);
    std::fs::remove_dir_all(lab.path("home/.local")).unwrap();
    lab.json(&with_name("one")).steps(&[INSTALL]);
    node.sh(&lab, "kill -KILL $(cat /run/kubelet.pid)");
    let failed = lab.json(&with_name("two").replace("30s", "4s")).exits(1);
    lab.admin(&node.address, "delete node node-1").exits(0);
    lab.json(UNDO)
        .steps(&["install-certificate skipped"])
        .exits(0)
        .says("no longer exists");
    lab.kopsan(UNDO).exits(0).says("Nothing to undo");
    assert_eq!(failed.next_steps()[0], "repair-node");
}
