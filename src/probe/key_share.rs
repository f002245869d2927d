//! The randomness of a probe's handshake, straight from the operating system.
//!
//! aws-lc's own generator takes about 40 ms to seed unless it was built without jitter entropy,
//! and by default `cargo install --git` builds with it. That is several times the rest of a run.

use std::sync::{Arc, LazyLock};

use aws_lc_rs::agreement::{self, PrivateKey, PublicKey, UnparsedPublicKey, X25519};
use rustls::crypto::aws_lc_rs::kx_group::{SECP256R1, SECP384R1};
use rustls::crypto::{
    ActiveKeyExchange, CryptoProvider, GetRandomFailed, SecureRandom, SharedSecret,
    SupportedKxGroup,
};
use rustls::{Error, NamedGroup, PeerMisbehaved};
use zeroize::Zeroizing;

/// aws-lc for everything else. A probe sends no secret, so it offers no post-quantum group.
pub(super) static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| {
    Arc::new(CryptoProvider {
        secure_random: &System,
        kx_groups: vec![&System, SECP256R1, SECP384R1],
        ..rustls::crypto::aws_lc_rs::default_provider()
    })
});

#[derive(Debug)]
struct System;

impl SecureRandom for System {
    fn fill(&self, buffer: &mut [u8]) -> Result<(), GetRandomFailed> {
        getrandom::fill(buffer).map_err(|_| GetRandomFailed)
    }
}

impl SupportedKxGroup for System {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, Error> {
        // Any 32 bytes are an X25519 private key.
        let mut seed = Zeroizing::new([0; 32]);
        self.fill(&mut *seed)?;
        let private = PrivateKey::from_private_key(&X25519, &*seed).map_err(|_| GetRandomFailed)?;
        let public = private.compute_public_key().map_err(|_| GetRandomFailed)?;
        Ok(Box::new(Share { private, public }))
    }

    fn name(&self) -> NamedGroup {
        NamedGroup::X25519
    }
}

struct Share {
    private: PrivateKey,
    public: PublicKey,
}

impl ActiveKeyExchange for Share {
    fn complete(self: Box<Self>, peer: &[u8]) -> Result<SharedSecret, Error> {
        let (peer, invalid) = (
            UnparsedPublicKey::new(&X25519, peer),
            PeerMisbehaved::InvalidKeyShare,
        );
        agreement::agree(&self.private, peer, invalid.into(), |secret| {
            Ok(secret.into())
        })
    }

    fn pub_key(&self) -> &[u8] {
        self.public.as_ref()
    }

    fn group(&self) -> NamedGroup {
        NamedGroup::X25519
    }
}
