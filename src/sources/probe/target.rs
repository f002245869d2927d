//! Opens the connection to a server, directly or through its proxy.

use std::io;
use std::net::SocketAddr;

use super::tls::{self, Stream};
use crate::model::{Address, Target};
use crate::pki::Certificate;

impl Target {
    /// Behind a proxy it is the proxy that resolves the name and connects.
    pub(super) fn first_hop(&self) -> &Address {
        match &self.proxy {
            Some(proxy) => &proxy.address,
            None => &self.address,
        }
    }

    /// `socket` is an address of the first hop. An `https://` proxy must verify against `roots`.
    pub(super) async fn open(
        &self,
        socket: SocketAddr,
        roots: &[Certificate],
    ) -> io::Result<Stream> {
        match &self.proxy {
            Some(proxy) => Box::pin(proxy.tunnel(socket, &self.address, roots)).await,
            None => tls::tcp(socket).await,
        }
    }
}
