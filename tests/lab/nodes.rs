//! `fix --via ssh` on real API servers.

use std::time::{Duration, Instant};

use crate::control_plane::{Node, control_plane, with_no_failed_request};
use crate::lab::{Lab, MOTO_LB};
use crate::support::pki::{facts, leaks};
use crate::support::{BROKEN, Cluster, eventually, read, snapshot, write};

const SSH: &str = "--no-aws --via ssh --ssh-config ~/ssh_config";
const EDIT: &str = "edit-kubeconfig done";
const INSTALL: &str = "install-certificate done";

fn cluster(lab: &Lab, kops: &str) -> Cluster {
    let cluster = lab.cluster(&format!("{BROKEN}, kops: {kops}"));
    cluster.write_terraform(&lab.path("work"));
    cluster.write_store(&lab.path("store"));
    lab.set("KOPS_STATE_STORE", &lab.text("store"));
    cluster
}

fn register(lab: &Lab, node: &Node, role: &str) {
    let address = &node.address;
    write(
        lab.path("node.yaml"),
        format!("{{apiVersion: v1, kind: Node, metadata: {{name: {role}-{address}, labels: {{node-role.kubernetes.io/{role}: ''}}}}, status: {{addresses: [{{type: InternalIP, address: {address}}}]}}}}")
            .replacen('{', "---\n{", 1),
    );
    lab.admin("127.0.0.1", "create -f ~/node.yaml").exits(0);
}

#[test]
fn three_servers_are_repaired_under_load() {
    let Some(lab) = Lab::enter("nodes::three_servers_are_repaired_under_load") else {
        return;
    };
    let cluster = cluster(&lab, "1.30.1");
    let nodes = control_plane(&lab, &cluster, 3, "1.34.3");
    nodes
        .iter()
        .zip(["control-plane", "master", "api-server"])
        .for_each(|(node, role)| register(&lab, node, role));
    let state = || {
        (
            nodes.iter().map(Node::certificate).collect::<Vec<_>>(),
            read(lab.path("home/.kube/config")),
        )
    };
    let before = state();
    let fix = format!("fix --yes --no-tls-server-name {SSH}");

    let ca = &cluster.ca.pem;
    let start = Instant::now();
    let ran = with_no_failed_request(ca, || lab.json(&fix));
    let took = start.elapsed();
    println!("three nodes were repaired in {took:.1?}");
    let ran = ran
        .steps(&[EDIT, INSTALL, INSTALL, INSTALL, EDIT])
        .finds(&["render-stale?"])
        .exits(0)
        .says("until it reboots");
    assert!(nodes.iter().all(|node| node.starts() == 1));
    assert!(!state().1.contains("tls-server-name") && state().1.contains(MOTO_LB));
    (0..6).for_each(|_| drop(lab.kubectl("get namespaces").exits(0)));
    for (old, new) in before.0.iter().zip(state().0) {
        assert_eq!(facts(old).key, facts(&new).key);
        assert!(new.ends_with(ca), "the chain is kept");
    }

    assert!(!leaks(&cluster.ca, ran.to_string().as_bytes()));
    for (path, bytes) in ["home", "tmp", "work", "node1", "node2", "node3"]
        .iter()
        .flat_map(|folder| snapshot(lab.path(folder)))
    {
        assert!(!leaks(&cluster.ca, &bytes), "{}", path.display());
    }
    assert!(!leaks(
        &cluster.ca,
        &std::fs::read(lab.path("servers.log")).unwrap()
    ));
    lab.json(&fix).steps(&[]).exits(0);
    lab.json("undo --yes")
        .steps(&[EDIT, INSTALL, INSTALL, INSTALL, EDIT])
        .exits(0);
    assert_eq!(state(), before);

    // The second node refuses the write.
    nodes[1].sh(&lab, "mount -o remount,bind,ro /srv");
    let ran = lab
        .json(&fix)
        .exits(1)
        .says("Read-only file system")
        .says("Its certificate was not changed")
        .says("not touched");
    ran.steps(&[
        EDIT,
        INSTALL,
        "install-certificate failed",
        "install-certificate skipped",
        "edit-kubeconfig skipped",
    ]);
    assert_eq!(
        state()
            .0
            .iter()
            .zip(&before.0)
            .map(|(new, old)| new != old)
            .collect::<Vec<_>>(),
        [true, false, false]
    );
    lab.kubectl("get namespaces").exits(0);
    nodes[1].sh(&lab, "mount -o remount,bind,rw /srv");
    lab.json(&fix).steps(&[INSTALL, INSTALL, EDIT]).exits(0);
    lab.kopsan("undo --yes").exits(0);
    assert_eq!(state(), before);

    // Killed at one moment after another, and each time run again.
    for round in 1..=8 {
        let mut child = lab.command(&fix).spawn().unwrap();
        std::thread::sleep(took * round / 9 + Duration::from_millis(1));
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(
            state()
                .0
                .iter()
                .zip(&before.0)
                .all(|(new, old)| facts(new).key == facts(old).key && new.ends_with(ca))
        );
        eventually("a rerun to finish", || lab.kopsan(&fix).code == 0);
        assert!(
            state()
                .0
                .iter()
                .all(|file| facts(file).names.contains(&MOTO_LB.to_owned()))
        );
        while !lab
            .kopsan("undo --yes")
            .exits(0)
            .stdout
            .contains("Nothing to undo")
        {}
        assert_eq!(state(), before, "round {round}");
    }

    write(lab.path("known_hosts"), "");
    lab.kopsan(&format!("{fix} --node {}", nodes[0].address))
        .exits(1)
        .says("Host key verification failed");
    assert_eq!(state().0, before.0);
}

#[test]
fn old_servers_restart_only_when_allowed_and_one_at_a_time() {
    let Some(lab) = Lab::enter("nodes::old_servers_restart_only_when_allowed_and_one_at_a_time")
    else {
        return;
    };
    let cluster = cluster(&lab, "1.16.0");
    // The manifest says 1.16. The process is this lab's kube-apiserver all the same.
    let nodes = control_plane(&lab, &cluster, 2, "1.16.9");
    let flags = format!(
        "{SSH} --only cert --node {},root@{}:22",
        nodes[0].address, nodes[1].address
    );
    lab.kopsan(&format!(
        "plan {SSH} --allow-restart --node {}",
        nodes[0].address
    ))
    .exits(2)
    .says("the API will be down");
    lab.json(&format!("fix --yes {flags}"))
        .steps(&["store-certificate done"])
        .exits(2)
        .says("needs --allow-restart");
    assert!(nodes.iter().all(|node| node.starts() == 1));

    lab.piped(
        &format!("fix --yes {flags} --allow-restart --ca-key - -o json"),
        cluster.ca.key_pem(),
    )
    .steps(&[INSTALL, INSTALL]);
    assert!(nodes.iter().all(|node| node.starts() == 2));
    lab.json("fix --yes --no-aws --no-tls-server-name --strict")
        .steps(&[EDIT])
        .exits(0);
    eventually("kubectl to work", || {
        lab.kubectl("get namespaces").code == 0
    });
}
