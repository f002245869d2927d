//! The table of a report: what each of five places holds about the API's address.

use super::{Standing, View};
use crate::kops::Selection;
use crate::model::{HTTPS_PORT, San};
use crate::observe::Source;
use crate::pki::Certificate;
use crate::resolve::{Api, Client, Cluster, Failure, Route, Servers, State, Verdict, Workspace};
use crate::support::error::ErrorKind;
use crate::support::words::{count, inert, list};

struct Row {
    standing: Standing,
    detail: String,
    /// The detail without the API's host, which the text output shows above the table.
    brief: Option<String>,
    fails: bool,
}

pub(super) fn views(cluster: &Cluster<'_>) -> Vec<View> {
    let readings = &cluster.readings;
    let rows = [
        (
            "terraform",
            if_read(&cluster.workspace, |read| terraform(cluster, read)),
        ),
        ("aws", if_read(&readings.aws, |_| aws(cluster))),
        ("store", if_read(&readings.store, |_| store(cluster))),
        ("server", server(cluster)),
        (
            "kubeconfig",
            if_read(readings.kubeconfig, |_| kubeconfig(cluster)),
        ),
    ];
    let view = |(name, row): (&str, Row)| View {
        name: name.to_owned(),
        standing: row.standing,
        brief: inert(row.brief.as_ref().unwrap_or(&row.detail)),
        detail: inert(&row.detail),
        fails: row.fails,
    };
    rows.into_iter().map(view).collect()
}

fn row(standing: Standing, detail: impl Into<String>) -> Row {
    Row {
        standing,
        detail: detail.into(),
        brief: None,
        fails: false,
    }
}

fn unknown(detail: impl Into<String>) -> Row {
    row(Standing::Unknown, detail)
}

fn if_read<T>(source: &Source<T>, view: impl FnOnce(&T) -> Row) -> Row {
    match source {
        Source::Read(value) => view(value),
        Source::Skipped(reason) => unknown(format!("skipped: {reason}")),
        Source::Unreadable(error) => Row {
            brief: (error.kind == ErrorKind::LoginRequired)
                .then(|| "skipped: not logged in to AWS".to_owned()),
            ..unknown(format!("skipped: {error}"))
        },
        Source::Failed(_) => unknown("could not be read"),
    }
}

fn selected(cluster: &Cluster<'_>, selection: Option<&Selection>) -> Row {
    match selection {
        Some(Selection::One(one)) => Row {
            brief: (cluster.endpoint.host() == Some(&one.host))
                .then(|| "has that load balancer".to_owned()),
            ..row(Standing::Ok, one.host.to_string())
        },
        Some(Selection::Several(all)) => unknown(count(all.len(), "API load balancer")),
        Some(Selection::None(_)) | None => unknown("no API load balancer"),
    }
}

fn aws(cluster: &Cluster<'_>) -> Row {
    const PARTLY: &str = "; the rest could not be read";
    let row = selected(cluster, cluster.endpoint.in_aws.as_ref());
    match cluster.readings.aws_gaps.is_empty() {
        true => row,
        false => Row {
            brief: row.brief.map(|brief| brief + PARTLY),
            ..unknown(row.detail + PARTLY)
        },
    }
}

fn terraform(cluster: &Cluster<'_>, read: &Workspace<'_>) -> Row {
    let endpoint = &cluster.endpoint;
    let declared = match (&read.declared, &cluster.profile.other_cloud) {
        (Some(declared), _) => format!("declares {declared}"),
        (None, Some(cloud)) => format!("for {cloud}"),
        (None, None) if read.is_kops_provider => "declares a kops_cluster".to_owned(),
        (None, None) => "declares no API load balancer".to_owned(),
    };
    let mut row = match (read.state, read.cloud_address) {
        (_, Some(address)) => row(
            Standing::Ok,
            format!("{} in {}", address.host, address.resource),
        ),
        (State::Read, None) if endpoint.in_state.is_none() => unknown(format!(
            "{declared}, with no address of the API in its state"
        )),
        (State::Read, None) => selected(cluster, endpoint.in_state.as_ref()),
        (State::Empty, None) => unknown("nothing is applied yet"),
        (State::Remote(kind), None) => {
            unknown(format!("{declared}; the state is in the {kind} backend"))
        }
        (State::Unreadable(error), None) => unknown(format!("{declared}; state skipped: {error}")),
        (State::Absent, None) => unknown(format!("{declared}; no state")),
    };
    if let (Some(recorded), Some(_)) = (endpoint.recorded(), &endpoint.in_aws)
        && endpoint
            .live()
            .is_none_or(|live| live.host != recorded.host)
    {
        row.standing = Standing::Behind;
    }
    if cluster
        .groups
        .all
        .iter()
        .any(|group| group.rendered.is_stale())
    {
        const STALE: &str = "rendered without the load balancer's address";
        row.standing = Standing::Behind;
        row.brief = row.brief.map(|_| STALE.to_owned());
        row.detail = format!("{}; {STALE}", row.detail);
    }
    row
}

fn store(cluster: &Cluster<'_>) -> Row {
    let served = &cluster.served;
    match (served.stored, &cluster.groups.applied_names) {
        (Some(stored), _) => names_of(cluster, "certificate", &served.unstored, &[stored]),
        (None, Some(applied)) => {
            let mut missing = served.wanted.clone();
            missing.retain(|name| !name.is_among(applied));
            names_of(cluster, "node configuration", &missing, &[])
        }
        (None, None) => unknown("holds no server certificate: each node makes its own"),
    }
}

fn server(cluster: &Cluster<'_>) -> Row {
    let (readings, served) = (&cluster.readings, &cluster.served);
    if let Some(reason) = readings.why_not_probed {
        return unknown(format!("skipped: {reason}"));
    }
    if served.chains.is_empty() && cluster.ca.servers != Servers::Foreign {
        return unknown(
            match readings.attempts.iter().map(|one| one.chains.len()).max() {
                None => "skipped: no address is known",
                Some(0) => "no answer",
                Some(_) => "something in front of it answers with its own certificate",
            },
        );
    }
    let leaves: Vec<_> = served.chains.iter().map(|chain| &chain.leaf).collect();
    let mut row = match cluster.ca.servers {
        Servers::Foreign | Servers::PartlyForeign => Row {
            fails: true,
            ..row(
                Standing::Behind,
                "certificate does not verify against the cluster's CA",
            )
        },
        Servers::Unusable(_) => Row {
            fails: true,
            ..row(
                Standing::Behind,
                "certificate is from the cluster's CA, but clients refuse it",
            )
        },
        Servers::EarlierCa { .. } => row(Standing::Behind, "certificate is from the earlier CA"),
        Servers::Trusted | Servers::Unknown => {
            names_of(cluster, "certificate", &served.unserved, &leaves)
        }
    };
    if cluster.ca.servers == Servers::Unknown {
        row.detail += "; not verified, since no CA is known";
    }
    if !served.silent.is_empty() {
        row.detail += &format!("; no answer from {}", list(&served.silent));
    }
    row
}

fn names_of(cluster: &Cluster<'_>, what: &str, missing: &[San], leaves: &[&Certificate]) -> Row {
    let wanted = &cluster.served.wanted;
    let named = |names: &[San]| {
        list(names.iter().map(|name| match &cluster.served.api_name {
            Some(api) if api == name && cluster.endpoint.is_from_flag() => {
                "the endpoint's name".to_owned()
            }
            Some(api) if api == name => "the load balancer's name".to_owned(),
            _ => name.to_string(),
        }))
    };
    if !missing.is_empty() {
        row(Standing::Behind, format!("{what} lacks {}", named(missing)))
    } else if leaves.iter().any(|leaf| !leaf.is_current(cluster.now)) {
        row(
            Standing::Behind,
            format!("{what} is outside its validity period"),
        )
    } else if !wanted.is_empty() {
        row(Standing::Ok, format!("{what} has {}", named(wanted)))
    } else if matches!(cluster.endpoint.api, Api::At { .. } | Api::NoneDeclared) {
        row(Standing::Ok, format!("{what} needs no further name"))
    } else {
        unknown(format!(
            "{what} read, but no load balancer is known to compare it with"
        ))
    }
}

fn kubeconfig(cluster: &Cluster<'_>) -> Row {
    if !cluster.has_entry() {
        return Row {
            fails: true,
            ..row(Standing::Behind, "no entry for this cluster")
        };
    }
    let rows = cluster.clients.iter().map(|client| entry(cluster, client));
    let Some(mut worst) = rows.min_by_key(|row| row.standing != Standing::Behind) else {
        return unknown("no entry for this cluster");
    };
    if let others @ 1.. = cluster.clients.len() - 1 {
        let more = format!(" (and {others} more)");
        worst.brief = worst.brief.map(|brief| brief + &more);
        worst.detail += &more;
    }
    worst
}

fn entry(cluster: &Cluster<'_>, client: &Client<'_>) -> Row {
    let fails = matches!(client.verdict, Verdict::Fails(_));
    let Some(address) = client.entry.address() else {
        return Row {
            fails,
            ..row(Standing::Behind, "kubectl would refuse it")
        };
    };
    let verified_as = format!(", verified as {}", client.entry.fields.tls_server_name);
    let (standing, how) = match client.verdict {
        Verdict::Fails(Failure::Invalid) => {
            return Row {
                fails,
                ..row(Standing::Behind, "kubectl would refuse it")
            };
        }
        _ if client.route == Route::Placeholder => {
            (Standing::Behind, " is only kops's placeholder")
        }
        _ if client.is_stale() && !client.route_is_broken() => {
            (Standing::Behind, " is an earlier load balancer")
        }
        Verdict::Fails(Failure::Unresolvable) => (Standing::Behind, " does not resolve"),
        Verdict::Fails(Failure::Unreachable) => (Standing::Behind, " does not answer"),
        _ if client.skips_verification() => (Standing::Behind, ", with verification off"),
        Verdict::Fails(Failure::NoCredentials) => {
            (Standing::Behind, ", with no credentials that work")
        }
        Verdict::Fails(Failure::TlsEndsAtLoadBalancer) => {
            (Standing::Behind, ", where ACM ends TLS")
        }
        Verdict::Fails(Failure::WrongCa | Failure::WrongName | Failure::Expired) => {
            (Standing::Behind, " does not verify")
        }
        _ if client.hosts_line().is_some() => (Standing::Behind, ", through the hosts file"),
        Verdict::NotTested => (Standing::Unknown, ", not verified"),
        Verdict::Works if client.entry.fields.tls_server_name.is_empty() => (Standing::Ok, ""),
        Verdict::Works => (Standing::Ok, verified_as.as_str()),
    };
    let brief = match address.port {
        _ if cluster.endpoint.load_balancer_host.as_ref() != Some(&address.host) => None,
        HTTPS_PORT => Some(format!("the load balancer{how}")),
        port => Some(format!("the load balancer's port {port}{how}")),
    };
    let server = address.url();
    Row {
        brief,
        fails,
        ..row(
            standing,
            format!("{}{how}", server.trim_start_matches("https://")),
        )
    }
}
