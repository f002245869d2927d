//! Whether the workers have joined: the groups' running instances against the API's Nodes.

use std::collections::{HashMap, HashSet};

use super::context::Context;
use super::launches::{Launches, STARTUP, live_groups};
use crate::kops::Version;
use crate::model::{AutoScalingGroup, Node, NodeKind};

#[derive(Debug)]
pub(crate) struct Workers<'a> {
    pub(crate) all: Vec<Worker<'a>>,
    /// AWS has listed the cluster's groups, so an instance with no Node would be among `all`.
    pub(crate) has_instances: bool,
    pub(crate) skew: Option<Skew>,
}

#[derive(Debug)]
pub(crate) struct Worker<'a> {
    /// The instance's id, or else the Node's name.
    pub(crate) name: &'a str,
    /// `None` for Karpenter's, and for one that a rolling update has detached.
    pub(crate) group: Option<&'a AutoScalingGroup>,
    pub(crate) node: Option<&'a Node>,
    /// Whether it runs its group's launch template version.
    pub(crate) is_current: Option<bool>,
    pub(crate) state: WorkerState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WorkerState {
    Ready,
    Starting,
    /// kops has deleted its Node, and is about to end it.
    Leaving,
    NotReady,
    NotJoined,
    /// The instance has no Node, and AWS did not tell when it started.
    Unknown,
}

/// Workers have a later Kubernetes than a control plane node. Each number is a minor version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Skew {
    pub(crate) workers: u16,
    pub(crate) control_plane: u16,
    /// Another control plane node has the workers' version already.
    pub(crate) is_ending: bool,
}

impl<'a> Workers<'a> {
    pub(super) fn of(context: &Context<'a, '_>, nodes: &'a [Node]) -> Self {
        let launches = Launches::of(context.seen, context.now);
        let by_instance: HashMap<_, _> = (nodes.iter())
            .filter_map(|node| Some((node.instance.as_deref()?, node)))
            .collect();
        let groups = comparable_groups(context, nodes, &by_instance);
        let of_node = |node: &Node| match node.created {
            _ if node.is_ready => WorkerState::Ready,
            Some(created) if context.now - created < STARTUP => WorkerState::Starting,
            _ => WorkerState::NotReady,
        };
        let mut all = Vec::new();
        for group in groups
            .into_iter()
            .flatten()
            .filter(|group| group.has_role("node"))
        {
            all.extend(group.running().map(|instance| {
                let node = by_instance.get(instance.id.as_str()).copied();
                let is_starting = || launches.is_starting_in(group, instance);
                let state = match node.map(of_node) {
                    Some(WorkerState::NotReady) if is_starting() == Some(true) => {
                        WorkerState::Starting
                    }
                    Some(state) => state,
                    None => match is_starting() {
                        Some(true) => WorkerState::Starting,
                        Some(false) => WorkerState::NotJoined,
                        None => WorkerState::Unknown,
                    },
                };
                Worker {
                    name: &instance.id,
                    group: Some(group),
                    node,
                    is_current: instance.is_current,
                    state,
                }
            }));
        }
        let in_groups = groups
            .into_iter()
            .flatten()
            .flat_map(|group| &group.instances);
        let in_groups: HashSet<_> = in_groups.map(|one| &one.id).collect();
        let has_groups = groups.is_some_and(|groups| groups.iter().any(|one| one.has_role("node")));
        let is_other_worker = |node: &&Node| match node.kind {
            _ if node
                .instance
                .as_ref()
                .is_some_and(|id| in_groups.contains(id)) =>
            {
                false
            }
            NodeKind::ControlPlane => false,
            NodeKind::Karpenter => true,
            // The Node of an instance that has ended stays for a while.
            NodeKind::Worker | NodeKind::Other => node.is_ready || !has_groups,
        };
        all.extend(nodes.iter().filter(is_other_worker).map(|node| Worker {
            name: &node.name,
            group: None,
            node: Some(node),
            is_current: None,
            state: of_node(node),
        }));
        mark_leaving(&mut all);
        Self {
            has_instances: groups.is_some_and(|groups| !groups.is_empty() || !all.is_empty()),
            skew: skew(context, nodes, &all),
            all,
        }
    }

    pub(crate) fn that_are(&self, state: WorkerState) -> impl Iterator<Item = &Worker<'a>> + Clone {
        self.all.iter().filter(move |one| one.state == state)
    }

    pub(crate) fn count(&self, state: WorkerState) -> usize {
        self.that_are(state).count()
    }

    /// Whether a worker that has had time to join is not Ready, or has no Node.
    pub(crate) fn are_some_out(&self) -> bool {
        self.count(WorkerState::NotReady) + self.count(WorkerState::NotJoined) > 0
    }

    /// The Nodes of this kind that are in no group.
    pub(crate) fn outside_groups(&self, kind: NodeKind) -> impl Iterator<Item = &'a Node> {
        let outside = self.all.iter().filter(|one| one.group.is_none());
        outside
            .filter_map(|one| one.node)
            .filter(move |node| node.kind == kind)
    }
}

/// `None` unless the groups that AWS listed are known to be those of the cluster that answered.
fn comparable_groups<'a>(
    context: &Context<'a, '_>,
    nodes: &[Node],
    by_instance: &HashMap<&str, &Node>,
) -> Option<&'a [AutoScalingGroup]> {
    context.seen.records.aws.read()?.groups.as_ref().ok()?;
    let groups = live_groups(context.seen);
    let mut instances = groups.iter().flat_map(|group| &group.instances);
    let is_of_api = |node: &Node| node.kind == NodeKind::ControlPlane && node.instance.is_some();
    // Another account may have a cluster of the same name.
    let is_another = !context.cas.origin.is_authoritative()
        && groups.iter().any(AutoScalingGroup::serves_api)
        && nodes.iter().any(is_of_api)
        && !instances.any(|one| by_instance.contains_key(one.id.as_str()));
    let is_here = !groups.is_empty() || context.endpoint.live().is_some();
    (is_here && !is_another).then_some(groups)
}

/// A rolling update deletes a Node before it ends the instance. It does so to one old worker of a
/// group at a time, or to more once new ones are there, and only while another worker is Ready.
fn mark_leaving(all: &mut [Worker<'_>]) {
    let name_of = |one: &Worker<'_>| one.group.map(|group| group.name.clone());
    let is_old_and_out =
        |one: &Worker<'_>| one.state == WorkerState::NotJoined && one.is_current == Some(false);
    if !all.iter().any(|one| one.state == WorkerState::Ready) {
        return;
    }
    let current: HashSet<_> = all
        .iter()
        .filter(|one| one.is_current == Some(true))
        .map(name_of)
        .collect();
    let mut out = HashMap::<_, usize>::new();
    for one in all.iter().filter(|one| is_old_and_out(one)) {
        *out.entry(name_of(one)).or_default() += 1;
    }
    for one in all.iter_mut().filter(|one| is_old_and_out(one)) {
        if out[&name_of(one)] == 1 || current.contains(&name_of(one)) {
            one.state = WorkerState::Leaving;
        }
    }
}

/// A worker that has not joined has no version to show. If it is current, it has the applied one.
fn skew(context: &Context<'_, '_>, nodes: &[Node], workers: &[Worker<'_>]) -> Option<Skew> {
    let minor = |node: &Node| Some(Version::parse(&node.kubelet_version)?.minor);
    let servers = nodes
        .iter()
        .filter(|node| node.kind == NodeKind::ControlPlane && node.is_ready);
    let servers = servers.filter_map(minor);
    let applied = context.profile.kubernetes().map(|version| version.minor);
    let of_worker = |one: &Worker<'_>| match (one.node, one.state, one.is_current) {
        (Some(node), ..) => minor(node),
        (None, WorkerState::NotJoined, Some(true)) => applied,
        (None, ..) => None,
    };
    let (workers, control_plane) = (
        workers.iter().filter_map(of_worker).max()?,
        servers.clone().min()?,
    );
    (workers > control_plane).then(|| Skew {
        workers,
        control_plane,
        is_ending: servers.max() >= Some(workers),
    })
}
