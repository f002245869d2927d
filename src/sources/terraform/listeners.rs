//! Finds a load balancer's listeners: its own blocks, and the `aws_lb_listener`s that name it.

use std::collections::HashMap;

use super::resource::Resource;
use crate::model::Listener;

/// By their load balancer's ARN in a state, and by its address in configuration.
pub(super) struct Listeners<'a>(HashMap<&'a str, Vec<Listener>>);

impl<'a> Listeners<'a> {
    pub(super) fn among(resources: &'a [Resource]) -> Self {
        let mut all = HashMap::<_, Vec<_>>::new();
        for Resource { attributes, .. } in resources {
            if let Some(target) = attributes.text("load_balancer_arn") {
                all.entry(referred_to(target).unwrap_or(target))
                    .or_default()
                    .extend(attributes.listener());
            }
        }
        Self(all)
    }

    pub(super) fn of(&self, balancer: &Resource) -> Vec<Listener> {
        let attributes = &balancer.attributes;
        let mut names = vec![
            attributes.text("arn"),
            attributes.text("id"),
            Some(&balancer.address),
        ];
        names.dedup();
        let attached = names
            .into_iter()
            .filter_map(|name| self.0.get(name?))
            .flatten();
        attached
            .copied()
            .chain(attributes.classic_listeners())
            .collect()
    }
}

/// `aws_lb.api` of `${aws_lb.api.id}`.
fn referred_to(expression: &str) -> Option<&str> {
    let reference = &expression[expression.find("aws_lb.").or(expression.find("aws_alb."))?..];
    let name = reference.find('.')? + 1;
    Some(&reference[..name + reference[name..].find(['.', '['])?])
}
