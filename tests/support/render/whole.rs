//! The network, load balancer, DNS records and groups of a render, in the shape that kops 1.36
//! gives them. OpenTofu can apply them.

use serde_json::{Value, json};

use super::{Group, Resource, resource};
use crate::support::Cluster;
use crate::support::scenario::KopsRun;

impl Cluster {
    /// kops's name for the load balancer of either class: a prefix, and an FNV-1a hash of it.
    pub fn lb_name(&self) -> String {
        let prefix = format!("api-{}", self.label());
        let hash = prefix.bytes().fold(0x811c_9dc5_u32, |hash, byte| {
            (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
        });
        let digit = |place: u32| char::from_digit((hash >> (27 - 5 * place)) & 31, 32).unwrap();
        format!("{prefix:.25}-{}", String::from_iter((0..6).map(digit)))
    }

    pub(super) fn infrastructure(&self, run: &KopsRun<'_>) -> Vec<Resource> {
        let (label, vpc) = (self.label(), self.reference("aws_vpc.", "id"));
        let network = json!({"cidr_block": "172.20.0.0/16", "tags": self.tags(self.name())});
        let mut all = vec![resource("aws_vpc", &label, network)];
        for (place, zone) in self.zones().enumerate() {
            let range = format!("172.20.{}.0/18", 64 * place);
            let subnet = json!({"availability_zone": format!("us-east-1{zone}"), "cidr_block": range, "vpc_id": vpc});
            all.push(resource("aws_subnet", format!("{zone}-{label}"), subnet));
        }
        if self.scenario.class != "absent" {
            let firewall = json!({"name": format!("api-elb.{}", self.name()), "vpc_id": vpc});
            all.push(resource(
                "aws_security_group",
                format!("api-elb-{label}"),
                firewall,
            ));
            all.extend(self.load_balancer(run));
            all.extend(self.firewall_rules(run));
            all.extend(self.records());
        }
        if self.scenario.dns == "Private" && !self.scenario.is_gossip() {
            let zone = json!({"vpc_id": vpc, "zone_id": self.hosted_zone});
            all.push(resource("aws_route53_zone_association", label, zone));
        }
        for group in self.groups(run) {
            let (label, script) = (
                format!("{}-{}", group.name, self.label()),
                self.user_data(run, &group),
            );
            let alone = |kind| resource(kind, &label, json!({"user_data": script}));
            match group.launcher.as_str() {
                "karpenter" => {}
                "configuration" => all.push(alone("aws_launch_configuration")),
                "spotinst" => all.push(alone("spotinst_elastigroup_aws")),
                _ => all.extend(self.scaling_group(&group, script)),
            }
        }
        all.extend(self.for_gossip(run));
        all
    }

    fn zones(&self) -> impl Iterator<Item = char> {
        ('a'..).take(self.scenario.zones)
    }

    /// The workers' IAM policy and the addon channel, which change when gossip ends.
    fn for_gossip(&self, run: &KopsRun<'_>) -> Vec<Resource> {
        let (label, name) = (
            format!("nodes-{}", self.label()),
            format!("nodes.{}", self.name()),
        );
        let (action, addon) = match self.scenario.is_gossip() {
            true => ("ec2:DescribeInstances", "dns-controller"),
            false => ("ec2:DescribeRegions", "coredns"),
        };
        let policy = |statement: Value| {
            json!({"Version": "2012-10-17", "Statement": [statement]}).to_string()
        };
        let trust = policy(
            json!({"Action": "sts:AssumeRole", "Effect": "Allow", "Principal": {"Service": "ec2.amazonaws.com"}}),
        );
        let allowed = policy(json!({"Action": action, "Effect": "Allow", "Resource": "*"}));
        let role = self.reference("aws_iam_role.nodes-", "name");
        let mut all = vec![
            resource(
                "aws_iam_role",
                &label,
                json!({"name": name, "assume_role_policy": trust}),
            ),
            resource(
                "aws_iam_role_policy",
                label,
                json!({"name": name, "policy": allowed, "role": role}),
            ),
        ];
        all.extend(self.object(
            run,
            format!("{}-addons-bootstrap", self.label()),
            "addons/bootstrap-channel.yaml",
            format!("addons: [{addon}]\n"),
        ));
        all
    }

    /// Before kops 1.29 an NLB has no security group, and the control plane's gets the rule
    /// (`v1.28.7:pkg/model/awsmodel/api_loadbalancer.go`).
    fn firewall_rules(&self, run: &KopsRun<'_>) -> Vec<Resource> {
        let label = self.label();
        let rule = |name: String, group: &str, direction: &str, protocol: &str, port: u16| {
            let id = self.reference(&format!("aws_security_group.{group}-"), "id");
            let rule = json!({
                "cidr_blocks": ["0.0.0.0/0"], "from_port": port, "protocol": protocol,
                "security_group_id": id, "to_port": port, "type": direction,
            });
            resource("aws_security_group_rule", name, rule)
        };
        let ingress = |group: &str| {
            let name = format!("from-0-0-0-0--0-ingress-tcp-443to443-{group}-{label}");
            rule(name, group, "ingress", "tcp", 443)
        };
        if self.has_firewall(run) {
            let egress = format!("from-api-elb-{label}-egress-all-0to0-0-0-0-0--0");
            return vec![
                ingress("api-elb"),
                rule(egress, "api-elb", "egress", "-1", 0),
            ];
        }
        let masters = json!({"name": format!("masters.{}", self.name()), "vpc_id": self.reference("aws_vpc.", "id")});
        vec![
            resource("aws_security_group", format!("masters-{label}"), masters),
            ingress("masters"),
        ]
    }

    fn has_firewall(&self, run: &KopsRun<'_>) -> bool {
        self.scenario.class == "Classic" || run.minor() >= 29
    }

    /// The lines of a node configuration that follow the spec, so that an edit changes its hash.
    pub(super) fn settings(&self, run: &KopsRun<'_>, serves_api: bool) -> String {
        let scenario = &self.scenario;
        if !scenario.is_whole() {
            return String::new();
        }
        let mut lines = String::new();
        if serves_api && run.minor() >= 28 {
            let balancer = json!({"useForInternalAPI": scenario.internal_api});
            let api = json!({"additionalSANs": run.sans, "loadBalancer": balancer});
            lines += &format!("APIServerConfig:\n  API: {api}\n");
        }
        // From 1.36 gossip's workers use an NLB's addresses too (`pkg/apis/kops/cluster.go`).
        if scenario.is_gossip() && scenario.gets_addresses(run.minor()) {
            lines += "gossipBehindNLB: true\n";
        }
        lines
            + &format!(
                "KubernetesVersion: {}\nusesLegacyGossip: {}\nusesNoneDNS: {}\n",
                self.kubernetes(run.kops),
                scenario.is_gossip(),
                scenario.dns == "None",
            )
    }

    fn load_balancer(&self, run: &KopsRun<'_>) -> Vec<Resource> {
        let (api, subnet) = (
            format!("api-{}", self.label()),
            self.reference("aws_subnet.a-", "id"),
        );
        let mut balancer = json!({
            "internal": self.scenario.internal,
            "name": self.lb_name(),
            "tags": self.tags(&format!("api.{}", self.name())),
        });
        if self.has_firewall(run) {
            balancer["security_groups"] =
                json!([self.reference("aws_security_group.api-elb-", "id")]);
        }
        if self.scenario.class == "Classic" {
            let listener = |(port, protocol)| json!({"instance_port": 443, "instance_protocol": protocol, "lb_port": port, "lb_protocol": protocol});
            balancer["listener"] = self.listeners().into_iter().map(listener).collect();
            balancer["subnets"] = json!([subnet]);
            balancer["health_check"] = json!([{"healthy_threshold": 2, "interval": 10, "target": "SSL:443", "timeout": 5, "unhealthy_threshold": 2}]);
            return vec![resource("aws_elb", api, balancer)];
        }
        balancer["load_balancer_type"] = "network".into();
        let mapping =
            |zone| json!({"subnet_id": self.reference(&format!("aws_subnet.{zone}-"), "id")});
        balancer["subnet_mapping"] = self.zones().map(mapping).collect();
        if self.scenario.dual_stack {
            balancer["ip_address_type"] = "dualstack".into();
        }
        let mut all = vec![resource("aws_lb", &api, balancer)];
        for (port, protocol) in self.listeners() {
            let prefix = target_group_prefix(port, protocol);
            let name = format!("{prefix}-{}", self.label());
            let target_group = json!({
                "name": format!("{name:.32}"),
                "port": if port == 3988 { port } else { 443 },
                "protocol": protocol,
                "tags": self.tags(&name),
                "vpc_id": self.reference("aws_vpc.", "id"),
            });
            let action = json!({"target_group_arn": self.target_group(prefix), "type": "forward"});
            let listener = json!({
                "default_action": [action],
                "load_balancer_arn": self.reference("aws_lb.api-", "id"),
                "port": port,
                "protocol": protocol,
            });
            all.push(resource(
                "aws_lb_listener",
                format!("{api}-{port}"),
                listener,
            ));
            all.push(resource("aws_lb_target_group", name, target_group));
        }
        all
    }

    fn records(&self) -> Vec<Resource> {
        let scenario = &self.scenario;
        let balancer = match scenario.class.as_str() {
            "Classic" => "aws_elb.api-",
            _ => "aws_lb.api-",
        };
        let alias = json!({
            "evaluate_target_health": false,
            "name": self.reference(balancer, "dns_name"),
            "zone_id": self.reference(balancer, "zone_id"),
        });
        let mut all = Vec::new();
        for (prefix, is_wanted) in [("api", true), ("api.internal", scenario.internal_api)] {
            for (kind, suffix) in [("A", ""), ("AAAA", "-AAAA")] {
                let name = format!("{prefix}.{}", self.name());
                let label = name.replace('.', "-") + suffix;
                let record = json!({"alias": [alias], "name": name, "type": kind, "zone_id": self.hosted_zone});
                if is_wanted && scenario.has_hosted_dns() {
                    all.push(resource("aws_route53_record", label, record));
                }
            }
        }
        all
    }

    fn scaling_group(&self, own: &Group, script: String) -> [Resource; 2] {
        let (group, role) = (own.name.as_str(), own.role.as_str());
        let (infix, roles, size): (_, &[&str], _) = match role {
            "apiserver" => (".apiservers", &[role], 1),
            "control-plane" => (".masters", &[role, "master"], 1),
            "master" => (".masters", &[role], 1),
            _ => ("", &[role], 2),
        };
        let name = format!("{group}{infix}.{}", self.name());
        let template = format!("aws_launch_template.{group}-");
        let tag = |key: &str, value: &str| json!({"key": key, "propagate_at_launch": true, "value": value});
        let mut tags = vec![tag("KubernetesCluster", self.name()), tag("Name", &name)];
        tags.extend(
            roles
                .iter()
                .map(|role| tag(&format!("k8s.io/role/{role}"), "1")),
        );
        tags.push(tag("kops.k8s.io/instancegroup", group));
        tags.push(tag(
            &format!("kubernetes.io/cluster/{}", self.name()),
            "owned",
        ));
        let mut scaling = json!({
            "launch_template": [{
                "id": self.reference(&template, "id"),
                "version": self.reference(&template, "latest_version"),
            }],
            "max_size": size,
            "min_size": size,
            "name": name,
            "tag": tags,
            "vpc_zone_identifier": [self.reference("aws_subnet.a-", "id")],
        });
        // kops omits the list that it does not need. It does not write an empty one.
        match (own.serves_api(), self.scenario.class.as_str()) {
            (false, _) | (_, "absent") => {}
            (_, "Classic") => {
                scaling["load_balancers"] = json!([self.reference("aws_elb.api-", "id")])
            }
            _ => {
                let listeners = self.listeners().into_iter();
                scaling["target_group_arns"] = listeners
                    .map(|(port, protocol)| self.target_group(target_group_prefix(port, protocol)))
                    .collect();
            }
        }
        let template = json!({
            "image_id": "ami-03cf127a",
            "instance_type": "t3.medium",
            "lifecycle": [{"create_before_destroy": true}],
            "name": name,
            "tags": self.tags(&name),
            "user_data": script,
        });
        let label = format!("{group}-{}", self.label());
        [
            resource("aws_autoscaling_group", &label, scaling),
            resource("aws_launch_template", label, template),
        ]
    }

    fn target_group(&self, prefix: &str) -> Value {
        self.reference(&format!("aws_lb_target_group.{prefix}-"), "id")
    }

    /// Every label ends with the cluster's name.
    fn reference(&self, prefix: &str, attribute: &str) -> Value {
        format!("${{{prefix}{}.{attribute}}}", self.label()).into()
    }

    fn label(&self) -> String {
        self.name().replace('.', "-")
    }
}

fn target_group_prefix(port: u16, protocol: &str) -> &'static str {
    match (port, protocol) {
        (3988, _) => "kops-controller",
        (_, "TLS") => "tls",
        _ => "tcp",
    }
}
