//! How the user logs in to AWS, by their profile, and what to tell them when that fails.

use std::path::PathBuf;

use aws_config::profile::ProfileSet;
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_smithy_runtime_api::client::result::ConnectorError;

use super::environment::{CredentialSource, variable};
use super::failure::{cause_of_type, expired_keys, unreached_remedy};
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
    /// The profile has keys and no role. kops then uses the keys, whatever else the profile says.
    Keys(Credentials),
    Sso,
    /// `aws login`.
    Console,
    /// `credential_process`, whose command may hold a secret.
    Process(String),
    /// The profile is in neither file.
    Undefined,
    /// Keys in the environment or behind a role, a web identity, or the role of a container or an instance.
    #[default]
    Other,
}

impl AwsProfile {
    /// The profile that `chosen` logs in with. It is blank where the environment logs in.
    pub(super) async fn of(chosen: &CredentialSource) -> Self {
        let name = match chosen {
            CredentialSource::Keys(_) | CredentialSource::WebIdentity => return Self::default(),
            CredentialSource::Profile(name) => name,
            CredentialSource::Default => "default",
        };
        let Some(all) = read_profiles(name).await else {
            return Self::default();
        };
        let mut profile = Self {
            name: name.to_owned(),
            source: name.to_owned(),
            ..Self::default()
        };
        for _ in 0..MAX_ROLES {
            let Some(section) = all.get_profile(&profile.source) else {
                if matches!(chosen, CredentialSource::Profile(_)) || profile.has_role {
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
            let keys = section
                .get("aws_access_key_id")
                .zip(section.get("aws_secret_access_key"));
            profile.method = if let Some((id, secret)) = keys.filter(|_| !profile.has_role) {
                let token = section
                    .get("aws_session_token")
                    .or(section.get("aws_security_token"));
                Method::Keys(Credentials::new(
                    id,
                    secret,
                    token.map(str::to_owned),
                    None,
                    "profile",
                ))
            } else if has("sso_session") || has("sso_start_url") {
                Method::Sso
            } else if has("login_session") {
                Method::Console
            } else {
                let command = section.get("credential_process").map(str::to_owned);
                command.map_or(Method::Other, Method::Process)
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

    pub(super) fn undefined(&self) -> Error {
        Error::new(
            self.subject(),
            format!("no profile {} is defined", quoted(&self.source)),
            "`aws configure list-profiles` lists the profiles that are defined.",
        )
        .with_kind(ErrorKind::NotFound)
    }

    pub(super) fn explain(&self, error: &CredentialsError) -> Error {
        if let Some(own) = cause_of_type::<Error>(error) {
            return own.clone();
        }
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
            // What the program printed may hold a key, so only the AWS CLI is left to show it.
            (Method::Process(_), _) if text.contains("external process") => fails(
                ErrorKind::Denied,
                "its credential_process failed or gave no credentials, and its output is not shown",
                &format!("See why with: aws sts get-caller-identity --profile {name}"),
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
                    unreached_remedy(text),
                )
            }
            (_, CredentialsError::InvalidConfiguration(_)) => fails(
                ErrorKind::Invalid,
                text,
                "Correct the AWS configuration, or pass --profile.",
            ),
            (_, CredentialsError::CredentialsNotLoaded(_)) => fails(
                ErrorKind::NotSetUp,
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
            _ if has_code(&["ExpiredToken"]) => expired_keys(self.subject()),
            _ => fails(
                ErrorKind::Denied,
                &format!("could not log in: {text}"),
                "Check the AWS credentials, or pass --profile.",
            ),
        }
    }
}

/// The roots that AWS's certificates must verify against, where those are not the system's.
pub(super) async fn ca_bundle(profile: &str) -> Option<PathBuf> {
    match variable("AWS_CA_BUNDLE") {
        Some(path) => Some(path.into()),
        None => Some(read_profiles(profile).await?.get("ca_bundle")?.into()),
    }
}

/// `None` if a file cannot be parsed, which the SDK reports when it logs in.
async fn read_profiles(selected: &str) -> Option<ProfileSet> {
    let (files, variables, paths) = Default::default();
    let selected = Some(selected.to_owned().into());
    aws_config::profile::load(&files, &variables, &paths, selected)
        .await
        .ok()
}
