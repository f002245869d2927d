//! Findings, plans and outcomes become a report, with all outside text made inert.

use super::{
    Certificate, CertificateRole, Cluster, Finding, FindingId, Note, Overview, Report, Severity,
    StepStatus, advice, conflicts, faults, gate, live, migration, sources, steps, views,
};
use crate::advise::Advice;
use crate::apply::{StepOutcome, Undone};
use crate::diagnose::{Diagnosis, Goal, Remark};
use crate::observe::Source;
use crate::plan::{Plan, Refusal};
use crate::resolve::{self, Owner};
use crate::support::error::{Error, ErrorKind};
use crate::support::words::{inert, moment};

/// `more` are goals beyond those of the findings, and `refusals` those of a plan just made.
pub(crate) fn checked(
    cluster: &resolve::Cluster<'_>,
    diagnosis: &Diagnosis<'_>,
    more: &[Goal],
    refusals: &[Refusal],
) -> Cluster {
    let readings = &cluster.readings;
    let error = cluster
        .why_cannot_tell()
        .or_else(|| nothing_to_judge(cluster, diagnosis))
        .or_else(|| migration::why_next_phase_is_unknown(cluster))
        .or_else(|| no_server(cluster, diagnosis));
    let all = Advice::of(cluster, diagnosis, more, refusals);
    let permanent = all.next_steps().filter(|step| step.is_permanent());
    let permanent = advice::worded(cluster, permanent);
    let notes = sources::notes(cluster, &diagnosis.notes);
    let errors = [readings.aws.error(), readings.store.error()];
    let login = errors
        .into_iter()
        .flatten()
        .find(|error| error.kind == ErrorKind::LoginRequired);
    Cluster {
        name: cluster.name().to_string(),
        endpoint: cluster.endpoint.host().map(ToString::to_string),
        identity: sources::identity(cluster),
        sources: sources::sources(readings),
        views: views::views(cluster),
        findings: findings(cluster, diagnosis, &all),
        notes: notes.iter().map(Note::to_string).collect(),
        notes_in_parts: notes,
        next_steps: advice::worded(cluster, all.next_steps()),
        owed: (!permanent.is_empty()).then(|| advice::as_text(&permanent)),
        certificates: certificates(cluster),
        migration: (cluster.migration.iter().filter(|_| !readings.lacks_input))
            .map(|one| migration::table(cluster, one, &all, diagnosis))
            .next(),
        plan: gate::summary(cluster, diagnosis, error.is_none()),
        brief_steps: advice::worded(cluster, all.in_brief(cluster, None).iter()),
        error: error.map(|error| inert(&error.to_string())),
        login: login.map(|error| inert(&error.remedy)),
        unread: readings
            .unread()
            .map(|(name, error)| (name, error.call.clone()))
            .collect(),
        workers_are_unchecked: diagnosis.notes.iter().any(Remark::leaves_workers_unchecked),
        unconfirmed: cluster
            .unconfirmed()
            .map(|what| inert(&live::unconfirmed(&what))),
        oldest_nodes: Vec::from_iter(
            cluster
                .ages
                .oldest
                .iter()
                .map(|(role, made)| (*role, made.unix_timestamp())),
        ),
        overview: overview(cluster),
        ..Cluster::default()
    }
}

/// Adds a plan, which was made from `planned_on`, to a cluster's report. Steps beyond the
/// `outcomes` have not been tried.
pub(crate) fn add_plan(
    cluster: &mut Cluster,
    planned_on: &resolve::Cluster<'_>,
    plan: &Plan,
    outcomes: &[StepOutcome],
) {
    let describe = |(index, step)| steps::describe(planned_on, step, outcomes.get(index));
    cluster.steps = plan.steps.iter().enumerate().map(describe).collect();
    let refusal = |refusal| inert(&conflicts::refusal(planned_on, refusal));
    cluster.refusals = plan.refusals.iter().map(refusal).collect();
    for omission in &plan.omissions {
        cluster.add_note(&conflicts::omission(omission));
    }
    if cluster.identity.account.is_none() {
        cluster.identity.account = sources::identity(planned_on).account;
    }
    if cluster.error.is_none() && cluster.steps(StepStatus::Failed) == 0 {
        cluster.error = planned_on
            .readings
            .node_failure
            .map(|error| inert(&error.to_string()));
    }
    // A name that was wanted and may not be added is no longer a matter of time.
    for finding in &mut cluster.findings {
        if (finding.id, finding.severity) == (FindingId::SanMissing, Severity::Warning)
            && plan.refusals.iter().any(|refusal| {
                matches!(
                    refusal,
                    Refusal::Everything(_) | Refusal::Store(_) | Refusal::Node(..)
                )
            })
        {
            finding.severity = Severity::Error;
        }
    }
}

pub(crate) fn undone(undone: &[Undone]) -> Report {
    let mut clusters = std::collections::BTreeMap::<_, Vec<_>>::new();
    for one in undone {
        clusters
            .entry(inert(&one.cluster))
            .or_default()
            .push(steps::describe_undone(one));
    }
    let cluster = |(name, steps)| Cluster {
        name,
        steps,
        ..Cluster::default()
    };
    Report::new(clusters.into_iter().map(cluster).collect())
}

impl Cluster {
    pub(crate) fn add_note(&mut self, text: &str) {
        let note = Note::new(text);
        self.notes.push(note.to_string());
        self.notes_in_parts.push(note);
    }
}

impl Report {
    pub(crate) fn stopped_by(self, error: &Error) -> Self {
        Self {
            error: Some(inert(&error.to_string())),
            ..self
        }
    }
}

/// Several entries or handshakes often show one fault. It is listed once, at its gravest.
fn findings(
    cluster: &resolve::Cluster<'_>,
    diagnosis: &Diagnosis<'_>,
    all: &Advice,
) -> Vec<Finding> {
    let mut findings: Vec<Finding> = Vec::new();
    for (index, found) in diagnosis.findings.iter().enumerate() {
        let message = inert(&faults::message(cluster, &found.fault));
        if findings
            .iter()
            .any(|known| known.id == found.id && known.message == message)
        {
            continue;
        }
        let steps = advice::worded(cluster, all.remedy(index));
        findings.push(Finding {
            id: found.id,
            severity: found.severity,
            message,
            remedy: if steps.is_empty() {
                "Nothing to do.".to_owned()
            } else {
                advice::as_text(&steps)
            },
            steps: advice::worded(cluster, all.in_brief(cluster, Some(index)).iter()),
            is_expected: found.is_expected || (found.severity == Severity::Info && !found.is_due),
        });
    }
    findings
}

fn nothing_to_judge(cluster: &resolve::Cluster<'_>, diagnosis: &Diagnosis<'_>) -> Option<Error> {
    if !diagnosis.has_nothing_to_judge {
        return None;
    }
    let why = match &cluster.readings.aws {
        Source::Skipped(reason) => format!(" (AWS was skipped: {reason})"),
        Source::Unreadable(error) => format!(
            " (AWS was skipped: {})",
            error.to_string().trim_end_matches('.')
        ),
        Source::Read(_) | Source::Failed(_) => String::new(),
    };
    Some(Error::new(
        cluster.name(),
        format!(
            "kopsan could not tell, because it found no load balancer{why} and no kubeconfig entry to judge"
        ),
        "Pass Terraform's state, --endpoint or --kubeconfig.",
    ))
}

fn no_server(cluster: &resolve::Cluster<'_>, diagnosis: &Diagnosis<'_>) -> Option<Error> {
    let has_error = (diagnosis.findings.iter()).any(|one| one.severity == Severity::Error);
    (cluster.owes_a_look_at_a_server() && !has_error).then(|| {
        Error::new(
            cluster.name(),
            "kopsan could not tell whether the API works, because it found no address to connect to",
            "Log in to AWS, or pass --pull-state, --endpoint or --kubeconfig. To judge the files alone, pass --offline.",
        )
    })
}

fn certificates(cluster: &resolve::Cluster<'_>) -> Vec<Certificate> {
    let certificate = |dated: &resolve::CertificateDates| Certificate {
        role: match dated.owner {
            Owner::ApiServer | Owner::Stored | Owner::Front => CertificateRole::Server,
            Owner::Ca => CertificateRole::Ca,
            Owner::User(_) => CertificateRole::Client,
        },
        not_after: moment(dated.certificate.not_after),
        timestamp: dated.certificate.not_after.unix_timestamp(),
    };
    let mut all: Vec<_> = cluster.certificates.iter().map(certificate).collect();
    all.sort_by_key(|one| (one.role, one.timestamp));
    all.dedup();
    all
}

fn overview(cluster: &resolve::Cluster<'_>) -> Overview {
    // An admin's certificate is valid for hours by default, and would hide the cluster's own dates.
    let of_cluster = cluster
        .certificates
        .iter()
        .filter(|dated| !matches!(dated.owner, Owner::User(_)));
    Overview {
        dns: cluster
            .is_dns_known()
            .then(|| cluster.profile.applied_dns()),
        class: cluster.endpoint.class,
        days_left: of_cluster
            .map(|dated| (dated.certificate.not_after - cluster.now).whole_days())
            .min(),
        is_ready: cluster.is_migrated(),
    }
}
