//! Findings that are no fault where they arise: on a runner with no route to the API, and in the
//! middle of a migration.

use super::{Diagnosis, Fault, Goal};
use crate::kops::DnsMode;
use crate::model::{ClassicStage, Phase, Severity, TargetState};
use crate::resolve::{Client, Cluster, Migration};

pub(super) fn excuse(cluster: &Cluster<'_>, diagnosis: &mut Diagnosis<'_>) {
    let (plan, migration) = (cluster.plan.as_ref(), cluster.migration_underway());
    let has_target = |state| {
        cluster
            .served
            .targets
            .into_iter()
            .flatten()
            .any(|one| one.state == state)
    };
    let goes_by_aws = plan.is_some() && has_target(TargetState::Healthy);
    // `migrate` needs no route to the API, unless a kubeconfig says that there is one.
    let only_looks = cluster.options.migrates && has_target(TargetState::Healthy);
    let goes_back = plan.is_some_and(|plan| plan.goes_back_to.is_some());
    let leaves_classic = plan.is_some_and(|plan| plan.stage >= Some(ClassicStage::Detach));
    let is_starting = migration.is_some_and(Migration::holds_clients);
    let is_on_classic = |client: &Client<'_>| {
        (client.entry.address()).is_some_and(|own| cluster.endpoint.is_kept_classic(&own.host))
    };
    let is_private = cluster.profile.applied_dns() == DnsMode::Private;
    for finding in &mut diagnosis.findings {
        let is_info = match &finding.fault {
            Fault::Unreachable { client, .. } => {
                goes_back
                    || goes_by_aws
                    || (only_looks && client.is_none_or(|one| one.entry.origin.is_none()))
                    || (is_starting && client.is_none_or(|one| one.entry.origin.is_none()))
            }
            Fault::Unresolvable(client, host) => {
                let needs_no_route = goes_by_aws || (only_looks && client.entry.origin.is_none());
                (needs_no_route && is_private && *host == &cluster.profile.public_name())
                    || (is_starting && client.entry.origin.is_none())
            }
            Fault::UnhealthyTargets { .. } => {
                goes_back || (is_starting && !has_target(TargetState::Unhealthy))
            }
            Fault::StaleServer(client, _) => {
                is_on_classic(client) && plan.is_some() && !leaves_classic
            }
            Fault::NamesMissing { .. } => goes_back,
            // The plan may be the cure.
            Fault::Live(_) => plan.is_some(),
            _ => false,
        };
        let ends_in = match &finding.fault {
            Fault::StaleServer(client, _) if is_on_classic(client) => Some(Phase::Detach),
            Fault::NamesMissing { .. } | Fault::NamesNotServed(_) => Some(Phase::RollControlPlane),
            _ => None,
        };
        let is_pending = migration
            .zip(ends_in)
            .is_some_and(|(one, phase)| one.is_pending(phase));
        finding.is_expected = is_pending && finding.severity == Severity::Warning;
        if is_info {
            (finding.severity, finding.goals) = (Severity::Info, Vec::new());
        } else if finding.is_expected && ends_in == Some(Phase::Detach) {
            finding.goals = vec![Goal::Migrate];
        }
    }
}
