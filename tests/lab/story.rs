//! From `no such host` to a working kubectl, judged by kubectl, kube-apiserver and openssl.

use crate::lab::{Lab, MOTO_LB};
use crate::support::pki::facts;
use crate::support::{BROKEN, World, eventually, read, snapshot, write};

#[test]
fn after_terraform_apply() {
    let Some(lab) = Lab::enter("story::after_terraform_apply") else {
        return;
    };
    let cluster = lab.cluster(&format!("{BROKEN}, state: absent"));
    cluster.write_terraform(&lab.path("work"));
    lab.moto();
    lab.upload_store(&cluster);
    lab.create_load_balancer();
    lab.api_server(&cluster, &cluster.certificate(&cluster.scenario.stored));

    lab.kubectl("get namespaces").exits(1).says("no such host");
    let pasted = format!("get namespaces --server=https://{MOTO_LB}");
    lab.kubectl(&pasted)
        .exits(1)
        .says("x509: certificate is valid for api.demo.k8s.local")
        .says(&format!("not {MOTO_LB}"));
    lab.json("check")
        .finds(&["san-missing", "server-unresolvable"])
        .exits(2)
        .says("NXDOMAIN");

    lab.kopsan("fix --yes").exits(0);
    lab.kubectl("get namespaces").exits(0).says("default");
    assert!(!read(lab.path("home/.kube/config")).contains("insecure"));

    let download = |folder: &str| {
        lab.sh(&format!("aws s3 sync --quiet s3://kops-state ../{folder}"));
        Vec::from_iter(snapshot(lab.path(folder)).into_iter().map(|(path, bytes)| {
            (
                path.strip_prefix(lab.path(folder)).unwrap().to_owned(),
                bytes,
            )
        }))
    };
    let stored = download("first");
    let (_, new) = stored
        .iter()
        .rfind(|(path, _)| path.to_str().unwrap().contains("issued/master/7"))
        .unwrap();
    write(lab.path("new.crt"), new);
    lab.run(
        "openssl",
        &format!("verify -CAfile ~/ca.crt -purpose sslserver -verify_hostname {MOTO_LB} ~/new.crt"),
    )
    .exits(0);
    lab.run(
        "openssl",
        &format!("verify -CAfile ~/ca.crt -verify_hostname {MOTO_LB} ~/server.crt"),
    )
    .says("ostname mismatch");
    assert_eq!(
        facts(&read(lab.path("new.crt"))).key,
        facts(&read(lab.path("server.crt"))).key
    );

    std::fs::rename(lab.path("new.crt"), lab.path("server.crt")).unwrap();
    eventually("the server to take the new certificate", || {
        lab.kubectl(&pasted).code == 0
    });
    let home = snapshot(lab.path("home"));
    lab.json("fix --yes --strict")
        .steps(&[])
        .finds(&[])
        .exits(0);
    assert_eq!(
        (snapshot(lab.path("home")), download("second")),
        (home, stored)
    );

    lab.json("undo --yes")
        .steps(&["store-certificate done", "edit-kubeconfig done"])
        .exits(0);
    assert_eq!(download("third").len(), cluster.store().len());
    lab.kubectl("get namespaces").exits(1).says("no such host");
}

#[test]
fn a_full_disk_stops_it_with_nothing_lost() {
    let Some(lab) = Lab::enter("story::a_full_disk_stops_it_with_nothing_lost") else {
        return;
    };
    for folder in ["home/.kube", "home/.local", "store"] {
        // With one block free, the lock is taken and the file itself does not fit.
        for free in [0, 1] {
            let world = World::broken("");
            let full = world.text(folder);
            lab.sh(&format!(
                "mkdir -p {full}; mv {full} {full}.old; mkdir {full}; mount -t tmpfs -o size=256k full {full}; cp -a {full}.old/. {full}
                 cat /dev/zero >{full}/filler || true; truncate -s -{} {full}/filler",
                free * 4096
            ));
            let (store, kubeconfig) = (world.files().1, world.kubeconfig());
            let only = if folder == "store" { "--only cert" } else { "" };
            let ran = world
                .kopsan(&format!("fix --yes {only}"))
                .exits(1)
                .says("No space left on device");
            assert_eq!(world.store(), store, "{ran}");
            assert!(
                world.kubeconfig() == kubeconfig || (folder, free) == ("home/.local", 1),
                "{ran}"
            );
            assert!(
                !snapshot(world.path("")).keys().any(|path| path
                    .to_str()
                    .unwrap()
                    .contains(".kopsan-")
                    || path.ends_with("config.lock"))
            );
            lab.sh(&format!("rm {full}/filler"));
            world
                .json("fix --yes")
                .finds(&["cert-not-served?", "san-missing?"])
                .exits(0);
        }
    }
}

#[test]
fn the_owner_of_a_kubeconfig_is_kept_and_kubectl_can_still_edit_it() {
    use std::os::unix::fs::MetadataExt;
    let Some(lab) =
        Lab::enter("story::the_owner_of_a_kubeconfig_is_kept_and_kubectl_can_still_edit_it")
    else {
        return;
    };
    let world = World::broken("");
    std::os::unix::fs::chown(world.kubeconfig_path(), Some(1234), Some(5678)).unwrap();
    world.kopsan("fix --yes").exits(0);
    let after = world.kubeconfig_path().metadata().unwrap();
    assert_eq!((after.uid(), after.gid()), (1234, 5678));

    // kubectl rewrites the whole file, so undo has to go value by value.
    let config = |words: &str| {
        lab.kubectl(&format!(
            "--kubeconfig {} config {words}",
            world.kubeconfig_path().display()
        ))
        .exits(0)
    };
    config("set-context demo.k8s.local --namespace=mine");
    world.kopsan("undo --yes").exits(0);
    config("view --minify")
        .says("server: https://api.demo.k8s.local\n")
        .says("namespace: mine")
        .never_says("tls-server-name");
}
