//! The ids and severities of findings. They are part of the public contract.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// Worth knowing. A healthy cluster raises nothing above this.
    Info,
    /// Works today, but not for every client or not for good.
    Warning,
    /// A client or node fails or is about to, or verification is off.
    Error,
}

/// The stable name of a kind of fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FindingId {
    /// The sources describe different clusters.
    SourceConflict,
    /// kubectl would refuse the kubeconfig's entry, or there is none.
    KubeconfigInvalid,
    /// The kubeconfig's host does not resolve.
    ServerUnresolvable,
    /// The kubeconfig names a load balancer that is no longer the API's.
    ServerStale,
    /// The kubeconfig's host resolves through the hosts file.
    HostsOverride,
    /// TLS verification is off.
    InsecureSkipVerify,
    /// No TLS handshake could be completed.
    EndpointUnreachable,
    /// The served chain does not verify against the kubeconfig's CA.
    CaMismatch,
    /// The certificate lacks a name that it needs.
    SanMissing,
    /// A certificate is outside its validity period.
    CertExpired,
    /// A certificate is near its end.
    CertExpiring,
    /// The store or the node configuration has a name that the running server lacks.
    CertNotServed,
    /// Some handshakes verify and others do not.
    NodesDisagree,
    /// The node configuration lacks the load balancer's name.
    RenderStale,
    /// Workers have no working address or DNS name for the control plane.
    WorkerBootstrapMissing,
    /// The load balancer answers with its own certificate.
    TlsTerminated,
    /// There is no API load balancer.
    LbNotFound,
    /// Several load balancers claim to be the API's.
    LbAmbiguous,
    /// Terraform state and AWS name different load balancers.
    LbDrift,
    /// The Terraform plan changes the load balancer's name.
    LbWillChange,
    /// The cluster uses something that kops 1.37 refuses.
    UpgradeBlocked,
    /// The files of `kopsan prepare` were made for another render.
    PrepareStale,
    /// The kubeconfig's entry has no way to sign in.
    CredentialsMissing,
    /// The client certificate is from a CA that the cluster no longer trusts.
    ClientCertUntrusted,
    /// The name resolves to kops's placeholder address.
    DnsPlaceholder,
    /// A CA rotation is partway.
    RotationIncomplete,
    /// A stored node configuration does not match the hash in the applied user data.
    NodeConfigMismatch,
    /// The Terraform plan takes the control plane off the load balancer.
    LbWillDetach,
    /// The load balancer has unhealthy targets.
    LbUnhealthy,
    /// An Auto Scaling group lists a load balancer that is gone, or that the plan deletes.
    LbStillAttached,
    /// An earlier load balancer of the API is kept beside the NLB.
    MigrationUnfinished,
    /// A stage of the migration comes before an earlier phase is done.
    StageTooEarly,
    /// The Terraform plan applies a stage, and a source that would show an earlier phase was not read.
    StageUnverified,
    /// The API answers the kubeconfig's credentials with 401.
    CredentialsRefused,
    /// An API server fails a check of `/readyz`.
    ApiNotReady,
    /// Running workers have no Node, or their Nodes are not ready.
    WorkersNotJoined,
    /// An Auto Scaling group fails to launch its instances.
    GroupCannotLaunch,
    /// Workers run a later Kubernetes than the control plane.
    VersionSkew,
    /// The Terraform plan deletes or replaces one of etcd's volumes.
    EtcdWillBeLost,
}

impl FindingId {
    pub(crate) const ALL: [Self; 39] = [
        Self::SourceConflict,
        Self::KubeconfigInvalid,
        Self::ServerUnresolvable,
        Self::ServerStale,
        Self::HostsOverride,
        Self::InsecureSkipVerify,
        Self::EndpointUnreachable,
        Self::CaMismatch,
        Self::SanMissing,
        Self::CertExpired,
        Self::CertExpiring,
        Self::CertNotServed,
        Self::NodesDisagree,
        Self::RenderStale,
        Self::WorkerBootstrapMissing,
        Self::TlsTerminated,
        Self::LbNotFound,
        Self::LbAmbiguous,
        Self::LbDrift,
        Self::LbWillChange,
        Self::UpgradeBlocked,
        Self::PrepareStale,
        Self::CredentialsMissing,
        Self::ClientCertUntrusted,
        Self::DnsPlaceholder,
        Self::RotationIncomplete,
        Self::NodeConfigMismatch,
        Self::LbWillDetach,
        Self::LbUnhealthy,
        Self::LbStillAttached,
        Self::MigrationUnfinished,
        Self::StageTooEarly,
        Self::StageUnverified,
        Self::CredentialsRefused,
        Self::ApiNotReady,
        Self::WorkersNotJoined,
        Self::GroupCannotLaunch,
        Self::VersionSkew,
        Self::EtcdWillBeLost,
    ];
}

impl fmt::Display for FindingId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
