//! What all clusters of a run are read with.

use std::sync::Arc;

use super::Inputs;
use crate::model::Options;
use crate::sources::aws::Aws;
use crate::sources::probe::{Prober, Resolver};
use crate::support::error::Result;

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
}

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
        })
    }

    /// AWS, unless a flag rules it out.
    pub(crate) fn aws(&self) -> Option<&Aws> {
        self.options.aws_veto().is_none().then_some(&self.aws)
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
