//! One request to the API, on a new connection that webpki verifies. It is never tried again.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::support::TOKEN;

#[derive(Clone)]
pub struct Requester(Arc<rustls::ClientConfig>);

impl Requester {
    pub fn trusting(ca: &str) -> Self {
        let mut roots = rustls::RootCertStore::empty();
        (roots.add(CertificateDer::from_pem_slice(ca.as_bytes()).unwrap())).unwrap();
        let provider = rustls::crypto::aws_lc_rs::default_provider();
        let builder = rustls::ClientConfig::builder_with_provider(provider.into());
        let builder = builder.with_safe_default_protocol_versions().unwrap();
        Self(Arc::new(
            builder.with_root_certificates(roots).with_no_client_auth(),
        ))
    }

    /// Connects to `host`, and verifies `name`. The answer comes from etcd.
    pub fn get(&self, host: &str, name: &str) -> Result<(), String> {
        self.send(host, name, "GET /api/v1/namespaces/default", "")
    }

    /// `line` is a method and a path.
    pub fn send(&self, host: &str, name: &str, line: &str, body: &str) -> Result<(), String> {
        let exchange = || -> Result<String, Box<dyn std::error::Error>> {
            let connection =
                rustls::ClientConnection::new(Arc::clone(&self.0), name.to_owned().try_into()?)?;
            let socket = TcpStream::connect((host, 443))?;
            socket.set_nodelay(true)?;
            socket.set_read_timeout(Some(Duration::from_secs(60)))?;
            let mut tls = rustls::StreamOwned::new(connection, socket);
            let request = format!(
                "{line} HTTP/1.0\r\nAuthorization: Bearer {TOKEN}\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
                body.len()
            );
            tls.write_all(request.as_bytes())?;
            let mut answer = String::new();
            tls.read_to_string(&mut answer)?;
            Ok(answer)
        };
        match exchange() {
            Ok(answer) if answer.starts_with("HTTP/1.0 20") => Ok(()),
            Ok(answer) => Err(format!("{host}: {answer}")),
            Err(error) => Err(format!("{host}: {error}")),
        }
    }
}
