//! AWS, through the real SDK: load balancers, S3 objects and SSM commands.

mod failure;
mod health;
mod load_balancers;
mod s3;
mod ssm;

use std::sync::Arc;
use std::time::Duration;

use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_s3::config::SharedCredentialsProvider;
pub(crate) use s3::Bucket;

use crate::error::{Error, Result};
use crate::memo::Memo;
use crate::model::LoadBalancer;

/// One run's access to AWS. It loads credentials and lists a region once, when first asked, so a
/// new value sees rotated credentials and new load balancers.
pub(crate) struct Aws {
    profile: Option<String>,
    timeout: Duration,
    configs: Memo<Option<String>, SdkConfig>,
    listings: Memo<String, Result<Arc<[LoadBalancer]>>>,
    buckets: Memo<String, Result<Bucket>>,
    account: Memo<(), Option<String>>,
}

impl Aws {
    pub(crate) fn new(profile: Option<String>, timeout: Duration) -> Self {
        Self {
            profile,
            timeout,
            configs: Memo::default(),
            listings: Memo::default(),
            buckets: Memo::default(),
            account: Memo::default(),
        }
    }

    /// The region of the SDK's chain: the environment, the profile, then the instance.
    pub(crate) async fn default_region(&self) -> Result<String> {
        let region = self.config(None).await.region().map(Region::to_string);
        region.ok_or_else(|| {
            Error::new(
                "AWS",
                "no region is set",
                "Pass --region, or set AWS_REGION.",
            )
        })
    }

    /// The account that the credentials belong to, if STS will tell.
    pub(crate) async fn account(&self, region: &str) -> Option<String> {
        let ask = async {
            let client = aws_sdk_sts::Client::new(&self.config(Some(region)).await);
            client.get_caller_identity().send().await.ok()?.account
        };
        self.account.get((), Box::pin(ask)).await
    }

    async fn config(&self, region: Option<&str>) -> SdkConfig {
        let load = async {
            let mut loader = aws_config::defaults(BehaviorVersion::latest())
                .retry_config(
                    RetryConfig::standard().with_initial_backoff(Duration::from_millis(100)),
                )
                .timeout_config(
                    TimeoutConfig::builder()
                        .operation_timeout(self.timeout)
                        .build(),
                );
            if let Some(region) = region {
                loader = loader.region(Region::new(region.to_owned()));
            }
            let Some(profile) = &self.profile else {
                return loader.load().await;
            };
            // The SDK's chain would prefer keys in the environment. As in the AWS CLI, the flag wins.
            let config = loader.profile_name(profile).load().await;
            let region = ProviderConfig::default().with_region(config.region().cloned());
            let credentials = ProfileFileCredentialsProvider::builder()
                .configure(&region)
                .profile_name(profile);
            config
                .into_builder()
                .credentials_provider(SharedCredentialsProvider::new(credentials.build()))
                .build()
        };
        self.configs
            .get(region.map(str::to_owned), Box::pin(load))
            .await
    }
}
