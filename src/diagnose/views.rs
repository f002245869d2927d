//! The five views of the API's address, side by side, with the one that is behind.

use schemars::JsonSchema;
use serde::Serialize;

use super::Evidence;
use super::render::{has, is_applied};
use crate::kops::Selection;
use crate::model::San;
use crate::observe::{Client, Source, Trust};
use crate::pki::Certificate;
use crate::probe::Outcome;
use crate::terraform::Applied;
use crate::words::{count, list};

/// How one view compares with the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Standing {
    /// It is up to date.
    Ok,
    /// It is out of date, or does not work.
    Behind,
    /// It was not read, or there was nothing to compare it with.
    Unknown,
}

use Standing::{Behind, Unknown};

type View = (Standing, String);

pub(crate) fn views(evidence: &Evidence<'_>) -> [(&'static str, View); 5] {
    let records = &evidence.records;
    [
        (
            "terraform",
            of(&records.terraform, |cluster| terraform(evidence, cluster)),
        ),
        (
            "aws",
            of(&records.aws, |listing| selected(&listing.selection)),
        ),
        ("store", of(&records.store, |view| store(evidence, view))),
        ("server", server(evidence)),
        (
            "kubeconfig",
            of(&evidence.kubeconfig, |_| kubeconfig(evidence)),
        ),
    ]
}

fn of<T>(source: &Source<T>, view: impl FnOnce(&T) -> View) -> View {
    match source {
        Source::Read(value) => view(value),
        Source::Skipped(reason) => (Unknown, format!("skipped: {reason}")),
        Source::Failed(_) => (Unknown, "could not be read".to_owned()),
    }
}

fn selected(selection: &Selection) -> View {
    match selection {
        Selection::One(one) => (Standing::Ok, one.host.to_string()),
        Selection::Several(all) => (Unknown, count(all.len(), "API load balancer")),
        Selection::None(_) => (Unknown, "no API load balancer".to_owned()),
    }
}

fn terraform(evidence: &Evidence<'_>, cluster: &crate::terraform::Cluster) -> View {
    let records = &evidence.records;
    let declared = match (&cluster.declared, records.other_cloud()) {
        (Some(declared), _) => format!("declares {}", declared.address),
        (None, Some(cloud)) => format!("for {cloud}, where --endpoint names the API"),
        (None, None) => "declares no API load balancer".to_owned(),
    };
    let (mut standing, mut text) = match (&cluster.applied, records.in_state()) {
        (Applied::State { .. }, Some(selection)) => selected(&selection),
        (Applied::Nothing, _) => (Unknown, "nothing is applied yet".to_owned()),
        (Applied::Remote(kind), _) => (
            Unknown,
            format!("{declared}; the state is in the {kind} backend"),
        ),
        (Applied::Unreadable(error), _) => (Unknown, format!("{declared}; state skipped: {error}")),
        _ => (Unknown, format!("{declared}; no state")),
    };
    let recorded = records.host_in_state();
    if recorded.is_some()
        && records.aws.read().is_some()
        && recorded != records.load_balancer().map(|live| live.host)
    {
        standing = Behind;
    }
    if has(
        evidence,
        &cluster.rendered,
        &Vec::from_iter(evidence.required_api_name()),
    ) == Some(false)
    {
        standing = Behind;
        text.push_str("; rendered without that name");
    }
    (standing, text)
}

fn store(evidence: &Evidence<'_>, view: &crate::store::View) -> View {
    let wanted = evidence.wanted_names();
    if let Some(stored) = evidence.records.stored() {
        return certificate(evidence, "certificate", stored.lacks(&wanted), &[stored]);
    }
    match has(evidence, &view.render, &wanted).or(is_applied(evidence, &wanted)) {
        Some(false) => (
            Behind,
            format!("node configuration lacks {}", named(evidence, &wanted)),
        ),
        Some(true) => certificate(evidence, "node configuration", Vec::new(), &[]),
        None => (
            Unknown,
            "holds no server certificate: each node makes its own".to_owned(),
        ),
    }
}

fn server(evidence: &Evidence<'_>) -> View {
    if let Some(reason) = evidence.silence {
        return (Unknown, format!("skipped: {reason}"));
    }
    let served = evidence.served();
    if served.is_empty() {
        return match evidence
            .probes()
            .map(|probe| probe.chains().is_empty())
            .min()
        {
            Some(false) => (
                Unknown,
                "something in front of it answers with its own certificate".to_owned(),
            ),
            Some(true) => (Unknown, "no answer".to_owned()),
            None => (Unknown, "skipped: no address is known".to_owned()),
        };
    }
    let cas = evidence.trusted_cas();
    if cas.is_some_and(|cas| {
        served
            .iter()
            .any(|chain| chain.path_to(cas, evidence.now).is_err())
    }) {
        return (
            Behind,
            "certificate does not verify against the cluster's CA".to_owned(),
        );
    }
    let leaves: Vec<_> = served.iter().map(|chain| &chain.leaf).collect();
    let (standing, mut text) = certificate(
        evidence,
        "certificate",
        evidence.unserved(&evidence.wanted_names()),
        &leaves,
    );
    if cas.is_none() {
        text.push_str("; not verified, since no CA is known");
    }
    for probe in &evidence.api_probes {
        if let Outcome::Answered { silent, .. } = &probe.outcome
            && !silent.is_empty()
        {
            text.push_str(&format!("; no answer from {}", list(silent)));
        }
    }
    (standing, text)
}

fn certificate(
    evidence: &Evidence<'_>,
    what: &str,
    missing: Vec<San>,
    leaves: &[&Certificate],
) -> View {
    let wanted = evidence.wanted_names();
    if !missing.is_empty() {
        (
            Behind,
            format!("{what} lacks {}", named(evidence, &missing)),
        )
    } else if leaves.iter().any(|leaf| !leaf.is_current(evidence.now)) {
        (Behind, format!("{what} is outside its validity period"))
    } else if !wanted.is_empty() {
        (
            Standing::Ok,
            format!("{what} has {}", named(evidence, &wanted)),
        )
    } else if evidence.records.api.is_none() && !evidence.records.declares_none() {
        (
            Unknown,
            format!("{what} read, but no load balancer is known to compare it with"),
        )
    } else {
        (Standing::Ok, format!("{what} needs no further name"))
    }
}

fn named(evidence: &Evidence<'_>, names: &[San]) -> String {
    let api = evidence.required_api_name();
    let short = if evidence.options.endpoint.is_some() {
        "the endpoint's name"
    } else {
        "the load balancer's name"
    };
    list(names.iter().map(|name| {
        if Some(name) == api.as_ref() {
            short.to_owned()
        } else {
            name.to_string()
        }
    }))
}

fn kubeconfig(evidence: &Evidence<'_>) -> View {
    let real = evidence
        .clients
        .iter()
        .filter(|client| client.entry.origin.is_some() || evidence.options.in_cluster);
    let mut views: Vec<_> = real.map(|client| entry(evidence, client)).collect();
    views.sort_by_key(|(standing, _)| *standing != Behind);
    let others = views.len().saturating_sub(1);
    match views.into_iter().next() {
        Some((standing, text)) if others > 0 => (standing, format!("{text} (and {others} more)")),
        Some(view) => view,
        None => (Behind, "no entry for this cluster".to_owned()),
    }
}

fn entry(evidence: &Evidence<'_>, client: &Client) -> View {
    let Some(address) = client
        .entry
        .address()
        .filter(|_| client.entry.problems.is_empty())
    else {
        return (Behind, "kubectl would refuse it".to_owned());
    };
    let probe = client.probe.as_deref();
    let (standing, how) = match probe.map(|probe| &probe.outcome) {
        Some(Outcome::Unresolvable(_)) => (Behind, " does not resolve".to_owned()),
        None if evidence.is_unresolvable_offline(client) => {
            (Behind, " does not resolve".to_owned())
        }
        Some(Outcome::Unreachable(..)) => (Behind, " does not answer".to_owned()),
        _ if evidence.is_stale(client) => (Behind, " is an earlier load balancer".to_owned()),
        _ if matches!(client.trust, Trust::Off) => (Behind, ", with verification off".to_owned()),
        _ if !evidence.connects(client) => (Behind, " does not verify".to_owned()),
        _ if probe.is_some_and(|probe| probe.hosts_line.is_some()) => {
            (Behind, ", through the hosts file".to_owned())
        }
        None => (Unknown, ", not verified".to_owned()),
        Some(_) => match client.entry.fields.tls_server_name.as_str() {
            "" => (Standing::Ok, String::new()),
            name => (Standing::Ok, format!(", verified as {name}")),
        },
    };
    (
        standing,
        format!("{}{how}", address.url().trim_start_matches("https://")),
    )
}
