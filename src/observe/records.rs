//! Reads what Terraform, the state store and AWS have on record for one cluster.

use super::aws::Listing;
use super::{Observer, Source};
use crate::kops::Render;
use crate::model::{AutoScalingGroup, ClusterName};
use crate::pki::Certificate;
use crate::sources::store::StoreContents;
use crate::sources::terraform;

#[derive(Debug)]
pub(crate) struct Records {
    pub(crate) name: ClusterName,
    pub(crate) terraform: Source<terraform::TerraformCluster>,
    pub(crate) store: Source<StoreContents>,
    pub(crate) aws: Source<Listing>,
    /// `--ca-cert`.
    pub(crate) given_cas: Vec<Certificate>,
    /// Another cluster that the same run is pointed at.
    pub(crate) other_name: Option<OtherName>,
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

    pub(crate) fn plan(&self) -> Option<&terraform::TerraformPlan> {
        self.terraform.read()?.plan.as_ref()
    }

    pub(crate) fn in_state(&self) -> Option<&Render> {
        self.terraform.read()?.applied_render()
    }

    pub(crate) fn in_store(&self) -> Option<&Render> {
        Some(&self.store.read()?.render)
    }

    /// The Auto Scaling groups as AWS has them, or else as Terraform's state does.
    pub(crate) fn groups(&self) -> &[AutoScalingGroup] {
        let live = self
            .aws
            .read()
            .and_then(|listing| listing.groups.as_ref().ok());
        let recorded = self.terraform.read().map(|one| &one.attachments.groups);
        live.filter(|groups| !groups.is_empty())
            .or(recorded)
            .map_or(&[], Vec::as_slice)
    }

    /// The renders in the folder, the state and the store, the newest first.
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
        let ahead = self.ask_aws_ahead(&name, known, region);
        let (store, ()) = tokio::join!(self.store(&name, known, region), ahead);

        let spec = store.read().and_then(|view| view.spec.as_ref());
        let spec = spec.or(known.and_then(|known| known.rendered.spec.as_ref()));
        let aws = self.aws_records(&name, known, spec, region).await;
        Records {
            given_cas: self.inputs.given_cas.clone(),
            name,
            terraform,
            store,
            aws,
            other_name,
        }
    }
}
