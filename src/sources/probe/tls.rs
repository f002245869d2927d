//! A TLS handshake that takes down the served chain, to be judged later by `pki`.
//!
//! The handshake's own signature is checked here, so a peer cannot show a certificate whose key
//! it does not hold.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::aws_lc_rs::{default_provider, kx_group};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, SignatureScheme};
use time::OffsetDateTime;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::model::Host;
use crate::pki::{Certificate, Chain, Hash, Scheme};

pub(crate) trait Duplex: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Duplex for T {}

pub(crate) type Stream = Box<dyn Duplex>;

pub(super) async fn tcp(socket: SocketAddr) -> io::Result<Stream> {
    let stream = TcpStream::connect(socket).await?;
    stream.set_nodelay(true)?;
    Ok(Box::new(stream))
}

const SCHEMES: [(SignatureScheme, Scheme); 10] = [
    (
        SignatureScheme::RSA_PKCS1_SHA256,
        Scheme::RsaPkcs1(Hash::Sha256),
    ),
    (
        SignatureScheme::RSA_PKCS1_SHA384,
        Scheme::RsaPkcs1(Hash::Sha384),
    ),
    (
        SignatureScheme::RSA_PKCS1_SHA512,
        Scheme::RsaPkcs1(Hash::Sha512),
    ),
    (
        SignatureScheme::RSA_PSS_SHA256,
        Scheme::RsaPss(Hash::Sha256),
    ),
    (
        SignatureScheme::RSA_PSS_SHA384,
        Scheme::RsaPss(Hash::Sha384),
    ),
    (
        SignatureScheme::RSA_PSS_SHA512,
        Scheme::RsaPss(Hash::Sha512),
    ),
    (
        SignatureScheme::ECDSA_NISTP256_SHA256,
        Scheme::Ecdsa(Hash::Sha256),
    ),
    (
        SignatureScheme::ECDSA_NISTP384_SHA384,
        Scheme::Ecdsa(Hash::Sha384),
    ),
    (
        SignatureScheme::ECDSA_NISTP521_SHA512,
        Scheme::Ecdsa(Hash::Sha512),
    ),
    (SignatureScheme::ED25519, Scheme::Ed25519),
];

#[derive(Debug, thiserror::Error)]
#[error("the server's RSA key is shorter than 2048 bits")]
struct ShortKey;

/// The roots that a client uses when its kubeconfig names no CA.
pub(crate) fn system_roots() -> Vec<Certificate> {
    let found = rustls_native_certs::load_native_certs().certs;
    found
        .iter()
        .filter_map(|der| Certificate::from_der(der).ok())
        .collect()
}

/// Completes one handshake over a connection from `open`, and hangs up.
pub(crate) async fn served_chain<F>(open: impl Fn() -> F, name: &Host) -> io::Result<Chain>
where
    F: Future<Output = io::Result<Stream>>,
{
    let (mut stream, chain) = match connect(open().await?, name, config(false)?).await {
        // Go accepts RSA-1024. aws-lc checks such a key only with the padding of TLS 1.2.
        Err(error) if error.get_ref().is_some_and(|cause| cause.is::<ShortKey>()) => {
            connect(open().await?, name, config(true)?).await?
        }
        result => result?,
    };
    let _ = stream.shutdown().await;
    Ok(chain)
}

pub(super) async fn connect(
    stream: Stream,
    name: &Host,
    config: Arc<ClientConfig>,
) -> io::Result<(Stream, Chain)> {
    let failed = |error: io::Error| match error.kind() {
        // Whether a close arrives as a reset depends only on how much the peer had read.
        io::ErrorKind::UnexpectedEof
        | io::ErrorKind::ConnectionReset
        | io::ErrorKind::BrokenPipe => io::Error::new(
            error.kind(),
            "it closed the connection during the TLS handshake",
        ),
        kind => match error.get_ref().and_then(|cause| cause.downcast_ref()) {
            Some(rustls::Error::Other(other)) if other.0.is::<ShortKey>() => {
                io::Error::other(ShortKey)
            }
            _ => io::Error::new(kind, format!("the TLS handshake failed: {error}")),
        },
    };
    let name = ServerName::try_from(name.to_string()).map_err(io::Error::other)?;
    let connector = tokio_rustls::TlsConnector::from(config);
    let stream = connector.connect(name, stream).await.map_err(failed)?;
    let presented = stream.get_ref().1.peer_certificates().unwrap_or_default();
    let chain = chain_of(presented.iter()).map_err(io::Error::other)?;
    Ok((Box::new(stream), chain))
}

fn chain_of<'a>(presented: impl Iterator<Item = &'a CertificateDer<'a>>) -> Result<Chain, String> {
    let certificates: Result<_, _> = presented.map(|der| Certificate::from_der(der)).collect();
    Chain::new(certificates?).ok_or_else(|| "it presented no certificate".to_owned())
}

/// For a probe, which has no credentials.
pub(super) fn config(short_key: bool) -> io::Result<Arc<ClientConfig>> {
    let versions = if short_key {
        &[&rustls::version::TLS12]
    } else {
        rustls::ALL_VERSIONS
    };
    // A probe sends no secret, so it has no use for a post-quantum group.
    let mut provider = default_provider();
    provider.kx_groups = vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1];
    let mut config = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_protocol_versions(versions)
        .map_err(io::Error::other)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier {
            short_key,
            required: None,
        }))
        .with_no_client_auth();
    config.resumption = rustls::client::Resumption::disabled();
    Ok(Arc::new(config))
}

/// Accepts a peer that holds its leaf's key.
#[derive(Debug)]
pub(super) struct Verifier {
    short_key: bool,
    /// The CAs that must verify the chain, and the name that it must have. A probe takes any chain.
    required: Option<(Vec<Certificate>, Host)>,
}

impl Verifier {
    pub(super) fn of(cas: Vec<Certificate>, name: Host) -> Self {
        Self {
            short_key: false,
            required: Some((cas, name)),
        }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let verifies = |(cas, name): &(Vec<Certificate>, Host)| {
            let chain = chain_of([leaf].into_iter().chain(intermediates));
            chain.is_ok_and(|chain| chain.verifies(cas, name, OffsetDateTime::now_utc()))
        };
        match self.required.as_ref().is_none_or(verifies) {
            true => Ok(ServerCertVerified::assertion()),
            false => Err(CertificateError::ApplicationVerificationFailure.into()),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let leaf = Certificate::from_der(leaf).map_err(|_| CertificateError::BadEncoding)?;
        let scheme = SCHEMES.iter().find(|(known, _)| *known == signed.scheme);
        if scheme.is_some_and(|(_, scheme)| leaf.key.verifies(*scheme, message, signed.signature()))
        {
            Ok(HandshakeSignatureValid::assertion())
        } else if leaf.key.is_short_rsa() {
            Err(rustls::OtherError(Arc::new(ShortKey)).into())
        } else {
            Err(CertificateError::BadSignature.into())
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.verify_tls12_signature(message, leaf, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        let offered = if self.short_key {
            &SCHEMES[..1]
        } else {
            &SCHEMES[..]
        };
        offered.iter().rev().map(|(scheme, _)| *scheme).collect()
    }
}
