//! A serving cluster leaves its Classic load balancer by the steps that `check` prints.
//!
//! OpenTofu applies against moto. Three kube-apiservers stand behind a forwarder for each load
//! balancer, and two clients make requests all the while.

mod balancers;
mod instances;
mod moto;
mod poller;
mod request;
mod site;

use crate::lab::Lab;
use crate::support::Step;
use crate::support::model::kops::{TO_NLB, TO_NO_DNS};
use site::{Site, nlb_host};

const GOSSIP: &str = "entry: ['tls-server-name: api.internal.demo.k8s.local']";

fn no_request_fails(test: &str, scenario: &str) {
    let Some(lab) = Lab::enter(test) else {
        return;
    };
    let mut site = Site::start(&lab, scenario);
    let tallies = site.polled(|site| {
        for step in Step::to_migrate(&lab.json("check").exits(0).cluster()) {
            site.take(&step).unwrap();
        }
    });
    println!("kubectl, and the client that verifies the load balancer's name: {tallies:?}");
    for tally in tallies {
        assert!(tally.requests > 20 && tally.failures.is_empty());
    }

    let (cloud, nlb) = (moto::cloud(), nlb_host().unwrap());
    assert_eq!(cloud.balancers.len(), 1);
    assert!(
        cloud
            .groups
            .iter()
            .all(|group| group.load_balancers.is_empty())
    );
    assert!(cloud.records.values().all(|host| *host == nlb));
    assert_eq!(*site.other_clients_host.lock().unwrap(), nlb);
    assert!(site.instances.nodes().all(|node| !node.runs_gossip));
    assert_eq!(site.instances.api_nodes_started, 6);
    let check = lab.json("check --strict").exits(0);
    check.advises(&[]).never_says("upgrade-blocked");
}

#[test]
fn no_request_fails_while_gossip_and_a_classic_load_balancer_are_left() {
    no_request_fails(
        "migration::no_request_fails_while_gossip_and_a_classic_load_balancer_are_left",
        GOSSIP,
    );
}

#[test]
#[ignore = "it takes minutes"]
fn slow_no_request_fails_while_hosted_dns_moves_to_an_nlb() {
    no_request_fails(
        "migration::slow_no_request_fails_while_hosted_dns_moves_to_an_nlb",
        "cluster: demo.example.com, server: public",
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
