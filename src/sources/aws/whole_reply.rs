//! Refuses a listing that is cut short. The SDK would take what it got for all that there is.

use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::interceptors::Intercept;
use aws_smithy_runtime_api::client::interceptors::context::AfterDeserializationInterceptorContextRef;
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponents;
use aws_smithy_types::config_bag::ConfigBag;
use memchr::memmem;

use super::failure::CHECK_THE_NETWORK;
use crate::support::error::{Error, ErrorKind};

/// The text holds how the name of a listing's outermost XML element ends.
#[derive(Debug)]
pub(super) struct WholeReply(&'static str);

impl WholeReply {
    /// For load balancers and Auto Scaling groups.
    pub(super) const QUERY: Self = Self("Response");
    pub(super) const S3: Self = Self("ListBucketResult");
}

impl Intercept for WholeReply {
    fn name(&self) -> &'static str {
        "WholeReply"
    }

    fn read_after_deserialization(
        &self,
        context: &AfterDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let body = context.response().body().bytes().unwrap_or_default();
        let is_closed = body
            .trim_ascii_end()
            .ends_with(format!("{}>", self.0).as_bytes());
        if is_closed || memmem::find(body, self.0.as_bytes()).is_none() {
            return Ok(());
        }
        let error = Error::new("AWS", "a reply was cut short", CHECK_THE_NETWORK);
        Err(error.with_kind(ErrorKind::Unavailable).into())
    }
}
