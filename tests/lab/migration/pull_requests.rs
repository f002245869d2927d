//! The migration as pull requests, where only the shell steps of `examples/github-actions.yml` apply.

use serde_json::Value;

use super::GOSSIP;
use super::site::{Site, nlb_host};
use crate::lab::Lab;
use crate::support::{Ran, read, repository, write};

/// Runs the job's steps for this event until one fails, on a runner with no kubeconfig. Returns the
/// last step and the job's summary.
fn job(lab: &Lab, event: &str, wait: &str) -> (Ran, String) {
    let workflow: Value =
        serde_saphyr::from_str(&read(repository("examples/github-actions.yml"))).unwrap();
    let steps = workflow["jobs"]["terraform"]["steps"]
        .as_array()
        .unwrap()
        .iter();
    let steps = steps.filter(|step| {
        step["if"]
            .as_str()
            .is_none_or(|only| only == format!("github.event_name == '{event}'"))
    });
    write(lab.path("summary.md"), "");
    let mut last = None;
    for script in steps.filter_map(|step| step["run"].as_str()) {
        let script = format!(
            "terraform() {{ tofu \"$@\"; }}\n{}",
            script.replace("15m", wait)
        );
        let mut bash = lab.program("bash", "--noprofile --norc -eo pipefail -c");
        bash.env("KUBECONFIG", "none")
            .env("GITHUB_STEP_SUMMARY", lab.path("summary.md"));
        if last
            .insert(Ran::of(bash.arg(script).output().unwrap()))
            .code
            != 0
        {
            break;
        }
    }
    (last.unwrap(), read(lab.path("summary.md")))
}

#[test]
fn each_stage_is_merged_green_and_a_premature_detach_is_stopped() {
    let Some(lab) = Lab::enter(
        "migration::pull_requests::each_stage_is_merged_green_and_a_premature_detach_is_stopped",
    ) else {
        return;
    };
    let mut site = Site::start(&lab, GOSSIP);
    site.move_state_to_s3();
    let mut merges = [
        (
            "start to keep: makes the NLB",
            "--instance-group-roles=node --yes",
        ),
        ("keep to detach: cuts off", "kopsan migrate --to delete"),
        (
            "detach to delete: deletes the Classic load balancer; there is no way back",
            "no errors",
        ),
    ]
    .into_iter();
    let tallies = site.polled(|site| {
        while let Some((phase, steps)) = site.ask_migrate() {
            if phase == "roll-workers" {
                lab.kopsan("prepare --classic detach").exits(0);
                let (gate, summary) = job(&lab, "pull_request", "15m");
                gate.exits(2).says("stage-too-early");
                assert!(
                    summary.contains("keep to detach: refused, 2 of 2 nodes are old"),
                    "{summary}"
                );
                lab.kopsan("prepare --classic keep").exits(0);
            }
            for step in steps {
                if step.id != "apply" {
                    site.take(&step).unwrap();
                    continue;
                }
                let (last, summary) = job(&lab, "push", "15m");
                last.exits(0);
                let (plan, next) = merges.next().unwrap();
                let after_apply = summary.rsplit("### ").next().unwrap();
                assert!(
                    summary.contains(plan) && after_apply.contains(next),
                    "{summary}"
                );
            }
        }
    });
    assert_eq!(merges.len(), 0);
    site.assert_migrated(tallies);

    lab.dns.ignore(&nlb_host().unwrap());
    job(&lab, "push", "1s").0.exits(2).says("::error");
}
