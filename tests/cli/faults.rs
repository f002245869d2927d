//! Writes that fail, time out or are interrupted. Every fault comes from outside the binary.
#![cfg(target_os = "linux")]

pub mod disk;
mod every_write;
mod limits;
pub mod node;
mod pipes;
mod secret;
mod signals;

use std::sync::mpsc::channel;

use disk::DiskFault;
use node::{Node, VIA_SSH};

use crate::support::aws::s3_error;
use crate::support::http::{Request, Response};
use crate::support::{LB, Ran, World, eventually, fleet, snapshot, write};

const BUNDLE: &str = "demo.k8s.local/pki/issued/master/keyset.yaml";
const MAY_HAVE_HAPPENED: &str = "may have happened";

fn key_of(request: &Request) -> String {
    request.path.trim_start_matches("/kops-state/").to_owned()
}

#[test]
fn a_failed_fsync_after_the_rename_is_reported_as_unknown_and_undone() {
    let world = World::broken("");
    let files = world.files();
    let fault = DiskFault {
        how: "before",
        at: 2,
        only: Some(("fsync", "home/.kube")),
    };
    let (ran, _) = fault.run(&world, "fix --yes --only kubeconfig --output json");
    ran.steps(&["edit-kubeconfig failed"])
        .exits(1)
        .says(MAY_HAVE_HAPPENED);
    assert!(world.kubeconfig().contains(LB));
    world.json("undo --yes").steps(&["edit-kubeconfig done"]);
    assert_eq!(world.files(), files);
}

#[test]
fn a_node_whose_sync_outlasts_the_timeout_is_not_changed_later() {
    let world = World::broken("kops: 1.30.1");
    let node = Node::start(&world, "1.30.1");
    let before = node.certificate();
    let wait = format!(
        "#!/bin/sh\nwhile [ -e {} ]; do sleep 0.1; done\n",
        world.text("node/busy")
    );
    write(world.path("node/busy"), "");
    write(world.path("node/slow/sync"), wait);
    world.run("chmod", "+x ~/node/slow/sync").exits(0);
    node.fail("slow-sync", 1);
    world
        .json(&format!("fix --yes --only cert {VIA_SSH} --timeout 2s"))
        .steps(&["install-certificate failed"])
        .says("ssh timed out")
        .says("was not changed");
    std::fs::remove_file(world.path("node/busy")).unwrap();
    eventually("the script to end", || world.path("node/ended").exists());
    assert_eq!(node.certificate(), before);
}

#[test]
fn a_bundle_whose_connection_drops_keeps_its_loose_file() {
    let world = World::broken("s3: true");
    let (store, mut is_down) = (world.store(), false);
    world.aws.script(move |action, request, state| {
        if action == "PutObject" && key_of(request) == BUNDLE {
            state.objects.insert(BUNDLE.into(), request.body.clone());
            is_down = true;
        }
        (is_down && key_of(request) == BUNDLE).then(Response::dropped)
    });
    let ran = world.json("fix --yes --only cert --timeout 2s");
    assert_eq!(world.store().len(), store.len() + 1);
    ran.steps(&["store-certificate failed"])
        .exits(1)
        .says(MAY_HAVE_HAPPENED);
    world.aws.script(|_, _, _| None);
    world.json("fix --yes --only cert").steps(&[]);
    world.json("undo --yes").steps(&["store-certificate done"]);
    assert_eq!(world.store(), store);
}

#[test]
fn undo_retries_a_conflict_and_keeps_its_record_if_that_lasts() {
    let world = World::broken("s3: true");
    let store = world.store();
    let conflicts = |mut left: usize| {
        world.aws.script(move |action, _, _| {
            left = left.checked_sub(usize::from(action == "PutObject"))?;
            (action == "PutObject").then(|| s3_error(409, "ConditionalRequestConflict"))
        });
    };
    world
        .json("fix --yes --only cert")
        .steps(&["store-certificate done"]);
    conflicts(usize::MAX);
    world
        .json("undo --yes")
        .steps(&["store-certificate failed"])
        .exits(1);
    conflicts(2);
    world.json("undo --yes").steps(&["store-certificate done"]);
    assert_eq!(world.store(), store);
}

#[test]
fn an_older_edit_keeps_its_record_while_a_newer_one_cannot_be_undone() {
    let world = World::broken("kops: 1.30.1");
    let _node = Node::start(&world, "1.30.1");
    let files = world.files();
    let (edit, install) = ("edit-kubeconfig done", "install-certificate done");
    world
        .json(&format!("fix --yes --no-tls-server-name {VIA_SSH}"))
        .steps(&[edit, install, edit]);
    let fault = DiskFault {
        how: "before",
        at: 1,
        only: Some(("fsync", "home/.kube")),
    };
    let (ran, _) = fault.run(&world, "undo --yes --output json");
    ran.steps(&["edit-kubeconfig failed", install, "edit-kubeconfig skipped"]);
    world.json("undo --yes").steps(&[edit, edit]);
    assert_eq!(world.files(), files);
}

#[test]
fn undo_leaves_the_journal_of_a_running_fix_alone() {
    let world = World::broken("s3: true");
    let files = world.files();
    let ((reached, has_reached), (resume, resumed)) = (channel(), channel::<()>());
    world.aws.script(move |action, request, _| {
        // The key is fetched after the kubeconfig has been written.
        if action == "GetObject" && request.path.contains("private/") {
            let _ = reached.send(());
            let _ = resumed.recv();
        }
        None
    });
    let fix = world.command("fix --yes --timeout 3m").spawn().unwrap();
    has_reached.recv().unwrap();
    let undo = world.kopsan("undo --yes");
    drop(resume);
    Ran::of(fix.wait_with_output().unwrap()).exits(0);
    undo.exits(1).says("is using this journal");
    world
        .json("undo --yes")
        .steps(&["store-certificate done", "edit-kubeconfig done"]);
    assert_eq!(world.files(), files);
}

#[test]
fn a_journal_folder_that_cannot_be_listed_is_an_error() {
    let world = World::broken("");
    let files = world.files();
    let fault = DiskFault {
        how: "before",
        // The first listing only looks for pods that a killed run has left.
        at: 2,
        only: Some(("opendir", "home/.local")),
    };
    fault
        .run(&world, "fix --yes")
        .0
        .exits(1)
        .says("cannot be listed");
    assert_eq!(world.files(), files);
    world.kopsan("fix --yes").exits(0);
    fault
        .run(&world, "undo --yes")
        .0
        .exits(1)
        .says("cannot be listed");
}

#[test]
fn undo_in_one_clusters_folder_takes_back_only_that_cluster() {
    let world = fleet(21, std::time::Duration::ZERO);
    let (original, one) = (world.kubeconfig(), World::new("cluster: c010.k8s.local"));
    world
        .kopsan("fix --all --yes --state s3://kops-state")
        .exits(0);
    let repaired = || world.kubeconfig().matches("tls-server-name").count();
    assert_eq!(repaired(), 3);

    write(world.path("work/terragrunt.hcl"), "");
    world
        .kopsan("undo --yes")
        .exits(1)
        .says("name the one to take back");
    std::fs::remove_file(world.path("work/terragrunt.hcl")).unwrap();
    one.cluster.write_terraform(&world.path("work"));
    world.json("undo --yes").steps(&["edit-kubeconfig done"]);
    assert_eq!(repaired(), 2);
    assert!(world.kubeconfig().contains("https://api.c010.k8s.local"));
    world
        .kopsan("undo --yes")
        .says("Nothing to undo for c010.k8s.local");

    std::fs::remove_dir_all(world.path("work")).unwrap();
    std::fs::create_dir(world.path("work")).unwrap();
    world.kopsan("undo --yes").exits(0);
    assert_eq!(world.kubeconfig(), original);
    assert!(snapshot(world.path("home/.local")).is_empty());
}
