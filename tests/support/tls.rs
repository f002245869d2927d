//! Stands in for a load balancer with API servers behind it.

use std::net::TcpStream;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustls::crypto::aws_lc_rs::cipher_suite;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::api::FakeApi;
use super::pki::Leaf;

#[derive(Clone)]
pub struct TlsServer {
    pub port: u16,
    pub api: FakeApi,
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
}

impl TlsServer {
    pub fn start(backends: &[Leaf]) -> Self {
        Self::on("127.0.0.1:0", backends)
    }

    pub fn on(address: &str, backends: &[Leaf]) -> Self {
        Self::of(FakeApi::default(), address, backends)
    }

    /// Another way to the same API.
    pub fn of(api: FakeApi, address: &str, backends: &[Leaf]) -> Self {
        let state = Arc::new(Mutex::new(State {
            backends: backends.iter().map(config).collect(),
            ..State::default()
        }));
        let (shared, own) = (Arc::clone(&state), api.clone());
        let port = super::http::listen(address, move |stream| {
            answer(stream, &shared, &own);
            Ok(())
        });
        Self { port, api, state }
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

fn answer(stream: TcpStream, state: &Mutex<State>, api: &FakeApi) -> Option<()> {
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
    let tls = StreamOwned::new(ServerConnection::new(backend).ok()?, stream);
    let answer = |request: &_| {
        std::thread::sleep(delay);
        api.answer(request)
    };
    super::http::converse(tls, answer).ok()
}
