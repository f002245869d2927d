//! What the API answered about this cluster, through whichever kubeconfig entry got the most answers.

use super::{Client, ClusterCa, Pin};
use crate::model::{ApiReply, Node, Readiness};
use crate::observe::{Observation, ProbedEntry};

/// `None` stands for what was not seen.
#[derive(Debug, Default)]
pub(crate) struct Answers<'a> {
    pub(crate) readiness: Option<&'a Readiness>,
    pub(crate) nodes: Option<&'a [Node]>,
}

impl<'a> Answers<'a> {
    /// An entry with another cluster's CA was answered by that cluster.
    pub(super) fn of(seen: &'a Observation, clients: &[Client<'_>], ca: &ClusterCa) -> Self {
        let all = seen.clients.iter().zip(clients);
        let own =
            all.filter(|(_, client)| client.pin != Pin::AnotherCluster && ca.conflicts.is_empty());
        let answers: Vec<_> = own.map(|(probed, _)| Self::to(probed)).collect();
        Self {
            readiness: (answers.iter().filter_map(|one| one.readiness))
                .min_by_key(|readiness| **readiness == Readiness::Ready),
            nodes: answers.iter().find_map(|one| one.nodes),
        }
    }

    pub(super) fn to(client: &'a ProbedEntry) -> Self {
        match client.asked.read().map(|asked| &asked.reply) {
            Some(ApiReply::Authorized { readiness, nodes }) => Self {
                readiness: readiness.as_ref(),
                nodes: nodes.as_ref().ok().and_then(Option::as_deref),
            },
            Some(ApiReply::Unauthorized) | None => Self::default(),
        }
    }
}
