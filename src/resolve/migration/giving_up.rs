//! What a migration leaves when it is given up. The spec goes back first, then the render, and last
//! the applied cluster, and each can be seen while an earlier one still holds.

use crate::kops::DnsMode;
use crate::model::{ClassicStage, Phase};
use crate::resolve::{Cluster, Migration, Worker, WorkerState, Workers};

impl Cluster<'_> {
    /// The spec is back at the Classic load balancer, and that is detached. Until the spec is edited
    /// again, whatever goes by it finds no API.
    pub(crate) fn has_spec_on_detached(&self) -> bool {
        let is_detached = |one: &&Migration| one.applied == Some(ClassicStage::Detach);
        let migration = self.migration.as_ref().filter(is_detached);
        migration.is_some_and(|one| one.status(Phase::EditSpec).is_due())
    }

    /// The next apply takes the NLB's addresses from the workers, which then need a control plane
    /// that runs gossip.
    pub(crate) fn returns_to_gossip(&self) -> bool {
        self.profile.applied_rules().workers_need_addresses
            && !self.next_rules.workers_need_addresses
    }

    /// Gossip is applied again, and the workers that are `out`, or the control plane, may be nodes
    /// that the migration replaced. Such nodes run no gossip.
    pub(crate) fn may_lack_gossip(&self, out: &[&Worker<'_>]) -> bool {
        let has_ready = |all: &Workers<'_>| all.count(WorkerState::Ready) > 0;
        let are_old = out.iter().all(|one| one.is_current == Some(false));
        self.profile.applied_dns() == DnsMode::Gossip
            && !self.workers.iter().any(has_ready)
            && (are_old || self.instances.control_plane.are_outdated())
    }
}
