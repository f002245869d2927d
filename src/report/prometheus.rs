//! The report in Prometheus's text exposition format.

use std::collections::{BTreeMap, BTreeSet};

use super::Report;

pub(crate) fn prometheus(report: &Report) -> String {
    let (mut success, mut findings, mut expiry) = (Vec::new(), BTreeSet::new(), BTreeMap::new());
    for cluster in &report.clusters {
        let name = label(&cluster.name);
        let could_tell = cluster.error.is_none() && report.error.is_none();
        success.push((format!("cluster={name}"), i64::from(could_tell)));
        for finding in &cluster.findings {
            let labels = format!(
                r#"cluster={name},id="{}",severity="{}""#,
                finding.id, finding.severity
            );
            findings.insert((labels, 1));
        }
        for certificate in &cluster.certificates {
            let labels = format!(r#"cluster={name},role="{}""#, certificate.role);
            let earliest = expiry.entry(labels).or_insert(certificate.timestamp);
            *earliest = certificate.timestamp.min(*earliest);
        }
    }
    // A run that stopped before it knew a cluster must still trip an alert.
    if success.is_empty() {
        success.push((r#"cluster="""#.to_owned(), 0));
    }
    gauge(
        "kopsan_check_success",
        "1 if kopsan could tell, else 0.",
        success,
    ) + &gauge("kopsan_finding", "1 for each finding.", findings)
        + &gauge(
            "kopsan_certificate_expiry_timestamp_seconds",
            "The earliest notAfter among the certificates of a role.",
            expiry,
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
