//! What was read of a cluster, what was not, and what to know because of it.

use super::{Identity, Note, Source, SourceStatus};
use crate::advise::pull_state;
use crate::diagnose::Remark;
use crate::observe;
use crate::observe::Source::{Failed, Read, Skipped, Unreadable};
use crate::resolve::{Api, Cluster, Readings, State};
use crate::sources::probe::{Probe, ProbeOutcome};
use crate::support::words::{count, inert, list};

pub(super) fn identity(cluster: &Cluster<'_>) -> Identity {
    let pinned = || {
        cluster
            .clients
            .iter()
            .find_map(|client| client.entry.cas.first())
    };
    Identity {
        account: cluster.place.account.map(inert),
        region: cluster.place.region.map(inert),
        store: cluster
            .readings
            .store
            .read()
            .map(|location| inert(&location.to_string())),
        ca_sha256: cluster
            .ca
            .known
            .trusted
            .first()
            .or_else(pinned)
            .map(|ca| ca.fingerprint().to_string()),
        kops_version: cluster.profile.version.as_ref().map(ToString::to_string),
    }
}

pub(super) fn sources(readings: &Readings<'_>) -> Vec<Source> {
    let (dns, server) = network(readings);
    let all = [
        ("terraform", readings.terraform.clone()),
        (
            "aws",
            readings.aws.and_then(|scope| Read(scope.region.to_owned())),
        ),
        (
            "store",
            readings
                .store
                .and_then(|location| Read(location.to_string())),
        ),
        ("dns", dns),
        ("server", server),
        ("kubeconfig", readings.kubeconfig.clone()),
    ];
    let source = |(name, source): (&str, observe::Source<String>)| {
        let (status, detail) = match source {
            Read(detail) => (SourceStatus::Read, detail),
            Skipped(reason) => (SourceStatus::Skipped, reason),
            Unreadable(error) => (SourceStatus::Skipped, error.to_string()),
            Failed(error) => (SourceStatus::Failed, error.to_string()),
        };
        Source {
            name: name.to_owned(),
            status,
            detail: inert(&detail),
        }
    };
    all.into_iter().map(source).collect()
}

pub(super) fn notes(cluster: &Cluster<'_>, of_checks: &[Remark]) -> Vec<Note> {
    let terraform = cluster.workspace.read();
    let mut notes = cluster.readings.notes.to_vec();
    let skipped = terraform.iter().flat_map(|read| read.skipped);
    notes.extend(skipped.map(|error| format!("Skipped {}: {}.", error.subject, error.cause)));
    notes.extend(super::groups::refusal_note(cluster));
    if of_checks.contains(&Remark::PlanDeliversAddresses) {
        notes.push("This plan gives the nodes the addresses that they lack today.".to_owned());
    }
    let workers_unchecked = of_checks.contains(&Remark::WorkersUnchecked);
    if workers_unchecked {
        notes.push(
            "Whether the workers have the API's address was not checked: that takes their user \
             data from Terraform's state, or the state store."
                .to_owned(),
        );
    }
    let mut notes: Vec<_> = notes.iter().map(|text| Note::new(text)).collect();
    if let Some(State::Remote(kind)) = terraform.map(|read| read.state) {
        let lacks_address = cluster.endpoint.api == Api::Unknown;
        let also = if lacks_address {
            ", and AWS was not read"
        } else {
            ""
        };
        let command = pull_state(cluster).map(|command| inert(&command.to_string()));
        let how = command.as_ref().map_or(" pass --pull-state", |_| "");
        let text = format!("The state is remote, in the {kind} backend{also}. To read it:{how}");
        notes.push(Note {
            command,
            ..Note::new(&text)
        });
    }
    notes
}

/// The `dns` and `server` sources.
fn network(readings: &Readings<'_>) -> (observe::Source<String>, observe::Source<String>) {
    let probes = &readings.probes;
    if probes.is_empty() {
        let reason = readings.why_not_probed.unwrap_or("no address is known");
        return (Skipped(reason.to_owned()), Skipped(reason.to_owned()));
    }
    let is_looked_up = |probe: &&&Probe| {
        probe.target.proxy.is_none() && probe.target.address.host.name().is_some()
    };
    let dns = list(
        probes
            .iter()
            .filter(is_looked_up)
            .map(|probe| match probe.outcome {
                ProbeOutcome::Unresolvable(_) => {
                    format!("{} does not resolve", probe.target.address.host)
                }
                ProbeOutcome::NotProbed(_) => {
                    format!("{} was not looked up", probe.target.address.host)
                }
                _ => format!("{} resolves", probe.target.address.host),
            }),
    );
    let answered = probes.iter().filter(|probe| !probe.chains().is_empty());
    let server = list(answered.map(|probe| {
        format!(
            "{} at {}",
            count(probe.chains().len(), "certificate"),
            probe.target.address
        )
    }));
    let or_skipped = |detail: String, reason: &str| {
        if detail.is_empty() {
            Skipped(reason.to_owned())
        } else {
            Read(detail)
        }
    };
    (
        or_skipped(dns, "an IP address or a proxy needs no lookup"),
        or_skipped(server, "no handshake completed, so nothing is verified"),
    )
}
