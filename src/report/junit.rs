//! The report as JUnit XML: a suite for each cluster; a case for each source, finding and step.

use quick_xml::escape::escape;

use super::{Cluster, Report, Severity, SourceStatus, StepStatus};

struct Case {
    name: String,
    /// The element that JUnit has for a case that did not pass, and its message.
    verdict: Option<(&'static str, String)>,
    output: String,
}

pub(crate) fn junit(report: &Report) -> String {
    let mut suites: Vec<_> = report
        .clusters
        .iter()
        .map(|cluster| (cluster.name.as_str(), cases(cluster)))
        .collect();
    suites.extend(
        report
            .error
            .iter()
            .map(|error| ("kopsan", vec![case("run", Some("error"), error, "")])),
    );
    let mut xml = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"kopsan\" {}>\n",
        totals(suites.iter().flat_map(|(_, cases)| cases))
    );
    for (suite, cases) in &suites {
        let suite = escape(*suite);
        xml += &format!("  <testsuite name=\"{suite}\" {}>\n", totals(cases.iter()));
        for Case {
            name,
            verdict,
            output,
        } in cases
        {
            let output = escape(output);
            let body = match verdict {
                Some((element, message)) => {
                    format!(
                        "<{element} message=\"{}\">{output}</{element}>",
                        escape(message)
                    )
                }
                None => format!("<system-out>{output}</system-out>"),
            };
            xml += &format!(
                "    <testcase classname=\"{suite}\" name=\"{}\">{body}</testcase>\n",
                escape(name)
            );
        }
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}

fn cases(cluster: &Cluster) -> Vec<Case> {
    let mut cases = Vec::from_iter(
        cluster
            .error
            .iter()
            .map(|error| case("run", Some("error"), error, "")),
    );
    cases.extend(cluster.sources.iter().map(|source| {
        let element = (source.status != SourceStatus::Read).then_some("skipped");
        case(
            &format!("read {}", source.name),
            element,
            &source.detail,
            "",
        )
    }));
    cases.extend(cluster.findings.iter().map(|finding| {
        let element = (finding.severity == Severity::Error).then_some("failure");
        case(
            &finding.id.to_string(),
            element,
            &format!("{}: {}", finding.severity, finding.message),
            &finding.remedy,
        )
    }));
    cases.extend(cluster.steps.iter().map(|step| {
        let element = match step.status {
            StepStatus::Done => None,
            StepStatus::Planned => Some("failure"),
            StepStatus::Failed => Some("error"),
            StepStatus::Skipped => Some("skipped"),
        };
        let more = step
            .diff
            .iter()
            .chain(&step.detail)
            .cloned()
            .collect::<Vec<_>>()
            .join("\n");
        case(
            &step.kind.to_string(),
            element,
            &format!("{}: {}", step.status, step.summary),
            &more,
        )
    }));
    cases.extend(
        cluster
            .refusals
            .iter()
            .map(|refusal| case("refused", Some("failure"), refusal, "")),
    );
    cases.extend(
        cluster
            .notes
            .iter()
            .map(|note| case("note", None, note, "")),
    );
    cases
}

fn case(name: &str, element: Option<&'static str>, message: &str, more: &str) -> Case {
    Case {
        name: name.to_owned(),
        verdict: element.map(|element| (element, message.to_owned())),
        output: format!("{message}\n{more}").trim_end().to_owned(),
    }
}

fn totals<'a>(cases: impl Iterator<Item = &'a Case> + Clone) -> String {
    let with = |wanted| {
        cases
            .clone()
            .filter(|case| {
                case.verdict
                    .as_ref()
                    .is_some_and(|(element, _)| *element == wanted)
            })
            .count()
    };
    let (failures, errors, skipped) = (with("failure"), with("error"), with("skipped"));
    format!(
        "tests=\"{}\" failures=\"{failures}\" errors=\"{errors}\" skipped=\"{skipped}\"",
        cases.count()
    )
}
