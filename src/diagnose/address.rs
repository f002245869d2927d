//! Whether clients get as far as the API server's certificate: the entry, its host and its port.

use super::evidence::subject;
use super::{Evidence, Findings, error_unless};
use crate::model::FindingId::{
    EndpointUnreachable, HostsOverride, InsecureSkipVerify, KubeconfigInvalid, ServerStale,
    ServerUnresolvable, TlsTerminated,
};
use crate::model::{Address, San, Severity};
use crate::observe::Client;
use crate::probe::{Outcome, Probe};
use crate::words::list;

const NETWORK: &str = "This is the network, not the certificate: check security groups, any VPN or proxy, and that the control plane is up. Just after an apply, add --wait 10m.";

pub(super) fn check(evidence: &Evidence<'_>, findings: &mut Findings) {
    let has_entry = evidence
        .clients
        .iter()
        .any(|client| client.entry.origin.is_some());
    if let Some(source) = evidence
        .kubeconfig
        .read()
        .filter(|_| !has_entry && !evidence.options.in_cluster)
    {
        let message = format!("{source} has no entry for {}", evidence.name());
        findings.error(
            KubeconfigInvalid,
            message,
            format!(
                "Pass --context, or export one:\n{}",
                evidence.export_command()
            ),
        );
    }
    for client in &evidence.clients {
        entry(evidence, client, findings);
        if let Some(address) = client.entry.address() {
            route(evidence, client, address, findings);
            termination(evidence, client, address, findings);
        }
    }
    // An internal load balancer is out of reach by design for someone whose tunnel works.
    let is_needed = !evidence.kubeconfig_works() || evidence.options.endpoint.is_some();
    let is_silent = evidence
        .api_probes
        .iter()
        .all(|probe| probe.chains().is_empty());
    let is_said = |api: &Probe| {
        evidence
            .clients
            .iter()
            .any(|client| client.entry.address() == Some(&api.target.address))
    };
    if let Some(probe) = evidence
        .api_probes
        .last()
        .filter(|probe| is_needed && is_silent && !is_said(probe))
        && let Outcome::Unresolvable(why) | Outcome::Unreachable(_, why) = &probe.outcome
    {
        findings.error(
            EndpointUnreachable,
            format!("{} does not answer: {why}", probe.target.address),
            NETWORK,
        );
    }
}

fn entry(evidence: &Evidence<'_>, client: &Client, findings: &mut Findings) {
    let entry = &client.entry;
    for problem in &entry.problems {
        let remedy = match entry.server.is_none() && !entry.cas.is_empty() {
            true => evidence.repoint(client),
            false => format!(
                "Mend it, or export it again:\n{}",
                evidence.export_command()
            ),
        };
        findings.error(
            KubeconfigInvalid,
            format!("kubectl would refuse {}: {problem}", subject(client)),
            remedy,
        );
    }
    if entry.fields.insecure_skip_tls_verify {
        let more = if entry.cas.is_empty() && evidence.records.cas().is_empty() {
            "--state URL"
        } else {
            ""
        };
        let remedy = format!(
            "Switch verification back on, with the cluster's CA:\n{}",
            evidence.command("fix", more)
        );
        let message = format!(
            "{} has insecure-skip-tls-verify, so anyone on the path can take its credentials",
            subject(client)
        );
        findings.error(InsecureSkipVerify, message, remedy);
    }
}

fn route(evidence: &Evidence<'_>, client: &Client, address: &Address, findings: &mut Findings) {
    let host = &address.host;
    let is_the_api = evidence.records.api_host() == Some(host);
    let mut unresolvable = |why: &str| {
        let remedy = match is_the_api {
            true => "A new load balancer's name takes a few minutes to appear: add --wait 10m."
                .to_owned(),
            false => evidence.repoint(client),
        };
        findings.error(
            ServerUnresolvable,
            format!("{} names {host}: no such host ({why})", subject(client)),
            remedy,
        );
    };
    match client.probe.as_ref().map(|probe| &probe.outcome) {
        None if evidence.is_unresolvable_offline(client) => {
            unresolvable("a .k8s.local name resolves only on the cluster's nodes")
        }
        Some(Outcome::Unresolvable(why)) => unresolvable(why),
        Some(Outcome::Placeholder) => unresolvable("it has only kops's placeholder address"),
        Some(Outcome::NotProbed(error)) => {
            findings.error(EndpointUnreachable, error.to_string(), NETWORK);
        }
        Some(Outcome::Unreachable(_, why)) => {
            let api_answers = client.at_api.iter().any(|probe| !probe.chains().is_empty());
            let remedy = if api_answers {
                evidence.repoint(client)
            } else {
                NETWORK.to_owned()
            };
            findings.error(
                EndpointUnreachable,
                format!("{address} does not answer: {why}"),
                remedy,
            );
        }
        None | Some(Outcome::Answered { .. }) => {}
    }
    if evidence.is_stale(client) {
        let now = evidence
            .records
            .api_host()
            .map(|api| format!("; that is now {api}"))
            .unwrap_or_default();
        let message = format!(
            "{} names {host}, which is not the API's load balancer{now}",
            subject(client)
        );
        findings.raise(
            ServerStale,
            error_unless(evidence.connects(client), Severity::Warning),
            message,
            evidence.repoint(client),
        );
    }
    if let Some(line) = client
        .probe
        .as_ref()
        .and_then(|probe| probe.hosts_line.as_ref())
    {
        let (file, number) = (line.file.display(), line.number);
        let message = format!(
            "{host} resolves through line {number} of {file}, and a load balancer's addresses change"
        );
        let first = if is_the_api {
            String::new()
        } else {
            evidence.repoint(client) + "\n"
        };
        findings.raise(
            HostsOverride,
            Severity::Warning,
            message,
            format!("{first}Remove that line yourself: kopsan never edits the hosts file."),
        );
    }
}

fn termination(
    evidence: &Evidence<'_>,
    client: &Client,
    address: &Address,
    findings: &mut Findings,
) {
    if !evidence.meets_terminated(client) {
        return;
    }
    let works = evidence.connects(client);
    let offered = client
        .chains()
        .iter()
        .flat_map(|chain| &chain.leaf.names)
        .collect::<Vec<&San>>();
    let by_name = format!(
        "Use a name on that certificate{}, from an entry that pins no CA:\n{}",
        if offered.is_empty() {
            String::new()
        } else {
            format!(" (it claims {})", crate::words::inert(&list(offered)))
        },
        evidence.command(
            "fix",
            &format!("--endpoint {}", evidence.records.profile.public_name())
        ),
    );
    let remedy = match (
        works,
        client.entry.needs_client_certificate,
        evidence.records.passthrough_port(),
    ) {
        (true, ..) => "Nothing to do.".to_owned(),
        (_, true, Some(port)) if client.entry.pins => {
            format!(
                "Client certificates need port {port}, which passes TLS through:\n{}",
                evidence.command("fix", "")
            )
        }
        (_, true, Some(port)) => format!(
            "Client certificates need port {port} and the cluster's CA:\n{}",
            evidence.export_command()
        ),
        (_, true, None) => format!(
            "Client certificates need port 8443, which only an NLB has. Sign in with a token instead. {by_name}"
        ),
        (_, false, _) => by_name,
    };
    let message = format!(
        "{address} answers with the load balancer's own (ACM) certificate, which reissuing cannot change"
    );
    findings.raise(
        TlsTerminated,
        error_unless(works, Severity::Info),
        message,
        remedy,
    );
}
