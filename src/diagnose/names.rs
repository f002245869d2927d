//! Whether the certificate carries the names it needs: `san-missing` and `nodes-disagree`.

use super::evidence::subject;
use super::render::owed_after_a_roll;
use super::{Evidence, Findings, error_unless};
use crate::model::FindingId::{NodesDisagree, SanMissing};
use crate::model::{San, Severity};
use crate::observe::{Client, Trust};
use crate::pki::Certificate;
use crate::words::list;

pub(super) fn check(evidence: &Evidence<'_>, findings: &mut Findings) {
    let wanted = evidence.wanted_names();
    let stored = evidence.records.stored();
    let is_served = !evidence.served().is_empty();
    let mut missing = match stored {
        Some(stored) if !is_served => stored.lacks(&wanted),
        _ => evidence.unserved(&wanted),
    };
    // Only the load balancer's name can be done without, and only by clients with tls-server-name.
    let api_name = evidence
        .required_api_name()
        .filter(|name| !evidence.options.sans.contains(name));
    let mut is_tolerable = evidence.kubeconfig_works()
        && !evidence.options.no_tls_server_name
        && missing.iter().all(|name| Some(name) == api_name.as_ref());
    for client in &evidence.clients {
        for name in lacking_for(evidence, client) {
            is_tolerable = false;
            if !missing.contains(&name) {
                missing.push(name);
            }
        }
        disagreement(evidence, client, findings);
    }

    let which = if is_served || stored.is_none() {
        "served"
    } else {
        "stored"
    };
    if !missing.is_empty() {
        let effect = match is_tolerable {
            true => "kubectl works by another name, but clients that ignore tls-server-name fail",
            false => "clients report \"x509: certificate is valid for ..., not\" that name",
        };
        let message = format!("the {which} certificate lacks {}: {effect}", list(&missing));
        findings.raise(
            SanMissing,
            error_unless(is_tolerable, Severity::Warning),
            message,
            remedy(evidence, &missing, &wanted),
        );
    } else if let Some(lost) = stored
        .map(|stored| stored.lacks(&wanted))
        .filter(|lost| !lost.is_empty())
    {
        let message = format!(
            "the stored certificate lacks {}, so a master loses it at its next boot",
            list(lost)
        );
        findings.raise(
            SanMissing,
            Severity::Warning,
            message,
            format!("Store a successor:\n{}", evidence.command("fix", "")),
        );
    }
}

/// The names that this client needs and does not get.
fn lacking_for(evidence: &Evidence<'_>, client: &Client) -> Vec<San> {
    if matches!(client.trust, Trust::Off) || evidence.meets_terminated(client) {
        return Vec::new();
    }
    let mut leaves: Vec<&Certificate> = client.chains().iter().map(|chain| &chain.leaf).collect();
    // Where its address is about to change, the name that it verifies today is beside the point.
    if client.probe.is_none()
        && client.entry.pins
        && !evidence.is_stale(client)
        && !evidence.is_unresolvable_offline(client)
    {
        leaves.extend(evidence.records.stored());
    }
    let bare = client
        .entry
        .address()
        .filter(|_| evidence.options.no_tls_server_name)
        .map(|own| own.host.clone());
    let needed = client.entry.verified_name().into_iter().chain(bare);
    needed
        .filter(|name| leaves.iter().any(|leaf| !leaf.covers(name)))
        .map(|name| San::from(&name))
        .collect()
}

fn disagreement(evidence: &Evidence<'_>, client: &Client, findings: &mut Findings) {
    let verdicts: Vec<_> = client
        .chains()
        .iter()
        .map(|chain| evidence.accepts(client, chain))
        .collect();
    if let Some(name) = client
        .entry
        .verified_name()
        .filter(|_| verdicts.contains(&true) && verdicts.contains(&false))
    {
        let message = format!(
            "some API servers verify as {name} and others do not, so {} fails at random",
            subject(client)
        );
        let remedy = format!(
            "Bring the others in line, without a restart (or --via ssm):\n{}\nOr finish replacing them. {}",
            evidence.command("fix", "--via ssh"),
            owed_after_a_roll(evidence),
        );
        findings.error(NodesDisagree, message, remedy);
    }
}

fn remedy(evidence: &Evidence<'_>, missing: &[San], wanted: &[San]) -> String {
    let can_be_stored = evidence
        .records
        .stored()
        .is_some_and(|stored| !stored.lacks(wanted).is_empty());
    let is_editable = evidence
        .clients
        .iter()
        .any(|client| client.entry.origin.is_some());
    let helps_kubectl =
        is_editable && !evidence.kubeconfig_works() && !evidence.options.no_tls_server_name;
    let mut lines = Vec::new();
    match (can_be_stored, helps_kubectl) {
        (true, true) => {
            lines.push("Repair the kubeconfig and store a certificate with that name:".to_owned())
        }
        (true, false) => lines.push("Store a certificate with that name:".to_owned()),
        (false, true) => lines.push("Have kubectl verify a name that it does carry:".to_owned()),
        (false, false) => {}
    }
    lines.extend((can_be_stored || helps_kubectl).then(|| evidence.command("fix", "")));
    let more = missing
        .iter()
        .filter(|name| !wanted.contains(name))
        .map(|name| format!(" --san {name}"));
    lines.push("For every client, put one on the running nodes (or --via ssm):".to_owned());
    lines.push(evidence.command("fix", &format!("--via ssh{}", more.collect::<String>())));
    lines.join("\n")
}
