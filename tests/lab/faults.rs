//! File owners and modes, as a user who is not root meets them.

use crate::lab::Lab;
use crate::support::{BROKEN, Ran, read, write};

fn as_user(lab: &Lab, words: &str) -> Ran {
    use std::os::unix::process::CommandExt;
    let mut command = lab.program(lab.path("kopsan"), words);
    Ran::of(command.uid(1500).gid(1500).output().unwrap())
}

#[test]
fn a_user_repairs_their_file_of_roots_group_and_is_told_of_roots_journal() {
    let Some(lab) =
        Lab::enter("faults::a_user_repairs_their_file_of_roots_group_and_is_told_of_roots_journal")
    else {
        return;
    };
    let original = lab.cluster(&format!("{BROKEN}, kops: 1.25.4")).kubeconfig();
    // The user may not be able to reach the folder that it was built in.
    write(lab.path("kopsan"), "");
    lab.sh(&format!(
        "cd ..; mount --bind {} kopsan; chmod 755 .; chown -R 1500:0 home",
        lab.binary.display()
    ));
    let fix = "fix demo.k8s.local --yes --offline --endpoint lb.example --output json";
    for (mode, expected) in [("660", "1500:1500 600\n"), ("664", "1500:1500 644\n")] {
        lab.sh(&format!(
            "cd ~/.kube; chown 1500:0 config; chmod {mode} config"
        ));
        as_user(&lab, fix).steps(&["edit-kubeconfig done"]);
        assert_eq!(lab.sh("stat -c '%u:%g %a' ~/.kube/config").stdout, expected);
        as_user(&lab, "undo --yes").exits(0);
        assert_eq!(read(lab.path("home/.kube/config")), original);
    }

    // As after `sudo kopsan fix`.
    lab.sh("rm -r ~/.local/state/kopsan; chown 1500:7 ~/.kube/config");
    lab.kopsan(fix).steps(&["edit-kubeconfig done"]);
    assert_eq!(lab.sh("stat -c %u:%g ~/.kube/config").stdout, "1500:7\n");
    as_user(&lab, "undo --yes")
        .exits(1)
        .says("cannot be listed");
    lab.sh("umount ../kopsan");
}
