//! What a check found, with the evidence. `report` puts it into words.

use super::group_fault::GroupFault;
use crate::model::{Address, ClassicStage, Host, LoadBalancer, San, TargetHealth};
use crate::pki::Distrust;
use crate::resolve::{CertificateDates, Client, Conflict, Dangling, Obstacle};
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
    },
    StaleServer(&'a Client<'a>, &'a Host),
    HostsOverride(&'a Host, &'a HostsLine),
    UnhealthyTargets {
        down: Vec<&'a TargetHealth>,
        total: usize,
    },

    UntrustedServer(&'a Client<'a>, Distrust),
    StrayServer,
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
    Leftovers(&'a [&'a LoadBalancer]),
    /// Groups that list the same load balancer.
    StillAttached(&'a [Dangling<'a>]),
}

/// Worth saying, and no fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Remark {
    PlanDeliversAddresses,
    WorkersUnchecked,
    GroupsUnread,
    WorkersOutdated,
    GossipMayRun,
}

impl Remark {
    pub(crate) fn leaves_workers_unchecked(&self) -> bool {
        *self == Self::WorkersUnchecked
    }
}
