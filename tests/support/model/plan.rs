//! A Terraform plan on the model, and what `terraform show -json` prints of it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::cloud::Balancer;
use super::hcl::Instances;

#[derive(Clone)]
pub struct Plan {
    /// The state after a refresh, and what that refresh found to be deleted.
    pub(super) before: Instances,
    pub(super) deleted_outside: Instances,
    pub(super) after: Instances,
    pub(super) made: Vec<Balancer>,
    /// The NLB that the plan makes, and each resource that Terraform changes only after that.
    pub(super) behind_nlb: BTreeSet<String>,
}

impl Plan {
    pub fn makes_nlb(&self) -> bool {
        !self.behind_nlb.is_empty()
    }

    /// What is left of it when AWS refuses the NLB. Terraform goes on with all that does not wait for it.
    pub(super) fn fail_at_nlb(&mut self) {
        for address in &self.behind_nlb {
            self.after.remove(address);
            let old = self.before.get(address).cloned();
            self.after.extend(old.map(|old| (address.clone(), old)));
        }
        self.made.retain(|one| !one.is_network);
    }

    pub fn json(&self) -> Value {
        let addresses: BTreeSet<_> = self.before.keys().chain(self.after.keys()).collect();
        let change = |address: &String| {
            let (before, mut after) = (self.before.get(address), self.after.get(address).cloned());
            let actions: &[&str] = match (before, &after) {
                (None, _) => &["create"],
                (_, None) => &["delete"],
                (Some(old), Some(new)) if old == new => &["no-op"],
                (Some(old), Some(new)) if old["dns_name"] != new["dns_name"] => {
                    &["delete", "create"]
                }
                _ => &["update"],
            };
            let unknown =
                (after.as_mut()).map_or(json!({}), |after| self.hide_unknown(address, after));
            let change = json!({"actions": actions, "before": before, "after": after, "after_unknown": unknown});
            entry(address, "change", change)
        };
        let prior =
            (self.before.iter()).map(|(address, values)| entry(address, "values", values.clone()));
        let drift = self.deleted_outside.iter().map(|(address, before)| {
            entry(
                address,
                "change",
                json!({"actions": ["delete"], "before": before, "after": null}),
            )
        });
        json!({
            "format_version": "1.2",
            "planned_values": {},
            "resource_drift": Value::from_iter(drift),
            "resource_changes": Value::from_iter(addresses.into_iter().map(change)),
            "prior_state": {"values": {"root_module": {"resources": Value::from_iter(prior)}}},
        })
    }

    /// Takes out what only the apply can tell, and returns the names of those attributes.
    fn hide_unknown(&self, address: &str, after: &mut Value) -> Value {
        let is_of_new_balancer = |text: &str| {
            let mut marks = (self.made.iter()).flat_map(|one| [one.host.clone(), one.arn()]);
            marks.any(|mark| text.contains(&mark))
        };
        let has_new_target_group = |text: &str| {
            let new = self
                .after
                .iter()
                .filter(|one| !self.before.contains_key(one.0));
            let mut arns = new.filter_map(|(_, one)| one["arn"].as_str());
            arns.any(|arn| arn.contains(":targetgroup/") && text.contains(arn))
        };
        let mut unknown = json!({});
        after.as_object_mut().unwrap().retain(|key, value| {
            let text = value.to_string();
            let is_unknown = is_of_new_balancer(&text)
                || has_new_target_group(&text)
                || (key == "user_data" && self.behind_nlb.contains(address));
            if is_unknown {
                unknown[key] = true.into();
            }
            !is_unknown
        });
        unknown
    }
}

fn entry(address: &str, key: &str, value: Value) -> Value {
    let (kind, name) = address.split_once('.').unwrap();
    json!({"address": address, "mode": "managed", "type": kind, "name": name, key: value})
}
