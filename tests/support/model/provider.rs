//! What Terraform's AWS provider does with an evaluated configuration.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::cloud::{Balancer, Cloud, Group, Health, Listener, Role};
use super::hcl::{self, Files, Instances, Provider};
use super::node::texts;
use super::plan::Plan;
use crate::support::Cluster;
use crate::support::aws::{ACCOUNT, VPC};
use crate::support::render::Resource;
use crate::support::scenario::KopsRun;

/// The resources that `terraform apply` names with `-replace` and `-target`.
#[derive(Default)]
pub struct Selection {
    pub replace: Vec<String>,
    pub targets: Vec<String>,
}

impl Selection {
    pub fn of(words: &[String]) -> Self {
        let values = |flag| {
            let own = words.iter().filter_map(|word| word.strip_prefix(flag));
            own.map(str::to_owned).collect()
        };
        Self {
            replace: values("-replace="),
            targets: values("-target="),
        }
    }
}

impl Cloud {
    /// What an apply of that render has made, with no instances yet.
    pub fn as_applied(cluster: &Cluster, run: &KopsRun<'_>, host: &str) -> Self {
        let mut cloud = Self {
            first_host: (cluster.scenario.class != "absent").then(|| host.to_owned()),
            ..Self::default()
        };
        let whole = Selection::default();
        let plan = cloud.plan(cluster, &cluster.render(run), &whole);
        cloud.apply(plan.unwrap(), &whole).unwrap();
        cloud
    }

    /// The state's resources.
    pub fn resources(&self) -> Vec<Resource> {
        let resource = |(address, attributes): (&String, &Value)| {
            let (kind, label) = address.split('[').next().unwrap().split_once('.').unwrap();
            (kind.to_owned(), label.to_owned(), attributes.clone())
        };
        self.state.iter().map(resource).collect()
    }

    /// `terraform apply -refresh-only`.
    pub fn refresh(&mut self) {
        self.state = self.refreshed();
    }

    fn refreshed(&self) -> Instances {
        let mut state = self.state.clone();
        state.retain(|_, one| {
            (one["dns_name"].as_str()).is_none_or(|host| self.balancer(host).is_some())
        });
        for (address, attributes) in &mut state {
            let live = self
                .groups
                .iter()
                .find(|one| attributes["name"] == one.name);
            if let Some(live) = live.filter(|_| address.starts_with("aws_autoscaling_group.")) {
                attributes["load_balancers"] = json!(live.load_balancers);
                attributes["target_group_arns"] = json!(live.target_groups);
            }
        }
        state
    }

    /// An error is what stops Terraform before it changes anything.
    pub fn plan(
        &self,
        cluster: &Cluster,
        files: &Files,
        selection: &Selection,
    ) -> Result<Plan, String> {
        let before = self.refreshed();
        let mut planner = Planner {
            cluster,
            cloud: self,
            state: &before,
            selection,
            made: Vec::new(),
        };
        let evaluation = hcl::evaluate(files, &selection.targets, &mut planner)?;
        let (made, mut after) = (planner.made, evaluation.instances);
        let is_destroyed = |one: &&String| before.contains_key(*one) && !after.contains_key(*one);
        if let Some(address) = evaluation.protected.iter().find(is_destroyed) {
            return Err(format!("{address} has prevent_destroy"));
        }
        if !selection.targets.is_empty() {
            after = before.clone().into_iter().chain(after).collect();
        }
        let is_new_nlb = |one: &Value| {
            made.iter()
                .any(|new| new.is_network && one["dns_name"] == new.host)
        };
        let nlb = after.iter().find(|one| is_new_nlb(one.1)).map(|one| one.0);
        let waiting = (evaluation.dependencies.iter())
            .filter(|one| nlb.is_some_and(|nlb| one.1.contains(nlb)));
        let mut deleted_outside = self.state.clone();
        deleted_outside.retain(|address, _| !before.contains_key(address));
        Ok(Plan {
            behind_nlb: waiting.map(|one| one.0).chain(nlb).cloned().collect(),
            before,
            deleted_outside,
            after,
            made,
        })
    }

    pub(super) fn apply(&mut self, plan: Plan, selection: &Selection) -> Result<(), String> {
        let planned = plan.after;
        for _ in &plan.made {
            self.balancers_made += u8::from(self.first_host.take().is_none());
        }
        self.state = plan.before;
        self.apply_balancers(&planned, plan.made);
        // The load balancer goes first, and the detach is then refused (observed).
        let detaches_deleted = |group: &Group| {
            let wanted =
                of_kind(&planned, "aws_autoscaling_group").find(|new| new["name"] == group.name);
            let listed = self.deleted_balancer(group).zip(wanted);
            let listed = listed.filter(|(name, _)| group.load_balancers.contains(name));
            listed.is_some_and(|(name, new)| !texts(&new["load_balancers"]).contains(name))
        };
        let deletes_classic =
            of_kind(&self.state, "aws_elb").count() > of_kind(&planned, "aws_elb").count();
        if deletes_classic && self.groups.iter().any(detaches_deleted) {
            self.state
                .retain(|address, _| !address.starts_with("aws_elb."));
            return Err("the load balancer was deleted before its groups were detached".into());
        }
        self.apply_groups(&planned);
        for record in of_kind(&self.state, "aws_route53_record") {
            let (name, host) = (text(&record["name"]), text(&record["alias"][0]["name"]));
            self.records.remove(&name);
            let stays = |new: &Value| new["name"] == name && new["alias"] == record["alias"];
            if !of_kind(&planned, "aws_route53_record").any(stays) {
                self.cached_records.entry(name).or_insert(host);
            }
        }
        for record in of_kind(&planned, "aws_route53_record") {
            let host = text(&record["alias"][0]["name"]);
            self.records.insert(text(&record["name"]), Some(host));
        }
        self.apply_objects(&planned, selection);
        self.state = planned;
        Ok(())
    }

    fn apply_balancers(&mut self, planned: &Instances, made: Vec<Balancer>) {
        self.balancers.extend(made);
        self.balancers.retain_mut(|balancer| {
            let mut all = of_kind(planned, "aws_elb").chain(of_kind(planned, "aws_lb"));
            let Some(own) = all.find(|one| one["dns_name"] == balancer.host) else {
                return false;
            };
            let listener = |port: &Value, protocol: &Value, target_group: &Value| Listener {
                port: port.as_u64().unwrap() as u16,
                ends_tls: protocol != "TCP",
                target_group: target_group.as_str().map(str::to_owned),
            };
            let classic = own["listener"].as_array().into_iter().flatten();
            let classic =
                classic.map(|one| listener(&one["lb_port"], &one["lb_protocol"], &Value::Null));
            let network = of_kind(planned, "aws_lb_listener")
                .filter(|one| one["load_balancer_arn"] == own["arn"])
                .map(|one| {
                    listener(
                        &one["port"],
                        &one["protocol"],
                        &one["default_action"][0]["target_group_arn"],
                    )
                });
            balancer.listeners = classic.chain(network).collect();
            let firewalls = texts(&own["security_groups"]);
            let has_rule = |direction| {
                let mut rules = of_kind(planned, "aws_security_group_rule");
                rules.any(|rule| {
                    rule["type"] == direction
                        && firewalls.contains(&text(&rule["security_group_id"]))
                })
            };
            balancer.is_closed =
                !(firewalls.is_empty() || (has_rule("ingress") && has_rule("egress")));
            true
        });
    }

    fn apply_groups(&mut self, planned: &Instances) {
        let group = |new: &Value| {
            let tags = new["tag"].as_array().unwrap().iter();
            let tags = Vec::from_iter(tags.map(|tag| (text(&tag["key"]), text(&tag["value"]))));
            let tag = |key: &str| {
                tags.iter()
                    .find(|tag| tag.0 == key)
                    .map(|tag| tag.1.clone())
            };
            let wanted = &new["launch_template"][0];
            let template =
                of_kind(planned, "aws_launch_template").find(|one| one["id"] == wanted["id"]);
            let script = text(&template.unwrap()["user_data"]);
            let old = self.groups.iter().find(|old| new["name"] == old.name);
            Group {
                name: text(&new["name"]),
                instance_group: tag("kops.k8s.io/instancegroup").unwrap(),
                role: match (tag("k8s.io/role/master"), tag("k8s.io/role/apiserver")) {
                    (Some(_), _) => Role::ControlPlane,
                    (None, Some(_)) => Role::ApiServer,
                    (None, None) => Role::Node,
                },
                size: new["min_size"].as_u64().unwrap() as usize,
                load_balancers: texts(&new["load_balancers"]),
                target_groups: texts(&new["target_group_arns"]),
                version: wanted["version"].as_u64().unwrap(),
                user_data: String::from_utf8(BASE64_STANDARD.decode(script).unwrap()).unwrap(),
                instances: old.map_or(Vec::new(), |old| old.instances.clone()),
                tags,
            }
        };
        self.groups = of_kind(planned, "aws_autoscaling_group")
            .map(group)
            .collect();
        // The order of a rolling update (`pkg/instancegroups/rollingupdate.go`).
        self.groups.sort_by_key(|group| group.role);
    }

    /// An object that was edited by hand stays so, until its resource changes or is replaced.
    fn apply_objects(&mut self, planned: &Instances, selection: &Selection) {
        let is_object = |address: &String| address.starts_with("aws_s3_");
        for (_, old) in self.state.iter().filter(|one| is_object(one.0)) {
            if planned.values().all(|new| new["key"] != old["key"]) {
                self.store.remove(&text(&old["key"]));
            }
        }
        for (address, new) in planned {
            let is_written =
                self.state.get(address) != Some(new) || selection.replace.contains(address);
            if is_object(address) && is_written {
                self.store.insert(text(&new["key"]), text(&new["content"]));
            }
        }
    }
}

struct Planner<'a> {
    cluster: &'a Cluster,
    /// As it is before the apply.
    cloud: &'a Cloud,
    state: &'a Instances,
    selection: &'a Selection,
    made: Vec<Balancer>,
}

impl Provider for Planner<'_> {
    fn read(&mut self, kind: &str, arguments: Value) -> Result<Value, String> {
        let filters = arguments["filter"].as_array().cloned().unwrap_or_default();
        match kind {
            "aws_network_interfaces" => {
                let all = self.cloud.balancers.iter().chain(&self.made);
                let own =
                    all.filter(|one| filters[0]["values"][0] == format!("ELB {}", arn_suffix(one)));
                Ok(json!({"ids": Value::from_iter(own.map(|one| format!("eni-{}", one.address)))}))
            }
            "aws_network_interface" => Ok(json!({"private_ip": text(&arguments["id"])[4..]})),
            "aws_route53_zone" => {
                Ok(json!({"private_zone": self.cluster.scenario.dns == "Private"}))
            }
            // A plan stops where there is no such load balancer (observed).
            "aws_elb" => {
                let found = self
                    .cloud
                    .of_class("Classic")
                    .filter(|one| arguments["name"] == one.name);
                found
                    .map(computed)
                    .ok_or("no matching load balancer".into())
            }
            "aws_lb" => {
                let found = self.cloud.of_class("Network");
                let found = found.filter(|one| arguments["name"] == one.name);
                found.map(computed).ok_or("no matching NLB".into())
            }
            "aws_lb_listener" => {
                let mut all = self.cloud.balancers.iter();
                let own = all.find(|one| arguments["load_balancer_arn"] == one.arn());
                let mut listeners = own.iter().flat_map(|one| &one.listeners);
                let found = listeners.find(|one| arguments["port"] == one.port);
                (found.map(|_| json!({"arn": "listener"}))).ok_or("no matching listener".into())
            }
            "aws_partition" => Ok(json!({"id": "aws"})),
            // The files of format 2 have these two.
            "aws_autoscaling_groups" => {
                let names = self.cloud.groups.iter().map(|group| group.name.clone());
                let names = names.filter(|name| texts(&arguments["names"]).contains(name));
                Ok(json!({"names": Value::from_iter(names)}))
            }
            "aws_autoscaling_group" => {
                let found = self
                    .cloud
                    .groups
                    .iter()
                    .find(|one| arguments["name"] == one.name);
                found.map(attachments).ok_or("no matching group".into())
            }
            _ => panic!("the model has no data source {kind}"),
        }
    }

    fn plan(&mut self, address: &str, mut arguments: Value, ignored: &[String]) -> Value {
        // AWS gives an NLB a security group only when it makes one (kops issue 16276).
        let gains_firewall = |old: &Value| {
            address.starts_with("aws_lb.")
                && old["security_groups"].is_null()
                && !arguments["security_groups"].is_null()
        };
        let is_replaced = self.selection.replace.iter().any(|one| one == address);
        let old = self.state.get(address);
        let old = old
            .filter(|old| !is_replaced && !gains_firewall(old))
            .cloned();
        for (old, name) in old
            .iter()
            .flat_map(|old| ignored.iter().map(move |name| (old, name)))
        {
            match name.as_str() {
                "all" => return old.clone(),
                name => arguments[name] = old[name].clone(),
            }
        }
        let (kind, label) = address.split_once('.').unwrap();
        let more = match kind {
            "aws_elb" | "aws_lb" => {
                let host = old.as_ref().map(|old| text(&old["dns_name"]));
                match host.and_then(|host| self.cloud.balancer(&host)) {
                    Some(live) => computed(live),
                    None => computed(self.make_balancer(kind == "aws_lb", &arguments)),
                }
            }
            "aws_lb_target_group" => {
                // A new one never has the ARN of a deleted one that a group still lists.
                let name = text(&arguments["name"]);
                let is_listed = |arn: &String| {
                    self.cloud
                        .groups
                        .iter()
                        .any(|one| one.target_groups.contains(arn))
                };
                let mut arns = (1..).map(|number| arn(&format!("targetgroup/{name}/{number}")));
                let arn = old
                    .map(|old| text(&old["arn"]))
                    .or_else(|| arns.find(|arn| !is_listed(arn)));
                json!({"arn": arn, "id": arn})
            }
            "aws_launch_template" => {
                // The Terraform of HCL1's day encodes it itself.
                if text(&arguments["user_data"]).starts_with("#!") {
                    arguments["user_data"] =
                        BASE64_STANDARD.encode(text(&arguments["user_data"])).into();
                }
                let old = old.unwrap_or(json!({"latest_version": 0}));
                let is_new = old["user_data"] != arguments["user_data"];
                let version = old["latest_version"].as_u64().unwrap() + u64::from(is_new);
                json!({"id": format!("lt-{label}"), "latest_version": version})
            }
            // The provider keeps a list that the configuration omits (observed).
            "aws_autoscaling_group" => {
                let live = self
                    .cloud
                    .groups
                    .iter()
                    .find(|one| arguments["name"] == one.name);
                live.map_or(
                    json!({"load_balancers": [], "target_group_arns": []}),
                    attachments,
                )
            }
            "aws_vpc" => json!({"id": VPC}),
            "terraform_data" => json!({"id": label, "output": arguments["input"]}),
            _ => json!({"id": label}),
        };
        for (key, value) in more.as_object().unwrap() {
            if arguments[key].is_null() {
                arguments[key] = value.clone();
            }
        }
        arguments
    }
}

impl Planner<'_> {
    fn make_balancer(&mut self, is_network: bool, arguments: &Value) -> &Balancer {
        let name = text(&arguments["name"]);
        let (host, number) = match self.cloud.first_host.clone() {
            Some(host) => (host, 0),
            None => {
                let number = self.cloud.balancers_made + 1;
                let host = match is_network {
                    true => format!("{name}-5c1e8f0a93b7d24{number}.elb.us-east-1.amazonaws.com"),
                    false => format!("{name}-567{number}.us-east-1.elb.amazonaws.com"),
                };
                (host, number)
            }
        };
        self.made.push(Balancer {
            name,
            host,
            is_network,
            is_internal: arguments["internal"] == true,
            address: format!("172.20.{number}.5"),
            loopback: format!("127.0.{number}.1"),
            listeners: Vec::new(),
            health: Health::Starting,
            is_closed: false,
        });
        self.made.last().unwrap()
    }
}

impl Balancer {
    pub fn arn(&self) -> String {
        arn(&format!("loadbalancer/{}", arn_suffix(self)))
    }
}

fn computed(balancer: &Balancer) -> Value {
    let arn = balancer.arn();
    json!({
        "arn": arn,
        "arn_suffix": arn_suffix(balancer),
        "dns_name": balancer.host,
        "id": if balancer.is_network { &arn } else { &balancer.name },
        "name": balancer.name,
        "zone_id": "Z35SXDOTRQ7X7K",
    })
}

fn attachments(group: &Group) -> Value {
    json!({"id": group.name, "name": group.name, "load_balancers": group.load_balancers, "target_group_arns": group.target_groups})
}

fn arn_suffix(balancer: &Balancer) -> String {
    match balancer.is_network {
        true => format!(
            "net/{}/{}",
            balancer.name,
            balancer.address.replace('.', "")
        ),
        false => balancer.name.clone(),
    }
}

fn arn(resource: &str) -> String {
    format!("arn:aws:elasticloadbalancing:us-east-1:{ACCOUNT}:{resource}")
}

pub(super) fn of_kind<'a>(all: &'a Instances, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    let own = all
        .iter()
        .filter(move |one| one.0.split('.').next() == Some(kind));
    own.map(|(_, attributes)| attributes)
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}
