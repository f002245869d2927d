//! What a check found, with the evidence. `report` puts it into words.

use super::group_fault::GroupFault;
use crate::model::{Address, ClassicStage, Host, LoadBalancer, San, TargetHealth};
use crate::pki::Distrust;
use crate::resolve::{CertificateDates, Client, Conflict, Dangling, Obstacle, Record};
use crate::sources::probe::HostsLine;
use crate::sources::terraform::PlannedChange;

pub(crate) enum Fault<'a> {
    Conflict(&'a Conflict),
    /// The kubeconfig that was named, from here, has no entry for the cluster.
    NoEntry(&'a str),
    InvalidEntry(&'a Client<'a>, &'a str),
    VerificationOff(&'a Client<'a>),
    NoCredentials(&'a Client<'a>),
    UntrustedUser(&'a str),
    TlsEndsAtLoadBalancer(&'a Client<'a>, &'a Address),

    Unresolvable(&'a Client<'a>, &'a Host),
    Placeholder(&'a Host),
    Unreachable {
        address: &'a Address,
        why: &'a str,
        obstacle: Option<&'a Obstacle>,
        /// The entry that names the address, if one does.
        client: Option<&'a Client<'a>>,
    },
    /// These names of the workers have records of one kind.
    WorkerNames(Vec<&'a Host>, &'a Record),
    StaleServer(&'a Client<'a>, &'a Host),
    HostsOverride(&'a Host, &'a HostsLine),
    UnhealthyTargets {
        down: Vec<&'a TargetHealth>,
        total: usize,
    },

    UntrustedServer(&'a Client<'a>, Distrust),
    StrayServer,
    UnusableCertificate(Distrust),
    EarlierCa {
        is_distrusted: bool,
    },
    UserTooNew,
    LacksStagedCa(&'a Client<'a>),
    ServersDisagree(&'a Client<'a>),
    NamesMissing {
        names: Vec<San>,
        kubectl_works: bool,
    },
    NamesNotStored,
    NamesNotServed(Vec<San>),
    Dates(&'a CertificateDates),

    Groups(GroupFault<'a>),

    NoLoadBalancer,
    /// There is none, and nothing that was read says that there should be.
    NoLoadBalancerExpected,
    SeveralLoadBalancers(&'a [LoadBalancer]),
    Drift {
        recorded: &'a LoadBalancer,
        live: &'a LoadBalancer,
    },
    Planned(&'a PlannedChange),
    Detaches(&'a [String]),
    ClosesPorts(Vec<u16>),
    Migration(MigrationFault<'a>),
}

pub(crate) enum MigrationFault<'a> {
    UpgradeBlocked {
        gossip: bool,
        classic: bool,
    },
    ClassicKept(&'a LoadBalancer, ClassicStage),
    /// The plan makes the NLB, and keeps the Classic load balancer.
    AddsNlb(&'a str),
    StageTooEarly,
    Leftovers(&'a [&'a LoadBalancer]),
    /// Groups that list the same load balancer.
    StillAttached(&'a [Dangling<'a>]),
}

/// Worth saying, and no fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Remark {
    PlanDeliversAddresses,
    WorkersUnchecked,
    WorkerNamesUnseen,
    GroupsUnread,
    WorkersOutdated,
    GossipMayRun,
}

impl Remark {
    pub(crate) fn leaves_workers_unchecked(&self) -> bool {
        matches!(self, Self::WorkersUnchecked | Self::WorkerNamesUnseen)
    }
}
