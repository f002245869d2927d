//! Stage one: reads the sources, each under a timeout. It writes nothing and concludes nothing.
//!
//! What to read next often depends on a conclusion, such as which load balancer to probe. So an
//! [`Observer`] is told that by `pipeline`, which asks `resolve`.

mod aws;
mod clients;
mod inputs;
mod names;
mod nodes;
mod observation;
mod records;
mod store;
mod terraform;

use std::sync::Arc;

#[cfg(test)]
pub(crate) use aws::Listing;
pub(crate) use inputs::Inputs;
pub(crate) use nodes::{NodeSearch, NodeState};
pub(crate) use observation::{Observation, ProbedEntry, Source, Trust};
pub(crate) use records::{OtherName, Records};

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

/// All clusters, read once. Nothing is carried into the next reading but what came from a pipe.
pub(crate) struct Observations {
    pub(crate) observer: Observer,
    pub(crate) clusters: Vec<Observation>,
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
