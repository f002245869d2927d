//! One S3 bucket, reached and written as kops does it.

use std::env;

use aws_sdk_s3::Client;
use aws_sdk_s3::config::{Builder, Credentials, Region, RequestChecksumCalculation};
use aws_sdk_s3::types::{ObjectCannedAcl, ServerSideEncryption};
use zeroize::Zeroizing;

use super::Aws;
use super::failure::{Failure, patiently};
use crate::error::{Error, Result};
use crate::files::Limit;

#[derive(Clone, Debug)]
pub(crate) struct Bucket {
    client: Client,
    name: String,
    timeout: std::time::Duration,
}

impl Aws {
    /// `region` is where to start asking; the bucket may be elsewhere.
    pub(crate) async fn bucket(&self, name: &str, region: Option<&str>) -> Result<Bucket> {
        let open = async {
            let client = match variable("S3_ENDPOINT") {
                Some(endpoint) => self.compatible_client(&endpoint).await?,
                None => self.regional_client(name, region).await?,
            };
            Ok(Bucket {
                client,
                name: name.to_owned(),
                timeout: self.timeout,
            })
        };
        self.buckets.get(name.to_owned(), Box::pin(open)).await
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
            .request_checksum_calculation(RequestChecksumCalculation::WhenRequired);
        Ok(Client::from_conf(config.build()))
    }

    async fn regional_client(&self, bucket: &str, start: Option<&str>) -> Result<Client> {
        let config = self.config(start).await;
        // A local stand-in has no host name for each bucket.
        let is_custom =
            config.endpoint_url().is_some() || variable("AWS_ENDPOINT_URL_S3").is_some();
        let client_in = |region: &str| {
            let builder = Builder::from(&config).region(Region::new(region.to_owned()));
            Client::from_conf(builder.force_path_style(is_custom).build())
        };
        let first = client_in(
            config
                .region()
                .map_or("us-east-1", |region| region.as_ref()),
        );
        let failure = match patiently(|| first.get_bucket_location().bucket(bucket).send()).await {
            Ok(answer) => {
                return Ok(client_in(
                    match answer.location_constraint().map(|place| place.as_str()) {
                        None | Some("") => "us-east-1",
                        Some("EU") => "eu-west-1",
                        Some(region) => region,
                    },
                ));
            }
            Err(failure) => failure,
        };
        if failure.status.is_none() || failure.code == "NoSuchBucket" {
            return Err(failure.explain(format!("s3://{bucket}"), "s3:GetBucketLocation"));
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
        let object =
            match patiently(|| self.client.get_object().bucket(&self.name).key(key).send()).await {
                Ok(object) => object,
                Err(failure) if failure.code == "NoSuchKey" => return Ok(None),
                Err(failure) => return Err(failure.explain(self.url(key), "s3:GetObject")),
            };
        if object
            .content_length
            .is_some_and(|length| length as u64 > Limit::SMALL.bytes())
        {
            return Err(Limit::SMALL.exceeded_by(self.url(key)));
        }
        match tokio::time::timeout(self.timeout, object.body.collect()).await {
            Ok(Ok(body)) => Ok(Some((body.to_vec().into(), object.e_tag))),
            _ => Err(Error::new(
                self.url(key),
                "the download broke off",
                "Run again.",
            )),
        }
    }

    /// The keys under `prefix`, without it; with `folders`, only the names of the next level.
    pub(crate) async fn list(&self, prefix: &str, folders: bool) -> Result<Vec<String>> {
        let mut names = Vec::new();
        let mut token = None;
        loop {
            let request = self
                .client
                .list_objects_v2()
                .bucket(&self.name)
                .prefix(prefix);
            let request = request
                .set_delimiter(folders.then(|| "/".into()))
                .set_continuation_token(token.clone());
            let page = patiently(|| request.clone().send()).await;
            let page =
                page.map_err(|failure| failure.explain(self.url(prefix), "s3:ListBucket"))?;
            let keys: Vec<_> = match folders {
                true => page
                    .common_prefixes()
                    .iter()
                    .filter_map(|one| one.prefix())
                    .collect(),
                false => page.contents().iter().filter_map(|one| one.key()).collect(),
            };
            names.extend(keys.iter().filter_map(|key| {
                Some(key.strip_prefix(prefix)?.trim_end_matches('/').to_owned())
            }));
            if page.next_continuation_token.is_none() || page.next_continuation_token == token {
                return Ok(names);
            }
            token = page.next_continuation_token;
        }
    }

    /// Creates an object, or replaces the one with that `etag`. It never overwrites another.
    pub(crate) async fn put(&self, key: &str, bytes: &[u8], etag: Option<&str>) -> Result<()> {
        // kops asks for AES256 unless the bucket has a default, which the header would override.
        let rules = self
            .client
            .get_bucket_encryption()
            .bucket(&self.name)
            .send()
            .await
            .ok();
        let rules = rules.and_then(|answer| answer.server_side_encryption_configuration);
        let has_default = rules.is_some_and(|rules| {
            rules
                .rules()
                .iter()
                .any(|rule| rule.apply_server_side_encryption_by_default().is_some())
        });
        let put = || {
            self.client
                .put_object()
                .bucket(&self.name)
                .key(key)
                .body(bytes.to_vec().into())
                .set_server_side_encryption((!has_default).then_some(ServerSideEncryption::Aes256))
                .set_acl(
                    variable("KOPS_STATE_S3_ACL").map(|acl| ObjectCannedAcl::from(acl.as_str())),
                )
                .set_if_match(etag.map(str::to_owned))
                .set_if_none_match(etag.is_none().then(|| "*".to_owned()))
                .send()
        };
        let mut result = patiently(put).await;
        // Two writes collided. The condition still guards a second try.
        if result
            .as_ref()
            .is_err_and(|failure| failure.status == Some(409))
        {
            result = patiently(put).await;
        }
        let Err(failure) = result else { return Ok(()) };
        // A retry fails its condition when the first attempt landed and its answer was lost.
        if self
            .get(key)
            .await
            .is_ok_and(|found| found.is_some_and(|(stored, _)| *stored == bytes))
        {
            return Ok(());
        }
        Err(match failure {
            Failure {
                status: Some(409 | 412),
                ..
            } => Error::stale(self.url(key)),
            failure if failure.code == "NoSuchKey" => Error::stale(self.url(key)),
            failure => failure.explain(self.url(key), "s3:PutObject"),
        })
    }

    pub(crate) async fn delete(&self, key: &str) -> Result<()> {
        let result = patiently(|| {
            self.client
                .delete_object()
                .bucket(&self.name)
                .key(key)
                .send()
        })
        .await;
        result
            .map(drop)
            .map_err(|failure| failure.explain(self.url(key), "s3:DeleteObject"))
    }

    fn url(&self, key: &str) -> String {
        format!("s3://{}/{key}", self.name)
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name)
        .ok()
        .map(|value| value.trim().to_owned())
        .filter(|value| !value.is_empty())
}
