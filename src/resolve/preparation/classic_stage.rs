//! At which stage of leaving a Classic load balancer the files of `prepare` are to be.

use crate::model::{Class, ClassicStage};
use crate::sources::terraform::{ClassicOverrides, KopsOutput, PreparedFiles, TerraformCluster};
use crate::support::error::{Error, Result};

/// `asked` is the value of `--classic`. `None` where the render has no NLB to move to.
pub(super) fn overrides(
    cluster: &TerraformCluster,
    output: &KopsOutput,
    files: &PreparedFiles,
    asked: Option<ClassicStage>,
) -> Result<Option<ClassicOverrides>> {
    let class = cluster.declared.as_ref().map(|declared| declared.class);
    let nlb = cluster
        .declared
        .as_ref()
        .filter(|_| class == Some(Class::Network));
    let found = nlb.and_then(|nlb| ClassicOverrides::beside(&nlb.address, output));
    let (cause, remedy) = match (found, asked, class) {
        (Some(found), ..) => return at_stage(found, cluster, output, files, asked).map(Some),
        // A render that has a Classic load balancer keeps it.
        (None, None, _) | (None, Some(ClassicStage::Keep), Some(Class::Classic)) => {
            return Ok(None);
        }
        (.., Some(Class::Network)) => (
            "has no autoscaling group for the API, or your own files or spec keep the Classic load balancer",
            "Run `kopsan prepare` without --classic.",
        ),
        (.., Some(Class::Classic) | None) => (
            "has no NLB for the API, so there is nothing for --classic to move to",
            "Set spec.api.loadBalancer.class to Network, and run `kops update cluster` first.",
        ),
    };
    Err(Error::new(&output.main_file, cause, remedy))
}

fn at_stage(
    mut classic: ClassicOverrides,
    cluster: &TerraformCluster,
    output: &KopsOutput,
    files: &PreparedFiles,
    asked: Option<ClassicStage>,
) -> Result<ClassicOverrides> {
    let applied = cluster.applied_load_balancers();
    let in_state = applied
        .iter()
        .find(|one| one.is_resource(&classic.resource));
    let were_for_classic = files.contain(&format!("{}.dns_name", classic.resource));
    let (recorded, recorded_name) = files.classic_stage().unzip();
    let is_dropped = were_for_classic || in_state.is_some();
    classic.stage = asked
        .or(recorded)
        .or(is_dropped.then_some(ClassicStage::Keep));

    // The oldest clusters have a name without the hash.
    let applied_name = in_state.and_then(|one| one.classic_name());
    let is_plain = |name: &&str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    let name = [applied_name, recorded_name, Some(&classic.name)]
        .into_iter()
        .flatten()
        .find(is_plain);
    classic.name = name.unwrap_or_default().to_owned();

    let has_nlb = applied.iter().any(|one| one.class == Class::Network);
    let next = match (recorded, classic.records.is_empty()) {
        _ if in_state.is_some() && !has_nlb => ClassicStage::Keep,
        (Some(ClassicStage::Keep), false) => ClassicStage::Switch,
        (Some(ClassicStage::Keep | ClassicStage::Switch), _) => ClassicStage::Detach,
        (Some(ClassicStage::Detach | ClassicStage::Delete), _) => ClassicStage::Delete,
        (None, _) => ClassicStage::Keep,
    };
    // A fresh folder knows nothing of the past, and nor do files that were made in one.
    let knows_past = recorded.is_some() || (is_dropped && !has_nlb);
    if let Some(asked) = asked.filter(|asked| *asked > next && knows_past) {
        let cause = format!("would skip the stage `{next}`");
        let remedy = format!(
            "Run `kopsan prepare --classic {next}` and apply first. `kopsan check` prints the steps."
        );
        return Err(Error::new(format!("--classic {asked}"), cause, remedy));
    }
    classic.check_overridable(output)?;
    Ok(classic)
}
