//! Reads one cluster's load balancers and Auto Scaling groups from AWS.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::join_all;

use super::{Observer, Source};
use crate::kops::{self, Spec};
use crate::model::{
    AutoScalingGroup, Class, ClassicMetrics, Cloud, ClusterName, Health, LoadBalancer,
    LoadBalancerId, Via,
};
use crate::sources::terraform;
use crate::support::error::{Error, Result};

#[derive(Debug)]
pub(crate) struct Listing {
    pub(crate) region: String,
    pub(crate) account: Option<String>,
    /// The load balancers whose tags mention the cluster.
    pub(crate) load_balancers: Vec<LoadBalancer>,
    pub(crate) groups: Result<Vec<AutoScalingGroup>>,
    /// Why the account, or an NLB's listeners, could not be read.
    pub(crate) gaps: Vec<Error>,
    /// Target groups that the API's groups list, and that no longer exist.
    pub(crate) deleted_target_groups: Result<Vec<String>>,
    /// Every load balancer of the region, since a group may list one that is not the cluster's.
    pub(crate) in_region: Arc<[LoadBalancer]>,
}

impl Observer {
    /// Asks what needs nothing from the state store, while that is read. AWS's answers are kept.
    pub(super) async fn ask_aws_ahead(
        &self,
        name: &ClusterName,
        known: Option<&terraform::TerraformCluster>,
        region: Option<&str>,
    ) {
        let cloud = known.and_then(|known| known.other_cloud.as_ref());
        if self.why_aws_is_skipped(cloud).is_none()
            && let Ok(region) = self.region_or_default(region).await
        {
            let _ = tokio::join!(
                self.aws.account(&region),
                Box::pin(self.list_ahead(&region, name))
            );
        }
    }

    pub(super) async fn aws_records(
        &self,
        name: &ClusterName,
        known: Option<&terraform::TerraformCluster>,
        spec: Option<&Spec>,
        region: Option<&str>,
    ) -> Source<Listing> {
        let in_spec = spec.and_then(|spec| spec.other_cloud.as_deref());
        let cloud = known.and_then(|known| known.other_cloud.clone());
        if let Some(reason) =
            self.why_aws_is_skipped(cloud.or(in_spec.map(Cloud::from_name)).as_ref())
        {
            return Source::Skipped(reason);
        }
        let spec_region = spec.and_then(|spec| spec.region.clone());
        let mut listing = self.listing(name, region, spec_region).await;
        if let Ok(listing) = &mut listing {
            match self.aws.account(&listing.region).await {
                Ok(account) => listing.account = account,
                Err(error) => listing.gaps.push(error),
            }
            listing.deleted_target_groups = self.deleted_target_groups(listing).await;
        }
        Source::of(listing, self.is_aws_named())
    }

    /// Only an NLB that was given up leaves such groups, so a cluster that has one is not asked.
    async fn deleted_target_groups(&self, listing: &Listing) -> Result<Vec<String>> {
        let is_nlb = |one: &LoadBalancer| {
            one.class == Class::Network && kops::api_cluster_of(&one.tags).is_some()
        };
        if listing.load_balancers.iter().any(is_nlb) {
            return Ok(Vec::new());
        }
        let groups = listing
            .groups
            .iter()
            .flatten()
            .filter(|one| one.serves_api());
        let arns = groups.flat_map(|group| &group.target_groups).collect();
        Box::pin(self.aws.deleted_target_groups(&listing.region, arns)).await
    }

    async fn list_ahead(&self, region: &str, cluster: &ClusterName) {
        let (all, _) = tokio::join!(
            self.aws.load_balancers(region),
            self.aws.autoscaling_groups(region)
        );
        let all = all.unwrap_or_default();
        let is_api = |one: &&LoadBalancer| {
            kops::mentions(&one.tags, cluster) && kops::api_cluster_of(&one.tags).is_some()
        };
        if let [only] = all.iter().filter(is_api).collect::<Vec<_>>()[..] {
            let listing = self.listing_in(region.to_owned(), cluster);
            let _ = tokio::join!(listing, self.target_health(region, only));
        }
    }

    pub(crate) async fn target_health(
        &self,
        region: &str,
        balancer: &LoadBalancer,
    ) -> Result<Health> {
        Box::pin(self.aws.target_health(region, balancer)).await
    }

    /// `None` where AWS was not read. A fleet asks for all of its region's at once.
    pub(crate) async fn classic_metrics(
        &self,
        listing: Option<&Listing>,
        classic: Option<&LoadBalancer>,
    ) -> Option<Result<ClassicMetrics>> {
        let (listing, name) = (listing?, classic?.classic_name()?);
        let is_of_fleet =
            |one: &&LoadBalancer| self.options.all && kops::api_cluster_of(&one.tags).is_some();
        let of_fleet = listing
            .in_region
            .iter()
            .filter(is_of_fleet)
            .filter_map(LoadBalancer::classic_name);
        let names: BTreeSet<_> = of_fleet.chain([name]).map(str::to_owned).collect();
        let all = Box::pin(
            self.aws
                .classic_metrics(&listing.region, Vec::from_iter(names)),
        )
        .await;
        all.map(|all| all.get(name).cloned()).transpose()
    }

    pub(super) fn is_aws_named(&self) -> bool {
        self.options.region.is_some() || self.options.profile.is_some()
    }

    pub(super) async fn region_or_default(&self, region: Option<&str>) -> Result<String> {
        match region {
            Some(region) => Ok(region.to_owned()),
            None => self.aws.default_region().await,
        }
    }

    fn why_aws_is_skipped(&self, cloud: Option<&Cloud>) -> Option<String> {
        let needs_targets = self.options.via == Some(Via::Ssm) && self.options.nodes.is_empty();
        if let Some(reason) = self.options.aws_veto().or(self.why_not_probed()) {
            Some(reason.to_owned())
        } else if self.options.endpoint.is_some() && !needs_targets {
            Some("--endpoint".to_owned())
        } else {
            cloud.map(|cloud| format!("the cluster runs on {cloud}"))
        }
    }

    /// A fleet spans regions. With none named, it also looks where the cluster says that it is.
    async fn listing(
        &self,
        cluster: &ClusterName,
        region: Option<&str>,
        spec_region: Option<String>,
    ) -> Result<Listing> {
        let first = match self.region_or_default(region).await {
            Ok(region) => self.listing_in(region, cluster).await,
            Err(error) => Err(error),
        };
        let has_api = |listing: &Listing| {
            let mut all = listing.load_balancers.iter();
            all.any(|one| kops::api_cluster_of(&one.tags).as_ref() == Some(cluster))
        };
        if region.is_some() || first.as_ref().is_ok_and(has_api) {
            return first;
        }
        let in_kubeconfig = || {
            let entries = self.entries(cluster, None);
            let mut hosts = entries.iter().filter_map(|entry| entry.address());
            hosts.find_map(|own| own.host.load_balancer_region().map(str::to_owned))
        };
        match spec_region.or_else(in_kubeconfig) {
            Some(own) => self.listing_in(own, cluster).await,
            None => first,
        }
    }

    async fn listing_in(&self, region: String, cluster: &ClusterName) -> Result<Listing> {
        let (all, groups) = tokio::join!(
            self.aws.load_balancers(&region),
            self.aws.autoscaling_groups(&region)
        );
        let all = all?;
        let is_own =
            |group: &&AutoScalingGroup| kops::cluster_of(&group.tags).as_ref() == Some(cluster);
        let with_listeners = |balancer: &LoadBalancer| {
            let (mut balancer, region) = (balancer.clone(), &region);
            async move {
                let listeners = match &balancer.id {
                    LoadBalancerId::Arn(arn) if kops::api_cluster_of(&balancer.tags).is_some() => {
                        Some(self.aws.listeners(region, arn).await)
                    }
                    _ => None,
                };
                // Where that fails, Terraform's or the spec's listeners stand in.
                let gap = listeners.and_then(|read| read.map(|all| balancer.listeners = all).err());
                (balancer, gap)
            }
        };
        let own = all.iter().filter(|one| kops::mentions(&one.tags, cluster));
        let (load_balancers, gaps): (_, Vec<_>) =
            join_all(own.map(with_listeners)).await.into_iter().unzip();
        Ok(Listing {
            load_balancers,
            gaps: gaps.into_iter().flatten().collect(),
            groups: groups.map(|groups| groups.iter().filter(is_own).cloned().collect()),
            deleted_target_groups: Ok(Vec::new()),
            in_region: Arc::clone(&all),
            account: None,
            region,
        })
    }
}
