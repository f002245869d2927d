//! Builds clients for the Kubernetes API. Credentials go only to a peer that is verified.

use std::fmt::Display;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};
use serde::{Deserialize, Serialize};

use super::plugin;
use crate::model::{Address, Endpoint};
use crate::pki::Certificate;
use crate::support::error::{Error, ErrorKind, Result, causes};
use crate::support::files::{Encoding, Input, Limit};
use crate::support::words::without_password;

/// How an API server is reached.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "by", rename_all = "kebab-case")]
pub(crate) enum Access {
    ServiceAccount,
    Kubeconfig {
        files: Vec<PathBuf>,
        context: Option<String>,
    },
}

impl Access {
    pub(super) async fn config(&self) -> Result<Config> {
        let Self::Kubeconfig { files, context } = self else {
            return in_cluster();
        };
        let mut merged = Kubeconfig::default();
        for file in files {
            // The parser's message would quote the file, credentials and all.
            let unusable = |_| {
                Error::new(
                    file.display(),
                    "the Kubernetes client cannot load it",
                    "Check it with `kubectl config view`.",
                )
            };
            let input = Input::file(file);
            let next = if input.is_stream() {
                Kubeconfig::from_yaml(&Encoding::decode(input.read(Limit::KUBECONFIG)?, &input)?.0)
            } else {
                Kubeconfig::read_from(file)
            };
            merged = next.and_then(|next| merged.merge(next)).map_err(unusable)?;
        }
        let options = KubeConfigOptions {
            context: context.clone(),
            ..KubeConfigOptions::default()
        };
        Config::from_custom_kubeconfig(merged, &options)
            .await
            .map_err(|error| {
                Error::new(
                    "the kubeconfig",
                    config_problem(&error),
                    "Name one that reaches the API with --kubeconfig and --context.",
                )
            })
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

fn in_cluster() -> Result<Config> {
    Config::incluster().map_err(|error| outside_a_pod(causes(&error)))
}

fn outside_a_pod(cause: String) -> Error {
    Error::new(
        "the pod's service account",
        cause,
        "Run in a pod that mounts its token, or pass --kubeconfig.",
    )
}

pub(super) async fn client(mut config: Config, timeout: Duration) -> Result<Client> {
    let server = without_password(&config.cluster_url.to_string());
    if config.accept_invalid_certs || config.cluster_url.scheme_str() != Some("https") {
        let remedy = "Give that kubeconfig an https:// server and its CA.";
        return Err(Error::new(
            server,
            "is not verified, so no credentials were sent to it",
            remedy,
        ));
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
        let cause = "has a line break or another control character";
        return Err(Error::new(
            "the kubeconfig's token",
            cause,
            plugin::TRY_KUBECTL,
        ));
    }
    Client::try_from(config).map_err(|error| explain(server, &error))
}

/// One request, within the time limit.
pub(super) async fn call<T>(
    subject: impl Display,
    timeout: Duration,
    request: impl Future<Output = kube::Result<T>>,
) -> Result<T> {
    let start = Instant::now();
    let result = match tokio::time::timeout(timeout, request).await {
        Ok(result) => result.map_err(|error| explain(&subject, &error)),
        Err(_) => {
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
fn explain(subject: impl Display, error: &kube::Error) -> Error {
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
