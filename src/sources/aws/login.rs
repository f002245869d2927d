//! Loads AWS credentials once, and shares them between all clients and regions.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use aws_config::default_provider::credentials::DefaultCredentialsChain;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::web_identity_token::WebIdentityTokenCredentialsProvider;
use aws_config::{BehaviorVersion, Region};
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{self, ProvideCredentials, future};
use tokio::sync::Mutex;

use super::environment::{CredentialSource, settings_profile};
use super::failure::CHECK_THE_NETWORK;
use super::http_client::LimitedClient;
use super::profile::{AwsProfile, Method, ca_bundle};
use crate::support::error::{Error, ErrorKind, Result};

/// Where a role is assumed when nothing names a region.
const FALLBACK_REGION: Region = Region::from_static("us-east-1");
/// A login can be a token refresh, then SSO, then a role.
const NETWORK_STEPS: u32 = 3;
/// A `credential_process` may be waiting for a person.
const PROCESS_LIMIT: Duration = Duration::from_secs(5 * 60);
/// Credentials are loaded again this long before they expire, and no more often than this.
const MARGIN: Duration = Duration::from_secs(30);
/// The SDK's lifetime for credentials that state none.
const DEFAULT_LIFETIME: Duration = Duration::from_secs(15 * 60);

/// What a `credential_process` gave. It outlives a [`Login`], since `fix` and `--wait` look at a
/// cluster several times and a person should be asked once.
static FROM_PROCESS: Mutex<Option<(AwsProfile, Loaded)>> = Mutex::const_new(None);

#[derive(Clone)]
pub(super) struct Login {
    /// `--profile`.
    profile: Option<String>,
    timeout: Duration,
    loaded: Arc<Mutex<Option<Loaded>>>,
}

#[derive(Clone)]
struct Loaded {
    result: Result<Credentials>,
    region: Region,
    at: SystemTime,
}

impl Login {
    pub(super) fn new(profile: Option<String>, timeout: Duration) -> Self {
        Self {
            profile,
            timeout,
            loaded: Arc::default(),
        }
    }

    /// The first caller's `region` is where roles are assumed.
    pub(super) async fn credentials(&self, region: Option<&Region>) -> Result<Credentials> {
        let mut loaded = self.loaded.lock().await;
        let region = match &*loaded {
            Some(loaded) if loaded.is_current() => return loaded.result.clone(),
            Some(loaded) => loaded.region.clone(),
            None => region.cloned().unwrap_or(FALLBACK_REGION),
        };
        let profile = AwsProfile::of(&self.source()).await;
        let fresh = match profile.method {
            Method::Process(_) => self.load_from_process(profile, region).await,
            _ => {
                self.load(&profile, region, self.timeout * NETWORK_STEPS)
                    .await
            }
        };
        loaded.insert(fresh).result.clone()
    }

    async fn load_from_process(&self, profile: AwsProfile, region: Region) -> Loaded {
        let mut last = FROM_PROCESS.lock().await;
        if let Some((last_profile, loaded)) = &*last
            && *last_profile == profile
            && loaded.result.is_ok()
            && loaded.is_current()
        {
            return loaded.clone();
        }
        let loaded = self.load(&profile, region, PROCESS_LIMIT).await;
        *last = Some((profile, loaded.clone()));
        loaded
    }

    async fn load(&self, profile: &AwsProfile, region: Region, limit: Duration) -> Loaded {
        let started = Instant::now();
        let log_in = async {
            match &profile.method {
                Method::Undefined => Err(profile.undefined()),
                Method::Keys(keys) => Ok(keys.clone()),
                Method::Sso | Method::Console | Method::Process(_) | Method::Other => {
                    let loaded = Box::pin(self.ask_the_sdk(&region)).await;
                    loaded.map_err(|error| profile.explain(&error))
                }
            }
        };
        let result = match tokio::time::timeout(limit, log_in).await {
            Ok(result) => result,
            Err(_) => {
                let cause = format!(
                    "the login timed out after {}",
                    humantime::format_duration(limit)
                );
                let remedy = match profile.method {
                    Method::Process(_) => "Check what its credential_process is waiting for.",
                    _ => CHECK_THE_NETWORK,
                };
                Err(Error::new(profile.subject(), cause, remedy).with_kind(ErrorKind::TimedOut))
            }
        };
        let outcome = if result.is_ok() { "loaded" } else { "failed" };
        tracing::info!(elapsed = ?started.elapsed(), "credentials for {}: {outcome}", profile.subject());
        Loaded {
            result,
            region,
            at: SystemTime::now(),
        }
    }

    fn source(&self) -> CredentialSource {
        CredentialSource::chosen(self.profile.as_deref())
    }

    async fn ask_the_sdk(&self, region: &Region) -> provider::Result {
        if let CredentialSource::Keys(keys) = self.source() {
            return Ok(keys);
        }
        let name = settings_profile(self.profile.as_deref());
        let config = ProviderConfig::default()
            .with_http_client(LimitedClient::new(ca_bundle(&name).await.as_deref()))
            .with_behavior_version(Some(BehaviorVersion::latest()))
            .with_region(Some(region.clone()));
        if let CredentialSource::WebIdentity = self.source() {
            let provider = WebIdentityTokenCredentialsProvider::builder().configure(&config);
            return provider.build().provide_credentials().await;
        }
        // The SDK's chain would prefer keys in the environment to the flag.
        if self.profile.is_some() {
            let provider = ProfileFileCredentialsProvider::builder()
                .configure(&config)
                .profile_name(name);
            return provider.build().provide_credentials().await;
        }
        let chain = DefaultCredentialsChain::builder()
            .configure(config)
            .profile_name(&name)
            .region(region.clone());
        chain.build().await.provide_credentials().await
    }
}

impl Loaded {
    fn is_current(&self) -> bool {
        let expiry = self.result.as_ref().ok().and_then(Credentials::expiry);
        let now = SystemTime::now();
        now < self.at + MARGIN || now + MARGIN < expiry.unwrap_or(self.at + DEFAULT_LIFETIME)
    }
}

impl ProvideCredentials for Login {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::new(async {
            self.credentials(None)
                .await
                .map_err(CredentialsError::provider_error)
        })
    }
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Login").finish_non_exhaustive()
    }
}
