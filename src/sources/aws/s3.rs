//! Finds the endpoint, the region and the credentials of an S3 bucket, as kops does.

use aws_sdk_s3::Client;
use aws_sdk_s3::config::interceptors::InterceptorContext;
use aws_sdk_s3::config::retry::{ClassifyRetry, RetryAction};
use aws_sdk_s3::config::{
    Builder, Credentials, Region, RequestChecksumCalculation, ResponseChecksumValidation,
};

use super::bucket::Bucket;
use super::environment::variable;
use super::failure::AwsFailure;
use super::request_log::RequestLog;
use super::session::Aws;
use super::whole_reply::WholeReply;
use crate::support::error::{Error, Result};
use crate::support::words::is_secret;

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
                        "this state store needs S3_ENDPOINT, which is not set",
                        remedy,
                    ));
                }
            };
            Ok(Bucket::new(client, scheme, name, self.timeout))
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
                "this variable is set without credentials",
                remedy,
            ));
        };
        if is_secret(endpoint) {
            let cause = "this variable holds a password or key, so it is not shown";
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
            .interceptor(WholeReply::S3)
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
                .interceptor(RequestLog)
                .interceptor(WholeReply::S3);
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
