//! One step for the user, as data.

use std::collections::BTreeSet;

use crate::diagnose::Task;
use crate::kops::{Role, Version};
use crate::model::{ClassicStage, Cloud, Command, San};

/// Findings, by their place in the diagnosis.
pub(super) type Findings = BTreeSet<usize>;

#[derive(Debug)]
pub(crate) struct NextStep {
    pub(crate) action: Action,
    /// `None` for a step that is done by hand.
    pub(crate) command: Option<Command>,
    /// Another way to the same end.
    pub(crate) alternative: Option<Box<NextStep>>,
    /// The findings that it helps to end.
    pub(super) findings: Findings,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Action {
    ByHand(Task),
    Wait,
    Export,
    /// With neither, it is the plan that was just shown.
    Fix {
        kubeconfig: bool,
        store: bool,
    },
    Install {
        restarts: bool,
    },
    EditSpec(Vec<SpecEdit>),
    /// With the kops that rendered last, unless an earlier step has upgraded it.
    Render {
        is_upgraded: bool,
    },
    Prepare(Option<ClassicStage>),
    ApplyToLoadBalancer,
    ApplyToControlPlane,
    /// Workers lose the record by which they find the API.
    ApplyWithoutInternalName,
    /// On these clouds, new user data makes Terraform rebuild every server.
    Apply {
        rebuilds_on: Option<Cloud>,
    },
    FixAfterApply,
    /// The same while the Classic load balancer still serves.
    AwaitNlb,
    Detach,
    RefreshState,
    Uncordon,
    DeleteLoadBalancer,
    Check,
    Roll(Roll),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum SpecEdit {
    AddNames(Vec<San>),
    AddLoadBalancer,
    UseNlb,
    UseNoDns,
    RemoveAcmCertificate,
    RemoveInternalApi,
    KeepGossip,
    KeepKubernetes(Version),
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Roll {
    /// `None` for every group.
    pub(crate) role: Option<Role>,
    pub(crate) cloud_only: CloudOnly,
    pub(crate) purpose: RollPurpose,
}

/// Why nodes are replaced, where no finding says so.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RollPurpose {
    Plain,
    Renew,
    LeaveGossip,
    Pending,
    PublishInternalName,
}

/// Whether a rolling update must skip draining and validation, and why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CloudOnly {
    No,
    /// Only if the workers are not in the cluster, which cannot be seen from here.
    IfWorkersAreOut,
    /// With no worker in the cluster, validation cannot pass.
    WorkersAreOut,
    /// kops cannot verify the API servers.
    ApiIsOutOfReach,
    /// A node is past the date of all its certificates.
    ApiIsDown,
    /// kops cannot drain on Scaleway with Terraform.
    Scaleway,
}

impl CloudOnly {
    pub(super) fn is_set(self) -> bool {
        !matches!(self, Self::No | Self::IfWorkersAreOut)
    }
}

impl NextStep {
    pub(super) fn new(action: Action, command: Option<Command>, findings: Findings) -> Self {
        Self {
            action,
            command,
            alternative: None,
            findings,
        }
    }

    /// Whether it replaces or restarts a node.
    pub(crate) fn is_disruptive(&self) -> bool {
        match &self.action {
            Action::ByHand(task) => task.is_disruptive(),
            Action::Install { restarts } => *restarts,
            Action::Apply { rebuilds_on } => rebuilds_on.is_some(),
            action => matches!(action, Action::Roll(_)),
        }
    }

    /// Whether it is a step with kops or Terraform, without which a repair is not permanent.
    pub(crate) fn is_permanent(&self) -> bool {
        match self.action {
            Action::ByHand(Task::EnterFolder | Task::EnterSource | Task::PublishSource)
            | Action::EditSpec(_)
            | Action::Render { .. }
            | Action::Prepare(_)
            | Action::ApplyToLoadBalancer
            | Action::ApplyToControlPlane
            | Action::ApplyWithoutInternalName
            | Action::Apply { .. }
            | Action::Roll(_) => true,
            _ => self.alternative.as_deref().is_some_and(Self::is_permanent),
        }
    }
}
