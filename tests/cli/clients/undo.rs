//! `undo` takes back kopsan's own change, in the account where it was made, and nobody else's.

use crate::support::pki::Ca;
use crate::support::{World, base64, read, snapshot, write};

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
