//! What was seen of one cluster. The layers from `resolve` to `advise` are pure functions of it.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use super::source::SourceName;
use super::{Asked, NodeState, Observer, Records, Source};
use crate::model::{
    ClassicMetrics, ClusterName, Health, Host, Options, ScalingActivity, TargetHealth,
};
use crate::pki::{Certificate, Chain};
use crate::sources::kubeconfig::Entry;
use crate::sources::probe::{Probe, ProbeOutcome};
use crate::support::error::{Error, Result};

/// All clusters, read once. Nothing is carried into the next reading but what came from a pipe.
pub(crate) struct Observations {
    pub(crate) observer: Observer,
    pub(crate) clusters: Vec<Observation>,
    /// Under `--all`, the sources whose clusters could not be listed.
    pub(crate) unlisted: Vec<(SourceName, Error)>,
}

#[derive(Debug)]
pub(crate) struct Observation {
    pub(crate) options: Arc<Options>,
    pub(crate) records: Records,
    /// Where the entries came from.
    pub(crate) kubeconfig: Source<String>,
    /// The cluster's kubeconfig entries; without any, the one that kops would export.
    pub(crate) clients: Vec<ProbedEntry>,
    /// The load balancer (or `--endpoint`), on each port and through each proxy that matters.
    pub(crate) api_probes: Vec<Arc<Probe>>,
    /// The addresses of other names that bear on the API. A name that does not exist has none.
    pub(crate) lookups: BTreeMap<Host, Vec<IpAddr>>,
    /// `None` where AWS was not asked.
    pub(crate) targets: Option<Result<Health>>,
    /// Of the Classic load balancer. `None` where AWS was not asked.
    pub(crate) metrics: Option<Result<ClassicMetrics>>,
    /// By the name of each Auto Scaling group that they were asked for.
    pub(crate) activities: BTreeMap<String, Result<Vec<ScalingActivity>>>,
    /// Empty unless something other than an API server answered.
    pub(crate) system_roots: Vec<Certificate>,
    pub(crate) why_not_probed: Option<&'static str>,
    /// `None` without `--via`.
    pub(crate) nodes: Option<Result<Vec<NodeState>>>,
    pub(crate) notes: Vec<String>,
}

/// A kubeconfig entry, and what a client that uses it would meet.
#[derive(Debug)]
pub(crate) struct ProbedEntry {
    pub(crate) entry: Entry,
    pub(crate) trust: Trust,
    pub(crate) probe: Option<Arc<Probe>>,
    /// What it would meet at the API's address, by port in order of preference.
    pub(crate) at_api: Vec<Arc<Probe>>,
    pub(crate) asked: Source<Arc<Asked>>,
}

#[derive(Clone, Debug)]
pub(crate) enum Trust {
    /// The entry's own CAs, or the system's if it names none.
    Roots(Vec<Certificate>),
    /// `insecure-skip-tls-verify`.
    Off,
    /// The entry's CA is not known, so only names and dates can be judged.
    Unknown,
}

impl Observation {
    pub(crate) fn name(&self) -> &ClusterName {
        &self.records.name
    }

    /// The first thing that had to be read and could not be.
    pub(crate) fn failure(&self) -> Option<&Error> {
        let Records { aws, store, .. } = &self.records;
        self.input_failure().or(store.failure()).or(aws.failure())
    }

    /// A failure that leaves too little to judge by: of an input, or of kopsan's own probing.
    pub(crate) fn input_failure(&self) -> Option<&Error> {
        let not_probed = self.probes().find_map(|probe| match &probe.outcome {
            ProbeOutcome::NotProbed(error) => Some(error),
            _ => None,
        });
        let terraform = self.records.terraform.failure();
        terraform.or(self.kubeconfig.failure()).or(not_probed)
    }

    /// Why the nodes, or one of them, could not be read.
    pub(crate) fn node_failure(&self) -> Option<&Error> {
        match self.nodes.as_ref()? {
            Ok(nodes) => nodes.iter().find_map(|node| node.seen.as_ref().err()),
            Err(error) => Some(error),
        }
    }

    /// The load balancer's targets, if they were read from AWS.
    pub(crate) fn targets(&self) -> Option<&[TargetHealth]> {
        Some(&self.health()?.api)
    }

    pub(crate) fn health(&self) -> Option<&Health> {
        self.targets.as_ref()?.as_ref().ok()
    }

    pub(crate) fn probes(&self) -> impl Iterator<Item = &Probe> {
        let own = self
            .clients
            .iter()
            .filter_map(|client| client.probe.as_deref());
        own.chain(self.api_probes.iter().map(Arc::as_ref))
    }
}

impl ProbedEntry {
    /// The chains that it meets at its own address.
    pub(crate) fn chains(&self) -> &[Chain] {
        self.probe.as_deref().map_or(&[], Probe::chains)
    }
}

impl Trust {
    pub(crate) fn roots(&self) -> &[Certificate] {
        match self {
            Self::Roots(roots) => roots,
            Self::Off | Self::Unknown => &[],
        }
    }
}
