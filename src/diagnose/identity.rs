//! Whether all sources speak of one cluster, and whether its servers have its CA.

use super::{Diagnosis, Fault, Goal, Task, error_unless};
use crate::model::FindingId::{CaMismatch, NodesDisagree, RotationIncomplete, SourceConflict};
use crate::model::Severity;
use crate::resolve::{Client, Cluster, Pin, Servers, SignIn};

pub(super) fn conflicts<'a>(cluster: &'a Cluster<'a>, diagnosis: &mut Diagnosis<'a>) {
    for conflict in &cluster.ca.conflicts {
        diagnosis
            .error(SourceConflict, Fault::Conflict(conflict))
            .ends_with(Task::AlignSources);
    }
}

pub(super) fn served_ca<'a>(cluster: &'a Cluster<'a>, diagnosis: &mut Diagnosis<'a>) {
    let is_too_new = cluster
        .clients
        .iter()
        .any(|client| client.sign_in == SignIn::NotTrustedYet);
    match cluster.ca.servers {
        Servers::EarlierCa { is_distrusted } => {
            let works = cluster.clients.iter().all(Client::connects) && !is_too_new;
            let severity = error_unless(works, Severity::Warning);
            diagnosis
                .raise(
                    RotationIncomplete,
                    severity,
                    Fault::EarlierCa { is_distrusted },
                )
                .ends_with(Goal::FinishRotation)
                .ends_by_waiting(true);
        }
        Servers::PartlyForeign => {
            diagnosis
                .error(NodesDisagree, Fault::StrayServer)
                .ends_with(Task::RemoveStrayServer);
        }
        _ if is_too_new => {
            diagnosis
                .error(RotationIncomplete, Fault::UserTooNew)
                .ends_with(Goal::FinishRotation);
        }
        Servers::Unknown | Servers::Trusted | Servers::Foreign => {}
    }

    let is_rotating = matches!(cluster.ca.servers, Servers::EarlierCa { .. });
    for (index, client) in cluster.clients.iter().enumerate() {
        let Some(why) = client.distrust.or(client.distrust_at_api) else {
            continue;
        };
        if is_rotating && client.pin == Pin::Cluster {
            continue;
        }
        let goal = match (client.distrust_at_api, cluster.ca.servers) {
            (_, Servers::Foreign) if cluster.ca.known.origin.is_authoritative() => {
                Task::AlignSources.into()
            }
            (Some(_), _) => Goal::Export,
            (None, _) => Goal::RepairEntry(index, Box::new(Goal::Export)),
        };
        diagnosis
            .error(CaMismatch, Fault::UntrustedServer(client, why))
            .ends_with(goal);
    }
}
