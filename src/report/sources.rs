//! What was read of a cluster, what was not, and what to know because of it.

use super::unread::key;
use super::{Identity, Note, Source, SourceStatus};
use crate::advise::pull_state;
use crate::diagnose::Remark;
use crate::observe::Source::{Failed, Read, Skipped, Unreadable};
use crate::observe::{self, SourceName};
use crate::resolve::{Api, Attempt, Cluster, Readings, Record, Route, State};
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
    let aws = readings.aws.and_then(|scope| Read(scope.region.to_owned()));
    let store = readings
        .store
        .and_then(|location| Read(location.to_string()));
    let api = readings
        .api
        .and_then(|asked| Read(format!("{} as user {:?}", asked.server.url(), asked.user)));
    let of_records = |name, read| {
        let mut source = source(key(name), read);
        if let Some((_, error)) = readings.unread().find(|(unread, _)| *unread == name) {
            source.error = Some(inert(&error.to_string()));
            if readings.must_be_whole || name == SourceName::Terraform {
                source.status = SourceStatus::Failed;
            }
        }
        source
    };
    let mut server = source("server", server);
    let has_failed = !readings.attempts.is_empty() && server.status != SourceStatus::Read;
    server.error = has_failed.then(|| server.detail.clone());
    vec![
        of_records(SourceName::Terraform, readings.terraform.clone()),
        of_records(SourceName::Aws, aws),
        of_records(SourceName::Store, store),
        source("dns", dns),
        server,
        of_records(SourceName::Kubeconfig, readings.kubeconfig.clone()),
        of_records(SourceName::Api, api),
    ]
}

fn source(name: &str, read: observe::Source<String>) -> Source {
    let (status, detail) = match read {
        Read(detail) => (SourceStatus::Read, detail),
        Skipped(reason) => (SourceStatus::Skipped, reason),
        Unreadable(error) => (SourceStatus::Skipped, error.to_string()),
        Failed(error) => (SourceStatus::Failed, error.to_string()),
    };
    Source {
        name: name.to_owned(),
        status,
        detail: inert(&detail),
        error: None,
    }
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
    if of_checks.contains(&Remark::GroupsUnread) {
        notes.push("Which nodes still need replacing is not known, because the Auto Scaling groups were not read.".to_owned());
    }
    if of_checks.contains(&Remark::WorkersOutdated) {
        notes.push("Some workers run an earlier launch template version, so they may lack the API's addresses.".to_owned());
    }
    if of_checks.contains(&Remark::WarmPoolUnread) {
        notes.push("The instances of a warm pool were not read, which takes autoscaling:DescribeWarmPool. A rolling update replaces them too.".to_owned());
    }
    let readings = &cluster.readings;
    let gaps = readings
        .aws_gaps
        .iter()
        .copied()
        .chain(readings.api.error())
        .chain(readings.api_gap);
    notes.extend(gaps.map(|error| format!("Some checks did not run. {error}")));
    if of_checks.contains(&Remark::WorkersUnchecked) {
        notes.push(match &cluster.profile.other_cloud {
            Some(cloud) if cluster.endpoint.address().is_none() => format!(
                "Whether the workers have the API's address was not checked, since kopsan does \
                 not know that address on {cloud}. If they do not join, read journalctl -u \
                 kops-configuration on one of them."
            ),
            _ => "Whether the workers have the API's address was not checked: that takes their \
                  user data from Terraform's state, or the state store."
                .to_owned(),
        });
    }
    if of_checks.contains(&Remark::WorkerNamesUnseen) {
        let names = cluster.served.worker_names.iter();
        let names = list(
            names
                .filter(|(_, record)| *record == Record::Unknown)
                .map(|(name, _)| name),
        );
        notes.push(format!(
            "Workers find the control plane by {names}, which could not be checked from this \
             machine. If they do not join, look that up inside the VPC, check that a public zone \
             is delegated, and read the log of dns-controller."
        ));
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
    let attempts = &readings.attempts;
    if attempts.is_empty() {
        let reason = readings.why_not_probed.unwrap_or("no address is known");
        return (Skipped(reason.to_owned()), Skipped(reason.to_owned()));
    }
    let lookup = |one: &Attempt<'_>| {
        let result = match one.route {
            Route::Unresolvable(_) => "does not resolve",
            Route::NotTried => "was not looked up",
            _ => "resolves",
        };
        format!("{} {result}", one.target.address.host)
    };
    let dns = list(attempts.iter().filter(|one| one.needs_lookup).map(lookup));
    let answered = attempts.iter().filter(|one| !one.chains.is_empty());
    let server = list(answered.map(|one| {
        format!(
            "{} at {}",
            count(one.chains.len(), "certificate"),
            one.target.address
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
