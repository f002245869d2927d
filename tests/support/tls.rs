//! Stands in for a load balancer with API servers behind it.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustls::crypto::aws_lc_rs::cipher_suite;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::pki::Leaf;

#[derive(Clone)]
pub struct TlsServer {
    pub port: u16,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// Taken in turn. With none, connections are dropped, as by a load balancer without targets.
    backends: Vec<Arc<ServerConfig>>,
    /// A certificate file that is reread for each connection, as kube-apiserver does.
    reloads: Option<(PathBuf, Leaf)>,
    delay: Duration,
    connections: usize,
    /// Everything that clients sent once TLS was up.
    received: Vec<u8>,
}

impl TlsServer {
    pub fn start(backends: &[Leaf]) -> Self {
        Self::on("127.0.0.1:0", backends)
    }

    pub fn on(address: &str, backends: &[Leaf]) -> Self {
        let state = Arc::new(Mutex::new(State {
            backends: backends.iter().map(config).collect(),
            ..State::default()
        }));
        let shared = Arc::clone(&state);
        let port = super::http::listen(address, move |stream| {
            answer(stream, &shared);
            Ok(())
        });
        Self { port, state }
    }

    pub fn serve(&self, backends: &[Leaf]) {
        let mut state = self.state.lock().unwrap();
        (state.backends, state.reloads) = (backends.iter().map(config).collect(), None);
    }

    pub fn serve_file(&self, certificate: PathBuf, for_key_of: &Leaf) {
        self.state.lock().unwrap().reloads = Some((certificate, for_key_of.clone()));
    }

    pub fn delay(&self, delay: Duration) {
        self.state.lock().unwrap().delay = delay;
    }

    pub fn connections(&self) -> usize {
        self.state.lock().unwrap().connections
    }

    pub fn received(&self) -> Vec<u8> {
        self.state.lock().unwrap().received.clone()
    }
}

pub fn config(leaf: &Leaf) -> Arc<ServerConfig> {
    let chain = CertificateDer::pem_slice_iter(leaf.pem.as_bytes())
        .flatten()
        .collect();
    let key = PrivateKeyDer::try_from(leaf.key.serialize_der()).unwrap();
    // Built by hand, so that a test can serve a certificate whose key the server lacks.
    let key = rustls::crypto::aws_lc_rs::sign::any_supported_type(&key).unwrap();
    let resolver =
        rustls::sign::SingleCertAndKey::from(rustls::sign::CertifiedKey::new(chain, key));
    // Like Go, and unlike rustls, it takes the client's X25519 share and asks for no other.
    let mut provider = rustls::crypto::aws_lc_rs::default_provider();
    provider.kx_groups = vec![rustls::crypto::aws_lc_rs::kx_group::X25519];
    // Go picks AES-128, whatever the client prefers.
    provider.cipher_suites = vec![
        cipher_suite::TLS13_AES_128_GCM_SHA256,
        cipher_suite::TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
        cipher_suite::TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,
    ];
    let builder = ServerConfig::builder_with_provider(provider.into());
    Arc::new(
        builder
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(resolver)),
    )
}

fn answer(stream: TcpStream, state: &Mutex<State>) -> Option<()> {
    let (backend, delay) = {
        let mut state = state.lock().unwrap();
        state.connections += 1;
        let backend = match &state.reloads {
            Some((file, leaf)) => config(&Leaf {
                pem: std::fs::read_to_string(file).ok()?,
                ..leaf.clone()
            }),
            None => Arc::clone(
                state
                    .backends
                    .get(state.connections.checked_rem(state.backends.len())?)?,
            ),
        };
        (backend, state.delay)
    };
    std::thread::sleep(delay);
    let mut tls = StreamOwned::new(ServerConnection::new(backend).ok()?, stream);
    let mut request = [0; 4096];
    let length = tls.read(&mut request).ok().filter(|length| *length > 0)?;
    state.lock().unwrap().received.extend(&request[..length]);
    tls.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\n{}")
        .ok()?;
    tls.conn.send_close_notify();
    tls.flush().ok()
}
