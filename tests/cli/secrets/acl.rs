//! A file that kopsan rewrites can be read by the same users as before, and by no others.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::fs::{XattrFlags, getxattr, setxattr};

use crate::support::World;

const ACCESS: &str = "system.posix_acl_access";

/// The kernel's form of `user::rw-, user:4242:r--, group::---, mask::r--, other::---`.
fn acl() -> Vec<u8> {
    let entries = [
        (1, 6, !0),
        (2, 4, 4242),
        (4, 0, !0),
        (16, 4, !0),
        (32, 0, !0),
    ];
    let words = entries.map(|(tag, rights, id): (u32, u32, u32)| [tag | rights << 16, id]);
    let words = [2].into_iter().chain(words.into_iter().flatten());
    words.flat_map(u32::to_le_bytes).collect()
}

fn attribute(path: &Path, name: &str) -> Option<Vec<u8>> {
    let mut value = [0; 256];
    let length = getxattr(path, name, &mut value).ok()?;
    Some(value[..length].to_vec())
}

#[test]
fn fix_and_undo_keep_the_acl_and_the_other_attributes() {
    let world = World::broken("");
    let bundle = world.path("store/demo.k8s.local/pki/issued/master/keyset.yaml");
    let files = [world.kubeconfig_path(), bundle];
    for file in &files {
        setxattr(file, ACCESS, &acl(), XattrFlags::empty()).unwrap();
        setxattr(file, "user.origin", b"kops", XattrFlags::empty()).unwrap();
    }
    for command in ["fix --yes", "undo --yes"] {
        let before = world.files();
        world.kopsan(command);
        assert!(world.files().0 != before.0 && world.files().1 != before.1);
        for file in &files {
            assert_eq!(attribute(file, ACCESS), Some(acl()), "{command}");
            assert_eq!(attribute(file, "user.origin").unwrap(), b"kops");
        }
    }
}

#[test]
fn a_file_with_no_acl_does_not_gain_its_folders() {
    let world = World::broken("kops: 1.25.4");
    let (file, folder) = (world.kubeconfig_path(), world.path("home/.kube"));
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    setxattr(
        folder,
        "system.posix_acl_default",
        &acl(),
        XattrFlags::empty(),
    )
    .unwrap();
    world.json("fix --yes").steps(&["edit-kubeconfig done"]);
    assert_eq!(attribute(&file, ACCESS), None);
    assert_eq!(
        fs::metadata(file).unwrap().permissions().mode() & 0o777,
        0o640
    );
}
