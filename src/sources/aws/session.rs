//! One run's access to AWS: its settings, its login and the answers that it keeps.

use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use aws_config::identity::IdentityCache;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::credential_fn::provide_credentials_fn;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_credential_types::provider::error::CredentialsError;
use tokio::sync::OnceCell;

use super::bucket::Bucket;
use super::environment::{kops_role, settings_profile, variable};
use super::failure::AwsFailure;
use super::http_client::LimitedClient;
use super::login::Login;
use super::profile::ca_bundle;
use super::request_log::RequestLog;
use crate::model::{AutoScalingGroup, Health, Listener, LoadBalancer, MetricsByName};
use crate::support::error::{Error, ErrorKind, Result};
use crate::support::memo::Memo;

/// With these, the pauses between attempts add up to less than the default `--timeout`.
const ATTEMPTS: u32 = 6;
const FIRST_BACKOFF: Duration = Duration::from_millis(150);

/// One run's access to AWS. It loads credentials and lists a region once, when first asked, so a
/// new value sees rotated credentials and new load balancers.
pub(crate) struct Aws {
    profile: Option<String>,
    pub(super) timeout: Duration,
    login: Login,
    /// The session of the role that `KOPS_AWS_ROLE_ARN` names. It is valid for an hour.
    role_session: Memo<(), Result<Credentials>>,
    settings: Memo<Option<String>, SdkConfig>,
    pub(super) listings: Memo<String, Result<Arc<[LoadBalancer]>>>,
    pub(super) groups: Memo<String, Result<Arc<[AutoScalingGroup]>>>,
    /// By the load balancer's region and id.
    pub(super) listeners: Memo<(String, String), Result<Vec<Listener>>>,
    pub(super) health: Memo<(String, String), Result<Health>>,
    /// By the region and the names that were asked for.
    pub(super) metrics: Memo<(String, Vec<String>), Result<MetricsByName>>,
    pub(super) buckets: Memo<String, Result<Bucket>>,
    account: OnceCell<Result<Option<String>>>,
}

impl Aws {
    pub(crate) fn new(profile: Option<String>, timeout: Duration) -> Self {
        Self {
            login: Login::new(profile.clone(), timeout),
            profile,
            timeout,
            role_session: Memo::default(),
            settings: Memo::default(),
            listings: Memo::default(),
            groups: Memo::default(),
            listeners: Memo::default(),
            health: Memo::default(),
            metrics: Memo::default(),
            buckets: Memo::default(),
            account: OnceCell::new(),
        }
    }

    /// The region of the SDK's chain: the environment, the profile, then the instance.
    pub(crate) async fn default_region(&self) -> Result<String> {
        let region = self.settings(None).await.region().map(Region::to_string);
        region.ok_or_else(|| {
            Error::new(
                "AWS",
                "no region is set",
                "Pass --region, or set AWS_REGION.",
            )
            .with_kind(ErrorKind::NotSetUp)
        })
    }

    /// The account that the credentials belong to.
    pub(crate) async fn account(&self, region: &str) -> Result<Option<String>> {
        let ask = async {
            let client = sts_client(&self.logged_in(Some(region)).await);
            let identity = client.get_caller_identity().send().await;
            let failed = |error| AwsFailure::from(error).explain("AWS", "sts:GetCallerIdentity");
            Ok(identity.map_err(failed)?.account)
        };
        self.account.get_or_init(|| Box::pin(ask)).await.clone()
    }

    /// The account, if AWS has been asked for it already.
    pub(crate) fn known_account(&self) -> Option<&str> {
        self.account.get()?.as_ref().ok()?.as_deref()
    }

    /// For the state store. One at `S3_ENDPOINT` has keys of its own, and needs no AWS login.
    pub(super) async fn config(&self, region: Option<&str>) -> SdkConfig {
        if variable("S3_ENDPOINT").is_some() {
            self.settings(region).await
        } else {
            self.logged_in_as_user(region).await
        }
    }

    /// For all but the state store. Like kops, it assumes the role that `KOPS_AWS_ROLE_ARN` names.
    pub(super) async fn logged_in(&self, region: Option<&str>) -> SdkConfig {
        let config = self.logged_in_as_user(region).await;
        let Some(role) = kops_role() else {
            return config;
        };
        let assume = Box::pin(assume_role(&config, role));
        let session = self.role_session.get((), assume).await;
        let provide = move || ready(session.clone().map_err(CredentialsError::provider_error));
        let credentials = SharedCredentialsProvider::new(provide_credentials_fn(provide));
        config
            .into_builder()
            .credentials_provider(credentials)
            .build()
    }

    /// Logs in first, so that a slow login does not count against a request's timeout. If it
    /// fails, each request fails with its error.
    async fn logged_in_as_user(&self, region: Option<&str>) -> SdkConfig {
        let settings = self.settings(region).await;
        let _ = Box::pin(self.login.credentials(settings.region())).await;
        let credentials = SharedCredentialsProvider::new(self.login.clone());
        settings
            .into_builder()
            .credentials_provider(credentials)
            .build()
    }

    /// The SDK's settings, without the credentials.
    async fn settings(&self, region: Option<&str>) -> SdkConfig {
        let load = async {
            let retries = RetryConfig::standard()
                .with_max_attempts(ATTEMPTS)
                .with_initial_backoff(FIRST_BACKOFF);
            let profile = settings_profile(self.profile.as_deref());
            let mut loader = aws_config::defaults(BehaviorVersion::latest())
                .no_credentials()
                .http_client(LimitedClient::new(ca_bundle(&profile).await.as_deref()))
                .profile_name(profile)
                .identity_cache(IdentityCache::no_cache())
                .retry_config(retries)
                .timeout_config(
                    TimeoutConfig::builder()
                        .operation_timeout(self.timeout)
                        .build(),
                );
            if let Some(region) = region {
                loader = loader.region(Region::new(region.to_owned()));
            }
            loader.load().await
        };
        self.settings
            .get(region.map(str::to_owned), Box::pin(load))
            .await
    }
}

fn sts_client(config: &SdkConfig) -> aws_sdk_sts::Client {
    let config = aws_sdk_sts::config::Builder::from(config);
    aws_sdk_sts::Client::from_conf(config.interceptor(RequestLog).build())
}

async fn assume_role(config: &SdkConfig, role: String) -> Result<Credentials> {
    const SUBJECT: &str = "The role in KOPS_AWS_ROLE_ARN";
    let request = sts_client(config).assume_role().role_arn(role);
    let reply = request.role_session_name("kopsan").send().await;
    let reply =
        reply.map_err(|error| AwsFailure::from(error).explain(SUBJECT, "sts:AssumeRole"))?;
    let keys = reply.credentials.ok_or_else(|| {
        Error::new(
            SUBJECT,
            "STS gave no keys for it",
            "Check the endpoint of STS.",
        )
    })?;
    let (id, secret) = (keys.access_key_id, keys.secret_access_key);
    Ok(Credentials::new(
        id,
        secret,
        Some(keys.session_token),
        None,
        "role",
    ))
}
