//! The dates of the server's, the CA's and the client's certificates.

use super::{Diagnosis, Fault, Goal, LiveFault, Task};
use crate::model::FindingId::{CertExpired, CertExpiring};
use crate::model::Readiness;
use crate::pki::Validity;
use crate::resolve::{CertificateDates, Cluster, Owner};

pub(super) fn dates<'a>(cluster: &'a Cluster<'a>, diagnosis: &mut Diagnosis<'a>) {
    for dated in &cluster.certificates {
        let fault = Fault::Dates(dated);
        match dated.validity {
            Validity::Good => continue,
            Validity::Expiring => diagnosis
                .warning(CertExpiring, fault)
                .ends_with(renewal(cluster, dated)),
            Validity::Expired => diagnosis
                .error(CertExpired, fault)
                .ends_with(renewal(cluster, dated)),
            Validity::NotYet => diagnosis
                .error(CertExpired, fault)
                .ends_with(Task::CheckClock)
                .ends_by_waiting(true),
        };
    }
}

/// The certificates that no handshake shows: the kubelets' and etcd's.
pub(super) fn nodes<'a>(cluster: &'a Cluster<'a>, diagnosis: &mut Diagnosis<'a>) {
    if let Some(end) = cluster.ages.control_plane_end {
        // A server that says it is ready is not replaced undrained.
        let is_ready = cluster.answers.readiness == Some(&Readiness::Ready);
        let fault = Fault::Live(LiveFault::ControlPlaneEnds(end));
        let finding = match end < cluster.now {
            true => diagnosis.error(CertExpired, fault),
            false => diagnosis.warning(CertExpiring, fault),
        };
        finding.ends_with(Goal::RenewServers {
            is_expired: end < cluster.now && !is_ready,
        });
    }
    if let Some(end) = cluster.ages.workers_end {
        diagnosis
            .warning(CertExpiring, Fault::Live(LiveFault::WorkersEnd(end)))
            .ends_with(Goal::RenewWorkers);
    }
}

fn renewal(cluster: &Cluster<'_>, dated: &CertificateDates) -> Goal {
    let has_newer_ca = || {
        let is_newer = |ca: &crate::pki::Certificate| ca.not_after > dated.certificate.not_after;
        let is_in_use = cluster.ca.known.trusted.contains(&dated.certificate);
        !is_in_use && cluster.ca.known.trusted.iter().any(is_newer)
    };
    match dated.owner {
        Owner::ApiServer | Owner::Stored => Goal::RenewServers {
            is_expired: dated.validity == Validity::Expired,
        },
        Owner::Front => Task::RenewFrontCertificate.into(),
        Owner::Ca if has_newer_ca() => Goal::Export,
        Owner::Ca => Task::RotateCa.into(),
        Owner::User(_) => Goal::Export,
    }
}
