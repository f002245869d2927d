//! A load balancer that decrypts what it passes on. It can, because the lab has each node's key.

use std::io;
use std::sync::{Arc, Mutex};

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::control_plane::Node;
use crate::support::pki::Leaf;
use crate::support::{http, read, tls_config};

#[derive(Clone, Default)]
pub struct Wiretap(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// For each connection, what the client sent and then what the server sent.
    streams: Vec<Vec<u8>>,
    trap: Option<Trap>,
}

/// Runs `action` once clients have sent `text` so many `times`.
struct Trap {
    text: &'static str,
    times: usize,
    action: Box<dyn FnOnce() + Send>,
}

impl Wiretap {
    /// Listens on loopback port 443, with the certificate that is in the node's file at the time.
    pub fn before(node: &Node, ca: &str) -> Self {
        let mut roots = rustls::RootCertStore::empty();
        roots
            .add(CertificateDer::from_pem_slice(ca.as_bytes()).unwrap())
            .unwrap();
        let provider = rustls::crypto::aws_lc_rs::default_provider();
        let config = rustls::ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth();
        let connector = TlsConnector::from(Arc::new(config));
        let folder = node.folder.join("srv/kubernetes/kube-apiserver");
        let key = Arc::new(rcgen::KeyPair::from_pem(&read(folder.join("server.key"))).unwrap());
        let (wiretap, address) = (Self::default(), node.address.clone());
        let shared = wiretap.clone();
        http::listen("127.0.0.1:443", move |client| {
            let leaf = Leaf {
                pem: read(folder.join("server.crt")),
                key: Arc::clone(&key),
            };
            client.set_nonblocking(true)?;
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_io()
                .build()?;
            runtime.block_on(async {
                let client = TlsAcceptor::from(tls_config(&leaf))
                    .accept(TcpStream::from_std(client)?)
                    .await?;
                let server = TcpStream::connect((address.as_str(), 443)).await?;
                server.set_nodelay(true)?;
                let server = connector
                    .connect("kubernetes".try_into().unwrap(), server)
                    .await?;
                let ((from_client, to_client), (from_server, to_server)) =
                    (tokio::io::split(client), tokio::io::split(server));
                let index = shared.open();
                tokio::select! {
                    result = shared.pass(index, from_client, to_server) => result,
                    result = shared.pass(index + 1, from_server, to_client) => result,
                }
            })
        });
        wiretap
    }

    /// Everything that has passed in either direction since the last call, as plain text.
    pub fn take(&self) -> Vec<u8> {
        let mut state = self.0.lock().unwrap();
        let streams = state.streams.iter_mut().map(std::mem::take);
        streams.flat_map(|stream| without_frames(&stream)).collect()
    }

    /// Runs `action` when the server has got `text` so many `times` since [`Self::take`], and
    /// before its answer is passed on.
    pub fn when_sent(
        &self,
        text: &'static str,
        times: usize,
        action: impl FnOnce() + Send + 'static,
    ) {
        let action = Box::new(action);
        self.0.lock().unwrap().trap = Some(Trap {
            text,
            times,
            action,
        });
    }

    fn open(&self) -> usize {
        let streams = &mut self.0.lock().unwrap().streams;
        streams.extend([Vec::new(), Vec::new()]);
        streams.len() - 2
    }

    async fn pass(
        &self,
        index: usize,
        mut from: impl AsyncRead + Unpin,
        mut to: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        let mut buffer = vec![0; 1 << 16];
        loop {
            let length = from.read(&mut buffer).await?;
            if length == 0 {
                return to.shutdown().await;
            }
            to.write_all(&buffer[..length]).await?;
            to.flush().await?;
            let State { streams, trap } = &mut *self.0.lock().unwrap();
            streams[index].extend(&buffer[..length]);
            let is_due = |trap: &mut Trap| {
                let sent = streams
                    .iter()
                    .step_by(2)
                    .map(|stream| without_frames(stream));
                let counts = sent.map(|bytes| memchr::memmem::find_iter(&bytes, trap.text).count());
                counts.sum::<usize>() >= trap.times
            };
            if let Some(trap) = trap.take_if(is_due) {
                (trap.action)();
            }
        }
    }
}

/// Unmasks and joins the payloads of a WebSocket (RFC 6455, section 5.2). Kubernetes starts each
/// message with the number of its channel, which is left out.
fn without_frames(stream: &[u8]) -> Vec<u8> {
    let lower = stream.to_ascii_lowercase();
    let head_end = memchr::memmem::find(&lower, b"upgrade: websocket")
        .and_then(|at| Some(at + memchr::memmem::find(&lower[at..], b"\r\n\r\n")? + 4));
    let (head, mut rest) = stream.split_at(head_end.unwrap_or(stream.len()));
    let mut plain = head.to_vec();
    while let Some((payload, after)) = frame(rest) {
        let is_continuation = rest[0] & 0x0f == 0;
        plain.extend(payload.iter().skip(usize::from(!is_continuation)));
        rest = after;
    }
    plain.extend(rest);
    plain
}

fn frame(bytes: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let ([_, second], rest) = bytes.split_first_chunk()?;
    let (length, rest) = match second & 0x7f {
        126 => rest
            .split_first_chunk()
            .map(|(length, rest)| (u16::from_be_bytes(*length).into(), rest))?,
        127 => rest
            .split_first_chunk()
            .map(|(length, rest)| (u64::from_be_bytes(*length) as usize, rest))?,
        short => (usize::from(short), rest),
    };
    let (mask, rest) = if second & 0x80 == 0 {
        (&[0; 4], rest)
    } else {
        rest.split_first_chunk()?
    };
    let (payload, rest) = rest.split_at_checked(length)?;
    let unmasked = payload
        .iter()
        .zip(mask.iter().cycle())
        .map(|(byte, mask)| byte ^ mask);
    Some((unmasked.collect(), rest))
}
