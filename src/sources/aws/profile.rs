//! How the user logs in to AWS, by their profile, and what to tell them when that fails.

use std::env;

use aws_credential_types::provider::error::CredentialsError;
use aws_smithy_runtime_api::client::result::ConnectorError;

use super::failure::{CHECK_THE_NETWORK, cause_of_type};
use crate::support::error::{Error, ErrorKind, causes};
use crate::support::words::quoted;

/// A longer chain of `source_profile` is a loop, which the SDK reports.
const MAX_ROLES: usize = 16;

#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct AwsProfile {
    name: String,
    /// The profile that its roles are assumed from; without roles, itself.
    source: String,
    pub(super) method: Method,
    has_role: bool,
    has_mfa: bool,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub(super) enum Method {
    Sso,
    /// `aws login`.
    Console,
    /// `credential_process`, whose command may hold a secret.
    Process(String),
    /// The profile is in neither file.
    Undefined,
    /// Keys, a web identity, or the role of a container or an instance.
    #[default]
    Other,
}

impl AwsProfile {
    /// The one that `--profile` names, else the one that the SDK would use.
    pub(super) async fn selected(named: Option<&str>) -> Self {
        if named.is_none() && env::var_os("AWS_ACCESS_KEY_ID").is_some_and(|id| !id.is_empty()) {
            return Self::default();
        }
        let (files, variables, paths) = Default::default();
        let selected = named.map(|name| name.to_owned().into());
        let Ok(all) = aws_config::profile::load(&files, &variables, &paths, selected).await else {
            return Self::default();
        };
        let mut profile = Self {
            name: all.selected_profile().to_owned(),
            source: all.selected_profile().to_owned(),
            ..Self::default()
        };
        for _ in 0..MAX_ROLES {
            let Some(section) = all.get_profile(&profile.source) else {
                if named.is_some() || profile.source != "default" {
                    profile.method = Method::Undefined;
                }
                break;
            };
            let has = |key| section.get(key).is_some();
            profile.has_role |= has("role_arn");
            profile.has_mfa |= has("role_arn") && has("mfa_serial");
            if let Some(source) = section.get("source_profile")
                && has("role_arn")
                && source != profile.source
            {
                profile.source = source.to_owned();
                continue;
            }
            profile.method = match section.get("credential_process") {
                _ if has("sso_session") || has("sso_start_url") => Method::Sso,
                _ if has("login_session") => Method::Console,
                Some(command) => Method::Process(command.to_owned()),
                None => Method::Other,
            };
            break;
        }
        profile
    }

    pub(super) fn subject(&self) -> String {
        if self.name.is_empty() || (self.method == Method::Other && !self.has_role) {
            "AWS".to_owned()
        } else {
            format!("AWS profile {}", self.name)
        }
    }

    pub(super) fn explain(&self, error: &CredentialsError) -> Error {
        let fails = |kind, cause: &str, remedy: &str| {
            Error::new(self.subject(), cause, remedy).with_kind(kind)
        };
        let (name, source) = (quoted(&self.name), quoted(&self.source));
        let text = causes(error);
        let text = text.trim_start_matches("an error occurred while loading credentials: ");
        // The SDK keeps the types of these errors private, so AWS's codes are found in the text.
        let has_code = |codes: &[&str]| codes.iter().any(|code| text.contains(code));
        let is_role_refused = self.has_role && text.contains("(AccessDenied)");
        match (&self.method, error) {
            (Method::Undefined, _) => fails(
                ErrorKind::NotFound,
                &format!("no profile {source} is defined"),
                "`aws configure list-profiles` lists those that there are.",
            ),
            _ if cause_of_type::<ConnectorError>(error).is_some()
                || has_code(&[
                    "TooManyRequests",
                    "Throttling",
                    "InternalServer",
                    "ServiceUnavailable",
                ]) =>
            {
                fails(
                    ErrorKind::Unavailable,
                    &format!("could not log in: {text}"),
                    CHECK_THE_NETWORK,
                )
            }
            (_, CredentialsError::InvalidConfiguration(_)) => fails(
                ErrorKind::Invalid,
                text,
                "Correct the AWS configuration, or pass --profile.",
            ),
            (_, CredentialsError::CredentialsNotLoaded(_)) => fails(
                ErrorKind::NotFound,
                "no credentials were found",
                "Provide AWS credentials or --profile, or pass --no-aws.",
            ),
            _ if is_role_refused && self.has_mfa => fails(
                ErrorKind::LoginRequired,
                "its role needs an MFA code, which only the AWS CLI can ask for",
                &format!(
                    "Run eval \"$(aws configure export-credentials --profile {name} --format env)\", then kopsan without --profile"
                ),
            ),
            _ if is_role_refused => fails(
                ErrorKind::Denied,
                &format!("its role could not be assumed: {text}"),
                &format!(
                    "The credentials of profile {source} need sts:AssumeRole, and the role must trust them."
                ),
            ),
            (Method::Sso, _) if has_code(&["ForbiddenException", "ResourceNotFoundException"]) => {
                fails(
                    ErrorKind::Denied,
                    &format!("SSO refused its role: {text}"),
                    "Check sso_account_id and sso_role_name.",
                )
            }
            (Method::Sso, _) => fails(
                ErrorKind::LoginRequired,
                "the SSO session has expired",
                &format!("Log in to AWS: aws sso login --profile {source}"),
            ),
            (Method::Console, _) => fails(
                ErrorKind::LoginRequired,
                "the session has expired",
                &format!("Log in to AWS: aws login --profile {source}"),
            ),
            (Method::Process(_), _) => fails(
                ErrorKind::Denied,
                &format!("its credential_process failed: {text}"),
                &format!("Try it with: aws sts get-caller-identity --profile {name}"),
            ),
            (Method::Other, _) if has_code(&["ExpiredToken"]) => {
                super::failure::expired_keys(self.subject())
            }
            (Method::Other, _) => fails(
                ErrorKind::Denied,
                &format!("could not log in: {text}"),
                "Check the AWS credentials, or pass --profile.",
            ),
        }
    }
}
