//! What users have stored keeps opening. `fixtures/formats` has each version, and is never edited.

use crate::support::{Sandbox, World, read, repository, snapshot, write};

const FLAGS: &str =
    "demo.k8s.local --offline --state ~/store --kubeconfig ~/kubeconfig --endpoint lb.example";

fn lay_out(sandbox: &Sandbox, folder: &str) {
    let folder = repository("fixtures/formats").join(folder);
    for (path, bytes) in snapshot(&folder) {
        write(
            sandbox.path("").join(path.strip_prefix(&folder).unwrap()),
            bytes,
        );
    }
}

fn copy(sandbox: &Sandbox, fixture: &str, to: &str) {
    write(
        sandbox.path(to),
        read(repository("fixtures/formats").join(fixture)).replace("@ROOT@/", &sandbox.text("")),
    );
}

#[test]
fn a_version_1_plan_still_equals_a_fresh_one() {
    let sandbox = Sandbox::new();
    lay_out(&sandbox, "v1/before");
    copy(&sandbox, "v1/plan-nodes.json", "work/nodes.json");
    sandbox
        .kopsan(&format!("fix --yes --plan nodes.json {FLAGS}"))
        .exits(1)
        .says("is stale or was edited");
    copy(&sandbox, "v1/plan.json", "work/plan.json");
    // The fixture has no CA key, so getting as far as needing one is the proof.
    sandbox
        .json(&format!("fix --yes --plan plan.json {FLAGS}"))
        .steps(&["edit-kubeconfig done", "store-certificate failed"])
        .says("holds no CA key");
}

#[test]
fn a_version_1_journal_is_still_undone() {
    let sandbox = Sandbox::new();
    let files = || {
        (
            read(sandbox.path("kubeconfig")),
            snapshot(sandbox.path("store")),
        )
    };
    lay_out(&sandbox, "v1/before");
    let before = files();
    lay_out(&sandbox, "v1/after");
    copy(
        &sandbox,
        "v1/journal.json",
        "home/.local/state/kopsan/1.json",
    );
    sandbox
        .json("undo --yes")
        .steps(&["store-certificate done", "edit-kubeconfig done"]);
    assert_eq!(files(), before);

    copy(
        &sandbox,
        "v1/journal-remote.json",
        "home/.local/state/kopsan/1.json",
    );
    let steps = [
        "install-certificate planned",
        "install-certificate planned",
        "edit-kubeconfig planned",
        "edit-kubeconfig planned",
    ];
    sandbox
        .json("undo")
        .steps(&steps)
        .says("on admin@node-1, and restart")
        .says("on i-1")
        .says("Secret default/demo-kubeconfig");
}

#[test]
fn a_later_version_is_refused_and_kept() {
    let sandbox = Sandbox::new();
    write(
        sandbox.path("home/.local/state/kopsan/1.json"),
        r#"{"format": "kopsan-journal", "version": 3}"#,
    );
    sandbox
        .kopsan("undo --yes")
        .exits(1)
        .says("has format version 3");
    assert_eq!(snapshot(sandbox.path("home")).len(), 1);
}

#[test]
fn a_file_too_large_to_open_again_is_never_written() {
    let world = World::broken("");
    // kops's name keeps its path when it moves, so both files would hold this.
    let path = "x".repeat(17 << 20);
    world.edit_kubeconfig(
        "https://api.demo.k8s.local",
        &format!("https://api.demo.k8s.local/{path}"),
    );
    let files = world.files();
    for command in ["plan --out saved.json", "fix --yes"] {
        let ran = world.kopsan(&format!("{command} --offline --only kubeconfig"));
        assert!(ran.code == 1, "`{command}` exits {}", ran.code);
        ran.says("would be larger than the 16 MiB limit");
    }
    assert!(world.files() == files && !world.path("work/saved.json").exists());
    world.kopsan("undo --yes").says("Nothing to undo");
}
