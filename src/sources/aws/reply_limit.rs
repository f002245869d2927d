//! The SDK's own HTTP client, with a limit on the size of every reply.
//!
//! The SDK reads a whole reply into memory, however long it is. An interceptor would not reach the
//! clients that its credential providers make.

use aws_config::BehaviorVersion;
use aws_smithy_runtime::client::defaults::default_http_client_plugin_v2;
use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::http::{
    HttpClient, HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpClient,
    SharedHttpConnector,
};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_runtime_api::client::runtime_components::{
    RuntimeComponents, RuntimeComponentsBuilder,
};
use aws_smithy_runtime_api::client::runtime_plugin::RuntimePlugin;
use aws_smithy_types::body::SdkBody;
use aws_smithy_types::config_bag::ConfigBag;
use http_body_util::{BodyExt, LengthLimitError, Limited};

use crate::support::error::{Error, ErrorKind};
use crate::support::files::Limit;
use crate::support::words::without_password;

#[derive(Debug)]
pub(super) struct LimitedClient(SharedHttpClient);

#[derive(Debug)]
struct LimitedConnector(SharedHttpConnector);

impl LimitedClient {
    pub(super) fn new() -> Self {
        let empty = RuntimeComponentsBuilder::new("kopsan");
        let client = default_http_client_plugin_v2(BehaviorVersion::latest())
            .and_then(|plugin| plugin.runtime_components(&empty).http_client());
        Self(client.expect("Cargo.toml asks for `default-https-client`"))
    }
}

impl HttpClient for LimitedClient {
    fn http_connector(
        &self,
        settings: &HttpConnectorSettings,
        components: &RuntimeComponents,
    ) -> SharedHttpConnector {
        SharedHttpConnector::new(LimitedConnector(
            self.0.http_connector(settings, components),
        ))
    }

    /// The SDK loads the system's roots here, so that no request's timeout pays for that.
    fn validate_base_client_config(
        &self,
        components: &RuntimeComponentsBuilder,
        bag: &ConfigBag,
    ) -> Result<(), BoxError> {
        self.0.validate_base_client_config(components, bag)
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
        let reply = self.0.call(request);
        HttpConnectorFuture::new(async move {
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
