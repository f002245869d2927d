//! Whether all sources speak of one cluster: `source-conflict` and `ca-mismatch`.
//!
//! A cluster is its CA. A name proves nothing: it survives a rebuild, and recurs in other accounts.

use super::evidence::subject;
use super::{Evidence, Findings};
use crate::model::FindingId::{CaMismatch, SourceConflict};
use crate::observe::{Client, Trust};
use crate::pki::{Certificate, Chain, Distrust, share_authority};

const SAME_CLUSTER: &str =
    "Point --terraform, --state, --kubeconfig, --profile and --region at the same cluster.";

pub(super) fn check(evidence: &Evidence<'_>, findings: &mut Findings) {
    for conflict in conflicts(evidence) {
        findings.error(
            SourceConflict,
            conflict,
            format!("Nothing is repaired until they agree. {SAME_CLUSTER}"),
        );
    }
    for client in &evidence.clients {
        let own = if evidence.meets_terminated(client) {
            &[]
        } else {
            client.chains()
        };
        let at_api = distrust_at_api(evidence, client);
        let Some(why) = distrust(evidence, client.trust.roots(), own)
            .filter(|_| matches!(client.trust, Trust::Roots(_)))
            .or(at_api)
        else {
            continue;
        };
        let roots = if client.entry.pins {
            "the CA of"
        } else {
            "the system's roots, used by"
        };
        let message = format!(
            "the served certificate does not verify against {roots} {}: {why}",
            subject(client)
        );
        let is_elsewhere =
            at_api.is_none() && client.entry.pins && !served_at_api(evidence, client).is_empty();
        let remedy = match is_elsewhere {
            true => evidence.repoint(client),
            false => format!(
                "If the cluster was rebuilt or its CA rotated, export it again:\n{}\nOtherwise this is another cluster. {SAME_CLUSTER}",
                evidence.export_command()
            ),
        };
        findings.error(CaMismatch, message, remedy);
    }
}

/// Why nothing may be written for this cluster, if so. `--allow` does not lift it.
pub(crate) fn forbids_writes(evidence: &Evidence<'_>) -> Option<String> {
    let mismatched = evidence.clients.iter().find(|client| {
        distrust_at_api(evidence, client).is_some() || pins_another_ca(evidence, client)
    });
    let mismatch =
        mismatched.map(|client| format!("{} and the cluster share no CA", subject(client)));
    // With no load balancer that answers, the server is whatever the kubeconfig leads to.
    let stranger = evidence
        .trusted_cas()
        .and_then(|cas| distrust(evidence, cas, evidence.served()));
    let stranger = stranger.map(|_| "the server and the cluster share no CA".to_owned());
    conflicts(evidence)
        .into_iter()
        .next()
        .or(mismatch)
        .or(stranger)
}

fn conflicts(evidence: &Evidence<'_>) -> Vec<String> {
    let mut conflicts = places(evidence);
    let records = &evidence.records;
    let authority = records.authority();
    let Some(ca) = authority.first() else {
        return conflicts;
    };
    let holder = records.store.read().filter(|view| !view.cas.is_empty());
    let holder = holder.map_or("--ca-cert".to_owned(), |view| {
        format!("the state store {}", view.location)
    });
    let mut differs = |what: &str| {
        conflicts.push(format!(
            "{what} has another CA than {holder} ({})",
            short(ca)
        ))
    };

    let rendered = records.renders().map(|render| ("Terraform", &render.cas));
    for (what, cas) in rendered.chain([("--ca-cert", &records.given_cas)]) {
        if !cas.is_empty() && !share_authority(cas, authority) {
            differs(what);
        }
    }
    let served = evidence.served_at(evidence.seen.api_probes.iter().map(AsRef::as_ref));
    let server_agrees = distrust(evidence, authority, served.iter().copied()).is_none();
    // Where the server takes a side, `ca-mismatch` says it better.
    let mut is_said = false;
    for client in &evidence.clients {
        let own = client.chains();
        let is_rebuilt = (!served.is_empty() || !own.is_empty())
            && server_agrees
            && distrust(evidence, authority, own).is_none();
        is_said |= distrust_at_api(evidence, client).is_some();
        if pins_another_ca(evidence, client) && !is_rebuilt {
            differs(&subject(client));
            is_said = true;
        }
    }
    if !server_agrees && !is_said {
        differs("the server behind the load balancer");
    }
    conflicts
}

/// Disagreements on the name, account, region or VPC.
fn places(evidence: &Evidence<'_>) -> Vec<String> {
    let records = &evidence.records;
    let (terraform, aws) = (records.terraform.read(), records.aws.read());
    let mut conflicts: Vec<_> = records.name_conflict.iter().cloned().collect();
    let mut compare = |what: &str, one: Option<&str>, source: &str, other: Option<&str>| {
        if let Some((one, other)) = one.zip(other).filter(|(one, other)| one != other) {
            conflicts.push(format!("{what} {one}, but {source} {other}"));
        }
    };
    let in_store = records
        .store
        .read()
        .and_then(|view| view.spec.as_ref()?.name.as_ref());
    compare(
        "the cluster is",
        Some(evidence.name().as_str()),
        "its spec in the state store is for",
        in_store.map(|n| n.as_str()),
    );
    let account = terraform.and_then(|terraform| terraform.account.as_deref());
    compare(
        "Terraform's state is in account",
        account,
        "the AWS credentials are for",
        aws.and_then(|aws| aws.account.as_deref()),
    );
    let region = terraform.and_then(|terraform| terraform.region.as_deref());
    compare(
        "Terraform's region is",
        region,
        "--region is",
        evidence.options.region.as_deref(),
    );

    // The same DNS name is the same load balancer, whatever else is recorded.
    let in_state = records.host_in_state();
    let live = aws
        .and_then(|aws| aws.selection.one())
        .filter(|live| Some(&live.host) != in_state.as_ref());
    let in_spec = records
        .profile
        .spec
        .as_ref()
        .and_then(|spec| spec.vpc.as_deref());
    let vpc = terraform
        .and_then(|terraform| terraform.vpc.as_deref())
        .or(in_spec);
    compare(
        "the cluster's VPC is",
        vpc,
        "the load balancer in AWS is in",
        live.and_then(|live| live.vpc.as_deref()),
    );
    conflicts
}

fn pins_another_ca(evidence: &Evidence<'_>, client: &Client) -> bool {
    let authority = evidence.records.authority();
    !authority.is_empty()
        && client.entry.origin.is_some()
        && evidence.pins_the_cluster(client)
        && !share_authority(&client.entry.cas, authority)
}

fn served_at_api<'a>(evidence: &Evidence<'a>, client: &'a Client) -> Vec<&'a Chain> {
    evidence.served_at(client.at_api.iter().map(AsRef::as_ref))
}

fn distrust_at_api<'a>(evidence: &Evidence<'a>, client: &'a Client) -> Option<Distrust> {
    distrust(evidence, &client.entry.cas, served_at_api(evidence, client))
        .filter(|_| evidence.pins_the_cluster(client))
}

fn distrust<'a>(
    evidence: &Evidence<'_>,
    roots: &[Certificate],
    chains: impl IntoIterator<Item = &'a Chain>,
) -> Option<Distrust> {
    chains
        .into_iter()
        .find_map(|chain| chain.path_to(roots, evidence.now).err())
}

fn short(ca: &Certificate) -> String {
    format!("SHA-256 {:.16}", ca.fingerprint())
}
