//! A real kubelet and containerd on each API node. All that they write stays in the node's mounts.

use crate::control_plane::{Node, api_nodes};
use crate::lab::Lab;
use crate::support::{BROKEN, Cluster, TOKEN, eventually, write};

/// Made from Debian's busybox, since the lab reaches no registry.
pub const IMAGE: &str = "lab.invalid/busybox:1";

const CONTAINERD: &str = r#"version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "lab.invalid/busybox:1"
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true
[plugins."io.containerd.grpc.v1.cri".containerd]
snapshotter = "native"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = { BinaryName = "/run/runc-rootless" }
"#;

const KUBELET: &str = "apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
volumePluginDir: /var/lib/volume-plugins
cgroupsPerQOS: false
enforceNodeAllocatable: []
makeIPTablesUtilChains: false
localStorageCapacityIsolation: false
failSwapOn: false
failCgroupV1: false
featureGates: {KubeletInUserNamespace: true}
";

/// With `bind`, a remount changes this namespace's mount and not the machine's file system.
const ISOLATE: &str = r#"
    for folder in /run /var/lib /var/log; do mount -t tmpfs node $folder; done
    mount --make-shared /var/lib
    for folder in $(findmnt -n -l -o TARGET -t cgroup,cgroup2); do mount -o remount,bind,ro $folder; done
    for value in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops \
        kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
      copy=/run/$(basename $value); cat /proc/sys/$value >$copy; mount --bind $copy /proc/sys/$value
    done
    printf '#!/bin/sh\nexec runc --rootless=true "$@"\n' >/run/runc-rootless; chmod +x /run/runc-rootless"#;

/// A cluster just after its first apply, whose nodes are called `node-1` and so on.
pub fn cluster_with_kubelets(lab: &Lab, size: usize) -> (Cluster, Vec<Node>) {
    let cluster = lab.cluster(&format!("{BROKEN}, kops: 1.30.1"));
    cluster.write_terraform(&lab.path("work"));
    cluster.write_store(&lab.path("store"));
    lab.set("KOPS_STATE_STORE", &lab.text("store"));
    let nodes = api_nodes(lab, &cluster, size, "1.34.3");

    lab.sh(r#"cd ..; mkdir -p root/bin; cp "$(command -v busybox)" root/bin
        for applet in $(busybox --list); do [ -e "root/bin/$applet" ] || ln -s busybox "root/bin/$applet"; done
        umoci init --layout image; umoci new --image image:1; umoci unpack --image image:1 bundle
        cp -a root/bin bundle/rootfs; umoci repack --image image:1 bundle
        umoci config --image image:1 --config.env PATH=/bin --config.cmd sleep --config.cmd inf
        tar -C image -cf image.tar ."#);
    write(lab.path("containerd.toml"), CONTAINERD);
    write(lab.path("kubelet.yaml"), KUBELET);
    for (node, number) in nodes.iter().zip(1..) {
        let enter = &node.enter;
        node.sh(lab, ISOLATE);
        lab.start(
            "nsenter",
            &format!("{enter} containerd --config ~/containerd.toml"),
        );
        node.sh(lab, "until ctr version >/dev/null 2>&1; do sleep 0.1; done");
        node.sh(lab, "ctr -n k8s.io images import --snapshotter native --base-name lab.invalid/busybox ~/image.tar");
        start_kubelet(
            lab,
            node,
            &format!("--hostname-override node-{number}"),
            TOKEN,
        );
    }
    // There is no controller manager to make the account, nor a kops-controller to label the nodes.
    let admin = |words: &str| lab.admin(&nodes[0].address, words);
    admin("-n kube-system create serviceaccount default").exits(0);
    for number in 1..=size {
        let label = format!("label node node-{number} node-role.kubernetes.io/control-plane=");
        eventually("the kubelet to register", || admin(&label).code == 0);
    }
    (cluster, nodes)
}

/// Its process id is in the node's `/run/kubelet.pid`.
pub fn start_kubelet(lab: &Lab, node: &Node, flags: &str, token: &str) {
    let (enter, address) = (&node.enter, &node.address);
    write(
        lab.path(&format!("kubelet-{address}.kubeconfig")),
        format!(
            "clusters: [{{name: own, cluster: {{server: 'https://127.0.0.1', certificate-authority: ca.crt}}}}]
users: [{{name: own, user: {{token: {token}}}}}]
contexts: [{{name: own, context: {{cluster: own, user: own}}}}]
current-context: own\n"
        ),
    );
    lab.start("nsenter", &format!(
        "{enter} sh -c 'echo $$ >/run/kubelet.pid; exec kubelet --config ~/kubelet.yaml --kubeconfig ~/kubelet-{address}.kubeconfig --node-ip {address} {flags}'"
    ));
}

/// The names of the cluster's pods.
pub fn pods(lab: &Lab, node: &Node) -> String {
    lab.admin(&node.address, "get pods --all-namespaces -o name")
        .exits(0)
        .stdout
}
