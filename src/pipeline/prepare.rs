//! `prepare`: the same stages as a repair, over one folder and offline.

use std::path::Path;

use time::OffsetDateTime;

use crate::apply::overrides::apply;
use crate::model::{ClassicStage, ClusterName, PreparedFiles};
use crate::observe;
use crate::plan::overrides::{self, PrepareMode};
use crate::report::prepare::PrepareReport;
use crate::resolve::resolve_at_stage;
use crate::support::error::{ErrorKind, Result};

/// `terraform` and `stage` are the values of `--terraform` and `--classic`.
pub(crate) fn run(
    mode: PrepareMode,
    terraform: Option<&Path>,
    name: Option<&ClusterName>,
    stage: Option<ClassicStage>,
) -> Result<PrepareReport> {
    let root = observe::prepare::root(terraform)?;
    let seen = observe::prepare::read(root, name);
    let now = OffsetDateTime::now_utc();
    let cluster = seen
        .iter()
        .map(|seen| resolve_at_stage(seen, now, stage))
        .next();
    let output = cluster.iter().find_map(|one| one.workspace.read()?.output);
    let files = PreparedFiles::read(output.map_or(root, |output| &output.folder))?;
    // Output that is gone or cannot be read must not keep the files from going.
    if let Err(error) = &seen
        && (mode != PrepareMode::Remove || files.are_absent() || error.kind == ErrorKind::NotFound)
    {
        return Err(error.clone());
    }
    let plan = overrides::plan(&files, cluster.as_ref(), mode)?;
    apply(&plan)?;
    Ok(PrepareReport::new(&plan, cluster.as_ref(), stage))
}
