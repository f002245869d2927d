//! One S3 bucket, reached and written as kops does it.

use std::collections::HashSet;
use std::env;
use std::sync::Arc;
use std::time::Duration;

use aws_sdk_s3::Client;
use aws_sdk_s3::config::interceptors::InterceptorContext;
use aws_sdk_s3::config::retry::{ClassifyRetry, RetryAction};
use aws_sdk_s3::config::{
    Builder, Credentials, Region, RequestChecksumCalculation, ResponseChecksumValidation,
};
use aws_sdk_s3::primitives::{ByteStream, ByteStreamError};
use aws_sdk_s3::types::{ObjectCannedAcl, ServerSideEncryption};
use tokio::sync::OnceCell;
use zeroize::Zeroizing;

use super::Aws;
use super::failure::{AwsFailure, cause_of_type};
use super::request_log::RequestLog;
use crate::support::error::{Error, ErrorKind, Result, WriteError};
use crate::support::files::Limit;
use crate::support::words::{has_password, is_content};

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

/// S3 answers 409 when two conditional writes collide. The condition still guards another try.
#[derive(Debug)]
struct RetryConflicts;

impl ClassifyRetry for RetryConflicts {
    fn classify_retry(&self, context: &InterceptorContext) -> RetryAction {
        match context.response() {
            Some(response) if response.status().as_u16() == 409 => RetryAction::transient_error(),
            _ => RetryAction::NoActionIndicated,
        }
    }

    fn name(&self) -> &'static str {
        "conditional write conflicts"
    }
}

impl Aws {
    /// `region` is where to start asking; the bucket may be elsewhere. Every `scheme` but `s3` is
    /// another cloud's, and is reached through `S3_ENDPOINT`.
    pub(crate) async fn bucket(
        &self,
        scheme: &'static str,
        name: &str,
        region: Option<&str>,
    ) -> Result<Bucket> {
        let url = format!("{scheme}://{name}");
        let open = async {
            let client = match variable("S3_ENDPOINT") {
                Some(endpoint) => self.compatible_client(&endpoint).await?,
                None if scheme == "s3" => self.regional_client(name, region).await?,
                None => {
                    let remedy = "Set S3_ENDPOINT, S3_ACCESS_KEY_ID and S3_SECRET_ACCESS_KEY, as kops requires.";
                    return Err(Error::new(
                        &url,
                        "needs S3_ENDPOINT, which is not set",
                        remedy,
                    ));
                }
            };
            Ok(Bucket {
                client,
                scheme,
                name: name.to_owned(),
                timeout: self.timeout,
                asks_for_encryption: Arc::default(),
            })
        };
        self.buckets.get(url.clone(), Box::pin(open)).await
    }

    /// An S3-compatible store has credentials of its own, so that AWS's are never sent to it.
    async fn compatible_client(&self, endpoint: &str) -> Result<Client> {
        let Some((id, secret)) = variable("S3_ACCESS_KEY_ID").zip(variable("S3_SECRET_ACCESS_KEY"))
        else {
            let remedy = "Set S3_ACCESS_KEY_ID and S3_SECRET_ACCESS_KEY, as kops requires.";
            return Err(Error::new(
                "S3_ENDPOINT",
                "is set without credentials",
                remedy,
            ));
        };
        if has_password(endpoint) || is_content(endpoint) {
            let cause = "holds a password or key, so it is not shown";
            return Err(Error::new(
                "S3_ENDPOINT",
                cause,
                "Set it to the store's host or URL alone.",
            ));
        }
        let region = variable("S3_REGION").unwrap_or("us-east-1".into());
        let scheme = if endpoint.contains("://") {
            ""
        } else {
            "https://"
        };
        let config = Builder::from(&self.config(Some(&region)).await)
            .endpoint_url(format!("{scheme}{endpoint}"))
            .credentials_provider(Credentials::new(id, secret, None, None, "S3_ENDPOINT"))
            .force_path_style(true)
            .retry_classifier(RetryConflicts)
            .interceptor(RequestLog)
            .response_checksum_validation(ResponseChecksumValidation::WhenRequired)
            .request_checksum_calculation(RequestChecksumCalculation::WhenRequired);
        Ok(Client::from_conf(config.build()))
    }

    async fn regional_client(&self, bucket: &str, start: Option<&str>) -> Result<Client> {
        let config = self.config(start).await;
        // A local stand-in has no host name for each bucket.
        let is_custom =
            config.endpoint_url().is_some() || variable("AWS_ENDPOINT_URL_S3").is_some();
        let client_in = |region: &str| {
            let builder = Builder::from(&config)
                .region(Region::new(region.to_owned()))
                .retry_classifier(RetryConflicts)
                .interceptor(RequestLog);
            Client::from_conf(builder.force_path_style(is_custom).build())
        };
        let url = format!("s3://{bucket}");
        let first = client_in(
            config
                .region()
                .map_or("us-east-1", |region| region.as_ref()),
        );
        let failure = match first
            .get_bucket_location()
            .bucket(bucket)
            .send()
            .await
            .map_err(AwsFailure::from)
        {
            Ok(answer) => {
                return Ok(client_in(
                    match answer.location_constraint().map(|region| region.as_str()) {
                        None | Some("") => "us-east-1",
                        Some("EU") => "eu-west-1",
                        Some(region) => region,
                    },
                ));
            }
            Err(failure) => failure,
        };
        if failure.status.is_none() || failure.code == "NoSuchBucket" {
            return Err(failure.explain(url, "s3:GetBucketLocation"));
        }
        // Only a bucket's owner may ask for its location. Even a refusal of this names it.
        let region = match first.head_bucket().bucket(bucket).send().await {
            Ok(answer) => answer.bucket_region,
            Err(error) => {
                let headers = error.raw_response().map(|response| response.headers());
                headers
                    .and_then(|headers| headers.get("x-amz-bucket-region"))
                    .map(str::to_owned)
            }
        };
        Ok(region.map_or(first, |region| client_in(&region)))
    }
}

impl Bucket {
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
        let Err(failure) = Box::pin(request.send()).await.map_err(AwsFailure::from) else {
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

fn variable(name: &str) -> Option<String> {
    env::var(name)
        .ok()
        .map(|value| value.trim().to_owned())
        .filter(|value| !value.is_empty())
}
