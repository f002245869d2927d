//! Stage five: evidence, findings and outcomes become a report, with all outside text made inert.

use super::{
    Cluster, Finding, FindingId, Identity, Report, Severity, Source, SourceStatus, View, steps,
};
use crate::apply::{Outcome, Undone};
use crate::diagnose::{self, Evidence};
use crate::error::Error;
use crate::observe;
use crate::plan::Plan;
use crate::probe::{Outcome as Met, Probe};
use crate::terraform::Applied;
use crate::words::{count, inert, list};

pub(crate) fn checked(evidence: &Evidence<'_>) -> Cluster {
    let clean = |finding: Finding| Finding {
        message: inert(&finding.message),
        remedy: inert_lines(&finding.remedy),
        ..finding
    };
    let view = |(name, (standing, detail)): (&str, (_, String))| View {
        name: name.to_owned(),
        standing,
        detail: inert(&detail),
    };
    // Advice that is drawn from half of the input would mislead.
    let is_halted = evidence
        .records
        .terraform
        .failure()
        .or(evidence.kubeconfig.failure())
        .is_some();
    let findings = if is_halted {
        Vec::new()
    } else {
        diagnose::diagnose(evidence)
    };
    let error = evidence
        .failure()
        .cloned()
        .or_else(|| nothing_to_judge(evidence, &findings));
    Cluster {
        name: evidence.name().to_string(),
        endpoint: evidence.records.api_host().map(ToString::to_string),
        identity: identity(evidence),
        sources: sources(evidence),
        views: diagnose::views(evidence).into_iter().map(view).collect(),
        findings: findings.into_iter().map(clean).collect(),
        notes: evidence
            .notes
            .iter()
            .cloned()
            .chain(hint(evidence))
            .map(|note| inert(&note))
            .collect(),
        owed: diagnose::owed(evidence, false).as_deref().map(inert_lines),
        error: error.map(|error| inert(&error.to_string())),
        ..Cluster::default()
    }
}

/// Adds a plan, which was made from `planned_on`, to a cluster's report. Steps beyond the
/// `outcomes` have not been tried.
pub(crate) fn add_plan(
    cluster: &mut Cluster,
    planned_on: &Evidence<'_>,
    plan: &Plan,
    outcomes: &[Outcome],
) {
    let describe = |(index, step)| steps::describe(planned_on, step, outcomes.get(index));
    cluster.steps = plan.steps.iter().enumerate().map(describe).collect();
    cluster.refusals = plan.refusals.iter().map(|refusal| inert(refusal)).collect();
    cluster
        .notes
        .extend(plan.notes.iter().map(|note| inert(note)));
    cluster.owed = plan
        .owed
        .as_deref()
        .map(inert_lines)
        .or(cluster.owed.take());
    cluster.identity.account = cluster
        .identity
        .account
        .take()
        .or(identity(planned_on).account);
    let is_said = cluster
        .steps
        .iter()
        .any(|step| step.status == super::StepStatus::Failed);
    let node_failure = planned_on.node_failure().filter(|_| !is_said);
    cluster.error = cluster
        .error
        .take()
        .or(node_failure.map(|error| inert(&error.to_string())));
    // A name that was wanted and may not be added is no longer a matter of time.
    let is_refused = |finding: &&mut Finding| {
        finding.id == FindingId::SanMissing && finding.severity == Severity::Warning
    };
    for finding in cluster
        .findings
        .iter_mut()
        .filter(is_refused)
        .filter(|_| !plan.refusals.is_empty())
    {
        finding.severity = Severity::Error;
    }
}

pub(crate) fn undone(undone: &[Undone]) -> Report {
    let mut clusters: Vec<Cluster> = Vec::new();
    for one in undone {
        let name = inert(&one.cluster);
        let index = clusters
            .iter()
            .position(|cluster| cluster.name == name)
            .unwrap_or_else(|| {
                clusters.push(Cluster {
                    name,
                    ..Cluster::default()
                });
                clusters.len() - 1
            });
        clusters[index].steps.push(steps::describe_undone(one));
    }
    clusters.sort_by(|a, b| a.name.cmp(&b.name));
    Report::new(clusters)
}

impl Report {
    pub(crate) fn stopped_by(self, error: &Error) -> Self {
        Self {
            error: Some(inert(&error.to_string())),
            ..self
        }
    }
}

/// With no address and no entry, an empty list of findings would read as a pass.
fn nothing_to_judge(evidence: &Evidence<'_>, findings: &[Finding]) -> Option<Error> {
    let is_told = findings
        .iter()
        .any(|finding| finding.id != FindingId::UpgradeBlocked)
        || evidence
            .records
            .terraform
            .read()
            .is_some_and(|terraform| terraform.planned.is_some());
    let has_entry = evidence
        .clients
        .iter()
        .any(|client| client.entry.origin.is_some() || client.probe.is_some());
    (!is_told && !has_entry && evidence.records.api.is_none()).then(|| {
        let why = match &evidence.records.aws {
            observe::Source::Skipped(reason) => {
                format!(" (AWS was skipped: {})", reason.trim_end_matches('.'))
            }
            _ => String::new(),
        };
        let cause =
            format!("could not tell, with no load balancer{why} and no kubeconfig entry to judge");
        Error::new(
            evidence.name(),
            cause,
            "Pass Terraform's state, --endpoint or --kubeconfig.",
        )
    })
}

fn hint(evidence: &Evidence<'_>) -> Option<String> {
    match &evidence
        .records
        .terraform
        .read()
        .filter(|_| evidence.records.selection().is_none() && evidence.records.api.is_none())?
        .applied
    {
        Applied::Remote(kind) => Some(format!(
            "The state is in the {kind} backend and AWS was not read. Pipe it in: terraform show -json | kopsan check --terraform -"
        )),
        _ => None,
    }
}

fn identity(evidence: &Evidence<'_>) -> Identity {
    let records = &evidence.records;
    let account = records.aws.read().and_then(|aws| aws.account.as_ref());
    let pinned = || {
        evidence
            .clients
            .iter()
            .find_map(|client| client.entry.cas.first())
    };
    Identity {
        account: account
            .or_else(|| records.terraform.read()?.account.as_ref())
            .map(|id| inert(id)),
        region: records.region().map(inert),
        store: records
            .store
            .read()
            .map(|view| inert(&view.location.to_string())),
        ca_sha256: records
            .cas()
            .first()
            .or_else(pinned)
            .map(|ca| ca.fingerprint().to_string()),
        kops_version: records.profile.version.as_ref().map(ToString::to_string),
    }
}

fn sources(evidence: &Evidence<'_>) -> Vec<Source> {
    use observe::Source::{Failed, Read, Skipped};
    let records = &evidence.records;
    let (dns, server) = network(evidence);
    let terraform = records
        .terraform
        .and_then(|cluster| match &cluster.applied {
            Applied::Unreadable(error) => {
                Skipped(format!("read {} only: {error}", list(&cluster.files)))
            }
            _ => Read(list(&cluster.files)),
        });
    let all = [
        ("terraform", terraform),
        (
            "aws",
            records.aws.and_then(|listing| Read(listing.region.clone())),
        ),
        (
            "store",
            records
                .store
                .and_then(|view| Read(view.location.to_string())),
        ),
        ("dns", dns),
        ("server", server),
        ("kubeconfig", evidence.kubeconfig.clone()),
    ];
    let source = |(name, source): (&str, observe::Source<String>)| {
        let (status, detail) = match source {
            Read(detail) => (SourceStatus::Read, detail),
            Skipped(reason) => (SourceStatus::Skipped, reason),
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

/// The `dns` and `server` sources.
fn network(evidence: &Evidence<'_>) -> (observe::Source<String>, observe::Source<String>) {
    use observe::Source::{Read, Skipped};
    let mut probes: Vec<&Probe> = evidence.probes().collect();
    probes.sort_by_key(|probe| probe.target.address.to_string());
    probes.dedup_by_key(|probe| probe.target.address.clone());
    if probes.is_empty() {
        let reason = evidence.silence.unwrap_or("no address is known");
        return (Skipped(reason.to_owned()), Skipped(reason.to_owned()));
    }
    let looked_up = probes
        .iter()
        .filter(|probe| probe.target.proxy.is_none() && probe.target.address.host.name().is_some());
    let dns = list(looked_up.map(|probe| match probe.outcome {
        Met::Unresolvable(_) => format!("{} does not resolve", probe.target.address.host),
        _ => format!("{} resolves", probe.target.address.host),
    }));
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

fn inert_lines(text: &str) -> String {
    text.split('\n').map(inert).collect::<Vec<_>>().join("\n")
}
