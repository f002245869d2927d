//! `undo`: showing what would be taken back, getting consent, and reporting the result.

use std::path::Path;
use std::time::Duration;

use super::format::Format;
use super::repair::consent;
use super::terminal::Terminal;
use crate::apply::Undo;
use crate::model::ClusterName;
use crate::report::text::ReportKind;
use crate::report::{Report, build};
use crate::sources::kubeconfig::{Kubeconfig, Lock};
use crate::sources::terraform;
use crate::support::error::{Error, Result};
use crate::support::files::Input;
use crate::support::words::list;

pub(super) async fn undo(
    cluster: Option<ClusterName>,
    yes: bool,
    timeout: Duration,
    terminal: &Terminal,
) -> Result<u8> {
    let clusters = match cluster {
        Some(named) => Ok(vec![named]),
        None => clusters_here(),
    };
    // A run that was killed before its first record may have left its lock.
    for path in Kubeconfig::default_paths() {
        Lock::clear_abandoned(&path);
    }
    let wanted = clusters.as_deref().unwrap_or_default();
    let deleted = Undo::delete_pods(wanted, timeout).await;
    let Some(undo) = Undo::last(wanted, timeout).await? else {
        deleted?;
        if terminal.format != Format::Text {
            return terminal.report(&Report::new(Vec::new()), ReportKind::Result);
        }
        let line = match wanted {
            [] => "Nothing to undo.\n".to_owned(),
            names => format!("Nothing to undo for {}.\n", list(names)),
        };
        return terminal.print(&line).map(|()| 0);
    };
    let plan = build::undone(&undo.planned());
    if let Err(error) = clusters
        && plan.clusters.len() > 1
    {
        let remedy = "The last fix covered several clusters: name the one to take back, or run in another folder.";
        return Err(Error {
            remedy: remedy.to_owned(),
            ..error
        });
    }
    if let Some((report, kind)) = consent(plan, yes, "Take these back?", terminal)? {
        return terminal.report(&report, kind);
    }
    let (steps, error) = undo.run(terminal).await;
    let mut report = build::undone(&steps);
    if let Some(error) = error.or(deleted.err()) {
        report = report.stopped_by(&error);
    }
    terminal.report(&report, ReportKind::Result)
}

/// The clusters of the Terraform in the current folder.
fn clusters_here() -> Result<Vec<ClusterName>> {
    let found = terraform::read(&Input::File(".".into()))?;
    if found.clusters.is_empty() && terraform::looks_like_terraform(Path::new(".")) {
        return Err(Error::new(
            "this folder",
            "it holds Terraform that names no cluster",
            "Name the cluster: kopsan undo CLUSTER",
        ));
    }
    Ok(found.clusters.into_iter().map(|one| one.name).collect())
}
