//! A cluster's situation, in a few lines of YAML. Whatever is not said is healthy.

use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Scenario {
    pub cluster: String,
    pub kops: String,
    /// `Public`, `Private` or `None`, as in the spec.
    pub dns: String,
    /// `Classic`, `Network` or `absent`.
    pub class: String,
    /// The load balancer has an ACM certificate, and an NLB a second listener that passes through.
    pub acm: bool,
    /// The certificates of the API servers. With none, the load balancer has no healthy target.
    pub served: Vec<Cert>,
    /// Up to kops 1.18.
    pub stored: Cert,
    /// From kops 1.19: which load balancer each node configuration has: `lb`, `old-lb` or `absent`.
    pub rendered: String,
    pub applied: String,
    /// The state store is on S3, not in a folder.
    pub s3: bool,
    /// The load balancers in AWS: `lb`, `old-lb`, `bastion` and `service`.
    pub aws: Vec<String>,
    /// Which load balancer Terraform's state has: `lb`, `old-lb`, or `absent` for no state file.
    pub state: String,
    /// A file in `fixtures/terraform` to pass as `--terraform`.
    pub terraform: Option<String>,

    /// `lb`, `old-lb`, `acm` (the load balancer's ACM port), `public`, `absent` or a URL.
    pub server: String,
    /// `own`, `other` or `absent`.
    pub ca: String,
    /// More lines for the cluster entry.
    pub entry: Vec<String>,
    /// The user has a client certificate that ends in this many hours, and no token.
    pub client_hours: Option<i64>,
    /// Names that the hosts file, and that DNS, map to loopback.
    pub hosts: Vec<String>,
    pub resolves: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Cert {
    /// Whether it has the load balancer's name.
    pub lb: bool,
    pub ca: String,
    pub days: i64,
}

impl Default for Scenario {
    fn default() -> Self {
        Self {
            cluster: "demo.k8s.local".into(),
            kops: "1.10.1".into(),
            dns: "Public".into(),
            class: "Classic".into(),
            acm: false,
            served: vec![Cert::default()],
            stored: Cert::default(),
            rendered: "lb".into(),
            applied: "lb".into(),
            s3: false,
            aws: vec!["lb".into()],
            state: "lb".into(),
            terraform: None,
            server: "lb".into(),
            ca: "own".into(),
            entry: Vec::new(),
            client_hours: None,
            hosts: Vec::new(),
            resolves: Vec::new(),
        }
    }
}

impl Default for Cert {
    fn default() -> Self {
        Self {
            lb: true,
            ca: "own".into(),
            days: 3000,
        }
    }
}

impl Scenario {
    /// Takes the inside of a flow mapping. A later key overrides an earlier one.
    pub fn parse(yaml: &str) -> Self {
        let options =
            serde_saphyr::options! { duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins };
        let value: serde_json::Value =
            serde_saphyr::from_str_with_options(&format!("{{{yaml}}}"), options).unwrap();
        serde_json::from_value(value).unwrap()
    }

    pub fn minor(&self) -> u32 {
        self.kops.split('.').nth(1).unwrap().parse().unwrap()
    }
}
