//! One step for the user, as data.

use std::collections::BTreeSet;

use crate::diagnose::Task;
use crate::kops::{Role, SpecEdit};
use crate::model::{ClassicStage, Cloud, Command, Pause};
use crate::resolve::Cluster;

/// Findings, by their place in the diagnosis.
pub(super) type Findings = BTreeSet<usize>;

#[derive(Clone, Debug)]
pub(crate) struct NextStep {
    pub(crate) action: Action,
    /// `None` for a step that is done by hand.
    pub(crate) command: Option<Command>,
    /// Another way to the same end.
    pub(crate) alternative: Option<Box<NextStep>>,
    /// The findings that it helps to end.
    pub(super) findings: Findings,
}

#[derive(Clone, Debug, PartialEq, Eq)]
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
    /// `prepare` at an earlier stage than is applied.
    GoBack(ClassicStage),
    RemoveFiles,
    ApplyToLoadBalancer,
    ApplyToControlPlane,
    ApplyWithPause(Pause),
    /// Old workers learn no new address of the control plane from then on.
    ApplyAndEndGossip,
    /// On these clouds, new user data makes Terraform rebuild every server.
    Apply {
        rebuilds_on: Option<Cloud>,
    },
    FixAfterApply,
    /// Move the kubeconfig once the NLB serves. The Classic load balancer serves until then.
    AwaitNlb,
    WaitForNlb,
    MoveKubeconfig,
    BalanceAcrossZones,
    Detach,
    RefreshState,
    Uncordon,
    DeleteLoadBalancer,
    Check,
    /// `migrate`, in the place of a migration's steps.
    Migrate,
    Roll(Roll),
}

#[derive(Clone, Debug, PartialEq, Eq)]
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
    /// The control plane, while clients reach it through an NLB.
    BehindNlb,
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

    pub(super) fn of(action: Action, command: impl Into<Option<Command>>) -> Self {
        Self::new(action, command.into(), Findings::new())
    }

    /// Whether what follows it could do harm unless kopsan looks at the cluster again.
    pub(super) fn ends_the_list(&self) -> bool {
        matches!(
            self.action,
            Action::Check
                | Action::ByHand(Task::UnblockPrepare | Task::CoverGroups(_) | Task::ReadPhase(_))
        )
    }

    /// The pauses that it begins, or warns of.
    pub(crate) fn pauses(&self, cluster: &Cluster<'_>) -> Vec<Pause> {
        let of_migration = cluster
            .migration
            .iter()
            .flat_map(|one| one.pauses.iter().copied());
        match &self.action {
            Action::ApplyWithPause(pause) => vec![*pause],
            Action::ByHand(Task::UpgradeKops) => of_migration
                .filter(|one| matches!(one, Pause::NlbReplaced | Pause::TokenIssuer))
                .collect(),
            Action::EditSpec(edits) if edits.contains(&SpecEdit::RemoveAcmCertificate) => {
                vec![Pause::AcmCertificate]
            }
            Action::Roll(roll) if roll.cloud_only == CloudOnly::ApiIsDown => {
                vec![Pause::ExpiredNodes]
            }
            Action::Roll(roll)
                if roll.role != Some(Role::Node) && cluster.instances.is_control_plane_single =>
            {
                vec![Pause::SingleControlPlane]
            }
            _ => Vec::new(),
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
            | Action::ApplyWithPause(_)
            | Action::ApplyAndEndGossip
            | Action::GoBack(_)
            | Action::RemoveFiles
            | Action::Apply { .. }
            | Action::Roll(_) => true,
            _ => self.alternative.as_deref().is_some_and(Self::is_permanent),
        }
    }
}
