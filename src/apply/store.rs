//! Adds a reissued certificate to the state store.

use futures_util::{StreamExt, TryStreamExt, stream};
use time::OffsetDateTime;

use super::CONCURRENT_REPAIRS;
use super::journal::{self, Journal, Record, StoreRecord};
use super::signer::Signer;
use crate::observe::{Observation, Observations, Observer, Source};
use crate::plan::{Plan, Step, StoreWrite};
use crate::sources::store::{Issued, Store};
use crate::support::error::{Error, Result};

pub(super) async fn write(
    observer: &Observer,
    seen: &Observation,
    StoreWrite { keys, reissue }: &StoreWrite,
    signer: &mut Signer<'_>,
    journal: &Journal,
) -> Result<()> {
    let region = region(observer, seen);
    let keys = Store::open(keys, observer.aws(), region).await?;
    // The key may be slow to come, so it comes before the last look at the store.
    let key = signer.key_of(reissue.original.signer()).await?;
    let issued = Issued::master(&keys).await?;
    let issued = issued.filter(|issued| issued.primary == *reissue.original.certificate());
    let issued = issued.ok_or_else(|| Error::stale(keys.location.join("issued/master")))?;
    if let Some(why) = issued.unpaired(&keys).await? {
        let remedy = "A reissued certificate would stop every master at boot. Let `kops update cluster` reissue it.";
        return Err(Error::new(&keys.location, why, remedy));
    }
    let (addition, bundle) = issued.prepare(&keys, reissue, key, OffsetDateTime::now_utc())?;
    let record = Record::StoreCertificate(StoreRecord {
        cluster: seen.name().to_string(),
        profile: super::aws_profile(observer),
        region: region.map(str::to_owned),
        addition: addition.clone(),
    });
    let scratch = journal::folder()?;
    let add = issued.add(&keys, &addition, bundle.as_deref(), &scratch);
    journal.write(record, add).await?;

    // A run that was cut short may have left a loose file that the bundle never got.
    for (position, record) in journal.inherited() {
        if let Record::StoreCertificate(earlier) = record
            && earlier.addition.keys == addition.keys
            && earlier.addition.remove_if_unlisted(&keys).await == Ok(true)
        {
            journal.void(position);
        }
    }
    Ok(())
}

/// Reads the stored certificate again wherever `plans` stored one. No server presents it before
/// its next boot, so nothing else that was observed is out of date because of it.
pub(crate) async fn read_back(observed: &mut Observations, plans: &[Plan]) -> Result<()> {
    let observer = &observed.observer;
    let read = async |(seen, plan): (&mut Observation, &Plan)| {
        for step in &plan.steps {
            let Step::Store(write) = step else { continue };
            let keys = Store::open(&write.keys, observer.aws(), region(observer, seen)).await?;
            let issued = Issued::master(&keys).await?;
            if let Source::Read(view) = &mut seen.records.store {
                view.stored = issued.map(|issued| issued.primary);
            }
        }
        Ok(())
    };
    let each = stream::iter(observed.clusters.iter_mut().zip(plans)).map(Ok);
    each.try_for_each_concurrent(CONCURRENT_REPAIRS, |one| Box::pin(read(one)))
        .await
}

fn region<'a>(observer: &'a Observer, seen: &'a Observation) -> Option<&'a str> {
    observer.options.region.as_deref().or(seen.records.region())
}
