//! The report for people.

use console::Style;

use super::{
    Cluster, Finding, Report, Severity, SourceStatus, Standing, Step, StepKind, StepStatus, View,
};
use crate::words::{count, list};

/// What a report is the answer to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Occasion {
    Check,
    Plan,
    /// After a plan that has been shown.
    Result,
}

/// How text is laid out. A pipe gets no colour and no wrapping, so that it can be searched.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Look {
    pub(crate) colour: bool,
    pub(crate) width: Option<usize>,
}

pub(crate) fn text(report: &Report, occasion: Occasion, look: Look) -> String {
    let mut page = Page::new(look);
    let is_fleet = report.clusters.len() > 1;
    let is_quiet = |cluster: &&Cluster| {
        cluster.exit_code() == 0 && cluster.findings(Severity::Warning) + cluster.steps.len() == 0
    };
    for cluster in report
        .clusters
        .iter()
        .filter(|cluster| !is_fleet || !is_quiet(cluster))
    {
        page.cluster(cluster, occasion, is_fleet);
        if is_fleet {
            page.gap();
        }
    }
    match report.clusters.as_slice() {
        [] => {}
        [cluster] => page.verdict(cluster),
        fleet => page.summary(fleet),
    }
    page.finish()
}

pub(crate) struct Page {
    text: String,
    look: Look,
}

impl Page {
    pub(crate) fn new(look: Look) -> Self {
        Self {
            text: String::new(),
            look,
        }
    }

    pub(crate) fn finish(self) -> String {
        self.text
    }

    pub(crate) fn paint(&self, style: Style, text: &str) -> String {
        style
            .force_styling(self.look.colour)
            .apply_to(text)
            .to_string()
    }

    /// `lead`, then `body` wrapped to the terminal and hanging below itself. Names stay whole.
    pub(crate) fn line(&mut self, lead: &str, body: &str, style: Style) {
        let indent = console::measure_text_width(lead);
        let width = self
            .look
            .width
            .map_or(usize::MAX / 2, |width| width.saturating_sub(indent).max(20));
        let options = textwrap::Options::new(width)
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        for (index, part) in textwrap::wrap(body, options).iter().enumerate() {
            let lead = if index == 0 {
                lead.to_owned()
            } else {
                " ".repeat(indent)
            };
            self.text += &format!("{lead}{}\n", self.paint(style.clone(), part));
        }
    }

    pub(crate) fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    fn cluster(&mut self, cluster: &Cluster, occasion: Occasion, is_fleet: bool) {
        let has_steps = !cluster.steps.is_empty();
        self.line("", &cluster.name, Style::new().bold());
        if occasion != Occasion::Result {
            self.identity(cluster);
        }
        if occasion == Occasion::Result {
            self.steps(&cluster.steps);
        }
        self.gap();
        for view in &cluster.views {
            let (word, style) = match view.standing {
                Standing::Ok => ("ok", Style::new().green()),
                Standing::Behind => ("behind", Style::new().red().bold()),
                Standing::Unknown => ("-", Style::new().dim()),
            };
            let lead = format!(
                "  {:<10} {} ",
                view.name,
                self.paint(style, &format!("{word:<6}"))
            );
            self.line(&lead, &view.detail, Style::new());
        }
        // The plan is the remedy.
        let is_brief = occasion == Occasion::Plan && has_steps;
        self.gap();
        let mut said: Vec<&str> = Vec::new();
        for finding in &cluster.findings {
            let is_aside =
                finding.severity == Severity::Info && (occasion != Occasion::Check || is_fleet);
            if !(is_aside && has_steps) {
                self.finding(finding, (!is_brief && !is_aside).then_some(&mut said));
            }
        }
        if occasion == Occasion::Plan {
            self.steps(&cluster.steps);
        }
        for (word, style, lines) in [
            ("refused ", Style::new().red().bold(), &cluster.refusals),
            ("note ", Style::new().bold(), &cluster.notes),
        ] {
            for line in lines {
                self.gap();
                self.line(&self.paint(style.clone(), word), line, Style::new());
            }
        }
        if let Some(owed) = cluster
            .owed
            .as_ref()
            .filter(|owed| !said.iter().any(|remedy| remedy.contains(*owed)))
        {
            self.gap();
            self.line("", "Still to be done with kops:", Style::new().bold());
            self.remedy(owed);
        }
    }

    fn identity(&mut self, cluster: &Cluster) {
        let identity = &cluster.identity;
        let parts = [
            identity
                .kops_version
                .as_ref()
                .map(|version| format!("kops {version}")),
            identity
                .account
                .as_ref()
                .map(|account| format!("account {account}")),
            identity.region.clone(),
            identity.ca_sha256.as_ref().map(|ca| format!("CA {ca:.16}")),
            identity
                .store
                .as_ref()
                .map(|store| format!("store {store}")),
        ];
        let parts = list(parts.into_iter().flatten());
        if !parts.is_empty() {
            self.line("", &parts, Style::new().dim());
        }
    }

    /// With its remedy, if there is a list of those already `said` to check it against.
    fn finding<'a>(&mut self, finding: &'a Finding, said: Option<&mut Vec<&'a str>>) {
        let style = match finding.severity {
            Severity::Error => Style::new().red().bold(),
            Severity::Warning => Style::new().yellow().bold(),
            Severity::Info => Style::new().blue(),
        };
        let title = self.paint(style, &format!("{} {}", finding.severity, finding.id));
        self.text += &format!("{title}\n");
        self.line("  ", &finding.message, Style::new());
        if let Some(said) = said {
            if said.contains(&finding.remedy.as_str()) {
                self.line("  ", "The remedy is the same as above.", Style::new());
            } else {
                self.remedy(&finding.remedy);
                said.push(&finding.remedy);
            }
            self.gap();
        }
    }

    /// Indented lines are to be copied, so they are never wrapped.
    fn remedy(&mut self, remedy: &str) {
        for line in remedy.lines() {
            match line.starts_with("  ") {
                true => self.text += &format!("  {}\n", self.paint(Style::new().cyan(), line)),
                false => self.line("  ", line, Style::new()),
            }
        }
    }

    fn steps(&mut self, steps: &[Step]) {
        self.gap();
        for (step, number) in steps.iter().zip(1..) {
            let lead = match step.status {
                StepStatus::Planned => format!("{number}. "),
                StepStatus::Done => self.paint(Style::new().green(), "done "),
                StepStatus::Failed => self.paint(Style::new().red().bold(), "failed "),
                StepStatus::Skipped => self.paint(Style::new().yellow(), "skipped "),
            };
            self.line(&lead, &step.summary, Style::new());
            if step.status == StepStatus::Planned {
                self.diff(&step.diff);
            }
            if matches!(step.status, StepStatus::Planned | StepStatus::Done) {
                step.lasts.iter().for_each(|lasts| {
                    self.line("     ", &format!("Lasts: {lasts}."), Style::new().dim())
                });
                step.warning.iter().for_each(|warning| {
                    self.line(
                        "     ",
                        &format!("Warning: {warning}."),
                        Style::new().yellow(),
                    )
                });
            }
            step.detail
                .iter()
                .for_each(|detail| self.line("     ", detail, Style::new()));
        }
    }

    pub(crate) fn diff(&mut self, lines: &[String]) {
        for line in lines {
            match line.chars().next() {
                Some('+') => {
                    self.text += &format!("   {}\n", self.paint(Style::new().green(), line))
                }
                Some('-') => self.text += &format!("   {}\n", self.paint(Style::new().red(), line)),
                _ => self.line("     ", line.trim_start(), Style::new().dim()),
            }
        }
    }

    fn verdict(&mut self, cluster: &Cluster) {
        let (style, mut words) = verdict(cluster);
        let Some(initial) = words.get_mut(..1) else {
            return;
        };
        initial.make_ascii_uppercase();
        let was_skipped = |name| {
            cluster
                .sources
                .iter()
                .any(|source| source.name == name && source.status != SourceStatus::Read)
        };
        let caveat = if was_skipped("server") && cluster.exit_code() == 0 {
            " The served certificate was not checked."
        } else {
            ""
        };
        self.gap();
        let is_edit =
            |step: &Step| step.kind == StepKind::EditKubeconfig && step.status == StepStatus::Done;
        let is_verified = |view: &View| view.name == "kubeconfig" && view.standing == Standing::Ok;
        let is_repaired =
            cluster.steps.iter().any(is_edit) && cluster.views.iter().any(is_verified);
        let outcome = if is_repaired {
            " The kubeconfig now reaches the API, verified."
        } else {
            caveat
        };
        self.line("", &format!("{words}.{outcome}"), style);
    }

    fn summary(&mut self, fleet: &[Cluster]) {
        let width = fleet
            .iter()
            .map(|cluster| cluster.name.len())
            .max()
            .unwrap_or(0)
            .max("CLUSTER".len());
        self.line(
            "",
            &format!("{:<width$}  RESULT", "CLUSTER"),
            Style::new().bold(),
        );
        for cluster in fleet {
            let (style, words) = verdict(cluster);
            let mut ids: Vec<_> = cluster
                .findings
                .iter()
                .filter(|one| one.severity > Severity::Info)
                .map(|one| one.id)
                .collect();
            ids.dedup();
            let ids = if ids.is_empty() {
                String::new()
            } else {
                format!(": {}", list(ids))
            };
            self.line(
                &format!("{:<width$}  ", cluster.name),
                &format!("{words}{ids}"),
                style,
            );
        }
        let with = |code| {
            fleet
                .iter()
                .filter(|cluster| cluster.exit_code() == code)
                .count()
        };
        self.gap();
        let total = count(fleet.len(), "cluster");
        self.line(
            "",
            &format!(
                "{total}: {} without errors, {} to repair, {} failed.",
                with(0),
                with(2),
                with(1)
            ),
            Style::new().bold(),
        );
    }
}

fn verdict(cluster: &Cluster) -> (Style, String) {
    let warnings = cluster.findings(Severity::Warning);
    let counted = [
        (cluster.steps(StepStatus::Planned), "step", " to apply"),
        (cluster.steps(StepStatus::Done), "step", " done"),
        (cluster.steps(StepStatus::Failed), "step", " failed"),
        (cluster.steps(StepStatus::Skipped), "step", " skipped"),
        (cluster.refusals.len(), "repair", " refused"),
        (cluster.findings(Severity::Error), "error", ""),
        (warnings, "warning", ""),
    ];
    let counted = counted.into_iter().filter(|(number, ..)| *number > 0);
    let mut parts: Vec<_> = counted
        .map(|(number, noun, how)| count(number, noun) + how)
        .collect();
    if cluster.error.is_some() {
        parts.insert(
            0,
            if cluster.steps.is_empty() {
                "could not tell"
            } else {
                "incomplete"
            }
            .to_owned(),
        );
    } else if cluster.findings(Severity::Error) == 0
        && cluster.exit_code() == 0
        && !cluster.views.is_empty()
    {
        parts.push("no errors".to_owned());
    }
    let style = match (cluster.exit_code(), warnings) {
        (0, 0) => Style::new().green(),
        (0, _) => Style::new().yellow(),
        _ => Style::new().red(),
    };
    (style.bold(), list(parts))
}
