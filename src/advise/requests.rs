//! The steps that the goals ask for. Goals overlap, so a goal only requests a step, and `order` makes
//! one step of the requests that are alike.

use super::step::Findings;
use crate::diagnose::Task;
use crate::kops::SpecEdit;
use crate::model::{Address, ClassicStage, San};
use crate::plan::Refusal;
use crate::resolve::{Cluster, Coverage};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum StepRequest {
    ByHand(Task),
    Wait,
    Export,
    /// With the `--endpoint` that it takes, if any.
    FixKubeconfig(Option<Address>),
    FixStore,
    /// The plan that was just shown.
    Fix,
    /// With the names that it takes `--san` for.
    Install(Vec<San>),
    Edit(SpecEdit),
    /// Make the load balancer alone, so that the render finds its addresses.
    ApplyToLoadBalancer,
    Render,
    Prepare,
    Apply,
    /// The apply must replace this resource.
    Replace(String),
    /// The apply makes a load balancer, which the kubeconfig must follow.
    NewLoadBalancer,
    /// The kubeconfig must follow a new load balancer, once that serves.
    AwaitNlb,
    Roll(Nodes, RollReason),
    /// Take deleted load balancers off their groups.
    Detach,
    DeleteLeftovers,
    /// No node may be replaced, and no phase of a migration begun, before another look at the cluster.
    CheckAgain,
}

/// Which nodes are to be replaced.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Nodes {
    ControlPlane,
    Workers,
    ControlPlaneGroup(String),
    WorkerGroup(String),
    /// Bastions too.
    All,
}

/// Why nodes are replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RollReason {
    /// A name on the certificate, which `fix --via` could add too.
    Name,
    /// A name on the certificate that does not change the launch template, so kops sees nothing to replace.
    NameOutsideUserData,
    /// The user data or the node configuration changes.
    NewConfiguration,
    /// The nodes run an earlier launch template, for whatever reason.
    Pending,
    /// A new kops or a new spec, which takes kops's own order.
    Upgrade,
    Age,
    /// A server is past the date of its certificate.
    Expired,
    Rotation,
}

pub(super) struct StepRequests<'a> {
    pub(super) cluster: &'a Cluster<'a>,
    /// What `fix` has just refused to do, so it is not advised again.
    pub(super) refusals: &'a [Refusal],
    /// The finding whose requests are being added.
    pub(super) finding: Option<usize>,
    /// What `prepare` does with the Classic load balancer.
    pub(super) stage: Option<ClassicStage>,
    all: Vec<(StepRequest, Option<usize>)>,
}

impl<'a> StepRequests<'a> {
    pub(super) fn new(cluster: &'a Cluster<'a>, refusals: &'a [Refusal]) -> Self {
        Self {
            cluster,
            refusals,
            finding: None,
            stage: cluster.stage_for_other_changes(),
            all: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, request: impl Into<StepRequest>) {
        self.all.push((request.into(), self.finding));
    }

    /// Adds a request that follows from others, for their findings.
    pub(super) fn add_for(&mut self, findings: &Findings, request: impl Into<StepRequest>) {
        let request = request.into();
        let findings = findings.iter().copied().map(Some).chain([None]);
        self.all.extend(findings.map(|one| (request.clone(), one)));
    }

    /// A new render makes the prepared files stale, and without them it may drop the addresses.
    pub(super) fn render_and_apply(&mut self) {
        let cluster = self.cluster;
        self.add(StepRequest::Render);
        self.add(StepRequest::Apply);
        let prepares = match cluster.groups.coverage {
            Coverage::Prepared | Coverage::Stale => true,
            Coverage::Unprepared | Coverage::Unknown => {
                !cluster.profile.stores_certificate && cluster.endpoint.class.is_some()
            }
            Coverage::NotNeeded | Coverage::Refused | Coverage::Impossible => false,
        };
        if prepares {
            self.add(StepRequest::Prepare);
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &StepRequest> {
        self.all.iter().map(|(request, _)| request)
    }

    pub(super) fn has(&self, request: &StepRequest) -> bool {
        self.iter().any(|one| one == request)
    }

    /// The findings behind the requests that pass `test`. `None` if no request does.
    pub(super) fn behind(&self, test: impl Fn(&StepRequest) -> bool) -> Option<Findings> {
        let mut found = self
            .all
            .iter()
            .filter(|(request, _)| test(request))
            .peekable();
        found.peek()?;
        Some(found.filter_map(|(_, finding)| *finding).collect())
    }

    /// Removes the requests that pass `test`, and returns the findings behind them.
    pub(super) fn remove(&mut self, test: impl Fn(&StepRequest) -> bool) -> Option<Findings> {
        let findings = self.behind(&test);
        self.all.retain(|(request, _)| !test(request));
        findings
    }
}

impl From<Task> for StepRequest {
    fn from(task: Task) -> Self {
        Self::ByHand(task)
    }
}

impl From<SpecEdit> for StepRequest {
    fn from(edit: SpecEdit) -> Self {
        Self::Edit(edit)
    }
}
