//! One `-v` line for each request to AWS: its action, address, result and time, and no header,
//! query or body.

use std::sync::OnceLock;
use std::time::Instant;

use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::interceptors::Intercept;
use aws_smithy_runtime_api::client::interceptors::context::{
    BeforeTransmitInterceptorContextRef, FinalizerInterceptorContextRef,
};
use aws_smithy_runtime_api::client::orchestrator::Metadata;
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponents;
use aws_smithy_types::config_bag::{ConfigBag, Storable, StoreReplace};

use crate::support::words::without_password;

#[derive(Debug)]
pub(super) struct RequestLog;

/// Logs when it is dropped, since no hook runs for a request that times out.
#[derive(Debug)]
struct Attempt {
    action: String,
    url: String,
    started: Instant,
    status: OnceLock<u16>,
}

impl Intercept for RequestLog {
    fn name(&self) -> &'static str {
        "RequestLog"
    }

    fn read_before_transmit(
        &self,
        context: &BeforeTransmitInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        bag: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let url = context.request().uri();
        let attempt = Attempt {
            action: bag.load::<Metadata>().map_or("", Metadata::name).to_owned(),
            url: without_password(url.split('?').next().unwrap_or(url)),
            started: Instant::now(),
            status: OnceLock::new(),
        };
        bag.interceptor_state().store_put(attempt);
        Ok(())
    }

    fn read_after_attempt(
        &self,
        context: &FinalizerInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        bag: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        if let (Some(attempt), Some(response)) = (bag.load::<Attempt>(), context.response()) {
            let _ = attempt.status.set(response.status().as_u16());
        }
        bag.interceptor_state().unset::<Attempt>();
        Ok(())
    }
}

impl Storable for Attempt {
    type Storer = StoreReplace<Self>;
}

impl Drop for Attempt {
    fn drop(&mut self) {
        let result = self
            .status
            .get()
            .map_or("no answer".to_owned(), |status| format!("HTTP {status}"));
        tracing::info!(elapsed = ?self.started.elapsed(), "AWS {} {}: {result}", self.action, self.url);
    }
}
