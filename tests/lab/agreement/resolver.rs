//! The system resolver, which kopsan shares with kubectl, in a network that has only loopback.

use crate::lab::{Lab, MOTO_LB};
use crate::support::{TlsServer, World, behind_silent_dns, faults};

#[test]
fn a_healthy_cluster_resolves_behind_600_that_get_no_answer() {
    let Some(lab) =
        Lab::enter("agreement::resolver::a_healthy_cluster_resolves_behind_600_that_get_no_answer")
    else {
        return;
    };
    let cluster = lab.cluster("");
    TlsServer::on(
        "127.0.0.1:443",
        &[cluster.certificate(&cluster.scenario.stored)],
    );
    // glibc keeps asking for ten seconds, long after kopsan has given up.
    let words = behind_silent_dns(&lab, &cluster, 600);
    let faults = faults(&lab.json(&format!("{words} --timeout 1s")).exits(2));
    assert_eq!(faults.get(cluster.name()), None);
    assert_eq!(faults.len(), 600);
    lab.kubectl("get --raw /").exits(0);
}

#[test]
fn the_placeholder_of_kops_is_never_connected_to() {
    let Some(lab) =
        Lab::enter("agreement::resolver::the_placeholder_of_kops_is_never_connected_to")
    else {
        return;
    };
    let cluster = lab.cluster("");
    let leaf = [cluster.certificate(&cluster.scenario.stored)];
    lab.sh(
        "ip address add 203.0.113.123/32 dev lo; ip address add fd00:dead:add::/128 dev lo nodad",
    );
    let placeholders =
        ["203.0.113.123:443", "[fd00:dead:add::]:443"].map(|at| TlsServer::on(at, &leaf));
    TlsServer::on("127.0.0.1:443", &leaf);

    lab.dns.set(MOTO_LB, &["203.0.113.123"]);
    lab.kopsan("check --no-aws").exits(2).says("placeholder");
    for source in [MOTO_LB, "203.0.113.123", "[fd00:dead:add::]:443"] {
        lab.kopsan(&format!("cert inspect {source}"))
            .exits(1)
            .says("placeholder");
    }
    lab.dns.set(MOTO_LB, &["203.0.113.123", "127.0.0.1"]);
    lab.kopsan("check --no-aws").exits(0);
    let public = "kops: 1.25.4, cluster: demo.example.com, server: public, class: absent, aws: []";
    let world = World::new(&format!(
        "{public}, addresses: {{api.demo.example.com: 203.0.113.123}}"
    ));
    let ran = world.json("check").finds(&["dns-placeholder"]).exits(2);
    ran.says("dns-controller").never_says("security groups");
    assert_eq!(placeholders.map(|server| server.connections()), [0, 0]);
}
