//! What all clusters of a run are read with.

use std::sync::{Arc, OnceLock};

use super::{Asked, Inputs, Source};
use crate::model::{Options, Origin, Target};
use crate::sources::aws::Aws;
use crate::sources::kubeconfig::{Entry, Kubeconfig};
use crate::sources::probe::{Prober, Resolver};
use crate::support::error::Result;
use crate::support::memo::Memo;

/// Planning needs a little more than judging does: the names of keys, and the nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Judge,
    Plan,
}

/// Reads clusters, with the inputs, the AWS clients and the probes that they share.
pub(crate) struct Observer {
    pub(crate) options: Arc<Options>,
    pub(crate) inputs: Inputs,
    pub(crate) aws: Aws,
    pub(crate) prober: Prober,
    pub(crate) purpose: Purpose,
    pub(super) asked: Memo<Question, Source<Arc<Asked>>>,
    pub(super) secret_entries: OnceLock<Vec<Entry>>,
}

/// An entry's file and name, its user, and the server.
type Question = (Option<String>, String, String, Target);

impl Observer {
    /// Reads the inputs that all clusters share.
    pub(crate) async fn open(
        options: &Arc<Options>,
        purpose: Purpose,
        previous: Option<&Self>,
    ) -> Result<Self> {
        let timeout = options.network.timeout();
        let inputs = Inputs::read(options, previous.map(|observer| &observer.inputs)).await?;
        let resolver = Resolver::new(options.network.dns_server, inputs.hosts.clone());
        Ok(Self {
            inputs,
            aws: Aws::new(options.profile.clone(), timeout),
            prober: Prober::new(resolver, timeout),
            options: Arc::clone(options),
            purpose,
            asked: Memo::default(),
            secret_entries: OnceLock::new(),
        })
    }

    /// AWS, unless a flag rules it out.
    pub(crate) fn aws(&self) -> Option<&Aws> {
        self.options.aws_veto().is_none().then_some(&self.aws)
    }

    /// The kubeconfig that an entry came from. Unlike files, Secrets are never merged.
    pub(super) fn kubeconfig_of(&self, entry: &Entry) -> Option<Kubeconfig> {
        let kubeconfig = self.inputs.kubeconfig.read()?;
        Some(match &entry.origin {
            Some(origin @ Origin::Secret(_)) => {
                Kubeconfig::new(vec![Arc::clone(kubeconfig.document(origin)?)])
            }
            _ => kubeconfig.clone(),
        })
    }

    /// Unreadable input ends a run at once, without touching the network.
    pub(crate) fn why_not_probed(&self) -> Option<&'static str> {
        if self.options.offline {
            Some("--offline")
        } else if self.inputs.failure().is_some() {
            Some("an input could not be read")
        } else {
            None
        }
    }
}
