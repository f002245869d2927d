//! Builds clients for the Kubernetes API. Credentials go only to a peer that is verified.

use std::fmt::Display;
use std::path::PathBuf;
use std::time::Duration;

use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, causes};
use crate::model::{Address, Endpoint};
use crate::pki::Certificate;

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
            merged = Kubeconfig::read_from(file)
                .and_then(|next| merged.merge(next))
                .map_err(unusable)?;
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
                    error,
                    "Name one that reaches the API with --kubeconfig and --context.",
                )
            })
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

pub(super) fn client(config: Config) -> Result<Client> {
    let server = config.cluster_url.to_string();
    if config.accept_invalid_certs || config.cluster_url.scheme_str() != Some("https") {
        let remedy = "Give that kubeconfig an https:// server and its CA.";
        return Err(Error::new(
            server,
            "is not verified, so no credentials were sent to it",
            remedy,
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
    match tokio::time::timeout(timeout, request).await {
        Ok(result) => result.map_err(|error| explain(subject, &error)),
        Err(_) => Err(Error::new(
            subject,
            "the Kubernetes API timed out",
            "Check the network, or raise --timeout.",
        )),
    }
}

fn explain(subject: impl Display, error: &kube::Error) -> Error {
    match error {
        kube::Error::Api(status) if status.code == 409 => Error::stale(subject),
        kube::Error::Api(status) => {
            let cause = format!(
                "the Kubernetes API answered {}: {}",
                status.code, status.message
            );
            Error::new(
                subject,
                cause,
                "Check the credentials and their RBAC rules.",
            )
        }
        // The message would hold what the plugin printed.
        kube::Error::Auth(_) => Error::new(
            subject,
            "no credentials could be had",
            "Check that kubectl works with this context.",
        ),
        other => Error::new(
            subject,
            causes(other),
            "Check that the Kubernetes API can be reached.",
        ),
    }
}
