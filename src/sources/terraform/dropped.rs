//! What kops's render for an NLB drops too soon: the rules of the Classic load balancer's security
//! group, and what gossip's workers need in order to boot.

use std::collections::BTreeMap;

use super::classic::{ClassicOverrides, LIVE, Override};
use super::hcl_text::{after, resource_block, string};
use super::output::KopsOutput;
use super::syntax::literal;
use crate::support::error::{Error, Result};
use crate::support::words::list;

const HTTPS_IN: &str = "-ingress-tcp-443to443-";

impl ClassicOverrides {
    /// For a kops whose NLB has no security group. Each rule is declared at the address that kops gave
    /// it, and left as it is. That render has the same sources in rules for the control plane.
    pub(crate) fn keep_rules(&mut self, output: &KopsOutput, has_ipv6_egress: bool) -> Result<()> {
        let cluster = self.resource.trim_start_matches("aws_elb.api-");
        let group = format!("aws_security_group.api-elb-{cluster}");
        let id = match output.resource(&group) {
            Some(_) => format!("{group}.id"),
            None => format!("{LIVE}.source_security_group_id"),
        };
        let mut rules = BTreeMap::new();
        let mut add = |address: String,
                       direction: &str,
                       protocol: &str,
                       port: u16,
                       source: (&str, String)| {
            let lines = [
                source,
                ("from_port", port.to_string()),
                ("protocol", string(protocol)),
                ("security_group_id", id.clone()),
                ("to_port", port.to_string()),
                ("type", string(direction)),
            ];
            let body: String = lines
                .map(|(key, value)| format!("{key:17} = {value}\n"))
                .concat();
            rules.insert(
                address.clone(),
                resource_block(&address, &(body + "lifecycle { ignore_changes = all }")),
            );
        };
        for rule in output.of_kind("aws_security_group_rule") {
            let mut keys = ["cidr_blocks", "ipv6_cidr_blocks", "prefix_list_ids"].into_iter();
            let key = keys.find(|key| rule.attributes.texts(key).count() > 0);
            if let Some(((from, _), key)) = rule.address.split_once(HTTPS_IN).zip(key) {
                output.check_overridable(&rule.address, &[])?;
                let sources = format!("[{}]", list(rule.attributes.texts(key).map(string)));
                add(
                    format!("{from}{HTTPS_IN}api-elb-{cluster}"),
                    "ingress",
                    "tcp",
                    443,
                    (key, sources),
                );
            }
        }
        let out = [
            ("0-0-0-0--0", "cidr_blocks", "0.0.0.0/0"),
            ("__--0", "ipv6_cidr_blocks", "::/0"),
        ];
        for (label, key, range) in &out[..=usize::from(has_ipv6_egress)] {
            let address =
                format!("aws_security_group_rule.from-api-elb-{cluster}-egress-all-0to0-{label}");
            add(address, "egress", "-1", 0, (key, format!("[\"{range}\"]")));
        }
        if let Some(address) = rules
            .keys()
            .find(|address| output.resource(address).is_some())
        {
            let cause = format!("declares {address}, which this kops does not render for an NLB");
            return Err(Error::new(
                &output.main_file,
                cause,
                "Render it again with kops.",
            ));
        }
        self.blocks.extend(rules.into_values());
        Ok(())
    }
}

/// Makes the workers' node configurations, their IAM policy and the addon channel wait for the NLB's
/// addresses, as their launch templates do. If they changed first, no worker could boot meanwhile.
pub(super) fn waiting_for_nlb(output: &KopsOutput) -> Vec<Override> {
    let is_needed = |key: &str| {
        key.contains("/igconfig/node/") || key.ends_with("/addons/bootstrap-channel.yaml")
    };
    let objects = output.of_kind("aws_s3_object").map(|one| (one, "key"));
    let policies = output
        .of_kind("aws_iam_role_policy")
        .map(|one| (one, "name"));
    let mut all = Vec::new();
    for (resource, key) in objects.chain(policies) {
        let value = literal(&resource.attributes.0, key);
        let value = value
            .filter(|value| is_needed(value) || (key == "name" && value.starts_with("nodes.")));
        if let Some(value) =
            value.filter(|_| output.check_overridable(&resource.address, &[]).is_ok())
        {
            let body = format!(
                "{key} = {}",
                after(&string(&value), "data.aws_network_interface.kopsan")
            );
            all.push((resource.address.clone(), key, body));
        }
    }
    all
}
