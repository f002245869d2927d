//! One S3 bucket, read and written as kops does it.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use aws_sdk_s3::Client;
use aws_sdk_s3::primitives::{ByteStream, ByteStreamError};
use aws_sdk_s3::types::{ObjectCannedAcl, ServerSideEncryption};
use tokio::sync::OnceCell;
use zeroize::Zeroizing;

use super::environment::variable;
use super::failure::{AwsFailure, cause_of_type};
use crate::support::error::{Error, ErrorKind, Result, WriteError};
use crate::support::files::Limit;

/// At S3's 1,000 keys a page, far more than any state store has.
const MAX_PAGES: usize = 2_000;

#[derive(Clone, Debug)]
pub(crate) struct Bucket {
    client: Client,
    scheme: &'static str,
    name: String,
    timeout: Duration,
    /// Whether a write asks for AES256.
    asks_for_encryption: Arc<OnceCell<bool>>,
}

impl Bucket {
    pub(super) fn new(client: Client, scheme: &'static str, name: &str, timeout: Duration) -> Self {
        Self {
            client,
            scheme,
            name: name.to_owned(),
            timeout,
            asks_for_encryption: Arc::default(),
        }
    }

    /// An object's bytes and ETag.
    pub(crate) async fn get(
        &self,
        key: &str,
    ) -> Result<Option<(Zeroizing<Vec<u8>>, Option<String>)>> {
        let url = self.url(key);
        let request = self.client.get_object().bucket(&self.name).key(key);
        let object = match Box::pin(request.send()).await.map_err(AwsFailure::from) {
            Ok(object) => object,
            Err(failure) if failure.code == "NoSuchKey" => return Ok(None),
            Err(failure) => return Err(failure.explain(url, "s3:GetObject")),
        };
        let length = object.content_length.unwrap_or(0).unsigned_abs();
        let Ok(bytes) =
            tokio::time::timeout(self.timeout, download(&url, object.body, length)).await
        else {
            let error = Error::new(
                url,
                "the download timed out",
                "Allow more time with --timeout.",
            );
            return Err(error.with_kind(ErrorKind::TimedOut));
        };
        Ok(Some((bytes?, object.e_tag)))
    }

    /// The keys under `prefix`, without it; with `folders`, only the names of the next level.
    pub(crate) async fn list(&self, prefix: &str, folders: bool) -> Result<Vec<String>> {
        let url = self.url(prefix);
        let request = self
            .client
            .list_objects_v2()
            .bucket(&self.name)
            .prefix(prefix);
        let mut pages = request
            .set_delimiter(folders.then(|| "/".into()))
            .into_paginator()
            .send();
        let (mut names, mut tokens, mut size) = (Vec::new(), HashSet::new(), 0);
        loop {
            let page = pages.try_next().await.map_err(AwsFailure::from);
            let Some(page) = page.map_err(|failure| failure.explain(&url, "s3:ListBucket"))? else {
                return Ok(names);
            };
            let keys: Vec<_> = if folders {
                page.common_prefixes()
                    .iter()
                    .filter_map(|one| one.prefix())
                    .collect()
            } else {
                page.contents().iter().filter_map(|one| one.key()).collect()
            };
            for name in keys.iter().filter_map(|key| key.strip_prefix(prefix)) {
                size += name.len();
                names.push(name.trim_end_matches('/').to_owned());
            }
            let token = page.next_continuation_token.unwrap_or_default();
            if token.is_empty() || page.is_truncated == Some(false) {
                return Ok(names);
            }
            // The paginator would follow a cycle for ever, and half a listing would pick a wrong id.
            size += token.len();
            if !tokens.insert(token)
                || tokens.len() > MAX_PAGES
                || size as u64 > Limit::SMALL.bytes()
            {
                let remedy = "The store repeats its page tokens, or holds far more than kops writes: check the endpoint and the path.";
                return Err(Error::new(url, "its listing does not end", remedy)
                    .with_kind(ErrorKind::TooLarge));
            }
        }
    }

    /// Creates an object, or replaces the one with that `etag`. It never overwrites another.
    pub(crate) async fn put(
        &self,
        key: &str,
        bytes: &[u8],
        etag: Option<&str>,
    ) -> Result<(), WriteError> {
        let url = self.url(key);
        let mut written = self.put_if(key, bytes, etag).await;
        // Ceph and DigitalOcean Spaces give an ETag in quotes, and match it only without them.
        if let (Err(failure), Some(etag)) = (&written, etag)
            && failure.status == Some(412)
            && etag.starts_with('"')
        {
            written = self.put_if(key, bytes, Some(etag.trim_matches('"'))).await;
        }
        let Err(failure) = written else {
            return Ok(());
        };
        let error = failure.explain(&url, "s3:PutObject");
        // The SDK retries, so even a refusal may follow an attempt that landed. Only a look can tell.
        let found_etag = match self.get(key).await {
            Err(_) => return Err(WriteError::Unknown(error)),
            Ok(Some((stored, _))) if *stored == bytes => return Ok(()),
            Ok(Some((_, etag))) => Some(etag.unwrap_or_else(|| "*".to_owned())),
            Ok(None) => None,
        };
        Err(match failure.status {
            _ if found_etag.as_deref() != etag => WriteError::NotDone(Error::stale(url)),
            Some(409 | 412) => WriteError::NotDone(
                Error::new(url, "another write was under way", "Run again.")
                    .with_kind(ErrorKind::Conflict),
            ),
            _ => write_error(&failure, error),
        })
    }

    async fn put_if(&self, key: &str, bytes: &[u8], etag: Option<&str>) -> Result<(), AwsFailure> {
        let encrypt = self
            .asks_for_encryption
            .get_or_init(|| self.needs_encryption_header());
        let request = self
            .client
            .put_object()
            .bucket(&self.name)
            .key(key)
            .body(bytes.to_vec().into())
            .set_server_side_encryption(encrypt.await.then_some(ServerSideEncryption::Aes256))
            .set_acl(variable("KOPS_STATE_S3_ACL").map(|acl| ObjectCannedAcl::from(acl.as_str())))
            .set_if_match(etag.map(str::to_owned))
            .set_if_none_match(etag.is_none().then(|| "*".to_owned()));
        Box::pin(request.send()).await?;
        Ok(())
    }

    pub(crate) async fn delete(&self, key: &str) -> Result<(), WriteError> {
        let url = self.url(key);
        let request = self.client.delete_object().bucket(&self.name).key(key);
        match Box::pin(request.send()).await.map_err(AwsFailure::from) {
            Ok(_) => Ok(()),
            Err(failure) => Err(write_error(
                &failure,
                failure.explain(url, "s3:DeleteObject"),
            )),
        }
    }

    /// For `s3://`, kops asks for AES256 unless the bucket has a default, which that would override.
    async fn needs_encryption_header(&self) -> bool {
        if self.scheme != "s3" {
            return false;
        }
        let request = self.client.get_bucket_encryption().bucket(&self.name);
        let answer = Box::pin(request.send()).await;
        let defaults = answer
            .ok()
            .and_then(|answer| answer.server_side_encryption_configuration);
        let mut rules = defaults.iter().flat_map(|defaults| defaults.rules());
        !rules.any(|rule| rule.apply_server_side_encryption_by_default().is_some())
    }

    fn url(&self, key: &str) -> String {
        format!("{}://{}/{key}", self.scheme, self.name)
    }
}

/// Only a 4xx is a refusal. After anything else the request may still be carried out.
fn write_error(failure: &AwsFailure, error: Error) -> WriteError {
    match failure.status {
        Some(400..500) => WriteError::NotDone(error),
        _ => WriteError::Unknown(error),
    }
}

/// A chunked reply states no `length`; the HTTP client ends that one at the same limit.
async fn download(url: &str, mut body: ByteStream, length: u64) -> Result<Zeroizing<Vec<u8>>> {
    let limit = Limit::SMALL;
    if length > limit.bytes() {
        return Err(limit.exceeded_by(url));
    }
    // Room for any key, so that growing leaves no copy behind to wipe.
    let mut bytes = Zeroizing::new(Vec::with_capacity((length as usize).max(32 << 10)));
    let failed = |error: ByteStreamError| match cause_of_type::<Error>(&error) {
        Some(own) if own.kind == ErrorKind::TooLarge => limit.exceeded_by(url),
        _ => Error::new(url, "the download broke off", "Run again.")
            .with_kind(ErrorKind::Unavailable),
    };
    while let Some(chunk) = body.try_next().await.map_err(failed)? {
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}
