//! Reads the state store and AWS for one cluster.

use super::records::Listing;
use super::{Purpose, Records, Round, Source};
use crate::error::{Error, Result};
use crate::kops::{self, Selection};
use crate::model::{Class, Cloud, ClusterName};
use crate::options::{Repair, Via};
use crate::store::{Location, Reach, Store, View};
use crate::terraform;

impl Round {
    pub(super) async fn records(&self, name: ClusterName) -> Records {
        let (terraform, name_conflict) = self.terraform_of(&name);
        let known = terraform.read();
        let region = self
            .options
            .region
            .clone()
            .or(known.and_then(|known| known.region.clone()));
        // The plan shows the account, and Terraform's can be compared with it.
        let wants_account =
            self.purpose == Purpose::Plan || known.is_some_and(|known| known.account.is_some());
        let veto = self.aws_veto(known.and_then(|known| known.other_cloud.clone()));
        let account = async {
            if veto.is_some() {
                return None;
            }
            let region = self.region_or_default(region.as_deref()).await.ok()?;
            // The listing is only fetched here, beside the store. Choosing from it needs the spec.
            let account = async {
                if wants_account {
                    self.aws.account(&region).await
                } else {
                    None
                }
            };
            tokio::join!(account, self.aws.load_balancers(&region)).0
        };
        let (store, account) = tokio::join!(self.store(&name, known, region.as_deref()), account);

        let mut records = Records::new(name, terraform, store, self.inputs.given_cas.clone());
        records.name_conflict = name_conflict;
        let aws = match self.aws_veto(records.other_cloud()) {
            Some(reason) => Source::Skipped(reason),
            None => Source::of(
                self.listing(&records, region.as_deref(), account).await,
                self.is_aws_named(),
            ),
        };
        records.locate(aws, self.options.endpoint.as_ref());
        records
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

    /// Why load balancers are not looked up, if so.
    fn aws_veto(&self, other_cloud: Option<Cloud>) -> Option<String> {
        let needs_targets = self.options.via == Some(Via::Ssm) && self.options.nodes.is_empty();
        let replaced = (self.options.endpoint.is_some() && !needs_targets).then_some("--endpoint");
        let flag = self
            .options
            .aws_veto()
            .or(self.silence())
            .or(replaced)
            .map(str::to_owned);
        flag.or_else(|| Some(format!("the cluster runs on {}", other_cloud?)))
    }

    async fn listing(
        &self,
        records: &Records,
        region: Option<&str>,
        account: Option<String>,
    ) -> Result<Listing> {
        let cluster = &records.profile.cluster;
        let look = |region: String| async {
            let selection = kops::select(
                &self.aws.load_balancers(&region).await?,
                cluster,
                records.class(),
            );
            Ok(Listing {
                region,
                account: account.clone(),
                selection,
            })
        };
        let mut listing = match self.region_or_default(region).await {
            Ok(region) => look(region).await,
            Err(error) => Err(error),
        };
        // A fleet spans regions. With none named, also look where the cluster says that it is.
        let in_kubeconfig = || {
            let entries = self.entries(cluster, None);
            entries
                .iter()
                .find_map(|entry| Some(entry.address()?.host.load_balancer_region()?.to_owned()))
        };
        let is_found = listing
            .as_ref()
            .is_ok_and(|found| !matches!(found.selection, Selection::None(_)));
        if !is_found
            && region.is_none()
            && let Some(own) = records
                .profile
                .spec
                .as_ref()
                .and_then(|spec| spec.region.clone())
                .or_else(in_kubeconfig)
        {
            listing = look(own).await.or_else(|error| listing.or(Err(error)));
        }
        let mut listing = listing?;
        if let Selection::One(balancer) = &mut listing.selection
            && balancer.class == Class::Network
        {
            // Without that permission, Terraform's or the spec's listeners stand in.
            let in_state = records
                .in_state()
                .and_then(|state| state.one().filter(|one| one.host == balancer.host).cloned());
            let live = self
                .aws
                .listeners(&listing.region, &balancer.id)
                .await
                .ok()
                .filter(|all| !all.is_empty());
            balancer.listeners = live
                .or(in_state.map(|one| one.listeners))
                .unwrap_or_default();
        }
        Ok(listing)
    }

    pub(super) fn store_location(
        &self,
        terraform: Option<&terraform::Cluster>,
    ) -> Source<Location> {
        let found =
            Location::configured().or(terraform.and_then(|terraform| terraform.store.clone()));
        let location = match (
            self.options.state.clone(),
            found.map(|text| text.parse::<Location>()),
        ) {
            (Some(location), _) | (None, Some(Ok(location))) => location,
            (None, Some(Err(why))) => return Source::Skipped(why),
            (None, None) => return Source::Skipped("none is set: pass --state".to_owned()),
        };
        match self
            .options
            .aws_veto()
            .or(self.silence())
            .filter(|_| location.is_remote())
        {
            Some(reason) => Source::Skipped(format!("{reason}, and {location} is on S3")),
            None => Source::Read(location),
        }
    }

    async fn store(
        &self,
        name: &ClusterName,
        terraform: Option<&terraform::Cluster>,
        region: Option<&str>,
    ) -> Source<View> {
        let location = match self.store_location(terraform) {
            Source::Read(location) => location,
            Source::Skipped(reason) => return Source::Skipped(reason),
            Source::Failed(error) => return Source::Failed(error),
        };
        let reach = match self.purpose {
            Purpose::Plan if self.options.via.is_some() => Reach::Signers,
            Purpose::Plan if self.options.repairs(Repair::Cert) => Reach::Names,
            _ => Reach::Public,
        };
        let read = async {
            let store = Store::open(&location, self.aws(), region).await?;
            View::read(&store, name, reach, self.aws(), region).await
        };
        let is_named = self.options.state.is_some();
        match Box::pin(read).await.transpose() {
            Some(result) => Source::of(result, is_named),
            None => {
                let remedy = "Name the store's top folder, which has a folder for each cluster.";
                let absent = Error::new(&location, format!("holds no cluster {name}"), remedy);
                Source::of(Err(absent), is_named && !self.options.all)
            }
        }
    }
}
