//! Lays out the rows of `fixtures/prepare` as kops would. The lab and the benchmark use it too.
#![allow(dead_code)]

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use aws_lc_rs::digest::{SHA256, digest};
use flate2::{Compression, write::GzEncoder};
use serde::Deserialize;

use crate::support::{base64, read, repository, write};

pub const NAME: &str = "api.elb.example";
/// Those of each network interface. Sorted as text, the IPv4 ones come in another order.
pub const ADDRESSES: [(&str, &str); 3] = [
    ("172.20.0.57", "2001:db8:0:1::a"),
    ("172.20.64.200", "fd00:0:0:3::c"),
    ("172.20.128.9", "2001:db8:0:2::b"),
];
pub const GUNZIP: &str = "\" | base64 -d | gzip -d > conf/kube_env.yaml";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Render {
    pub kops: String,
    pub cluster: String,
    pub dns: String,
    /// `Classic`, `Network`, or empty for no load balancer.
    pub class: String,
    pub dual_stack: bool,
    pub ipv6_only: bool,
    pub additional_cidrs: Vec<String>,
    pub shares_vpc: bool,
    pub managed_files_off: bool,
    pub groups: Vec<Group>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Group {
    pub name: String,
    pub role: String,
    pub boot: String,
    pub config: String,
    pub compress: bool,
    /// `additionalUserData`.
    pub additional: String,
    /// Empty for a launch template, or `configuration`, `karpenter` or `spotinst`.
    pub launcher: String,
}

/// What kops could see of the load balancer when it ran.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Seen {
    Nothing,
    All,
    /// As where kops makes the VPC.
    NameOnly,
    /// An earlier one, with a zone less.
    Old,
}

impl Render {
    pub fn row(name: &str) -> Self {
        let path = repository(&format!("fixtures/prepare/rows/{name}.yaml"));
        serde_saphyr::from_str(&read(path)).unwrap()
    }

    pub fn rows() -> Vec<String> {
        let entries = std::fs::read_dir(repository("fixtures/prepare/rows")).unwrap();
        let name = |path: &Path| path.file_stem().unwrap().to_str().unwrap().to_owned();
        let mut names: Vec<_> = entries.map(|e| name(&e.unwrap().path())).collect();
        names.sort();
        names
    }

    pub fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    pub fn group(&mut self, name: &str) -> &mut Group {
        let mut groups = self.groups.iter_mut();
        groups.find(|group| group.name == name).unwrap()
    }

    pub fn label(&self) -> String {
        self.cluster.replace('.', "-")
    }

    fn minor(&self) -> u16 {
        self.kops.split('.').nth(1).unwrap().parse().unwrap()
    }

    pub fn write(&self, folder: impl AsRef<Path>, seen: Seen) {
        for (name, text) in self.files(seen) {
            write(folder.as_ref().join(name), text);
        }
    }

    /// `kubernetes.tf`, and `data/<type>_<label>_<attribute>` for each value that it reads.
    pub fn files(&self, seen: Seen) -> BTreeMap<String, String> {
        let mut files = BTreeMap::new();
        let mut source = self.network();
        let mut objects = Vec::new();
        for group in &self.groups {
            let config = self.fill(&lines(&group.config, seen, group), group);
            let hash = base64(digest(&SHA256, config.as_bytes()));
            let boot = self.fill(&lines(&group.boot, seen, group), group);
            let script = self.user_data(group, &boot.replace("@HASH@", &hash));
            let folder = format!("igconfig/{}/{}", group.role, group.name);
            let name = format!("nodeupconfig-{}", group.name);
            objects.push((name, format!("{folder}/nodeupconfig.yaml"), config));
            let kind = match group.launcher.as_str() {
                "karpenter" => {
                    let name = format!("nodeupscript-{}", group.name);
                    objects.push((name, format!("{folder}/nodeupscript.sh"), script));
                    continue;
                }
                "configuration" => "aws_launch_configuration",
                "spotinst" => "spotinst_elastigroup_aws",
                _ => "aws_launch_template",
            };
            let label = format!("{}-{}", group.name, self.label());
            let file = format!("data/{kind}_{label}_user_data");
            source += &if group.launcher.is_empty() {
                self.fill(&template("launch-template.tf"), group)
                    .replace("@FILE@", &file)
            } else {
                let value = format!("file(\"${{path.module}}/{file}\")");
                format!("\nresource \"{kind}\" \"{label}\" {{\n  user_data = {value}\n}}\n")
            };
            files.insert(file, script);
        }
        let own = |name: &str, text| (name.replace('.', "-"), name.to_owned(), text);
        objects.push(own("cluster-completed.spec", self.spec()));
        objects.push(own("kops-version.txt", self.kops.clone()));
        let kind = match self.minor() {
            24.. => "aws_s3_object",
            _ => "aws_s3_bucket_object",
        };
        if self.minor() >= 22 && !self.managed_files_off {
            for (name, key, text) in objects {
                let file = format!("data/{kind}_{name}_content");
                source += &template("object.tf")
                    .replace("@OBJECT@", kind)
                    .replace("@NAME@", &name)
                    .replace("@KEY@", &key)
                    .replace("@FILE@", &file);
                files.insert(file, text);
            }
        }
        files.insert(
            "kubernetes.tf".into(),
            self.fill(&source, &Group::default()),
        );
        files
    }

    fn network(&self) -> String {
        let mut source = template("cluster.tf");
        let is_gossip = self.cluster.ends_with(".k8s.local") && self.dns != "None";
        if !self.shares_vpc {
            source += "\nresource \"aws_vpc\" \"@LABEL@\" {\n  cidr_block = \"172.20.0.0/16\"\n}\n";
        }
        if !is_gossip && self.dns != "None" {
            let zone = "zone_id = \"/hostedzone/Z1\"";
            let kind = if self.class == "Classic" {
                "aws_elb"
            } else {
                "aws_lb"
            };
            let alias = format!("alias {{\n    name = {kind}.api-@LABEL@.dns_name\n  }}");
            source +=
                &format!("\nresource \"aws_route53_record\" \"api\" {{\n  {alias}\n  {zone}\n}}\n");
            if self.dns == "Private" && !self.shares_vpc {
                source += &format!(
                    "\nresource \"aws_route53_zone_association\" \"z\" {{\n  {zone}\n}}\n"
                );
            }
        }
        let listener = |port| template("listener.tf").replace("@PORT@", port);
        match self.class.as_str() {
            "Classic" => source += &template("classic.tf"),
            "Network" => {
                let kind = if self.dual_stack { "dualstack" } else { "ipv4" };
                source += &template("network.tf").replace("@ADDRESS_TYPE@", kind);
                source += &listener("443");
                if self.dns == "None" || (is_gossip && self.minor() >= 36) {
                    source += &listener("3988");
                }
            }
            _ => {}
        }
        let vpc = if self.shares_vpc {
            "\"vpc-1\""
        } else {
            "aws_vpc.@LABEL@.id"
        };
        source.replace("@VPC@", vpc)
    }

    fn spec(&self) -> String {
        let api = match self.class.as_str() {
            "" => "{dns: {}}".to_owned(),
            class => format!("{{loadBalancer: {{class: {class}, type: Public}}}}"),
        };
        let pods = if self.ipv6_only {
            "::/0"
        } else {
            "100.64.0.0/10"
        };
        self.fill(&template("spec.yaml"), &Group::default())
            .replace("@API@", &api)
            .replace("@DNS@", &self.dns)
            .replace("@NON_MASQUERADE@", pods)
            .replace(
                "@ADDITIONAL_CIDRS@",
                &format!("{:?}", self.additional_cidrs),
            )
    }

    fn user_data(&self, group: &Group, boot: &str) -> String {
        let boot = if group.compress {
            let mut zip = GzEncoder::new(Vec::new(), Compression::default());
            zip.write_all(boot.as_bytes()).unwrap();
            format!("echo \"{}{GUNZIP}", base64(zip.finish().unwrap()))
        } else {
            format!("cat > conf/kube_env.yaml << '__EOF_KUBE_ENV'\n{boot}\n__EOF_KUBE_ENV")
        };
        let script = self.fill(template("user-data.sh").trim_start(), group);
        let script = script.replace("@BOOT@", &boot);
        let is_bastion = group.role == "bastion";
        if group.additional.is_empty() && !is_bastion {
            return script;
        }
        let parts = [("nodeup.sh", &script), ("own.sh", &group.additional)];
        let mut text = "Content-Type: multipart/mixed; boundary=\"MIMEBOUNDARY\"\r\n".to_owned();
        for (name, content) in &parts[usize::from(is_bastion)..] {
            text += &format!(
                "\r\n--MIMEBOUNDARY\r\nContent-Disposition: attachment; filename=\"{name}\"\r\n\r\n{content}"
            );
        }
        text + "\r\n--MIMEBOUNDARY--\r\n"
    }

    fn fill(&self, text: &str, group: &Group) -> String {
        text.replace("@LABEL@", &self.label())
            .replace("@CLUSTER@", &self.cluster)
            .replace("@KOPS@", &self.kops)
            .replace("@GROUP@", &group.name)
            .replace("@ROLE@", &group.role)
    }
}

fn template(name: &str) -> String {
    format!(
        "\n{}",
        read(repository("fixtures/prepare/templates").join(name))
    )
}

/// One side of a row's text.
fn lines(text: &str, seen: Seen, group: &Group) -> String {
    let has = |line: &str, (ipv4, ipv6): (&str, &str)| line.contains(ipv4) || line.contains(ipv6);
    let is_worker = !["master", "control-plane", "apiserver"].contains(&group.role.as_str());
    let mut result = String::new();
    for line in text.split_inclusive('\n') {
        let is_first = seen == Seen::Nothing || (seen == Seen::NameOnly && is_worker);
        let is_left_out = match seen {
            Seen::NameOnly => {
                line.contains("APIServerIPs") || ADDRESSES.iter().any(|one| has(line, *one))
            }
            Seen::Old => has(line, ADDRESSES[2]),
            Seen::Nothing | Seen::All => false,
        };
        result += match (line.strip_prefix('<'), line.strip_prefix('>')) {
            (Some(first), _) if is_first => first,
            (_, Some(second)) if !is_first && !is_left_out => second,
            (None, None) => line,
            _ => "",
        };
    }
    if seen == Seen::Old {
        result = result
            .replace(NAME, "old.elb.example")
            .replace(".57", ".58");
    }
    result
}
