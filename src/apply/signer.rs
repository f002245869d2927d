//! Gets a CA key at the last moment: from `--ca-key`, else from the state store.

use zeroize::Zeroizing;

use crate::observe::Observer;
use crate::pki::{CaKey, Certificate};
use crate::plan::Plan;
use crate::sources::store::{self, Store};
use crate::support::error::{Error, ErrorKind, Result};
use crate::support::files::{Encoding, Input, Limit};

pub(super) struct Signer<'a> {
    observer: &'a Observer,
    plan: &'a Plan,
    key: Option<CaKey>,
}

impl<'a> Signer<'a> {
    pub(super) fn new(observer: &'a Observer, plan: &'a Plan) -> Self {
        Self {
            observer,
            plan,
            key: None,
        }
    }

    /// The key of `ca`. In mid-rotation, nodes of one cluster have different signers.
    pub(super) async fn key_of(&mut self, ca: &Certificate) -> Result<&CaKey> {
        let given = self.observer.options.ca_key.as_ref();
        let loaded = self
            .key
            .take()
            .filter(|key| given.is_some() || key.belongs_to(ca));
        let key = match (loaded, given, &self.plan.key_store) {
            (Some(key), ..) => key,
            (None, Some(input), _) => read_key(input)?,
            (None, None, Some(location)) => {
                forbid_core_dumps();
                let region = self.plan.region.as_deref();
                let keys = Store::open(location, self.observer.aws(), region).await?;
                store::ca_key(&keys, ca).await?
            }
            (None, None, None) => {
                return Err(Error::new(
                    "the CA key",
                    "kopsan has no way to get it",
                    "Pass --state or --ca-key.",
                )
                .with_kind(ErrorKind::NotFound));
            }
        };
        match given {
            Some(input) if !key.belongs_to(ca) => Err(Error::new(
                input,
                format!(
                    "this key does not match the CA certificate ({})",
                    ca.subject
                ),
                "Pass the key of the CA that signed the API server's certificate.",
            )),
            _ => Ok(self.key.insert(key)),
        }
    }
}

pub(super) fn read_key(input: &Input) -> Result<CaKey> {
    forbid_core_dumps();
    let pem = Zeroizing::new(Encoding::decode(input.read_secret(Limit::SMALL)?, input)?.0);
    CaKey::from_pem(pem.as_bytes())
        .map_err(|cause| Error::new(input, cause, "Pass the CA's private key, as PEM."))
}

/// A core dump would put the key on disk.
fn forbid_core_dumps() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, setrlimit};
        let _ = setrlimit(
            Resource::Core,
            Rlimit {
                current: Some(0),
                maximum: Some(0),
            },
        );
    }
}
