//! `watch`: a fresh check every interval, printed only where it differs from the last.

use std::collections::BTreeMap;
use std::time::Duration;

use time::OffsetDateTime;

use super::format::Format;
use super::terminal::Terminal;
use crate::model::{Options, Silent};
use crate::pipeline::Run;
use crate::report::text::{ReportKind, text};
use crate::report::{Cluster, Report};
use crate::support::error::{Error, Result};
use crate::support::files::Input;
use crate::support::interrupt;
use crate::support::words::moment;

pub(super) async fn watch(options: Options, interval: Duration, terminal: &Terminal) -> Result<u8> {
    options.validate()?;
    let is_streamed = |input: &Input| {
        *input == Input::Stdin || (Some(input) == options.terraform.as_ref() && input.is_stream())
    };
    if let Some(input) = options.inputs().find(|input| is_streamed(input)) {
        return Err(Error::new(
            input,
            "this input cannot be read again for each round",
            "Name a file.",
        ));
    }
    interrupt::expect();
    let checks = async {
        let mut last = Seen::default();
        loop {
            // Each check is a new run, which shares no file, client or credential with the last.
            let result = async { Run::new(options.clone(), None, &Silent)?.check().await }.await;
            let report = result.unwrap_or_else(|error| Report::new(Vec::new()).stopped_by(&error));
            if let Some(changes) = last.changes(report) {
                print(&changes, terminal)?;
            }
            tokio::time::sleep(interval.max(Duration::from_millis(10))).await;
        }
    };
    interrupt::cancellable(checks).await.unwrap_or(Ok(0))
}

#[derive(Default)]
struct Seen {
    clusters: BTreeMap<String, String>,
    error: Option<String>,
}

impl Seen {
    /// The part of a report that is news.
    fn changes(&mut self, mut report: Report) -> Option<Report> {
        let now = report
            .clusters
            .iter()
            .map(|cluster| (cluster.name.clone(), state(cluster)))
            .collect();
        let before = std::mem::replace(
            self,
            Self {
                clusters: now,
                error: report.error.clone(),
            },
        );
        report.clusters.retain(|cluster| {
            before.clusters.get(&cluster.name) != self.clusters.get(&cluster.name)
        });
        let gone = before
            .clusters
            .keys()
            .filter(|name| self.error.is_none() && !self.clusters.contains_key(*name));
        let notes = vec![
            "This cluster is no longer watched, because no source names it any more.".to_owned(),
        ];
        report.clusters.extend(gone.map(|name| Cluster {
            name: name.clone(),
            notes: notes.clone(),
            ..Cluster::default()
        }));
        (!report.clusters.is_empty() || before.error != self.error).then_some(report)
    }
}

/// What counts as a change. Wording is left out, since it holds request ids and the like.
fn state(cluster: &Cluster) -> String {
    let findings: Vec<_> = cluster
        .findings
        .iter()
        .map(|finding| (finding.id, finding.severity))
        .collect();
    let sources = cluster.sources.iter();
    let sources: Vec<_> = sources
        .map(|source| (source.status, source.error.is_some()))
        .collect();
    let views: Vec<_> = cluster.views.iter().map(|view| view.standing).collect();
    format!(
        "{:?}",
        (
            &cluster.endpoint,
            &cluster.identity,
            findings,
            sources,
            views,
            &cluster.notes,
            cluster.error.is_some()
        )
    )
}

fn print(changes: &Report, terminal: &Terminal) -> Result<()> {
    let time = moment(OffsetDateTime::now_utc());
    if terminal.format == Format::Json {
        #[derive(serde::Serialize)]
        struct Line<'a> {
            #[serde(flatten)]
            report: &'a Report,
            time: String,
        }
        let line = serde_json::to_string(&Line {
            report: changes,
            time,
        })
        .unwrap_or_default();
        return terminal.deliver((line + "\n").as_bytes());
    }
    let text = text(changes, ReportKind::Check, terminal.look());
    terminal.deliver(format!("--- {time}\n{text}").as_bytes())?;
    terminal.errors(changes);
    Ok(())
}
