//! How old the nodes are. Every certificate that a node gets at boot ends in the same month.

use time::{Duration, OffsetDateTime};

use super::context::Context;
use super::served::Served;
use crate::kops::{NODE_CERTIFICATE_LIFE, Role};
use crate::model::{Node, NodeKind};

/// As for every other certificate, unless `--expiry-warning` says otherwise.
const WARNING: Duration = Duration::days(30);

#[derive(Debug, Default)]
pub(crate) struct NodeAges {
    /// When the oldest node of each role was made. Empty up to kops 1.18, whose certificates last for years.
    pub(crate) oldest: Vec<(Role, OffsetDateTime)>,
    /// The first day on which a worker's certificates may end, if that is near.
    pub(crate) workers_end: Option<OffsetDateTime>,
    /// The date that `fix` has extended an API server's certificate beyond, if that is near or past.
    pub(crate) control_plane_end: Option<OffsetDateTime>,
}

impl NodeAges {
    pub(super) fn of(
        context: &Context<'_, '_>,
        served: &Served<'_>,
        nodes: Option<&[Node]>,
    ) -> Self {
        if context.profile.stores_certificate {
            return Self::default();
        }
        let made = |kinds: &'static [NodeKind]| {
            let own = nodes
                .into_iter()
                .flatten()
                .filter(|node| kinds.contains(&node.kind));
            own.filter_map(|node| Some((node.created?, node.is_ready)))
        };
        let oldest = |kinds| made(kinds).map(|(created, _)| created).min();
        let leaves = || served.chains.iter().map(|chain| &chain.leaf);
        let by_certificate = leaves().map(|leaf| leaf.not_before).min();
        let control_plane = oldest(&[NodeKind::ControlPlane]).or(by_certificate);
        let workers = oldest(&[NodeKind::Worker, NodeKind::Karpenter, NodeKind::Other]);
        let is_near = |end: &OffsetDateTime| match context.seen.options.expiry_warning {
            Some(warning) => *end - context.now < warning,
            None => *end - context.now < WARNING,
        };
        // A Node that is Ready after the last possible day has got new certificates at a reboot.
        let serving = made(&[NodeKind::Worker]).filter(|(created, is_ready)| {
            *is_ready && context.now - *created < NODE_CERTIFICATE_LIFE.end
        });
        let ends = serving.map(|(created, _)| created.saturating_add(NODE_CERTIFICATE_LIFE.start));
        let by_role = [(Role::ControlPlane, control_plane), (Role::Node, workers)];
        Self {
            oldest: Vec::from_iter(
                by_role
                    .into_iter()
                    .filter_map(|(role, made)| Some((role, made?))),
            ),
            workers_end: ends.min().filter(is_near),
            control_plane_end: leaves()
                .filter_map(|leaf| leaf.extended_from)
                .min()
                .filter(is_near),
        }
    }
}
