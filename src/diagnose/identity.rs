//! Whether all sources speak of one cluster, and whether its servers have its CA.

use super::network::if_unmoved;
use super::{Diagnosis, Fault, Goal, Task, error_unless};
use crate::model::FindingId::{CaMismatch, NodesDisagree, RotationIncomplete, SourceConflict};
use crate::model::Severity;
use crate::pki::Certificate;
use crate::resolve::{Client, Cluster, Destination, Pin, Servers, SignIn};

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
        Servers::Unusable(why) => {
            diagnosis
                .error(CaMismatch, Fault::UnusableCertificate(why))
                .ends_with(Task::ReissueServerCertificate);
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
        // An export would bring the same CA again.
        let otherwise = match client.has_every_ca {
            true => Task::FindServer.into(),
            false => Goal::Export,
        };
        let goal = match (client.distrust_at_api, cluster.ca.servers) {
            (_, Servers::Foreign)
                if cluster.ca.known.origin.is_authoritative() && !client.has_every_ca =>
            {
                Task::AlignSources.into()
            }
            (Some(_), _) => otherwise,
            (None, _) => Goal::RepairEntry(index, Box::new(otherwise)),
        };
        let finding = diagnosis.error(CaMismatch, Fault::UntrustedServer(client, why));
        match (
            &client.destination,
            client.entry.address(),
            client.distrust_at_api,
        ) {
            (Destination::Elsewhere, Some(own), None) => {
                let correct = if_unmoved(cluster, client, &own.host);
                finding
                    .ends_with(Goal::RepairEntry(index, Box::new(correct.clone())))
                    .ends_with(correct)
            }
            _ => finding.ends_with(goal),
        };
    }
}

/// A rotation promotes the staged CA later, and an entry without it fails from then on.
pub(super) fn staged_ca<'a>(cluster: &'a Cluster<'a>, diagnosis: &mut Diagnosis<'a>) {
    let known = &cluster.ca.known;
    let Some(signing) = &known.signing else {
        return;
    };
    for client in &cluster.clients {
        let lacks =
            |ca: &Certificate| !client.entry.cas.iter().any(|own| own.is_same_authority(ca));
        let is_staged = |ca: &&Certificate| ca.not_before > signing.not_before;
        if client.entry.origin.is_some()
            && client.pin == Pin::Cluster
            && !lacks(signing)
            && known.trusted.iter().filter(is_staged).any(lacks)
        {
            diagnosis
                .warning(RotationIncomplete, Fault::LacksStagedCa(client))
                .ends_with(Goal::Export);
        }
    }
}
