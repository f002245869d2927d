//! The load balancer itself: missing, ambiguous, drifted, about to change, or no longer supported.

use super::{Evidence, Findings, error_unless};
use crate::kops::{Selection, upgrade_steps};
use crate::model::FindingId::{LbAmbiguous, LbDrift, LbNotFound, LbWillChange, UpgradeBlocked};
use crate::model::{Class, Severity};
use crate::terraform::{Applied, PlannedChange};
use crate::words::list;

pub(super) fn check(evidence: &Evidence<'_>, findings: &mut Findings) {
    if evidence.options.endpoint.is_none() {
        selection(evidence, findings);
    }
    drift(evidence, findings);
    plan(evidence, findings);
    upgrade(evidence, findings);
}

fn selection(evidence: &Evidence<'_>, findings: &mut Findings) {
    let records = &evidence.records;
    let place = match records.aws.read() {
        Some(aws) => format!(
            "AWS {}{}",
            aws.region,
            aws.account
                .as_ref()
                .map(|id| format!(" (account {id})"))
                .unwrap_or_default()
        ),
        None => "Terraform's state".to_owned(),
    };
    let name = evidence.name();
    let tags = format!("Name=api.{name} and KubernetesCluster={name}");
    let works = evidence.kubeconfig_works();
    let by_hand = evidence.command("fix", "--endpoint HOST");
    match records.selection() {
        Some(Selection::Several(all)) => {
            let found = list(
                all.iter()
                    .map(|one| format!("{} ({})", one.host, one.class)),
            );
            let remedy = format!(
                "kopsan does not guess. Delete the one that is left over, or name the right one:\n{by_hand}"
            );
            findings.raise(
                LbAmbiguous,
                error_unless(works, Severity::Info),
                format!("{place} has several load balancers tagged {tags}: {found}"),
                remedy,
            );
        }
        Some(Selection::None(misses)) => {
            // A folder without a state file says little: a bastion shows that something is applied.
            let lacks_file = records
                .terraform
                .read()
                .is_some_and(|t| matches!(t.applied, Applied::NoStateFile));
            let is_unapplied = records.is_unapplied() && (misses.is_empty() || !lacks_file);
            let near = if misses.is_empty() {
                String::new()
            } else {
                format!("; not the API's: {}", list(misses))
            };
            let remedy = match (records.declares_none(), is_unapplied) {
                (true, _) => "The cluster declares none, so there is nothing to do.".to_owned(),
                (_, true) => {
                    "Nothing is applied yet. Run this again after:\n  terraform apply".to_owned()
                }
                _ => format!(
                    "Check --region, --profile and --terraform, or name the API's address:\n{by_hand}"
                ),
            };
            let severity = error_unless(
                works || records.declares_none() || is_unapplied,
                Severity::Info,
            );
            findings.raise(
                LbNotFound,
                severity,
                format!("{place} has no load balancer tagged {tags}{near}"),
                remedy,
            );
        }
        Some(Selection::One(_)) | None => {}
    }
}

fn drift(evidence: &Evidence<'_>, findings: &mut Findings) {
    let records = &evidence.records;
    if let Some(Selection::One(recorded)) = records.in_state()
        && let Some(live) = records.aws.read().and_then(|aws| aws.selection.one())
        && recorded.host != live.host
    {
        let message = format!(
            "Terraform's state has {} for {}, but AWS has {}",
            recorded.host, recorded.id, live.host
        );
        findings.raise(
            LbDrift,
            Severity::Warning,
            message,
            "AWS is right. See what Terraform would do about it:\n  terraform plan",
        );
    }
}

fn plan(evidence: &Evidence<'_>, findings: &mut Findings) {
    let profile = &evidence.records.profile;
    let mut after = vec![
        "Repair kubeconfigs and running nodes:\n  kopsan fix --wait 10m --via ssh".to_owned(),
        format!(
            "Render again, so that kops sees the name:\n  kops update cluster --name {} --target=terraform --out=. --create-kube-config=false\n  terraform apply",
            evidence.name()
        ),
    ];
    if profile.workers_need_addresses() {
        after.push("Replace the workers, which hold the load balancer's addresses.".to_owned());
    }
    let after = format!("After the apply, in order:\n{}", numbered(&after));
    match evidence
        .records
        .terraform
        .read()
        .and_then(|terraform| terraform.planned.as_ref())
    {
        Some(PlannedChange::ChangesName(how)) => {
            let message = format!(
                "the plan {how}, so the API's name will change and every kubeconfig and certificate will be behind"
            );
            findings.error(
                LbWillChange,
                message,
                format!("If that is intended, pass --allow lb-will-change. {after}"),
            );
        }
        Some(PlannedChange::CreatesFirst(address)) => {
            let message = format!(
                "the plan creates {address}, whose name kops could not know when it rendered"
            );
            findings.raise(LbWillChange, Severity::Info, message, after);
        }
        Some(PlannedChange::Keeps) | None => {}
    }
}

fn upgrade(evidence: &Evidence<'_>, findings: &mut Findings) {
    let records = &evidence.records;
    let class = records
        .load_balancer()
        .map(|found| found.class)
        .or(records.class());
    let steps = upgrade_steps(
        &records.profile,
        class.or(records.other_cloud().map(|_| Class::Network)),
    );
    if steps.is_empty() {
        return;
    }
    let gossip = if records.profile.spec.is_some() {
        "gossip"
    } else {
        "gossip (to judge by its name)"
    };
    let reasons = [
        records.profile.uses_gossip().then_some(gossip),
        (class == Some(Class::Classic)).then_some("a Classic load balancer"),
    ];
    let message = format!(
        "kops 1.37 refuses {}",
        reasons
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(" and ")
    );
    findings.raise(UpgradeBlocked, Severity::Info, message, numbered(&steps));
}

fn numbered(steps: &[impl AsRef<str>]) -> String {
    let lines = steps
        .iter()
        .zip(1..)
        .map(|(step, number)| format!("{number}. {}", step.as_ref()));
    lines.collect::<Vec<_>>().join("\n")
}
