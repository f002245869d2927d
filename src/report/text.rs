//! The report for people: the table, the findings, then the numbered steps.

use console::Style;

use super::step_text::{finding, numbered, refusals_and_notes, steps};
use super::tally::tally;
use super::writer::{Look, TextWriter};
use super::{
    Cluster, Report, Severity, SourceStatus, Standing, Step, StepKind, StepStatus, View, board,
    fleet, screen, unread,
};
use crate::support::words::list;

/// What a report is the answer to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ReportKind {
    Check,
    Plan,
    /// A plan that `fix` is about to apply.
    Preview,
    /// After a preview.
    Result,
    Migrate,
}

pub(crate) fn text(report: &Report, kind: ReportKind, look: Look) -> String {
    let mut out = TextWriter::new(look);
    let login = report
        .clusters
        .iter()
        .find_map(|cluster| cluster.login.as_ref());
    if let (Some(login), false) = (login, kind == ReportKind::Result) {
        out.verbatim("", login, Style::new().yellow().bold());
        out.gap();
    }
    match report.clusters.as_slice() {
        [] => {}
        [one] if kind == ReportKind::Migrate && !report.is_fleet => screen::screen(&mut out, one),
        _ if kind == ReportKind::Migrate => board::text(&mut out, report),
        [one] if !report.is_fleet => cluster(&mut out, one, kind, false),
        all => {
            for one in all
                .iter()
                .filter(|one| one.exit_code() != 0 || !one.steps.is_empty())
            {
                out.gap();
                cluster(&mut out, one, kind, true);
            }
            fleet::text(&mut out, report);
        }
    }
    out.finish()
}

fn cluster(out: &mut TextWriter, cluster: &Cluster, kind: ReportKind, is_in_fleet: bool) {
    if kind != ReportKind::Result {
        if let Some(plan) = &cluster.plan {
            out.line("", &plan.summary, Style::new().bold());
        }
        heading(out, cluster);
        cluster.views.iter().for_each(|one| view(out, one));
    } else {
        if is_in_fleet {
            out.line("", &cluster.name, Style::new().bold());
        }
        steps(out, &cluster.steps, false);
    }
    out.gap();
    for migration in cluster.migration.iter().filter(|_| cluster.plan.is_some()) {
        screen::traffic(migration)
            .iter()
            .for_each(|line| out.line("", line, Style::new()));
        out.gap();
    }
    let has_work =
        !cluster.steps.is_empty() || !cluster.next_steps.is_empty() || cluster.error.is_some();
    for one in &cluster.findings {
        if one.severity > Severity::Info || cluster.steps.is_empty() {
            finding(out, one);
        }
        // Info asks for nothing, so its remedy would only get in the way of what does.
        if one.severity == Severity::Info && !has_work && kind == ReportKind::Check && !is_in_fleet
        {
            numbered(out, "  ", &one.steps);
        }
    }
    refusals_and_notes(out, cluster);
    if kind != ReportKind::Result {
        out.gap();
        steps(out, &cluster.steps, true);
    }

    let next_steps = if kind == ReportKind::Preview {
        &[][..]
    } else {
        &cluster.brief_steps
    };
    let (style, mut closing) = closing(cluster);
    let mut unread = unread::last_line(cluster);
    if !next_steps.is_empty() {
        closing += " Next steps:";
    } else if let Some(unread) = unread.take() {
        closing = format!("{closing} {unread}");
    }
    if !closing.is_empty() {
        out.gap();
        out.line("", closing.trim_start(), style);
    }
    numbered(out, "", next_steps);
    if let Some(unread) = unread {
        out.line("", &unread, Style::new().yellow().bold());
    }
}

fn heading(out: &mut TextWriter, cluster: &Cluster) {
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
    let name = out.paint(Style::new().bold(), &cluster.name);
    match list(parts.into_iter().flatten()) {
        parts if parts.is_empty() => out.verbatim(&name, "", Style::new()),
        parts => out.wrap(
            &format!("{name}: "),
            parts.split_inclusive(", "),
            2,
            Style::new().dim(),
        ),
    }
    if let Some(host) = &cluster.endpoint {
        out.verbatim("API: ", host, Style::new());
    }
}

fn view(out: &mut TextWriter, view: &View) {
    let (word, style) = match view.standing {
        Standing::Ok => ("ok", Style::new().green()),
        Standing::Behind if view.fails => ("fails", Style::new().red().bold()),
        Standing::Behind => ("outdated", Style::new().red().bold()),
        Standing::Unknown => ("-", Style::new().dim()),
    };
    let lead = format!(
        "  {:<10}  {}  ",
        view.name,
        out.paint(style, &format!("{word:<8}"))
    );
    out.line(&lead, &view.brief, Style::new());
}

/// The tally as a sentence, and what it does or does not prove.
fn closing(cluster: &Cluster) -> (Style, String) {
    let (style, mut words) = tally(cluster);
    let Some(initial) = words.get_mut(..1) else {
        return (style, words);
    };
    initial.make_ascii_uppercase();
    let is_edit =
        |step: &Step| step.kind == StepKind::EditKubeconfig && step.status == StepStatus::Done;
    let is_verified = |view: &View| view.name == "kubeconfig" && view.standing == Standing::Ok;
    let is_unseen =
        |source: &super::Source| source.name == "server" && source.status != SourceStatus::Read;
    let more = if cluster.steps.iter().any(is_edit) && cluster.views.iter().any(is_verified) {
        " The kubeconfig now reaches the API, verified."
    } else if cluster.sources.iter().any(is_unseen) && cluster.exit_code() == 0 {
        " The served certificate was not checked."
    } else {
        ""
    };
    let workers = if cluster.workers_are_unchecked {
        " Whether the workers can join was not checked."
    } else {
        ""
    };
    (style, format!("{words}.{more}{workers}"))
}
