//! `undo` takes back kopsan's own change, in the account where it was made, and nobody else's.

use crate::support::pki::Ca;
use crate::support::{Sandbox, World, base64, read, repository, snapshot, write};

const FIX: &str = "fix --yes --only kubeconfig";

#[test]
fn an_entry_that_someone_has_written_since_is_left_alone() {
    let world = World::broken("");
    let (broken, ca) = (world.kubeconfig(), &world.cluster.ca.pem);
    let pinned = format!("certificate-authority-data: {}", base64(ca));
    let other = Ca::other().pem;
    write(world.path("home/.kube/ca.crt"), ca);
    for written in [
        format!("certificate-authority-data: {}", base64(&other)),
        format!(
            "certificate-authority-data: {}",
            base64(format!("{ca}{other}"))
        ),
        "certificate-authority: ca.crt".to_owned(),
        String::new(),
        format!("{pinned}\n    proxy-url: http://proxy.example:3128"),
        format!("{pinned}\n    disable-compression: true"),
    ] {
        write(world.kubeconfig_path(), &broken);
        world.json(FIX).steps(&["edit-kubeconfig done"]);
        world.edit_kubeconfig(&pinned, &written);
        let theirs = world.kubeconfig();
        world
            .json("undo --yes")
            .steps(&["edit-kubeconfig skipped"])
            .exits(0)
            .says("has changed since the fix");
        assert_eq!(world.kubeconfig(), theirs);
    }
}

#[test]
fn an_entry_that_was_only_written_in_another_way_is_restored() {
    let world = World::broken("");
    let (broken, data) = (world.kubeconfig(), base64(&world.cluster.ca.pem));
    let rewritten = format!(
        "\"{}\\n{}\"\n    disable-compression: false",
        &data[..64],
        &data[64..]
    );
    world.json(FIX).steps(&["edit-kubeconfig done"]);
    world.edit_kubeconfig(&data, &rewritten);
    world.json("undo --yes").steps(&["edit-kubeconfig done"]);
    assert_eq!(world.kubeconfig(), broken.replace(&data, &rewritten));
}

#[test]
fn undo_signs_in_with_the_profile_that_the_fix_used() {
    for variables in [
        &[("AWS_DEFAULT_PROFILE", "work")][..],
        &[("AWS_DEFAULT_PROFILE", "default"), ("AWS_PROFILE", "work")],
        &[("AWS_DEFAULT_PROFILE", "work"), ("AWS_PROFILE", "")],
    ] {
        let world = World::broken("s3: true");
        let keys = |name: &str| {
            format!("[{name}]\naws_access_key_id = {name}\naws_secret_access_key = test\n")
        };
        write(
            world.path("home/.aws/credentials"),
            keys("default") + &keys("work"),
        );
        world.unset("AWS_ACCESS_KEY_ID");
        world.unset("AWS_SECRET_ACCESS_KEY");
        variables
            .iter()
            .for_each(|(name, value)| world.set(name, value));
        let before = world.store();
        world
            .json("fix --yes --only cert")
            .steps(&["store-certificate done"]);
        let journal = snapshot(world.path("home/.local"))
            .into_keys()
            .next()
            .unwrap();
        assert!(
            read(journal).contains(r#""profile":"work""#),
            "{variables:?}"
        );

        // Only the recorded profile can still sign in.
        variables.iter().for_each(|(name, _)| world.unset(name));
        write(world.path("home/.aws/credentials"), keys("work"));
        world.json("undo --yes").steps(&["store-certificate done"]);
        assert_eq!(world.store(), before);
    }
}

#[test]
fn a_version_3_journal_is_still_undone() {
    let (sandbox, formats) = (Sandbox::new(), repository("fixtures/formats"));
    let lay_out = |folder: &str| {
        for (path, bytes) in snapshot(formats.join(folder)) {
            write(
                sandbox
                    .path("")
                    .join(path.strip_prefix(formats.join(folder)).unwrap()),
                bytes,
            );
        }
    };
    let keep = |journal: &str| {
        let text = read(formats.join(journal)).replace("@ROOT@/", &sandbox.text(""));
        write(sandbox.path("home/.local/state/kopsan/1.json"), text);
    };
    let files = || {
        (
            read(sandbox.path("kubeconfig")),
            snapshot(sandbox.path("store")),
        )
    };
    lay_out("v1/before");
    let before = files();
    lay_out("v1/after");
    keep("v3/journal.json");
    sandbox
        .json("undo --yes")
        .steps(&["store-certificate done", "edit-kubeconfig done"]);
    assert_eq!(files(), before);

    keep("v3/journal-remote.json");
    let edit = "edit-kubeconfig planned";
    sandbox
        .json("undo")
        .steps(&["install-certificate planned", edit, edit])
        .says("on i-1, through a pod that runs registry.example.com/busybox:1.37")
        .says("Secret flux-system/demo")
        .says("Secret argocd/demo");
}
