//! What kops renders for a scenario, as Terraform's configuration, state and plan.

mod group;
mod row;
mod whole;

use std::path::Path;

use serde_json::{Value, json};

use super::aws::{ACCOUNT, BUCKET, VPC};
use super::model::{self, Files};
use super::scenario::KopsRun;
use super::{Cluster, base64, write};
pub use group::{GUNZIP, Group};
pub use row::{ADDRESSES, NAME, Seen};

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
    pub fn render(&self, run: &KopsRun<'_>) -> Files {
        let mut files = Files::new();
        let mut source = "provider \"aws\" {\n  region = \"us-east-1\"\n}\n".to_owned();
        if self.scenario.is_whole() && run.minor() >= 18 {
            source += &format!(
                "\nlocals {{\n  cluster_name = {0:?}\n}}\n\noutput \"cluster_name\" {{\n  value = {0:?}\n}}\n",
                self.name()
            );
        }
        for (kind, name, attributes) in self.resources(run, None) {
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

    /// The files that Terraform writes to the state store from kops 1.22: each resource's label, the
    /// file's path and its text.
    pub(super) fn managed_files(&self, run: &KopsRun<'_>) -> Vec<(String, String, String)> {
        let mut files = Vec::new();
        for group in self.groups(run) {
            let script = (group.launcher == "karpenter").then(|| self.user_data(run, &group));
            let texts = [
                ("nodeupconfig", "yaml", Some(group.config)),
                ("nodeupscript", "sh", script),
            ];
            for (stem, extension, text) in texts {
                let path = format!("igconfig/{}/{}/{stem}.{extension}", group.role, group.name);
                files.extend(text.map(|text| (format!("{stem}-{}", group.name), path, text)));
            }
        }
        let own = |path: &str, text| (path.replace('.', "-"), path.to_owned(), text);
        files.push(own("cluster-completed.spec", self.spec(run.kops, run.sans)));
        files.push(own("kops-version.txt", run.kops.to_owned()));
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
                    "user_data" if resource.starts_with("aws_launch_template") => {
                        format!("  {key} = filebase64({path})\n")
                    }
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
    fn as_values(&self, run: &KopsRun<'_>, host: &str) -> Vec<Resource> {
        if self.scenario.is_whole() {
            return model::Cloud::as_applied(self, run, host).resources();
        }
        let mut all = self.resources(run, Some(host));
        for (.., attributes) in &mut all {
            if let Some(script) = attributes["user_data"].as_str() {
                attributes["user_data"] = base64(script).into();
            }
        }
        all
    }

    /// With `host`, they have the attributes that only an apply gives them.
    fn resources(&self, run: &KopsRun<'_>, host: Option<&str>) -> Vec<Resource> {
        let mut all = match self.scenario.is_whole() {
            true => self.infrastructure(run),
            false => self.outline(run, host),
        };
        for (label, path, content) in self.managed_files(run) {
            all.extend(self.object(run, label, &path, content));
        }
        all
    }

    /// A file of the state store, where Terraform manages those.
    fn object(
        &self,
        run: &KopsRun<'_>,
        label: String,
        path: &str,
        content: String,
    ) -> Option<Resource> {
        let kind = match run.minor() {
            _ if self.scenario.managed_files_off => return None,
            ..22 => return None,
            22..24 => "aws_s3_bucket_object",
            24.. => "aws_s3_object",
        };
        let key = format!("{}/{path}", self.name());
        Some(resource(
            kind,
            label,
            json!({"bucket": BUCKET, "content": content, "key": key}),
        ))
    }

    /// Only what a diagnosis reads: the load balancer and the launch templates.
    fn outline(&self, run: &KopsRun<'_>, host: Option<&str>) -> Vec<Resource> {
        let label = self.name().replace('.', "-");
        let mut all = self.network(host);
        for group in self
            .groups(run)
            .iter()
            .filter(|one| one.launcher.is_empty())
        {
            let attributes =
                json!({"user_data": self.user_data(run, group), "tags": self.tags(&group.name)});
            all.push(resource(
                "aws_launch_template",
                format!("{}-{label}", group.name),
                attributes,
            ));
        }
        if run.minor() == 18 {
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
}
