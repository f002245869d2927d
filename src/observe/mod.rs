//! Stage one: reads every source, concurrently and under timeouts. It writes nothing.
//!
//! Takes [`Options`]; produces one [`Observation`] for each cluster.

mod clients;
mod cloud;
mod inputs;
mod names;
mod nodes;
mod observation;
mod records;
mod terraform;

use std::sync::Arc;

use futures_util::{StreamExt, stream};
pub(crate) use inputs::Inputs;
pub(crate) use observation::{Client, NodeState, Observation, Source, Trust};
pub(crate) use records::Records;

use crate::aws::Aws;
use crate::error::Result;
use crate::model::ClusterName;
use crate::options::Options;
use crate::probe::{Prober, clusters_at_once};
use crate::progress::Progress;
use crate::words::count;

/// How many clusters are repaired at a time.
pub(crate) const FLEET: usize = 64;

/// Planning needs a little more than judging does: the names of keys, and the nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Judge,
    Plan,
}

/// One round of reading. Nothing is carried into the next but what came from stdin.
pub(crate) struct Survey {
    pub(crate) round: Round,
    pub(crate) clusters: Vec<Observation>,
}

/// What the clusters of one round share.
pub(crate) struct Round {
    pub(crate) options: Arc<Options>,
    pub(crate) inputs: Inputs,
    pub(crate) aws: Aws,
    pub(crate) prober: Prober,
    purpose: Purpose,
}

impl Survey {
    pub(crate) async fn take(
        options: &Arc<Options>,
        purpose: Purpose,
        previous: Option<&Self>,
        progress: &dyn Progress,
    ) -> Result<Self> {
        progress.busy("Reading Terraform and the kubeconfig");
        let timeout = options.network.timeout();
        let round = Round {
            inputs: Inputs::read(options, previous.map(|survey| &survey.round.inputs)).await?,
            aws: Aws::new(options.profile.clone(), timeout),
            prober: Prober::new(options.network.resolver()?, timeout),
            options: Arc::clone(options),
            purpose,
        };
        let names = match previous {
            Some(survey) if !options.all => survey
                .clusters
                .iter()
                .map(|seen| seen.name().clone())
                .collect(),
            _ => round.names(progress).await?,
        };
        progress.busy(&match names.as_slice() {
            [name] => format!("Looking at {name}"),
            _ => format!("Looking at {}", count(names.len(), "cluster")),
        });
        let each = stream::iter(names).map(|name| Box::pin(round.observe(name)));
        let mut clusters: Vec<_> = each.buffer_unordered(clusters_at_once()).collect().await;
        clusters.sort_by(|a, b| a.name().cmp(b.name()));
        Ok(Self { round, clusters })
    }

    /// Looks again after only kubeconfigs were written: one handshake for each changed entry.
    pub(crate) async fn confirm(&mut self) {
        let round = &self.round;
        stream::iter(&mut self.clusters)
            .for_each_concurrent(clusters_at_once(), |seen| round.confirm(seen))
            .await;
    }
}

impl Round {
    /// AWS, unless a flag rules it out.
    pub(crate) fn aws(&self) -> Option<&Aws> {
        self.options.aws_veto().is_none().then_some(&self.aws)
    }

    /// Why no address may be probed, if so. Unreadable input ends a run at once.
    fn silence(&self) -> Option<&'static str> {
        let halted = self.inputs.failure().is_some();
        self.options
            .offline
            .then_some("--offline")
            .or(halted.then_some("an input could not be read"))
    }

    async fn observe(&self, name: ClusterName) -> Observation {
        // Entries that go by the cluster's name can be probed before the load balancer is known.
        let named = self.entries(&name, None);
        let through_the_api = async {
            let records = self.records(name).await;
            let (clients, api_probes) = self.clients(&records).await;
            (records, clients, api_probes)
        };
        let ((records, clients, api_probes), ()) =
            tokio::join!(through_the_api, self.warm_up(&named));
        let mut seen = Observation {
            options: Arc::clone(&self.options),
            kubeconfig: self.kubeconfig_source(&records.profile.cluster, &clients),
            silence: self.silence(),
            notes: self.inputs.notes.clone(),
            records,
            clients,
            api_probes,
            nodes: None,
        };
        seen.nodes = self.nodes(&seen).await;
        seen
    }
}
