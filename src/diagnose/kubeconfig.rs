//! The kubeconfig's entries in themselves: their fields, their users, and where their TLS ends.

use super::{Diagnosis, Fault, Goal, LiveFault, Task, error_unless};
use crate::model::FindingId::{
    ClientCertUntrusted, CredentialsMissing, CredentialsRefused, InsecureSkipVerify,
    KubeconfigInvalid, TlsTerminated,
};
use crate::model::Severity;
use crate::resolve::{Api, Client, Cluster, Coverage, SignIn};

pub(super) fn entries<'a>(cluster: &'a Cluster<'a>, diagnosis: &mut Diagnosis<'a>) {
    if let Some(source) = cluster.readings.kubeconfig.read()
        && !cluster.has_entry()
    {
        diagnosis
            .error(KubeconfigInvalid, Fault::NoEntry(source))
            .ends_with(Goal::Export);
    }
    for (index, client) in cluster.clients.iter().enumerate() {
        let entry = client.entry;
        // `fix` corrects the server, and a CA beside insecure-skip-tls-verify.
        let is_repairable =
            !entry.cas.is_empty() && (entry.server.is_none() || client.skips_verification());
        for problem in &entry.problems {
            let goal = if is_repairable {
                Goal::RepairEntry(index, Box::new(Goal::Export))
            } else {
                Goal::Export
            };
            diagnosis
                .error(KubeconfigInvalid, Fault::InvalidEntry(client, problem))
                .ends_with(goal);
        }
        if client.skips_verification() {
            diagnosis
                .error(InsecureSkipVerify, Fault::VerificationOff(client))
                .ends_with(Goal::RepairEntry(index, Box::new(Goal::Export)));
        }
    }
}

pub(super) fn credentials<'a>(cluster: &'a Cluster<'a>, diagnosis: &mut Diagnosis<'a>) {
    for client in &cluster.clients {
        let finding = match &client.sign_in {
            SignIn::NoCredentials | SignIn::OnlyPassword => {
                diagnosis.warning(CredentialsMissing, Fault::NoCredentials(client))
            }
            SignIn::Untrusted(user) => {
                diagnosis.error(ClientCertUntrusted, Fault::UntrustedUser(user))
            }
            SignIn::BadPlugin(user, defect) => {
                let finding = diagnosis.error(KubeconfigInvalid, Fault::BadPlugin(user, *defect));
                finding.ends_with(Task::CorrectPlugin(user.clone()));
                continue;
            }
            SignIn::Refused(user) => {
                refused(cluster, client, user, diagnosis);
                continue;
            }
            SignIn::Plausible | SignIn::NotTrustedYet => continue,
        };
        finding.ends_with(Goal::Export);
    }
}

fn refused<'a>(
    cluster: &Cluster<'_>,
    client: &Client<'_>,
    name: &'a str,
    diagnosis: &mut Diagnosis<'a>,
) {
    let users = &client.entry.users;
    let user = users.iter().find(|user| user.name == name);
    let certificate = user.and_then(|user| user.certificate.as_ref());
    // `cert-expired` says why.
    if certificate.is_some_and(|own| !own.is_current(cluster.now)) {
        return;
    }
    let has_other_user = users.len() > 1 && user.is_some_and(|user| !user.is_current);
    let severity = error_unless(has_other_user, Severity::Warning);
    // An export would put kops's admin in the place of a user who signs in some other way.
    let goal = match certificate {
        Some(_) => Goal::Export,
        None => Task::RenewLogin(name.to_owned()).into(),
    };
    diagnosis
        .raise(
            CredentialsRefused,
            severity,
            Fault::Live(LiveFault::Refused(name)),
        )
        .ends_with(goal);
}

pub(super) fn tls_termination<'a>(cluster: &'a Cluster<'a>, diagnosis: &mut Diagnosis<'a>) {
    for (index, client) in cluster.clients.iter().enumerate() {
        let Some(address) = client.entry.address() else {
            continue;
        };
        if !client.ends_at_load_balancer || client.route_is_broken() {
            continue;
        }
        let severity = error_unless(client.connects(), Severity::Info);
        let finding = diagnosis.raise(
            TlsTerminated,
            severity,
            Fault::TlsEndsAtLoadBalancer(client, address),
        );
        if client.connects() {
            continue;
        }
        let otherwise = if client.needs_client_certificate {
            Goal::Export
        } else {
            Task::CreateAcmName.into()
        };
        finding.ends_with(Goal::RepairEntry(index, Box::new(otherwise)));
    }
}

/// Before the first apply, kops writes an entry that names `api.<cluster>` and has no user, or none
/// at all. That is no fault: an export after the apply gives the right one.
pub(super) fn before_first_apply(cluster: &Cluster<'_>, diagnosis: &mut Diagnosis<'_>) {
    if cluster.endpoint.api != Api::NotApplied || !cluster.served.chains.is_empty() {
        return;
    }
    // A missing state file alone does not show that the cluster has yet to be made. With an entry
    // that has no user, or no entry at all, it does.
    let is_new = |client: &Client<'_>| client.sign_in == SignIn::NoCredentials;
    let is_certain = cluster.endpoint.selection().is_some()
        || cluster.groups.coverage == Coverage::Prepared
        || cluster.clients.iter().all(is_new);
    for finding in &mut diagnosis.findings {
        let is_as_kops_writes = match finding.fault {
            Fault::NoEntry(_) | Fault::NoCredentials(_) => true,
            Fault::Unresolvable(_, host) | Fault::Placeholder(host) => {
                *host == cluster.profile.public_name()
            }
            _ => false,
        };
        if is_as_kops_writes {
            if is_certain {
                (finding.severity, finding.is_due) = (Severity::Info, true);
            }
            finding.goals = vec![Goal::FirstApply, Goal::Export];
        }
    }
}
