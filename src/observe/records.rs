//! Reads what Terraform, the state store and AWS have on record for one cluster.

use futures_util::future::join_all;

use super::{Observer, Purpose, Source};
use crate::kops::{self, Render};
use crate::model::{Class, Cloud, ClusterName, LoadBalancer, Location, Repair, TargetHealth, Via};
use crate::pki::Certificate;
use crate::prepare::{self, Inspection};
use crate::sources::store::{Extras, Store, View};
use crate::sources::terraform;
use crate::support::error::{Error, ErrorKind, Result};

#[derive(Debug)]
pub(crate) struct Records {
    pub(crate) name: ClusterName,
    pub(crate) terraform: Source<terraform::Cluster>,
    /// `None` where no folder of kops's output was read.
    pub(crate) prepare: Option<Inspection>,
    pub(crate) store: Source<View>,
    pub(crate) aws: Source<Listing>,
    /// `--ca-cert`.
    pub(crate) given_cas: Vec<Certificate>,
    /// Another cluster that the same run is pointed at.
    pub(crate) other_name: Option<OtherName>,
}

#[derive(Debug)]
pub(crate) struct Listing {
    pub(crate) region: String,
    pub(crate) account: Option<String>,
    /// Those whose tags mention the cluster.
    pub(crate) load_balancers: Vec<LoadBalancer>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum OtherName {
    /// `KOPS_CLUSTER_NAME`.
    Environment(ClusterName),
    /// `--terraform` has only these.
    Terraform(Vec<ClusterName>),
}

impl Records {
    pub(crate) fn region(&self) -> Option<&str> {
        match self.aws.read() {
            Some(listing) => Some(&listing.region),
            None => self.terraform.read()?.region.as_deref(),
        }
    }

    /// The files in `data/`, or with a plan, its values.
    pub(crate) fn rendered(&self) -> Option<&Render> {
        let terraform = self.terraform.read()?;
        Some(
            terraform
                .plan
                .as_ref()
                .map_or(&terraform.rendered, |plan| &plan.render),
        )
    }

    pub(crate) fn plan(&self) -> Option<&terraform::Plan> {
        self.terraform.read()?.plan.as_ref()
    }

    pub(crate) fn in_state(&self) -> Option<&Render> {
        self.terraform.read()?.applied_render()
    }

    pub(crate) fn in_store(&self) -> Option<&Render> {
        Some(&self.store.read()?.render)
    }

    /// All three, the newest first.
    pub(crate) fn renders(&self) -> impl Iterator<Item = &Render> {
        [self.rendered(), self.in_state(), self.in_store()]
            .into_iter()
            .flatten()
    }
}

impl Observer {
    pub(crate) async fn records(&self, name: ClusterName) -> Records {
        let (terraform, other_name) = self.terraform_of(&name);
        let known = terraform.read();
        let region = self.options.region.as_deref();
        let region = region.or(known.and_then(|known| known.region.as_deref()));
        let cloud = known.and_then(|known| known.other_cloud.clone());
        // The plan shows the account, and Terraform's can be compared with it.
        let wants_account =
            self.purpose == Purpose::Plan || known.is_some_and(|known| known.account.is_some());
        let account = async {
            if self.why_aws_is_skipped(cloud.as_ref()).is_some() {
                return None;
            }
            let region = self.region_or_default(region).await.ok()?;
            let account = async {
                if wants_account {
                    self.aws.account(&region).await
                } else {
                    None
                }
            };
            tokio::join!(account, Box::pin(self.ask_ahead(&region, &name))).0
        };
        let (store, account) = tokio::join!(self.store(&name, known, region), account);

        let spec = store.read().and_then(|view| view.spec.as_ref());
        let spec = spec.or(known.and_then(|known| known.rendered.spec.as_ref()));
        let in_spec = spec.and_then(|spec| spec.other_cloud.as_deref());
        let cloud = cloud.or(in_spec.map(Cloud::from_name));
        let aws = match self.why_aws_is_skipped(cloud.as_ref()) {
            Some(reason) => Source::Skipped(reason),
            None => {
                let spec_region = spec.and_then(|spec| spec.region.clone());
                let listing = self.listing(&name, region, spec_region).await;
                let listing = listing.map(|listing| Listing { account, ..listing });
                Source::of(listing, self.is_aws_named())
            }
        };
        Records {
            prepare: known.and_then(inspect_prepare),
            given_cas: self.inputs.given_cas.clone(),
            name,
            terraform,
            store,
            aws,
            other_name,
        }
    }

    /// AWS's answers are kept, so asking here lets them overlap with the store's reads.
    async fn ask_ahead(&self, region: &str, cluster: &ClusterName) {
        let all = self.aws.load_balancers(region).await.unwrap_or_default();
        let is_api = |one: &&LoadBalancer| {
            kops::mentions(&one.tags, cluster) && kops::api_cluster_of(&one.tags).is_some()
        };
        if let [only] = all.iter().filter(is_api).collect::<Vec<_>>()[..] {
            let listing = self.listing_in(region.to_owned(), cluster);
            let _ = tokio::join!(listing, self.target_health(region, only));
        }
    }

    /// `None` where AWS will not tell, which changes nothing else.
    pub(crate) async fn target_health(
        &self,
        region: &str,
        balancer: &LoadBalancer,
    ) -> Option<Vec<TargetHealth>> {
        Box::pin(self.aws.target_health(region, balancer))
            .await
            .ok()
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
            Some(own) => self
                .listing_in(own, cluster)
                .await
                .or_else(|error| first.or(Err(error))),
            None => first,
        }
    }

    async fn listing_in(&self, region: String, cluster: &ClusterName) -> Result<Listing> {
        let all = self.aws.load_balancers(&region).await?;
        let with_listeners = |balancer: &LoadBalancer| {
            let (mut balancer, region) = (balancer.clone(), &region);
            async move {
                if balancer.class == Class::Network
                    && kops::api_cluster_of(&balancer.tags).is_some()
                {
                    // Without that permission, Terraform's or the spec's listeners stand in.
                    let listeners = self.aws.listeners(region, &balancer.id).await;
                    balancer.listeners = listeners.unwrap_or_default();
                }
                balancer
            }
        };
        let own = all.iter().filter(|one| kops::mentions(&one.tags, cluster));
        Ok(Listing {
            load_balancers: join_all(own.map(with_listeners)).await,
            account: None,
            region,
        })
    }

    pub(super) fn store_location(
        &self,
        terraform: Option<&terraform::Cluster>,
    ) -> Source<Location> {
        let found = crate::sources::store::configured()
            .or(terraform.and_then(|terraform| terraform.store.clone()));
        let location = match (
            self.options.state.clone(),
            found.map(|text| text.parse::<Location>()),
        ) {
            (Some(location), _) | (None, Some(Ok(location))) => location,
            (None, Some(Err(why))) => return Source::Skipped(why),
            (None, None) => return Source::Skipped("none is set: pass --state".to_owned()),
        };
        match self.options.aws_veto().or(self.why_not_probed()) {
            Some(reason) if location.is_remote() => {
                Source::Skipped(format!("{reason}, and {location} is on S3"))
            }
            _ => Source::Read(location),
        }
    }

    async fn store(
        &self,
        name: &ClusterName,
        terraform: Option<&terraform::Cluster>,
        region: Option<&str>,
    ) -> Source<View> {
        let location = self.store_location(terraform);
        let Source::Read(location) = &location else {
            return location.and_then(|_| Source::Skipped(String::new()));
        };
        let applied = terraform.and_then(terraform::Cluster::applied_render);
        let extras = Extras {
            key_names: self.purpose == Purpose::Plan && self.options.repairs(Repair::Cert),
            // They are only hashed, and the hashes to compare with are in Terraform's state.
            worker_configs: applied.is_some_and(|render| render.has_node_configs),
        };
        let read = async {
            let store = Store::open(location, self.aws(), region).await?;
            View::read(&store, name, extras, self.aws(), region).await
        };
        let is_named = self.options.state.is_some();
        match Box::pin(read).await.transpose() {
            Some(result) => Source::of(result, is_named),
            None => {
                let remedy = "Name the store's top folder, which has a folder for each cluster.";
                let absent = Error::new(location, format!("holds no cluster {name}"), remedy);
                let absent = absent.with_kind(ErrorKind::NotFound);
                Source::of(Err(absent), is_named && !self.options.all)
            }
        }
    }
}

fn inspect_prepare(cluster: &terraform::Cluster) -> Option<Inspection> {
    let is_kops_file = |file: &String| file.contains("kubernetes.tf");
    if cluster.other_cloud.is_some() || !cluster.files.iter().any(is_kops_file) {
        return None;
    }
    Some(prepare::inspect(cluster.folder.as_ref()?, &cluster.name))
}
