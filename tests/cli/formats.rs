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
    copy(&sandbox, "v1/plan.json", "work/plan.json");
    // The fixture has no CA key, so getting as far as needing one is the proof.
    sandbox
        .json(&format!("fix --yes --plan plan.json {FLAGS}"))
        .steps(&["edit-kubeconfig done", "store-certificate failed"])
        .says("holds no CA key");
}

/// A node must serve its certificate, and no key is kept with the fixtures. So the node is new, and
/// the fixture gets its two digests.
#[cfg(target_os = "linux")]
#[test]
fn a_version_1_plan_for_a_node_still_equals_a_fresh_one() {
    use crate::faults::node::{Node, VIA_SSH};

    let world = World::broken("kops: 1.30.1");
    let node = Node::start(&world, "1.16.9");
    let sha256 = |bytes: &[u8]| -> String {
        let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, bytes);
        digest
            .as_ref()
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect()
    };
    let mut plan: serde_json::Value =
        serde_json::from_str(&read(repository("fixtures/formats/v1/plan-nodes.json"))).unwrap();
    let step = &mut plan["clusters"][0]["steps"][0];
    step["expects"] = sha256(node.certificate().as_bytes()).into();
    step["changes"]["signer"] =
        sha256(pem::parse(&world.cluster.ca.pem).unwrap().contents()).into();
    write(world.path("work/plan.json"), plan.to_string());
    world.dns.set("lb.example", &["127.0.0.1"]);
    let endpoint = format!("lb.example:{}", world.server.port);
    let fix = format!(
        "fix --yes --plan plan.json --only cert {VIA_SSH} --allow-restart --endpoint {endpoint} --ca-key missing.key"
    );
    // There is no API server to restart, so getting as far as needing the key is the proof.
    world
        .json(&fix)
        .steps(&["install-certificate failed"])
        .says("missing.key");
    write(node.file(), node.certificate() + "\n");
    world
        .json(&fix)
        .says("the install-certificate step for admin@node-1 differs");
}

#[test]
fn a_version_1_journal_is_still_undone() {
    is_undone("v1");
}

#[test]
fn a_version_2_journal_is_still_undone() {
    is_undone("v2");
}

#[test]
fn a_journal_that_was_saved_again_or_cut_short_by_a_crash_still_opens() {
    let sandbox = Sandbox::new();
    let text = read(repository("fixtures/formats/v2/journal.json"));
    let both = ["store-certificate planned", "edit-kubeconfig planned"];
    let path = sandbox.path("home/.local/state/kopsan/1.json");
    for (bytes, steps) in [
        (
            format!("\u{feff}{}", text.replace('\n', "\r\n\r\n")),
            &both[..],
        ),
        (text.trim_end().to_owned(), &both),
        (format!("{text}\0\0\0\0"), &both),
        (text[..text.len() - 100].to_owned(), &both[1..]),
    ] {
        write(&path, bytes);
        sandbox.json("undo").steps(steps);
    }
    write(&path, [text.as_bytes(), b"{\"kind\": \"\xc3"].concat());
    sandbox.json("undo").steps(&both);
    write(&path, text.replacen("\"reversal\"", "\n", 1));
    sandbox
        .kopsan("undo --yes")
        .exits(1)
        .says("not a whole kopsan journal: line 3");
}

#[test]
fn an_unfinished_version_1_journal_is_continued() {
    let world = World::broken("");
    lay_out(&world, "v1/after");
    copy(
        &world,
        "v1/journal.json",
        "home/.local/state/kopsan/0-1.unfinished.json",
    );
    world.unset("KOPS_STATE_STORE");
    world
        .json("fix --yes --only kubeconfig")
        .steps(&["edit-kubeconfig done"]);
    let edit = "edit-kubeconfig planned";
    world
        .json("undo")
        .steps(&[edit, "store-certificate planned", edit]);
    assert_eq!(snapshot(world.path("home/.local")).len(), 1);
}

fn is_undone(version: &str) {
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
        &format!("{version}/journal.json"),
        "home/.local/state/kopsan/1.json",
    );
    sandbox
        .json("undo --yes")
        .steps(&["store-certificate done", "edit-kubeconfig done"]);
    assert_eq!(files(), before);

    copy(
        &sandbox,
        &format!("{version}/journal-remote.json"),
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
        r#"{"format": "kopsan-journal", "version": 99}"#,
    );
    sandbox
        .kopsan("undo --yes")
        .exits(1)
        .says("has format version 99");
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
