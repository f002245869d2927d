//! Lists Classic and Network load balancers with their tags. Neither API can filter by tag.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use aws_sdk_elasticloadbalancing as classic;
use aws_sdk_elasticloadbalancingv2 as network;
use futures_util::{StreamExt, TryStreamExt, stream};
use network::types::{LoadBalancerSchemeEnum, LoadBalancerStateEnum, LoadBalancerTypeEnum};

use super::Aws;
use super::failure::{Failure, patiently};
use crate::error::{Error, Result};
use crate::model::{Class, Listener, LoadBalancer, Tags};

/// The most that `DescribeTags` takes.
const TAG_BATCH: usize = 20;
/// Well inside the API's bucket of 40 requests.
const TAG_CALLS_AT_ONCE: usize = 5;

impl Aws {
    pub(crate) async fn load_balancers(&self, region: &str) -> Result<Arc<[LoadBalancer]>> {
        let list = async {
            let config = self.config(Some(region)).await;
            let (old, new) = (classic::Client::new(&config), network::Client::new(&config));
            let (old, new) = tokio::try_join!(list_classic(&old), list_network(&new))
                .map_err(|(action, failure)| explain(region, action, &failure))?;
            Ok(old.into_iter().chain(new).collect())
        };
        self.listings.get(region.to_owned(), Box::pin(list)).await
    }

    /// An NLB's listeners, which the listing leaves out.
    pub(crate) async fn listeners(&self, region: &str, arn: &str) -> Result<Vec<Listener>> {
        let client = network::Client::new(&self.config(Some(region)).await);
        // An NLB has at most 50 listeners, which is less than a page.
        let page = patiently(|| client.describe_listeners().load_balancer_arn(arn).send()).await;
        let page = page.map_err(|failure| explain(region, "DescribeListeners", &failure))?;
        let listener = |one: &network::types::Listener| {
            Listener::new(one.port()?.into(), one.protocol()?.as_str())
        };
        Ok(page.listeners().iter().filter_map(listener).collect())
    }
}

pub(super) fn explain(region: &str, action: &str, failure: &Failure) -> Error {
    failure.explain(
        format!("AWS {region}"),
        &format!("elasticloadbalancing:{action}"),
    )
}

type Listing = Result<Vec<LoadBalancer>, (&'static str, Failure)>;

async fn list_classic(client: &classic::Client) -> Listing {
    let describe = |one: &classic::types::LoadBalancerDescription| {
        let listeners = one
            .listener_descriptions()
            .iter()
            .filter_map(|one| one.listener());
        Some(LoadBalancer {
            id: one.load_balancer_name()?.to_owned(),
            host: one.dns_name()?.parse().ok()?,
            class: Class::Classic,
            tags: Tags::new(),
            listeners: listeners
                .filter_map(|l| Listener::new(l.load_balancer_port().into(), l.protocol()))
                .collect(),
            vpc: one.vpc_id().map(str::to_owned),
            is_internal: one.scheme() == Some("internal"),
            failed: false,
            instances: one
                .instances()
                .iter()
                .filter_map(|one| one.instance_id.clone())
                .collect(),
        })
    };
    let page = |marker: Option<String>| async move {
        let page = patiently(|| {
            client
                .describe_load_balancers()
                .set_marker(marker.clone())
                .send()
        })
        .await?;
        Ok((
            page.load_balancer_descriptions()
                .iter()
                .filter_map(describe)
                .collect(),
            page.next_marker,
        ))
    };
    let tags = |names: Vec<String>| async move {
        let call = || {
            client
                .describe_tags()
                .set_load_balancer_names(Some(names.clone()))
                .send()
        };
        let tagged = |one: &classic::types::TagDescription| {
            let tags = one
                .tags()
                .iter()
                .map(|tag| (tag.key.clone(), tag.value.clone().unwrap_or_default()));
            Some((one.load_balancer_name.clone()?, tags.collect()))
        };
        Ok(patiently(call)
            .await?
            .tag_descriptions()
            .iter()
            .filter_map(tagged)
            .collect())
    };
    list(page, tags).await
}

async fn list_network(client: &network::Client) -> Listing {
    let describe = |one: &network::types::LoadBalancer| {
        one.r#type()
            .filter(|kind| **kind == LoadBalancerTypeEnum::Network)?;
        Some(LoadBalancer {
            id: one.load_balancer_arn()?.to_owned(),
            host: one.dns_name()?.parse().ok()?,
            class: Class::Network,
            tags: Tags::new(),
            listeners: Vec::new(),
            vpc: one.vpc_id().map(str::to_owned),
            is_internal: one.scheme() == Some(&LoadBalancerSchemeEnum::Internal),
            failed: one.state().and_then(|state| state.code())
                == Some(&LoadBalancerStateEnum::Failed),
            instances: Vec::new(),
        })
    };
    let page = |marker: Option<String>| async move {
        let page = patiently(|| {
            client
                .describe_load_balancers()
                .set_marker(marker.clone())
                .send()
        })
        .await?;
        Ok((
            page.load_balancers().iter().filter_map(describe).collect(),
            page.next_marker,
        ))
    };
    let tags = |arns: Vec<String>| async move {
        let call = || {
            client
                .describe_tags()
                .set_resource_arns(Some(arns.clone()))
                .send()
        };
        let tagged = |one: &network::types::TagDescription| {
            let tag = |tag: &network::types::Tag| {
                Some((tag.key.clone()?, tag.value.clone().unwrap_or_default()))
            };
            Some((
                one.resource_arn.clone()?,
                one.tags().iter().filter_map(tag).collect(),
            ))
        };
        Ok(patiently(call)
            .await?
            .tag_descriptions()
            .iter()
            .filter_map(tagged)
            .collect())
    };
    list(page, tags).await
}

/// Reads every page and then every tag. A load balancer that is deleted meanwhile is left out.
async fn list<P, T>(page: impl Fn(Option<String>) -> P, tags: impl Fn(Vec<String>) -> T) -> Listing
where
    P: Future<Output = Result<(Vec<LoadBalancer>, Option<String>), Failure>>,
    T: Future<Output = Result<Vec<(String, Tags)>, Failure>>,
{
    let mut all = Vec::new();
    let mut marker = None;
    let mut markers = HashSet::new();
    loop {
        let (found, next) = page(marker)
            .await
            .map_err(|failure| ("DescribeLoadBalancers", failure))?;
        all.extend(found);
        marker = next.filter(|next| !next.is_empty() && markers.insert(next.clone()));
        if marker.is_none() {
            break;
        }
    }

    let is_gone = |failure: &Failure| failure.code == "LoadBalancerNotFound";
    let tags = &tags;
    let batch = |ids: Vec<String>| async move {
        match tags(ids.clone()).await {
            Err(failure) if is_gone(&failure) => {}
            result => return result,
        }
        // One missing load balancer fails the whole batch.
        let mut found = Vec::new();
        for id in ids {
            found.extend(
                tags(vec![id])
                    .await
                    .or_else(|f| if is_gone(&f) { Ok(Vec::new()) } else { Err(f) })?,
            );
        }
        Ok(found)
    };
    let ids: Vec<Vec<_>> = all
        .chunks(TAG_BATCH)
        .map(|some| some.iter().map(|one| one.id.clone()).collect())
        .collect();
    let batches = stream::iter(ids)
        .map(batch)
        .buffer_unordered(TAG_CALLS_AT_ONCE);
    let found: Vec<_> = batches
        .try_concat()
        .await
        .map_err(|failure| ("DescribeTags", failure))?;
    let mut found: HashMap<_, _> = found.into_iter().collect();
    let tagged = |one: LoadBalancer| {
        Some(LoadBalancer {
            tags: found.remove(&one.id)?,
            ..one
        })
    };
    Ok(all.into_iter().filter_map(tagged).collect())
}
