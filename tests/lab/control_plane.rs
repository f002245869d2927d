//! API nodes, each with a network namespace, a kube-apiserver and, where a test asks, an sshd of its own.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::lab::Lab;
use crate::support::pki::rsa_key;
use crate::support::{Cluster, TOKEN, eventually, http, read, write};

const CERTIFICATE: &str = "/srv/kubernetes/kube-apiserver/server.crt";

pub struct Node {
    pub address: String,
    /// Its root file system's own parts, in the sandbox.
    pub folder: std::path::PathBuf,
    /// `nsenter` arguments that lead into it.
    pub enter: String,
}

impl Node {
    pub fn certificate(&self) -> String {
        read(self.folder.join(&CERTIFICATE[1..]))
    }

    pub fn sh(&self, lab: &Lab, script: &str) -> String {
        lab.run(
            "nsenter",
            &format!(
                "{} sh -ec {}",
                self.enter,
                shlex::try_quote(script).unwrap()
            ),
        )
        .exits(0)
        .stdout
    }

    /// How often its API server has been started.
    pub fn starts(&self) -> usize {
        read(self.folder.join("starts")).lines().count()
    }
}

/// Starts the nodes behind a forwarder on loopback port 443, and writes `~/ssh_config` for them.
///
/// The first is reached as `admin`, who needs sudo, and the others as root.
pub fn control_plane(lab: &Lab, cluster: &Cluster, size: usize, kubernetes: &str) -> Vec<Node> {
    // sshd wants its own user and /var/empty, without the machine's /var being touched.
    lab.sh(r#"cd ..; for key in host client; do ssh-keygen -q -t ed25519 -N '' -f $key; done
        mkdir -p /etc/lab /run/var; cp client.pub /etc/lab/keys; chmod 755 /etc/lab
        printf 'root:*:0:0::/etc/lab:/bin/sh\nsshd:*:74:74::/var/empty:/bin/false\nadmin:*:1500:1500::/etc/lab:/bin/sh\n' >/etc/passwd
        printf 'root:*:19000::::::\nadmin:*:19000::::::\n' >/etc/shadow
        printf 'Defaults !fqdn\nadmin ALL=(ALL) NOPASSWD: ALL\n' >/etc/sudoers
        echo "* $(cat host.pub)" >known_hosts
        for entry in /var/*; do
          if [ -L "$entry" ]; then cp -P "$entry" /run/var; elif [ -d "$entry" ]; then mkdir "/run$entry"; mount --rbind "$entry" "/run$entry"; fi
        done
        mkdir -p /run/var/empty; mount --rbind /run/var /var"#);
    let root = lab.text("");
    write(
        lab.path("sshd_config"),
        format!(
            "HostKey {root}host\nAuthorizedKeysFile /etc/lab/keys\nStrictModes no\nPermitRootLogin yes\nPidFile none\n"
        ),
    );
    write(
        lab.path("ssh_config"),
        format!(
            "Host 10.77.1.2\n  User admin\nHost *\n  User root\n  IdentityFile {root}client\n  IdentitiesOnly yes\n  UserKnownHostsFile {root}known_hosts\n  StrictHostKeyChecking yes\n"
        ),
    );

    let nodes = api_nodes(lab, cluster, size, kubernetes);
    let sshd = lab.which("sshd");
    for node in &nodes {
        lab.start(
            "nsenter",
            &format!("{} {} -D -e -f ~/sshd_config", node.enter, sshd.display()),
        );
        lab.await_port(&format!("{}:22", node.address));
    }
    load_balancer(&nodes);
    nodes
}

/// Starts etcd and the nodes, and waits until each API server answers.
pub fn api_nodes(lab: &Lab, cluster: &Cluster, size: usize, kubernetes: &str) -> Vec<Node> {
    let shared = lab.etcd(cluster) + " --kubelet-preferred-address-types=InternalIP";
    lab.sh("mkdir -p /etc/kubernetes; echo 1 >/proc/sys/net/ipv4/ip_forward");
    let start = |number: usize| {
        let folder = lab.path(&format!("node{number}"));
        let leaf = cluster.ca.server(&cluster.default_names(), 400, &rsa_key());
        write(
            folder.join(&CERTIFICATE[1..]),
            format!("{}{}", leaf.pem, cluster.ca.pem),
        );
        write(
            folder.join("srv/kubernetes/kube-apiserver/server.key"),
            leaf.key.serialize_pem(),
        );
        let manifest = format!(
            "spec:\n  containers:\n  - args:\n    - --secure-port=443\n    - --tls-cert-file={CERTIFICATE}\n    image: registry.example/kube-apiserver:v{kubernetes}\n"
        );
        write(
            folder.join("kubernetes/manifests/kube-apiserver.manifest"),
            manifest,
        );

        let holder = lab.start("unshare", "--net --mount sleep infinity");
        eventually("the node's namespaces", || {
            read(format!("/proc/{holder}/comm")) == "sleep\n"
        });
        lab.sh(&format!("ip link add to{number} type veth peer name eth0 netns {holder}; ip address add 10.77.{number}.1/24 dev to{number}; ip link set to{number} up"));
        let node = Node {
            address: format!("10.77.{number}.2"),
            enter: format!("--target {holder} --net --mount"),
            folder,
        };
        let (folder, address) = (node.folder.display(), &node.address);
        node.sh(lab, &format!("ip link set lo up; ip address add {address}/24 dev eth0; ip link set eth0 up; ip route add 10.77.0.0/16 via 10.77.{number}.1; mount --bind {folder}/srv /srv; mount --bind {folder}/kubernetes /etc/kubernetes"));
        let own = format!(
            "--etcd-servers=http://10.77.{number}.1:2379 --tls-cert-file={CERTIFICATE} --tls-private-key-file=/srv/kubernetes/kube-apiserver/server.key"
        );
        // The loop plays the kubelet.
        lab.start("nsenter", &format!("{} sh -c 'while echo >>{folder}/starts; do kube-apiserver {shared} {own}; sleep 1; done'", node.enter));
        node
    };
    let nodes: Vec<_> = (1..=size).map(start).collect();
    for node in &nodes {
        lab.await_api(&node.address);
    }
    nodes
}

/// Passes each connection to loopback port 443 on to the next node in turn.
pub fn load_balancer(nodes: &[Node]) {
    let (addresses, turn) = (
        Vec::from_iter(nodes.iter().map(|node| node.address.clone())),
        AtomicUsize::new(0),
    );
    http::listen("127.0.0.1:443", move |client| {
        let next = &addresses[turn.fetch_add(1, Ordering::Relaxed) % addresses.len()];
        http::relay(&client, &TcpStream::connect((next.as_str(), 443))?)
    });
}

/// One request through the forwarder, on a new connection that webpki verifies.
pub fn request(ca: &str) -> Result<(), Box<dyn std::error::Error>> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(ca.as_bytes())?)?;
    let config = rustls::ClientConfig::builder_with_provider(
        rustls::crypto::aws_lc_rs::default_provider().into(),
    );
    let config = config
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    let connection = rustls::ClientConnection::new(Arc::new(config), "kubernetes".try_into()?)?;
    let socket = TcpStream::connect("127.0.0.1:443")?;
    socket.set_nodelay(true)?;
    let mut tls = rustls::StreamOwned::new(connection, socket);
    tls.write_all(
        format!("GET /api/v1/namespaces HTTP/1.0\r\nAuthorization: Bearer {TOKEN}\r\n\r\n")
            .as_bytes(),
    )?;
    let mut answer = String::new();
    tls.read_to_string(&mut answer)?;
    if answer.starts_with("HTTP/1.0 200") {
        Ok(())
    } else {
        Err(answer.into())
    }
}

/// Runs `work` while a client sends one request after another, and asserts that none of them fails.
pub fn with_no_failed_request<T>(ca: &str, work: impl FnOnce() -> T) -> T {
    let (stop, stopped) = std::sync::mpsc::channel::<()>();
    let (result, answers) = std::thread::scope(|scope| {
        let client = scope.spawn(move || {
            let mut answers = Vec::new();
            while stopped.recv_timeout(Duration::from_millis(20)) == Err(RecvTimeoutError::Timeout)
            {
                answers.push(request(ca).map_err(|error| error.to_string()));
            }
            answers
        });
        // A panic in `work` drops the sender too.
        let stop = stop;
        let result = work();
        drop(stop);
        (result, client.join().unwrap())
    });
    assert!(!answers.is_empty());
    assert_eq!(answers.iter().find(|answer| answer.is_err()), None);
    println!("{} requests, of which none failed", answers.len());
    result
}
