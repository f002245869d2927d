//! Adds a reissued certificate to the state store.

use time::OffsetDateTime;

use super::journal::{self, Journal, Record, StoreRecord};
use super::signer::Signer;
use crate::observe::Observer;
use crate::plan::{Plan, StoreWrite};
use crate::sources::aws::profile_in_effect;
use crate::sources::store::{Issued, Store};
use crate::support::error::{Error, Result};

pub(super) async fn write(
    observer: &Observer,
    plan: &Plan,
    StoreWrite { keys, reissue }: &StoreWrite,
    signer: &mut Signer<'_>,
    journal: &Journal,
) -> Result<()> {
    let region = plan.region.as_deref();
    let keys = Store::open(keys, observer.aws(), region).await?;
    // The key may be slow to come, so it comes before the last look at the store.
    let key = signer.key_of(reissue.original.signer()).await?;
    let issued = Issued::master(&keys).await?;
    let issued = issued.filter(|issued| issued.primary == *reissue.original.certificate());
    let issued = issued.ok_or_else(|| Error::stale(keys.location.join("issued/master")))?;
    if let Some(why) = issued.unpaired(&keys).await? {
        let remedy = "A reissued certificate would keep every master from starting. Let `kops update cluster` reissue it.";
        return Err(Error::new(&keys.location, why, remedy));
    }
    let (addition, bundle) = issued.prepare(&keys, reissue, key, OffsetDateTime::now_utc())?;
    let record = Record::StoreCertificate(StoreRecord {
        cluster: plan.cluster.to_string(),
        profile: profile_in_effect(observer.options.profile.as_deref()),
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
