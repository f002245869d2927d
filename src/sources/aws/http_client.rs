//! The SDK's own HTTP client, with the user's CA bundle and a limit on the size of every reply.
//!
//! The SDK reads a whole reply into memory, however long it is. An interceptor would not reach the
//! clients that its credential providers make.

use std::path::Path;

use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::tls::{Provider, TlsContext, TrustStore};
use aws_smithy_http_client::{Builder, Connector};
use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::http::{
    HttpClient, HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpClient,
    SharedHttpConnector,
};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_runtime_api::client::runtime_components::{
    RuntimeComponents, RuntimeComponentsBuilder,
};
use aws_smithy_types::body::SdkBody;
use aws_smithy_types::config_bag::ConfigBag;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::support::error::{Error, ErrorKind, Result};
use crate::support::files::{Encoding, Input, Limit};
use crate::support::words::without_password;

const CHECK_THE_BUNDLE: &str =
    "AWS_CA_BUNDLE, or ca_bundle in the AWS profile, must name a file of PEM certificates.";

/// If the CA bundle cannot be used, every request fails with that error, and none is sent.
#[derive(Debug)]
pub(super) struct LimitedClient(Result<SharedHttpClient>);

#[derive(Debug)]
struct LimitedConnector(Result<SharedHttpConnector>);

impl LimitedClient {
    /// As in kops and the AWS CLI, a `ca_bundle` takes the place of the system's roots.
    pub(super) fn new(ca_bundle: Option<&Path>) -> Self {
        let roots = ca_bundle.map_or_else(|| Ok(TrustStore::default()), read_roots);
        Self(roots.and_then(client_trusting))
    }
}

fn client_trusting(roots: TrustStore) -> Result<SharedHttpClient> {
    let tls = TlsContext::builder().with_trust_store(roots).build();
    let tls = tls.map_err(|error| Error::new("AWS", error, CHECK_THE_BUNDLE))?;
    Ok(
        Builder::new().build_with_connector_fn(move |settings, components| {
            let mut connector = Connector::builder()
                .tls_provider(Provider::Rustls(CryptoMode::AwsLc))
                .tls_context(tls.clone())
                .proxy_config(ProxyConfig::from_env());
            connector
                .set_connector_settings(settings.cloned())
                .set_sleep_impl(components.and_then(RuntimeComponents::sleep_impl));
            connector.build()
        }),
    )
}

/// Go passes over a certificate that it cannot use. The SDK would panic, so it gets only the others.
fn read_roots(path: &Path) -> Result<TrustStore> {
    let file = Input::file(path);
    let bytes = file.read(Limit::SMALL).map_err(|error| Error {
        kind: ErrorKind::Invalid,
        remedy: CHECK_THE_BUNDLE.to_owned(),
        ..error
    })?;
    let (text, _) = Encoding::decode(bytes, &file)?;
    let usable: String = CertificateDer::pem_slice_iter(text.as_bytes())
        .flatten()
        .filter(|root| RootCertStore::empty().add(root.clone()).is_ok())
        .map(|root| pem::encode(&pem::Pem::new("CERTIFICATE", root.to_vec())))
        .collect();
    if usable.is_empty() {
        return Err(Error::new(
            file,
            "this file holds no certificate",
            CHECK_THE_BUNDLE,
        ));
    }
    Ok(TrustStore::empty().with_pem_certificate(usable))
}

impl HttpClient for LimitedClient {
    fn http_connector(
        &self,
        settings: &HttpConnectorSettings,
        components: &RuntimeComponents,
    ) -> SharedHttpConnector {
        let client = self.0.clone();
        let connector = client.map(|client| client.http_connector(settings, components));
        SharedHttpConnector::new(LimitedConnector(connector))
    }

    /// The SDK loads the system's roots here, so that no request's timeout pays for that.
    fn validate_base_client_config(
        &self,
        components: &RuntimeComponentsBuilder,
        bag: &ConfigBag,
    ) -> Result<(), BoxError> {
        match &self.0 {
            Ok(client) => client.validate_base_client_config(components, bag),
            Err(_) => Ok(()),
        }
    }
}

impl HttpConnector for LimitedConnector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let url = request
            .uri()
            .split('?')
            .next()
            .unwrap_or_default()
            .to_owned();
        let explain = move |error: BoxError| -> BoxError {
            if error.is::<LengthLimitError>() {
                Box::new(too_large(&url))
            } else {
                error
            }
        };
        let reply = self.0.clone().map(|connector| connector.call(request));
        HttpConnectorFuture::new(async move {
            let reply = reply.map_err(|error| ConnectorError::user(error.into()))?;
            let mut reply = reply.await?;
            let body = Limited::new(reply.take_body(), Limit::SMALL.bytes() as usize);
            *reply.body_mut() = SdkBody::from_body_1_x(body.map_err(explain));
            Ok(reply)
        })
    }
}

fn too_large(url: &str) -> Error {
    let cause = format!(
        "its reply is larger than the {} MiB limit",
        Limit::SMALL.bytes() >> 20
    );
    let remedy = "Check the endpoint, and any proxy before it.";
    Error::new(without_password(url), cause, remedy).with_kind(ErrorKind::TooLarge)
}
