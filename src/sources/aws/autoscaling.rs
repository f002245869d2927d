//! Lists the Auto Scaling groups of kops clusters, with their load balancers and instances.

use std::sync::Arc;

use aws_sdk_autoscaling::types::{self, Filter};
use aws_sdk_autoscaling::{Client, config};
use futures_util::future::join_all;

use super::Aws;
use super::failure::AwsFailure;
use super::request_log::RequestLog;
use super::whole_reply::WholeReply;
use crate::model::{AutoScalingGroup, GroupInstance};
use crate::support::error::Result;

/// The most that one page holds.
const PAGE: i32 = 100;

impl Aws {
    /// Those of every cluster in the region, so that a fleet takes one listing.
    pub(crate) async fn autoscaling_groups(&self, region: &str) -> Result<Arc<[AutoScalingGroup]>> {
        let list = async {
            let config = config::Builder::from(&self.logged_in(Some(region)).await);
            let client = Client::from_conf(
                config
                    .interceptor(RequestLog)
                    .interceptor(WholeReply::QUERY)
                    .build(),
            );
            let of_kops = Filter::builder()
                .name("tag-key")
                .values("KubernetesCluster");
            let request = client.describe_auto_scaling_groups();
            let pages = request
                .filters(of_kops.build())
                .max_records(PAGE)
                .into_paginator();
            let all = pages.items().send().try_collect().await.map_err(|error| {
                AwsFailure::from(error).explain(
                    format!("AWS {region}"),
                    "autoscaling:DescribeAutoScalingGroups",
                )
            })?;
            let with_warm_pool = async |one: &types::AutoScalingGroup| {
                let pool = match one.warm_pool_configuration() {
                    Some(_) => warm_pool(&client, one).await,
                    None => Some(Vec::new()),
                };
                group(one, pool)
            };
            Ok(join_all(all.iter().map(with_warm_pool)).await.into())
        };
        self.groups.get(region.to_owned(), Box::pin(list)).await
    }
}

/// `None` where AWS does not tell, as under a policy that lacks `autoscaling:DescribeWarmPool`.
async fn warm_pool(
    client: &Client,
    group: &types::AutoScalingGroup,
) -> Option<Vec<types::Instance>> {
    let name = group.auto_scaling_group_name()?;
    let request = client.describe_warm_pool().auto_scaling_group_name(name);
    Box::pin(request.into_paginator().items().send().try_collect())
        .await
        .ok()
}

fn group(
    group: &types::AutoScalingGroup,
    warm_pool: Option<Vec<types::Instance>>,
) -> AutoScalingGroup {
    let mixed = || {
        group
            .mixed_instances_policy()?
            .launch_template()?
            .launch_template_specification()
    };
    let template = group.launch_template().or_else(mixed);
    let instance = |instance: &types::Instance| GroupInstance {
        is_current: match (template, instance.launch_template()) {
            (Some(wanted), _)
                if wanted
                    .version()
                    .is_none_or(|version| version.starts_with('$')) =>
            {
                None
            }
            (Some(wanted), Some(own)) => Some(
                own.version() == wanted.version()
                    && own.launch_template_id() == wanted.launch_template_id(),
            ),
            (Some(_), None) => Some(false),
            (None, _) => {
                Some(instance.launch_configuration_name() == group.launch_configuration_name())
            }
        },
    };
    // A rolling update passes over those that are on their way out.
    let stays = |instance: &&types::Instance| {
        instance
            .lifecycle_state()
            .is_none_or(|state| !state.as_str().contains("Terminat"))
    };
    let tag = |tag: &types::TagDescription| {
        Some((tag.key.clone()?, tag.value.clone().unwrap_or_default()))
    };
    AutoScalingGroup {
        name: group
            .auto_scaling_group_name()
            .unwrap_or_default()
            .to_owned(),
        tags: group.tags().iter().filter_map(tag).collect(),
        load_balancers: group.load_balancer_names().to_vec(),
        target_groups: group.target_group_arns().to_vec(),
        has_unread_warm_pool: warm_pool.is_none(),
        instances: group
            .instances()
            .iter()
            .chain(warm_pool.iter().flatten())
            .filter(stays)
            .map(instance)
            .collect(),
    }
}
