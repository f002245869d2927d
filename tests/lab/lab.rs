//! A private network, `/etc`, `/run` and process tree, and the servers that run in it.

use std::cell::RefCell;
use std::fs::File;
use std::net::TcpStream;
use std::ops::Deref;
use std::path::PathBuf;
use std::process::{Child, Command};

use crate::support::pki::{Leaf, rsa_key};
use crate::support::{Cluster, DnsServer, Ran, Sandbox, Scenario, TOKEN, eventually, write};

const INSIDE: &str = "KOPSAN_LAB_INSIDE";
/// The name that moto gives the load balancer.
pub const MOTO_LB: &str = "api-demo-k8s-local-7ig276.us-east-1.elb.amazonaws.com";

pub struct Lab {
    sandbox: Sandbox,
    /// They end with the test's PID namespace.
    servers: RefCell<Vec<Child>>,
}

impl Deref for Lab {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

/// The `PATH` that `lab/install` printed.
pub fn path() -> String {
    std::env::var("KOPSAN_LAB_PATH").expect("the lab's programs are missing: run it with lab/run")
}

impl Lab {
    /// Runs this program again inside new namespaces, with `arguments`. There it returns the lab.
    pub fn enter_with(arguments: &[&str]) -> Option<Self> {
        if std::env::var_os(INSIDE).is_none() {
            let mut unshare = Command::new("unshare");
            unshare.args([
                "--net",
                "--mount",
                "--pid",
                "--fork",
                "--kill-child",
                "--mount-proc",
            ]);
            // The folder outlives the namespace's mounts, so removing it cannot reach through them.
            let scratch = tempfile::tempdir().unwrap();
            unshare
                .arg(std::env::current_exe().unwrap())
                .args(arguments)
                .env(INSIDE, scratch.path())
                .env("TMPDIR", scratch.path());
            assert!(
                unshare.status().expect("unshare is missing").success(),
                "it failed inside the lab"
            );
            assert!(
                scratch.path().join("etc").exists(),
                "nothing ran inside the lab"
            );
            return None;
        }
        let prepare = r#"set -e; ip link set lo up; cd "$KOPSAN_LAB_INSIDE"; chmod 755 .
            cp -a /etc etc; mount --bind etc /etc; rm -f /etc/resolv.conf
            echo 'nameserver 127.0.0.1' >/etc/resolv.conf; echo '127.0.0.1 localhost' >/etc/hosts
            echo 'hosts: files dns' >/etc/nsswitch.conf; mount -t tmpfs -o mode=755 lab /run"#;
        assert!(
            Command::new("sh")
                .args(["-c", prepare])
                .status()
                .unwrap()
                .success()
        );
        let sandbox = Sandbox::with(DnsServer::on("127.0.0.1:53"));
        // Here kopsan and kubectl share the system resolver.
        ["KOPSAN_DNS_SERVER", "KOPSAN_HOSTS_FILE"]
            .iter()
            .for_each(|name| sandbox.unset(name));
        sandbox.set(
            "PATH",
            &format!("{}:{}", sandbox.binary.parent().unwrap().display(), path()),
        );
        Some(Self {
            sandbox,
            servers: RefCell::default(),
        })
    }

    /// `test` is the calling test's full name.
    pub fn enter(test: &str) -> Option<Self> {
        Self::enter_with(&[
            "--exact",
            test,
            "--nocapture",
            "--include-ignored",
            "--format=terse",
        ])
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> Ran {
        Ran::of(self.program("sh", "-ec").arg(script).output().unwrap()).exits(0)
    }

    pub fn kubectl(&self, words: &str) -> Ran {
        self.run("kubectl", &format!("--request-timeout=20s {words}"))
    }

    /// Starts a server, with its log in the sandbox, and returns its process id.
    pub fn start(&self, program: &str, words: &str) -> u32 {
        let log = File::options()
            .create(true)
            .append(true)
            .open(self.path("servers.log"))
            .unwrap();
        let child = self
            .program(program, words)
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn();
        let child = child.unwrap_or_else(|error| panic!("{program} is missing: {error}"));
        let id = child.id();
        self.servers.borrow_mut().push(child);
        id
    }

    pub fn which(&self, program: &str) -> PathBuf {
        self.sh(&format!("command -v {program}"))
            .stdout
            .trim()
            .into()
    }

    pub fn await_port(&self, address: &str) {
        eventually(address, || TcpStream::connect(address).is_ok());
    }

    pub fn moto(&self) {
        self.start("moto_server", "-H 127.0.0.1 -p 5000");
        self.use_moto();
    }

    /// Points every AWS client at the moto that is starting on port 5000.
    pub fn use_moto(&self) {
        self.set("AWS_ENDPOINT_URL", "http://127.0.0.1:5000");
        self.set("AWS_DEFAULT_REGION", "us-east-1");
        self.await_port("127.0.0.1:5000");
    }

    /// Makes `~/mirror` a `-plugin-dir` for both Terraform and OpenTofu, and their output plain.
    pub fn mirror_providers(&self) {
        self.set("TF_CLI_ARGS", "-no-color");
        self.set("TF_INPUT", "0");
        // The packages file their providers under Terraform's name, and OpenTofu has its own.
        self.sh(r#"plugins=$(realpath "$(dirname "$(command -v tofu)")/../plugins"); mkdir ../mirror
            for name in terraform.io opentofu.org; do cp -rs "$plugins"/registry.terraform.io ../mirror/registry.$name; done"#);
    }

    /// Puts the cluster's state store into moto.
    pub fn upload_store(&self, cluster: &Cluster) {
        cluster.write_store(&self.path("store"));
        self.sh("aws s3 mb s3://kops-state; aws s3 sync --quiet ../store s3://kops-state");
        self.set("KOPS_STATE_STORE", "s3://kops-state");
    }

    pub fn create_load_balancer(&self) {
        self.sh("aws elb create-load-balancer --load-balancer-name api-demo-k8s-local-7ig276 --availability-zones us-east-1a \
            --listeners Protocol=TCP,LoadBalancerPort=443,InstancePort=443 \
            --tags Key=KubernetesCluster,Value=demo.k8s.local Key=Name,Value=api.demo.k8s.local");
    }

    /// A cluster whose load balancer is port 443 on loopback, with its kubeconfig in place.
    pub fn cluster(&self, scenario: &str) -> Cluster {
        let cluster = Cluster {
            lb: MOTO_LB.into(),
            server_key: rsa_key(),
            ..Cluster::new(Scenario::parse(scenario), 443)
        };
        self.dns.set(MOTO_LB, &["127.0.0.1"]);
        write(self.path("home/.kube/config"), cluster.kubeconfig());
        cluster
    }

    /// Starts etcd, and returns the flags that every API server needs but its certificate's.
    pub fn etcd(&self, cluster: &Cluster) -> String {
        let etcd = self.start("etcd", "--data-dir ~/etcd --listen-client-urls http://0.0.0.0:2379 --advertise-client-urls http://127.0.0.1:2379");
        write(self.path("etcd.pid"), etcd.to_string());
        write(
            self.path("tokens.csv"),
            format!("{TOKEN},admin,1,system:masters\n"),
        );
        write(self.path("accounts.key"), rsa_key().serialize_pem());
        write(self.path("ca.crt"), &cluster.ca.pem);
        self.await_port("127.0.0.1:2379");
        "--secure-port=443 --token-auth-file=~/tokens.csv --client-ca-file=~/ca.crt --anonymous-auth=false --authorization-mode=RBAC \
         --service-account-key-file=~/accounts.key --service-account-signing-key-file=~/accounts.key \
         --service-account-issuer=https://kubernetes.default.svc --service-cluster-ip-range=100.64.0.0/13 \
         --advertise-address=127.0.0.1 --endpoint-reconciler-type=none"
            .to_owned()
    }

    /// One API server on loopback, serving `server.crt` in the sandbox.
    pub fn api_server(&self, cluster: &Cluster, leaf: &Leaf) {
        write(self.path("server.crt"), &leaf.pem);
        write(self.path("server.key"), leaf.key.serialize_pem());
        let own = "--etcd-servers=http://127.0.0.1:2379 --tls-cert-file=~/server.crt --tls-private-key-file=~/server.key";
        self.start("kube-apiserver", &format!("{} {own}", self.etcd(cluster)));
        self.await_api("127.0.0.1");
    }

    /// kubectl as the administrator, whatever state the kubeconfig is in.
    pub fn admin(&self, host: &str, words: &str) -> Ran {
        self.kubectl(&format!("--kubeconfig=/dev/null --server=https://{host} --tls-server-name=kubernetes --certificate-authority=~/ca.crt --token={TOKEN} {words}"))
    }

    pub fn await_api(&self, host: &str) {
        eventually("the API server", || {
            std::thread::sleep(std::time::Duration::from_millis(300));
            ["get namespace default", "get --raw /readyz"]
                .iter()
                .all(|words| self.admin(host, words).code == 0)
        });
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = std::fs::read_to_string(self.path("servers.log")).unwrap_or_default();
            log.lines()
                .rev()
                .take(15)
                .for_each(|line| eprintln!("log: {line:.300}"));
        }
    }
}
