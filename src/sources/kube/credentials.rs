//! Which of a kubeconfig user's credentials may be sent to ask the API.
//!
//! The kubeconfig may be someone else's. So without `--login` nothing is run, and no file's content
//! is sent but a client certificate.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::Config;
use serde_json::{Value, json};

use super::access::{config_of, in_cluster, load_credentials};
use super::plugin::TRY_KUBECTL;
use crate::model::{Address, Origin, SecretForm};
use crate::pki::pem_of;
use crate::sources::kubeconfig::{Entry, Kubeconfig};
use crate::support::error::{Error, Result};

/// The keys of a user that name no file and no program.
const INLINE: [&str; 7] = [
    "client-certificate-data",
    "client-key-data",
    "token",
    "as",
    "as-uid",
    "as-groups",
    "as-user-extra",
];
const CERTIFICATE_FILES: [&str; 2] = ["client-certificate", "client-key"];
const BY_LOGIN: [&str; 2] = ["tokenFile", "exec"];

/// Credentials that have been chosen, and not yet loaded. They are secret, so this has no `Debug`.
pub(crate) enum Credentials {
    ServiceAccount,
    User {
        context: String,
        settings: Value,
        /// The cluster's, which an exec plugin may ask for.
        extensions: Value,
    },
}

/// Why a user's credentials are not sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unsent {
    NeedsLogin,
    Unusable,
}

impl Credentials {
    /// The credentials of a context that leads to `entry`.
    pub(crate) fn of(
        kubeconfig: &Kubeconfig,
        entry: &Entry,
        context: &str,
        may_log_in: bool,
    ) -> Result<Self, Unsent> {
        let [cluster, user] = kubeconfig.minified(context).ok_or(Unsent::Unusable)?;
        let is_local = match &entry.origin {
            // The kubeconfig made from an Argo CD Secret has only stand-ins for the credentials.
            Some(Origin::Secret(secret)) if secret.form == SecretForm::ArgoCd => {
                return Err(Unsent::Unusable);
            }
            origin => !matches!(origin, Some(Origin::Secret(_))),
        };
        let mut allowed = INLINE.to_vec();
        allowed.extend(CERTIFICATE_FILES.iter().filter(|_| is_local));
        allowed.extend(BY_LOGIN.iter().filter(|_| is_local && may_log_in));
        let has = |key: &str| !user[key].is_null();
        let sends = |key: &str| has(key) && allowed.contains(&key);
        let keys = ["client-certificate-data", "client-certificate", "token"];
        // kubectl prefers these two to a token, which may therefore be out of date.
        let is_outranked = has("auth-provider") || (has("tokenFile") && !sends("tokenFile"));
        if is_outranked || !keys.into_iter().chain(BY_LOGIN).any(sends) {
            return Err(
                match is_local && !may_log_in && BY_LOGIN.into_iter().any(has) {
                    true => Unsent::NeedsLogin,
                    false => Unsent::Unusable,
                },
            );
        }
        let kept = allowed.iter().filter(|key| has(key));
        Ok(Self::User {
            context: context.to_owned(),
            settings: kept.map(|key| (*key, user[*key].clone())).collect(),
            extensions: cluster["extensions"].clone(),
        })
    }

    /// Reads the files and runs the plugin. The result is for requests to `entry` at `server`.
    pub(super) async fn load(
        self,
        entry: &Entry,
        server: &Address,
        timeout: Duration,
    ) -> Result<Config> {
        let unusable = |cause| Error::new("the kubeconfig", cause, TRY_KUBECTL);
        let mut config = match self {
            Self::ServiceAccount => in_cluster()?,
            Self::User {
                context,
                settings,
                extensions,
            } => {
                let own = entry.server.as_ref().filter(|own| own.address == *server);
                let cluster = json!({
                    "server": server.url() + own.map_or("", |own| &own.path),
                    "certificate-authority-data": BASE64_STANDARD.encode(pem_of(&entry.cas)),
                    "extensions": extensions,
                });
                config_of(&context, cluster, settings)
                    .await
                    .map_err(unusable)?
            }
        };
        load_credentials(&mut config, timeout).await?;
        // The connector verifies the server, by Go's rules.
        (config.root_cert, config.root_cert_file) = (Some(Vec::new()), None);
        Ok(config)
    }
}
