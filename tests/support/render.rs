//! What kops renders for a scenario, as Terraform's configuration, state and plan.

mod whole;

use std::io::Write;
use std::path::Path;

use aws_lc_rs::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::aws::{ACCOUNT, BUCKET, VPC};
use super::model::{self, Files};
use super::pki::facts;
use super::scenario::Stage;
use super::{Cluster, base64, write};

/// A type, a name and the attributes.
pub(super) type Resource = (String, String, Value);

fn resource(kind: &str, name: impl Into<String>, attributes: Value) -> Resource {
    (kind.to_owned(), name.into(), attributes)
}

pub(super) fn state_of(resources: Vec<Resource>) -> Value {
    let entry = |(kind, name, attributes): Resource| json!({"mode": "managed", "type": kind, "name": name, "instances": [{"attributes": attributes}]});
    json!({"version": 4, "resources": Value::from_iter(resources.into_iter().map(entry))})
}

impl Cluster {
    /// `kubernetes.tf` and `data/`.
    pub fn render(&self, stage: &Stage<'_>) -> Files {
        let mut files = Files::new();
        let mut source = "provider \"aws\" {\n  region = \"us-east-1\"\n}\n".to_owned();
        for (kind, name, attributes) in self.resources(stage, None) {
            source += &format!("\nresource \"{kind}\" \"{name}\" {{\n");
            for (key, value) in attributes.as_object().unwrap() {
                source += &self.attribute(&mut files, &format!("{kind}_{name}"), key, value);
            }
            source += "}\n";
        }
        files.insert("kubernetes.tf".into(), source);
        files
    }

    /// The render and the state.
    pub fn write_terraform(&self, folder: &Path) {
        for (path, text) in self.render(&self.scenario.as_rendered()) {
            write(folder.join(path), text);
        }
        if self.scenario.state == "remote" {
            write(
                folder.join("backend.tf"),
                "terraform {\n  backend \"s3\" {}\n}\n",
            );
        }
        if let Some(host) = self.host(&self.scenario.state) {
            write(
                folder.join("terraform.tfstate"),
                self.state(host).to_string(),
            );
        }
    }

    pub fn state(&self, host: &str) -> Value {
        state_of(self.as_values(&self.scenario.as_applied(), host))
    }

    /// What `terraform show -json` prints of the plan from what is applied to what is rendered.
    pub fn plan(&self) -> Value {
        let before = self.as_values(&self.scenario.as_applied(), &self.lb);
        let change = |(kind, name, after): Resource| {
            let old = before
                .iter()
                .find(|old| (&old.0, &old.1) == (&kind, &name))
                .map(|old| &old.2);
            let action = match old {
                None => "create",
                Some(old) if *old == after => "no-op",
                Some(_) => "update",
            };
            let change = json!({"actions": [action], "before": old, "after": after});
            json!({"address": format!("{kind}.{name}"), "mode": "managed", "type": kind, "change": change})
        };
        let changes: Vec<_> = self
            .as_values(&self.scenario.as_rendered(), &self.lb)
            .into_iter()
            .map(change)
            .collect();
        let prior = before.iter().map(|(kind, name, values)| {
            json!({"address": format!("{kind}.{name}"), "mode": "managed", "type": kind, "name": name, "values": values})
        });
        json!({
            "format_version": "1.2",
            "planned_values": {},
            "resource_changes": changes,
            "prior_state": {"values": {"root_module": {"resources": prior.collect::<Vec<_>>()}}},
        })
    }

    /// The files that Terraform writes to the state store, from kops 1.22.
    pub(super) fn managed_files(&self, stage: &Stage<'_>) -> Vec<(String, String)> {
        let role = if stage.minor() >= 26 {
            "control-plane"
        } else {
            "master"
        };
        let mut files = vec![
            (
                "cluster-completed.spec".into(),
                self.spec(stage.kops, stage.sans),
            ),
            ("kops-version.txt".into(), stage.kops.to_owned()),
            (
                format!("igconfig/{role}/master-a/nodeupconfig.yaml"),
                self.master_config(stage),
            ),
            (
                "igconfig/node/nodes/nodeupconfig.yaml".into(),
                self.worker_config(stage),
            ),
        ];
        for group in &self.scenario.control_plane_groups()[1..] {
            let path = format!("igconfig/{role}/{group}/nodeupconfig.yaml");
            files.push((path, self.master_config(stage)));
        }
        if self.scenario.api_server_group {
            let path = "igconfig/apiserver/apiserver/nodeupconfig.yaml";
            files.push((path.into(), self.master_config(stage)));
        }
        if self.scenario.workers == "karpenter" {
            files.push((
                "igconfig/node/nodes/nodeupscript.sh".into(),
                self.worker_script(stage),
            ));
        }
        files
    }

    fn attribute(&self, files: &mut Files, resource: &str, key: &str, value: &Value) -> String {
        let is_hcl1 = self.scenario.minor() < 18;
        match (key, value) {
            ("content" | "user_data" | "policy" | "assume_role_policy", Value::String(text)) => {
                let file = format!("data/{resource}_{key}");
                let path = format!("\"${{path.module}}/{file}\"");
                files.insert(file, text.clone());
                match key {
                    _ if is_hcl1 => format!("  {key} = \"${{file({path})}}\"\n"),
                    "user_data" => format!("  {key} = filebase64({path})\n"),
                    _ => format!("  {key} = file({path})\n"),
                }
            }
            (_, Value::Array(blocks)) if blocks.iter().all(Value::is_object) => {
                let block = |block: &Value| {
                    let lines = block.as_object().unwrap().iter();
                    let body: String = lines
                        .map(|(key, value)| format!("    {key} = {}\n", self.expression(value)))
                        .collect();
                    format!(
                        "  {key} {}{{\n{body}  }}\n",
                        if is_hcl1 { "= " } else { "" }
                    )
                };
                blocks.iter().map(block).collect()
            }
            _ => format!("  {key} = {}\n", self.expression(value)),
        }
    }

    /// From kops 1.18 a reference has no quotes.
    fn expression(&self, value: &Value) -> String {
        let text = value.to_string();
        if self.scenario.minor() < 18 || !self.scenario.is_whole() || !text.contains("\"${") {
            return text;
        }
        text.replace("\"${", "").replace("}\"", "")
    }

    /// As a state or a plan holds them.
    fn as_values(&self, stage: &Stage<'_>, host: &str) -> Vec<Resource> {
        if self.scenario.is_whole() {
            return model::Cloud::as_applied(self, stage, host).resources();
        }
        let mut all = self.resources(stage, Some(host));
        for (.., attributes) in &mut all {
            if let Some(script) = attributes["user_data"].as_str() {
                attributes["user_data"] = base64(script).into();
            }
        }
        all
    }

    /// With `host`, they have the attributes that only an apply gives them.
    fn resources(&self, stage: &Stage<'_>, host: Option<&str>) -> Vec<Resource> {
        let (name, label) = (self.name(), self.name().replace('.', "-"));
        let mut all = match self.scenario.is_whole() {
            true => self.infrastructure(stage),
            false => self.outline(stage, host),
        };
        if stage.minor() >= 22 {
            for (index, (path, content)) in self.managed_files(stage).into_iter().enumerate() {
                let attributes =
                    json!({"bucket": BUCKET, "key": format!("{name}/{path}"), "content": content});
                all.push(resource(
                    "aws_s3_object",
                    format!("file-{index}-{label}"),
                    attributes,
                ));
            }
        }
        all
    }

    /// Only what a diagnosis reads: the load balancer and the launch templates.
    fn outline(&self, stage: &Stage<'_>, host: Option<&str>) -> Vec<Resource> {
        let label = self.name().replace('.', "-");
        let mut all = self.network(host);
        let mut scripts = vec![("master-a", self.master_script(stage, "master-a"))];
        if self.scenario.workers != "karpenter" {
            scripts.push(("nodes", self.worker_script(stage)));
        }
        for (group, script) in scripts {
            let attributes = json!({"user_data": script, "tags": self.tags(group)});
            all.push(resource(
                "aws_launch_template",
                format!("{group}-{label}"),
                attributes,
            ));
        }
        if stage.minor() == 18 {
            let tag =
                json!({"key": "k8s.io/role/master", "value": "1", "propagate_at_launch": true});
            all.push(resource(
                "aws_autoscaling_group",
                format!("master-a-{label}"),
                json!({"tag": [tag]}),
            ));
        }
        all
    }

    fn network(&self, host: Option<&str>) -> Vec<Resource> {
        let (name, label) = (self.name(), self.name().replace('.', "-"));
        let api = format!("api-{label}");
        let mut balancer = json!({"tags": self.tags(&format!("api.{name}"))});
        let mut vpc = json!({"tags": self.tags(name)});
        let mut arn = format!("${{aws_lb.{api}.id}}");
        if self.scenario.internal {
            balancer["internal"] = true.into();
        }
        if let Some(host) = host {
            arn = format!("arn:aws:elasticloadbalancing:us-east-1:{ACCOUNT}:loadbalancer/{api}");
            (balancer["dns_name"], balancer["arn"], vpc["id"]) =
                (host.into(), arn.clone().into(), VPC.into());
        }
        let mut all = vec![resource("aws_vpc", &label, vpc)];
        let listeners = self.listeners().into_iter();
        match self.scenario.class.as_str() {
            "Classic" => {
                balancer["listener"] = listeners
                    .map(|(port, protocol)| json!({"lb_port": port, "lb_protocol": protocol}))
                    .collect();
                all.push(resource("aws_elb", api, balancer));
            }
            "Network" => {
                balancer["load_balancer_type"] = "network".into();
                balancer["subnet_mapping"] = json!([{"subnet_id": "subnet-1"}]);
                all.push(resource("aws_lb", api.clone(), balancer));
                all.extend(listeners.map(|(port, protocol)| {
                    let listener =
                        json!({"load_balancer_arn": arn, "port": port, "protocol": protocol});
                    resource("aws_lb_listener", format!("{api}-{port}"), listener)
                }));
            }
            _ => {}
        }
        if self.scenario.dns == "Private" && !self.scenario.is_gossip() {
            let zone = json!({"vpc_id": format!("${{aws_vpc.{label}.id}}"), "zone_id": "Z1"});
            all.push(resource("aws_route53_zone_association", label, zone));
        }
        all
    }

    fn tags(&self, name: &str) -> Value {
        json!({"KubernetesCluster": self.name(), "Name": name})
    }

    fn master_script(&self, stage: &Stage<'_>, group: &str) -> String {
        let role = match (group, stage.minor()) {
            ("apiserver", _) => "APIServer",
            (_, 26..) => "ControlPlane",
            (_, ..26) => "Master",
        };
        let boot = match stage.minor() {
            ..19 => "Tags:\n- _kubernetes_master\n".to_owned(),
            19..22 => format!(
                "{}Assets: {{}}\nInstanceGroupRole: {role}\n",
                self.names(stage)
            ),
            minor => format!(
                "{}CloudProvider: aws\nInstanceGroupRole: {role}\n{}",
                if minor < 36 {
                    self.api_addresses(stage)
                } else {
                    String::new()
                },
                hash_line(&self.master_config(stage)),
            ),
        };
        self.script(stage, group, &boot, false)
    }

    fn worker_script(&self, stage: &Stage<'_>) -> String {
        let addresses = self.api_addresses(stage);
        let server = if addresses.is_empty() {
            format!("kops-controller.internal.{}", self.name())
        } else {
            self.lb_address.clone()
        };
        let boot = match stage.minor() {
            ..19 => String::new(),
            19..22 => "InstanceGroupRole: Node\n".to_owned(),
            _ => format!(
                "{addresses}CloudProvider: aws\nConfigServer:\n  servers:\n  - https://{server}:3988/\nInstanceGroupRole: Node\n{}",
                hash_line(&self.worker_config(stage)),
            ),
        };
        self.script(stage, "nodes", &boot, self.scenario.workers == "compressed")
    }

    fn script(&self, stage: &Stage<'_>, group: &str, boot: &str, is_compressed: bool) -> String {
        let boot = format!("{boot}InstanceGroupName: {group}");
        let script = self
            .template("user-data.sh")
            .replace("@KOPS@", stage.kops)
            .replace("@BOOT@", &boot);
        if !is_compressed {
            return script;
        }
        let (head, heredoc) = script.split_once("cat >").unwrap();
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        for line in heredoc.lines().filter(|line| !line.contains("__EOF")) {
            writeln!(gzip, "{line}").unwrap();
        }
        format!(
            "{head}echo \"{}\" | base64 -d | gzip -d > conf/kube_env.yaml\n",
            base64(gzip.finish().unwrap())
        )
    }

    fn master_config(&self, stage: &Stage<'_>) -> String {
        let trusted = self.trusted(stage.rotation);
        let bundle: String = trusted.iter().map(|ca| ca.pem.as_str()).collect();
        format!(
            "{}Assets: {{}}\nCAs:\n  kubernetes-ca: {}\nKeypairIDs:\n  kubernetes-ca: \"{}\"\n",
            self.names(stage),
            json!(bundle),
            facts(&trusted[0].pem).serial,
        ) + &self.settings(stage, true)
    }

    fn worker_config(&self, stage: &Stage<'_>) -> String {
        format!(
            "Assets:\n  amd64:\n  - 0@https://downloads.example/kops/{}/linux/amd64/nodeup\n",
            stage.kops
        ) + &self.settings(stage, false)
    }

    fn names(&self, stage: &Stage<'_>) -> String {
        let Some(host) = self.host(stage.load_balancer) else {
            return String::new();
        };
        let address = if self.api_addresses(stage).is_empty() {
            String::new()
        } else {
            format!("- {}\n", self.lb_address)
        };
        format!("ApiserverAdditionalIPs:\n{address}- {host}\n")
    }

    fn api_addresses(&self, stage: &Stage<'_>) -> String {
        if ["lb", "old-lb"].contains(&stage.load_balancer)
            && self.scenario.gets_addresses(stage.minor())
        {
            format!("APIServerIPs:\n- {}\n", self.lb_address)
        } else {
            String::new()
        }
    }
}

fn hash_line(config: &str) -> String {
    format!(
        "NodeupConfigHash: {}\n",
        base64(digest(&SHA256, config.as_bytes()))
    )
}
