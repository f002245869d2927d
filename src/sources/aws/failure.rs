//! What a failed AWS call means.

use std::fmt::Display;

use aws_runtime::retries::classifiers::THROTTLING_ERRORS;
use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};

use crate::support::error::{Error, ErrorKind, causes};

pub(super) const CHECK_THE_NETWORK: &str =
    "Check the network and the region, or allow more time with --timeout.";
/// How Classic load balancing throttles, which the SDK does not know.
pub(super) const DEPENDENCY_THROTTLE: &str = "DependencyThrottle";

/// A failed call, without the SDK's type for each operation.
#[derive(Debug)]
pub(super) struct AwsFailure {
    pub(super) code: String,
    pub(super) status: Option<u16>,
    text: String,
    is_timeout: bool,
    /// kopsan's own error: there were no credentials, or the reply was too large.
    own: Option<Box<Error>>,
}

impl<E> From<SdkError<E>> for AwsFailure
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
            is_timeout: match &error {
                SdkError::DispatchFailure(failure) => failure.is_timeout(),
                other => matches!(other, SdkError::TimeoutError(_)),
            },
            own: cause_of_type::<Error>(&error).cloned().map(Box::new),
        }
    }
}

impl AwsFailure {
    fn is_throttling(&self) -> bool {
        THROTTLING_ERRORS.contains(&self.code.as_str())
            || self.code == DEPENDENCY_THROTTLE
            || self.status == Some(429)
    }

    /// `action` is the IAM action that was attempted.
    pub(super) fn explain(&self, subject: impl Display, action: &str) -> Error {
        if let Some(error) = &self.own {
            return (**error).clone();
        }
        let denied = format!("Access was denied: these credentials need {action}.");
        let (kind, remedy) = match (self.code.as_str(), self.status) {
            ("ExpiredToken" | "ExpiredTokenException" | "TokenRefreshRequired", _) => {
                return expired_keys(subject);
            }
            ("NoSuchBucket", _) => (
                ErrorKind::NotFound,
                "The bucket does not exist: check --state or KOPS_STATE_STORE.",
            ),
            ("LoadBalancerNotFound" | "TargetGroupNotFound", _) => (
                ErrorKind::NotFound,
                "The load balancer has just been deleted. Run kopsan again.",
            ),
            ("RequestTimeTooSkewed" | "RequestExpired", _) => {
                (ErrorKind::Invalid, "Correct this machine's clock.")
            }
            (
                "InvalidClientTokenId"
                | "InvalidAccessKeyId"
                | "InvalidToken"
                | "SignatureDoesNotMatch"
                | "InvalidSignatureException"
                | "UnrecognizedClientException",
                _,
            ) => (
                ErrorKind::Denied,
                "AWS does not accept these credentials: check them, or pass --profile.",
            ),
            _ if self.is_throttling() => (
                ErrorKind::Unavailable,
                "AWS is throttling this account: run again in a minute.",
            ),
            ("AccessDenied" | "AccessDeniedException", _) | (_, Some(401 | 403)) => {
                (ErrorKind::Denied, denied.as_str())
            }
            _ if self.is_timeout => (ErrorKind::TimedOut, CHECK_THE_NETWORK),
            ("RequestTimeout", _) | (_, Some(408)) => (ErrorKind::TimedOut, CHECK_THE_NETWORK),
            (_, Some(404)) => (ErrorKind::NotFound, "Check the name and the region."),
            (_, Some(409 | 412)) => (ErrorKind::Conflict, "Run again."),
            (_, Some(300..=499 | 501)) => {
                (ErrorKind::Invalid, "Check the region and the endpoint.")
            }
            _ => (ErrorKind::Unavailable, unreached_remedy(&self.text)),
        };
        Error::new(subject, format!("{action} failed: {}", self.text), remedy)
            .with_kind(kind)
            .in_call(action)
    }
}

/// The way out where no answer came, by the words of the HTTP client's error.
pub(super) fn unreached_remedy(text: &str) -> &'static str {
    if text.contains("invalid peer certificate") {
        "If a proxy or a private CA signs that certificate, set AWS_CA_BUNDLE to the CA's file. \
         Like kops, kopsan does not read REQUESTS_CA_BUNDLE."
    } else {
        CHECK_THE_NETWORK
    }
}

/// Temporary keys that were exported or saved do not say how they were obtained.
pub(super) fn expired_keys(subject: impl Display) -> Error {
    let remedy = "The temporary AWS keys have expired: renew them, and check with aws sts get-caller-identity";
    Error::new(subject, "ExpiredToken", remedy).with_kind(ErrorKind::LoginRequired)
}

/// The first of an error's causes that is a `T`.
pub(super) fn cause_of_type<'a, T: std::error::Error + 'static>(
    error: &'a (dyn std::error::Error + 'static),
) -> Option<&'a T> {
    std::iter::successors(Some(error), |error| error.source())
        .find_map(|cause| cause.downcast_ref())
}
