//! The report as JUnit XML: a suite for each cluster; a case for each source, finding and step.

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::{Cluster, Report, Severity, SourceStatus, StepStatus};

#[derive(Clone, Copy)]
enum Verdict {
    Passed,
    Failed,
    Error,
    Skipped,
}

pub(crate) fn junit(report: &Report) -> String {
    let mut xml = quick_junit::Report::new("kopsan");
    for cluster in &report.clusters {
        xml.add_test_suite(suite(&cluster.name, cases(cluster)));
    }
    if let Some(error) = &report.error {
        xml.add_test_suite(suite(
            "kopsan",
            vec![case("run", Verdict::Error, error, "")],
        ));
    }
    xml.to_string().expect("writing to memory cannot fail")
}

fn suite(name: &str, cases: Vec<TestCase>) -> TestSuite {
    let mut suite = TestSuite::new(name);
    for mut case in cases {
        case.set_classname(name);
        suite.add_test_case(case);
    }
    suite
}

fn cases(cluster: &Cluster) -> Vec<TestCase> {
    let mut cases = Vec::new();
    if let Some(error) = &cluster.error {
        cases.push(case("run", Verdict::Error, error, ""));
    }
    for source in &cluster.sources {
        let verdict = match (source.status, &source.error) {
            (SourceStatus::Read, None) => Verdict::Passed,
            _ => Verdict::Skipped,
        };
        cases.push(case(
            &format!("read {}", source.name),
            verdict,
            source.error.as_ref().unwrap_or(&source.detail),
            "",
        ));
    }
    for finding in &cluster.findings {
        let verdict = match finding.severity {
            Severity::Error => Verdict::Failed,
            _ => Verdict::Passed,
        };
        let message = format!("{}: {}", finding.severity, finding.message);
        cases.push(case(
            &finding.id.to_string(),
            verdict,
            &message,
            &finding.remedy,
        ));
    }
    for step in &cluster.steps {
        let verdict = match step.status {
            StepStatus::Done => Verdict::Passed,
            StepStatus::Planned => Verdict::Failed,
            StepStatus::Failed => Verdict::Error,
            StepStatus::Skipped => Verdict::Skipped,
        };
        let message = format!("{}: {}", step.status, step.summary);
        let lines: Vec<_> = step.diff.iter().chain(&step.detail).cloned().collect();
        cases.push(case(
            &step.kind.to_string(),
            verdict,
            &message,
            &lines.join("\n"),
        ));
    }
    for refusal in &cluster.refusals {
        cases.push(case("refused", Verdict::Failed, refusal, ""));
    }
    for note in &cluster.notes {
        cases.push(case("note", Verdict::Passed, note, ""));
    }
    cases
}

fn case(name: &str, verdict: Verdict, message: &str, details: &str) -> TestCase {
    let output = format!("{message}\n{details}");
    let mut status = match verdict {
        Verdict::Passed => TestCaseStatus::success(),
        Verdict::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Verdict::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
        Verdict::Skipped => TestCaseStatus::skipped(),
    };
    // A case that passed has no element for these, so its text goes to `system-out`.
    status
        .set_message(message)
        .set_description(output.trim_end());
    let mut case = TestCase::new(name, status);
    if let Verdict::Passed = verdict {
        case.set_system_out(output.trim_end());
    }
    case
}
