//! A serving cluster leaves its Classic load balancer, led by `kopsan migrate`.
//!
//! OpenTofu applies against moto. Three kube-apiservers stand behind a forwarder for each load
//! balancer, and two clients make requests all the while.

mod balancers;
#[allow(dead_code, reason = "only a kill is needed here")]
#[path = "../cli/faults/disk.rs"]
mod disk;
mod instances;
mod moto;
mod poller;
mod pull_requests;
mod request;
mod site;

use std::collections::BTreeSet;

use crate::lab::Lab;
use crate::support::Step;
use crate::support::model::kops::{TO_NLB, TO_NO_DNS};
use disk::DiskFault;
use site::Site;

const GOSSIP: &str = "entry: ['tls-server-name: api.internal.demo.k8s.local']";

/// A command that writes dies halfway through, and any other while it writes its summary.
fn kill(lab: &Lab, words: &str) {
    let writes = words.contains("--to") || words.contains("--yes");
    let (call, at) = if writes { ("fsync", 3) } else { ("write", 1) };
    let fault = DiskFault {
        how: "kill",
        at,
        only: Some((call, "")),
    };
    lab.set("GITHUB_STEP_SUMMARY", &lab.text("summary.md"));
    fault
        .run(lab, &format!("{words} --output github"))
        .0
        .exits(-1);
}

fn no_request_fails(test: &str, scenario: &str, phases: &[&str]) {
    let Some(lab) = Lab::enter(test) else {
        return;
    };
    let mut site = Site::start(&lab, scenario);
    let metric = format!(
        "--namespace AWS/ELB --dimensions LoadBalancerName={}",
        site.cluster.lb_name()
    );
    lab.sh(&format!(
        "aws cloudwatch put-metric-data {metric} --metric-name RequestCount --value 1204"
    ));
    let (mut seen, mut killed) = (Vec::new(), BTreeSet::new());
    let tallies = site.polled(|site| {
        while let Some((phase, steps)) = site.ask_migrate() {
            if !seen.contains(&phase) {
                kill(&lab, "migrate");
                if phase == "roll-control-plane" {
                    site.move_state_to_s3();
                    site.hand_over();
                } else if phase == "move-clients" {
                    lab.kopsan("migrate")
                        .says("1,204 connections in the last hour");
                }
                seen.push(phase);
                continue;
            }
            for step in steps {
                match step.line().strip_prefix("kopsan ") {
                    Some(words) if killed.insert(words.to_owned()) => {
                        kill(&lab, words);
                        break;
                    }
                    _ => site.take(&step).unwrap(),
                }
            }
        }
    });
    assert_eq!(seen, phases);
    site.assert_migrated(tallies);
}

#[test]
fn no_request_fails_while_gossip_and_a_classic_load_balancer_are_left() {
    no_request_fails(
        "migration::no_request_fails_while_gossip_and_a_classic_load_balancer_are_left",
        GOSSIP,
        &[
            "edit-spec",
            "keep",
            "nlb-serves",
            "roll-workers",
            "roll-control-plane",
            "move-clients",
            "detach",
            "wait-for-clients",
            "delete",
        ],
    );
}

#[test]
#[ignore = "it takes minutes"]
fn slow_no_request_fails_while_hosted_dns_moves_to_an_nlb() {
    no_request_fails(
        "migration::slow_no_request_fails_while_hosted_dns_moves_to_an_nlb",
        "cluster: demo.example.com, server: public",
        &[
            "edit-spec",
            "keep",
            "nlb-serves",
            "roll-control-plane",
            "switch",
            "move-clients",
            "detach",
            "wait-for-clients",
            "delete",
        ],
    );
}

/// The same clients can fail. The first release's `prepare` left the load balancers and the groups
/// as kops rendered them, so it is not needed to show this.
#[test]
#[ignore = "it takes minutes"]
fn slow_the_steps_of_the_first_release_cut_both_clients_off() {
    let Some(lab) =
        Lab::enter("migration::slow_the_steps_of_the_first_release_cut_both_clients_off")
    else {
        return;
    };
    let mut site = Site::start(&lab, GOSSIP);
    let tallies = site.polled(|site| {
        let edit = format!("kops edit cluster {TO_NLB} {TO_NO_DNS}");
        for command in [&edit, "kops update cluster", "tofu apply"] {
            site.take(&Step::of(command)).unwrap();
        }
    });
    for tally in tallies {
        let (failures, requests) = (tally.failures.len(), tally.requests);
        println!(
            "{failures} of {requests} requests failed: {:?}",
            tally.failures.last()
        );
        assert!(failures > 10);
    }
    let roll = "kops rolling-update cluster --instance-group-roles=control-plane --yes";
    let stalled = site.take(&Step::of(roll));
    assert!(stalled.is_err_and(|error| error.contains("LoadBalancerNotFound")));
}
