//! What a check found, with the evidence. `report` puts it into words.

use super::group_fault::GroupFault;
use super::live_fault::LiveFault;
use crate::model::{
    Address, ClassicStage, Host, HostsLine, LoadBalancer, Phase, PluginDefect, San, TargetHealth,
};
use crate::pki::Distrust;
use crate::resolve::{
    CertificateDates, Client, Conflict, Dangling, Migration, Obstacle, PlannedChange, Record,
};

pub(crate) enum Fault<'a> {
    Conflict(&'a Conflict),
    /// The kubeconfig that was named, from here, has no entry for the cluster.
    NoEntry(&'a str),
    InvalidEntry(&'a Client<'a>, &'a str),
    VerificationOff(&'a Client<'a>),
    NoCredentials(&'a Client<'a>),
    UntrustedUser(&'a str),
    BadPlugin(&'a str, PluginDefect),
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
    /// On this port of the NLB.
    NoHealthyTargetYet(u16),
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
    Live(LiveFault<'a>),

    NoLoadBalancer,
    /// The cluster has no API load balancer, and nothing that was read says that there should be.
    NoLoadBalancerExpected,
    SeveralLoadBalancers(&'a [LoadBalancer]),
    Drift {
        recorded: &'a LoadBalancer,
        live: &'a LoadBalancer,
    },
    Planned(PlannedChange<'a>),
    Detaches(&'a [&'a str]),
    ClosesPorts(&'a [u16]),
    /// The plan deletes these rules of the kept Classic load balancer's security group.
    ClosesClassic(&'a [&'a str]),
    /// The plan deletes or replaces these volumes of etcd.
    LosesVolumes(&'a [&'a str]),
    Leftovers(&'a [LoadBalancer]),
    /// Groups that list the same load balancer or target group.
    StillAttached(&'a [Dangling<'a>]),
    Migration(MigrationFault<'a>),
}

pub(crate) enum MigrationFault<'a> {
    UpgradeBlocked {
        gossip: bool,
        classic: bool,
    },
    ClassicKept(&'a Migration),
    /// The plan makes the NLB, and keeps the Classic load balancer.
    AddsNlb(&'a str),
    NlbDoesNotServe(&'a Migration),
    /// The stage, and the earlier phase that is not done.
    PreparedEarly(ClassicStage, Phase),
    PlannedEarly(ClassicStage, Phase),
    AppliedEarly(ClassicStage, Phase),
}

/// Worth saying, and no fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Remark {
    PlanDeliversAddresses,
    WorkersUnchecked,
    WorkerNamesUnseen,
    GroupsUnread,
    WorkersOutdated,
    WarmPoolUnread,
}

impl Remark {
    pub(crate) fn leaves_workers_unchecked(&self) -> bool {
        matches!(self, Self::WorkersUnchecked | Self::WorkerNamesUnseen)
    }
}
