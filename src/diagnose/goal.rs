//! What a finding asks for. `advise` works out the steps that get this cluster there.

use std::path::PathBuf;

use crate::model::{Host, Phase, San};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Goal {
    /// Make that client connect. Where `fix` cannot, the other goal takes its place.
    RepairEntry(usize, Box<Goal>),
    /// Get an entry with a current CA and credentials from kops.
    Export,
    /// Take the steps of the plan that was just shown.
    Fix,
    /// Have every API server present the wanted names, and these as well.
    ServeNames(Vec<San>),
    RenewServers {
        is_expired: bool,
    },
    RenewWorkers,
    /// Give the control plane the Kubernetes version that is applied.
    UpgradeControlPlane,
    FinishRotation,
    /// Get the load balancer's name into the control plane's configuration.
    DeliverName,
    /// Get its IP addresses into the workers' user data.
    DeliverAddresses,
    Prepare,
    RestoreNodeConfigs,
    /// Have Terraform make the API's alias records again.
    RestoreRecords,
    FirstApply,
    FollowNewLoadBalancer,
    AddLoadBalancer,
    /// The spec has a load balancer, and it no longer exists.
    RecreateLoadBalancer,
    /// Take the phases of the migration that are left.
    Migrate,
    DeleteLeftovers,
    DetachLoadBalancers,
    ReplaceOldWorkers,
    FinishControlPlaneRoll,
    Wait,
    ByHand(Task),
}

/// A step with no command that would do it. They are listed in this order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Task {
    AlignSources,
    CheckClock,
    ConfirmPlan,
    DiscardPlan,
    /// Let the gate read the source that would show this phase.
    ReadPhase(Phase),
    KeepNlb,
    ResetTargetGroups,
    KeepListener,
    KeepRules,
    KeepAttachment,
    KeepVolumes,
    PlanWhole,
    ChooseLoadBalancer,
    NameEndpoint,
    RefreshState,
    FindMissingTargets,
    UnblockLaunch,
    CheckControlPlane,
    CheckEtcd,
    CheckKopsController,
    CheckWorkers,
    ReissueServerCertificate,
    RemoveStrayServer,
    FindServer,
    ConnectFromVpc,
    ConnectFromAllowedRange,
    StartTunnel,
    CheckAddress,
    CheckNetwork,
    ResolveInVpc,
    ChangeDnsZone,
    CheckDnsController,
    CheckDnsRecord,
    CorrectDnsRecord(Host),
    UpdateDnsRecord,
    CreateAcmName,
    RenewFrontCertificate,
    UseToken,
    /// This task and the next hold the name of a kubeconfig's user.
    CorrectPlugin(String),
    RenewLogin(String),
    ReplaceSecret,
    RemoveSecretFromEntry(String),
    IdentifyEntry(String),
    RepairNode(String),
    PassState,
    RotateCa,
    /// `--expiry-warning` warns before `fix` would renew.
    RenewLater,
    UpgradeKops,
    DowngradeKops,
    ChangeMachineType,
    DeleteApiServerGroups(Vec<String>),
    MoveOtherClients,
    WatchForClients,
    /// `kopsan prepare` refuses the folder, and a second render would not do.
    UnblockPrepare,
    /// End what keeps `prepare` from covering these instance groups.
    CoverGroups(Vec<String>),

    // The next tasks are printed beside the commands that need them.
    EnterFolder,
    EnterSource,
    PublishSource,
    ReplaceKarpenterNodes,

    // The next tasks are printed after the commands.
    ImportServers,
    ReachIpv4,
    CheckAgain,
    RemoveHostsLine(PathBuf, usize),
}

impl Task {
    pub(crate) fn follows_commands(&self) -> bool {
        *self >= Self::ImportServers
    }

    pub(crate) fn is_disruptive(&self) -> bool {
        matches!(
            self,
            Self::RemoveStrayServer
                | Self::ReissueServerCertificate
                | Self::RotateCa
                | Self::UpgradeKops
                | Self::DeleteApiServerGroups(_)
                | Self::ReplaceKarpenterNodes
        )
    }
}

impl From<Task> for Goal {
    fn from(task: Task) -> Self {
        Self::ByHand(task)
    }
}
