//! Lists Classic and Network load balancers with their tags. Neither API can filter by tag.

use std::collections::HashMap;
use std::sync::Arc;

use aws_sdk_elasticloadbalancing as classic;
use aws_sdk_elasticloadbalancingv2 as network;
use aws_smithy_runtime_api::client::interceptors::context::InterceptorContext;
use aws_smithy_runtime_api::client::retries::classifiers::{ClassifyRetry, RetryAction};
use futures_util::{StreamExt, TryStreamExt, stream};
use network::types::{LoadBalancerSchemeEnum, LoadBalancerStateEnum, LoadBalancerTypeEnum};
use time::OffsetDateTime;

use super::failure::{AwsFailure, DEPENDENCY_THROTTLE};
use super::request_log::RequestLog;
use super::session::Aws;
use super::whole_reply::WholeReply;
use crate::model::{Class, Listener, LoadBalancer, LoadBalancerId, Tags};
use crate::support::error::{Error, Result};

/// The most that `DescribeTags` takes.
const TAG_BATCH: usize = 20;
/// Well inside the API's bucket of 40 requests.
const TAG_CALLS_AT_ONCE: usize = 10;

impl Aws {
    pub(crate) async fn load_balancers(&self, region: &str) -> Result<Arc<[LoadBalancer]>> {
        let list = async {
            let (classic, network) =
                tokio::try_join!(self.list_classic(region), self.list_network(region))?;
            Ok(classic.into_iter().chain(network).collect())
        };
        self.listings.get(region.to_owned(), Box::pin(list)).await
    }

    /// An NLB's listeners, which the listing leaves out.
    pub(crate) async fn listeners(&self, region: &str, arn: &str) -> Result<Vec<Listener>> {
        let key = (region.to_owned(), arn.to_owned());
        self.listeners
            .get(key, Box::pin(self.describe_listeners(region, arn)))
            .await
    }

    async fn describe_listeners(&self, region: &str, arn: &str) -> Result<Vec<Listener>> {
        let client = self.network_client(region).await;
        // An NLB has at most 50 listeners, which is less than a page.
        let page = Box::pin(client.describe_listeners().load_balancer_arn(arn).send()).await;
        let page = page.map_err(|error| explain(region, "DescribeListeners", error))?;
        let listener = |one: &network::types::Listener| {
            Listener::new(one.port()?.into(), one.protocol()?.as_str())
        };
        Ok(page.listeners().iter().filter_map(listener).collect())
    }

    pub(super) async fn classic_client(&self, region: &str) -> classic::Client {
        let config = classic::config::Builder::from(&self.logged_in(Some(region)).await);
        classic::Client::from_conf(
            config
                .interceptor(RequestLog)
                .interceptor(WholeReply::QUERY)
                .retry_classifier(DependencyThrottle)
                .build(),
        )
    }

    pub(super) async fn network_client(&self, region: &str) -> network::Client {
        let config = network::config::Builder::from(&self.logged_in(Some(region)).await);
        network::Client::from_conf(
            config
                .interceptor(RequestLog)
                .interceptor(WholeReply::QUERY)
                .build(),
        )
    }

    async fn list_classic(&self, region: &str) -> Result<Vec<LoadBalancer>> {
        let client = &self.classic_client(region).await;
        let pages = client
            .describe_load_balancers()
            .into_paginator()
            .items()
            .send();
        let all = pages
            .try_collect()
            .await
            .map_err(|error| explain(region, "DescribeLoadBalancers", error))?;
        let tags = |names| async move {
            let answer = client
                .describe_tags()
                .set_load_balancer_names(Some(names))
                .send()
                .await?;
            let tagged = |one: &classic::types::TagDescription| {
                let tags = one
                    .tags()
                    .iter()
                    .map(|tag| (tag.key.clone(), tag.value.clone().unwrap_or_default()));
                Some((one.load_balancer_name.clone()?, tags.collect()))
            };
            Ok(answer
                .tag_descriptions()
                .iter()
                .filter_map(tagged)
                .collect())
        };
        with_tags(region, all.iter().filter_map(from_classic).collect(), tags).await
    }

    async fn list_network(&self, region: &str) -> Result<Vec<LoadBalancer>> {
        let client = &self.network_client(region).await;
        let pages = client
            .describe_load_balancers()
            .into_paginator()
            .items()
            .send();
        let all = pages
            .try_collect()
            .await
            .map_err(|error| explain(region, "DescribeLoadBalancers", error))?;
        let tags = |arns| async move {
            let answer = client
                .describe_tags()
                .set_resource_arns(Some(arns))
                .send()
                .await?;
            let tag = |tag: &network::types::Tag| {
                Some((tag.key.clone()?, tag.value.clone().unwrap_or_default()))
            };
            let tagged = |one: &network::types::TagDescription| {
                Some((
                    one.resource_arn.clone()?,
                    one.tags().iter().filter_map(tag).collect(),
                ))
            };
            Ok(answer
                .tag_descriptions()
                .iter()
                .filter_map(tagged)
                .collect())
        };
        with_tags(region, all.iter().filter_map(from_network).collect(), tags).await
    }
}

pub(super) fn moment(time: &aws_smithy_types::DateTime) -> Option<OffsetDateTime> {
    OffsetDateTime::from_unix_timestamp(time.secs()).ok()
}

pub(super) fn explain(region: &str, action: &str, failure: impl Into<AwsFailure>) -> Error {
    failure.into().explain(
        format!("AWS {region}"),
        &format!("elasticloadbalancing:{action}"),
    )
}

fn from_classic(one: &classic::types::LoadBalancerDescription) -> Option<LoadBalancer> {
    let listeners = one
        .listener_descriptions()
        .iter()
        .filter_map(|one| one.listener());
    Some(LoadBalancer {
        id: LoadBalancerId::Name(one.load_balancer_name()?.to_owned()),
        host: one.dns_name()?.parse().ok()?,
        class: Class::Classic,
        tags: Tags::new(),
        listeners: listeners
            .filter_map(|one| Listener::new(one.load_balancer_port().into(), one.protocol()))
            .collect(),
        vpc: one.vpc_id().map(str::to_owned),
        is_internal: one.scheme() == Some("internal"),
        created: None,
        failed: false,
        instances: one
            .instances()
            .iter()
            .filter_map(|one| one.instance_id.clone())
            .collect(),
    })
}

fn from_network(one: &network::types::LoadBalancer) -> Option<LoadBalancer> {
    if one.r#type() != Some(&LoadBalancerTypeEnum::Network) {
        return None;
    }
    Some(LoadBalancer {
        id: LoadBalancerId::Arn(one.load_balancer_arn()?.to_owned()),
        host: one.dns_name()?.parse().ok()?,
        class: Class::Network,
        tags: Tags::new(),
        listeners: Vec::new(),
        vpc: one.vpc_id().map(str::to_owned),
        is_internal: one.scheme() == Some(&LoadBalancerSchemeEnum::Internal),
        created: one.created_time().and_then(moment),
        failed: one.state().and_then(|state| state.code()) == Some(&LoadBalancerStateEnum::Failed),
        instances: Vec::new(),
    })
}

/// Adds each one's tags. A load balancer that is deleted meanwhile is left out.
async fn with_tags<F>(
    region: &str,
    all: Vec<LoadBalancer>,
    describe_tags: impl Fn(Vec<String>) -> F,
) -> Result<Vec<LoadBalancer>>
where
    F: Future<Output = Result<Vec<(String, Tags)>, AwsFailure>>,
{
    let is_gone = |failure: &AwsFailure| failure.code == "LoadBalancerNotFound";
    let describe_tags = &describe_tags;
    let batch = |ids: Vec<String>| async move {
        match Box::pin(describe_tags(ids.clone())).await {
            Err(failure) if is_gone(&failure) => {}
            result => return result,
        }
        // One missing load balancer fails the whole batch.
        let mut found = Vec::new();
        for id in ids {
            match Box::pin(describe_tags(vec![id])).await {
                Err(failure) if is_gone(&failure) => {}
                result => found.extend(result?),
            }
        }
        Ok(found)
    };
    let ids: Vec<Vec<_>> = all
        .chunks(TAG_BATCH)
        .map(|some| some.iter().map(|one| one.id.to_string()).collect())
        .collect();
    let batches = stream::iter(ids)
        .map(batch)
        .buffer_unordered(TAG_CALLS_AT_ONCE);
    let found: Vec<_> = batches
        .try_concat()
        .await
        .map_err(|failure| explain(region, "DescribeTags", failure))?;
    let mut found: HashMap<_, _> = found.into_iter().collect();
    let tagged = |one: LoadBalancer| {
        Some(LoadBalancer {
            tags: found.remove(&one.id.to_string())?,
            ..one
        })
    };
    Ok(all.into_iter().filter_map(tagged).collect())
}

#[derive(Debug)]
struct DependencyThrottle;

impl ClassifyRetry for DependencyThrottle {
    fn classify_retry(&self, context: &InterceptorContext) -> RetryAction {
        use classic::operation::describe_load_balancers::DescribeLoadBalancersError as Refusal;
        let error = context.output_or_error().and_then(Result::err);
        let refusal = error.and_then(|error| error.as_operation_error()?.downcast_ref::<Refusal>());
        if refusal.is_some_and(|refusal| refusal.meta().code() == Some(DEPENDENCY_THROTTLE)) {
            RetryAction::throttling_error()
        } else {
            RetryAction::NoActionIndicated
        }
    }

    fn name(&self) -> &'static str {
        DEPENDENCY_THROTTLE
    }
}
