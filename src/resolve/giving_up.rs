//! What a migration leaves when it is given up. The spec goes back first, then the render, and last
//! the applied cluster. More than one of these signs can hold, and the last two outlast the table.

use super::migration::{Migration, Sources};
use super::workers::{WorkerState, Workers};
use crate::kops::{DnsMode, Rules};
use crate::model::{ClassicStage, Phase};

/// Each sign holds only where it was seen.
pub(crate) struct GivingUp {
    /// The spec is back at the Classic load balancer, and that is detached. Until the spec is edited
    /// again, whatever goes by it finds no API.
    pub(crate) has_spec_on_detached: bool,
    /// The next apply takes the NLB's addresses from the workers, which then need a control plane
    /// that runs gossip.
    pub(crate) returns_to_gossip: bool,
    /// Gossip is applied, and the Nodes show no worker that is Ready.
    has_no_ready_gossip_worker: bool,
    is_control_plane_old: bool,
}

impl GivingUp {
    pub(super) fn of(sources: &Sources<'_>, migration: Option<&Migration>, next: Rules) -> Self {
        let profile = sources.context.profile;
        let is_on_detached = |one: &Migration| {
            one.applied == Some(ClassicStage::Detach) && one.status(Phase::EditSpec).is_due()
        };
        let has_none_ready = |all: &Workers<'_>| all.count(WorkerState::Ready) == 0;
        Self {
            has_spec_on_detached: migration.is_some_and(is_on_detached),
            returns_to_gossip: profile.applied_rules().workers_need_addresses
                && !next.workers_need_addresses,
            has_no_ready_gossip_worker: profile.applied_dns() == DnsMode::Gossip
                && sources.workers.is_some_and(has_none_ready),
            is_control_plane_old: sources.instances.control_plane.are_outdated(),
        }
    }

    /// Whether the workers that are out, or the control plane, may be nodes that the migration
    /// replaced. Such nodes run no gossip.
    pub(crate) fn may_lack_gossip(&self, are_workers_old: bool) -> bool {
        self.has_no_ready_gossip_worker && (are_workers_old || self.is_control_plane_old)
    }
}
