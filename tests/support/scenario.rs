//! A cluster's situation, in a few lines of YAML. Whatever is not said is healthy.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::render::Group;

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Scenario {
    pub cluster: String,
    /// The kops that rendered last, and the one whose output is applied, if that is another.
    pub kops: String,
    pub applied_kops: Option<String>,
    /// `Public`, `Private` or `None`, as in the spec.
    pub dns: String,
    /// `Classic`, `Network` or `absent`.
    pub class: String,
    /// The load balancer has an ACM certificate, and an NLB a second listener that passes through.
    pub acm: bool,
    pub internal: bool,
    /// `useForInternalApi`.
    pub internal_api: bool,
    /// `kubernetesVersion`, if it is not that of kops.
    pub kubernetes: Option<String>,
    /// The number of control plane nodes. With it the render is whole: it has the groups, the
    /// network and the DNS records, so that commands can be played on it.
    pub control_plane: Option<usize>,
    pub api_server_group: bool,
    /// The instance groups with their configurations, in place of those that the other keys describe.
    pub groups: Vec<Group>,
    /// The number of zones that an NLB is in.
    pub zones: usize,
    pub dual_stack: bool,
    pub ipv6_only: bool,
    pub additional_cidrs: Vec<String>,
    /// kops writes the state store itself, and not through Terraform.
    pub managed_files_off: bool,
    /// Commands that have been played since.
    pub after: Vec<String>,
    /// `kubernetesApiAccess`.
    pub api_access: Vec<String>,
    /// `additionalSans` in the spec, and in the render and the apply if those differ.
    pub sans: Vec<String>,
    pub rendered_sans: Option<Vec<String>>,
    pub applied_sans: Option<Vec<String>>,
    /// The spec names a VPC, so kops can find an NLB's addresses.
    pub shared_vpc: bool,
    /// How far a CA rotation has got, in the keyset, and in the render and the apply if those differ.
    pub rotation: Rotation,
    pub rendered_rotation: Option<Rotation>,
    pub applied_rotation: Option<Rotation>,
    /// The certificates of the API servers. With none, the load balancer has no healthy target.
    pub served: Vec<Cert>,
    /// Up to kops 1.18.
    pub stored: Cert,
    /// From kops 1.19: which load balancer each node configuration has: `lb`, `old-lb` or `absent`.
    /// With `name-only`, kops found the name and not the IP addresses.
    pub rendered: String,
    pub applied: String,
    /// How workers get their script: `plain`, `compressed` or `karpenter`.
    pub workers: String,
    /// `kopsan prepare` has run: `no`, `yes`, or `stale` for another render.
    pub prepared: String,
    /// Someone has edited the control plane's node configuration in the state store.
    pub edited_config: bool,
    /// The state store is on S3, not in a folder.
    pub s3: bool,
    /// The load balancers in AWS: `lb`, `old-lb`, `bastion`, `service`, and `pruned` for an
    /// earlier revision.
    pub aws: Vec<String>,
    /// The state of each target: `healthy`, `unhealthy` or `initial`.
    pub targets: Vec<String>,
    /// The targets of port 3988 are unhealthy.
    pub controller_down: bool,
    /// AWS has no capacity for one more worker that their group wants.
    pub no_capacity: bool,
    /// How the API answers: `ready`, `refuses` or `no-etcd`.
    pub api: String,
    /// Which load balancer Terraform's state has: `lb`, `old-lb`, `absent` for no state file, or
    /// `remote` for a backend.
    pub state: String,
    /// What to pass as `--terraform`: a file in `fixtures/terraform`, or `plan` for the plan from
    /// what is applied to what is rendered.
    pub terraform: Option<String>,
    pub flags: String,

    /// `lb`, `old-lb`, `acm` (the load balancer's ACM port), `public`, `absent` or a URL.
    pub server: String,
    /// `own`, `other`, `next` (of a rotation), `both` (own and next) or `absent`.
    pub ca: String,
    /// More lines for the cluster entry.
    pub entry: Vec<String>,
    /// The user has a client certificate that ends in this many hours, and no token.
    pub client_hours: Option<i64>,
    pub client_ca: String,
    /// What else the user has: `default` (a token, if no certificate), `password` or `absent`.
    pub user: String,
    /// Names that the hosts file, and that DNS, map to loopback.
    pub hosts: Vec<String>,
    pub resolves: Vec<String>,
    /// Other addresses of names, `lb` and `old-lb` among them. API servers answer at 127.0.0.2
    /// too, and nothing does at 127.0.0.9.
    pub addresses: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Rotation {
    #[default]
    No,
    Staged,
    Promoted,
    Distrusted,
}

/// What one kops run knew.
#[derive(Clone, Copy, PartialEq)]
pub struct KopsRun<'a> {
    pub kops: &'a str,
    pub load_balancer: &'a str,
    pub sans: &'a [String],
    pub rotation: Rotation,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Cert {
    /// Whether it has the load balancer's name.
    pub lb: bool,
    pub sans: Vec<String>,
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
            applied_kops: None,
            internal: false,
            internal_api: false,
            kubernetes: None,
            control_plane: None,
            api_server_group: false,
            groups: Vec::new(),
            zones: 1,
            dual_stack: false,
            ipv6_only: false,
            additional_cidrs: Vec::new(),
            managed_files_off: false,
            after: Vec::new(),
            api_access: Vec::new(),
            sans: Vec::new(),
            rendered_sans: None,
            applied_sans: None,
            shared_vpc: false,
            rotation: Rotation::No,
            rendered_rotation: None,
            applied_rotation: None,
            workers: "plain".into(),
            prepared: "no".into(),
            edited_config: false,
            targets: Vec::new(),
            controller_down: false,
            no_capacity: false,
            api: "ready".into(),
            flags: String::new(),
            client_ca: "own".into(),
            user: "default".into(),
            addresses: BTreeMap::new(),
        }
    }
}

impl Default for Cert {
    fn default() -> Self {
        Self {
            lb: true,
            sans: Vec::new(),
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

    /// The same with the keys of `changes` replaced.
    pub fn with(&self, changes: &Value) -> Self {
        let mut all = serde_json::to_value(self).unwrap();
        for (key, value) in changes.as_object().unwrap() {
            all[key] = value.clone();
        }
        serde_json::from_value(all).unwrap()
    }

    pub fn minor(&self) -> u32 {
        self.as_rendered().minor()
    }

    pub fn as_rendered(&self) -> KopsRun<'_> {
        KopsRun {
            kops: &self.kops,
            load_balancer: &self.rendered,
            sans: self.rendered_sans.as_ref().unwrap_or(&self.sans),
            rotation: self.rendered_rotation.unwrap_or(self.rotation),
        }
    }

    pub fn as_applied(&self) -> KopsRun<'_> {
        let rendered = self.as_rendered();
        KopsRun {
            kops: self.applied_kops.as_ref().unwrap_or(&self.kops),
            load_balancer: &self.applied,
            sans: self.applied_sans.as_deref().unwrap_or(rendered.sans),
            rotation: self.applied_rotation.unwrap_or(rendered.rotation),
        }
    }

    pub fn is_gossip(&self) -> bool {
        self.cluster.ends_with(".k8s.local") && self.dns != "None"
    }

    pub fn has_hosted_dns(&self) -> bool {
        !self.is_gossip() && self.dns != "None"
    }

    pub fn is_whole(&self) -> bool {
        self.control_plane.is_some()
    }

    /// The same cluster, on which commands can be played.
    pub fn whole(self) -> Self {
        Self {
            control_plane: self.control_plane.or(Some(3)),
            ..self
        }
    }

    pub fn control_plane_groups(&self) -> Vec<&str> {
        if self.groups.is_empty() {
            return ["master-a", "master-b", "master-c"][..self.control_plane.unwrap_or(1)]
                .to_vec();
        }
        let own = self.groups.iter().filter(|group| group.is_control_plane());
        own.map(|group| group.name.as_str()).collect()
    }

    /// Whether kops 1.`minor` puts the load balancer's name on the certificate.
    pub fn gets_name(&self, minor: u32) -> bool {
        self.class != "absent"
            && (self.is_gossip() || (self.dns == "Private" && minor >= 9) || minor >= 26)
    }

    /// Whether it gives workers the load balancer's IP addresses.
    pub fn gets_addresses(&self, minor: u32) -> bool {
        self.class == "Network" && (self.dns == "None" || (self.is_gossip() && minor >= 36))
    }
}

impl KopsRun<'_> {
    pub fn minor(&self) -> u32 {
        self.kops.split('.').nth(1).unwrap().parse().unwrap()
    }
}
