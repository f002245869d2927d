//! Builds clients for the Kubernetes API. Credentials go only to a peer that is verified.

use std::fmt::Display;
use std::path::Path;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::config::{KubeConfigOptions, KubeconfigError};
use kube::{Client, Config};
use serde_json::{Value, json};

use super::plugin;
use crate::model::{Access, Address, Endpoint, Host, VerifiedAccess};
use crate::pki::{Certificate, pem_of};
use crate::sources::kubeconfig::Kubeconfig;
use crate::sources::probe::within;
use crate::support::error::{Error, ErrorKind, Result, causes};
use crate::support::files::{Input, Limit};
use crate::support::words::without_password;

/// An address where a handshake has verified against the cluster's CAs, and by which name.
pub(crate) struct Verified {
    pub(crate) address: Address,
    pub(crate) name: Host,
    pub(crate) cas: Vec<Certificate>,
}

/// Two clients with one login.
pub(super) struct Clients {
    /// This client repeats a request after 429, 503 or 504.
    pub(super) reads: Client,
    /// This client repeats nothing. A write that was answered with 504 may have been stored, and its
    /// repetition would then be refused as if someone else had written.
    pub(super) writes: Client,
}

impl Access {
    pub(super) async fn clients(&self, timeout: Duration) -> Result<Clients> {
        clients(self.config(|_| ()).await?, timeout).await
    }

    /// `adjust` may change the kubeconfig's `cluster` mapping before it is used.
    async fn config(&self, adjust: impl FnOnce(&mut Value)) -> Result<Config> {
        let Self::Kubeconfig { files, context } = self else {
            return in_cluster();
        };
        let unusable = |cause: String| {
            let remedy = "Name one that reaches the API with --kubeconfig and --context.";
            Error::new("the kubeconfig", cause, remedy)
        };
        let kubeconfig = Kubeconfig::read(&Vec::from_iter(files.iter().cloned().map(Input::File)))?;
        let context = context.as_deref().or(kubeconfig.current_context());
        let context = context.ok_or_else(|| unusable("it has no current context".to_owned()))?;
        let [mut cluster, user] = (kubeconfig.minified(context))
            .ok_or_else(|| unusable(format!("it has no context {context:?}")))?;
        adjust(&mut cluster);
        config_of(context, cluster, user).await.map_err(unusable)
    }
}

/// `cluster` and `user` are those mappings of a kubeconfig.
pub(super) async fn config_of(
    context: &str,
    cluster: Value,
    user: Value,
) -> Result<Config, String> {
    let minified = json!({
        "clusters": [{"name": context, "cluster": cluster}],
        "users": [{"name": context, "user": user}],
        "contexts": [{"name": context, "context": {"cluster": context, "user": context}}],
        "current-context": context,
    });
    // The parser's message would quote a value, which may be a credential.
    let minified = serde_json::from_value(minified).map_err(|_| {
        format!("the cluster or the user of context {context:?} has a value of the wrong type")
    })?;
    let config = Config::from_custom_kubeconfig(minified, &KubeConfigOptions::default()).await;
    config.map_err(|error| config_problem(&error))
}

impl VerifiedAccess {
    pub(crate) fn new(access: Access, server: &Verified) -> Self {
        Self {
            access,
            server: server.address.url(),
            tls_server_name: server.name.to_string(),
            certificate_authority: pem_of(&server.cas),
        }
    }

    pub(super) async fn clients(&self, timeout: Duration) -> Result<Clients> {
        // The entry's own server, CA and insecure-skip-tls-verify are all left out.
        let repair = |cluster: &mut Value| {
            *cluster = json!({
                "server": self.server,
                "tls-server-name": self.tls_server_name,
                "certificate-authority-data": BASE64_STANDARD.encode(&self.certificate_authority),
                "proxy-url": cluster["proxy-url"],
                "extensions": cluster["extensions"],
            });
        };
        let mut config = self.access.config(repair).await?;
        if self.access == Access::ServiceAccount {
            let cas = Certificate::all_in(self.certificate_authority.as_bytes());
            let invalid = |error| {
                Error::new(
                    &self.server,
                    error,
                    "Name the API's address with --endpoint.",
                )
            };
            config.cluster_url = self.server.parse().map_err(invalid)?;
            config.tls_server_name = Some(self.tls_server_name.clone());
            config.root_cert = Some(cas.iter().map(|ca| ca.der.clone()).collect());
            config.root_cert_file = None;
        }
        clients(config, timeout).await
    }
}

/// The library's message would quote a path, which may be a key that was put in the wrong field.
fn config_problem(error: &KubeconfigError) -> String {
    match error {
        KubeconfigError::LoadCertificateAuthority(_) => {
            "its certificate authority cannot be read".to_owned()
        }
        KubeconfigError::LoadClientCertificate(_) => {
            "its client certificate cannot be read".to_owned()
        }
        KubeconfigError::LoadClientKey(_) => "its client key cannot be read".to_owned(),
        other => other.to_string(),
    }
}

/// The API's address and CA, as every pod is given them.
pub(crate) fn service_account() -> Result<(Address, Vec<Certificate>)> {
    let config = in_cluster()?;
    let endpoint: Endpoint = config
        .cluster_url
        .to_string()
        .parse()
        .map_err(outside_a_pod)?;
    let cas = config
        .root_cert
        .iter()
        .flatten()
        .filter_map(|der| Certificate::from_der(der).ok());
    Ok((endpoint.address(), cas.collect()))
}

pub(super) fn in_cluster() -> Result<Config> {
    Config::incluster().map_err(|error| outside_a_pod(causes(&error)))
}

fn outside_a_pod(cause: String) -> Error {
    Error::new(
        "the pod's service account",
        cause,
        "Run in a pod that mounts its token, or pass --kubeconfig.",
    )
}

async fn clients(mut config: Config, timeout: Duration) -> Result<Clients> {
    let server = without_password(&config.cluster_url.to_string());
    if config.accept_invalid_certs || config.cluster_url.scheme_str() != Some("https") {
        let remedy = "Give that kubeconfig an https:// server and its CA.";
        return Err(Error::new(
            server,
            "this server is not verified, so no credentials were sent to it",
            remedy,
        ));
    }
    load_credentials(&mut config, timeout).await?;
    let client = |default_retry| {
        let mut config = config.clone();
        config.default_retry = default_retry;
        Client::try_from(config).map_err(|error| explain(&server, &error))
    };
    Ok(Clients {
        reads: client(true)?,
        writes: client(false)?,
    })
}

/// Reads the token file and runs the exec plugin, where the user has one.
pub(super) async fn load_credentials(config: &mut Config, timeout: Duration) -> Result<()> {
    // kubectl trims what is in a token file, and the client would send its line break. A path
    // that leads nowhere may be the token itself, so it must not reach the log of files read.
    if let Some(file) = &config.auth_info.token_file
        && Path::new(file).is_file()
        && let Ok(token) = Input::File(file.into()).read_secret(Limit::SMALL)
    {
        config.auth_info.token = Some(String::from_utf8_lossy(&token).trim().into());
        config.auth_info.token_file = None;
    }
    plugin::log_in(&mut config.auth_info, timeout).await?;
    // The client panics on such a token.
    let user = serde_json::to_value(&config.auth_info).unwrap_or_default();
    let tokens = [
        &user["token"],
        &user["auth-provider"]["config"]["id-token"],
        &user["auth-provider"]["config"]["access-token"],
    ];
    if tokens
        .iter()
        .filter_map(|token| token.as_str())
        .any(|token| token.contains(char::is_control))
    {
        let cause = "it has a line break or another control character";
        return Err(Error::new(
            "the kubeconfig's token",
            cause,
            plugin::TRY_KUBECTL,
        ));
    }
    Ok(())
}

/// One request, within the time limit.
pub(super) async fn call<T>(
    subject: impl Display,
    timeout: Duration,
    request: impl Future<Output = kube::Result<T>>,
) -> Result<T> {
    let start = Instant::now();
    let result = match within(timeout, request).await {
        Some(result) => result.map_err(|error| explain(&subject, &error)),
        None => {
            let remedy = "Check the network, or raise --timeout.";
            Err(Error::new(&subject, "the Kubernetes API timed out", remedy)
                .with_kind(ErrorKind::TimedOut))
        }
    };
    let outcome = result.as_ref().map_or_else(|error| &*error.cause, |_| "ok");
    tracing::info!(%subject, result = outcome, elapsed = ?start.elapsed(), "Kubernetes request");
    result
}

/// An error that is not transient shows that the request was not carried out.
pub(super) fn explain(subject: impl Display, error: &kube::Error) -> Error {
    match error {
        kube::Error::Api(status) if status.code == 409 => Error::stale(subject),
        kube::Error::Api(status) => {
            let (kind, remedy) = match status.code {
                401 | 403 => (
                    ErrorKind::Denied,
                    "Check the credentials and their RBAC rules.",
                ),
                404 => (ErrorKind::NotFound, "Check its name."),
                408 | 429 | 500.. => (ErrorKind::Unavailable, "Run again."),
                _ => (ErrorKind::Invalid, "Correct that and run again."),
            };
            let cause = format!(
                "the Kubernetes API answered {}: {}",
                status.code, status.message
            );
            Error::new(subject, cause, remedy).with_kind(kind)
        }
        // These messages would quote a token, a path that may be a key, or the Secret itself.
        kube::Error::Auth(_) | kube::Error::RustlsTls(_) => {
            let cause = "the kubeconfig's credentials cannot be loaded";
            Error::new(subject, cause, plugin::TRY_KUBECTL).with_kind(ErrorKind::Denied)
        }
        kube::Error::InferKubeconfig(error) => {
            Error::new("the kubeconfig", config_problem(error), plugin::TRY_KUBECTL)
        }
        kube::Error::SerdeError(_) => {
            let cause = "the Kubernetes API's answer cannot be parsed";
            Error::new(subject, cause, "Check the server's address.")
                .with_kind(ErrorKind::Unavailable)
        }
        other => {
            let remedy = "Check that the Kubernetes API can be reached.";
            Error::new(subject, causes(other), remedy).with_kind(ErrorKind::Unavailable)
        }
    }
}
