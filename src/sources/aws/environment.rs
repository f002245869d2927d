//! The variables that choose an AWS account, read in the order in which kops reads them.
//!
//! kops uses AWS's SDK for Go. The SDK for Rust knows fewer variables and ranks them differently,
//! so left to itself it can log in to another account than kops does.

use std::env;

use aws_credential_types::Credentials;

use crate::support::words::is_content;

/// Where the credentials come from.
pub(super) enum CredentialSource {
    Keys(Credentials),
    /// `AWS_WEB_IDENTITY_TOKEN_FILE` and `AWS_ROLE_ARN`.
    WebIdentity,
    Profile(String),
    /// The profile `default`, or else the role of the container or the instance.
    Default,
}

impl CredentialSource {
    /// `flag` is `--profile`, which wins over every variable, as it does in the AWS CLI.
    pub(super) fn chosen(flag: Option<&str>) -> Self {
        let web_identity = || variable("AWS_WEB_IDENTITY_TOKEN_FILE").map(|_| Self::WebIdentity);
        flag.map(|name| Self::Profile(name.to_owned()))
            .or_else(|| keys().map(Self::Keys))
            .or_else(web_identity)
            .or_else(|| named_profile(None).map(Self::Profile))
            .unwrap_or(Self::Default)
    }
}

/// The profile that supplies the credentials, if `flag` or a variable names one.
pub(crate) fn profile_in_effect(flag: Option<&str>) -> Option<String> {
    match CredentialSource::chosen(flag) {
        CredentialSource::Profile(name) => Some(name).filter(|name| !is_content(name)),
        CredentialSource::Keys(_) | CredentialSource::WebIdentity | CredentialSource::Default => {
            None
        }
    }
}

/// The profile that supplies the region, the endpoints and the CA bundle, whoever logs in.
pub(super) fn settings_profile(flag: Option<&str>) -> String {
    named_profile(flag).unwrap_or_else(|| "default".to_owned())
}

/// The role that kops assumes for all of AWS except the state store.
pub(super) fn kops_role() -> Option<String> {
    variable("KOPS_AWS_ROLE_ARN")
}

/// A variable that is blank counts as one that is not set.
pub(super) fn variable(name: &str) -> Option<String> {
    env::var(name)
        .ok()
        .map(|value| value.trim().to_owned())
        .filter(|value| !value.is_empty())
}

fn named_profile(flag: Option<&str>) -> Option<String> {
    flag.map(str::to_owned)
        .or_else(|| either("AWS_PROFILE", "AWS_DEFAULT_PROFILE"))
}

fn keys() -> Option<Credentials> {
    let id = either("AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY")?;
    let secret = either("AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY")?;
    let token = either("AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN");
    Some(Credentials::new(id, secret, token, None, "environment"))
}

fn either(name: &str, older_name: &str) -> Option<String> {
    variable(name).or_else(|| variable(older_name))
}
