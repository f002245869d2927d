//! A table of clusters, whose last column is each one's result.

use console::Style;

use super::tally::{severity_style, tally};
use super::types::Cluster;
use super::writer::TextWriter;
use crate::model::Severity;

pub(super) struct Table {
    pub(super) headings: &'static [&'static str],
    /// The cells, and the colour of the last.
    pub(super) rows: Vec<(Vec<String>, Style)>,
}

impl Table {
    /// `cells` are those between the account and the result. `None` is not known.
    pub(super) fn of(
        fleet: &[Cluster],
        headings: &'static [&'static str],
        cells: fn(&Cluster) -> Vec<Option<String>>,
    ) -> Self {
        let row = |cluster: &Cluster| {
            let (style, result) = result(cluster);
            let start = [Some(cluster.name.clone()), cluster.identity.account.clone()];
            let all = start
                .into_iter()
                .chain(cells(cluster))
                .chain([Some(result)]);
            (
                all.map(|cell| cell.unwrap_or_else(|| "-".to_owned()))
                    .collect(),
                style,
            )
        };
        Self {
            headings,
            rows: fleet.iter().map(row).collect(),
        }
    }

    pub(super) fn write(&self, out: &mut TextWriter) {
        let headings = (
            self.headings.iter().map(|one| (*one).to_owned()).collect(),
            Style::new().bold(),
        );
        let all = || [&headings].into_iter().chain(&self.rows);
        let width = |column: usize| {
            all()
                .map(|row: &(Vec<String>, Style)| row.0[column].len())
                .max()
                .unwrap_or(0)
        };
        let widths: Vec<_> = (0..self.headings.len() - 1).map(width).collect();
        out.gap();
        for (index, (cells, style)) in all().enumerate() {
            let start: String = cells
                .iter()
                .zip(&widths)
                .map(|(cell, width)| format!("{cell:<width$}  "))
                .collect();
            let last = &cells[widths.len()];
            match index {
                0 => out.verbatim("", &(start + last), style.clone()),
                _ => out.verbatim(&start, last, style.clone()),
            }
        }
        out.gap();
    }
}

/// The gravest finding, unless there are steps to count or kopsan could not tell.
fn result(cluster: &Cluster) -> (Style, String) {
    let gravest = cluster
        .findings
        .iter()
        .min_by_key(|finding| std::cmp::Reverse(finding.severity));
    match gravest {
        _ if cluster.error.is_some() || !cluster.steps.is_empty() => tally(cluster),
        Some(finding) if finding.severity > Severity::Info => (
            severity_style(finding.severity),
            format!("{} {}", finding.severity, finding.id),
        ),
        _ => tally(cluster),
    }
}
