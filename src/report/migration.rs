//! Each point of a migration in one sentence.

use crate::diagnose::MigrationFault;
use crate::model::{Class, ClassicStage};
use crate::resolve::{Cluster, Dangling, Witness};
use crate::support::words::list;

pub(super) fn message(cluster: &Cluster<'_>, fault: &MigrationFault<'_>) -> String {
    match fault {
        MigrationFault::UpgradeBlocked { gossip, classic } => {
            let by_name = match cluster.profile.spec {
                Some(_) => "",
                None => " (to judge by its name)",
            };
            match (gossip, classic) {
                (true, true) => {
                    format!("kops 1.37 refuses gossip{by_name} and a Classic load balancer")
                }
                (true, false) => format!("kops 1.37 refuses gossip{by_name}"),
                (false, _) => "kops 1.37 refuses a Classic load balancer".to_owned(),
            }
        }
        MigrationFault::ClassicKept(classic, stage) => {
            let state = match stage {
                ClassicStage::Keep if cluster.migration.is_nlb_pending => {
                    "serves while the NLB is not ready yet"
                }
                ClassicStage::Keep => "still serves beside the NLB",
                ClassicStage::Switch => "still serves, and the API's DNS record is on the NLB",
                ClassicStage::Detach | ClassicStage::Delete => {
                    "is detached from the control plane and not deleted yet"
                }
            };
            format!("the Classic load balancer {} {state}", classic.host)
        }
        MigrationFault::AddsNlb(resource) => {
            format!("the plan creates {resource} and keeps the Classic load balancer beside it")
        }
        MigrationFault::Leftovers(all) => format!(
            "the API has moved from {}, which Terraform does not manage and kops does not prune with --target=terraform",
            list(all.iter().map(|one| match one.class {
                Class::Classic => format!("the Classic load balancer {}", one.host),
                Class::Network => format!("the superseded NLB {}", one.host),
            }))
        ),
        MigrationFault::StageTooEarly => {
            "the plan leaves the Classic load balancer before the nodes are replaced".to_owned()
        }
        MigrationFault::StillAttached(all) => still_attached(all),
    }
}

fn still_attached(all: &[Dangling<'_>]) -> String {
    let Some(first) = all.first() else {
        return String::new();
    };
    let (name, groups) = (
        first.load_balancer,
        list(all.iter().map(|one| &one.group.name)),
    );
    let fact = match first.shown_by {
        Witness::Plan => {
            format!("the plan deletes load balancer {name}, which is still listed by {groups}")
        }
        Witness::Aws | Witness::State => {
            format!("load balancer {name} is deleted, but still listed by {groups}")
        }
    };
    format!(
        "{fact}; AWS starts no instance in such a group, so a rolling update stalls or loses a node for good"
    )
}
