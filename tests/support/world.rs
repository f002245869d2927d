//! A scenario come to life: its files in a sandbox, and its servers on loopback.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::path::PathBuf;

use super::aws::{BUCKET, Balancer, FakeAws};
use super::pki::{Ca, Leaf, ec_key};
use super::{Cluster, Sandbox, Scenario, TlsServer, read, snapshot, write};

/// What one `terraform apply` leaves behind.
pub const BROKEN: &str =
    "server: public, served: [{lb: false}], stored: {lb: false}, rendered: absent, applied: absent";

pub struct World {
    pub sandbox: Sandbox,
    pub cluster: Cluster,
    pub server: TlsServer,
    pub aws: FakeAws,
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
        let (sandbox, server, aws) = (Sandbox::new(), TlsServer::start(&[]), FakeAws::start());
        let mut cluster = Cluster::new(scenario.clone(), server.port);
        server.serve(
            &scenario
                .served
                .iter()
                .map(|cert| cluster.certificate(cert))
                .collect::<Vec<_>>(),
        );
        if scenario.acm {
            let public_ca = Ca::other();
            write(sandbox.path("roots.pem"), &public_ca.pem);
            cluster.acm_port = TlsServer::start(&[public_ca.server(
                &[format!("api.{}", cluster.name())],
                300,
                &ec_key(),
            )])
            .port;
        }
        sandbox.set("AWS_ENDPOINT_URL", &aws.url);
        for name in scenario.resolves.iter().chain([&cluster.lb]) {
            sandbox.dns.set(name, &["127.0.0.1"]);
        }
        let hosts = scenario
            .hosts
            .iter()
            .map(|name| format!("127.0.0.1 {name}\n"));
        write(
            sandbox.path("hosts"),
            read(sandbox.path("hosts")) + &hosts.collect::<String>(),
        );

        let world = Self {
            sandbox,
            cluster,
            server,
            aws,
        };
        world.aws.state().balancers = scenario
            .aws
            .iter()
            .map(|which| world.balancer(which))
            .collect();
        world.cluster.write_terraform(&world.path("work"));
        if scenario.server != "absent" {
            write(world.kubeconfig_path(), world.cluster.kubeconfig());
        }
        world
            .cluster
            .store()
            .iter()
            .for_each(|(path, text)| world.put(path, text));
        world.set(
            "KOPS_STATE_STORE",
            &if scenario.s3 {
                format!("s3://{BUCKET}")
            } else {
                world.text("store")
            },
        );
        world
    }

    pub fn balancer(&self, which: &str) -> Balancer {
        let name = self.cluster.name();
        let host = self.cluster.host(which).map_or(
            format!("{which}-1.us-east-1.elb.amazonaws.com"),
            str::to_owned,
        );
        let api = Balancer {
            is_network: self.cluster.scenario.class == "Network",
            listeners: self.cluster.listeners(),
            ..Balancer::api(name, &host, 0)
        };
        match which {
            "bastion" => api.tagged("Name", &format!("bastion.{name}")),
            "service" => api.tagged("kubernetes.io/service-name", "default/web"),
            _ => api,
        }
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
        match self.cluster.scenario.s3 {
            true => drop(
                self.aws
                    .state()
                    .objects
                    .insert(path.to_owned(), text.into()),
            ),
            false => write(self.path("store").join(path), text),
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
