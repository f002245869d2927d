//! The instances behind a load balancer, and what its health check says of each.

use std::collections::BTreeSet;

use aws_sdk_elasticloadbalancing as classic;
use aws_sdk_elasticloadbalancingv2 as network;
use futures_util::future::try_join_all;

use super::failure::AwsFailure;
use super::load_balancers::explain;
use super::session::Aws;
use crate::model::{
    Class, HTTPS_PORT, Health, LoadBalancer, LoadBalancerId, TargetGroup, TargetHealth, TargetState,
};
use crate::support::error::{ErrorKind, Result};

impl Aws {
    pub(crate) async fn target_health(
        &self,
        region: &str,
        balancer: &LoadBalancer,
    ) -> Result<Health> {
        let key = (region.to_owned(), balancer.id.to_string());
        self.health
            .get(key, self.describe_health(region, balancer))
            .await
    }

    async fn describe_health(&self, region: &str, balancer: &LoadBalancer) -> Result<Health> {
        let mut health = Health::default();
        match &balancer.id {
            LoadBalancerId::Name(name) => {
                health.api = Box::pin(self.classic_health(region, name)).await?
            }
            LoadBalancerId::Arn(arn) => {
                health.target_groups = Box::pin(self.network_health(region, arn)).await?
            }
            LoadBalancerId::Resource { .. } => {}
        }
        // kops also attaches groups for kops-controller and for Cilium's etcd.
        let of_api = health
            .target_groups
            .iter()
            .filter(|group| group.port == HTTPS_PORT);
        let targets = &mut health.api;
        targets.extend(of_api.flat_map(|group| group.targets.clone()));
        // With an ACM certificate an instance is in two groups. The worse verdict stays.
        let rank = |state| match state {
            TargetState::Unhealthy => 0,
            TargetState::Starting => 1,
            TargetState::Healthy => 2,
            TargetState::Unknown => 3,
            TargetState::Leaving => 4,
        };
        targets.sort_by_key(|target| (target.instance.clone(), rank(target.state)));
        targets.dedup_by(|a, b| a.instance == b.instance);
        Ok(health)
    }

    /// The ids of the API's instances, healthy or not, without those that are leaving.
    pub(crate) async fn targets(
        &self,
        region: &str,
        balancer: &LoadBalancer,
    ) -> Result<Vec<String>> {
        match self.target_health(region, balancer).await {
            Ok(Health {
                api: mut targets, ..
            }) => {
                targets.retain(|target| target.state != TargetState::Leaving);
                Ok(targets.into_iter().map(|target| target.instance).collect())
            }
            // A Classic load balancer lists its instances without that permission.
            Err(error) if error.kind == ErrorKind::Denied && balancer.class == Class::Classic => {
                let mut instances = balancer.instances.clone();
                instances.sort();
                Ok(instances)
            }
            Err(error) => Err(error),
        }
    }

    async fn classic_health(&self, region: &str, name: &str) -> Result<Vec<TargetHealth>> {
        let client = self.classic_client(region).await;
        let answer = client
            .describe_instance_health()
            .load_balancer_name(name)
            .send()
            .await;
        let answer = answer.map_err(|error| explain(region, "DescribeInstanceHealth", error))?;
        let target = |one: &classic::types::InstanceState| {
            let reason = one
                .description()
                .filter(|text| *text != "N/A")
                .unwrap_or_default();
            Some(TargetHealth {
                instance: one.instance_id()?.to_owned(),
                state: classic_state(one.state().unwrap_or_default(), reason),
                reason: reason.trim_end_matches('.').to_owned(),
            })
        };
        Ok(answer.instance_states().iter().filter_map(target).collect())
    }

    async fn network_health(&self, region: &str, arn: &str) -> Result<Vec<TargetGroup>> {
        let client = self.network_client(region).await;
        let groups = client
            .describe_target_groups()
            .load_balancer_arn(arn)
            .into_paginator()
            .items();
        let groups = groups.send().try_collect().await;
        let groups = groups.map_err(|error| explain(region, "DescribeTargetGroups", error))?;
        let with_targets = async |group: network::types::TargetGroup| {
            let arn = group.target_group_arn.unwrap_or_default();
            let answer = client.describe_target_health().target_group_arn(&arn);
            let answer = Box::pin(answer.send()).await;
            let answer = answer.map_err(|error| explain(region, "DescribeTargetHealth", error))?;
            let targets = answer.target_health_descriptions().iter();
            Ok(TargetGroup {
                arn,
                port: group
                    .port
                    .and_then(|port| port.try_into().ok())
                    .unwrap_or_default(),
                targets: targets.filter_map(network_target).collect(),
            })
        };
        try_join_all(groups.into_iter().map(with_targets)).await
    }

    /// The target groups that no longer exist. One missing target group fails a whole request.
    pub(crate) async fn deleted_target_groups(
        &self,
        region: &str,
        arns: BTreeSet<&String>,
    ) -> Result<Vec<String>> {
        let mut deleted = Vec::new();
        for arn in arns {
            let request = self.network_client(region).await.describe_target_groups();
            match Box::pin(request.target_group_arns(arn).send())
                .await
                .map_err(AwsFailure::from)
            {
                Ok(_) => {}
                Err(failure) if failure.code == "TargetGroupNotFound" => deleted.push(arn.clone()),
                Err(failure) => return Err(explain(region, "DescribeTargetGroups", failure)),
            }
        }
        Ok(deleted)
    }
}

/// Classic has one state for all that are not in service. Only its description tells them apart.
fn classic_state(state: &str, description: &str) -> TargetState {
    let description = description.to_ascii_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| description.contains(phrase));
    match state {
        _ if says(&[
            "deregistration",
            "not currently registered",
            "stopped state",
            "terminated state",
            "availability zone",
        ]) =>
        {
            TargetState::Leaving
        }
        "InService" => TargetState::Healthy,
        "OutOfService" if says(&["registration", "pending state", "has not passed"]) => {
            TargetState::Starting
        }
        "OutOfService" => TargetState::Unhealthy,
        _ => TargetState::Unknown,
    }
}

fn network_target(one: &network::types::TargetHealthDescription) -> Option<TargetHealth> {
    let health = one.target_health();
    let state = match health
        .and_then(|health| health.state())
        .map(|state| state.as_str())
    {
        Some("healthy") => TargetState::Healthy,
        Some("initial") => TargetState::Starting,
        Some("unhealthy") => TargetState::Unhealthy,
        Some("draining" | "unhealthy.draining" | "unused") => TargetState::Leaving,
        _ => TargetState::Unknown,
    };
    let code = health
        .and_then(|health| health.reason())
        .map(|code| code.as_str());
    let reason = match (code, health.and_then(|health| health.description())) {
        (Some(code), Some(description)) => format!("{code}: {description}"),
        (code, description) => code.or(description).unwrap_or_default().to_owned(),
    };
    Some(TargetHealth {
        instance: one.target()?.id()?.to_owned(),
        state,
        reason,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn classic_descriptions_are_told_apart() {
        use TargetState::*;
        for (state, description, expected) in [
            ("InService", "", Healthy),
            (
                "InService",
                "Instance deregistration currently in progress.",
                Leaving,
            ),
            (
                "OutOfService",
                "Instance registration is still in progress.",
                Starting,
            ),
            ("OutOfService", "Instance is in pending state.", Starting),
            (
                "OutOfService",
                "Instance has not passed the configured HealthyThreshold number of health checks consecutively.",
                Starting,
            ),
            (
                "OutOfService",
                "Instance has failed at least the UnhealthyThreshold number of health checks consecutively.",
                Unhealthy,
            ),
            ("OutOfService", "Instance is in stopped state.", Leaving),
            (
                "OutOfService",
                "Instance is in the EC2 Availability Zone for which LoadBalancer is not configured to route traffic to.",
                Leaving,
            ),
            (
                "Unknown",
                "A transient error occurred. Please try again later.",
                Unknown,
            ),
        ] {
            assert_eq!(classic_state(state, description), expected, "{description}");
        }
    }
}
