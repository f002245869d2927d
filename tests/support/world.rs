//! A scenario come to life: its files in a sandbox, and its servers on loopback.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::path::PathBuf;

use super::api::FakeApi;
use super::aws::{BUCKET, Balancer, FakeAws, Point};
use super::model::{self, Model};
use super::pki::{Ca, Leaf, ec_key};
use super::{
    Cert, Cluster, OLD_LB, Sandbox, Scenario, TlsServer, read, repository, snapshot, write,
};

/// On the ACM certificate, beside `api.<cluster>` where a public CA could sign that.
pub const ACM_NAME: &str = "k8s.example.com";

/// A name for the operator's tunnel to an internal load balancer.
pub const TUNNEL: &str = "tunnel.example.com";

/// What one `terraform apply` leaves behind.
pub const BROKEN: &str =
    "server: public, served: [{lb: false}], stored: {lb: false}, rendered: absent, applied: absent";

pub struct World {
    pub sandbox: Sandbox,
    pub cluster: Cluster,
    pub server: TlsServer,
    pub aws: FakeAws,
    /// What every server of the cluster answers.
    pub api: FakeApi,
    /// What the load balancer serves where it ends TLS itself.
    pub(super) acm_certificate: Option<Leaf>,
    /// The server of each load balancer's listener, by address and port.
    pub(super) listeners: BTreeMap<(String, u16), TlsServer>,
    /// From the first command that is played, this and not the scenario says what runs.
    pub(super) model: Option<Model>,
}

impl Deref for World {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl World {
    /// See [`Scenario`] for the keys.
    pub fn new(yaml: &str) -> Self {
        Self::of(Scenario::parse(yaml))
    }

    pub fn broken(more: &str) -> Self {
        Self::new(&format!("{BROKEN}, {more}"))
    }

    pub fn of(scenario: Scenario) -> Self {
        Self::with(scenario, TlsServer::start(&[]))
    }

    pub fn with(scenario: Scenario, server: TlsServer) -> Self {
        let (sandbox, aws) = (Sandbox::new(), FakeAws::start());
        let mut cluster = Cluster::new(scenario.clone(), server.port);
        let loopback = |port| ("127.0.0.1".to_owned(), port);
        let mut listeners = BTreeMap::from([(loopback(server.port), server.clone())]);
        let acm_certificate = scenario.acm.then(|| {
            let public_ca = Ca::other();
            write(sandbox.path("roots.pem"), &public_ca.pem);
            let names = [format!("api.{}", cluster.name()), ACM_NAME.to_owned()];
            let names = &names[usize::from(cluster.name().ends_with(".k8s.local"))..];
            let leaf = public_ca.server(names, 300, &ec_key());
            let server = TlsServer::of(
                server.api.clone(),
                "127.0.0.1:0",
                std::slice::from_ref(&leaf),
            );
            cluster.acm_port = server.port;
            listeners.insert(loopback(server.port), server);
            leaf
        });
        if scenario
            .addresses
            .values()
            .any(|address| address == "127.0.0.2")
        {
            let leaf = cluster.certificate(&Cert::default());
            TlsServer::of(
                server.api.clone(),
                &format!("127.0.0.2:{}", server.port),
                &[leaf],
            );
        }
        sandbox.set("AWS_ENDPOINT_URL", &aws.url);
        let store = if scenario.s3 {
            format!("s3://{BUCKET}")
        } else {
            sandbox.text("store")
        };
        sandbox.set("KOPS_STATE_STORE", &store);

        let mut world = Self {
            sandbox,
            cluster,
            api: server.api.clone(),
            server,
            aws,
            acm_certificate,
            listeners,
            model: None,
        };
        world.write_network();
        world.write_terraform();
        world.write_store();
        if scenario.server != "absent" {
            write(world.kubeconfig_path(), world.cluster.kubeconfig());
        }
        if scenario.prepared != "no" {
            world.kopsan("prepare").exits(0);
        }
        if scenario.prepared == "stale" {
            let script = world.path("work/data").join(format!(
                "aws_launch_template_master-a-{}_user_data",
                scenario.cluster.replace('.', "-")
            ));
            write(&script, read(&script) + "# rendered again\n");
        }
        for line in &scenario.after {
            world.take(line).unwrap();
        }
        // An apply puts an earlier plan aside.
        if scenario
            .after
            .last()
            .is_some_and(|line| line.ends_with(" plan"))
        {
            world.cluster.scenario.terraform = scenario.terraform;
        }
        world
    }

    /// The scenario's own flags, for any command that looks at the cluster.
    pub fn flags(&self) -> String {
        let scenario = &self.cluster.scenario;
        let terraform = match scenario.terraform.as_deref() {
            None => return scenario.flags.clone(),
            Some("plan") => self.path("plan.json"),
            Some(file) => repository("fixtures/terraform").join(file),
        };
        format!("--terraform '{}' {}", terraform.display(), scenario.flags)
    }

    /// Makes the servers, DNS, the hosts file and AWS match the scenario.
    pub fn write_network(&self) {
        let (cluster, scenario) = (&self.cluster, &self.cluster.scenario);
        let served: Vec<_> = scenario
            .served
            .iter()
            .map(|cert| cluster.certificate(cert))
            .collect();
        self.server.serve(&served);
        self.api.state().refuses = scenario.api == "refuses";
        self.api.state().failing = Vec::from_iter((scenario.api == "no-etcd").then_some("etcd"));
        if scenario.has_hosted_dns() {
            // dns-controller publishes these, and workers find the control plane by them.
            for service in ["api", "kops-controller"] {
                let name = format!("{service}.internal.{}", cluster.name());
                self.dns.set(&name, &["127.0.0.1"]);
            }
        }
        for name in scenario.resolves.iter().chain([&cluster.lb]) {
            self.dns.set(name, &["127.0.0.1"]);
        }
        for (name, address) in &scenario.addresses {
            self.dns.set(cluster.host(name).unwrap_or(name), &[address]);
        }
        let names = ["localhost"]
            .into_iter()
            .chain(scenario.hosts.iter().map(String::as_str));
        write(
            self.path("hosts"),
            names
                .map(|name| format!("127.0.0.1 {name}\n"))
                .collect::<String>(),
        );
        self.aws.state().balancers = scenario
            .aws
            .iter()
            .map(|which| self.balancer(which))
            .collect();
        if scenario.is_whole() {
            model::publish_groups(self, &Model::of(cluster).cloud);
        }
    }

    pub fn write_terraform(&self) {
        self.cluster.write_terraform(&self.path("work"));
        if self.cluster.scenario.terraform.as_deref() == Some("plan") {
            write(self.path("plan.json"), self.cluster.plan().to_string());
        }
    }

    pub fn write_store(&self) {
        self.cluster
            .store()
            .iter()
            .for_each(|(path, text)| self.put(path, text));
    }

    pub fn balancer(&self, which: &str) -> Balancer {
        let (name, scenario) = (self.cluster.name(), &self.cluster.scenario);
        let host = match (which, self.cluster.host(which)) {
            ("pruned", _) => OLD_LB.to_owned(),
            (_, Some(host)) => host.to_owned(),
            (_, None) => format!("{which}-1.us-east-1.elb.amazonaws.com"),
        };
        let is_network = scenario.class == "Network";
        let health = |(number, state): (usize, &String)| {
            let (state, reason) = match (state.as_str(), is_network) {
                ("healthy", true) => ("healthy", ""),
                ("healthy", false) => ("InService", "N/A"),
                ("initial", true) => ("initial", "Target registration is in progress"),
                (_, true) => ("unhealthy", "Health checks failed"),
                (_, false) => ("OutOfService", "Instance has failed health checks"),
            };
            (format!("i-0{number}"), state, reason)
        };
        let api = Balancer {
            is_network,
            is_internal: scenario.internal,
            listeners: self.cluster.listeners(),
            is_controller_down: scenario.controller_down,
            health: scenario.targets.iter().enumerate().map(health).collect(),
            ..Balancer::api(name, &host, 0)
        };
        match which {
            "bastion" => api.tagged("Name", &format!("bastion.{name}")),
            "service" => api.tagged("kubernetes.io/service-name", "default/web"),
            "lb" if scenario.aws.iter().any(|other| other == "pruned") => {
                api.tagged("kops.k8s.io/revision", "1")
            }
            "lb" if scenario.is_whole() => Balancer {
                name: self.cluster.lb_name(),
                ..api
            },
            _ => api,
        }
    }

    /// Gives the Classic load balancer a week of office hours in CloudWatch.
    pub fn record_a_week(&mut self) {
        let point = |minutes_ago, value| Point {
            balancer: self.cluster.lb_name(),
            metric: "RequestCount",
            minutes_ago,
            value,
        };
        let hours = (0..7 * 24).filter(|hour| hour % 24 < 12 && !(2..4).contains(&(hour / 24)));
        let points = hours.map(|hour| point(hour * 60 + 30, (45 + hour % 24 * 10) as f64));
        self.aws.state().points = points.chain([point(2, 4.0)]).collect();
    }

    pub fn nlb_host(&mut self) -> String {
        self.model().cloud.of_class("Network").unwrap().host.clone()
    }

    /// How many connections the model's load balancer of this class has had.
    pub fn connections_to(&mut self, class: &str) -> usize {
        let address = self.model().cloud.of_class(class).unwrap().loopback.clone();
        let own = self.listeners.iter().filter(|one| one.0.0 == address);
        own.map(|one| one.1.connections()).sum()
    }

    pub fn kubeconfig_path(&self) -> PathBuf {
        self.path("home/.kube/config")
    }

    pub fn kubeconfig(&self) -> String {
        read(self.kubeconfig_path())
    }

    pub fn edit_kubeconfig(&self, old: &str, new: &str) {
        assert!(
            self.kubeconfig().contains(old),
            "{old:?} is not in the kubeconfig"
        );
        write(self.kubeconfig_path(), self.kubeconfig().replace(old, new));
    }

    /// Writes a file of the state store, wherever that is.
    pub fn put(&self, path: &str, text: &str) {
        if self.cluster.scenario.s3 {
            self.aws
                .state()
                .objects
                .insert(path.to_owned(), text.into());
        } else {
            write(self.path("store").join(path), text);
        }
    }

    pub fn remove(&self, path: &str) {
        if self.aws.state().objects.remove(path).is_none() {
            std::fs::remove_file(self.path("store").join(path)).unwrap();
        }
    }

    /// The state store's files, wherever it is.
    pub fn store(&self) -> BTreeMap<String, String> {
        let relative = |(path, bytes): (PathBuf, _)| {
            (
                path.strip_prefix(self.path("store"))
                    .unwrap()
                    .to_str()
                    .unwrap()
                    .to_owned(),
                bytes,
            )
        };
        let files = snapshot(self.path("store"))
            .into_iter()
            .map(relative)
            .chain(self.aws.state().objects.clone());
        files
            .map(|(path, bytes)| (path, String::from_utf8(bytes).unwrap()))
            .collect()
    }

    /// Everything that a repair may change.
    pub fn files(&self) -> (BTreeMap<PathBuf, Vec<u8>>, BTreeMap<String, String>) {
        (snapshot(self.path("home/.kube")), self.store())
    }

    /// The loose server certificate with the largest id.
    pub fn stored(&self) -> String {
        let is_master = |path: &String| path.contains("/issued/master/") && path.ends_with(".crt");
        self.store()
            .into_iter()
            .rfind(|(path, _)| is_master(path))
            .unwrap()
            .1
    }

    /// The masters boot again, and load the stored certificate.
    pub fn reboot(&self) {
        self.server.serve(&[Leaf {
            pem: self.stored(),
            key: self.cluster.server_key.clone(),
        }]);
    }
}
