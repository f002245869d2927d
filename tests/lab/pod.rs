//! `fix --via pod` on real kubelets, and the other clients that follow the load balancer.

mod leftovers;
mod refusals;
mod secrets;
mod teammates;
mod wiretap;

use std::process::Command;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use serde_json::{Value, json};
use wiretap::Wiretap;

use crate::control_plane::{Node, load_balancer, with_no_failed_request};
use crate::kubelet::{IMAGE, cluster_with_kubelets, pods};
use crate::lab::{Lab, MOTO_LB};
use crate::support::pki::{Ca, facts, leaks};
use crate::support::{Ran, base64, eventually, read, snapshot, write};

const EDIT: &str = "edit-kubeconfig done";
const INSTALL: &str = "install-certificate done";
/// The second is the look after the pod's creation. A kill during that request may cancel it.
const GET_POD: &str = "GET /api/v1/namespaces/kube-system/pods/";
const UNDO: &str = "undo --yes --timeout 30s";

fn via_pod(command: &str) -> String {
    format!("{command} --no-aws --via pod --pod-image {IMAGE} --timeout 30s")
}

/// Every file in the nodes' certificate folders, and the kubeconfig.
fn files(lab: &Lab, nodes: &[Node]) -> Vec<(std::path::PathBuf, Vec<u8>)> {
    let kubeconfig = lab.path("home/.kube/config");
    let on_nodes = nodes
        .iter()
        .flat_map(|node| snapshot(node.folder.join("srv")));
    on_nodes
        .chain([(kubeconfig.clone(), read(kubeconfig).into())])
        .collect()
}

fn contains(bytes: &[u8], text: &str) -> bool {
    memchr::memmem::find(bytes, text.as_bytes()).is_some()
}

/// Also looks inside each base64 word, since that is how a file travels to a node and back.
fn holds_key(holder: &Ca, bytes: &[u8]) -> bool {
    let words = bytes.split(|byte| !byte.is_ascii_alphanumeric() && !b"+/".contains(byte));
    let mut decoded = words
        .filter(|word| word.len() > 100)
        .flat_map(|word| BASE64_STANDARD_NO_PAD.decode(word));
    leaks(holder, bytes) || decoded.any(|inner| leaks(holder, &inner))
}

/// Runs kopsan, and sends it `signal` once the API server has got `text` so many `times`.
fn stopped_at(
    lab: &Lab,
    wiretap: &Wiretap,
    words: &str,
    (text, times): (&'static str, usize),
    signal: &'static str,
) -> Ran {
    wiretap.take();
    let child = lab.command(words).spawn().unwrap();
    let id = child.id().to_string();
    wiretap.when_sent(text, times, move || {
        assert!(
            Command::new("kill")
                .args([signal, &id])
                .status()
                .unwrap()
                .success()
        );
    });
    Ran::of(child.wait_with_output().unwrap())
}

#[test]
fn a_node_is_repaired_with_no_key_in_the_traffic_and_a_kill_at_any_step_is_safe() {
    let Some(lab) = Lab::enter(
        "pod::a_node_is_repaired_with_no_key_in_the_traffic_and_a_kill_at_any_step_is_safe",
    ) else {
        return;
    };
    let (cluster, nodes) = cluster_with_kubelets(&lab, 1);
    let (node, before) = (&nodes[0], files(&lab, &nodes));
    let (wiretap, old) = (Wiretap::before(node, &cluster.ca.pem), node.certificate());
    let fix = via_pod("fix --yes --no-tls-server-name");

    // The kubeconfig is broken, and still it can plan. No pod is made without consent, or without --via.
    lab.json("plan --no-aws --via pod --timeout 30s")
        .steps(&["edit-kubeconfig planned", "install-certificate planned"])
        .says("registry.k8s.io/e2e-test-images/busybox@sha256:690925c6")
        .says("can read all of /srv/kubernetes/kube-apiserver");
    lab.kopsan(&via_pod("plan --no-tls-server-name --out saved.json"))
        .exits(2)
        .says(IMAGE);
    lab.kopsan(&via_pod("fix")).exits(1).says("no terminal");
    lab.kopsan("fix --yes --no-tls-server-name --no-aws --via pod --plan saved.json --timeout 30s")
        .exits(1)
        .says("step for node-1 differs");
    lab.json("fix --yes --no-aws").steps(&[EDIT]);
    lab.json(UNDO).steps(&[EDIT]);
    let traffic = wiretap.take();
    assert!(contains(&traffic, "GET /api/v1/nodes") && !contains(&traffic, "/pods"));

    let ran = with_no_failed_request(&cluster.ca.pem, || {
        lab.json(&format!("{fix} --plan saved.json -vv"))
    });
    let ran = ran.steps(&[EDIT, INSTALL, EDIT]).exits(0);
    assert_eq!((pods(&lab, node).as_str(), node.starts()), ("", 1));
    assert!(!read(lab.path("home/.kube/config")).contains("tls-server-name"));
    lab.kubectl("get namespaces").exits(0);
    let new = node.certificate();
    assert!(facts(&new).key == facts(&old).key && new.ends_with(&cluster.ca.pem));
    let mut stored = snapshot(lab.path("home"));
    stored.extend(
        ["tmp", "work"]
            .into_iter()
            .flat_map(|folder| snapshot(lab.path(folder))),
    );
    lab.json(&fix).steps(&[]).exits(0);
    lab.json(UNDO).steps(&[EDIT, INSTALL, EDIT]).exits(0);
    assert!(files(&lab, &nodes) == before && pods(&lab, node).is_empty());

    // `leaks` needs only the key of what it is given.
    let key_file = node.folder.join("srv/kubernetes/kube-apiserver/server.key");
    let server = Ca::with(
        rcgen::KeyPair::from_pem(&read(&key_file)).unwrap().into(),
        |_| {},
    );
    let has_a_key = |bytes: &[u8]| [&cluster.ca, &server].map(|holder| holds_key(holder, bytes));
    let traffic = wiretap.take();
    // Both directions of the exec streams were decoded.
    assert!(contains(&traffic, &format!("echo {}", base64(&new))));
    assert!(contains(&traffic, &format!("kopsan-file={}", base64(&old))));
    assert_eq!(has_a_key(&traffic), [false; 2]);
    assert_eq!(has_a_key(ran.to_string().as_bytes()), [false; 2]);
    assert!(
        stored
            .keys()
            .any(|path| path.starts_with(lab.path("home/.local")))
    );
    assert!(stored.values().all(|bytes| has_a_key(bytes) == [false; 2]));
    assert!(
        snapshot(&node.folder)
            .values()
            .all(|bytes| !holds_key(&cluster.ca, bytes))
    );

    // The search finds keys that are planted in the same streams. kopsan reads and writes the whole
    // certificate file, and with no PEM label it cannot know these for keys.
    let body = |holder: &Ca| base64(holder.key.serialized_der());
    let certificate = key_file.with_extension("crt");
    write(
        &certificate,
        format!("{old}{}\n{}\n", body(&cluster.ca), body(&server)),
    );
    lab.json(&fix).steps(&[EDIT, INSTALL, EDIT]);
    let traffic = wiretap.take();
    for marker in ["kopsan-file=", "\necho "] {
        let starts =
            memchr::memmem::find_iter(&traffic, marker).map(|at| &traffic[at + marker.len()..]);
        let words = starts.map(|rest| rest.split(u8::is_ascii_whitespace).next().unwrap());
        assert!(
            words.into_iter().any(|word| has_a_key(word) == [true; 2]),
            "{marker}"
        );
    }
    assert_eq!(has_a_key(&traffic), [true; 2]);
    assert!(
        snapshot(lab.path("home"))
            .values()
            .any(|bytes| has_a_key(bytes) == [true; 2])
    );
    lab.json(UNDO).exits(0);
    write(&certificate, &old);

    // After a kill at each step, the next run is an undo or a fix in turn.
    let steps = [
        (GET_POD, 2),
        ("kopsan-path=", 1),
        ("/portforward", 1),
        ("cp -p", 1),
        ("mv -f", 1),
        ("/portforward", 2),
    ];
    for (round, step) in steps.into_iter().enumerate() {
        stopped_at(&lab, &wiretap, &fix, step, "-KILL").exits(-1);
        let file = node.certificate();
        assert!(facts(&file).key == facts(&old).key && file.ends_with(&cluster.ca.pem));
        assert_eq!(pods(&lab, node).lines().count(), 1, "{step:?}");
        if round == 0 {
            assert_is_confined(&lab, node);
        }
        if round % 2 == 1 {
            lab.json(&fix).exits(0);
            assert!(
                facts(&node.certificate())
                    .names
                    .contains(&MOTO_LB.to_owned())
            );
            assert_eq!(pods(&lab, node), "", "{step:?}");
        }
        while !lab.kopsan(UNDO).exits(0).stdout.contains("Nothing to undo") {}
        assert!(
            files(&lab, &nodes) == before && pods(&lab, node).is_empty(),
            "{step:?}"
        );
    }

    stopped_at(&lab, &wiretap, &fix, ("kopsan-path=", 1), "-INT").exits(130);
    assert_eq!((pods(&lab, node).as_str(), node.certificate()), ("", old));
}

/// Looks at the one pod that there is, as the API server has it and from inside.
fn assert_is_confined(lab: &Lab, node: &Node) {
    let admin = |words: &str| lab.admin(&node.address, &format!("-n kube-system {words}"));
    let name = pods(lab, node);
    let pod: Value = serde_json::from_str(&admin(&format!("get {name} -o json")).stdout).unwrap();
    let spec = &pod["spec"];
    let mounted = spec["volumes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|volume| &volume["hostPath"]["path"]);
    assert_eq!(
        json!(Vec::from_iter(mounted)),
        json!([
            "/srv/kubernetes/kube-apiserver",
            "/etc/kubernetes/manifests"
        ])
    );
    assert!(spec["activeDeadlineSeconds"].as_u64().unwrap() < 900 && spec["hostPID"].is_null());
    let script =
        "grep CapEff /proc/self/status; ls /var/run/secrets; touch /etc/kubernetes/manifests/x";
    let inside = || admin(&format!("exec {name} -- sh -c '{script}'"));
    eventually("the pod to run", || inside().stdout.contains("CapEff"));
    inside()
        .says("CapEff:\t0000000000000000")
        .says("/var/run/secrets: No such file")
        .says("Read-only file system");
}

#[test]
fn slow_three_nodes_are_each_confirmed_by_what_they_serve() {
    let Some(lab) = Lab::enter("pod::slow_three_nodes_are_each_confirmed_by_what_they_serve")
    else {
        return;
    };
    let (cluster, nodes) = cluster_with_kubelets(&lab, 3);
    load_balancer(&nodes);
    let before = files(&lab, &nodes);
    let fix = via_pod("fix --yes --no-tls-server-name");
    let serves_the_name = |node: &Node| {
        lab.admin(
            &node.address,
            &format!("--tls-server-name={MOTO_LB} get --raw /api"),
        )
        .code
            == 0
    };
    let serving = || Vec::from_iter(nodes.iter().map(serves_the_name));
    let steps = [EDIT, INSTALL, INSTALL, INSTALL, EDIT];
    with_no_failed_request(&cluster.ca.pem, || lab.json(&fix))
        .steps(&steps)
        .exits(0);
    assert_eq!(
        (serving(), pods(&lab, &nodes[0])),
        (vec![true; 3], String::new())
    );
    assert!(nodes.iter().all(|node| node.starts() == 1));
    with_no_failed_request(&cluster.ca.pem, || lab.json(UNDO))
        .steps(&steps)
        .exits(0);
    assert!(files(&lab, &nodes) == before && pods(&lab, &nodes[0]).is_empty());

    // The second kubelet is silent, so no node is changed until the others are named.
    let only_cert = via_pod("fix --yes --only cert");
    nodes[1].sh(&lab, "kill -STOP $(cat /run/kubelet.pid)");
    let (skipped, failed) = ("install-certificate skipped", "install-certificate failed");
    lab.json(&only_cert.replace("30s", "8s"))
        .steps(&[skipped, failed, skipped])
        .says("node-2: the node's kubelet does not answer");
    assert!(files(&lab, &nodes) == before && pods(&lab, &nodes[0]).is_empty());
    lab.json(&format!("{only_cert} --node node-1,node-3"))
        .steps(&[INSTALL, INSTALL]);
    assert_eq!(serving(), [true, false, true]);
    nodes[1].sh(&lab, "kill -CONT $(cat /run/kubelet.pid)");

    // A node that is right already is not written again.
    let first = nodes[0].certificate();
    lab.json(&only_cert)
        .steps(&[INSTALL; 3])
        .says("node-1 serves the right certificate already");
    assert_eq!((serving(), nodes[0].certificate()), (vec![true; 3], first));
}
