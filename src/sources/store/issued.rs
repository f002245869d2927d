//! `pki/issued/<keyset>`: the certificates that kops stores up to 1.18.
//!
//! This is the only module that writes to a state store, and only under `issued/master`.

use std::collections::BTreeMap;
use std::path::Path;

use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;

use super::backend::Store;
use super::keyset::{BUNDLE, Bundle, Id};
use crate::model::Location;
use crate::pki::{CaKey, Certificate, Reissue, pem_of};
use crate::support::digest::Digest;
use crate::support::error::{Error, Result, WriteError};
use crate::support::files::Limit;
use crate::support::yaml::Reversal;

const MASTER: &str = "issued/master";

/// One keyset, with at least one certificate.
pub(crate) struct Issued {
    store: Store,
    /// The certificates that kops reads: the bundle's where there is one, else the loose files'.
    certificates: BTreeMap<Id, Certificate>,
    pub(crate) primary: Certificate,
    /// The largest id in the bundle or on a loose file.
    highest: Id,
    bundle: Option<Bundle>,
}

/// A certificate added to `issued/master`, with what it takes to remove it again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Addition {
    /// The key store: `<state store>/<cluster>/pki`, unless `keyStore` moves it.
    pub(crate) keys: Location,
    pub(crate) id: String,
    pub(crate) certificate: String,
    /// The primary that it follows.
    #[serde(rename = "predecessor")]
    pub(crate) previous: String,
    bundle: Option<BundleEdit>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct BundleEdit {
    before: Digest,
    reversal: Reversal,
}

impl Issued {
    pub(crate) async fn master(keys: &Store) -> Result<Option<Self>> {
        Self::read(keys, MASTER).await
    }

    pub(super) async fn read(keys: &Store, folder: &str) -> Result<Option<Self>> {
        let (bundle, files) = tokio::try_join!(Bundle::read(keys, folder), keys.list(folder))?;
        let loose = ids(&files, ".crt");
        let store = keys.within(folder);
        let certificates = match &bundle {
            Some(bundle) => bundle.certificates()?,
            None => try_join_all(loose.iter().map(|id| loose_file(&store, id)))
                .await?
                .into_iter()
                .flatten()
                .collect(),
        };
        let Some((id, primary)) = certificates.last_key_value() else {
            return Ok(None);
        };
        let (highest, primary) = (loose.iter().fold(id, Ord::max).clone(), primary.clone());
        Ok(Some(Self {
            store,
            certificates,
            primary,
            highest,
            bundle,
        }))
    }

    /// The primary first.
    pub(super) fn into_certificates(self) -> Vec<Certificate> {
        self.certificates.into_values().rev().collect()
    }

    /// Why the primary certificate may not be for the key that the control plane will load, if so.
    ///
    /// kops picks the certificate and the key separately, and a mismatch keeps every API server
    /// from starting. Only the names under `private/master` are listed: no server key is read.
    pub(crate) async fn unpaired(&self, keys: &Store) -> Result<Option<String>> {
        let Some(id) = ids(&keys.list("private/master").await?, ".key")
            .into_iter()
            .max()
        else {
            return Ok(Some("pki/private/master lists no key file".to_owned()));
        };
        let certificate = match self.certificates.get(&id) {
            Some(certificate) => Some(certificate.clone()),
            None => loose_file(&self.store, &id)
                .await?
                .map(|(_, certificate)| certificate),
        };
        Ok(match certificate {
            Some(certificate) if certificate.key == self.primary.key => None,
            Some(_) => Some(format!(
                "the primary certificate is not for the newest key, {id}"
            )),
            None => Some(format!(
                "the newest key in pki/private/master, {id}, has no certificate"
            )),
        })
    }

    /// Signs the reissued certificate under a new id. Nothing is written yet.
    pub(crate) fn prepare(
        &self,
        keys: &Store,
        reissue: &Reissue,
        key: &CaKey,
        now: OffsetDateTime,
    ) -> Result<(Addition, Option<String>)> {
        let refuse = |cause| Error::new(&self.store.location, cause, "Nothing was written there.");
        let id = Id::after(&self.highest, now).map_err(refuse)?;
        if id.serial().len() >= 20 {
            return Err(refuse(
                "its largest id leaves no room for a valid serial number".to_owned(),
            ));
        }
        let certificate = pem_of([&reissue.sign(key, &id.serial(), now).map_err(refuse)?]);
        let edit = |bundle: &Bundle| {
            let (text, reversal) = bundle.with(&id, &certificate)?;
            if text.len() as u64 > Limit::SMALL.bytes() {
                return Err(Limit::SMALL.would_be_exceeded_by(&bundle.object.location));
            }
            Ok((
                BundleEdit {
                    before: Digest::of(&*bundle.object.bytes),
                    reversal,
                },
                text,
            ))
        };
        let (bundle, text) = self.bundle.as_ref().map(edit).transpose()?.unzip();
        let previous = pem_of([&self.primary]);
        Ok((
            Addition {
                keys: keys.location.clone(),
                id: id.to_string(),
                certificate,
                previous,
                bundle,
            },
            text,
        ))
    }

    /// Writes the loose file and then the bundle, since kops 1.9 to 1.17 rebuilds one from the other.
    pub(crate) async fn add(
        &self,
        keys: &Store,
        addition: &Addition,
        bundle: Option<&str>,
        scratch: &Path,
    ) -> Result<(), WriteError> {
        let file = format!("{}.crt", addition.id);
        self.store
            .put(&file, addition.certificate.as_bytes(), None, scratch)
            .await?;
        let Some((old, new)) = self.bundle.as_ref().zip(bundle) else {
            return Ok(());
        };
        let result = self
            .store
            .put(BUNDLE, new.as_bytes(), Some(&old.object), scratch)
            .await;
        let Err(WriteError::NotDone(error)) = result else {
            return result;
        };
        // Left there, the loose file could outrank what the winner of the race wrote.
        match addition.remove_if_unlisted(keys).await {
            Ok(true) => Err(WriteError::NotDone(error)),
            Ok(false) | Err(_) => Err(WriteError::Unknown(error)),
        }
    }
}

/// What came of [`Addition::remove`].
pub(crate) enum Removal {
    Removed,
    Absent,
    /// kops has written the keyset since, so it was left alone.
    KeysetChanged,
}

impl Addition {
    /// Takes it out of the bundle and then deletes its loose file, so that a rerun can finish either.
    pub(crate) async fn remove(&self, keys: &Store, scratch: &Path) -> Result<Removal> {
        let Some((issued, id)) = Issued::master(keys).await?.zip(Id::parse(&self.id)) else {
            return Ok(Removal::Absent);
        };
        let file = format!("{id}.crt");
        let loose = issued.store.get(&file).await?;
        if let Some(loose) = &loose
            && *loose.bytes != self.certificate.as_bytes()
        {
            return Ok(Removal::KeysetChanged);
        }
        let is_listed = issued.certificates.contains_key(&id);
        match (&issued.bundle, &self.bundle) {
            _ if !is_listed => {}
            (Some(bundle), Some(edit)) => {
                let Some(original) = edit.reversal.restore(bundle.object.text()?, &edit.before)
                else {
                    return Ok(Removal::KeysetChanged);
                };
                issued
                    .store
                    .put(BUNDLE, original.as_bytes(), Some(&bundle.object), scratch)
                    .await?;
            }
            (None, None) if issued.highest == id => {}
            _ => return Ok(Removal::KeysetChanged),
        }
        match loose {
            Some(_) => issued.store.delete(&file).await.map_err(|failure| {
                let error = Error::from(failure);
                if issued.bundle.is_none() {
                    return error;
                }
                let remedy = format!("It is no longer in {BUNDLE}. {}", error.remedy);
                Error { remedy, ..error }
            })?,
            None if !is_listed => return Ok(Removal::Absent),
            None => {}
        }
        Ok(Removal::Removed)
    }

    /// Deletes its loose file unless the keyset lists it. Returns whether nothing of it is left.
    pub(crate) async fn remove_if_unlisted(&self, keys: &Store) -> Result<bool> {
        let Some((issued, id)) = Issued::master(keys).await?.zip(Id::parse(&self.id)) else {
            return Ok(false);
        };
        if issued.certificates.contains_key(&id) {
            return Ok(false);
        }
        let file = format!("{id}.crt");
        if let Some(loose) = issued.store.get(&file).await?
            && *loose.bytes == self.certificate.as_bytes()
        {
            issued.store.delete(&file).await?;
        }
        Ok(true)
    }
}

fn ids(files: &[String], extension: &str) -> Vec<Id> {
    files
        .iter()
        .filter_map(|file| Id::parse(file.strip_suffix(extension)?))
        .collect()
}

async fn loose_file(folder: &Store, id: &Id) -> Result<Option<(Id, Certificate)>> {
    let Some(file) = folder.get(&format!("{id}.crt")).await? else {
        return Ok(None);
    };
    let certificate = Certificate::all_in(&file.bytes).into_iter().next();
    Ok(Some((
        id.clone(),
        certificate.ok_or_else(|| file.damaged("it holds no PEM certificate"))?,
    )))
}
