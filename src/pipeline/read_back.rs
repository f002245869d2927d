//! Reads the state store again after `fix` has written to it.

use futures_util::{StreamExt, TryStreamExt, stream};

use crate::observe::{Observation, Observations, Source};
use crate::plan::{Plan, Step};
use crate::sources::probe::clusters_at_once;
use crate::sources::store::{Issued, Store};
use crate::support::error::Result;

/// Reads the stored certificate again wherever `plans` stored one. No server presents it until its
/// node restarts, so nothing else that was observed is out of date because of it.
pub(super) async fn stored_certificates(observed: &mut Observations, plans: &[Plan]) -> Result<()> {
    let observer = &observed.observer;
    let read = async |(seen, plan): (&mut Observation, &Plan)| {
        for step in &plan.steps {
            let Step::Store(write) = step else { continue };
            let keys = Store::open(&write.keys, observer.aws(), plan.region.as_deref()).await?;
            let issued = Issued::master(&keys).await?;
            if let Source::Read(view) = &mut seen.records.store {
                view.stored = issued.map(|issued| issued.primary);
            }
        }
        Ok(())
    };
    let each = stream::iter(observed.clusters.iter_mut().zip(plans)).map(Ok);
    each.try_for_each_concurrent(clusters_at_once(), |one| Box::pin(read(one)))
        .await
}
