//! The report as GitHub Actions workflow commands, which become annotations.

use super::{Report, Severity, SourceStatus, StepStatus, advice, unread};

pub(crate) fn github(report: &Report) -> String {
    let mut lines = Vec::from_iter(
        report
            .error
            .iter()
            .map(|error| command("error", "kopsan", error)),
    );
    for cluster in &report.clusters {
        let mut add = |level, what: &dyn std::fmt::Display, text: &str| {
            lines.push(command(level, &format!("{} {what}", cluster.name), text));
        };
        if let Some(plan) = &cluster.plan {
            let level = if cluster.exit_code() == 0 {
                "notice"
            } else {
                "error"
            };
            add(level, &"plan", &plan.summary);
        }
        cluster
            .error
            .iter()
            .for_each(|error| add("error", &"could not tell", error));
        for finding in &cluster.findings {
            let level = match finding.severity {
                Severity::Error => "error",
                Severity::Warning => "warning",
                Severity::Info => "notice",
            };
            add(
                level,
                &finding.id,
                &format!("{}\n{}", finding.message, finding.remedy),
            );
        }
        for step in &cluster.steps {
            let level = if step.status == StepStatus::Failed {
                "error"
            } else {
                "notice"
            };
            let text = [&step.summary]
                .into_iter()
                .chain(&step.diff)
                .chain(&step.warning)
                .chain(&step.detail);
            add(
                level,
                &format!("{} {}", step.kind, step.status),
                &text.cloned().collect::<Vec<_>>().join("\n"),
            );
        }
        cluster
            .refusals
            .iter()
            .for_each(|refusal| add("error", &"refused", refusal));
        cluster
            .notes
            .iter()
            .for_each(|note| add("notice", &"note", note));
        for source in &cluster.sources {
            if let Some(error) = &source.error
                && cluster
                    .unread
                    .iter()
                    .any(|(name, _)| unread::key(*name) == source.name)
            {
                add("warning", &format!("{} not read", source.name), error);
            }
        }
        if let Some(migration) = cluster
            .migration
            .as_ref()
            .filter(|one| one.is_underway && cluster.plan.is_none())
        {
            add("notice", &"next", &advice::as_text(&migration.now));
        }
        let skipped = cluster
            .sources
            .iter()
            .filter(|source| source.status == SourceStatus::Skipped);
        let skipped: Vec<_> = skipped
            .map(|source| format!("{}: {}", source.name, source.detail))
            .collect();
        if !skipped.is_empty() {
            add("notice", &"skipped", &skipped.join("\n"));
        }
    }
    lines.concat()
}

fn command(level: &str, title: &str, message: &str) -> String {
    let escape = |text: &str| {
        text.replace('%', "%25")
            .replace('\r', "%0D")
            .replace('\n', "%0A")
    };
    let title = escape(title).replace(':', "%3A").replace(',', "%2C");
    format!("::{level} title={title}::{}\n", escape(message))
}
