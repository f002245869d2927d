//! Turns each goal into the step requests that reach it on this cluster.

use super::requests::{Nodes, RollReason, StepRequest, StepRequests};
use super::{addresses, certificate, entry, export, instances};
use crate::diagnose::{Goal, Task};
use crate::kops::SpecEdit;
use crate::resolve::{Api, Coverage};

pub(super) fn pursue(requests: &mut StepRequests<'_>, goal: &Goal) {
    let cluster = requests.cluster;
    match goal {
        Goal::RepairEntry(client, otherwise) => {
            if !entry::repair(requests, &cluster.clients[*client]) {
                pursue(requests, otherwise);
            }
        }
        Goal::Export => export::export(requests),
        Goal::Fix => requests.add(StepRequest::Fix),
        Goal::ServeNames(more) => certificate::serve_names(requests, more),
        Goal::RenewServers { is_expired } => certificate::renew_servers(requests, *is_expired),
        Goal::RenewWorkers => requests.add(StepRequest::Roll(Nodes::Workers, RollReason::Age)),
        Goal::UpgradeControlPlane => {
            requests.add(StepRequest::Roll(Nodes::ControlPlane, RollReason::Upgrade))
        }
        Goal::FinishRotation => certificate::finish_rotation(requests),
        Goal::DeliverName => addresses::deliver_name(requests),
        Goal::DeliverAddresses => addresses::deliver_addresses(requests),
        Goal::Prepare => {
            requests.add(StepRequest::Prepare);
            // The state, and perhaps a DNS record, still has the load balancer that was deleted.
            if cluster
                .groups
                .prepared()
                .is_some_and(|one| one.has_lost_classic)
            {
                requests.add(StepRequest::Apply);
            }
        }
        Goal::RestoreNodeConfigs => addresses::restore_node_configs(requests),
        Goal::RestoreRecords => requests.add(StepRequest::Apply),
        Goal::FirstApply => {
            if cluster.groups.coverage == Coverage::Unprepared {
                requests.add(StepRequest::Prepare);
            }
            requests.add(StepRequest::Apply);
        }
        Goal::FollowNewLoadBalancer => addresses::follow_new_load_balancer(requests),
        Goal::AddLoadBalancer => {
            requests.add(SpecEdit::AddLoadBalancer);
            requests.render_and_apply();
            addresses::follow_new_load_balancer(requests);
        }
        Goal::RecreateLoadBalancer => {
            requests.render_and_apply();
            addresses::follow_new_load_balancer(requests);
        }
        // The migration's steps come from the table, after all others.
        Goal::Migrate => {}
        Goal::DeleteLeftovers => instances::delete_leftovers(requests),
        Goal::DetachLoadBalancers => instances::detach(requests),
        Goal::ReplaceOldWorkers => instances::replace_old_workers(requests),
        Goal::FinishControlPlaneRoll => {
            requests.add(StepRequest::Roll(Nodes::ControlPlane, RollReason::Pending))
        }
        Goal::Wait => requests.add(StepRequest::Wait),
        Goal::ByHand(task) => match (task, &cluster.endpoint.api) {
            (Task::NameEndpoint, Api::Ambiguous) => requests.add(Task::ChooseLoadBalancer),
            (Task::NameEndpoint, Api::NotApplied) => pursue(requests, &Goal::FirstApply),
            _ => requests.add(task.clone()),
        },
    }
}
