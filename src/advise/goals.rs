//! What each goal needs on this cluster.

use super::needs::{Cause, Need, Needs, Nodes};
use super::step::SpecEdit;
use super::{addresses, certificate, entry, export, instances};
use crate::diagnose::{Goal, Task};
use crate::resolve::{Api, Coverage};

pub(super) fn pursue(needs: &mut Needs<'_>, goal: &Goal) {
    let cluster = needs.cluster;
    match goal {
        Goal::RepairEntry(client, otherwise) => {
            if !entry::repair(needs, &cluster.clients[*client]) {
                pursue(needs, otherwise);
            }
        }
        Goal::Export => export::export(needs),
        Goal::Fix => needs.add(Need::Fix),
        Goal::ServeNames(more) => certificate::serve_names(needs, more),
        Goal::RenewServers { is_expired } => certificate::renew_servers(needs, *is_expired),
        Goal::RenewWorkers => needs.add(Need::Roll(Nodes::Workers, Cause::Age)),
        Goal::UpgradeControlPlane => needs.add(Need::Roll(Nodes::ControlPlane, Cause::Upgrade)),
        Goal::FinishRotation => certificate::finish_rotation(needs),
        Goal::DeliverName => addresses::deliver_name(needs),
        Goal::DeliverAddresses => addresses::deliver_addresses(needs),
        Goal::Prepare => {
            needs.add(Need::Prepare);
            // The state, and perhaps a DNS record, still has the load balancer that was deleted.
            if cluster
                .groups
                .prepared()
                .is_some_and(|one| one.has_lost_classic)
            {
                needs.add(Need::Apply);
            }
        }
        Goal::RestoreNodeConfigs => addresses::restore_node_configs(needs),
        Goal::RestoreRecords => needs.add(Need::Apply),
        Goal::FirstApply => {
            if cluster.groups.coverage == Coverage::Unprepared {
                needs.add(Need::Prepare);
            }
            needs.add(Need::Apply);
        }
        Goal::FollowNewLoadBalancer => addresses::follow_new_load_balancer(needs),
        Goal::AddLoadBalancer => {
            needs.add(SpecEdit::AddLoadBalancer);
            needs.render_and_apply();
            addresses::follow_new_load_balancer(needs);
        }
        Goal::RecreateLoadBalancer => {
            needs.render_and_apply();
            addresses::follow_new_load_balancer(needs);
        }
        // The migration's steps come from the table, after all others.
        Goal::Migrate => {}
        Goal::DeleteLeftovers => instances::delete_leftovers(needs),
        Goal::DetachLoadBalancers => instances::detach(needs),
        Goal::ReplaceOldWorkers => instances::replace_old_workers(needs),
        Goal::Wait => needs.add(Need::Wait),
        Goal::ByHand(task) => match (task, &cluster.endpoint.api) {
            (Task::NameEndpoint, Api::Ambiguous) => needs.add(Task::ChooseLoadBalancer),
            (Task::NameEndpoint, Api::NotApplied) => pursue(needs, &Goal::FirstApply),
            _ => needs.add(task.clone()),
        },
    }
}
