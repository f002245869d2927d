//! Reads one cluster's part of the kops state store.

use super::{Observer, Purpose, Source};
use crate::model::{ClusterName, Location, Repair};
use crate::sources::store::{Extras, Store, StoreContents, configured};
use crate::sources::terraform;
use crate::support::error::{Error, ErrorKind, Result};

impl Observer {
    pub(super) fn store_location(
        &self,
        terraform: Option<&terraform::TerraformCluster>,
    ) -> Source<Location> {
        let in_settings = match (&self.options.state, configured()) {
            (None, Err(error)) => return Source::Failed(error),
            (_, found) => found.unwrap_or_default(),
        };
        let found = in_settings.or(terraform.and_then(|terraform| terraform.store.clone()));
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

    /// Whoever has set a store wants it read, so the want of AWS credentials is then a failure.
    pub(super) fn of_store<T>(&self, result: Result<T>) -> Source<T> {
        let is_named = self.options.state.is_some();
        match result {
            Err(error) if !is_named && configured().is_ok_and(|set| set.is_some()) => {
                Source::Unreadable(error)
            }
            result => Source::of(result, is_named),
        }
    }

    pub(super) async fn store(
        &self,
        name: &ClusterName,
        terraform: Option<&terraform::TerraformCluster>,
        region: Option<&str>,
    ) -> Source<StoreContents> {
        let location = self.store_location(terraform);
        let Source::Read(location) = &location else {
            return location.and_then(|_| Source::Skipped(String::new()));
        };
        let applied = terraform.and_then(terraform::TerraformCluster::applied_render);
        let extras = Extras {
            key_names: self.purpose == Purpose::Plan && self.options.repairs(Repair::Cert),
            // The workers' configurations are only hashed, and the hashes to compare with are in Terraform's state.
            worker_configs: applied.is_some_and(|render| render.has_node_configs),
        };
        let read = async {
            let store = Store::open(location, self.aws(), region).await?;
            StoreContents::read(&store, name, extras, self.aws(), region).await
        };
        match Box::pin(read).await.transpose() {
            Some(result) => self.of_store(result),
            None => {
                let remedy = "Name the store's top folder, which has a folder for each cluster.";
                let absent = Error::new(
                    location,
                    format!("this state store holds no cluster {name}"),
                    remedy,
                );
                let absent = absent.with_kind(ErrorKind::NotFound);
                // The clusters of a fleet may be spread over several stores.
                if self.options.all {
                    return Source::Skipped(absent.to_string());
                }
                self.of_store(Err(absent))
            }
        }
    }
}
