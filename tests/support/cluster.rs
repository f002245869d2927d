//! The cluster of a scenario: its CAs, certificates, kubeconfig and state store.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde_json::json;

use super::aws::VPC;
use super::pki::{Ca, Leaf, ec_key, facts};
use super::scenario::{Cert, Rotation, Scenario};
use super::{base64, read, repository, write};

/// The name that kops gives the load balancer of `demo.k8s.local`.
pub const LB_NAME: &str = "api-demo-k8s-local-7ig276";
pub const LB: &str = "api-demo-k8s-local-7ig276-1234.us-east-1.elb.amazonaws.com";
pub const OLD_LB: &str = "api-demo-k8s-local-7ig276-9999.us-east-1.elb.amazonaws.com";
pub const TOKEN: &str = "token-that-must-never-be-shown";
const FIRST_ID: &str = "6500000000000000000000000001";

#[derive(Clone)]
pub struct Cluster {
    pub scenario: Scenario,
    pub ca: Ca,
    pub other_ca: Ca,
    /// The one that a rotation brings in.
    pub next_ca: Ca,
    pub server_key: Arc<rcgen::KeyPair>,
    /// The load balancer's host, and the ports that pass TLS through and that end it.
    pub lb: String,
    pub port: u16,
    pub acm_port: u16,
    /// An NLB's address inside the VPC.
    pub lb_address: String,
    pub hosted_zone: String,
}

impl Cluster {
    pub fn new(scenario: Scenario, port: u16) -> Self {
        Self {
            scenario,
            ca: Ca::kops(),
            other_ca: Ca::other(),
            next_ca: Ca::with(ec_key(), |ca| ca.not_before += time::Duration::DAY),
            server_key: ec_key(),
            lb: LB.into(),
            port,
            acm_port: 0,
            lb_address: "172.20.0.5".into(),
            hosted_zone: "Z1".into(),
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
            .chain(cert.sans.clone())
            .collect();
        self.ca_named(&cert.ca)
            .server(&names, cert.days, &self.server_key)
    }

    pub(super) fn ca_named(&self, which: &str) -> &Ca {
        match which {
            "own" => &self.ca,
            "next" => &self.next_ca,
            _ => &self.other_ca,
        }
    }

    /// The CAs that are trusted at that point of a rotation, the signing one first.
    pub(super) fn trusted(&self, rotation: Rotation) -> Vec<&Ca> {
        match rotation {
            Rotation::No => vec![&self.ca],
            Rotation::Staged => vec![&self.ca, &self.next_ca],
            Rotation::Promoted => vec![&self.next_ca, &self.ca],
            Rotation::Distrusted => vec![&self.next_ca],
        }
    }

    pub fn host(&self, which: &str) -> Option<&str> {
        match which {
            "lb" | "name-only" => Some(&self.lb),
            "old-lb" => Some(OLD_LB),
            _ => None,
        }
    }

    /// Port and protocol.
    pub fn listeners(&self) -> Vec<(u16, &'static str)> {
        let scenario = &self.scenario;
        let has_controller = scenario.is_whole() && scenario.gets_addresses(scenario.minor());
        match (scenario.acm, scenario.class.as_str()) {
            (true, "Network") => vec![(self.acm_port, "TLS"), (self.port, "TCP"), (3988, "TCP")],
            (true, _) => vec![(self.acm_port, "SSL")],
            (false, _) if has_controller => vec![(self.port, "TCP"), (3988, "TCP")],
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
            other => self.host(other).map_or(
                other
                    .replace("@PORT@", &self.port.to_string())
                    .replace("@ACM_PORT@", &self.acm_port.to_string()),
                |host| self.url(host),
            ),
        };
        let ca = match scenario.ca.as_str() {
            "absent" => None,
            "both" => Some(self.ca.pem.clone() + &self.next_ca.pem),
            which => Some(self.ca_named(which).pem.clone()),
        };
        let mut entry =
            Vec::from_iter(ca.map(|ca| format!("certificate-authority-data: {}", base64(ca))));
        entry.push(format!("server: {server}"));
        entry.extend(scenario.entry.iter().cloned());
        let mut user = Vec::new();
        if let Some(hours) = scenario.client_hours {
            let admin = self.ca_named(&scenario.client_ca).admin(hours);
            user.push(format!("client-certificate-data: {}", base64(&admin.pem)));
            user.push(format!(
                "client-key-data: {}",
                base64(admin.key.serialize_pem())
            ));
        }
        match scenario.user.as_str() {
            "password" => user.extend(["username: admin".to_owned(), format!("password: {TOKEN}")]),
            "default" if user.is_empty() => user.push(format!("token: {TOKEN}")),
            _ => {}
        }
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
        let mut files = vec![(
            "config".to_owned(),
            self.spec(&self.scenario.kops, &self.scenario.sans),
        )];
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
        if self.scenario.rotation != Rotation::No {
            files.push((
                "pki/private/kubernetes-ca/keyset.yaml".into(),
                self.rotating_keyset(),
            ));
        }
        // Up to 1.21 kops writes the store when it renders. Later, Terraform does when it applies.
        let stage = if minor < 22 {
            self.scenario.as_rendered()
        } else {
            self.scenario.as_applied()
        };
        let completed = ("cluster.spec".to_owned(), self.spec(stage.kops, stage.sans));
        match stage.minor() {
            ..19 => files.push(completed),
            19..22 => files.extend([
                completed,
                ("kops-version.txt".into(), stage.kops.to_owned()),
            ]),
            _ => files.extend(
                self.managed_files(&stage)
                    .into_iter()
                    .map(|(_, path, text)| (path, text)),
            ),
        }
        for (path, text) in &mut files {
            if self.scenario.edited_config && path.ends_with("master-a/nodeupconfig.yaml") {
                *text += "# edited\n";
            }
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

    fn rotating_keyset(&self) -> String {
        let trusted = self.trusted(self.scenario.rotation);
        let key = |ca: &Ca| {
            let mut key = json!({
                "id": facts(&ca.pem).serial,
                "publicMaterial": base64(&ca.pem),
                "privateMaterial": base64(ca.key_pem()),
            });
            if trusted.iter().all(|one| one.pem != ca.pem) {
                key["distrustTimestamp"] = "2026-01-01T00:00:00Z".into();
            }
            key
        };
        let spec = json!({"keys": [key(&self.ca), key(&self.next_ca)], "primaryId": facts(&trusted[0].pem).serial});
        format!("apiVersion: kops.k8s.io/v1alpha2\nkind: Keyset\nspec: {spec}\n")
    }

    pub(super) fn spec(&self, kops: &str, sans: &[String]) -> String {
        let scenario = &self.scenario;
        let mut api = match scenario.class.as_str() {
            "absent" => json!({"dns": {}}),
            class => json!({"loadBalancer": {
                "class": class,
                "type": if scenario.internal { "Internal" } else { "Public" },
                "sslCertificate": if scenario.acm { "arn:acm" } else { "" },
            }}),
        };
        if scenario.internal_api {
            api["loadBalancer"]["useForInternalApi"] = true.into();
        }
        let member = |group: &&str| {
            let name = group.trim_start_matches("master-");
            format!("    - {{name: {name}, instanceGroup: {group}}}\n")
        };
        let members: String = scenario.control_plane_groups().iter().map(member).collect();
        let mut spec = self
            .template("spec.yaml")
            .replace("@API@", &api.to_string())
            .replace("@DNS@", &scenario.dns)
            .replace(&member(&"master-a"), &members)
            .replace("@KUBERNETES@", &self.kubernetes(kops));
        for (key, values) in [
            ("additionalSans", sans),
            ("additionalNetworkCIDRs", &scenario.additional_cidrs),
            ("kubernetesApiAccess", &scenario.api_access),
        ] {
            if !values.is_empty() {
                spec += &format!("  {key}: {}\n", json!(values));
            }
        }
        if scenario.ipv6_only {
            spec += "  nonMasqueradeCIDR: ::/0\n";
        }
        if scenario.shared_vpc {
            spec += &format!("  networkID: {VPC}\n");
        }
        spec
    }

    pub(super) fn kubernetes(&self, kops: &str) -> String {
        let (major_minor, _) = kops.rsplit_once('.').unwrap();
        (self.scenario.kubernetes.clone()).unwrap_or(format!("{major_minor}.0"))
    }

    pub(super) fn template(&self, name: &str) -> String {
        read(repository("fixtures/templates").join(name)).replace("@CLUSTER@", self.name())
    }
}
