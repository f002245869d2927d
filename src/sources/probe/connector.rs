//! Connections that may carry credentials. They take the route of a probe, and their handshake fails
//! before a client certificate is sent unless the server verifies.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use http::Uri;
use hyper_util::client::legacy::connect::{Connected, Connection};
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use tower::Service;

use super::tls::{self, Stream, Verifier};
use crate::model::Target;
use crate::pki::Certificate;

#[derive(Clone, Debug)]
pub(crate) struct Connector {
    target: Target,
    socket: SocketAddr,
    cas: Vec<Certificate>,
}

impl Connector {
    pub(super) fn new(target: Target, socket: SocketAddr, cas: Vec<Certificate>) -> Self {
        Self {
            target,
            socket,
            cas,
        }
    }

    /// For an HTTP client. `config` has the client certificate, if any. Whatever URL is asked for,
    /// the connection goes to this connector's own server.
    pub(crate) fn service(
        &self,
        mut config: ClientConfig,
    ) -> impl Service<
        Uri,
        Response = TokioIo<Stream>,
        Error = io::Error,
        Future = BoxFuture<'static, io::Result<TokioIo<Stream>>>,
    > + Clone
    + Send
    + Sync
    + use<> {
        let verifier = Verifier::of(self.cas.clone(), self.target.server_name.clone());
        config
            .dangerous()
            .set_certificate_verifier(Arc::new(verifier));
        config.resumption = rustls::client::Resumption::disabled();
        let (own, config) = (Arc::new(self.clone()), Arc::new(config));
        tower::service_fn(move |_: Uri| -> BoxFuture<'static, _> {
            let (own, config) = (Arc::clone(&own), Arc::clone(&config));
            Box::pin(async move {
                let stream = own.target.open(own.socket, &own.cas).await?;
                let (stream, _) = tls::connect(stream, &own.target.server_name, config).await?;
                Ok(TokioIo::new(stream))
            })
        })
    }
}

impl Connection for Stream {
    fn connected(&self) -> Connected {
        Connected::new()
    }
}
