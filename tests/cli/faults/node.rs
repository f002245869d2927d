//! An API node behind the stand-in `ssh.sh`: a folder, and a TLS server that rereads its file.

use std::path::PathBuf;

use crate::support::pki::Leaf;
use crate::support::{World, read, repository, write};

pub const VIA_SSH: &str = "--no-aws --via ssh --node admin@node-1";

pub struct Node {
    pub folder: PathBuf,
}

impl Node {
    /// It is also what the load balancer leads to.
    pub fn start(world: &World, kubernetes: &str) -> Self {
        let node = Self {
            folder: world.path("node"),
        };
        let (cluster, key) = (&world.cluster, world.cluster.server_key.clone());
        let Leaf { pem, .. } = cluster.ca.server(&cluster.default_names(), 400, &key);
        write(node.file(), pem.clone() + &cluster.ca.pem);
        world.server.serve_file(node.file(), &Leaf { pem, key });
        write(
            node.folder.join("kube-apiserver.manifest"),
            format!(
                "- --secure-port={}\n- --tls-cert-file={}\nimage: kube-apiserver:v{kubernetes}\n",
                world.server.port,
                node.file().display()
            ),
        );
        std::fs::create_dir(node.folder.join("bin")).unwrap();
        let ssh = repository("tests/cli/faults/ssh.sh");
        std::os::unix::fs::symlink(ssh, node.folder.join("bin/ssh")).unwrap();
        let path = std::env::var("PATH").unwrap();
        world.set("PATH", &format!("{}:{path}", world.text("node/bin")));
        node
    }

    pub fn file(&self) -> PathBuf {
        self.folder.join("srv/server.cert")
    }

    pub fn certificate(&self) -> String {
        read(self.file())
    }

    /// Script number `at` of those that write goes wrong, in the way that `ssh.sh` names `how`.
    pub fn fail(&self, how: &str, at: usize) {
        write(self.folder.join("fault"), format!("{how} {at}\n"));
    }

    /// Returns whether the fault happened.
    pub fn recover(&self) -> bool {
        let _ = std::fs::remove_file(self.folder.join("down"));
        std::fs::remove_file(self.folder.join("fault")).is_err()
    }

    /// Runs the script that a `late` fault held back.
    pub fn run_late_script(&self, world: &World) {
        if self.folder.join("late").exists() {
            world.run("sh", "~/node/late");
            std::fs::remove_file(self.folder.join("late")).unwrap();
        }
    }
}
