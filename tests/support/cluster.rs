//! Writes the files of a scenario as that kops version would: store, Terraform and kubeconfig.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use super::aws::{ACCOUNT, BUCKET, VPC};
use super::pki::{Ca, Leaf, ec_key};
use super::scenario::{Cert, Scenario};
use super::{base64, read, repository, write};

pub const LB: &str = "api-demo-k8s-local-7ig276-1234.us-east-1.elb.amazonaws.com";
pub const OLD_LB: &str = "api-demo-k8s-local-7ig276-9999.us-east-1.elb.amazonaws.com";
pub const TOKEN: &str = "token-that-must-never-be-shown";
const FIRST_ID: &str = "6500000000000000000000000001";

pub struct Cluster {
    pub scenario: Scenario,
    pub ca: Ca,
    pub other_ca: Ca,
    pub server_key: Arc<rcgen::KeyPair>,
    /// The load balancer's host, and the ports that pass TLS through and that end it.
    pub lb: String,
    pub port: u16,
    pub acm_port: u16,
}

impl Cluster {
    pub fn new(scenario: Scenario, port: u16) -> Self {
        Self {
            scenario,
            ca: Ca::kops(),
            other_ca: Ca::other(),
            server_key: ec_key(),
            lb: LB.into(),
            port,
            acm_port: 0,
        }
    }

    pub fn name(&self) -> &str {
        &self.scenario.cluster
    }

    pub fn default_names(&self) -> Vec<String> {
        let fixed = [
            "kubernetes",
            "kubernetes.default",
            "kubernetes.default.svc",
            "100.64.0.1",
            "127.0.0.1",
        ];
        let own = [
            format!("api.{}", self.name()),
            format!("api.internal.{}", self.name()),
        ];
        own.into_iter().chain(fixed.map(String::from)).collect()
    }

    pub fn certificate(&self, cert: &Cert) -> Leaf {
        let names: Vec<_> = self
            .default_names()
            .into_iter()
            .chain(cert.lb.then(|| self.lb.clone()))
            .collect();
        let ca = if cert.ca == "own" {
            &self.ca
        } else {
            &self.other_ca
        };
        ca.server(&names, cert.days, &self.server_key)
    }

    pub fn host(&self, which: &str) -> Option<&str> {
        match which {
            "lb" => Some(&self.lb),
            "old-lb" => Some(OLD_LB),
            _ => None,
        }
    }

    /// Port and protocol.
    pub fn listeners(&self) -> Vec<(u16, &'static str)> {
        match (self.scenario.acm, self.scenario.class.as_str()) {
            (true, "Network") => vec![(self.acm_port, "TLS"), (self.port, "TCP"), (3988, "TCP")],
            (true, _) => vec![(self.acm_port, "SSL")],
            (false, _) => vec![(self.port, "TCP")],
        }
    }

    pub fn url(&self, host: &str) -> String {
        if self.port == 443 {
            format!("https://{host}")
        } else {
            format!("https://{host}:{}", self.port)
        }
    }

    pub fn kubeconfig(&self) -> String {
        let scenario = &self.scenario;
        let server = match scenario.server.as_str() {
            "public" if self.name().ends_with(".k8s.local") && scenario.hosts.is_empty() => {
                format!("https://api.{}", self.name())
            }
            "public" if !scenario.acm => self.url(&format!("api.{}", self.name())),
            "public" => format!("https://api.{}:{}", self.name(), self.acm_port),
            "acm" => format!("https://{}:{}", self.lb, self.acm_port),
            other => self
                .host(other)
                .map_or(other.replace("@PORT@", &self.port.to_string()), |host| {
                    self.url(host)
                }),
        };
        let ca = [("own", &self.ca), ("other", &self.other_ca)]
            .into_iter()
            .find(|(which, _)| *which == scenario.ca);
        let mut entry = Vec::from_iter(
            ca.map(|(_, ca)| format!("certificate-authority-data: {}", base64(&ca.pem))),
        );
        entry.push(format!("server: {server}"));
        entry.extend(scenario.entry.iter().cloned());
        let user = match scenario.client_hours.map(|hours| self.ca.admin(hours)) {
            Some(admin) => vec![
                format!("client-certificate-data: {}", base64(&admin.pem)),
                format!("client-key-data: {}", base64(admin.key.serialize_pem())),
            ],
            None => vec![format!("token: {TOKEN}")],
        };
        let indented = |lines: Vec<String>| {
            lines
                .iter()
                .map(|line| format!("    {line}"))
                .collect::<Vec<_>>()
                .join("\n")
        };
        self.template("kubeconfig.yaml")
            .replace("@ENTRY@", &indented(entry))
            .replace("@USER@", &indented(user))
    }

    /// The state store's files, by their path in it.
    pub fn store(&self) -> BTreeMap<String, String> {
        let minor = self.scenario.minor();
        let mut files = vec![("config".to_owned(), self.spec())];
        let mut keyset = |name: &str, certificate: &str, key: &str| {
            let bundle = |private: String| {
                format!(
                    "apiVersion: kops/v1alpha2\nkind: Keyset\nmetadata:\n  name: {name}\nspec:\n  keys:\n  - id: \"{FIRST_ID}\"\n{private}    \
                     publicMaterial: {}\n  type: Keypair\n",
                    base64(certificate)
                )
            };
            let all = [
                (
                    minor < 22,
                    format!("issued/{name}/{FIRST_ID}.crt"),
                    certificate.to_owned(),
                ),
                (
                    minor < 22,
                    format!("private/{name}/{FIRST_ID}.key"),
                    key.to_owned(),
                ),
                (
                    (9..22).contains(&minor),
                    format!("issued/{name}/keyset.yaml"),
                    bundle(String::new()),
                ),
                (
                    minor >= 9,
                    format!("private/{name}/keyset.yaml"),
                    bundle(format!("    privateMaterial: {}\n", base64(key))),
                ),
            ];
            files.extend(
                all.into_iter()
                    .filter(|file| file.0)
                    .map(|(_, path, text)| (format!("pki/{path}"), text)),
            );
        };
        keyset(
            if minor < 22 { "ca" } else { "kubernetes-ca" },
            &self.ca.pem,
            &self.ca.key_pem(),
        );
        if minor < 21 {
            keyset(
                "master",
                &self.certificate(&self.scenario.stored).pem,
                &self.server_key.serialize_pem(),
            );
        }
        match minor {
            ..19 => files.push(("cluster.spec".into(), self.spec())),
            19..22 => files.extend([
                ("cluster.spec".into(), self.spec()),
                ("kops-version.txt".into(), self.scenario.kops.clone()),
            ]),
            _ => files.extend(self.managed_files(&self.scenario.applied)),
        }
        files
            .into_iter()
            .map(|(path, text)| (format!("{}/{path}", self.name()), text))
            .collect()
    }

    pub fn write_store(&self, folder: &Path) {
        self.store()
            .iter()
            .for_each(|(path, text)| write(folder.join(path), text));
    }

    /// `kubernetes.tf`, `data/` and the state.
    pub fn write_terraform(&self, folder: &Path) {
        let is_hcl1 = self.scenario.minor() < 18;
        let mut source = "provider \"aws\" {\n  region = \"us-east-1\"\n}\n".to_owned();
        for (kind, name, attributes) in self.resources(&self.scenario.rendered, None) {
            source += &format!("\nresource \"{kind}\" \"{name}\" {{\n");
            for (key, value) in attributes.as_object().unwrap() {
                let file = format!("data/{kind}_{name}_{key}");
                source += &match (key.as_str(), value) {
                    ("content" | "user_data", Value::String(text)) => {
                        write(folder.join(&file), text);
                        let call = format!("file(\"${{path.module}}/{file}\")");
                        if is_hcl1 {
                            format!("  {key} = \"${{{call}}}\"\n")
                        } else {
                            format!("  {key} = {call}\n")
                        }
                    }
                    (_, Value::Array(blocks)) => {
                        let line =
                            |(key, value): (&String, &Value)| format!("    {key} = {value}\n");
                        let body = |block: &Value| {
                            block
                                .as_object()
                                .unwrap()
                                .iter()
                                .map(line)
                                .collect::<String>()
                        };
                        blocks
                            .iter()
                            .map(|block| {
                                format!(
                                    "  {key} {}{{\n{}  }}\n",
                                    if is_hcl1 { "= " } else { "" },
                                    body(block)
                                )
                            })
                            .collect()
                    }
                    _ => format!("  {key} = {value}\n"),
                };
            }
            source += "}\n";
        }
        write(folder.join("kubernetes.tf"), source);
        if let Some(host) = self.host(&self.scenario.state) {
            write(
                folder.join("terraform.tfstate"),
                self.state(host).to_string(),
            );
        }
    }

    pub fn state(&self, host: &str) -> Value {
        let resource = |(kind, name, mut attributes): (&str, String, Value)| {
            if let Some(script) = attributes["user_data"].as_str() {
                attributes["user_data"] = base64(script).into();
            }
            json!({"mode": "managed", "type": kind, "name": name, "instances": [{"attributes": attributes}]})
        };
        json!({"version": 4, "resources": self.resources(&self.scenario.applied, Some(host)).into_iter().map(resource).collect::<Vec<_>>()})
    }

    /// With `host`, they have the attributes that only an apply gives them.
    fn resources(
        &self,
        known_to_kops: &str,
        host: Option<&str>,
    ) -> Vec<(&'static str, String, Value)> {
        let (name, minor) = (self.name(), self.scenario.minor());
        let label = name.replace('.', "-");
        let tags = |own: String| json!({"KubernetesCluster": name, "Name": own});
        let mut balancer = json!({"tags": tags(format!("api.{name}"))});
        let mut vpc = json!({"tags": tags(name.to_owned())});
        let mut arn = format!("${{aws_lb.api-{label}.id}}");
        if let Some(host) = host {
            arn = format!(
                "arn:aws:elasticloadbalancing:us-east-1:{ACCOUNT}:loadbalancer/api-{label}"
            );
            (balancer["dns_name"], balancer["arn"], vpc["id"]) =
                (host.into(), arn.clone().into(), VPC.into());
        }
        let mut all = vec![("aws_vpc", label.clone(), vpc)];
        let listeners = self.listeners().into_iter();
        match self.scenario.class.as_str() {
            "Classic" => {
                balancer["listener"] = listeners
                    .map(|(port, protocol)| json!({"lb_port": port, "lb_protocol": protocol}))
                    .collect();
                all.push(("aws_elb", format!("api-{label}"), balancer));
            }
            "Network" => {
                balancer["load_balancer_type"] = "network".into();
                all.push(("aws_lb", format!("api-{label}"), balancer));
                all.extend(listeners.map(|(port, protocol)| {
                    (
                        "aws_lb_listener",
                        format!("api-{label}-{port}"),
                        json!({"load_balancer_arn": arn, "port": port, "protocol": protocol}),
                    )
                }));
            }
            _ => {}
        }
        let hash = if minor >= 22 {
            "NodeupConfigHash: aGFzaA==\n"
        } else {
            ""
        };
        let master = format!(
            "InstanceGroupRole: Master\n{hash}{}",
            if minor < 22 {
                self.addresses(known_to_kops)
            } else {
                String::new()
            }
        );
        let ips = if self.host(known_to_kops).is_some() {
            "APIServerIPs:\n- 172.20.0.5\n"
        } else {
            ""
        };
        for (group, boot) in [
            ("master-a", master),
            ("nodes", format!("InstanceGroupRole: Node\n{hash}{ips}")),
        ] {
            let script = self.template("user-data.sh").replace("@BOOT@", &boot);
            all.push((
                "aws_launch_template",
                format!("{group}-{label}"),
                json!({"user_data": script, "tags": tags(group.into())}),
            ));
        }
        for (index, (path, content)) in self
            .managed_files(known_to_kops)
            .into_iter()
            .enumerate()
            .filter(|_| minor >= 22)
        {
            all.push((
                "aws_s3_object",
                format!("file-{index}-{label}"),
                json!({"bucket": BUCKET, "key": format!("{name}/{path}"), "content": content}),
            ));
        }
        all
    }

    fn managed_files(&self, known_to_kops: &str) -> Vec<(String, String)> {
        let role = if self.scenario.minor() >= 26 {
            "control-plane"
        } else {
            "master"
        };
        let config = format!(
            "{}CAs:\n  kubernetes-ca: {}\n",
            self.addresses(known_to_kops),
            json!(self.ca.pem)
        );
        vec![
            ("cluster-completed.spec".into(), self.spec()),
            ("kops-version.txt".into(), self.scenario.kops.clone()),
            (
                format!("igconfig/{role}/master-a/nodeupconfig.yaml"),
                config,
            ),
        ]
    }

    fn addresses(&self, known_to_kops: &str) -> String {
        self.host(known_to_kops)
            .map(|host| format!("ApiserverAdditionalIPs:\n- {host}\n"))
            .unwrap_or_default()
    }

    fn spec(&self) -> String {
        let Scenario {
            class, acm, dns, ..
        } = &self.scenario;
        let api = match class.as_str() {
            "absent" => json!({"dns": {}}),
            _ => {
                json!({"loadBalancer": {"class": class, "type": "Public", "sslCertificate": if *acm { "arn:acm" } else { "" }}})
            }
        };
        let kubernetes = format!("1.{}.0", self.scenario.minor());
        self.template("spec.yaml")
            .replace("@API@", &api.to_string())
            .replace("@DNS@", dns)
            .replace("@KUBERNETES@", &kubernetes)
    }

    fn template(&self, name: &str) -> String {
        read(repository("fixtures/templates").join(name))
            .replace("@CLUSTER@", self.name())
            .replace("@KOPS@", &self.scenario.kops)
    }
}
