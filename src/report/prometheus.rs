//! The report in Prometheus's text exposition format.

use std::collections::{BTreeMap, BTreeSet};

use super::{Report, SourceStatus, unread};

/// `profile` is `--profile`, which tells whose run it is even where the login has failed.
pub(crate) fn prometheus(report: &Report, profile: Option<&str>) -> String {
    let (mut success, mut findings, mut expiry) = (Vec::new(), BTreeSet::new(), BTreeMap::new());
    let (mut phases, mut oldest) = (Vec::new(), Vec::new());
    // The account keeps apart the series of runs that see the same cluster name.
    let labels_of = |name: &str, account: Option<&String>| {
        let account = account.or(report.account.as_ref()).map(String::as_str);
        let all = [
            ("cluster", Some(name)),
            ("account", account),
            ("profile", profile),
        ];
        let pairs = all
            .into_iter()
            .filter_map(|(key, value)| Some(format!("{key}={}", label(value?))));
        Vec::from_iter(pairs).join(",")
    };
    let of_source = |labels: &str, name: &str| format!("{labels},source={}", label(name));
    let of_run = labels_of("", None);
    let unlisted = report.unlisted.iter();
    let mut read: Vec<_> = unlisted
        .map(|name| (of_source(&of_run, unread::key(*name)), 0))
        .collect();
    for cluster in &report.clusters {
        let own = labels_of(&cluster.name, cluster.identity.account.as_ref());
        let could_tell = cluster.error.is_none() && report.error.is_none();
        success.push((own.clone(), i64::from(could_tell)));
        let next = cluster.migration.iter().flat_map(|one| one.next);
        phases.extend(next.map(|phase| (format!(r#"{own},phase="{phase}""#), 1)));
        for (role, made) in &cluster.oldest_nodes {
            let role = if role.serves_api() {
                "control-plane"
            } else {
                "node"
            };
            oldest.push((format!(r#"{own},role="{role}""#), *made));
        }
        for source in &cluster.sources {
            if source.status == SourceStatus::Read || source.error.is_some() {
                read.push((
                    of_source(&own, &source.name),
                    i64::from(source.error.is_none()),
                ));
            }
        }
        for finding in &cluster.findings {
            let labels = format!(
                r#"{own},id="{}",severity="{}""#,
                finding.id, finding.severity
            );
            findings.insert((labels, 1));
        }
        for certificate in &cluster.certificates {
            let labels = format!(r#"{own},role="{}""#, certificate.role);
            let earliest = expiry.entry(labels).or_insert(certificate.timestamp);
            *earliest = certificate.timestamp.min(*earliest);
        }
    }
    // A run that stopped before it knew a cluster must still trip an alert.
    if success.is_empty() {
        success.push((of_run, 0));
    }
    gauge(
        "kopsan_check_success",
        "1 if kopsan could tell, else 0.",
        success,
    ) + &gauge(
        "kopsan_source_read",
        "1 if a source was read, 0 if it was tried and failed.",
        read,
    ) + &gauge("kopsan_finding", "1 for each finding.", findings)
        + &gauge(
            "kopsan_certificate_expiry_timestamp_seconds",
            "The earliest notAfter among the certificates of a role.",
            expiry,
        )
        + &gauge(
            "kopsan_migration_phase",
            "1 for the next phase of a migration.",
            phases,
        )
        + &gauge(
            "kopsan_oldest_node_timestamp_seconds",
            "When the oldest node of a role was made.",
            oldest,
        )
}

fn gauge(name: &str, help: &str, samples: impl IntoIterator<Item = (String, i64)>) -> String {
    let mut text = format!("# HELP {name} {help}\n# TYPE {name} gauge\n");
    for (labels, value) in samples {
        text += &format!("{name}{{{labels}}} {value}\n");
    }
    text
}

/// A report's text has no line ends, which leaves these two to escape.
fn label(value: &str) -> String {
    format!("\"{}\"", value.replace('\\', r"\\").replace('"', "\\\""))
}
