//! Lists the Auto Scaling groups of kops clusters, with their load balancers and instances.

use std::sync::Arc;

use aws_sdk_autoscaling::types::{self, Filter, ScalingActivityStatusCode};
use aws_sdk_autoscaling::{Client, config};
use futures_util::future::join_all;
use time::OffsetDateTime;

use super::Aws;
use super::failure::AwsFailure;
use super::load_balancers::moment;
use super::request_log::RequestLog;
use super::whole_reply::WholeReply;
use crate::model::{AutoScalingGroup, GroupInstance, Lifecycle, ScalingActivity};
use crate::support::error::Result;

/// The most that one page holds.
const PAGE: i32 = 100;
/// Enough for one activity per node in the largest cluster that Kubernetes supports.
const MAX_ACTIVITIES: usize = 5_000;

impl Aws {
    /// The groups of every cluster in the region, so that a fleet takes one listing.
    pub(crate) async fn autoscaling_groups(&self, region: &str) -> Result<Arc<[AutoScalingGroup]>> {
        let list = async {
            let client = self.autoscaling_client(region).await;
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

    /// The newest first, back to one that began before `since`.
    pub(crate) async fn scaling_activities(
        &self,
        region: &str,
        group: &str,
        since: OffsetDateTime,
    ) -> Result<Vec<ScalingActivity>> {
        let client = self.autoscaling_client(region).await;
        let request = client
            .describe_scaling_activities()
            .auto_scaling_group_name(group);
        let mut items = request.max_records(PAGE).into_paginator().items().send();
        let failed = |error| {
            AwsFailure::from(error).explain(
                format!("AWS {region}"),
                "autoscaling:DescribeScalingActivities",
            )
        };
        let mut all = Vec::new();
        for _ in 0..MAX_ACTIVITIES {
            let Some(one) = Box::pin(items.try_next()).await.map_err(failed)? else {
                break;
            };
            let has_failed = matches!(
                one.status_code,
                Some(ScalingActivityStatusCode::Failed | ScalingActivityStatusCode::Cancelled)
            );
            let started = one
                .start_time()
                .and_then(moment)
                .unwrap_or(OffsetDateTime::UNIX_EPOCH);
            all.push(ScalingActivity {
                description: one.description.unwrap_or_default(),
                failure: has_failed.then(|| one.status_message.unwrap_or_default()),
                started,
            });
            if started < since {
                break;
            }
        }
        Ok(all)
    }

    async fn autoscaling_client(&self, region: &str) -> Client {
        let config = config::Builder::from(&self.logged_in(Some(region)).await);
        Client::from_conf(
            config
                .interceptor(RequestLog)
                .interceptor(WholeReply::QUERY)
                .build(),
        )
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
    let instance = |(instance, is_warm): (&types::Instance, bool)| GroupInstance {
        id: instance.instance_id().unwrap_or_default().to_owned(),
        lifecycle: match instance.lifecycle_state().map(|state| state.as_str()) {
            _ if is_warm => Lifecycle::Idle,
            Some("InService") => Lifecycle::InService,
            Some(state) if state.starts_with("Pending") => Lifecycle::Pending,
            _ => Lifecycle::Idle,
        },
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
    let stays = |(instance, _): &(&types::Instance, bool)| {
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
        desired: group
            .desired_capacity()
            .and_then(|size| size.try_into().ok()),
        has_unread_warm_pool: warm_pool.is_none(),
        instances: group
            .instances()
            .iter()
            .map(|one| (one, false))
            .chain(warm_pool.iter().flatten().map(|one| (one, true)))
            .filter(stays)
            .map(instance)
            .collect(),
    }
}
