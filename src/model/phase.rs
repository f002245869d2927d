//! The phases of a migration, and its pauses. Their ids are part of the public contract.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

/// One row of a migration's table. They are taken in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Phase {
    /// No later Kubernetes waits in the spec.
    HoldKubernetes,
    /// No earlier rolling update is unfinished.
    FinishRoll,
    /// The spec has no ACM certificate that stands in the way.
    RemoveAcmCertificate,
    /// kops is of a version that can migrate the cluster.
    UpgradeKops,
    /// An internal load balancer does not have `useForInternalApi`.
    RemoveInternalApi,
    /// A gossip cluster has no APIServer group.
    RemoveApiServerGroups,
    /// Each API node is of a machine type that an NLB can target.
    ChangeMachineType,
    /// The spec has an NLB and no gossip.
    EditSpec,
    /// The edited spec is applied, and the API's groups list the NLB's target groups.
    Keep,
    /// Each of the NLB's target groups has a healthy target.
    NlbServes,
    /// No worker depends on gossip.
    RollWorkers,
    /// Every API instance has its group's launch template version.
    RollControlPlane,
    /// The API's DNS records are on the NLB.
    Switch,
    /// A person asks for `detach`.
    MoveClients,
    /// No group lists the Classic load balancer.
    Detach,
    /// A person asks for `delete`.
    WaitForClients,
    /// The Classic load balancer is gone.
    Delete,
}

/// A time in which some client or worker cannot reach the API, and which no order of steps avoids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Pause {
    /// Clients that trust the ACM certificate need a new kubeconfig.
    AcmCertificate,
    /// The upgrade across kops 1.29 replaces the NLB.
    NlbReplaced,
    /// The upgrade across kops 1.26 changes the issuer of service account tokens.
    TokenIssuer,
    /// The record of `api.internal` goes before a new control plane node publishes it.
    InternalApiRecord,
    /// The only control plane node ends before its replacement starts.
    SingleControlPlane,
    /// Nodes whose certificates have expired are replaced all at once.
    ExpiredNodes,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Pause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
