//! What a failed AWS call means, and which failures are worth waiting out.

use std::fmt::Display;
use std::time::Duration;

use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};

use crate::error::{Error, ErrorKind, causes};

/// A failed call, without the SDK's type for each operation.
#[derive(Debug)]
pub(super) struct Failure {
    pub(super) code: String,
    pub(super) status: Option<u16>,
    text: String,
}

impl<E> From<SdkError<E>> for Failure
where
    E: ProvideErrorMetadata + std::error::Error + 'static,
{
    fn from(error: SdkError<E>) -> Self {
        let status = error
            .raw_response()
            .map(|response| response.status().as_u16());
        let text = match (error.code(), &error) {
            (Some(code), _) => format!("{code}: {}", error.message().unwrap_or("no message")),
            (None, SdkError::TimeoutError(_)) => "timed out".to_owned(),
            (None, SdkError::ServiceError(_)) => format!("HTTP {}", status.unwrap_or_default()),
            (None, _) => causes(&error),
        };
        Self {
            code: error.code().unwrap_or_default().to_owned(),
            status,
            text,
        }
    }
}

impl Failure {
    fn is_throttling(&self) -> bool {
        self.code.contains("Throttl") || matches!(&*self.code, "RequestLimitExceeded" | "SlowDown")
    }

    /// `action` is the IAM action that was attempted.
    pub(super) fn explain(&self, subject: impl Display, action: &str) -> Error {
        let text = self.text.to_ascii_lowercase();
        let says = |words: &[&str]| words.iter().any(|word| text.contains(word));
        let (kind, remedy) = if self.code == "NoSuchBucket" {
            (
                ErrorKind::NotFound,
                "The bucket does not exist: check --state or KOPS_STATE_STORE.".to_owned(),
            )
        } else if says(&["expired", "sso"]) && !says(&["not authorized"]) {
            (
                ErrorKind::LoginRequired,
                "The AWS credentials have expired: renew them (aws sso login).".to_owned(),
            )
        } else if says(&[
            "invalidclienttokenid",
            "invalidaccesskeyid",
            "signaturedoesnotmatch",
        ]) {
            (
                ErrorKind::Denied,
                "AWS does not accept these credentials: check them, or pass --profile.".to_owned(),
            )
        } else if says(&["accessdenied", "unauthorized"]) || self.status == Some(403) {
            (
                ErrorKind::Denied,
                format!("Access was denied: these credentials need {action}."),
            )
        } else if self.status.is_none() && says(&["credential", "auth scheme", "profile"]) {
            (
                ErrorKind::NotFound,
                "Provide AWS credentials or --profile, or pass --no-aws.".to_owned(),
            )
        } else if self.is_throttling() {
            (
                ErrorKind::Unavailable,
                "AWS is throttling this account: run again in a minute.".to_owned(),
            )
        } else {
            let kind = if says(&["timed out"]) {
                ErrorKind::TimedOut
            } else {
                ErrorKind::Unavailable
            };
            (
                kind,
                "Check the network and the region, or allow more time with --timeout.".to_owned(),
            )
        };
        Error::new(subject, format!("{action} failed: {}", self.text), remedy).with_kind(kind)
    }
}

/// Repeats a throttled call for about six seconds. The SDK gives up after three quick attempts,
/// and does not know Classic's `DependencyThrottle`.
pub(super) async fn patiently<T, E, F>(call: impl Fn() -> F) -> Result<T, Failure>
where
    F: Future<Output = Result<T, E>>,
    E: Into<Failure>,
{
    let mut pauses = (0..5).map(|round| Duration::from_millis(200 << round));
    loop {
        match (Box::pin(call()).await.map_err(Into::into), pauses.next()) {
            (Err(failure), Some(pause)) if failure.is_throttling() => {
                tokio::time::sleep(pause).await
            }
            (result, _) => return result,
        }
    }
}
