//! What a real API server answers: to credentials, about its readiness, and about its Nodes.

use crate::control_plane::load_balancer;
use crate::kubelet::{cluster_with_kubelets, start_kubelet};
use crate::lab::{Lab, MOTO_LB};
use crate::support::aws::{Balancer, FakeAws, Group};
use crate::support::{Cert, TOKEN, eventually, read, write};

#[test]
fn a_refused_token_an_expired_certificate_and_a_stopped_etcd() {
    let Some(lab) = Lab::enter("asking::a_refused_token_an_expired_certificate_and_a_stopped_etcd")
    else {
        return;
    };
    let mut cluster = lab.cluster("kops: 1.36.2");
    lab.api_server(&cluster, &cluster.certificate(&Cert::default()));
    let check = || lab.json("check --no-aws --timeout 10s");
    let (path, with_token) = (lab.path("home/.kube/config"), cluster.kubeconfig());
    check().finds(&[]).exits(0);

    write(&path, with_token.replace(TOKEN, "revoked"));
    lab.kubectl("get nodes").exits(1).says("logged in");
    check().finds(&["credentials-refused"]).exits(2);

    for (hours, code, findings) in [(18, 0, &[][..]), (-1, 1, &["cert-expired"])] {
        cluster.scenario.client_hours = Some(hours);
        write(&path, cluster.kubeconfig());
        lab.kubectl("get nodes").exits(code);
        check().finds(findings).exits(code * 2);
    }

    write(&path, with_token);
    lab.sh(&format!("kill -KILL {}", read(lab.path("etcd.pid"))));
    eventually("no readiness", || {
        lab.kubectl("get --raw /readyz").code == 1
    });
    check().finds(&["api-not-ready"]).exits(2).says("etcd");
}

#[test]
fn a_kubelet_that_has_not_joined() {
    let Some(lab) = Lab::enter("asking::a_kubelet_that_has_not_joined") else {
        return;
    };
    let (cluster, nodes) = cluster_with_kubelets(&lab, 1);
    load_balancer(&nodes);
    lab.kopsan("fix --yes --no-aws --only kubeconfig").exits(0);
    let aws = FakeAws::start();
    lab.set("AWS_ENDPOINT_URL", &aws.url);
    let mut workers = Group::new(cluster.name(), "nodes", "node");
    workers.instances = vec![("i-0worker".into(), 1)];
    aws.state().groups = vec![workers];
    aws.state().balancers = vec![Balancer::api(cluster.name(), MOTO_LB, 443)];

    // The node's kubelet comes back as that instance's.
    let restart = |token: &str| {
        nodes[0].sh(&lab, "kill -KILL $(cat /run/kubelet.pid)");
        let flags = "--hostname-override i-0worker --provider-id aws:///us-east-1a/i-0worker";
        start_kubelet(&lab, &nodes[0], flags, token);
    };
    let check = "check --region us-east-1 --allow san-missing,render-stale --timeout 30s";
    restart("revoked");
    eventually("the kubelet to be refused", || {
        read(lab.path("servers.log"))
            .contains("Unable to register node with API server\" err=\"Unauthorized")
    });
    lab.kubectl("get node i-0worker").exits(1).says("NotFound");
    lab.json(check)
        .finds(&["workers-not-joined"])
        .exits(2)
        .says("i-0worker");

    restart(TOKEN);
    eventually("the kubelet to join", || {
        lab.kubectl("get node i-0worker").code == 0
    });
    lab.json(check).finds(&[]).exits(0);
}
